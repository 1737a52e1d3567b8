// What `replay.cpp` calls. Each PE's inputs and expected values are in `data/`, in the order in which it needs them.
//
// PTO_TOLERANCE scales the tolerance of floats, and 0 asks for equal values. PTO_TIMEOUT is in seconds.
#pragma once
#include <csignal>
#include <chrono>
#include <fstream>
#include <map>

// The comparison needs the platform's `half_value`.
#include "host.h"

#include "compare.h"

namespace rs {

inline double setting(const char *variable, double otherwise) {
    const char *text = std::getenv(variable);
    char *end;
    const double value = text ? std::strtod(text, &end) : otherwise;
    if (text && (end == text || *end || !(value >= 0))) {
        std::fprintf(stderr, "error: %s must be a number that is not negative\n", variable);
        std::exit(2);
    }
    return value;
}

// An argument of a launch that has no literal.
template <class T> T from_bits(uint64_t bits) {
    T x;
    std::memcpy(static_cast<void *>(&x), &bits, sizeof x);
    return x;
}

class Replay {
    Processes &processes;
    std::ifstream data;
    std::map<size_t, Stream> streams;
    // Copies have a stream of their own, so that they wait for no kernel.
    Stream copies;
    Buffer<uint8_t> reply;
    const double slack = setting("PTO_TOLERANCE", 1);
    std::string first_difference;
    std::vector<std::string> skipped;
    bool has_compared = false;

public:
    explicit Replay(Processes &processes) : processes(processes), data("data/pe" + std::to_string(processes.pe) + ".bin", std::ios::binary) {
        check(host::create_stream(copies), "the start");
        reply = alloc<uint8_t>(8, 8, "the start");
    }

    void check(int code, const char *place) {
        if (code != 0) stop(std::string(place) + ": " + host::describe(code));
    }

    template <class T> Buffer<T> alloc(size_t len, size_t alignment, const char *place) { return zeros<T>(host::allocate, len, alignment, place); }
    template <class T> Buffer<T> symmetric(size_t len, size_t alignment, const char *place) {
        return zeros<T>(host::allocate_symmetric, len, alignment, place);
    }

    Stream stream(size_t number) {
        if (!streams.count(number)) check(host::create_stream(streams[number]), "a new stream");
        return streams[number];
    }

    host::Event record(size_t number) {
        host::Event event;
        check(host::record(stream(number), event), "an event");
        return event;
    }

    void hold(size_t number, host::Event event) { check(host::hold(stream(number), event), "a wait for an event"); }
    void synchronize(Stream stream, const char *place) { check(host::wait_for_stream(stream), place); }
    void wait_for(host::Event event, const char *place) { check(host::wait_for_event(event), place); }
    void meet(uint64_t team) { processes.meet(team, host::idle); }

    void barrier(uint64_t team) {
        host::quiet(copies);
        synchronize(copies, "a barrier");
        meet(team);
    }

    template <class T> void write(Buffer<T> buffer, const char *place) {
        const Bytes bytes = next(buffer.len * sizeof(T));
        check(host::copy_to_device(buffer.data, bytes.data(), bytes.size(), copies), place);
        synchronize(copies, place);
    }

    template <class T> void expect(Buffer<T> buffer, const Layout &layout, const char *place) {
        note(difference(read(buffer, place), next(buffer.len * sizeof(T)), layout, slack), place);
    }

    template <class T> void expect_in_any_order(Buffer<T> buffer, const Layout &layout, const char *place) {
        Bytes found = read(buffer, place), expected = next(found.size());
        sort_elements(found, layout), sort_elements(expected, layout);
        const std::string what = difference(found, expected, layout, slack);
        note(what.empty() ? what : "once both are sorted, " + what, place);
    }

    void skip(const char *place) {
        if (std::find(skipped.begin(), skipped.end(), place) == skipped.end()) skipped.push_back(place);
    }

    // Reads until the buffer holds what the host last saw there.
    template <class T> void poll(Buffer<T> buffer, const Layout &layout, const char *place) {
        const Bytes expected = next(buffer.len * sizeof(T));
        repeat([&] { return difference(read(buffer, place), expected, layout, slack); }, place);
    }

    template <class T> Buffer<T> answer() { return reply.cast<T>().slice(0, 1); }

    // Launches a query on the default stream, until it gives the answer that the host last had.
    template <class Launch> void ask(Launch launch, const char *place) {
        const Bytes expected = next(reply.len);
        const auto attempt = [&] {
            check(host::fill_with_zeros(reply.data, reply.len, stream(0)), place);
            check(launch(), place);
            synchronize(stream(0), place);
            return difference(read(reply, place), expected, {field<uint64_t>(1)}, 0);
        };
        repeat(attempt, place);
    }

    // Waits for all that is left, and gives the verdict.
    bool conclude() {
        for (auto &numbered : streams) synchronize(numbered.second, "the end");
        barrier(0);
        for (const std::string &place : skipped) std::printf("[SKIPPED] PE %u: what is read at %s is not compared\n", processes.pe, place.c_str());
        if (!has_compared) std::printf("[SKIPPED] PE %u: its host reads nothing, so no result is compared\n", processes.pe);
        if (first_difference.empty()) std::printf("[SUCCESS] PE %u\n", processes.pe);
        else std::printf("[FAILURE] PE %u: %s\n", processes.pe, first_difference.c_str());
        std::fflush(stdout);
        return first_difference.empty();
    }

private:
    [[noreturn]] void stop(const std::string &why) {
        std::printf("[FAILURE] PE %u: %s\n", processes.pe, (first_difference.empty() ? why : first_difference).c_str());
        processes.stop();
    }

    // The run goes on, since the other PEs may be waiting for this one.
    void note(const std::string &what, const char *place) {
        has_compared = true;
        if (first_difference.empty() && !what.empty()) first_difference = std::string(place) + ": " + what;
    }

    template <class Attempt> void repeat(Attempt attempt, const char *place) {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
        std::string what = attempt();
        while (!what.empty() && first_difference.empty() && std::chrono::steady_clock::now() < deadline) host::idle(), what = attempt();
        note(what, place);
    }

    template <class T> Buffer<T> zeros(void *(*allocate)(size_t), size_t len, size_t alignment, const char *place) {
        void *memory = allocate(len * sizeof(T) + alignment);
        if (!memory) stop(std::string(place) + ": the device is out of memory");
        check(host::fill_with_zeros(memory, len * sizeof(T) + alignment, copies), place);
        synchronize(copies, place);
        return {reinterpret_cast<T *>((uintptr_t(memory) + alignment - 1) / alignment * alignment), len};
    }

    Bytes next(size_t count) {
        Bytes bytes(count);
        if (!data.read(reinterpret_cast<char *>(bytes.data()), count)) stop("its file in data/ is missing or too short; run this in the export's folder");
        return bytes;
    }

    template <class T> Bytes read(Buffer<T> buffer, const char *place) {
        Bytes bytes(buffer.len * sizeof(T));
        check(host::copy_to_host(bytes.data(), buffer.data, bytes.size(), copies), place);
        synchronize(copies, place);
        return bytes;
    }
};

// Runs one program for each PE, and returns the exit status. `teams` are all that the programs use.
inline int replay(std::vector<void (*)(Replay &)> programs, const std::vector<uint64_t> &teams, size_t heap_bytes) {
    const unsigned seconds = unsigned(std::min(std::ceil(setting("PTO_TIMEOUT", 120)), 1e9));
    Processes processes(programs.size());
    static char timed_out[80];
    std::snprintf(timed_out, sizeof timed_out, "[FAILURE] PE %u: it has not ended after %u s\n", processes.pe, seconds);
    std::signal(SIGALRM, [](int) { _exit(::write(STDOUT_FILENO, timed_out, std::strlen(timed_out)) < 0 ? 2 : 1); });
    alarm(seconds);
    if (const char *why = host::start(processes, teams, heap_bytes)) {
        std::printf("[FAILURE] PE %u: %s\n", processes.pe, why);
        processes.stop();
    }
    Replay run(processes);
    programs[processes.pe](run);
    const bool has_succeeded = run.conclude();
    // A launcher ends all processes when one fails, so each must have spoken by then.
    run.meet(0);
    host::finish();
    return processes.join() && has_succeeded ? 0 : 1;
}

}  // namespace rs
