// The calls of CANN SHMEM that an export uses. These declarations are ours, and serve only to check types.
#pragma once
#include <acl/acl.h>

enum { ACLSHMEMX_INIT_WITH_DEFAULT };
enum { ACLSHMEM_SIGNAL_SET, ACLSHMEM_SIGNAL_ADD };
struct aclshmemx_init_attr_t {
    int my_pe, n_pes;
    char ip_port[64];
    uint64_t local_mem_size;
};

int aclshmemx_init_attr(int mode, aclshmemx_init_attr_t *attributes);
int aclshmem_finalize();
void *aclshmem_malloc(size_t bytes);
void aclshmemx_quiet_on_stream(aclrtStream stream);

#define DECLARE_QUERIES      \
    int aclshmem_my_pe();    \
    int aclshmem_n_pes();    \
    void *aclshmem_ptr(void *address, int pe);
#define EACH_TYPE(X) \
    X(int8, int8_t) X(int16, int16_t) X(int32, int32_t) X(int64, int64_t) X(uint8, uint8_t) X(uint16, uint16_t) \
    X(uint32, uint32_t) X(uint64, uint64_t) X(half, half) X(bfloat16, bfloat16_t) X(float, float)
#define EACH_WIDTH(X) X(8) X(16) X(32) X(64) X(128)
#define DECLARE_TYPE(name, T)                           \
    DECLARE_COPY(name##_put, T)                         \
    DECLARE_COPY(name##_get, T)                         \
    void aclshmem_##name##_p(T *to, T value, int pe);   \
    T aclshmem_##name##_g(T *from, int pe);
#define DECLARE_WIDTH(bits) DECLARE_COPY(put##bits, void) DECLARE_COPY(get##bits, void)
#define DECLARE_ALL DECLARE_QUERIES EACH_TYPE(DECLARE_TYPE) EACH_WIDTH(DECLARE_WIDTH) DECLARE_WIDTH(mem)

#define DECLARE_COPY(name, T) void aclshmem_##name(T *, T *, uint32_t, int), aclshmem_##name##_nbi(T *, T *, uint32_t, int);
DECLARE_ALL
#undef DECLARE_COPY

#define DECLARE_STRIDED(name, T) void aclshmem_##name(T *to, T *from, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count, int pe);
#define DECLARE_TYPED(name, T) DECLARE_STRIDED(name##_iput, T) DECLARE_STRIDED(name##_iget, T) void aclshmem_##name##_atomic_add(T *, T, int);
#define DECLARE_SIZED(bits) DECLARE_STRIDED(iput##bits, void) DECLARE_STRIDED(iget##bits, void)
EACH_TYPE(DECLARE_TYPED)
EACH_WIDTH(DECLARE_SIZED)

#define DECLARE_EXCHANGES(name, T)                    \
    void aclshmem_##name##_atomic_set(T *, T, int);   \
    T aclshmem_##name##_atomic_swap(T *, T, int);
#define DECLARE_ATOMICS(name)       \
    DECLARE_EXCHANGES(name, name##_t) \
    name##_t aclshmem_##name##_atomic_fetch(name##_t *, int), aclshmem_##name##_atomic_fetch_add(name##_t *, name##_t, int), \
        aclshmem_##name##_atomic_compare_swap(name##_t *, name##_t, name##_t, int);
DECLARE_ATOMICS(int32) DECLARE_ATOMICS(uint32) DECLARE_ATOMICS(int64) DECLARE_ATOMICS(uint64) DECLARE_EXCHANGES(float, float)

void aclshmemx_signal_op(int32_t *signal, int32_t value, int how, int pe);
void aclshmemx_set_mte_config(uint64_t offset, uint32_t bytes, uint32_t id);
void aclshmem_quiet();
void aclshmem_barrier_all();

namespace simt {
#define DECLARE_GROUPS(name, T) void aclshmem_##name(T *, T *, size_t, int), aclshmemx_##name##_warp(T *, T *, size_t, int), aclshmemx_##name##_block(T *, T *, size_t, int);
#define DECLARE_COPY(name, T) DECLARE_GROUPS(name, T) DECLARE_GROUPS(name##_nbi, T)
DECLARE_ALL
}  // namespace simt
