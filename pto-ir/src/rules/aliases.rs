//! Which values may be the same tile.

use crate::ir::{Entity, Function, Operand, Operation, StatementKind, Type, Value};

/// Tiles that pass through one variable form a class, as a pair of swapped buffers does. So do a tile and its aliases.
pub struct Aliases {
    /// A forest over the values and then the variables, with one tree for each class. Once it is
    /// built, each parent is a root.
    parents: Vec<usize>,
}

impl Aliases {
    /// The classes of a function's tiles.
    pub fn new(function: &Function) -> Self {
        let values = function.values.iter().len();
        let mut this = Self { parents: (0..values + function.variables.iter().len()).collect() };
        function.body.walk(&mut |statement| {
            if let StatementKind::Get { result: value, variable, .. }
            | StatementKind::Set { value: Operand::Value(value), variable, .. } = statement.kind
                && matches!(function.values[value].ty, Type::Tile(_))
            {
                let root = this.root(value.index());
                this.parents[root] = this.root(values + variable.index());
            }
            if let StatementKind::Operation(Operation {
                opcode, operands, result: Some(alias), ..
            }) = &statement.kind
                && let Some(whole) =
                    operands.first().and_then(|it| it.value()).filter(|_| opcode.makes_alias())
            {
                let root = this.root(alias.index());
                this.parents[root] = this.root(whole.index());
            }
        });
        Self { parents: (0..this.parents.len()).map(|node| this.root(node)).collect() }
    }

    /// Shortens the path on its way.
    fn root(&mut self, mut node: usize) -> usize {
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }

    /// The number of the class that a tile is in.
    pub fn class(&self, tile: Value) -> usize {
        self.parents[tile.index()]
    }
}
