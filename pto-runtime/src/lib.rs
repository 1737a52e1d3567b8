//! Write tile communication kernels in Rust and run them on simulated cards
