// The tile instructions that an export uses. These declarations are ours, and serve only to check types: the order of operands,
// their banks and layouts, and that each is a named variable.
#pragma once
#include <type_traits>

namespace pto {

constexpr int DYNAMIC = -1;
enum class TileType { Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class Layout { ND, DN, MX_A_ND, MX_B_DN };
enum class PadValue : uint64_t { Null, Zero, Max, Min };
constexpr PadValue PadValueCustom(float x) { return PadValue(uint64_t(1) << 32 | __builtin_bit_cast(uint32_t, x)); }
enum class AtomicType { AtomicNone, AtomicAdd };
enum class ReluPreMode { NoRelu, NormalRelu };
enum class CmpMode { EQ, NE, LT, LE, GT, GE };
enum class RoundMode { CAST_NONE, CAST_RINT, CAST_ROUND, CAST_FLOOR, CAST_CEIL, CAST_TRUNC, CAST_ODD };
enum class SaturationMode { ON, OFF };
enum class MaskPattern { P0101, P1010, P0001, P0010, P0100, P1000, P1111 };
enum class QuantType { INT8_SYM, INT8_ASYM, MXFP8, MXFP4_E2M1 };
enum class QuantScaleAlg { OCP, NV };
enum class HistByte {};
enum class SyncCoreType { AIVOnly, AICOnly, Mix };
enum class TileSplitAxis { TILE_NO_SPLIT, TILE_UP_DOWN, TILE_LEFT_RIGHT };
enum class Direction { DIR_C2V, DIR_V2C, DIR_C2V_GM, DIR_V2C_GM };
using TRandomKey = uint32_t[2];
using TRandomCounter = uint32_t[4];
struct MrgSortExecutedNumList {};

// It takes one number for each dynamic size.
template <int... sizes> struct Sizes {
    Sizes() = default;
    template <class... N, class = std::enable_if_t<sizeof...(N) == ((sizes == DYNAMIC) + ...) && (std::is_same<N, int>::value && ...)>> Sizes(N...);
};
template <int... sizes> struct Shape : Sizes<sizes...> { using Sizes<sizes...>::Sizes; };
template <int... sizes> struct Stride : Sizes<sizes...> { using Sizes<sizes...>::Sizes; };

template <class T, class Extents, class Strides, Layout order = Layout::ND> struct GlobalTensor {
    using DType = T;
    static constexpr Layout layout = order;
    GlobalTensor() = default;
    GlobalTensor(T *data, Extents extents, Strides strides);
    T *data();
};

template <TileType bank, class T, int R, int C, BLayout outer = BLayout::RowMajor, int valid_rows = R, int valid_cols = C,
          SLayout inner = SLayout::NoneBox, int fractal_bytes = 512, PadValue padding = PadValue::Null>
struct Tile {
    using DType = T;
    static constexpr TileType Loc = bank;
    static constexpr int Rows = R, Cols = C;
    static constexpr bool isRowMajor = outer == BLayout::RowMajor;
    static constexpr SLayout SFractal = inner;
    static constexpr PadValue PadVal = padding;
    static_assert(inner != SLayout::NoneBox || (isRowMajor ? C : R) * sizeof(T) % 32 == 0, "a line is a multiple of 32 bytes");
    static_assert(inner != SLayout::RowMajor || R == 1 || R % 16 == 0, "a tile is whole fractals");
    static_assert(inner != SLayout::ColMajor || C % 16 == 0, "a tile is whole fractals");
    Tile(int rows, int cols);
    T *data();
    int GetValidRow() const, GetValidCol() const;
    void SetValidRow(int), SetValidCol(int);
};
template <class T, int R, int C, int VR, int VC> using TileLeft = Tile<TileType::Left, T, R, C, BLayout::RowMajor, VR, VC, SLayout::RowMajor>;
template <class T, int R, int C, int VR, int VC> using TileRight = Tile<TileType::Right, T, R, C, BLayout::RowMajor, VR, VC, SLayout::ColMajor>;
template <class T, int R, int C, int VR, int VC> using TileAcc = Tile<TileType::Acc, T, R, C, BLayout::ColMajor, VR, VC, SLayout::RowMajor, 1024>;
template <class T, int R, int C, int VR, int VC> using TileLeftScale = Tile<TileType::ScaleLeft, T, R, C, BLayout::RowMajor, VR, VC, SLayout::RowMajor, 32>;
template <class T, int R, int C, int VR, int VC> using TileRightScale = Tile<TileType::ScaleRight, T, R, C, BLayout::ColMajor, VR, VC, SLayout::ColMajor, 32>;

template <class X> using Of = typename X::DType;
template <class X, class... Others> constexpr bool alike = (std::is_same<Of<X>, Of<Others>>::value && ...);
template <class... X> constexpr bool in_rows = ((X::Loc == TileType::Vec && X::isRowMajor) && ...);
template <class X> constexpr bool is_column = X::Loc == TileType::Vec && !X::isRowMajor && X::Cols == 1;
template <class X> constexpr bool is_mask = in_rows<X> && std::is_same<Of<X>, uint8_t>::value;
// Where the compiler deduces it, a number must have exactly the tile's type.
template <class X, class N> constexpr bool is_element = std::is_same<Of<X>, N>::value;

#define REQUIRE(...) { static_assert(__VA_ARGS__, "the operands do not suit the instruction"); }

template <class X> void TASSIGN(X &, uint64_t offset);
template <class X, class G> void TLOAD(X &, G &) REQUIRE(alike<X, G> && (X::Loc == TileType::Vec ? in_rows<X> && G::layout == Layout::ND
    : X::Loc == TileType::Mat && (X::SFractal == SLayout::ColMajor) == (G::layout == Layout::DN || G::layout == Layout::MX_B_DN)))
template <class X, class G> void TPREFETCH(X &, G &) REQUIRE(alike<X, G>)
template <class X, class G, AtomicType = AtomicType::AtomicNone, ReluPreMode = ReluPreMode::NoRelu>
void TSTORE(G &, X &, uint64_t word = 0) REQUIRE(X::Loc == TileType::Acc ? G::layout == Layout::ND : alike<X, G> && in_rows<X> && (G::layout == Layout::ND || X::Rows == 1))
template <class X, class G, class W, AtomicType, ReluPreMode> void TSTORE_FP(G &, X &, W &) REQUIRE(X::Loc == TileType::Acc && W::Loc == TileType::Scaling)
template <class D, class X, ReluPreMode = ReluPreMode::NoRelu> void TMOV(D &, X &, uint64_t word = 0) REQUIRE((D::Loc == TileType::Vec) == (X::Loc == TileType::Vec))
template <class D, class X, class W, ReluPreMode> void TMOV_FP(D &, X &, W &) REQUIRE(X::Loc == TileType::Acc && W::Loc == TileType::Scaling)
#define PART(name)                                                                                                                  \
    template <class D, class X, ReluPreMode = ReluPreMode::NoRelu> void name(D &, X &, uint16_t row, uint16_t col);                 \
    template <class D, class X, ReluPreMode> void name(D &, X &, uint64_t word, uint16_t row, uint16_t col);                        \
    template <class D, class X, class W, ReluPreMode> void name##_FP(D &, X &, W &, uint16_t row, uint16_t col) REQUIRE(W::Loc == TileType::Scaling)
PART(TEXTRACT) PART(TINSERT)
template <class D, class N> void TEXPANDS(D &, N) REQUIRE(is_element<D, N>)
template <class D, class X> void TFILLPAD(D &, X &) REQUIRE(in_rows<D, X> && alike<D, X> && D::PadVal != PadValue::Null)
template <class D, class X> void TFILLPAD_EXPAND(D &d, X &x) { TFILLPAD(d, x); }
template <class G, class X, class I> void MGATHER(X &, G &, I &) REQUIRE(in_rows<X> && alike<X, G>)
template <class G, class X, class I> void MSCATTER(G &, X &, I &) REQUIRE(in_rows<X> && alike<X, G>)

#define ONE(name) template <class D, class X> void name(D &, X &) REQUIRE(in_rows<D, X> && alike<D, X>)
#define TWO(name) template <class D, class X, class Y> void name(D &, X &, Y &) REQUIRE(in_rows<D, X, Y> && alike<D, X, Y>)
#define THREE(name) template <class D, class X, class Y, class Z> void name(D &, X &, Y &, Z &) REQUIRE(in_rows<D, X, Y, Z> && alike<D, X, Y, Z>)
#define NUMBER(name) template <class D, class X, class N> void name(D &, X &, N) REQUIRE(in_rows<D, X> && is_element<X, N>)
#define BOTH(name) TWO(name) NUMBER(name##S)
// A 910 takes a scratch tile, and a 950 none.
#define SPREAD(name)                                                                                                            \
    template <class D, class X, class Y, class... Scratch> void TROWEXPAND##name(D &, X &, Y &, Scratch &...)                   \
        REQUIRE(in_rows<D, X, Scratch...> && is_column<Y> && alike<D, X, Y> && sizeof...(Scratch) == RS_IS_910)                 \
    TWO(TCOLEXPAND##name)
#define ARITHMETIC(name) BOTH(T##name) SPREAD(name)
#define REDUCTION(name)                                                                                                 \
    template <class D, class X, class Scratch> void TROW##name(D &, X &, Scratch &) REQUIRE(is_column<D> && in_rows<X, Scratch>) \
    template <class D, class X> void TCOL##name(D &, X &) REQUIRE(in_rows<D, X> && D::Rows == 1)
#define NARROWING(name) template <class D, class X, class... N> void name(D &, X &, X &, N...) REQUIRE(in_rows<D, X> && sizeof(Of<D>) < sizeof(Of<X>))
#define WINNER(name) template <class X, class I> void name(X &, X &, X &, I &, I &, I &) REQUIRE(in_rows<X, I>)

ONE(TABS) ONE(TNEG) ONE(TRELU) ONE(TEXP) ONE(TLOG) ONE(TSQRT) ONE(TRSQRT) ONE(TRECIP) ONE(TNOT) ONE(TCOLEXPAND) ONE(TPAIRREDUCESUM)
ARITHMETIC(ADD) ARITHMETIC(SUB) ARITHMETIC(MUL) ARITHMETIC(DIV) ARITHMETIC(MIN) ARITHMETIC(MAX) SPREAD(EXPDIF)
BOTH(TAND) BOTH(TOR) BOTH(TSHL) BOTH(TSHR) BOTH(TFMOD) BOTH(TREM) BOTH(TPOW) NUMBER(TLRELU) NUMBER(TAXPY) THREE(TXOR) THREE(TPRELU)
TWO(TMULADDDST) TWO(TFUSEDMULADD) TWO(TFUSEDMULADDRELU) TWO(TSUBRELU) TWO(TCONCAT) TWO(TTRANS) THREE(TINTERLEAVE) THREE(TDEINTERLEAVE)
TWO(TPARTADD) TWO(TPARTMUL) TWO(TPARTMAX) TWO(TPARTMIN) WINNER(TPARTARGMAX) WINNER(TPARTARGMIN)
REDUCTION(SUM) REDUCTION(MAX) REDUCTION(MIN) REDUCTION(PROD) REDUCTION(ARGMAX) REDUCTION(ARGMIN)
NARROWING(TADDRELUCONV) NARROWING(TSUBRELUCONV) NARROWING(TADDDEQRELU)

template <class D, class X, class N, class Scratch> void TXORS(D &, X &, N, Scratch &) REQUIRE(in_rows<D, X, Scratch> && is_element<X, N>)
template <class D, class X> void TROWEXPAND(D &, X &) REQUIRE(in_rows<D> && is_column<X> && alike<D, X>)
template <class M, class X> void TCMP(M &, X &, X &, CmpMode) REQUIRE(is_mask<M> && in_rows<X>)
template <class M, class X, class N> void TCMPS(M &, X &, N, CmpMode) REQUIRE(is_mask<M> && in_rows<X> && is_element<X, N>)
template <class M, class X, class Scratch> void TSEL(X &, M &, X &, X &, Scratch &) REQUIRE(is_mask<M> && in_rows<X, Scratch>)
template <class M, class X, class N, class Scratch> void TSELS(X &, M &, X &, N, Scratch &) REQUIRE(is_mask<M> && in_rows<X, Scratch> && is_element<X, N>)
template <class D, class X> void TCVT(D &, X &, RoundMode, SaturationMode) REQUIRE(in_rows<D, X>)

#define INDEXED(name) template <class D, class X, class I> void name(D &, X &, I &) REQUIRE(in_rows<D, X, I> && alike<D, X> && std::is_integral<Of<I>>::value)
INDEXED(TGATHER) INDEXED(TGATHERB) INDEXED(TSCATTER) INDEXED(TSORT32)
template <class D, class X, MaskPattern> void TGATHER(D &, X &) REQUIRE(in_rows<D, X> && sizeof(Of<D>) == sizeof(Of<X>))
template <MaskPattern, class D, class X> void TSCATTER(D &, X &) REQUIRE(in_rows<D, X> && sizeof(Of<D>) == sizeof(Of<X>))
template <CmpMode, class D, class X, class K, class N> void TGATHER(D &, X &, K &, N &, uint32_t base) REQUIRE(in_rows<D, X> && is_column<K> && is_column<N>)
template <class D, class N, int descends> void TCI(D &, N) REQUIRE(in_rows<D> && is_element<D, N>)
template <class D, int is_upper> void TTRI(D &, int diagonal) REQUIRE(in_rows<D>)
template <int rounds, class D> void TRANDOM(D &, TRandomKey &, TRandomCounter &) REQUIRE(in_rows<D>)
template <HistByte, class D, class X, class H> void THISTOGRAM(D &, X &, H &) REQUIRE(in_rows<D, X>)
template <class D, class X> void TMRGSORT(D &, X &, uint32_t run) REQUIRE(in_rows<D, X> && alike<D, X>)
template <class D, class T, class A, class B, bool> void TMRGSORT(D &, MrgSortExecutedNumList &, T &, A &, B &) REQUIRE(alike<D, T, A, B>)
template <class D, class T, class A, class B, class C, bool> void TMRGSORT(D &, MrgSortExecutedNumList &, T &, A &, B &, C &) REQUIRE(alike<D, T, A, B, C>)
template <class D, class T, class A, class B, class C, class E, bool>
void TMRGSORT(D &, MrgSortExecutedNumList &, T &, A &, B &, C &, E &) REQUIRE(alike<D, T, A, B, C, E>)
template <QuantType, class D, class X, class P> void TQUANT(D &, X &, P &, P *offsets = nullptr) REQUIRE(in_rows<D, X> && is_column<P>)
template <QuantType, QuantScaleAlg, class D, class X, class S, class T> void TQUANT(D &, X &, S *, T *, T *) REQUIRE(in_rows<D, X, S, T>)
template <class D, class X, class P> void TDEQUANT(D &, X &, P &, P &) REQUIRE(in_rows<D, X> && is_column<P>)

template <class C, class A, class B> constexpr bool multiplies = C::Loc == TileType::Acc && A::Loc == TileType::Left && B::Loc == TileType::Right && A::Cols == B::Rows;
template <class S, class T> constexpr bool are_scales = S::Loc == TileType::ScaleLeft && T::Loc == TileType::ScaleRight;
#define PRODUCT(name)                                                                                                                    \
    template <class C, class A, class B> void name(C &, A &, B &) REQUIRE(multiplies<C, A, B>)                                           \
    template <class C, class A, class B> void name##_ACC(C &, C &, A &, B &) REQUIRE(multiplies<C, A, B>)                                \
    template <class C, class A, class B, class Z> void name##_BIAS(C &, A &, B &, Z &) REQUIRE(multiplies<C, A, B> && Z::Loc == TileType::Bias) \
    template <class C, class A, class S, class B, class T> void name##_MX(C &, A &, S &, B &, T &) REQUIRE(multiplies<C, A, B> && are_scales<S, T>) \
    template <class C, class A, class S, class B, class T> void name##_MX(C &, C &, A &, S &, B &, T &) REQUIRE(multiplies<C, A, B> && are_scales<S, T>) \
    template <class C, class A, class S, class B, class T, class Z> std::enable_if_t<Z::Loc == TileType::Bias> name##_MX(C &, A &, S &, B &, T &, Z &) \
        REQUIRE(multiplies<C, A, B> && are_scales<S, T>)
PRODUCT(TMATMUL) PRODUCT(TGEMV)

template <SyncCoreType> void SYNCALL();
template <int flag, Direction, uint32_t slot_bytes, int depth, int local_slots, bool is_whole> struct TPipe {
    static_assert(flag < 10 && depth <= 15, "the barriers own the other flags, and each counts to 15");
    TPipe(void *memory, uint32_t in_ub, uint32_t in_mat);
};
template <class Pipe, class Entry, TileSplitAxis> void TALLOC(Pipe &, Entry &);
template <class Pipe, class Entry, TileSplitAxis> void TPUSH(Pipe &, Entry &);
template <class Pipe, class Entry, TileSplitAxis> void TPOP(Pipe &, Entry &);
template <class Pipe, class Entry, TileSplitAxis> void TFREE(Pipe &, Entry &);
template <class Pipe, TileSplitAxis> void TFREE(Pipe &);

namespace comm {

enum class NotifyOp { AtomicAdd, Set };
enum class WaitCmp { EQ, NE, GT, GE, LT, LE };
enum class ReduceOp { Sum, Max, Min };
enum class DmaEngine { SDMA, URMA };

struct Signal {
    using DType = int32_t;
    explicit Signal(int32_t *word);
};
template <class G> struct ParallelGroup { ParallelGroup(G *members, int count, int root); };
struct AsyncSession {};
struct AsyncEvent { bool valid() const, Wait(const AsyncSession &) const, Test(const AsyncSession &) const; };

template <AtomicType = AtomicType::AtomicNone, class G, class... X> void TPUT(G &, G &, X &...) REQUIRE(in_rows<X...> && alike<G, X...>)
template <class G, class... X> void TGET(G &, G &, X &...) REQUIRE(in_rows<X...> && alike<G, X...>)
void TNOTIFY(Signal &, int32_t, NotifyOp);
template <class G> void TWAIT(G &, int32_t, WaitCmp) REQUIRE(is_element<G, int32_t>)
template <class G> bool TTEST(G &signals, int32_t value, WaitCmp how) { return TWAIT(signals, value, how), true; }

#define COLLECTIVE(name) template <class G, class... X> void name(ParallelGroup<G> &, G &, X &...) REQUIRE(in_rows<X...> && alike<G, X...>)
COLLECTIVE(TBROADCAST) COLLECTIVE(TGATHER) COLLECTIVE(TSCATTER)
template <class G, class X> void TREDUCE(ParallelGroup<G> &, G &, X &, X &, ReduceOp) REQUIRE(in_rows<X> && alike<G, X>)
template <class G, class X> void TREDUCE(ParallelGroup<G> &, G &, X &, X &, X &, ReduceOp) REQUIRE(in_rows<X> && alike<G, X>)

template <DmaEngine, class X> bool BuildAsyncSession(X &scratch, uint8_t *workspace, AsyncSession &);
template <DmaEngine> bool BuildAsyncSession(uint8_t *workspace, AsyncSession &);
template <DmaEngine, class G> AsyncEvent TPUT_ASYNC(G &, G &, AsyncSession &, int peer = 0);
template <DmaEngine, class G> AsyncEvent TGET_ASYNC(G &, G &, AsyncSession &, int peer = 0);

}  // namespace comm
}  // namespace pto
