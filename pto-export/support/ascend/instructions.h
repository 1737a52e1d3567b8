// The vendor's instructions that take their operands' types, or an option, as template arguments.
#pragma once

namespace rs {

template <class Tensor, class Tile> RS_FN void store_add(Tensor &to, Tile &tile) { pto::TSTORE<Tile, Tensor, pto::AtomicType::AtomicAdd>(to, tile); }

// The options of the fix pipe. After the plain operands may come one word that quantises, or a tile with one for each column.
template <bool relu> constexpr auto relu_mode = relu ? pto::ReluPreMode::NormalRelu : pto::ReluPreMode::NoRelu;
template <class... Word> constexpr bool is_by_column = (std::is_class<std::decay_t<Word>>::value || ...);

template <bool relu, bool adds, class Tensor, class Tile, class... Word> RS_FN void fixed_store(Tensor &to, Tile &sums, Word &&...word) {
    constexpr auto atomic = adds ? pto::AtomicType::AtomicAdd : pto::AtomicType::AtomicNone;
    if constexpr (is_by_column<Word...>) pto::TSTORE_FP<Tile, Tensor, std::decay_t<Word>..., atomic, relu_mode<relu>>(to, sums, word...);
    else pto::TSTORE<Tile, Tensor, atomic, relu_mode<relu>>(to, sums, word...);
}

template <bool relu, class To, class Tile, class... Word> RS_FN void fixed_mov(To &to, Tile &sums, Word &&...word) {
    if constexpr (is_by_column<Word...>) pto::TMOV_FP<To, Tile, std::decay_t<Word>..., relu_mode<relu>>(to, sums, word...);
    else pto::TMOV<To, Tile, relu_mode<relu>>(to, sums, word...);
}

template <bool relu, class To, class Tile, class... Word> RS_FN void fixed_extract(To &to, Tile &sums, size_t row, size_t col, Word &&...word) {
    if constexpr (is_by_column<Word...>) pto::TEXTRACT_FP<To, Tile, std::decay_t<Word>..., relu_mode<relu>>(to, sums, word..., row, col);
    else pto::TEXTRACT<To, Tile, relu_mode<relu>>(to, sums, word..., row, col);
}

template <bool relu, class To, class Tile, class... Word> RS_FN void fixed_insert(To &to, Tile &sums, size_t row, size_t col, Word &&...word) {
    if constexpr (is_by_column<Word...>) pto::TINSERT_FP<To, Tile, std::decay_t<Word>..., relu_mode<relu>>(to, sums, word..., row, col);
    else pto::TINSERT<To, Tile, relu_mode<relu>>(to, sums, word..., row, col);
}

// The cube unit is never told where scales are.
template <class Factor, class Scales> RS_FN void check_scales(Factor &factor, Scales &scales) {
    if (RS_BOUNDS_CHECKS && offset_of(scales) != offset_of(factor) / 16) fail("a factor has come with the scales of another");
}

template <pto::MaskPattern pattern, class To, class From> RS_FN void gather(To &to, From &from) { pto::TGATHER<To, From, pattern>(to, from); }
template <pto::MaskPattern pattern, class To, class From> RS_FN void scatter(To &to, From &from) { pto::TSCATTER<pattern>(to, from); }

template <pto::CmpMode mode, class Places, class Counts, class From, class Bounds>
RS_FN void gather_where(Places &places, Counts &counts, From &from, Bounds &bounds, uint32_t base) {
    pto::TGATHER<mode>(places, from, bounds, counts, base);
}

template <bool descends, class Tile, class T> RS_FN void count(Tile &to, T first) { pto::TCI<Tile, T, descends>(to, first); }
template <bool is_upper, class Tile> RS_FN void triangle(Tile &to, int64_t diagonal) {
    pto::TTRI<Tile, is_upper>(to, int(min(max(diagonal, -int64_t(Tile::Rows)), int64_t(Tile::Cols))));
}

template <int rounds, class Tile> RS_FN void random(Tile &to, uint32_t k0, uint32_t k1, uint32_t c0, uint32_t c1, uint32_t c2, uint32_t c3) {
    pto::TRandomKey key = {k0, k1};
    pto::TRandomCounter counter = {c0, c1, c2, c3};
    pto::TRANDOM<rounds>(to, key, counter);
}

template <int byte, class To, class From, class Higher> RS_FN void histogram(To &to, From &from, Higher &higher) {
    pto::THISTOGRAM<pto::HistByte(byte)>(to, from, higher);
}

template <class To, class Scratch, class... Lists> RS_FN void merge(To &to, Scratch &scratch, Lists &...lists) {
    pto::MrgSortExecutedNumList counts;
    pto::TMRGSORT<To, Scratch, Lists..., false>(to, counts, scratch, lists...);
}

template <class To, class From, class Row, class... Offsets> RS_FN void quantise(To &to, From &from, Row &scales, Offsets &...offsets) {
    pto::TQUANT<sizeof...(Offsets) == 0 ? pto::QuantType::INT8_SYM : pto::QuantType::INT8_ASYM>(to, from, scales, &offsets...);
}

// The scratch tile has a row for each group's largest magnitude, and one for the factor that follows from it.
template <bool rounds_up, class To, class Scales, class From, class Scratch> RS_FN void quantise_mx(To &to, Scales &scales, From &from, Scratch &scratch) {
    using Row = Vec<typename From::DType, 1, Scratch::Cols>;
    const size_t groups = valid_rows(scales) * valid_cols(scales);
    Row greatest = place<Row>(offset_of(scratch), 1, groups), factors = place<Row>(offset_of(scratch) + Scratch::Cols * sizeof(typename From::DType), 1, groups);
    constexpr auto format = numbers<typename To::DType> == 2 ? pto::QuantType::MXFP4_E2M1 : pto::QuantType::MXFP8;
    pto::TQUANT<format, rounds_up ? pto::QuantScaleAlg::NV : pto::QuantScaleAlg::OCP>(to, from, &scales, &greatest, &factors);
}

}  // namespace rs
