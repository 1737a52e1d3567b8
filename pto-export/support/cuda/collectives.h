// The collectives of a team. The members have met before each call, and each reads what it needs from the others.
//
// NVSHMEM's own need a symmetric destination, promise no order of a reduction, and have no `alltoallv`.
#pragma once
#include "shmem.h"
#include "warp.h"

namespace rs {

struct TeamTable {
    static constexpr int CAPACITY = 256;
    int count;
    uint64_t words[CAPACITY];
    nvshmem_team_t handles[CAPACITY];
};
extern __device__ TeamTable team_table;

RS_FN nvshmem_team_t team_handle(uint64_t team) {
    for (int n = 0; n < team_table.count; n++)
        if (team_table.words[n] == team) return team_table.handles[n];
    if (team != 0) fail("a team has not been given to `rs::register_team`");
    return NVSHMEM_TEAM_WORLD;
}

// Fills `count` elements of `dst` with `element(n)`, and waits until every member has read what it needs.
template <class Group, class Dst, class T, class Element>
RS_FN void collect(uint64_t team, Dst dst, size_t count, Sym<T> src, Element element) {
    T *const to = dst.first(count), *kept = nullptr;
    const size_t first = Group::rank(), step = Group::size();
    // Others may still be reading a source that overlaps the destination.
    const bool waits = first < count && to < src.data + src.len && src.data < to + count;
    if (waits && !(kept = static_cast<T *>(malloc((count / step + 1) * sizeof(T)))))
        fail("a collective in place needs a larger `cudaLimitMallocHeapSize`");
    for (size_t n = first; n < count; n += step) (waits ? kept[n / step] : to[n]) = element(n);
    Group::meet(team_handle(team));
    for (size_t n = first; waits && n < count; n += step) to[n] = kept[n / step];
    free(kept);
    Group::sync();
}

template <class T> RS_FN T of_member(uint64_t team, size_t rank, Sym<T> src, size_t n) { return load(on(src, team_pe(team, rank)), n); }
RS_FN size_t my_rank(uint64_t team) { return team_rank_of(team, my_pe()); }

template <class Group, class Dst, class T> RS_FN void broadcast(uint64_t team, Dst dst, Sym<T> src, size_t count, uint32_t root) {
    collect<Group>(team, dst, count, src.slice(0, count), [=](size_t n) { return of_member(team, root, src, n); });
}

template <class Group, class Dst, class T> RS_FN void fcollect(uint64_t team, Dst dst, Sym<T> src, size_t count) {
    const auto element = [=](size_t n) { return of_member(team, n / count, src, n % count); };
    collect<Group>(team, dst, count * team_size(team), src.slice(0, count), element);
}

template <class Group, class Dst, class T> RS_FN void alltoall(uint64_t team, Dst dst, Sym<T> src, size_t count) {
    const auto element = [=](size_t n) { return of_member(team, n / count, src, my_rank(team) * count + n % count); };
    collect<Group>(team, dst, count * team_size(team), src.slice(0, count * team_size(team)), element);
}

template <class Group, class Dst, class T, class Counts>
RS_FN void alltoallv(uint64_t team, Dst dst, Sym<T> src, size_t room, Counts received, Sym<uint32_t> counts) {
    alltoall<Group>(team, received, counts, 1);
    size_t total = 0;
    for (size_t rank = 0; rank < team_size(team); rank++) total += Index(received[rank]).up_to(room);
    const auto element = [=](size_t n) {
        size_t rank = 0;
        while (n >= received[rank]) n -= received[rank++];
        return of_member(team, rank, src, my_rank(team) * room + n);
    };
    collect<Group>(team, dst, total, src.slice(0, room * team_size(team)), element);
}

enum class Combine { sum_of, prod_of, max_of, min_of, and_of, or_of, xor_of };

// Element `n` of every member, combined in rank order.
template <Combine how, class T> RS_FN T combined(uint64_t team, Sym<T> src, size_t n) {
    T x = of_member(team, 0, src, n);
    for (size_t rank = 1; rank < team_size(team); rank++) {
        const T y = of_member(team, rank, src, n);
        if constexpr (how == Combine::sum_of) x = add(x, y);
        else if constexpr (how == Combine::prod_of) x = mul(x, y);
        else if constexpr (how == Combine::max_of) x = max(x, y);
        else if constexpr (how == Combine::min_of) x = min(x, y);
        else x = T(how == Combine::and_of ? x & y : how == Combine::or_of ? x | y : x ^ y);
    }
    return x;
}

template <class Group, Combine how, class Dst, class T> RS_FN void reduce(uint64_t team, Dst dst, Sym<T> src, size_t count) {
    collect<Group>(team, dst, count, src.slice(0, count), [=](size_t n) { return combined<how>(team, src, n); });
}

template <class Group, Combine how, class Dst, class T> RS_FN void reduce_scatter(uint64_t team, Dst dst, Sym<T> src, size_t count) {
    const auto element = [=](size_t n) { return combined<how>(team, src, my_rank(team) * count + n); };
    collect<Group>(team, dst, count, src.slice(0, count * team_size(team)), element);
}

}  // namespace rs
