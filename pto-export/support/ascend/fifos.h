// The FIFOs of a mixed kernel, over the vendor's pipes.
#pragma once

namespace rs {

#ifdef __DAV_CUBE__
constexpr bool IS_CUBE = true;
#else
constexpr bool IS_CUBE = false;
#endif

// One core's end of the entries that go one way. An entry is R by C, of which a vector core has PR by PC. On a direct route the
// slots lie in the consumer's bank. Otherwise they lie in global memory, and a popped tile in one of LOCAL slots of that bank.
template <class T, int R, int C, int PR, int PC, int DEPTH, int LOCAL, int FLAG, bool TO_CUBE, bool DIRECT> class Ring {
    static constexpr bool IS_SPLIT = PR != R || PC != C;
    static constexpr auto SPLIT = PR != R ? pto::TileSplitAxis::TILE_UP_DOWN : PC != C ? pto::TileSplitAxis::TILE_LEFT_RIGHT : pto::TileSplitAxis::TILE_NO_SPLIT;
    static constexpr int ROWS = IS_CUBE ? R : PR, COLS = IS_CUBE ? C : PC;
    static constexpr uint32_t LOCAL_BYTES = ((TO_CUBE ? R * C : PR * PC) * sizeof(T) + 31) / 32 * 32;
    // A 910 has only the route through global memory, and so no other name for it.
    static constexpr auto DIRECTION = DIRECT || RS_IS_910 ? (TO_CUBE ? pto::Direction::DIR_V2C : pto::Direction::DIR_C2V)
                                                          : (TO_CUBE ? pto::Direction::DIR_V2C_GM : pto::Direction::DIR_C2V_GM);
    using Pipe = pto::TPipe<FLAG, DIRECTION, DIRECT ? LOCAL_BYTES : R * C * sizeof(T), DEPTH, LOCAL < 1 ? 1 : LOCAL, !IS_SPLIT>;
    using Slot = pto::GlobalTensor<Native<T>, pto::Shape<1, 1, 1, ROWS, COLS>, pto::Stride<1, 1, 1, C, 1>>;

    Pipe pipe;
    Slot slot;
    uint32_t offset, popped = 0;

    RS_FN View<T> own_part() { return {(__gm__ T *)slot.data(), {1, 1, 1, ROWS, COLS}, {1, 1, 1, C, 1}, -1}; }

public:
    RS_FN Ring(__gm__ uint8_t *memory, uint32_t offset) : pipe(memory, offset, offset), offset(offset) {}

    RS_FN View<T> alloc() { return pto::TALLOC<Pipe, Slot, SPLIT>(pipe, slot), own_part(); }
    RS_FN void push() { pto::TPUSH<Pipe, Slot, SPLIT>(pipe, slot); }
    RS_FN View<T> pop() { return pto::TPOP<Pipe, Slot, SPLIT>(pipe, slot), own_part(); }

    template <class Tile> RS_FN auto alloc_for(Tile &tile) { return alloc().window(0, 0, valid_rows(tile), valid_cols(tile)).row_major(); }

    template <class Tile> RS_FN void push(Tile &tile) {
        if constexpr (DIRECT) {
            // The halves of an entry are found by the tile's valid region.
            Tile whole = resized(tile, ROWS, COLS);
            pto::TPUSH<Pipe, Tile, SPLIT>(pipe, whole);
        } else {
            auto part = alloc_for(tile);
            pto::TSTORE(part, tile);
            push();
        }
    }

    template <class Tile> RS_FN void pop(Tile &tile) {
        tile = place<Tile>(offset + popped++ % LOCAL * LOCAL_BYTES, ROWS, COLS);
        if constexpr (DIRECT) {
            pto::TPOP<Pipe, Tile, SPLIT>(pipe, tile);
        } else {
            auto part = pop().row_major();
            pto::TLOAD(tile, part);
        }
    }

    RS_FN void free() {
        if constexpr (DIRECT) pto::TFREE<Pipe, SPLIT>(pipe);
        else pto::TFREE<Pipe, Slot, SPLIT>(pipe, slot);
    }
};

struct Unused {};

template <class Out, class In> struct Fifo {
    Out out;
    In in;
};

}  // namespace rs
