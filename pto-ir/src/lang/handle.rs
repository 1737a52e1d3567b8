//! The traits of Rust's library that a user's struct may need of its fields.

use std::fmt;

use super::{
    AsyncSession, Ccu, CcuGroup, Event, Fifo, Gm, Group, Masked, Peer, Sym, Tile, Ub, View,
};

// Derives would ask the same of the types' parameters.
macro_rules! handles {
    ($($name:ident [$($generics:tt)*] [$($arguments:tt)*];)*) => {$(
        impl<$($generics)*> Clone for $name<$($arguments)*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($generics)*> Copy for $name<$($arguments)*> {}

        impl<$($generics)*> fmt::Debug for $name<$($arguments)*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($name))
            }
        }
    )*};
}

handles! {
    Gm [T] [T];
    Sym [T] [T];
    Ub [T] [T];
    Peer [T] [T];
    View [B] [B];
    Tile [T, const ROWS: usize, const COLS: usize, B] [T, ROWS, COLS, B];
    Fifo [T, const R: usize, const C: usize, const D: usize, const PR: usize, const PC: usize] [T, R, C, D, PR, PC];
    Masked [B, S] [B, S];
    Group [T] [T];
    CcuGroup [T] [T];
    AsyncSession [E] [E];
    Event [] [];
    Ccu [] [];
}
