//! The kernels behind the host's puts, signals and barriers.

use crate::ir::{ExecutionMode, Function, Module, Operand};
use crate::lang::Call;
use crate::location::Location;
use crate::stage::{Builder, KernelType, Layout, Val, layout};

/// A vector kernel under construction, all of whose statements stand at one line of host code.
pub struct HostCall(Builder);

impl HostCall {
    pub fn new(name: &str, location: Location) -> Self {
        Self(Builder::new(Function::new(name.into(), ExecutionMode::Vector, location)))
    }

    /// Declares the next parameter: a scalar or a buffer.
    pub fn parameter<T: KernelType>(&mut self, name: &str) -> Val<T> {
        let layout = layout::<T>();
        let value = self.0.value(layout.ir_type().expect("host calls take no tuples"));
        if let Layout::Records(_, record, _) = &layout {
            self.0.annotate(Operand::Value(value), record);
        }
        self.0.function.values[value].name = Some(name.into());
        self.0.function.parameters.push(value);
        Val::from_parts(Operand::Value(value).into())
    }

    pub fn call<R>(&mut self, call: Call<R>) -> Val<R> {
        Val::from_parts(call.emit(&mut self.0))
    }

    pub fn finish(self) -> Module {
        Module {
            target: None,
            is_mixed: false,
            has_flags: false,
            functions: [self.0.function].into_iter().collect(),
        }
    }
}
