// CUDA's names for what the host and the kernels share.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

#define RS_ANYWHERE __host__ __device__ inline

namespace rs {

using f16 = __half;
using bf16 = __nv_bfloat16;
using Stream = cudaStream_t;
using Dim3 = dim3;

// Tells the kernels which of NVSHMEM's teams a `team_word` stands for. Each member calls it before it passes the word to a kernel.
int register_team(uint64_t word, int handle);

}  // namespace rs
