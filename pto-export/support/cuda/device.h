// All that an exported kernel calls.
#pragma once
#include <nvshmem.h>
#include <nvshmemx.h>

#include <cmath>
#include <cstdio>

#include "buffer.h"

#define RS_FN __device__ inline
#define RS_STATIC_FN static RS_FN
#define RS_OUTLINED __attribute__((noinline))
#define RS_GM
#define RS_UB
#define RS_PRINT printf
#define RS_TRAP __trap
#define RS_COUNT_ONES __popcll

// The emulation must let other threads run wherever one may be waiting for them.
#ifndef RS_EMULATED
#define RS_YIELD()
#endif

namespace rs {

RS_FN float widen(f16 x) { return __half2float(x); }
RS_FN float widen(bf16 x) { return __bfloat162float(x); }
RS_FN f16 to_f16(float x) { return __float2half_rn(x); }
RS_FN bf16 to_bf16(float x) { return __float2bfloat16_rn(x); }

}  // namespace rs

#include "atomics.h"
#include "collectives.h"
#include "launch.h"
#include "message.h"
#include "shmem.h"
#include "signals.h"
#include "warp.h"
