// Who is in a team. A team is its word, which `buffer.h` describes.
// This file has no guard, since Ascend needs it once for scalar code and once for SIMT code.

constexpr uint32_t NO_RANK = ~0u;

// A PE's number, as the library takes it.
RS_FN int pe(Index number) { return int(number.below(n_pes())); }

RS_FN uint32_t team_size(uint64_t team) { return team_field(team, TeamField::size, n_pes()); }

RS_FN uint32_t team_pe(uint64_t team, Index rank) {
    const uint32_t stride = team_field(team, TeamField::stride, n_pes());
    return team_field(team, TeamField::first, n_pes()) + uint32_t(rank.below(team_size(team))) * stride;
}

RS_FN uint32_t team_rank_of(uint64_t team, uint32_t pe) {
    const uint32_t first = team_field(team, TeamField::first, n_pes()), stride = team_field(team, TeamField::stride, n_pes());
    const bool is_member = pe >= first && (pe - first) % stride == 0 && (pe - first) / stride < team_size(team);
    return is_member ? (pe - first) / stride : uint32_t(NO_RANK);
}

RS_FN uint32_t team_translate(uint64_t team, uint32_t rank, uint64_t other) {
    return rank == NO_RANK ? rank : team_rank_of(other, team_pe(team, rank));
}
