//! Check mode's use of the chip rules: once on each kernel's IR, and again on each instruction with
//! what only a run can tell.

use std::cell::RefCell;

use pto_ir::Code;
use pto_ir::ir::{Opcode, Space, Type};
use pto_ir::rules::{Argument, Facts, Instruction, Order};
use rustc_hash::FxHashMap;

use crate::action::Transfer;
use crate::device::{Call, Describe, Machine};
use crate::kernels::Kernel;

/// The state of one core.
#[derive(Default)]
pub(super) struct ChipRules {
    /// The order of each tile in `Mat`, by its identity.
    orders: RefCell<FxHashMap<usize, Option<Order>>>,
}

pub(super) fn check_kernel(machine: &Machine, kernel: &Kernel) {
    let warnings = kernel.chip_warnings.get_or_init(|| pto_ir::rules::warnings(&kernel.module));
    warnings.iter().for_each(|warning| machine.warn(warning.clone()));
}

impl ChipRules {
    pub(super) fn check_intrinsic(&self, call: Call<'_>, intrinsic: &Describe<'_>) {
        if call.function.mode.is_simt() {
            return;
        }
        let mut orders = self.orders.borrow_mut();
        if let Some(instruction) = intrinsic.instruction(|tile| *orders.get(&tile)?) {
            orders.extend(instruction.order_given());
            check(call, &instruction);
        }
    }
}

/// A put or a get. Of the two sides, only the local one can be in UB.
pub(super) fn check_transfer(call: Call<'_>, transfer: &Transfer) {
    let (local, name) = match transfer.is_get() {
        true => (transfer.to, "the destination"),
        false => (transfer.from, "the source"),
    };
    let ub = call.core.memory.ub();
    let is_in_ub = matches!(transfer.opcode, Opcode::Transfer(_)) && ub.contains(&local.address());
    if is_in_ub && !call.function.mode.is_simt() {
        let (ty, facts) = (
            Type::Buffer(Space::Ub, transfer.element),
            Facts::UbOffset(local.address() - ub.start),
        );
        let side = Argument { ty, name: name.into(), facts };
        check(call, &Instruction::new(transfer.opcode, Some(transfer.engine), [side]));
    }
}

/// A line that has had its warning is not looked at again, so its message is made only once.
fn check(call: Call<'_>, instruction: &Instruction<'_>) {
    let (machine, location) = (&call.core.machine, call.caller.location);
    let is_wanted = machine.log.warnings.lock().wants(Code::ChipRule, Some(location));
    if is_wanted && let Some(warning) = instruction.warning(machine.settings.target, location) {
        machine.warn(warning);
    }
}
