// One process for each PE, on one machine, and their meetings.
//
// Hosts meet through shared memory. The libraries' own host barriers run on the device, where they would be taken for a kernel's.
#pragma once
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "buffer.h"

namespace rs {

class Processes {
    struct Shared {
        std::atomic<bool> has_stopped;
        alignas(16) char mail[1024];
    };
    Shared *shared;
    // For each pair of PEs, how often the first has come to a meeting with the second.
    std::atomic<uint64_t> *arrivals;

public:
    const uint32_t pes;
    uint32_t pe = 0;

    // Forks the others, unless Open MPI has started them. They then share the empty file that PTO_MEETING_FILE names.
    explicit Processes(uint32_t pes) : pes(pes) {
        const char *rank = std::getenv("OMPI_COMM_WORLD_RANK"), *path = std::getenv("PTO_MEETING_FILE");
        const size_t bytes = sizeof(Shared) + size_t(pes) * pes * sizeof *arrivals;
        const int file = rank && path ? open(path, O_RDWR) : -1;
        if (rank && (file < 0 || ftruncate(file, bytes) != 0)) give_up("under a launcher, PTO_MEETING_FILE must name an empty file");
        void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (rank ? 0 : MAP_ANONYMOUS), file, 0);
        if (memory == MAP_FAILED) give_up("cannot share memory between the PEs");
        shared = static_cast<Shared *>(memory), arrivals = reinterpret_cast<std::atomic<uint64_t> *>(shared + 1);
        if (rank) pe = std::atoi(rank);
        for (uint32_t next = 1; !rank && next < pes && pe == 0; next++) {
            const pid_t child = fork();
            if (child < 0) stop();
            if (child == 0) pe = next;
        }
    }

    // A place where PE 0 can leave something for the others, before a meeting.
    template <class T> T &mail() {
        static_assert(sizeof(T) <= sizeof shared->mail, "it must fit");
        return *reinterpret_cast<T *>(shared->mail);
    }

    // Waits for every member of the team, and calls `idle` meanwhile.
    void meet(uint64_t team, void (*idle)() = [] { usleep(100); }) {
        const uint32_t first = team_field(team, TeamField::first, pes), stride = team_field(team, TeamField::stride, pes);
        const uint32_t end = first + stride * team_field(team, TeamField::size, pes);
        for (uint32_t other = first; other < end; other += stride) arrivals[pe * pes + other]++;
        for (uint32_t other = first; other < end; other += stride)
            for (; arrivals[other * pes + pe] < arrivals[pe * pes + other]; idle())
                if (shared->has_stopped) stop();
    }

    // Ends this process, and the others at their next meeting.
    [[noreturn]] void stop() {
        shared->has_stopped = true;
        std::fflush(stdout);
        _exit(1);
    }

    // Whether every process that this one has forked ends well.
    bool join() {
        bool all_succeed = true;
        for (int status; wait(&status) > 0;) all_succeed &= status == 0;
        return all_succeed;
    }

private:
    [[noreturn]] static void give_up(const char *why) {
        std::fprintf(stderr, "error: %s\n", why);
        std::exit(2);
    }
};

}  // namespace rs
