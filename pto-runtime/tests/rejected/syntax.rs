use pto_runtime::prelude::*;

macro_rules! each_in_a_kernel {
    ($($name:ident $body:block)*) => {$(
        #[simt_vf]
        fn $name() $body
    )*};
}

each_in_a_kernel! {
    closure { let f = |x: u32| x; }
    reference { let x = 1; let y = &x; }
    dereference { let x = 1; let y = *x; }
    structure { let p = Dim3 { x: 1, y: 1, z: 1 }; }
    string { let s = "text"; }
    range { let r = 0..4; }
    iterator { for x in [1, 2].iter() {} }
    if_let { if let 1 = 2 {} }
    let_else { let x = 1 else { return }; }
    late_init { let x; x = 1; }
    question_mark { my_pe()?; }
    unsafe_block { unsafe {} }
    nested_function { fn inner() {} }
    other_macro { let v = vec![1]; }
    conditional_statement { #[cfg(any())] quiet(); }
    rest_pattern { let (x, ..) = (1, 2, 3); }
    stray_break { break; }
    argument_width { println!("{:width$}", 1, width = 2); }
    missing_argument { println!("{} {}", 1); }
}

fn main() {}
