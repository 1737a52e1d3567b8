//! Elementary functions of `f32`. They are calls of compiled Rust, which uses the host's widest vectors
//! in either tier, and which tiles use too.

use pto_ir::ir::{Scalar, UnaryOp};
use pto_math::{Accuracy, Elementary};

use super::Emitter;
use super::forms::Lanes;
use crate::lanes::{F32, I64, Op, Value};

/// A function, and its forms for one number and for many.
type Forms = (Elementary, extern "C" fn(f32) -> f32, unsafe extern "C" fn(*mut f32, usize));

#[expect(unsafe_code, reason = "generated code passes raw pointers")]
fn forms(op: UnaryOp, accuracy: Accuracy) -> Option<Forms> {
    macro_rules! forms {
        ($($function:ident)*) => {
            match (op, accuracy) {
                $((UnaryOp::$function, Accuracy::Exact) => forms!($function, Exact),
                (UnaryOp::$function, Accuracy::Fast) => forms!($function, Fast),)*
                _ => None,
            }
        };
        ($function:ident, $accuracy:ident) => {{
            extern "C" fn of_one(x: f32) -> f32 {
                Elementary::$function.of(Accuracy::$accuracy, x)
            }
            unsafe extern "C" fn of_many(numbers: *mut f32, len: usize) {
                // SAFETY: the caller passes a scratch area on its own stack.
                let numbers = unsafe { std::slice::from_raw_parts_mut(numbers, len) };
                Elementary::$function.apply(Accuracy::$accuracy, numbers);
            }
            Some((Elementary::$function, of_one, of_many))
        }};
    }
    forms!(Exp Ln Sin Cos Tanh Erf)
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
            _ => forms(op, self.plan.accuracy)?.1,
        };
        Some(self.call_host(function as *const (), &[x], F32))
    }

    /// The address of the function's form for many numbers, if that is the quicker one.
    pub(super) fn vector_function(&self, op: UnaryOp, scalar: Scalar) -> Option<*const ()> {
        let (function, _, of_many) =
            forms(op, self.plan.accuracy).filter(|_| scalar == Scalar::F32)?;
        function.is_vectorised(self.plan.accuracy).then_some(of_many as *const ())
    }

    pub(super) fn elementary(&mut self, function: *const (), x: &Lanes) -> Lanes {
        let (function, area) = (self.symbol(function), self.scratch_area(0));
        let len = self.code.integer(I64, self.plan.width.into());
        self.store_vector(x, area);
        self.code.effect(Op::Call, &[function, area, len]);
        self.load_vector(Scalar::F32, area)
    }
}
