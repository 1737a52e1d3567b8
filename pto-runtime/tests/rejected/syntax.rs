use pto_runtime::prelude::*;

macro_rules! each_in_a_kernel {
    ($($name:ident $body:block)*) => {$(
        #[simt_vf]
        fn $name() $body
    )*};
}

each_in_a_kernel! {
    dereference { let x = 1u32; let y = *x; }
    string { let s = "text"; }
    unassigned { let x: u32; if my_pe() == 0 { x = 1; } let y = x; }
    let_else_that_goes_on { let Some(x) = Some(1) else { quiet() }; }
    question_mark { Some(1)?; }
    unsafe_block { unsafe {} }
    other_macro { write!(1); }
    conditional_statement { #[cfg(any())] quiet(); }
    named_rest { let [x, rest @ ..] = [1, 2, 3]; }
    stray_break { break; }
    argument_width { println!("{:width$}", 1, width = 2); }
    missing_argument { println!("{} {}", 1); }
}

fn main() {}
