//! One warp on each PE gets a buffer from the previous PE, and puts its own to it.

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use examples::{Verdict, compare, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const COPY_SIZE: usize = 4096;
const COPY_BYTES: usize = COPY_SIZE * size_of::<i32>();

/// How the kernel counts the bytes that it moves.
#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// As 8192 elements of `i16`
    Type,
    /// As 1024 words of 128 bits
    Bits,
    /// As 16384 bytes
    Mem,
}

const BY_TYPE: u32 = Form::Type as u32;
const BY_BITS: u32 = Form::Bits as u32;
const BY_BYTES: u32 = Form::Mem as u32;

#[simt_vf(launch_bounds = 1024)]
fn exchange<const FORM: u32>(origin: Sym<i32>, res_prev: Sym<i32>, res_next: Sym<i32>) {
    let prev = (my_pe() + n_pes() - 1) % n_pes();
    if FORM == BY_TYPE {
        let count = COPY_BYTES / size_of::<i16>();
        warp::get(res_prev.cast::<i16>(), origin.cast::<i16>(), count, prev);
        warp::put(res_next.cast::<i16>(), origin.cast::<i16>(), count, prev);
    } else if FORM == BY_BITS {
        warp::get_bits::<128>(res_prev, origin, COPY_BYTES / 16, prev);
        warp::put_bits::<128>(res_next, origin, COPY_BYTES / 16, prev);
    } else {
        warp::get_mem(res_prev, origin, COPY_BYTES, prev);
        warp::put_mem(res_next, origin, COPY_BYTES, prev);
    }
}

#[vector(target = Ascend950)]
fn simt_rma<const FORM: u32>(origin: Sym<i32>, res_prev: Sym<i32>, res_next: Sym<i32>) {
    vf_call!(dim3(32, 1, 1), exchange::<FORM>(origin, res_prev, res_next));
}

fn origin_of(pe: u32) -> Vec<i32> {
    (pe as i32..).take(COPY_SIZE).collect()
}

fn program<const FORM: u32>(pe: &Pe) -> Result<Verdict> {
    let origin = pe.symmetric::<i32>(COPY_SIZE)?;
    let res_prev = pe.symmetric::<i32>(COPY_SIZE)?;
    let res_next = pe.symmetric::<i32>(COPY_SIZE)?;
    origin.write(&origin_of(pe.id()))?;
    res_prev.write(&[-1; COPY_SIZE])?;
    res_next.write(&[-1; COPY_SIZE])?;

    pe.barrier_all()?;
    simt_rma::launch::<FORM>(pe, 1, &origin, &res_prev, &res_next)?;
    pe.barrier_all()?;

    let (prev, next) = ((pe.id() + pe.count() - 1) % pe.count(), (pe.id() + 1) % pe.count());
    Ok(compare("res_prev", &res_prev.read()?, &origin_of(prev)).and(compare(
        "res_next",
        &res_next.read()?,
        &origin_of(next),
    )))
}

/// Exchanges buffers round a ring of PEs with warp-level put and get.
#[derive(Parser)]
struct Arguments {
    /// How the kernel counts what it moves
    #[arg(long, default_value = "type")]
    form: Form,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { form, options } = Arguments::parse();
    run(
        &options.world(),
        match form {
            Form::Type => program::<BY_TYPE>,
            Form::Bits => program::<BY_BITS>,
            Form::Mem => program::<BY_BYTES>,
        },
    )
}
