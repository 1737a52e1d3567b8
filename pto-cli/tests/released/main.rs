//! Command lines that worked with each release, and that must work with every later one.
//!
//! A release's folder is never edited: `.ci/run` checks its `SHA256SUMS`. So the formatter and the
//! lints leave it alone. A new release adds a folder.

#[rustfmt::skip]
#[allow(warnings, clippy::all, clippy::pedantic, clippy::restriction)]
mod v3d45c35;
