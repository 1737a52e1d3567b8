//! What a [`Call`](super::Call) needs from its caller: a mode and a chip.

use crate::chip::Target;

/// Any mode will do.
pub enum AnyMode {}
/// SIMT code: `#[simt_vf]` and `#[device(simt)]`.
pub enum Simt {}
/// Vector code: `#[vector]` and `#[device(vector)]`.
pub enum Vector {}
/// Cube code: `#[cube]` and `#[device(cube)]`.
pub enum Cube {}
/// The body of a `#[mixed]` kernel, outside `on_cube!` and `on_vector!`.
pub enum Mixed {}
/// Vector or cube code. `M` stands for whichever the caller is.
pub struct Exactly<M>(std::marker::PhantomData<M>);
/// Any chip will do.
pub enum AnyChip {}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "this call needs `{Needed}` code, but stands in `{Self}` code",
    label = "not available here",
    note = "arithmetic on tiles needs a vector core, and a product of matrices a cube core; a `#[mixed]` kernel has both, in `on_vector!` and `on_cube!`",
    note = "a helper gets the operations of a mode by naming it: `#[device(simt)]`, `#[device(vector)]` or `#[device(cube)]`"
)]
pub trait Allows<Needed> {}

#[diagnostic::do_not_recommend]
impl<M> Allows<AnyMode> for M {}
#[diagnostic::do_not_recommend]
impl Allows<()> for AnyMode {}
#[diagnostic::do_not_recommend]
impl Allows<Simt> for Simt {}
#[diagnostic::do_not_recommend]
impl Allows<Vector> for Vector {}
#[diagnostic::do_not_recommend]
impl Allows<Cube> for Cube {}
#[diagnostic::do_not_recommend]
impl Allows<Mixed> for Mixed {}
#[diagnostic::do_not_recommend]
impl Allows<Exactly<Vector>> for Vector {}
#[diagnostic::do_not_recommend]
impl Allows<Exactly<Cube>> for Cube {}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "this call needs an `{Needed}`, but the function is for `{Self}`",
    label = "not available on this chip",
    note = "name the chip in the function's attribute: `target = Ascend950`, for example"
)]
pub trait Provides<Needed> {}

#[diagnostic::do_not_recommend]
impl<C> Provides<AnyChip> for C {}
// With a single candidate rustc would report a type mismatch, and not the message above.
#[diagnostic::do_not_recommend]
impl Provides<()> for AnyChip {}

#[doc(hidden)]
pub trait ChipRequirement {
    const TARGET: Option<Target>;
}

impl ChipRequirement for AnyChip {
    const TARGET: Option<Target> = None;
}

macro_rules! chips {
    ($($chip:ident)*) => {$(
        #[doc = concat!("Only [`Target::", stringify!($chip), "`] will do.")]
        pub enum $chip {}

        #[diagnostic::do_not_recommend]
        impl Provides<$chip> for $chip {}

        impl ChipRequirement for $chip {
            const TARGET: Option<Target> = Some(Target::$chip);
        }
    )*};
}

chips!(Ascend910B Ascend910C Ascend950);
