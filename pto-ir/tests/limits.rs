//! The chips' limits that are too large to reach in a run, on descriptions of instructions.

use pto_ir::Location;
use pto_ir::chip::Target;
use pto_ir::ir::{Bank, Engine, Opcode, Scalar, Space, TileType, Type};
use pto_ir::rules::{Argument, Facts, Instruction, Strided};

fn row_of(len: usize, element: Scalar) -> Argument<'static> {
    let facts = Facts::View(Strided { shape: [1, 1, 1, 1, len], strides: [0, 0, 0, 0, 1] });
    Argument { ty: Type::View(Space::Gm, element), name: "`row`".into(), facts }
}

fn tile(bank: Bank, rows: u32) -> Argument<'static> {
    let ty = Type::Tile(TileType { bank, element: Scalar::F32, rows, cols: 16 });
    Argument { ty, name: "`tile`".into(), facts: Facts::Unknown }
}

fn message(
    target: Target,
    name: &str,
    engine: Option<Engine>,
    operands: [Argument<'_>; 2],
) -> Option<String> {
    let instruction = Instruction::new(Opcode::from_name(name).unwrap(), engine, operands);
    let warning = instruction.warning(target, &Location::new("k.rs".into(), 1, 1, 2))?;
    Some(warning.message().into())
}

#[test]
fn a_background_transfer_has_a_greatest_size() {
    for (targets, engine, element, most, phrase) in [
        (&[Target::Ascend950][..], Engine::Urma, Scalar::F32, 67_108_864, "to 256 MiB"),
        (Target::ALL, Engine::Sdma, Scalar::U8, 2_147_483_647, "at most 2147483647 elements"),
    ] {
        for &target in targets {
            for name in ["pto.comm.tput_async", "pto.comm.tget_async"] {
                let of = |len| {
                    message(target, name, Some(engine), [(); 2].map(|()| row_of(len, element)))
                };
                assert_eq!(of(most), None);
                assert!(of(most + 1).unwrap().contains(phrase));
            }
        }
    }
}

#[test]
fn mat_and_acc_have_a_greatest_number_of_rows() {
    for &target in Target::ALL {
        let view = || row_of(16, Scalar::F32);
        let load = |rows| message(target, "pto.tile.tload", None, [tile(Bank::Mat, rows), view()]);
        let store =
            |rows| message(target, "pto.tile.tstore", None, [view(), tile(Bank::Acc, rows)]);
        assert_eq!((load(16384), store(8192)), (None, None));
        assert!(load(16400).unwrap().contains("at most 16384 rows"));
        assert!(store(8208).unwrap().contains("at most 8192 rows"));
    }
}
