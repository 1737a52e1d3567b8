// NVSHMEM's host calls, over OpenSHMEM 1.4. That has no teams, so they are made here.
#pragma once
#include <shmem.h>

#include <string>

#include "cuda_runtime.h"

using nvshmem_team_t = int;
enum { NVSHMEM_TEAM_INVALID = -1, NVSHMEM_TEAM_WORLD, NVSHMEMX_INIT_WITH_UNIQUEID };
struct nvshmemx_uniqueid_t {};
struct nvshmemx_init_attr_t {};
#define NVSHMEMX_UNIQUEID_INITIALIZER {}
#define NVSHMEMX_INIT_ATTR_INITIALIZER {}

namespace emulation {

struct Team {
    int first, stride, size;
    // In symmetric memory: how many members have come to its meetings, all counted together.
    unsigned long *arrivals;
    unsigned long meetings;
};
inline std::vector<Team> teams;

inline void add_team(int first, int stride, int size) {
    teams.push_back({first, stride, size, static_cast<unsigned long *>(shmem_calloc(1, sizeof(unsigned long))), 0});
}

}  // namespace emulation

// Open MPI's launcher has introduced the PEs to each other already.
inline int nvshmemx_get_uniqueid(nvshmemx_uniqueid_t *) { return 0; }
inline int nvshmemx_set_attr_uniqueid_args(int, int, nvshmemx_uniqueid_t *, nvshmemx_init_attr_t *) { return 0; }

inline int nvshmemx_init_attr(int, nvshmemx_init_attr_t *) {
    if (const char *bytes = std::getenv("NVSHMEM_SYMMETRIC_SIZE")) setenv("SHMEM_SYMMETRIC_SIZE", (std::to_string(std::atoll(bytes) >> 20) + "M").c_str(), 0);
    shmem_init();
    emulation::add_team(0, 1, shmem_n_pes());
    emulation::make_progress = [] { shmem_ulong_atomic_fetch(emulation::teams[0].arrivals, shmem_my_pe()), shmem_quiet(); };
    return 0;
}

inline void nvshmem_finalize() { shmem_finalize(); }
inline void *nvshmem_malloc(size_t bytes) { return shmem_align(512, bytes); }
inline void nvshmemx_quiet_on_stream(cudaStream_t stream) { stream->push_back([] { return shmem_quiet(), true; }); }
template <class... Arguments> int nvshmemx_collective_launch(Arguments... arguments) { return cudaLaunchKernel(arguments...); }

inline int nvshmem_team_split_strided(nvshmem_team_t parent, int first, int stride, int size, const void *, long, nvshmem_team_t *team) {
    if (parent != NVSHMEM_TEAM_WORLD) return 1;
    emulation::add_team(first, stride, size);
    const int distance = shmem_my_pe() - first;
    const bool is_member = distance >= 0 && distance % stride == 0 && distance / stride < size;
    return *team = is_member ? int(emulation::teams.size()) - 1 : int(NVSHMEM_TEAM_INVALID), 0;
}
