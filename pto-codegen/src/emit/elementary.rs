//! Elementary functions of `f32`. They come from `pto-math`, as those of tiles do.

#![expect(unsafe_code, reason = "generated code passes the addresses of its scratch areas")]

use std::cell::Cell;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use pto_ir::ir::{CompareOp, Scalar, UnaryOp};
use pto_math::{Accuracy, Elementary};

use super::Emitter;
use super::forms::{Lanes, vector_type};
use crate::lanes::{F32, I64, Op, Value};

/// A function, and its forms that generated code can call.
pub(super) struct Routines {
    function: Elementary,
    of_one: extern "C" fn(f32) -> f32,
    attempt: unsafe extern "C" fn(*mut f32, usize),
    mend: unsafe extern "C" fn(*const Cell<f32>, *mut f32, usize, u32),
}

fn routines(op: UnaryOp, accuracy: Accuracy) -> Option<Routines> {
    macro_rules! routines {
        ($($function:ident)*) => {
            match (op, accuracy) {
                $((UnaryOp::$function, Accuracy::Exact) => routines!($function, Exact),
                (UnaryOp::$function, Accuracy::Fast) => routines!($function, Fast),)*
                _ => None,
            }
        };
        ($function:ident, $accuracy:ident) => {{
            extern "C" fn of_one(x: f32) -> f32 {
                Elementary::$function.of(Accuracy::$accuracy, x)
            }
            unsafe extern "C" fn attempt(numbers: *mut f32, len: usize) {
                // SAFETY: the area has so many lanes.
                let numbers = unsafe { from_raw_parts_mut(numbers, len) };
                Elementary::$function.attempt_all(Accuracy::$accuracy, numbers);
            }
            unsafe extern "C" fn mend(numbers: *const Cell<f32>, results: *mut f32, len: usize, left: u32) {
                // SAFETY: the two areas are apart, and each has so many lanes.
                let (numbers, results) = unsafe { (from_raw_parts(numbers, len), from_raw_parts_mut(results, len)) };
                Elementary::$function.mend(Accuracy::$accuracy, numbers, results, left);
            }
            Some(Routines { function: Elementary::$function, of_one, attempt, mend })
        }};
    }
    routines!(Exp Ln Sin Cos Tanh Erf)
}

extern "C" fn exp2(x: f32) -> f32 {
    x.exp2()
}

extern "C" fn log2(x: f32) -> f32 {
    x.log2()
}

impl Emitter<'_> {
    /// The common functions, which are worth calling without a description of the operation.
    pub(super) fn scalar_function(&mut self, op: UnaryOp, x: Value) -> Option<Value> {
        let function = match op {
            UnaryOp::Exp2 => exp2,
            UnaryOp::Log2 => log2,
            _ => routines(op, self.plan.accuracy)?.of_one,
        };
        Some(self.call_host(function as *const (), &[x], F32))
    }

    /// `None` unless the function is quicker on vectors.
    pub(super) fn vector_function(&self, op: UnaryOp, scalar: Scalar) -> Option<Routines> {
        let accuracy = self.plan.accuracy;
        routines(op, accuracy)
            .filter(|it| scalar == Scalar::F32 && it.function.is_vectorised(accuracy))
    }

    pub(super) fn elementary(&mut self, routines: &Routines, x: &Lanes) -> Value {
        let (x, ty, attempt) =
            (self.vector(x), vector_type(Scalar::F32), self.symbol(routines.attempt as *const ()));
        let [numbers, results] = [0, 1].map(|n| self.scratch_area(n));
        let y = self.code.value(
            Op::Attempt(routines.function, self.plan.accuracy),
            &[x, attempt, results],
            ty,
        );
        let (is_nan, active) = (self.code.ucmp(CompareOp::Ne, y, y), self.active_bits());
        let left = self.code.bits_of(is_nan);
        let left = self.code.and(left, active);
        let mend = |this: &mut Self| {
            this.mark_cold();
            let (mend, len) = (
                this.symbol(routines.mend as *const ()),
                this.code.integer(I64, this.plan.width.into()),
            );
            this.code.store(x, numbers, 0);
            this.code.store(y, results, 0);
            this.code.effect(Op::Call, &[mend, numbers, results, len, left]);
            [this.code.load(ty, results, 0)]
        };
        let is_done = self.code.ucmp_imm(CompareOp::Eq, left, 0);
        self.either(is_done, |_| [y], mend)[0]
    }
}
