// The calls of CANN and CANN SHMEM that a replay makes. Those that return a number return 0 or an error code.
#pragma once
#include <shmem.h>

#include <cmath>
#include <string>
#include <vector>

#include "processes.h"

namespace rs {

inline float half_value(bf16 x) { return __builtin_bit_cast(float, uint32_t(__builtin_bit_cast(uint16_t, x)) << 16); }

inline float half_value(f16 x) {
    const int bits = __builtin_bit_cast(uint16_t, x), exponent = bits >> 10 & 31, mantissa = bits & 1023;
    const float magnitude = exponent == 31 ? (mantissa ? NAN : INFINITY) : exponent ? std::ldexp(1024.0f + mantissa, exponent - 25) : std::ldexp(float(mantissa), -24);
    return bits >> 15 ? -magnitude : magnitude;
}

namespace host {

using Event = aclrtEvent;

// Says why it has failed, if it has. Each PE takes the card of its own number. Only hosts meet as teams, so the library needs none.
inline const char *start(Processes &processes, const std::vector<uint64_t> &, size_t heap_bytes) {
    if (aclInit(nullptr) != 0 || aclrtSetDevice(processes.pe) != 0) return "there is no card for this PE";
    const char *address = std::getenv("PTO_RENDEZVOUS");
    aclshmemx_init_attr_t attributes{};
    attributes.my_pe = processes.pe, attributes.n_pes = processes.pes, attributes.local_mem_size = ((heap_bytes >> 21) + 32) << 21;
    std::snprintf(attributes.ip_port, sizeof attributes.ip_port, "%s", address ? address : "tcp://127.0.0.1:8899");
    return aclshmemx_init_attr(ACLSHMEMX_INIT_WITH_DEFAULT, &attributes) == 0 ? nullptr : "CANN SHMEM does not start";
}

inline void finish() { aclshmem_finalize(), aclFinalize(); }

inline std::string describe(int code) {
    if (code == NO_WORKSPACE) return "the kernel has no workspace; one with sessions needs `rs::sdma_workspace` or `rs::urma_workspace` to be set in `start`, in support/host.h";
    return "error " + std::to_string(code);
}

inline void *allocate(size_t bytes) {
    void *memory;
    return aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST) == 0 ? memory : nullptr;
}
inline void *allocate_symmetric(size_t bytes) { return aclshmem_malloc(bytes); }

inline int fill_with_zeros(void *to, size_t bytes, Stream stream) { return aclrtMemsetAsync(to, bytes, 0, bytes, stream); }
// The copies on a stream need pinned memory. These wait for no stream either.
inline int copy_to_device(void *to, const void *from, size_t bytes, Stream) { return aclrtMemcpy(to, bytes, from, bytes, ACL_MEMCPY_HOST_TO_DEVICE); }
inline int copy_to_host(void *to, const void *from, size_t bytes, Stream) { return aclrtMemcpy(to, bytes, from, bytes, ACL_MEMCPY_DEVICE_TO_HOST); }

inline int create_stream(Stream &stream) { return aclrtCreateStream(&stream); }
inline int wait_for_stream(Stream stream) { return aclrtSynchronizeStream(stream); }
inline int wait_for_event(Event event) { return aclrtSynchronizeEvent(event); }
inline int hold(Stream stream, Event event) { return aclrtStreamWaitEvent(stream, event); }
inline void quiet(Stream stream) { aclshmemx_quiet_on_stream(stream); }

inline int record(Stream stream, Event &event) {
    const int error = aclrtCreateEvent(&event);
    return error ? error : aclrtRecordEvent(event, stream);
}

// While the host waits for others.
inline void idle() { usleep(50); }

}  // namespace host
}  // namespace rs
