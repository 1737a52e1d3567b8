// Signals, the members of a collective, and background transfers, as the vendor's `comm` namespace takes them.
#pragma once

namespace rs {

template <class T> RS_FN comm::Signal signal(Gm<T> words) { return comm::Signal((__gm__ int32_t *)words.first(1)); }

template <class T> RS_FN auto signal(View<T> words) {
    const size_t *n = words.shape, *s = words.strides;
    return Tensor<int32_t, pto::Layout::ND>((__gm__ int32_t *)words.data, {int(n[0]), int(n[1]), int(n[2]), int(n[3]), int(n[4])},
                                            {int(s[0]), int(s[1]), int(s[2]), int(s[3]), int(s[4])});
}

// The vendor compares signals as signed numbers, which gives another order from 2^31 on.
template <class T> RS_FN int32_t threshold(T value) {
    if (!is_signed<T> && int32_t(value) < 0) fail("an unsigned signal is compared with 2^31 or more");
    return int32_t(value);
}

// The same view on each member of a group.
template <class Tensor> struct Members {
    static constexpr size_t MOST = 64;
    Tensor tensors[MOST];

    template <class T> RS_FN Members(View<T> own, uint32_t first, Index count) {
        for (uint32_t n = 0; n < count.up_to(MOST); n++) on(own, first + n).convert(tensors[n]);
    }
    RS_FN comm::ParallelGroup<Tensor> group(int count, int root) { return {tensors, count, root}; }
};

// The vendor's session, and the last transfer that it has taken.
struct SessionState {
    comm::AsyncSession session;
    comm::AsyncEvent last;
};
using Session = SessionState *;

// One that stands for no transfer is over from the start.
struct Event {
    comm::AsyncEvent event;
    Session state;

    RS_FN bool test() const { return !state || event.Test(state->session); }
    // The vendor's wait gives up after a while.
    RS_FN void wait() const {
        while (state && !event.Wait(state->session)) {}
    }
};

template <comm::DmaEngine engine, class Tile> RS_FN Session open(SessionState &state, Tile &scratch, __gm__ uint8_t *workspace) {
    bool is_open;
    state.last = {};
    if constexpr (engine == comm::DmaEngine::URMA) is_open = comm::BuildAsyncSession<engine>(workspace, state.session);
    else is_open = comm::BuildAsyncSession<engine>(scratch, workspace, state.session);
    if (!is_open) fail("a session cannot be opened");
    return &state;
}

// URMA has a queue for each peer, and so must be told which.
template <comm::DmaEngine engine, bool puts, class T> RS_FN Event transfer(View<T> to, View<T> from, Session state) {
    // The engines take no empty transfer, but its event must still stand for the earlier ones.
    if (from.all_rows() * from.cols() == 0) return {state->last, state->last.valid() ? state : nullptr};
    auto destination = to.flat(), source = from.flat();
    if constexpr (engine == comm::DmaEngine::SDMA && puts) state->last = comm::TPUT_ASYNC<engine>(destination, source, state->session);
    else if constexpr (engine == comm::DmaEngine::SDMA) state->last = comm::TGET_ASYNC<engine>(destination, source, state->session);
    else if constexpr (puts) state->last = comm::TPUT_ASYNC<engine>(destination, source, state->session, to.pe);
    else state->last = comm::TGET_ASYNC<engine>(destination, source, state->session, from.pe);
    return {state->last, state};
}
template <comm::DmaEngine engine, class T> RS_FN Event tput_async(View<T> to, View<T> from, Session session) { return transfer<engine, true>(to, from, session); }
template <comm::DmaEngine engine, class T> RS_FN Event tget_async(View<T> to, View<T> from, Session session) { return transfer<engine, false>(to, from, session); }

}  // namespace rs
