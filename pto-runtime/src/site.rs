//! Lines of the user's source, in a form that is cheap to keep.

use std::hash::{Hash, Hasher};

use pto_ir::Location;

/// Where the user's host code made a call.
pub(crate) type CallSite = &'static std::panic::Location<'static>;

#[derive(Clone, Copy)]
pub(crate) enum Site {
    Kernel(&'static Location),
    Host(CallSite),
}

impl Site {
    pub(crate) fn location(self) -> Location {
        match self {
            Self::Kernel(location) => location.clone(),
            Self::Host(site) => Location::of_host(site),
        }
    }
}

impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Kernel(a), Self::Kernel(b)) => std::ptr::eq(a, b),
            (Self::Host(a), Self::Host(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Site {}

impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match *self {
            Self::Kernel(location) => std::ptr::hash(location, state),
            Self::Host(site) => site.line().hash(state),
        }
    }
}
