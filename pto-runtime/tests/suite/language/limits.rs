//! What rustc accepts but a kernel cannot do. It is refused at launch, and never run in another way.

use pto_runtime::prelude::*;

#[device]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[device]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

#[device]
#[derive(Clone, Copy)]
struct Opaque(u32);

impl std::fmt::Display for Opaque {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("secret")
    }
}

macro_rules! refused {
    ($($name:ident($x:ident): $phrase:literal, $body:block)*) => {$(
        #[test]
        fn $name() {
            #[vector]
            fn kernel($x: Gm<u32>) $body

            let error = kernel::ir().verify().unwrap_err();
            assert!(error.code() == "invalid-ir" && error.message().contains($phrase), "{error}");
            assert_eq!(error.location().unwrap().0, file!());
        }
    )*};
}

refused! {
    mutual_recursion(x): "calls itself", { x[0] = is_even(x[0]) as u32; }
    a_closure_chosen_at_run_time(x): "cannot be chosen", {
        let f = if x[0] == 0 { |v: u32| v + 1 } else { |v: u32| v + 2 };
        x[0] = f(1);
    }
    an_iterator_chosen_at_run_time(x): "cannot be chosen", {
        let items = if x[0] == 0 { (0..4).skip(1) } else { (0..4).skip(2) };
        x[0] = items.sum();
    }
    a_mutable_reference_that_moves_in_a_loop(x): "keep an index", {
        let mut array = [0, 0];
        let mut cursor = &mut array[0];
        for _ in 0..x[0] {
            *cursor += 1;
            cursor = &mut array[1];
        }
    }
    a_range_that_is_advanced_in_place(x): "into_iter", {
        let mut range = 0..x[0];
        x[1] = range.next().unwrap();
    }
    a_huge_value(x): "more than 1024 scalars", { let rows = x.cast::<[u32; 2000]>(); rows[1] = rows[0]; }
    display_of_a_users_type(x): "{:?}", { println!("{}", Opaque(x[0])); }
}
