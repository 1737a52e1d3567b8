//! One launch of saxpy with races being looked for, against Oclgrind.

use std::process::Command;

use anyhow::Result;
use pto_runtime::prelude::*;

use super::saxpy::{FACTOR, expected, peer_kernel, saxpy};
use super::{THREADS, upload, whole_numbers};
use crate::opencl::OpenCl;
use crate::timing::{Times, check, in_turns, seconds, seconds_of_child};

pub(crate) const CHILD_FLAG: &str = "--oclgrind-child";
const LEN: usize = 256 << 10;

pub(crate) fn measure() -> Result<Times> {
    let input = whole_numbers(LEN, 1000);
    let ours = || {
        let mut outcomes = World::new(1).mode(Mode::Check).quiet(true).run(|pe| {
            let (x, y) = (upload(pe, &input)?, upload(pe, &input)?);
            let time = seconds(|| {
                saxpy::launch(pe, (LEN / THREADS, THREADS), &y, &x, FACTOR, LEN as u32)
                    .and(pe.synchronize())
            });
            Ok((time, y.read()?))
        })?;
        let (time, result) = outcomes.remove(0);
        check("our side", &result, &expected(&input, 1)).and(time)
    };
    let program = std::env::current_exe()?;
    let peer = || {
        let mut command = Command::new("oclgrind");
        // The bindings open the library themselves, which defeats the command's preloading.
        command.env("OPENCL_DYLIB_PATH", "/usr/lib/oclgrind/liboclgrind-rt.so");
        seconds_of_child(command.arg("--data-races").arg(&program).arg(CHILD_FLAG))
    };
    in_turns(5, ours, peer)
}

/// Prints the peer's seconds.
pub(crate) fn child() -> Result<()> {
    let (peer, input) = (OpenCl::oclgrind()?, whole_numbers(LEN, 1000));
    let (x, y) = (peer.upload(&input)?, peer.upload(&input)?);
    let kernel = peer_kernel(&peer, &y, &x, LEN)?;
    println!("{}", seconds(|| peer.run(&kernel, LEN / THREADS, THREADS))?);
    check("Oclgrind", &peer.download(&y)?, &expected(&input, 1))
}
