//! Memory, streams, the host's transfers, and kernels as `Ir`.

use std::time::Duration;

use pto_runtime::prelude::*;
use pto_runtime::{Argument, CcuHandle, Dump, Extent, Ir, IrArgument, Parameter, ParameterKind, Profile, Queue, SimtGrid, StreamEvent};

use super::{PES, in_every_mode, item, items, private, shared};

#[test]
fn buffers_are_allocated_sliced_and_copied() {
    in_every_mode(2, |pe| {
        assert!(pe.id() < 2 && pe.count() == 2 && pe.has_data() && pe.target() == Target::Ascend950);
        let data: DeviceBuffer<Gm<i16>> = pe.alloc(6)?;
        data.write(&[1, 2, 3, 4, 5, 6])?;
        data.write_at(4, &[50])?;
        data.slice(1, 2)?.write(&[20, 30])?;
        assert_eq!((data.read()?, data.read_at(3, 2)?, data.at(5)?.read()?), (vec![1, 20, 30, 4, 50, 6], vec![4, 50], vec![6]));
        assert_eq!((data.len(), data.is_empty(), data.at(6)?.is_empty()), (6, false, true));
        assert_eq!((data.address() % 512, data.at(3)?.address() - data.address()), (0, 6));
        assert_eq!((pe.alloc_zeroed::<f64>(2)?.read()?, pe.symmetric_zeroed::<u8>(3)?.read()?), (vec![0.0; 2], vec![0; 3]));
        assert_eq!(pe.alloc_aligned::<u8>(1, 1 << 16)?.address() % (1 << 16), 0);
        let aligned: DeviceBuffer<Sym<u64>> = pe.symmetric_aligned(1, 1 << 20)?;
        aligned.write(&[aligned.address()])?;
        pe.barrier_all()?;
        assert_eq!((aligned.address() % (1 << 20), pe.g(&aligned, 1 - pe.id())?), (0, aligned.address()));
        pe.barrier_all()
    });
}

#[simt_vf]
fn append(log: Gm<u32>, digit: u32) {
    log[0] = log[0] * 10 + digit;
}

fn append_on(on: impl Queue, grid: impl SimtGrid, log: impl Argument<Gm<u32>>, digit: impl Argument<u32>) -> Result<()> {
    append::launch(on, grid, log, digit)
}

fn grid(blocks: impl Extent, threads: impl Extent) -> impl SimtGrid {
    (blocks, threads)
}

#[test]
fn streams_and_events_order_launches() {
    in_every_mode(1, |pe| {
        let (log, first, second): (_, Stream, Stream) = (pe.alloc_zeroed(1)?, pe.stream(), pe.stream());
        append_on(&first, grid(1i32, 1u32), &log, 1)?;
        let event: StreamEvent = first.record();
        second.wait_for(&event.clone())?;
        append_on(second.clone(), grid(1i64, 1u64), &log, 2)?;
        second.record().synchronize()?;
        append_on(pe, grid(1usize, dim3(1, 1, 1)), &log, 3)?;
        pe.default_stream().synchronize()?;
        append_on(&first, (1, 1), &&log, 4)?;
        assert!(first.synchronize_for(Duration::from_secs(600))?);
        append_on(&second, (1, 1), &log, 5)?;
        pe.synchronize()?;
        assert_eq!(log.read()?, [12345]);
        Ok(())
    });
}

#[test]
fn a_pe_and_a_stream_make_transfers() {
    macro_rules! transfers {
        ($pe:ident, $on:expr) => {
            let (on, me) = ($on, $pe.id());
            let (next, prev, world) = ((me + 1) % PES, (me + 2) % PES, Team::WORLD);
            let (from, flags) = (shared($pe, &items(me))?, shared($pe, &[0u64, 5])?);
            let check = |call: &dyn Fn(&DeviceBuffer<Sym<i32>>) -> Result<()>, expected: &[i32]| -> Result<()> {
                let to = shared($pe, &[0; 4])?;
                call(&to)?;
                $pe.synchronize()?;
                $pe.barrier_all()?;
                assert_eq!(to.read()?, [expected, &[0; 4]].concat()[..4]);
                Ok(())
            };
            check(&|to| on.put(to, &from, 3, next), &items(prev)[..3])?;
            check(&|to| on.get(to, &from, 3, next), &items(next)[..3])?;
            check(&|to| on.put_mem(to, &from, 8, next), &items(prev)[..2])?;
            check(&|to| on.get_mem(to, &from, 8, next), &items(next)[..2])?;
            check(&|to| on.iput(to, &from, 2, 3, 2, next), &[item(prev, 0), 0, item(prev, 3)])?;
            check(&|to| on.iget(to, &from, 3, 2, 2, next), &[item(next, 0), 0, 0, item(next, 2)])?;
            check(&|to| on.p(to, me as i32 + 1, next), &[prev as i32 + 1])?;
            check(&|to| { on.put_signal(to, &from, 2, &flags, 7, Update::Set, next)?; on.wait_until(&flags, Cmp::Eq, 7u64) }, &items(prev)[..2])?;
            on.signal_op(&flags.at(1)?, 2u64, Update::Add, next)?;
            on.wait_until_all(&flags, Cmp::Ge, 7u64)?;
            check(&|to| on.broadcast(world, to, &from, 2, TeamRank::new(1)), &[11, 12])?;
            assert_eq!(flags.read()?, [7, 7]);
            check(&|to| on.fcollect(world, to, &from, 1), &[1, 11, 21])?;
            check(&|to| on.alltoall(world, to, &from, 1), &[0, 1, 2].map(|pe| item(pe, me)))?;
            check(&|to| on.sum_reduce(world, to, &from, 2), &[33, 36])?;
            check(&|to| on.prod_reduce(world, to, &from, 2), &[231, 528])?;
            check(&|to| on.max_reduce(world, to, &from, 2), &[21, 22])?;
            check(&|to| on.min_reduce(world, to, &from, 2), &[1, 2])?;
            check(&|to| on.and_reduce(world, to, &from, 2), &[1, 0])?;
            check(&|to| on.or_reduce(world, to, &from, 2), &[31, 30])?;
            check(&|to| on.xor_reduce(world, to, &from, 2), &[31, 24])?;
        };
    }
    in_every_mode(PES, |pe| {
        transfers!(pe, pe);
        transfers!(pe, pe.stream());
        Ok(())
    });
}

#[test]
fn streams_meet_at_barriers_and_a_pe_asks() {
    in_every_mode(2, |pe| {
        let (words, stream, other) = (shared(pe, &[0u32; 3])?, pe.stream(), 1 - pe.id());
        stream.p(&words, 4u32, other)?;
        stream.barrier_all()?;
        stream.synchronize()?;
        assert_eq!(words.read_at(0, 1)?, [4]);
        stream.p(&words.at(1)?, 6u32, other)?;
        stream.barrier(Team::WORLD)?;
        stream.synchronize()?;
        assert_eq!((pe.signal_fetch(&words)?, pe.test(&words, Cmp::Gt, 3u32)?, pe.test_all(&words, Cmp::Gt, 3u32)?), (4u32, true, false));
        assert_eq!((pe.test_any(&words, Cmp::Eq, 0u32)?, pe.test_any(&words, Cmp::Eq, 9u32)?), (2, usize::MAX));
        assert_eq!(pe.wait_until_any(&words, Cmp::Gt, 4u32)?, 1);
        Ok(())
    });
}

#[simt_vf(launch_bounds = 64)]
fn scale(data: Sym<f32>, copy: Gm<f32>, factor: f32) {
    copy[thread_idx().x] = data[thread_idx().x] * factor;
}

#[vector(target = Ascend950)]
fn scalars(sum: Gm<f64>, ccu: Ccu, a: bool, b: i8, c: i16, d: i32, e: i64, f: isize, g: u8, h: u16, i: u32, j: u64, k: usize,
    l: f16, m: bf16, n: f32, o: f64, p: half2, q: bf16x2) {
    sum[0] = (a as i64 + b as i64 + c as i64 + d as i64 + e + f as i64 + g as i64 + h as i64 + i as i64 + j as i64 + k as i64) as f64
        + l as f64 + m as f64 + n as f64 + o + p.y as f64 + q.x as f64;
}

#[test]
fn an_ir_describes_itself() {
    let ir: Ir = scale::ir();
    let parameters: Vec<Parameter> = ir.parameters();
    assert_eq!(
        Vec::from_iter(parameters.iter().map(|parameter| (parameter.name(), parameter.kind(), parameter.element()))),
        [("data", ParameterKind::Symmetric, "f32"), ("copy", ParameterKind::Private, "f32"), ("factor", ParameterKind::Scalar, "f32")]
    );
    assert_eq!(parameters[0].to_string(), "%data: sym<f32>");
    assert!(scalars::ir().parameters()[1].kind() == ParameterKind::Ccu && ParameterKind::Ccu != ParameterKind::Other);
    assert_eq!((ir.launch_bounds(), ir.target(), scalars::ir().launch_bounds()), (Some(64), Some(Target::Ascend950), None));
    assert!(ir.clone() == ir && ir != scalars::ir() && Ir::MAX_TEXT_BYTES >= 16 << 20);
    let formatted = Ir::format(&format!("{ir}// Kept.\n"), "scale.ptoir").unwrap();
    assert!(formatted.contains("// Kept.") && Ir::read(&formatted, "scale.ptoir").unwrap() == ir);
    let profile = Profile::builtin(Target::Ascend950);
    for stage in [Dump::Ir, Dump::Lowered] {
        assert_eq!(ir.emit(stage, &profile).unwrap().parse::<Ir>().unwrap().parameters(), parameters);
    }
    for stage in [Dump::Clif, Dump::Asm] {
        assert!(!ir.emit(stage, &profile).unwrap().is_empty());
    }
}

#[test]
fn an_ir_takes_every_kind_of_argument() {
    in_every_mode(1, |pe| {
        let (data, copy, sum) = (shared(pe, &[1.0f32, 2.0])?, pe.symmetric::<f32>(2)?, private(pe, &[0.0f64])?);
        scale::ir().lower(Target::Ascend950)?.launch(pe, 1, 2, &[(&data).into(), (&copy).into(), IrArgument::from(1.5f32)])?;
        assert_eq!(copy.read()?, [1.5, 3.0]);
        let ccu: CcuHandle = pe.ccu(Collective::Gather)?;
        let arguments: [IrArgument; 19] = [
            (&sum).into(), (&ccu).into(), true.into(), 2i8.into(), 4i16.into(), 8i32.into(), 16i64.into(), 32isize.into(), 64u8.into(),
            128u16.into(), 256u32.into(), 512u64.into(), 1024usize.into(), f16::from_f32(0.5).into(), bf16::from_f32(0.25).into(),
            0.125f32.into(), 2048f64.into(), half2::new(f16::ZERO, f16::from_f32(4096.0)).into(), bf16x2::new(bf16::from_f32(8192.0), bf16::ZERO).into(),
        ];
        scalars::ir().launch(pe.default_stream(), dim3(1, 1, 1), 1, &arguments.clone())?;
        assert_eq!(sum.read()?, [16383.875]);
        Ok(())
    });
}

#[test]
fn types_keep_their_traits() {
    use std::fmt::{Debug, Display};
    use std::hash::Hash;

    use pto_runtime::{Coverage, Error, Options, Prediction, Provenance, Traffic, Warning};

    fn shared<T: Clone + Debug + Send + Sync + 'static>() {}
    fn key<T: Copy + Debug + Eq + Hash + Send + Sync>() {}
    fn shown<T: Display>() {}
    fn debugged<T: Debug>() {}
    shared::<(World, Options, Error, Warning, Ir, Parameter, Profile, Prediction, Coverage, Traffic)>();
    key::<(Mode, Model, Dump, Target, Provenance, ParameterKind)>();
    key::<(Team, TeamRank, Dim3, Cmp, Update, ReduceOp, RoundMode, Collective)>();
    debugged::<(Pe, Stream, StreamEvent, DeviceBuffer<Gm<u8>>, CcuHandle, IrArgument)>();
    (shown::<Warning>(), shown::<Coverage>(), shown::<Prediction>());
    assert_eq!((Mode::default(), Model::default(), Coverage::default().schedules), (Mode::Run, Model::Pto, 0));
    assert_eq!([Model::Pto, Model::OpenShmem].map(|model| model.to_string()), ["pto", "openshmem"]);
}
