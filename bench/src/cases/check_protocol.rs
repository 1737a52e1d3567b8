//! A whole SIMT program in check mode, against itself in run mode on one worker.

use anyhow::Result;
use pto_runtime::prelude::*;

use crate::protocols::Protocol;
use crate::timing::{Times, in_turns, seconds};

pub(crate) const WIDE_PACKETS: Protocol = Protocol::Packets { pes: 8, launches: 1, cols: 7168 };
pub(crate) const MANY_PACKETS: Protocol = Protocol::Packets { pes: 3, launches: 20, cols: 200 };
pub(crate) const DISPATCH: Protocol = Protocol::Dispatch { tokens: 32 };

pub(crate) fn measure(protocol: Protocol, model: Model) -> Result<Times> {
    let (checked, plain) =
        (protocol.world().mode(Mode::Check).model(model), protocol.world().workers(1));
    in_turns(5, || seconds(|| protocol.run(&checked)), || seconds(|| protocol.run(&plain)))
}
