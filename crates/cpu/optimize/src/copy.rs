//! What passes share in copying a function into a builder.

use wootz_ir::{Builder, Function, Node, Result, TensorType, Value, Values};

/// The new value that stands for each value of the function being copied.
pub struct Copies {
    new: Vec<Option<Value>>,
}

impl Copies {
    pub fn new(function: &Function) -> Self {
        Self { new: vec![None; function.value_count()] }
    }

    pub fn with_arguments(function: &Function, arguments: &[Value]) -> Self {
        let mut copies = Self::new(function);
        copies.set(function.parameters(), arguments);
        copies
    }

    pub fn get(&self, old: &[Value]) -> Values {
        old.iter().map(|value| self.new[value.index()].expect("operands are copied first")).collect()
    }

    pub fn set(&mut self, old: &[Value], new: &[Value]) {
        old.iter().zip(new).for_each(|(old, &new)| self.new[old.index()] = Some(new));
    }

    /// Adds `node`, as it is, to `builder`.
    pub fn copy(&mut self, builder: &Builder, node: &Node) -> Result<()> {
        builder.set_location(node.location.clone());
        self.set(&node.results, &builder.push(node.op.clone(), &self.get(&node.operands))?);
        Ok(())
    }
}

/// Declares a parameter of each type.
pub fn declare(builder: &Builder, types: &[TensorType]) -> Vec<Value> {
    types.iter().map(|ty| builder.parameter(ty.clone()).value()).collect()
}
