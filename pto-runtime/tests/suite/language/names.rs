//! Names mean what they mean in Rust, and reports keep them.

#![allow(non_snake_case, non_upper_case_globals, reason = "capitals must not matter")]

use pto_runtime::prelude::*;

use self::codec::{Packed as Renamed, pack as renamed};
use crate::oracle::like_rust;

mod codec {
    use pto_runtime::prelude::*;

    #[device(host)]
    #[derive(Clone, Copy)]
    pub(super) struct Packed {
        pub r#type: u32,
    }

    #[device(host)]
    pub(super) fn pack<const SHIFT: u32>(x: u32) -> Packed {
        Packed { r#type: x << SHIFT }
    }

    /// Rust's library has a function of this name.
    #[device(host)]
    pub(super) fn swap(x: u32) -> u32 {
        x.swap_bytes()
    }
}

const small: u32 = 3;

#[device]
fn Doubled(x: u32) -> u32 {
    x.wrapping_mul(2)
}

type Alias = codec::Packed;

like_rust! {
    imports_aliases_and_capitals(x, y: u32) -> [u32; 5] {
        let N = y;
        let Renamed { r#type } = renamed::<2>(x);
        [r#type, codec::pack::<1>(y).r#type, codec::swap(x), Alias { r#type: small }.r#type, N]
    }
}

/// It hides the prelude's function of this name.
#[device]
fn fence(x: u32) -> u32 {
    x + 1
}

#[simt_vf]
fn stepped(mut dst: Gm<u32>, count: u32) {
    for _ in 0..count {
        dst[0] = fence(Doubled(block_idx().x));
        dst = dst.at(2);
    }
}

#[test]
fn a_buffer_keeps_its_name_through_a_variable() {
    let report = |blocks: u32, count: u32| {
        let world = World::new(1).mode(Mode::Check).quiet(true);
        world
            .run(|pe| stepped::launch(pe, (blocks, 1), &pe.alloc(8)?, count))
            .unwrap_err()
            .to_string()
    };
    assert!(report(2, 1).contains("races with a write at `dst[0]`"), "{}", report(2, 1));
    assert!(
        report(1, 5).contains("that is at `dst[8]`, and the whole of `dst` has 8 elements"),
        "{}",
        report(1, 5)
    );
}
