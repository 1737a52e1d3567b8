//! Attribute macros that turn a PTO kernel into Rust that builds its IR
