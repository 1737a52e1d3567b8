//! Plans the rings behind a mixed kernel's FIFOs: one for each direction in which a FIFO is used.

use std::fmt;

use crate::chip::{Target, UB_ALIGNMENT};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{
    ExecutionMode, FifoOp, FifoType, Function, Intrinsic, Module, Opcode, Operand, StatementKind,
    Type, Value,
};
use crate::location::Location;

/// A block has 16 flags, of which the barriers own 5. Each ring takes two.
const MAX_RINGS: usize = 5;
/// From a ring in global memory, the next entry is loaded while the last is still in use.
const LOCAL_SLOTS: u32 = 2;

/// The entries that go one way through a FIFO.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ring {
    /// The FIFO's name in reports.
    pub name: String,
    /// Its type.
    pub ty: FifoType,
    /// The values that declare it on the cube side and on the vector side.
    pub declarations: [Value; 2],
    /// The side that pops.
    pub consumer: ExecutionMode,
    /// Why it lies in global memory. `None` if the producer writes straight into the consumer's bank.
    pub detour: Option<&'static str>,
    /// The slots that it takes in the consumer's bank.
    pub local_slots: u32,
    /// The flag that says that an entry is ready. The next one says that slots are free.
    pub flag: u32,
}

impl Ring {
    /// The bytes from one of the consumer's slots to the next.
    pub fn slot_bytes(&self) -> u64 {
        self.ty.popped(self.consumer).bytes().next_multiple_of(UB_ALIGNMENT)
    }

    /// The value that declares it in code of this mode.
    pub fn declaration(&self, mode: ExecutionMode) -> Value {
        self.declarations[usize::from(mode != ExecutionMode::Cube)]
    }
}

impl fmt::Display for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, flag, local_slots, .. } = self;
        let direction =
            if self.consumer == ExecutionMode::Cube { "vector to cube" } else { "cube to vector" };
        let route = self
            .detour
            .map_or("on the chip".into(), |why| format!("through global memory, since {why}"));
        let bank = self.ty.popped(self.consumer).bank.title();
        write!(
            f,
            "{name}, {direction}: {route}; slots in {bank}: {local_slots}; flags {flag} and {}",
            flag + 1
        )
    }
}

fn declarations(side: &Function) -> impl Iterator<Item = (Value, FifoType)> {
    side.fifos(&side.body).into_iter()
}

/// The operations that may be on this FIFO, each with whether it converts and its place. One whose FIFO
/// comes from a variable may be on any of that type.
fn uses(side: &Function, fifo: Value) -> Vec<(FifoOp, bool, Location)> {
    let (declared, ty, mut found) =
        (Vec::from_iter(declarations(side).map(|it| it.0)), side.values[fifo].ty, Vec::new());
    side.body.walk(&mut |statement| {
        if let StatementKind::Operation(operation) = &statement.kind
            && let Opcode::Intrinsic(Intrinsic::Fifo(op)) = operation.opcode
            && let [Operand::Value(own), ref rest @ ..] = operation.operands[..]
            && (own == fifo || (side.values[own].ty == ty && !declared.contains(&own)))
        {
            let converts = rest.iter().any(
                |&x| !matches!(ty, Type::Fifo(fifo) if fifo.element == side.type_of(x).element()),
            );
            found.push((op, converts, statement.location.clone()));
        }
    });
    found
}

fn detour(
    fifo: FifoType,
    consumer: ExecutionMode,
    target: Target,
    has_views: bool,
    converts: bool,
) -> Option<&'static str> {
    let (size, splits_cols) = (fifo.element.size(), fifo.part[1] != fifo.whole[1]);
    let reasons: [(bool, &str); 5] = [
        (!target.chip().has_direct_routes, "the chip has no other route"),
        (has_views, "its slots are used as views"),
        (!fifo.is_split(), "both vector cores handle the whole entry"),
        (
            consumer == ExecutionMode::Vector && (converts || size != 4),
            "the direct route moves only 4-byte elements, unconverted",
        ),
        (
            match consumer {
                ExecutionMode::Cube => !(fifo.part[1] * size).is_multiple_of(32),
                _ => splits_cols && !fifo.whole[1].is_multiple_of(32),
            },
            "its rows do not suit the direct route",
        ),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

/// The rings, each on its quickest route.
pub(super) fn plan(module: &Module, target: Target) -> Result<Vec<Ring>, Diagnostic> {
    let [cube, vector] = Vec::from_iter(module.sides())[..] else { return Ok(Vec::new()) };
    let mut rings = Vec::<Ring>::new();
    for ((on_cube, ty), (on_vector, _)) in declarations(cube).zip(declarations(vector)) {
        let name =
            cube.values[on_cube].name.as_ref().map_or("a FIFO".into(), |name| format!("`{name}`"));
        let [of_cube, of_vector] = [uses(cube, on_cube), uses(vector, on_vector)];
        for (consumer, mut pushes, mut pops) in
            [(vector.mode, of_cube.clone(), of_vector.clone()), (cube.mode, of_vector, of_cube)]
        {
            pushes
                .retain(|(op, ..)| matches!(op, FifoOp::Push | FifoOp::PushFixed | FifoOp::Alloc));
            pops.retain(|(op, ..)| matches!(op, FifoOp::Pop | FifoOp::PopView));
            let Some((.., location)) = pushes.first().filter(|_| !pops.is_empty()) else {
                continue;
            };
            if rings.len() == MAX_RINGS {
                let message = format!(
                    "a mixed kernel has flags for {MAX_RINGS} FIFOs, and one that is used both ways counts twice"
                );
                return Err(Diagnostic::new(Code::InvalidIr, message)
                    .at(location, "")
                    .help("send several kinds of entries through one FIFO"));
            }
            let has = |wanted: FifoOp| pushes.iter().chain(&pops).any(|(op, ..)| *op == wanted);
            if consumer == ExecutionMode::Cube && !ty.is_split() && has(FifoOp::Push) {
                let message =
                    format!("both vector cores would write the whole of each entry of {name}");
                let help = "split the FIFO between them, or let each fill its own part of the slot that `talloc` gives";
                return Err(Diagnostic::new(Code::InvalidIr, message).at(location, "").help(help));
            }
            let detour = detour(
                ty,
                consumer,
                target,
                has(FifoOp::Alloc) || has(FifoOp::PopView),
                pushes.iter().any(|it| it.1),
            );
            let local_slots =
                if detour.is_none() { ty.depth } else { u32::from(has(FifoOp::Pop)) * LOCAL_SLOTS };
            let (name, flag) = (name.clone(), 2 * rings.len() as u32);
            rings.push(Ring {
                name,
                ty,
                declarations: [on_cube, on_vector],
                consumer,
                detour,
                local_slots,
                flag,
            });
        }
    }
    check_answered(module, &rings).map(|()| rings)
}

/// Refuses a pop where the other side never pushes, and a push where it never pops.
fn check_answered(module: &Module, rings: &[Ring]) -> Result<(), Diagnostic> {
    for side in module.sides() {
        let mut answered = Vec::<Location>::new();
        let all = |fifo: Value, pops: bool| {
            let is_own = move |op: &FifoOp| {
                matches!(op, FifoOp::Pop | FifoOp::PopView | FifoOp::Free) == pops
            };
            uses(side, fifo)
                .into_iter()
                .filter(move |(op, ..)| is_own(op))
                .map(|(.., location)| location)
        };
        answered.extend(
            rings
                .iter()
                .flat_map(|ring| all(ring.declaration(side.mode), ring.consumer == side.mode)),
        );
        for (pops, (fifo, _)) in
            itertools::iproduct!([true, false], Vec::from_iter(declarations(side)))
        {
            let Some(location) = all(fifo, pops).find(|location| !answered.contains(location))
            else {
                continue;
            };
            let other =
                if side.mode == ExecutionMode::Cube { "the vector side" } else { "the cube side" };
            let message = match pops {
                true => {
                    format!("no push can answer this, since {other} pushes nothing to the FIFO")
                }
                false => {
                    format!("no pop can take this entry, since {other} pops nothing from the FIFO")
                }
            };
            let help = "a FIFO joins the two sides: one pushes, and the other pops";
            return Err(Diagnostic::new(Code::InvalidIr, message).at(&location, "").help(help));
        }
    }
    Ok(())
}

/// Has the ring that takes the most space on the chip take less. Says whether any could.
pub(super) fn shrink(rings: &mut [Ring], is_full: impl Fn(&Ring) -> bool) -> bool {
    let candidates = rings.iter_mut().filter(|ring| ring.local_slots > 1 && is_full(ring));
    let Some(ring) = candidates.max_by_key(|ring| {
        (ring.detour.is_some(), u64::from(ring.local_slots) * ring.slot_bytes())
    }) else {
        return false;
    };
    ring.local_slots = LOCAL_SLOTS.min(ring.local_slots - 1);
    ring.detour.get_or_insert("its slots do not fit on the chip");
    true
}

/// Gives each declaration of a FIFO the number of its slots on that side.
pub(super) fn reserve_slots(module: &mut Module, rings: &[Ring]) {
    for Function { mode, values, body, .. } in module.functions.values_mut() {
        body.walk_mut(&mut |statement| {
            if let StatementKind::Allocate { result, len, .. } = &mut statement.kind
                && let Type::Fifo(_) = values[*result].ty
            {
                let own = rings
                    .iter()
                    .find(|ring| ring.consumer == *mode && ring.declaration(*mode) == *result);
                *len = own.map_or(0, |ring| ring.local_slots.into());
            }
        });
    }
}
