// Views, and the vendor's tensors for them. A view has five dimensions, of which the last two are its rows and its columns.
#pragma once

namespace rs {

// The vendor's name for an element type. It counts each number of a pair of 4 bits as an element.
template <class T> struct Vendor { using Type = T; };
template <> struct Vendor<f8e4m3> { using Type = float8_e4m3_t; };
template <> struct Vendor<f8e5m2> { using Type = float8_e5m2_t; };
template <> struct Vendor<f8e8m0> { using Type = float8_e8m0_t; };
template <> struct Vendor<hif8> { using Type = hifloat8_t; };
template <> struct Vendor<f4e2m1x2> { using Type = float4_e2m1x2_t; };
template <> struct Vendor<f4e1m2x2> { using Type = float4_e1m2x2_t; };
template <> struct Vendor<i4x2> { using Type = int4b_t; };
template <class T> using Native = typename Vendor<T>::Type;

template <class T>
constexpr int numbers = 1 + (std::is_same<Native<T>, float4_e2m1x2_t>::value || std::is_same<Native<T>, float4_e1m2x2_t>::value ||
                             std::is_same<Native<T>, int4b_t>::value);

constexpr int ANY = pto::DYNAMIC;
template <class T, pto::Layout layout = pto::Layout::ND>
using RowMajor = pto::GlobalTensor<Native<T>, pto::Shape<1, 1, 1, ANY, ANY>, pto::Stride<1, 1, 1, ANY, 1>, layout>;
template <class T, pto::Layout layout = pto::Layout::DN>
using ColumnMajor = pto::GlobalTensor<Native<T>, pto::Shape<1, 1, 1, ANY, ANY>, pto::Stride<1, 1, 1, 1, ANY>, layout>;
template <class T, pto::Layout layout>
using Tensor = pto::GlobalTensor<Native<T>, pto::Shape<ANY, ANY, ANY, ANY, ANY>, pto::Stride<ANY, ANY, ANY, ANY, ANY>, layout>;

// The vendor's tensors hold each extent and stride in an `int`.
RS_FN int as_int(size_t count) { return int(Index(count).up_to(INT32_MAX)); }

template <class T> struct View {
    __gm__ T *data;
    size_t shape[5], strides[5];
    // Whose memory it is, or -1 unless that is a peer's.
    int pe;

    RS_FN size_t rows() const { return shape[3]; }
    RS_FN size_t cols() const { return shape[4]; }
    RS_FN size_t all_rows() const { return shape[0] * shape[1] * shape[2] * shape[3]; }

    RS_FN View window(Index row, Index col, Index rows, Index cols) const {
        View part = *this;
        part.data += row.up_to(shape[3]) * strides[3] + col.up_to(shape[4]) * strides[4];
        part.shape[3] = rows.up_to(shape[3] - row.value), part.shape[4] = cols.up_to(shape[4] - col.value);
        return part;
    }

    RS_FN View window_clipped(Index row, Index col, size_t rows, size_t cols) const {
        const size_t top = min(row.up_to(INT64_MAX), shape[3]), left = min(col.up_to(INT64_MAX), shape[4]);
        return window(top, left, min(rows, shape[3] - top), min(cols, shape[4] - left));
    }

    RS_FN View transposed() const {
        return {data, {shape[0], shape[1], shape[2], shape[4], shape[3]}, {strides[0], strides[1], strides[2], strides[4], strides[3]}, pe};
    }

    template <pto::Layout layout = pto::Layout::ND> RS_FN RowMajor<T, layout> row_major() const {
        return {native(), {as_int(rows()), as_int(cols() * numbers<T>)}, {as_int(strides[3] * numbers<T>)}};
    }
    template <pto::Layout layout = pto::Layout::DN> RS_FN ColumnMajor<T, layout> column_major() const {
        return {native(), {as_int(rows() * numbers<T>), as_int(cols())}, {as_int(strides[4] * numbers<T>)}};
    }
    RS_FN auto row_major_5d() const { return tensor<pto::Layout::ND>(4); }
    RS_FN auto column_major_5d() const { return tensor<pto::Layout::DN>(3); }
    RS_FN auto left_scales() const { return row_major<pto::Layout::MX_A_ND>(); }
    RS_FN auto right_scales() const { return column_major<pto::Layout::MX_B_DN>(); }

    // A matrix, of a view whose leading dimensions continue its rows.
    RS_FN RowMajor<T> merged_rows() const {
        int last = 3;
        while (last > 0 && shape[last] == 1) last--;
        return View{data, {1, 1, 1, all_rows(), cols()}, {0, 0, 0, strides[last], 1}, pe}.row_major();
    }

    // One row, of a view whose elements are all neighbours.
    RS_FN auto flat() const {
        const size_t len = all_rows() * cols();
        return View{data, {1, 1, 1, 1, len}, {len, len, len, len, 1}, pe}.row_major_5d();
    }

    // The same extents, as a tensor of the type of another.
    template <pto::Layout layout> RS_FN void convert(RowMajor<T, layout> &to) const { to = row_major<layout>(); }
    template <pto::Layout layout> RS_FN void convert(ColumnMajor<T, layout> &to) const { to = column_major<layout>(); }
    template <pto::Layout layout> RS_FN void convert(Tensor<T, layout> &to) const { to = tensor<layout>(layout == pto::Layout::ND ? 4 : 3); }

    RS_FN __gm__ Native<T> *native() const { return (__gm__ Native<T> *)data; }

    // The elements along the dimension `dense` are neighbours.
    template <pto::Layout layout> RS_FN Tensor<T, layout> tensor(int dense) const {
        int n[5], s[5];
        for (int d = 0; d < 5; d++) n[d] = as_int(shape[d] * (d == dense ? numbers<T> : 1)), s[d] = d == dense ? 1 : as_int(strides[d] * numbers<T>);
        return {native(), {n[0], n[1], n[2], n[3], n[4]}, {s[0], s[1], s[2], s[3], s[4]}};
    }
};

template <class T> RS_FN int owner(Gm<T>) { return -1; }
template <class T> RS_FN int owner(Peer<T> buffer) { return buffer.pe; }

template <class Memory, size_t rank>
RS_FN auto view(Memory buffer, const size_t (&extents)[rank], const size_t (&strides)[rank], Index here = 0) {
    View<typename Memory::Element> all{buffer.data, {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, owner(buffer)};
    size_t last = 0, count = 1;
    for (size_t d = 0; d < rank; d++) {
        all.shape[5 - rank + d] = extents[d], all.strides[5 - rank + d] = strides[d];
        last += (extents[d] - 1) * strides[d], count *= extents[d];
    }
    if (count > 0) Index(last, here.file, here.line).below(buffer.len);
    return all;
}

template <class T> RS_FN View<T> on(View<T> own, Index number) {
    own.pe = pe(number), own.data = (__gm__ T *)aclshmem_ptr(own.data, own.pe);
    return own;
}

}  // namespace rs
