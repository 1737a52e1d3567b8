//! Programs that were written against each release, and that every later one must run alike.
//!
//! A release's folder is never edited: `.ci/run` checks its `SHA256SUMS`. So the formatter and the
//! lints leave it alone. A new release adds a folder.

#[rustfmt::skip]
#[allow(warnings, clippy::all, clippy::pedantic, clippy::restriction)]
mod v3d45c35;
