// The SIMT calls of Ascend C that an export uses. These declarations are ours, and serve only to check types.
#pragma once

struct dim3 {
    uint32_t x, y, z;
    dim3(uint32_t x, uint32_t y = 1, uint32_t z = 1);
};
extern const dim3 threadIdx, blockIdx, blockDim, gridDim;
struct half2 { half x, y; };
struct bfloat16x2_t { bfloat16_t x, y; };

template <auto function, class... Arguments> void asc_vf_call(dim3, Arguments... arguments) { function(arguments...); }

void asc_syncthreads(), asc_threadfence(), asc_threadfence_block();
int32_t laneid(), asc_all(int32_t vote), asc_any(int32_t vote);
uint32_t asc_ballot(int32_t vote);

template <class T> T asc_ldcg(T *address);
template <class T> void asc_stwt(T *address, T value);
template <class T> T asc_atomic_cas(T *address, T expected, T value);

#define DECLARE_ATOMIC(name) template <class T> T asc_atomic_##name(T *address, T value);
DECLARE_ATOMIC(add) DECLARE_ATOMIC(sub) DECLARE_ATOMIC(min) DECLARE_ATOMIC(max) DECLARE_ATOMIC(exch)
DECLARE_ATOMIC(and) DECLARE_ATOMIC(or) DECLARE_ATOMIC(xor) DECLARE_ATOMIC(inc) DECLARE_ATOMIC(dec)
#define DECLARE_SHUFFLE(name) template <class T> T asc_##name(T value, uint32_t selector, int32_t width);
DECLARE_SHUFFLE(shfl) DECLARE_SHUFFLE(shfl_up) DECLARE_SHUFFLE(shfl_down) DECLARE_SHUFFLE(shfl_xor)
#define DECLARE_REDUCTION(name) template <class T> T asc_reduce_##name(T value);
DECLARE_REDUCTION(add) DECLARE_REDUCTION(min) DECLARE_REDUCTION(max)
