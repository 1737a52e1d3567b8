//! Closures. Each call of one is inlined.

use std::rc::Rc;

use super::{Builder, Layout, Opaque, Parts, Storage};

/// Emits a closure's body, given its state and a tuple of its arguments.
type Body = dyn Fn(&mut Builder, &[Storage], Parts) -> Parts;

#[derive(Clone)]
pub(crate) struct Closure {
    body: Rc<Body>,
    /// The `mut` variables that it has taken by `move`. A copy of the closure has copies of these.
    state: Vec<(Layout, Storage)>,
}

impl Closure {
    pub(crate) fn new(
        builder: &Builder,
        state: Vec<(Layout, Storage)>,
        body: impl Fn(&mut Builder, &[Storage], Parts) -> Parts + 'static,
    ) -> Self {
        // A helper that calls a closure which calls that helper again does not recurse.
        let helpers = builder.helpers.clone();
        let body = move |builder: &mut Builder, state: &[Storage], arguments: Parts| {
            let callers = std::mem::replace(&mut builder.helpers, helpers.clone());
            let location = builder.location.clone();
            let result = body(builder, state, arguments);
            (builder.helpers, builder.location) = (callers, location);
            result
        };
        Self { body: Rc::new(body), state }
    }

    /// The closure that lives in `storage` or behind references from there, ready to be called any
    /// number of times. `result` is the layout of what it returns.
    pub(crate) fn at(builder: &mut Builder, storage: &Storage, result: Layout) -> Self {
        match storage.peek(builder) {
            Parts::Reference(target) => Self::at(builder, &target, result),
            parts => match parts.opaque::<Self>() {
                Some(closure) => closure.with_state_in_variables(builder),
                None => Self::new(builder, Vec::new(), move |builder, _, _| {
                    builder.invalid("a kernel cannot call a function that it has from the host");
                    builder.unspecified(&result)
                }),
            },
        }
    }

    /// [`at`](Self::at), for a closure that is passed by value.
    pub(crate) fn of(builder: &mut Builder, closure: Parts, result: Layout) -> Self {
        Self::at(builder, &Storage::Value(closure), result)
    }

    pub(crate) fn call(
        &self,
        builder: &mut Builder,
        arguments: impl IntoIterator<Item = Parts>,
    ) -> Parts {
        let state = Vec::from_iter(self.state.iter().map(|(_, storage)| storage.clone()));
        (self.body)(builder, &state, Parts::many(arguments))
    }

    fn with_state_in_variables(&self, builder: &mut Builder) -> Self {
        self.with_state(|layout, storage| storage.clone().writable(builder, layout))
    }

    fn with_state(&self, mut change: impl FnMut(&Layout, &Storage) -> Storage) -> Self {
        let state =
            self.state.iter().map(|(layout, storage)| (layout.clone(), change(layout, storage)));
        Self { body: self.body.clone(), state: state.collect() }
    }
}

impl Opaque for Closure {
    fn stored(self: Rc<Self>, builder: &mut Builder) -> Rc<dyn Opaque> {
        Rc::new(self.with_state_in_variables(builder))
    }

    fn loaded(self: Rc<Self>, builder: &mut Builder) -> Rc<dyn Opaque> {
        Rc::new(self.with_state(|_, storage| Storage::Value(storage.read(builder))))
    }
}
