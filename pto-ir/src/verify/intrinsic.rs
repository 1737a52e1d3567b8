//! The operand and result types of each intrinsic.

use super::types::{BOOL, U32, USIZE, is_index};
use crate::ir::{
    Bank, Collective, CommOp, Intrinsic, Line, MAX_RANK, PipeOp, Scalar, Space, Spread, TileOp,
    TileType, Type, ViewOp,
};
use Type::{Buffer, Scalar as Of, Tile, View};

/// An asynchronous session keeps its control words in its scratch tile.
const MIN_SCRATCH_BYTES: u64 = 8;

pub(super) fn accepts(intrinsic: Intrinsic, operands: &[Type], result: Option<Type>) -> bool {
    let is_signal = |element: Scalar, value: Scalar| element == value && element.supports_signal();
    match intrinsic {
        Intrinsic::View(op) => view(op, operands).is_some_and(|ty| result == Some(ty)),
        Intrinsic::Tile(op @ (TileOp::Reshape | TileOp::Subview)) => alias(op, operands, result),
        Intrinsic::Tile(op) => tile(op, operands, TileType::leaves_as) == Some(result),
        Intrinsic::Fixed(op) => without_options(operands)
            .is_some_and(|(operands, converts)| tile(op, operands, converts) == Some(result)),
        Intrinsic::Fifo(op) => super::fifo::accepts(op, operands, result),
        Intrinsic::Pipe(PipeOp::Barrier(_)) => operands.is_empty() && result.is_none(),
        Intrinsic::Pipe(_) => operands == [U32] && result.is_none(),
        Intrinsic::Product(product) => {
            result.is_none() && super::product::accepts(product, operands)
        }
        Intrinsic::Fused(_)
        | Intrinsic::Partial(_)
        | Intrinsic::Along(..)
        | Intrinsic::Arrange(_)
        | Intrinsic::GatherLines(..)
        | Intrinsic::ScatterLines(..)
        | Intrinsic::Generate(_)
        | Intrinsic::Sort(_)
        | Intrinsic::Quant(_)
        | Intrinsic::QuantMx(..) => {
            result.is_none() && super::families::accepts(intrinsic, operands)
        }
        Intrinsic::Comm(CommOp::Session) => {
            matches!((operands, result), (&[Tile(scratch)], Some(Type::Session(_)))
            if scratch.bank == Bank::Ub && scratch.capacity() >= MIN_SCRATCH_BYTES.div_ceil(scratch.element.size().into()))
        }
        Intrinsic::Comm(op) => communication(op, operands) == Some(result),
        Intrinsic::Notify(_) => matches!(*operands, [Buffer(space, element), Of(value)]
            if space != Space::Ub && is_signal(element, value) && result.is_none()),
        Intrinsic::Wait(_) | Intrinsic::Test(_) => {
            matches!(*operands, [Buffer(space, element) | View(space, element), Of(value)]
                if is_local(space) && is_signal(element, value) && result == matches!(intrinsic, Intrinsic::Test(_)).then_some(BOOL))
        }
        Intrinsic::Collective(op) => collective(op, operands, result),
        Intrinsic::Watch(watch) => super::shmem::watch(watch, operands) == Some(result),
        Intrinsic::TeamQuery(query) => {
            super::shmem::team_query(query, operands) && result == Some(U32)
        }
        Intrinsic::Team(op, _) => super::shmem::team(op, operands) && result.is_none(),
        Intrinsic::Unary(_)
        | Intrinsic::Binary(..)
        | Intrinsic::Compare(_)
        | Intrinsic::Convert(_)
        | Intrinsic::Reduce(..)
        | Intrinsic::Expand(_) => result.is_none() && arithmetic(intrinsic, operands),
    }
}

fn is_local(space: Space) -> bool {
    matches!(space, Space::Gm | Space::Sym)
}

pub(super) fn same_shape(x: TileType, y: TileType) -> bool {
    (x.rows, x.cols) == (y.rows, y.cols)
}

/// The tile that has one element for each line of `tile`.
pub(super) fn one_each(line: Line, tile: TileType) -> TileType {
    match line {
        Line::Row => TileType { cols: 1, ..tile },
        Line::Col => TileType { rows: 1, ..tile },
    }
}

fn view(op: ViewOp, operands: &[Type]) -> Option<Type> {
    match (op, operands) {
        (ViewOp::On, &[Buffer(Space::Sym, element), U32]) => Some(Buffer(Space::Peer, element)),
        (ViewOp::On, &[View(Space::Sym, element), U32]) => Some(View(Space::Peer, element)),
        (ViewOp::Make, &[Buffer(space, element), ref sizes @ ..]) => {
            let has_rank = sizes.len() % 2 == 0 && (1..=MAX_RANK).contains(&(sizes.len() / 2));
            (space != Space::Ub && has_rank && sizes.iter().all(|&size| size == USIZE))
                .then_some(View(space, element))
        }
        (ViewOp::Window | ViewOp::WindowClipped, &[view @ View(..), row, col, USIZE, USIZE]) => {
            (is_index(row) && is_index(col)).then_some(view)
        }
        (ViewOp::Transposed, &[view @ View(..)]) => Some(view),
        (ViewOp::Rows | ViewOp::Cols, [View(..)]) => Some(USIZE),
        _ => None,
    }
}

/// Whether a tile's elements may become another type on their way out.
pub(super) type Converts = fn(TileType, Scalar) -> bool;

/// The operands before the options of the fix pipe, and the conversions that those allow.
pub(super) fn without_options(operands: &[Type]) -> Option<(&[Type], Converts)> {
    let [_, Tile(from), ..] = *operands else { return None };
    let quantises: Converts = |from, to| {
        use Scalar::{Bf16, F8e4m3, F16, F32, Hif8, I8, I16, I32, U8};
        matches!(
            (from.element, to),
            (F32 | I32, I8 | U8 | F16 | Bf16) | (F32, F32 | F8e4m3 | Hif8) | (I32, I16)
        )
    };
    let is_words = |ty: Type| {
        matches!(
            ty,
            Of(Scalar::U64)
                | Tile(TileType { bank: Bank::Scaling, element: Scalar::U64, rows: 1, .. })
        )
    };
    match operands {
        _ if from.bank != Bank::Acc => None,
        // A move may have two more operands, which are its position.
        [plain @ .., words, BOOL] if plain.len() % 2 == 0 && is_words(*words) => {
            Some((plain, quantises))
        }
        [plain @ .., BOOL] => Some((plain, TileType::leaves_as)),
        _ => None,
    }
}

fn alias(op: TileOp, operands: &[Type], result: Option<Type>) -> bool {
    let (&[Tile(whole), ref position @ ..], Some(Tile(alias))) = (operands, result) else {
        return false;
    };
    let fits = match *position {
        [] => op == TileOp::Reshape && alias.bytes() == whole.bytes(),
        [row, col] => {
            let is_part = alias == TileType { rows: alias.rows.min(whole.rows), ..whole };
            op == TileOp::Subview && is_part && is_index(row) && is_index(col)
        }
        _ => false,
    };
    fits && (whole.bank, alias.bank) == (Bank::Ub, Bank::Ub)
}

/// `None` if the operands do not fit, or else the result.
fn tile(op: TileOp, operands: &[Type], converts: Converts) -> Option<Option<Type>> {
    let moves = |to: TileType, from: TileType| {
        let widens = (to.bank, to.element) == (Bank::Bias, Scalar::F32)
            && matches!(from.element, Scalar::F16 | Scalar::Bf16);
        from.bank.moves_to(to.bank) && (converts(from, to.element) || widens)
    };
    let in_ub = |to: TileType, from: TileType| {
        to.bank == Bank::Ub && (from.bank, from.element) == (to.bank, to.element)
    };
    let indexes = |tile: TileType, element: Scalar, indices: TileType| {
        (tile.bank, indices.bank, tile.element) == (Bank::Ub, Bank::Ub, element)
            && indices.element.is_integer()
    };
    let fits = match (op, operands) {
        (TileOp::ValidRows | TileOp::ValidCols, [Tile(_)]) => return Some(Some(USIZE)),
        (TileOp::Buffer, &[Tile(tile)]) if tile.bank == Bank::Ub => {
            return Some(Some(Buffer(Space::Ub, tile.element)));
        }
        (TileOp::SetValid, [Tile(_), USIZE, USIZE]) => true,
        (TileOp::Load, &[Tile(to), View(_, element)]) => to.bank.loads() && to.element == element,
        (TileOp::Store | TileOp::StoreAdd, &[View(_, element), Tile(from)]) => {
            from.bank.stores()
                && converts(from, element)
                && (op == TileOp::Store || element.supports_tile_add())
        }
        (TileOp::Move, &[Tile(to), Tile(from)]) => moves(to, from) && same_shape(to, from),
        (TileOp::Extract | TileOp::Insert, &[Tile(to), Tile(from), row, col]) => {
            moves(to, from) && is_index(row) && is_index(col)
        }
        (TileOp::Transpose, &[Tile(to), Tile(from)]) => {
            in_ub(to, from) && (to.rows, to.cols) == (from.cols, from.rows)
        }
        (TileOp::Fill, &[Tile(to), Of(value)]) => to.bank.loads() && to.element == value,
        (TileOp::Pad, &[Tile(to), Tile(from), Of(value)]) => {
            in_ub(to, from) && same_shape(to, from) && to.element == value
        }
        (TileOp::Select, &[Tile(to), Tile(mask), Tile(x), Tile(y)]) => {
            to.bank == Bank::Ub
                && to == x
                && x == y
                && mask == TileType { element: Scalar::U8, ..to }
        }
        (TileOp::GatherRows, &[Tile(tile), View(_, element), Tile(indices)])
        | (TileOp::ScatterRows, &[View(_, element), Tile(tile), Tile(indices)]) => {
            indexes(tile, element, indices)
        }
        (TileOp::Prefetch, &[Tile(to), View(_, element)]) => {
            to.bank.loads() && to.element == element
        }
        _ => false,
    };
    fits.then_some(None)
}

fn arithmetic(intrinsic: Intrinsic, operands: &[Type]) -> bool {
    let [Tile(to), Tile(x), ref rest @ ..] = *operands else { return false };
    let computes =
        |tile: TileType| tile.bank == Bank::Ub && tile.element.supports_tile_arithmetic();
    let fits = match (intrinsic, rest) {
        (Intrinsic::Unary(op), []) => to == x && op.takes(x.element),
        (Intrinsic::Binary(op, _), _) if !op.takes(x.element) => false,
        (Intrinsic::Binary(_, Spread::Tile), &[y]) => to == x && y == Tile(x),
        (Intrinsic::Binary(_, Spread::Scalar), &[y]) => to == x && y == Of(x.element),
        (Intrinsic::Binary(_, Spread::Each(line)), &[y]) => to == x && y == Tile(one_each(line, x)),
        (Intrinsic::Compare(_), &[y]) => {
            to == TileType { element: Scalar::U8, ..x } && (y == Tile(x) || y == Of(x.element))
        }
        (Intrinsic::Convert(_), []) if to.element.is_narrow() || x.element.is_narrow() => {
            let [narrow, wide] = if to.element.is_narrow() { [to, x] } else { [x, to] };
            let cols = u64::from(narrow.cols) * narrow.element.numbers() as u64;
            let has_shape =
                (narrow.bank, narrow.rows, cols) == (Bank::Ub, wide.rows, wide.cols.into());
            return has_shape
                && narrow.element != Scalar::F8e8m0
                && wide.element.is_float()
                && computes(wide);
        }
        (Intrinsic::Convert(_), []) => same_shape(to, x),
        (Intrinsic::Reduce(line, _), []) => to == one_each(line, x),
        (Intrinsic::Expand(line), []) => x == one_each(line, to),
        _ => false,
    };
    fits && computes(to) && computes(x)
}

/// Whether there are `counts` tiles of one type in UB, and they hold `element`.
fn is_staging(tiles: &[Type], element: Scalar, counts: std::ops::RangeInclusive<usize>) -> bool {
    counts.contains(&tiles.len())
        && tiles.iter().all(|&ty| ty == tiles[0])
        && matches!(tiles[0], Tile(tile) if (tile.bank, tile.element) == (Bank::Ub, element))
}

/// `None` if the operands do not fit, or else the result.
fn communication(op: CommOp, operands: &[Type]) -> Option<Option<Type>> {
    let (remote, local, element, rest) = match (op, operands) {
        (CommOp::WaitEvent, [Type::Event]) => return Some(None),
        (CommOp::TestEvent, [Type::Event]) => return Some(Some(BOOL)),
        (
            CommOp::Put | CommOp::PutAdd | CommOp::PutAsync,
            &[View(remote, x), View(local, y), ref rest @ ..],
        )
        | (CommOp::Get | CommOp::GetAsync, &[View(local, x), View(remote, y), ref rest @ ..])
            if x == y =>
        {
            (remote, local, x, rest)
        }
        _ => return None,
    };
    let is_async = matches!(op, CommOp::PutAsync | CommOp::GetAsync);
    let has_means = if is_async {
        matches!(rest, [Type::Session(_)])
    } else {
        is_staging(rest, element, 1..=2)
    };
    let adds = op != CommOp::PutAdd || element.supports_tile_add();
    (remote == Space::Peer && is_local(local) && has_means && adds)
        .then_some(is_async.then_some(Type::Event))
}

fn collective(op: Collective, operands: &[Type], result: Option<Type>) -> bool {
    let (operands, expected) = match operands.split_last() {
        Some((Type::Ccu, rest)) => (rest, Some(Type::Event)),
        _ => (operands, None),
    };
    let [View(Space::Sym, element), U32, U32, U32, View(space, own), ref staging @ ..] = *operands
    else {
        return false;
    };
    let has_staging = match op {
        Collective::Reduce(_) => {
            is_staging(staging, element, 2..=3) && element.supports_tile_arithmetic()
        }
        Collective::Broadcast | Collective::Gather | Collective::Scatter => {
            is_staging(staging, element, 1..=2)
        }
    };
    result == expected && is_local(space) && own == element && has_staging
}
