//! The code generator's random programs, with warp operations strewn among their branches, loops and `break`s.

#[path = "../../../../pto-codegen/tests/random_programs/generate.rs"]
mod generate;

use fastrand::Rng;
use pto_runtime::Ir;
use pto_runtime::prelude::*;

use self::generate::{INPUT_LEN, OUTPUTS_PER_THREAD};

/// Set `PTO_TEST_PROGRAMS` for a longer search.
pub(crate) fn seeds(usual: u64) -> Vec<u64> {
    (0..std::env::var("PTO_TEST_PROGRAMS").map_or(usual, |count| count.parse().unwrap())).collect()
}

/// Statements that mix the result of a warp operation into `$seen`. `#` stands for a number that no others have.
fn warp_operation(random: &mut Rng) -> String {
    let (width, distance) = (1 << random.u32(1..6), random.u32(..40));
    let operation = match random.u8(..8) {
        0 => "pto.simt.sync_warp\n%r#: u32 = pto.warp.ballot true".into(),
        1 => "%r#: u32 = pto.warp.ballot %holds#".into(),
        2 => format!(
            "%vote#: bool = pto.warp.{} %holds#\n%r#: u32 = cast %vote#",
            random.choice(["all", "any"]).unwrap()
        ),
        3 | 4 => {
            let (op, ty) = (
                random.choice(["add", "min", "max"]).unwrap(),
                random.choice(["u32", "i32", "f32"]).unwrap(),
            );
            format!(
                "%x#: {ty} = cast %old#\n%all#: {ty} = pto.warp.reduce_{op} %x#\n%r#: u32 = bitcast %all#"
            )
        }
        _ => {
            let segment = format!("%segment#: u32 = and %lane#, {}_u32\n", 32 - width);
            let (op, source) = match random.u8(..4) {
                0 => ("shfl", format!("or %segment#, {}_u32", distance % width)),
                1 => ("shfl_up", format!("wrapping_sub %lane#, {distance}_u32")),
                2 => ("shfl_down", format!("add %lane#, {distance}_u32")),
                _ => ("shfl_xor", format!("xor %lane#, {distance}_u32")),
            };
            let ty = random.choice(["u32", "i64", "f32"]).unwrap();
            // What an inactive lane has is unspecified.
            format!(
                "%lane#: u32 = pto.id.lane_id\n{segment}%source#: u32 = {source}\n%mask#: u32 = pto.warp.ballot true
                %shifted#: u32 = wrapping_shr %mask#, %source#\n%bit#: u32 = and %shifted#, 1_u32\n%is_active#: bool = eq %bit#, 1_u32
                %x#: {ty} = cast %old#\n%other#: {ty} = pto.warp.{op} %x#, {distance}_u32, {width}_u32
                %word#: u32 = cast %other#\n%r#: u32 = select %is_active#, %word#, 0_u32"
            )
        }
    };
    format!(
        "%before#: u32 = get $seen\n%old#: u32 = xor %before#, %thread\n%holds#: bool = gt %old#, 500000000_u32\n{operation}
        %sum#: u32 = wrapping_add %old#, %r#\n%new#: u32 = wrapping_mul %sum#, 2654435761_u32\nset $seen, %new#\n"
    )
}

/// One in four is left as it was. The others have one more row of outputs.
fn program(random: &mut Rng) -> String {
    let (plain, mut text) = (generate::program(random), String::new());
    let chance = random.choice([0, 1, 2, 5]).unwrap();
    let mut is_reachable = true;
    for (n, line) in plain.strip_suffix("}\n").unwrap().lines().enumerate() {
        if is_reachable
            && ["if ", "break ", "set ", "}"].iter().any(|start| line.starts_with(start))
            && random.u8(..10) < chance
        {
            text += &warp_operation(random).replace('#', &format!("_{n}"));
        }
        is_reachable = !line.starts_with("break ");
        text += line;
        text += if line.starts_with("simt") { "\nvar $seen: u32\n" } else { "\n" };
    }
    text + &format!(
        "%seen: u32 = get $seen\n%wide: u64 = cast %seen\n%row: u32 = mul %threads, {OUTPUTS_PER_THREAD}_u32
        %place: u32 = add %row, %thread\npto.mem.store %output, %place, %wide\n}}\n"
    )
}

/// Most blocks have a short last warp. Each PE has inputs of its own.
pub(crate) fn run(pe: &Pe, seed: u64) -> Result<Vec<u64>> {
    let mut random = Rng::with_seed(seed);
    let ir: Ir = program(&mut random).parse()?;
    let threads = if random.u8(..3) == 0 { 64 } else { random.usize(20..=80) };
    let (input, output) =
        (pe.alloc::<u32>(INPUT_LEN)?, pe.alloc_zeroed::<u64>(threads * (OUTPUTS_PER_THREAD + 1))?);
    random.seed(seed << 8 | u64::from(pe.id()));
    input.write(&Vec::from_iter((0..INPUT_LEN).map(|_| random.u32(..) >> random.u32(..32))))?;
    ir.launch(pe, 1, threads, &[(&input).into(), (&output).into()])?;
    output.read()
}
