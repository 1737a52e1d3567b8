//! Lays out the factors of a product as its kernel reads them: in words of 32 bits, each of which has
//! one or more neighbours along the depth.
//!
//! The right factor is cut into *panels* of a few registers' width. A panel has a first row with the
//! values that its sums start from, and then a row for each word of the depth.

use std::cell::RefCell;
use std::ops::Range;

use pto_ir::ir::Scalar;
use pto_math::vectorised;

use super::{Words, whole_row};
use crate::fabric::rows::Rows;
use crate::memory::{Layout, Tensor};

/// So many right factors stay packed. A kernel that overlaps its loads has two.
const KEPT: usize = 2;
/// Panels start on a cache line, of so many words.
pub(super) const LINE: usize = 16;

/// What a word holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Float,
    /// Two `i16`.
    Pair,
    /// Four bytes. The instruction wants those of the left factor without a sign, so they have 128
    /// added, and each sum starts low by as much as that adds to it.
    Quad,
}

impl Format {
    pub(super) fn words(self, depth: usize) -> usize {
        depth.div_ceil(match self {
            Self::Float => 1,
            Self::Pair => 2,
            Self::Quad => 4,
        })
    }
}

/// The first column and the width of each panel. None is wider than `widest`.
pub(super) fn panels(cols: usize, widest: usize) -> impl Iterator<Item = (usize, usize)> {
    let width =
        move |col: usize| (col < cols).then(|| (col, widest.min(1 << (cols - col).ilog2())));
    std::iter::successors(width(0), move |&(col, before)| width(col + before))
}

pub(super) fn left(a: Rows<'_>, format: Format, copy: &mut Vec<u32>) -> Words {
    if format == Format::Float {
        return Words::of_floats(a, copy);
    }
    let ([rows, _], pitch) = (a.shape, format.words(a.shape[1]));
    // What lies beyond the depth meets zeros in the right factor.
    copy.resize(copy.len().max(rows * pitch), 0);
    vectorised(
        #[inline(always)]
        || {
            for (row, words) in copy.chunks_mut(pitch).take(rows).enumerate() {
                whole_row(a, row).with_bytes(|bytes| match format {
                    Format::Quad => bytemuck::cast_slice_mut::<u32, u8>(words)
                        .iter_mut()
                        .zip(bytes)
                        .for_each(|(to, x)| *to = x ^ 0x80),
                    _ => bytemuck::cast_slice_mut::<u32, i16>(words)
                        .iter_mut()
                        .zip(bytes)
                        .for_each(|(to, &x)| *to = (x as i8).into()),
                });
            }
        },
    );
    Words { start: copy.as_mut_ptr(), pitch }
}

#[derive(Default)]
struct Packed {
    /// The tile that the words were made from, unless that has been written since.
    source: Option<(Range<usize>, Scalar, Layout)>,
    words: Vec<u32>,
}

thread_local! {
    /// The one that was used last comes first. A core never leaves its worker.
    static PACKED: RefCell<[Packed; KEPT]> = RefCell::default();
}

pub(super) fn forget(written: Range<usize>) {
    PACKED.with_borrow_mut(|all| {
        for packed in all {
            packed
                .source
                .take_if(|(bytes, ..)| bytes.start < written.end && written.start < bytes.end);
        }
    });
}

/// Lends the panels of the right factor, one after another. `copy` is working space.
pub(super) fn with_right(
    b: &Tensor,
    format: Format,
    widest: usize,
    copy: &mut Vec<u32>,
    work: impl FnOnce(&[u32]),
) {
    let source = Some((b.bounds().bytes(), b.element, b.layout));
    let ([depth, cols], b) = (b.layout.face(), Rows::of(b));
    let len = (1 + format.words(depth)) * cols;
    PACKED.with_borrow_mut(|all| {
        let place = |source| all.iter().position(|packed| packed.source.as_ref() == source);
        let place = place(source.as_ref()).or(place(None)).unwrap_or(KEPT - 1);
        all[..=place].rotate_right(1);
        let Packed { source: known, words } = &mut all[0];
        words.resize(words.len().max(len + LINE), 0);
        let start = words.as_ptr().align_offset(LINE * size_of::<u32>());
        let words = &mut words[start..][..len];
        if *known != source {
            pack(b, format, widest, copy, words);
            *known = source;
        }
        work(words);
    });
}

fn pack(b: Rows<'_>, format: Format, widest: usize, copy: &mut Vec<u32>, packed: &mut [u32]) {
    let ([depth, cols], rows) = (b.shape, 1 + format.words(b.shape[0]));
    copy.resize(copy.len().max(3 * cols), 0);
    let (row, rest) = copy.split_at_mut(cols);
    let (starts, zeros) = rest[..2 * cols].split_at_mut(cols);
    [&mut *starts, &mut *zeros].into_iter().for_each(|words| words.fill(0));
    let zeros =
        std::cell::Cell::from_mut(bytemuck::cast_slice_mut::<u32, i8>(zeros)).as_slice_of_cells();
    let piece = |row: usize| crate::fabric::rows::Piece { row, col: 0, len: cols };
    let bytes = |n: usize| if n < depth { b.cells::<i8>(piece(n)) } else { &zeros[..cols] };
    vectorised(
        #[inline(always)]
        || {
            let mut place = |n: usize, row: &[u32]| {
                for (col, width) in panels(cols, widest) {
                    let to = packed[col * rows + n * width..][..width].as_chunks_mut::<LINE>().0;
                    to.iter_mut().zip(row[col..].as_chunks().0).for_each(|(to, from)| *to = *from);
                }
            };
            for n in 0..rows - 1 {
                match format {
                    Format::Float if b.element == Scalar::F32 => {
                        whole_row(b, n)
                            .with_bytes(|bytes| place(n + 1, bytemuck::cast_slice(bytes)));
                        continue;
                    }
                    Format::Float => b.load::<f32>(piece(n), bytemuck::cast_slice_mut(row)),
                    Format::Pair => {
                        for ((word, low), high) in
                            row.iter_mut().zip(bytes(2 * n)).zip(bytes(2 * n + 1))
                        {
                            *word = u32::from(low.get() as u16) | (high.get() as u32) << 16;
                        }
                    }
                    Format::Quad => {
                        let [w, x, y, z] =
                            [0, 1, 2, 3].map(|offset| &bytes(4 * n + offset)[..cols]);
                        for (col, (word, start)) in
                            row.iter_mut().zip(&mut *starts).enumerate().take(cols)
                        {
                            let [w, x, y, z] = [w, x, y, z].map(|row| i32::from(row[col].get()));
                            *word =
                                (w & 0xff | (x & 0xff) << 8 | (y & 0xff) << 16 | z << 24) as u32;
                            *start = start.wrapping_add_signed(-128 * (w + x + y + z));
                        }
                    }
                }
                place(n + 1, row);
            }
            place(0, starts);
        },
    );
}
