//! Users' types, closures and iterators. Inputs differ by lane, so lanes diverge.

mod closures;
mod enums;
mod iterators;
mod library;
mod limits;
mod names;
mod pipelines;
mod printing;
mod records;
mod structs;
