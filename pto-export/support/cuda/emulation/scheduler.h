// Runs kernels on the CPU. Each CUDA thread is a coroutine, and all of a PE run on the thread of its host, while that waits.
#pragma once
#include <sched.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <vector>

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulation {

constexpr size_t STACK_BYTES = 256 << 10;
// A launch starts no further block while it has so many threads.
constexpr size_t RESIDENT_THREADS = 1 << 17;

inline size_t volume(dim3 extents) { return size_t(extents.x) * extents.y * extents.z; }
inline dim3 position(dim3 extents, size_t n) { return dim3(n % extents.x, n / extents.x % extents.y, n / extents.x / extents.y); }

struct Thread {
    ucontext_t context;
    void *stack = nullptr;
    bool is_waiting = false, has_ended = false;
    // What it brings to an operation of its warp, and what all lanes have brought.
    uint64_t own = 0, lanes[32];
};

struct Block {
    size_t index, running;
    std::vector<Thread> threads;
    std::vector<unsigned char> shared;
    size_t at_barrier = 0;
    // By warp and mask: the lanes that have come.
    std::map<std::pair<size_t, uint32_t>, uint32_t> arrivals;
};

struct Launch {
    std::function<void()> kernel;
    dim3 blocks, threads;
    size_t shared_bytes, started = 0;
    std::list<Block> resident;
};

// Each entry does some work, and says whether it is over.
using Stream = std::deque<std::function<bool()>>;

inline std::list<Stream> streams;
inline std::vector<void *> spare_stacks;
inline ucontext_t scheduler;
inline Launch *launch;
inline Block *block;
// Null while the host runs.
inline Thread *thread;
inline bool has_trapped;
// Lets the other PEs' transfers land.
inline void (*make_progress)() = [] {};

inline void yield() {
    if (thread) swapcontext(&thread->context, &scheduler);
}

[[noreturn]] inline void trap() {
    for (has_trapped = true;;) yield();
}

inline size_t thread_id() { return thread - block->threads.data(); }

inline void sync_block() {
    thread->is_waiting = true;
    if (++block->at_barrier == block->threads.size()) {
        for (Thread &other : block->threads) other.is_waiting = false;
        block->at_barrier = 0;
    }
    yield();
}

// Waits for exactly the lanes of the mask, and returns what each has brought. A wrong mask hangs, or stops the kernel.
inline const uint64_t *exchange(uint32_t mask, uint64_t own) {
    const size_t lane = thread_id() % 32, first = thread_id() - lane;
    if (!(mask >> lane & 1)) std::printf("thread %zu is not in its own mask %#x\n", thread_id(), mask), trap();
    thread->own = own, thread->is_waiting = true;
    if ((block->arrivals[{first, mask}] |= 1u << lane) == mask) {
        block->arrivals.erase({first, mask});
        for (size_t to = 0; to < 32; to++)
            for (size_t from = 0; from < 32 && mask >> to & 1; from++) {
                block->threads[first + to].lanes[from] = mask >> from & 1 ? block->threads[first + from].own : 0xcdcdcdcdcdcdcdcd;
                block->threads[first + to].is_waiting = false;
            }
    }
    yield();
    return thread->lanes;
}

inline void resume() {
    if (!thread->stack) {
        if (spare_stacks.empty())
            spare_stacks.push_back(mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
        thread->stack = spare_stacks.back(), spare_stacks.pop_back();
        if (thread->stack == MAP_FAILED) std::perror("the emulation has no room for a thread"), std::exit(1);
        getcontext(&thread->context);
        thread->context.uc_stack = {thread->stack, 0, STACK_BYTES}, thread->context.uc_link = &scheduler;
        makecontext(&thread->context, [] { launch->kernel(), thread->has_ended = true; }, 0);
    }
    swapcontext(&scheduler, &thread->context);
    if (thread->has_ended) spare_stacks.push_back(thread->stack), block->running--;
}

// Starts one more block, and gives every thread a turn. They go from the last to the first, which the simulator's do not.
inline bool advance(Launch &own) {
    const size_t threads = volume(own.threads);
    if (own.started < volume(own.blocks) && own.resident.size() * threads < RESIDENT_THREADS)
        own.resident.push_back({own.started++, threads, std::vector<Thread>(threads), std::vector<unsigned char>(own.shared_bytes, 0xcd), 0, {}});
    launch = &own, gridDim = own.blocks, blockDim = own.threads;
    for (Block &each : own.resident) {
        block = &each, blockIdx = position(gridDim, each.index);
        for (size_t n = threads; n-- > 0 && !has_trapped;) {
            thread = &each.threads[n];
            if (!thread->is_waiting && !thread->has_ended) threadIdx = position(blockDim, n), resume();
        }
    }
    thread = nullptr;
    own.resident.remove_if([](const Block &each) { return each.running == 0; });
    return own.resident.empty() && own.started == volume(own.blocks);
}

inline void run_once() {
    for (Stream &stream : streams)
        while (!stream.empty() && !has_trapped && stream.front()()) stream.pop_front();
    make_progress();
}

// Says whether the condition has come true. It will not once a kernel has failed.
template <class Condition> bool run_until(Condition holds) {
    for (run_once(); !holds() && !has_trapped; run_once()) sched_yield();
    return !has_trapped;
}

}  // namespace emulation
