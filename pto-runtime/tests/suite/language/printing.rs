//! Values as text. `panic!` shares its formatting with `println!`, and gives the text back.

use pto_runtime::prelude::*;

use crate::oracle::{on_one_pe, upload};

#[device(host)]
#[derive(Clone, Copy, Debug)]
struct Layout {
    experts: u32,
    scale: f32,
    corner: Pair,
}

#[device(host)]
#[derive(Clone, Copy, Debug)]
struct Pair(i8, bool);

#[device(host)]
#[derive(Clone, Copy, Debug)]
enum Route {
    Drop,
    Local(u32),
    Remote { pe: u32, layout: Option<Layout> },
}

#[device(host)]
fn route(x: u32) -> Route {
    let layout = Layout { experts: x, scale: x as f32 / 8.0, corner: Pair(-3, x == 2) };
    match x {
        0 => Route::Drop,
        1 => Route::Local(7),
        _ => Route::Remote { pe: x, layout: (x == 2).then_some(layout) },
    }
}

macro_rules! like_format {
    ($($name:ident($x:ident): $($arguments:expr),*;)*) => {$(
        #[test]
        fn $name() {
            #[simt_vf]
            fn kernel($x: u32) {
                panic!($($arguments),*);
            }

            assert_eq!(kernel::ir().to_string().parse::<pto_runtime::Ir>().unwrap(), kernel::ir());
            for $x in 0..4 {
                let error = on_one_pe(|pe| kernel::launch(pe, (1, 1), $x)).unwrap_err();
                assert!(error.message().ends_with(&format!($($arguments),*)), "{error}");
            }
        }
    )*};
}

like_format! {
    users_types(x): "{:?} and {{{:5.1?}}}", route(x), route(3 - x);
    on_several_lines(x): "{:#?}", (route(x), [x; 2], [0u8; 0]);
    arrays_and_tuples(x): "{:?} {:02x?} {:?} {:?}", [(x, 0.5), (1, 1e-9)], [[x * 9; 2]; 2], (x,), &[x, 5, 6][1..];
    library_types(x): "{:?} {:?} {:?} {:?}", x.checked_sub(2), x..9, x.cmp(&2), u8::try_from(x * 100).ok();
}

#[vector]
fn show(data: Gm<f32>, what: u32) {
    let tile = tile!(f32, 4, 8);
    tload(tile, data.matrix(2, 3));
    match what {
        0 => panic!("{tile:?}"),
        1 => panic!("{:.1?}", data[1..4]),
        2 => panic!("{:?}", data.matrix(2, 3).transposed()),
        3 => panic!("{:?}", data),
        _ => panic!("{:?} {:?}", data[..4].cast::<[f32; 2]>(), data.cast::<[f32; 1]>()),
    }
}

#[test]
fn tiles_buffers_and_views_show_their_elements() {
    let data = Vec::from_iter((0..2000).map(|i| i as f32));
    let text = |what: u32| {
        let error = on_one_pe(|pe| show::launch(pe, 1, &upload(pe, &data)?, what)).unwrap_err();
        error.message().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert!(text(0).ends_with("[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]"), "{}", text(0));
    assert!(text(1).ends_with("[1.0, 2.0, 3.0]"), "{}", text(1));
    let records =
        "[[0.0, 1.0], [2.0, 3.0]] [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0], [6.0], [7.0], ...]";
    assert!(text(4).ends_with(records), "{}", text(4));
    assert!(text(2).ends_with("[[0.0, 3.0], [1.0, 4.0], [2.0, 5.0]]"), "{}", text(2));
    assert!(
        text(3).ends_with("[0.0, 1.0, 2.0, 3.0, ..., 1996.0, 1997.0, 1998.0, 1999.0]"),
        "{}",
        text(3)
    );
}
