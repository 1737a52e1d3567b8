//! Typed indices, and the tables they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// An index into a [`Table`].
pub trait Entity: Copy {
    /// The entity at this position.
    fn new(index: usize) -> Self;
    /// The position in its table.
    fn index(self) -> usize;
}

macro_rules! entities {
    ($($(#[$meta:meta])* $name:ident;)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl Entity for $name {
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

entities! {
    /// A parameter, or the result of a statement.
    Value;
    /// A thread's mutable slot, or a small array of them. It starts as zero.
    Variable;
    /// A `loop` or `block` that `break` can leave.
    Label;
    /// A function of a module.
    FunctionId;
}

/// One `V` for each entity `K`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table<K, V> {
    entries: Vec<V>,
    key: PhantomData<K>,
}

impl<K: Entity, V> Table<K, V> {
    /// Adds an entry and returns its key.
    pub fn push(&mut self, entry: V) -> K {
        self.entries.push(entry);
        K::new(self.entries.len() - 1)
    }

    /// The entry of `key`, if there is one.
    pub fn get(&self, key: K) -> Option<&V> {
        self.entries.get(key.index())
    }

    /// Keys and entries, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (K, &V)> {
        self.entries.iter().enumerate().map(|(index, entry)| (K::new(index), entry))
    }

    /// The entries, in order.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut()
    }

    /// A table with the same keys.
    pub fn map<U>(&self, entry: impl FnMut(&V) -> U) -> Table<K, U> {
        self.entries.iter().map(entry).collect()
    }
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), key: PhantomData }
    }
}

impl<K, V> FromIterator<V> for Table<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(entries: I) -> Self {
        Self { entries: entries.into_iter().collect(), key: PhantomData }
    }
}

impl<K: Entity, V> Index<K> for Table<K, V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        &self.entries[key.index()]
    }
}

impl<K: Entity, V> IndexMut<K> for Table<K, V> {
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.entries[key.index()]
    }
}
