//! Gives each tile and UB buffer an offset in its bank. If they do not fit side by side, tiles that
//! are never needed at the same time share space.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use super::spans;
use crate::chip::{Target, UB_ALIGNMENT};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{
    Bank, CommOp, ExecutionMode, Function, Intrinsic, Module, Opcode, Operand, Pipe, StatementKind,
    TileOp, Type, Value,
};
use crate::location::Location;
use crate::rules::reserved_top;

/// Bytes for each [`Bank`].
pub(super) type Usage = [u64; Bank::ALL.len()];

struct Placed {
    value: Value,
    bank: Bank,
    bytes: Range<u128>,
    lifetime: RangeInclusive<usize>,
    location: Location,
}

impl Placed {
    fn rivals<'a>(&'a self, all: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        let (start, end) = (self.lifetime.start(), self.lifetime.end());
        all.iter().filter(move |other| {
            other.bank == self.bank
                && other.lifetime.start() <= end
                && start <= other.lifetime.end()
        })
    }
}

/// Sharing is the last resort, because it makes one tile's instructions wait for the other's.
/// An error comes with the bank that is too full.
pub(super) fn place(module: &mut Module, target: Target) -> Result<Usage, (Bank, Diagnostic)> {
    let outcome = try_place(module, target, Sharing::None);
    match outcome {
        Err(_) if module.has_flags => try_place(module, target, Sharing::WithinVectorPipe),
        outcome => outcome,
    }
    .or_else(|_| try_place(module, target, Sharing::All))
}

/// Which tiles give their space up when they are no longer needed.
#[derive(Clone, Copy)]
enum Sharing {
    None,
    /// Those that only the vector pipe touches, which need no flag to take turns.
    WithinVectorPipe,
    All,
}

/// The values that some statement other than a vector instruction may read or write.
fn beyond_vector_pipe(function: &Function) -> HashSet<Value> {
    let mut found: HashSet<Value> = HashSet::new();
    function.body.walk(&mut |statement| {
        let stays = |opcode: Opcode| {
            matches!(opcode.row().pipe, Pipe::Vector | Pipe::Move | Pipe::Scalar)
                && function.mode == ExecutionMode::Vector
        };
        if !statement.kind.opcode().is_some_and(stays) {
            found.extend(statement.kind.operands().filter_map(Operand::value));
        }
    });
    found
}

/// The kernel's own come first. The functions that it calls run one at a time, so they share the
/// space after those.
fn try_place(
    module: &mut Module,
    target: Target,
    sharing: Sharing,
) -> Result<Usage, (Bank, Diagnostic)> {
    let mut capacity = Bank::ALL
        .iter()
        .map(|&bank| target.chip().capacity(bank, module.uses_simt()))
        .collect::<Vec<_>>();
    let reserved: u64 = reserved_top(module);
    capacity[Bank::Ub as usize] -= reserved;
    let (mut floor, mut usage) = (None::<Usage>, Usage::default());
    let sides = module.sides().count();
    for (function, count) in module.functions.values_mut().zip(1..) {
        let mut placed = allocations(function);
        let kept: HashSet<Value> = match sharing {
            Sharing::None => placed.iter().map(|item| item.value).collect(),
            Sharing::WithinVectorPipe => beyond_vector_pipe(function),
            Sharing::All => HashSet::new(),
        };
        for item in placed.iter_mut().filter(|item| kept.contains(&item.value)) {
            item.lifetime = 0..=usize::MAX;
        }
        first_fit(&mut placed, floor.unwrap_or_default());
        if placed.iter().any(|item| item.bytes.end > capacity[item.bank as usize].into()) {
            // The gaps that dead tiles leave may be too small for later ones.
            placed.sort_by_key(|item| std::cmp::Reverse(item.bytes.end - item.bytes.start));
            first_fit(&mut placed, floor.unwrap_or_default());
        }
        for item in &placed {
            let bank = item.bank as usize;
            if item.bytes.end > capacity[bank].into() {
                let mut error: Diagnostic =
                    overfull(function, item, &placed, capacity[bank], target);
                if item.bank == Bank::Ub && reserved > 0 {
                    error = error.note(format!(
                        "the vendor's library overwrites the top {reserved} bytes of UB"
                    ));
                }
                return Err((item.bank, error));
            }
            usage[bank] = usage[bank].max(item.bytes.end as u64);
        }

        function.body.walk_mut(&mut |statement| {
            if let StatementKind::Allocate { result, offset, .. } = &mut statement.kind {
                *offset = placed
                    .iter()
                    .find(|item| item.value == *result)
                    .map(|item| item.bytes.start as u64);
            }
        });
        floor = if count == sides { Some(usage) } else { floor };
    }
    Ok(usage)
}

/// For each statement, numbered as in [`spans`], the bytes of `bank` that are in use while it runs.
pub(crate) fn live_bytes(function: &Function, bank: Bank) -> Vec<u64> {
    let mut count = 0;
    function.body.walk(&mut |_| count += 1);
    let mut changes = vec![0i128; count + 1];
    for item in allocations(function).iter().filter(|item| item.bank == bank) {
        changes[*item.lifetime.start()] += item.bytes.end as i128;
        changes[item.lifetime.end().saturating_add(1).min(count)] -= item.bytes.end as i128;
    }
    let running_sum = |live: &mut i128, change: i128| {
        *live += change;
        Some(*live as u64)
    };
    changes.into_iter().scan(0, running_sum).collect()
}

/// In the order of the text, each at offset 0.
fn allocations(function: &Function) -> Vec<Placed> {
    let (spans, escaping, mut placed) = (spans(function), escaping(function), Vec::new());
    function.body.walk(&mut |statement| {
        let StatementKind::Allocate { result: value, len, .. } = statement.kind else { return };
        let ty = function.values[value].ty;
        let (bank, lifetime) = match ty {
            Type::Tile(tile) => {
                (tile.bank, spans[value].clone().filter(|_| !escaping.contains(&value)))
            }
            Type::Fifo(fifo) => (fifo.popped(function.mode).bank, None),
            _ => (Bank::Ub, None),
        };
        let each = match ty {
            Type::Fifo(fifo) => fifo.popped(function.mode).bytes().next_multiple_of(UB_ALIGNMENT),
            _ => ty.element().size().into(),
        };
        let size = (u128::from(len) * u128::from(each)).next_multiple_of(UB_ALIGNMENT.into());
        let (lifetime, location) = (lifetime.unwrap_or(0..=usize::MAX), statement.location.clone());
        placed.push(Placed { value, bank, bytes: 0..size, lifetime, location });
    });
    placed
}

/// Moves each in turn to the lowest offset that the earlier ones leave free.
fn first_fit(items: &mut [Placed], floor: Usage) {
    for n in 0..items.len() {
        let size = items[n].bytes.end - items[n].bytes.start;
        let mut taken: Vec<_> =
            items[n].rivals(&items[..n]).map(|rival| rival.bytes.clone()).collect();
        taken.sort_by_key(|bytes| bytes.start);
        let start = taken.iter().fold(u128::from(floor[items[n].bank as usize]), |start, bytes| {
            if start + size <= bytes.start { start } else { start.max(bytes.end) }
        });
        items[n].bytes = start..start + size;
    }
}

/// The tiles that can be reached through another value, and so are kept for the whole function.
fn escaping(function: &Function) -> HashSet<Value> {
    let mut escaping = HashSet::new();
    function.body.walk(&mut |statement| {
        let makes_alias = matches!(
            statement.kind.opcode(),
            Some(Opcode::Intrinsic(
                Intrinsic::Tile(TileOp::Buffer | TileOp::Reshape | TileOp::Subview)
                    | Intrinsic::Comm(CommOp::Session)
            ))
        );
        if makes_alias || matches!(statement.kind, StatementKind::Set { .. }) {
            escaping.extend(statement.kind.operands().filter_map(Operand::value));
        }
    });
    escaping
}

fn overfull(
    function: &Function,
    misfit: &Placed,
    all: &[Placed],
    capacity: u64,
    target: Target,
) -> Diagnostic {
    let needed = misfit.rivals(all).map(|item| item.bytes.end).max().unwrap_or_default();
    let (name, bank) = (&function.name, misfit.bank.title());
    let error = Diagnostic::new(
        Code::OutOfMemory,
        format!("`{name}` needs {needed} bytes of {bank}, but the {target} gives it {capacity}"),
    );
    let list = misfit.rivals(all).fold(error, |error, item| {
        let name = function.values[item.value]
            .name
            .as_ref()
            .map_or("this".into(), |name| format!("`{name}`"));
        error
            .at(&item.location, format!("{name} takes {} bytes", item.bytes.end - item.bytes.start))
    });
    list.note(
        "a tile in a `mut` variable keeps its space throughout, once for each call of its helper",
    )
    .help("make them smaller, or finish with one tile before declaring the next")
}
