// The calls of CUDA and NVSHMEM that a replay makes. Those that return a number return 0 or an error code.
#pragma once
#include <nvshmem.h>
#include <nvshmemx.h>

#include <string>
#include <vector>

#include "processes.h"

namespace rs {

inline float half_value(f16 x) { return __half2float(x); }
inline float half_value(bf16 x) { return __bfloat162float(x); }

namespace host {

using Event = cudaEvent_t;

// Says why it has failed, if it has. PEs share the GPUs in turn.
inline const char *start(Processes &processes, const std::vector<uint64_t> &teams, size_t heap_bytes) {
    // To load a kernel at its first launch, CUDA would wait for the kernels that are running, and they may be waiting for it.
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
    setenv("NVSHMEM_SYMMETRIC_SIZE", std::to_string(heap_bytes + (64 << 20)).c_str(), 0);
    setenv("NVSHMEM_MAX_TEAMS", std::to_string(teams.size() + 32).c_str(), 0);
    setenv("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo", 0);
    setenv("NVSHMEM_REMOTE_TRANSPORT", "none", 0);
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != 0 || gpus == 0 || cudaSetDevice(processes.pe % gpus) != 0) return "there is no GPU; `make emulate` needs none";
    nvshmemx_uniqueid_t &id = processes.mail<nvshmemx_uniqueid_t>();
    if (processes.pe == 0) {
        id = NVSHMEMX_UNIQUEID_INITIALIZER;
        if (nvshmemx_get_uniqueid(&id) != 0) return "NVSHMEM gives no id for its start";
    }
    processes.meet(0);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(processes.pe, processes.pes, &id, &attributes);
    if (nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes) != 0) return "NVSHMEM does not start";
    for (const uint64_t team : teams) {
        const auto field = [&](TeamField which) { return int(team_field(team, which, processes.pes)); };
        nvshmem_team_t handle;
        const int error = nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, field(TeamField::first), field(TeamField::stride),
                                                     field(TeamField::size), nullptr, 0, &handle);
        if (error != 0 || (handle != NVSHMEM_TEAM_INVALID && register_team(team, handle) != 0)) return "NVSHMEM cannot make a team";
    }
    return nullptr;
}

inline void finish() { nvshmem_finalize(); }
inline std::string describe(int code) { return "error " + std::to_string(code) + ", which to CUDA means: " + cudaGetErrorString(cudaError_t(code)); }

inline void *allocate(size_t bytes) {
    void *memory;
    return cudaMalloc(&memory, bytes) == 0 ? memory : nullptr;
}
inline void *allocate_symmetric(size_t bytes) { return nvshmem_malloc(bytes); }

inline int fill_with_zeros(void *to, size_t bytes, Stream stream) { return cudaMemsetAsync(to, 0, bytes, stream); }
inline int copy_to_device(void *to, const void *from, size_t bytes, Stream stream) { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream); }
inline int copy_to_host(void *to, const void *from, size_t bytes, Stream stream) { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream); }

inline int create_stream(Stream &stream) { return cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); }
inline int wait_for_stream(Stream stream) { return cudaStreamSynchronize(stream); }
inline int wait_for_event(Event event) { return cudaEventSynchronize(event); }
inline int hold(Stream stream, Event event) { return cudaStreamWaitEvent(stream, event, 0); }
inline void quiet(Stream stream) { nvshmemx_quiet_on_stream(stream); }

inline int record(Stream stream, Event &event) {
    const int error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    return error ? error : cudaEventRecord(event, stream);
}

// While the host waits for others. In the emulation, the query lets its kernels run.
inline void idle() {
    cudaStreamQuery(nullptr);
    usleep(50);
}

}  // namespace host
}  // namespace rs
