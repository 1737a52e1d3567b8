//! From a kernel that was never compiled to its first result: a small saxpy, in a new process.
//!
//! Our side also pays for starting its world. PoCL's clock starts once its context exists.

use std::process::Command;

use anyhow::Result;

use super::saxpy::{FACTOR, expected, peer_kernel, saxpy};
use super::{THREADS, upload, whole_numbers};
use crate::opencl::OpenCl;
use crate::timing::{Times, check, in_turns, on_one_pe, seconds, seconds_of_child};

pub(crate) const CHILD_FLAG: &str = "--cold-start-child";
const LEN: usize = 4 * THREADS;

/// With `peer_has_cache`, PoCL finds the kernel that the turn before has compiled.
pub(crate) fn measure(peer_has_cache: bool) -> Result<Times> {
    let sample = |side: &str| {
        seconds_of_child(
            Command::new(std::env::current_exe()?)
                .args([CHILD_FLAG, side])
                .env("POCL_KERNEL_CACHE", if peer_has_cache { "1" } else { "0" })
                .env_remove("PTO_OPTIMIZE"),
        )
    };
    in_turns(11, || sample("ours"), || sample("peer"))
}

/// Prints one side's seconds.
pub(crate) fn child(side: &str) -> Result<()> {
    let (input, mut result) = (whole_numbers(LEN, 1000), Vec::new());
    let pocl = (side == "peer").then(OpenCl::pocl).transpose()?;
    let time = seconds(|| {
        result = match &pocl {
            Some(pocl) => {
                let (x, y) = (pocl.upload(&input)?, pocl.upload(&input)?);
                pocl.run(&peer_kernel(pocl, &y, &x, LEN)?, LEN / THREADS, THREADS)?;
                pocl.download(&y)?
            }
            None => on_one_pe(|pe| {
                let (x, y) = (upload(pe, &input)?, upload(pe, &input)?);
                saxpy::launch(pe, (LEN / THREADS, THREADS), &y, &x, FACTOR, LEN as u32)?;
                Ok(y.read()?)
            })?,
        };
        anyhow::Ok(())
    })?;
    check(side, &result, &expected(&input, 1))?;
    println!("{time}");
    Ok(())
}
