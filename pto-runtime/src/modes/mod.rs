//! The three modes. Each is an [`Executor`]: it says when an action lands, and observes it.
//!
//! | Mode | An action lands | It is observed by |
//! |---|---|---|
//! | Run | At once, or as late as the kernel allows if it does not block | Nothing |
//! | Check | The same, in an order that the seed picks | The checker, and the chip rules |
//! | Time | When the hardware would have it arrive | The timeline |

mod check;
mod chip_rules;
mod element_check;
mod in_flight;
mod pipe_check;
mod run;
mod skipping;
mod time;

use std::sync::Arc;

use pto_export::Platform;
use pto_ir::Diagnostic;

use self::check::Check;
use self::run::Run;
use self::time::Time;
use crate::coverage::Coverage;
use crate::device::{Executor, Log, Machine};
use crate::options::{Mode, Settings};
use crate::ranks::Ranks;
use crate::scheduler::Order;
use crate::timing::Prediction;

/// What the modes have found out, beyond faults and warnings.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) coverage: Option<Coverage>,
    pub(crate) prediction: Option<Prediction>,
}

/// Sets up one schedule in the mode that the settings name, and has `run` run its hosts.
pub(crate) fn simulate(
    settings: Settings,
    log: &Arc<Log>,
    findings: &mut Findings,
    run: impl FnOnce(&Arc<Machine>, &dyn Executor) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let ranks = settings.hang_timeout.map(Ranks::join).transpose()?.map(Arc::new);
    let (mode, seed) = (settings.mode, settings.seed);
    let machine = |order| Arc::new(Machine::new(settings, order, log.clone(), ranks));
    match mode {
        Mode::Run => {
            let machine = machine(Order::Free);
            machine.deny_warnings(run(
                &machine,
                &Run::new(machine.settings.exports_to(Platform::Ascend)),
            ))
        }
        Mode::Check => {
            let machine = machine(Order::Seeded(seed));
            let check = Check::new(&machine.settings);
            check.conclude(&machine, run(&machine, &check), &mut findings.coverage)
        }
        Mode::Time => {
            let machine = machine(Order::VirtualTime);
            let time = Time::new(&machine);
            machine
                .deny_warnings(run(&machine, &time))
                .and_then(|()| time.conclude(&mut findings.prediction))
        }
    }
}
