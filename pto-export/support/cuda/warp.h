// Groups of threads, and the operations of a warp. `mask` names the lanes that have come to the call together.
#pragma once
#include "scalar.h"

namespace rs {

RS_FN uint32_t thread_id() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
RS_FN uint32_t block_size() { return blockDim.x * blockDim.y * blockDim.z; }
RS_FN uint32_t lane_id() { return thread_id() % 32; }
// The last warp of a block may be short.
RS_FN uint32_t warp_size() { return min(block_size() - thread_id() / 32 * 32, 32u); }
RS_FN uint32_t warp_mask() { return ~0u >> (32 - warp_size()); }

// The threads that make a call together.
struct Thread {
    RS_STATIC_FN uint32_t rank() { return 0; }
    RS_STATIC_FN uint32_t size() { return 1; }
    RS_STATIC_FN void sync() {}
    RS_STATIC_FN void meet(nvshmem_team_t team) { nvshmem_team_sync(team); }
};
struct Warp {
    RS_STATIC_FN uint32_t rank() { return lane_id(); }
    RS_STATIC_FN uint32_t size() { return warp_size(); }
    RS_STATIC_FN void sync() { __syncwarp(warp_mask()); }
    RS_STATIC_FN void meet(nvshmem_team_t team) { nvshmemx_team_sync_warp(team); }
};
struct Block {
    RS_STATIC_FN uint32_t rank() { return thread_id(); }
    RS_STATIC_FN uint32_t size() { return block_size(); }
    RS_STATIC_FN void sync() { __syncthreads(); }
    RS_STATIC_FN void meet(nvshmem_team_t team) { nvshmemx_team_sync_block(team); }
};

template <class T> RS_FN T from_lane(uint32_t mask, T x, uint32_t lane) {
    using Carrier = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
    return bit_cast<T>(Bits<T>(__shfl_sync(mask, Carrier(bits_of(x)), int(lane % 32))));
}

// A lane keeps its own value if the one that it asks for lies outside its segment. CUDA's own forms cut a distance to 5 bits first.
template <class T> RS_FN T shfl(uint32_t mask, T x, uint32_t lane, uint32_t width) {
    return from_lane(mask, x, (lane_id() & ~(width - 1)) | (lane & (width - 1)));
}
template <class T> RS_FN T shfl_up(uint32_t mask, T x, uint32_t distance, uint32_t width) {
    return from_lane(mask, x, lane_id() - (distance <= (lane_id() & (width - 1)) ? distance : 0));
}
template <class T> RS_FN T shfl_down(uint32_t mask, T x, uint32_t distance, uint32_t width) {
    return from_lane(mask, x, lane_id() + (distance <= (~lane_id() & (width - 1)) ? distance : 0));
}
template <class T> RS_FN T shfl_xor(uint32_t mask, T x, uint32_t bits, uint32_t width) {
    return from_lane(mask, x, lane_id() ^ (bits < width ? bits : 0));
}

// Combines lanes at the distances 4, 8, 16, 2 and 1, as the simulator does, so that a sum has the same bits.
template <class Combine> RS_FN float reduce_floats(uint32_t mask, float x, float neutral, Combine combine) {
    const uint32_t distances[] = {4, 8, 16, 2, 1};
    if (mask == ~0u) {
        for (const uint32_t distance : distances) x = combine(x, from_lane(mask, x, lane_id() ^ distance));
        return from_lane(mask, x, 0);
    }
    float all[32];
    for (uint32_t lane = 0; lane < 32; lane++) all[lane] = mask >> lane & 1 ? from_lane(mask, x, lane) : neutral;
    for (const uint32_t distance : distances)
        for (uint32_t lane = 0; lane < 32; lane++)
            if (!(lane & distance)) all[lane] = combine(all[lane], all[lane | distance]);
    return all[0];
}

template <class T> RS_FN T reduce_add(uint32_t mask, T x) {
    if constexpr (is_integer<T>) return __reduce_add_sync(mask, x);
    else return reduce_floats(mask, x, -0.0f, [](float a, float b) { return a + b; });
}
template <class T> RS_FN T reduce_min(uint32_t mask, T x) {
    if constexpr (is_integer<T>) return __reduce_min_sync(mask, x);
    else return reduce_floats(mask, x, bit_cast<float>(uint32_t(NAN_BITS)), [](float a, float b) { return min(a, b); });
}
template <class T> RS_FN T reduce_max(uint32_t mask, T x) {
    if constexpr (is_integer<T>) return __reduce_max_sync(mask, x);
    else return reduce_floats(mask, x, bit_cast<float>(uint32_t(NAN_BITS)), [](float a, float b) { return max(a, b); });
}

}  // namespace rs
