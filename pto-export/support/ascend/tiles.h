// The vendor's tiles, their valid regions, and second names for their bytes. Extents are in our elements, which may be pairs.
#pragma once
#include <cstdint>
#include <pto/pto-inst.hpp>

#include "device.h"
#include "views.h"

namespace rs {

namespace comm = pto::comm;
using pto::BLayout;
using pto::SLayout;
using pto::TileType;

// A line of a tile in UB is a multiple of 32 bytes.
template <class T> constexpr int whole_blocks(int count) { return (count * int(sizeof(T)) + 31) / 32 * 32 / int(sizeof(T)); }

template <TileType bank, class T, int R, int C, BLayout outer, SLayout inner = SLayout::NoneBox, int fractal_bytes = 512>
using TileOf = pto::Tile<bank, Native<T>, R, C, outer, ANY, ANY, inner, fractal_bytes>;

template <class T, int R, int C> using Vec = TileOf<TileType::Vec, T, R, whole_blocks<T>(C) * numbers<T>, BLayout::RowMajor>;
template <class T, int R, int C> using Column = TileOf<TileType::Vec, T, whole_blocks<T>(R), C, BLayout::ColMajor>;
template <class T, int R, int C> using Mat = TileOf<TileType::Mat, T, R, C * numbers<T>, BLayout::ColMajor, SLayout::RowMajor>;
template <class T, int R, int C> using MatByColumns = TileOf<TileType::Mat, T, R * numbers<T>, C, BLayout::RowMajor, SLayout::ColMajor>;
template <class T, int R, int C> using MatRow = TileOf<TileType::Mat, T, R, C * numbers<T>, BLayout::RowMajor>;
template <class T, int R, int C> using MatOfLeftScales = TileOf<TileType::Mat, T, R, C, BLayout::RowMajor, SLayout::RowMajor, 32>;
template <class T, int R, int C> using MatOfRightScales = TileOf<TileType::Mat, T, R, C, BLayout::ColMajor, SLayout::ColMajor, 32>;
template <class T, int R, int C> using Left = pto::TileLeft<Native<T>, R, C * numbers<T>, ANY, ANY>;
template <class T, int R, int C> using Right = pto::TileRight<Native<T>, R * numbers<T>, C, ANY, ANY>;
template <class T, int R, int C> using Acc = pto::TileAcc<T, R, C, ANY, ANY>;
template <class T, int R, int C> using Bias = TileOf<TileType::Bias, T, R, C, BLayout::RowMajor>;
template <class T, int R, int C> using Scaling = TileOf<TileType::Scaling, T, R, C, BLayout::RowMajor>;
template <class T, int R, int C> using ScaleLeft = pto::TileLeftScale<Native<T>, R, C, ANY, ANY>;
template <class T, int R, int C> using ScaleRight = pto::TileRightScale<Native<T>, R, C, ANY, ANY>;

// The vendor's rows and columns for each of ours. Pairs lie along the lines that are dense in memory.
template <class Tile> constexpr int row_factor = Tile::SFractal == SLayout::ColMajor ? numbers<typename Tile::DType> : 1;
template <class Tile> constexpr int col_factor = numbers<typename Tile::DType> / row_factor<Tile>;

template <class Tile> RS_FN size_t valid_rows(Tile &tile) { return tile.GetValidRow() / row_factor<Tile>; }
template <class Tile> RS_FN size_t valid_cols(Tile &tile) { return tile.GetValidCol() / col_factor<Tile>; }
template <class Tile> RS_FN uint64_t offset_of(Tile &tile) { return uint64_t(tile.data()); }

template <class Tile> RS_FN void set_valid(Tile &tile, Index rows, Index cols) {
    tile.SetValidRow(rows.up_to(Tile::Rows / row_factor<Tile>) * row_factor<Tile>);
    tile.SetValidCol(cols.up_to(Tile::Cols / col_factor<Tile>) * col_factor<Tile>);
}

// A tile so many bytes into its bank, with this valid region.
template <class Tile> RS_FN Tile place(uint64_t offset, size_t rows, size_t cols) {
    Tile tile(rows * row_factor<Tile>, cols * col_factor<Tile>);
    TASSIGN(tile, offset);
    return tile;
}

template <class Tile> RS_FN Tile resized(Tile &tile, size_t rows, size_t cols) { return place<Tile>(offset_of(tile), rows, cols); }

// Element-wise instructions take only row-major tiles.
template <class Tile> RS_FN auto as_row(Tile &column) {
    return place<Vec<typename Tile::DType, 1, Tile::Rows>>(offset_of(column), valid_cols(column), valid_rows(column));
}

// A mask has a bit for each element, from the start of each row.
template <class Tile> RS_FN auto as_mask(Tile &bytes) {
    return place<Vec<uint8_t, Tile::Rows, (Tile::Cols + 7) / 8>>(offset_of(bytes), valid_rows(bytes), (valid_cols(bytes) + 7) / 8);
}

template <pto::PadValue padding, class Tile> RS_FN auto with_padding(Tile &tile) {
    using Padded = pto::Tile<TileType::Vec, typename Tile::DType, Tile::Rows, Tile::Cols, BLayout::RowMajor, ANY, ANY, SLayout::NoneBox, 512, padding>;
    return place<Padded>(offset_of(tile), valid_rows(tile), valid_cols(tile));
}

template <class Alias, class Tile> RS_FN void treshape(Alias &alias, Tile &whole, size_t rows, size_t cols) {
    alias = place<Alias>(offset_of(whole), rows, cols);
}

template <class Alias, class Tile> RS_FN void tsubview(Alias &alias, Tile &whole, Index row, Index col, size_t rows, size_t cols) {
    const size_t skipped = (row.below(Tile::Rows) * cols + col.below(cols)) * sizeof(typename Tile::DType);
    const size_t rows_left = saturating_sub(valid_rows(whole), row.value), cols_left = saturating_sub(valid_cols(whole), col.value);
    alias = place<Alias>(offset_of(whole) + skipped, min(rows_left, rows), cols_left);
}

}  // namespace rs

#include "communication.h"
#include "fifos.h"
#include "instructions.h"
