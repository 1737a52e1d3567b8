// What Ascend's compiler has built in, as far as an export uses it. These declarations are ours, and serve only to check types.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstdio>

#define RS_DECLARATIONS_ONLY
#define RS_LAUNCH(kernel, blocks, ub_bytes, stream) kernel
#define __global__
#define __aicore__
#define __vector__
#define __simt_vf__
#define __simt_callee__
#define __launch_bounds__(threads)
#define __gm__
#define __ubuf__

struct half {
    uint16_t bits;
    half() = default;
    explicit half(float);
    explicit operator float() const;
};
struct bfloat16_t { uint16_t bits; };
struct float8_e4m3_t { uint8_t bits; };
struct float8_e5m2_t { uint8_t bits; };
struct float8_e8m0_t { uint8_t bits; };
struct hifloat8_t { uint8_t bits; };
struct float4_e2m1x2_t { uint8_t bits; };
struct float4_e1m2x2_t { uint8_t bits; };
struct int4b_t { uint8_t bits; };

// A core knows only its own pipes.
enum pipe_t {
    PIPE_ALL, PIPE_S, PIPE_MTE2, PIPE_MTE3,
#ifdef __DAV_CUBE__
    PIPE_M, PIPE_MTE1, PIPE_FIX,
#else
    PIPE_V,
#endif
};
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum barrier_scope_t { DSB_DDR };
enum cache_line_t { SINGLE_CACHE_LINE };

void set_flag(pipe_t from, pipe_t to, event_t id);
void wait_flag(pipe_t from, pipe_t to, event_t id);
void pipe_barrier(pipe_t pipe);
void dsb(barrier_scope_t scope);
void dcci(const void *address, cache_line_t extent);
int64_t get_block_idx();
int64_t get_block_num();
int64_t get_subblockid();
void __trap();
