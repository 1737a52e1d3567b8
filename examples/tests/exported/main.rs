//! Exports, built by the tools that they are written for, and run on the CPU. A missing tool is a failure.

mod ascend;
mod divergence;
mod examples;
mod export;
mod messages;
mod replay;
mod scalars;
mod shmem;
