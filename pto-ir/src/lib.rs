//! The IR of PTO for Rust: text form, verifier, chips, passes and the kernel vocabulary
