//! The part of a function that some values depend on.

use wootz_ir::{Builder, Function, Result, Value, Values};

pub(crate) struct Dependencies<'f> {
    function: &'f Function,
    values: Vec<bool>,
    nodes: Vec<bool>,
}

impl<'f> Dependencies<'f> {
    /// What `wanted` needs, and if `with_effects`, what the checks and host calls need too.
    pub fn new(function: &'f Function, wanted: &[Value], with_effects: bool) -> Self {
        let mut values = vec![false; function.value_count()];
        let mut nodes = vec![false; function.nodes().len()];
        wanted.iter().for_each(|value| values[value.index()] = true);
        for (node, is_needed) in function.nodes().iter().zip(&mut nodes).rev() {
            *is_needed = node.results.iter().any(|result| values[result.index()])
                || with_effects && node.op.has_effects();
            node.operands.iter().for_each(|operand| values[operand.index()] |= *is_needed);
        }
        Self { function, values, nodes }
    }

    pub fn needs_parameter(&self, position: usize) -> bool {
        self.values[self.function.parameters()[position].index()]
    }

    /// Copies the nodes into `builder`, given a value for each parameter that they need. Gives the copies
    /// of `wanted`.
    pub fn copy(
        &self,
        builder: &Builder,
        parameters: &[Option<Value>],
        wanted: &[Value],
    ) -> Result<Vec<Value>> {
        let mut copies = vec![None; self.values.len()];
        self.function.parameters().iter().zip(parameters).for_each(|(old, &new)| copies[old.index()] = new);
        let copied = |copies: &[Option<Value>], values: &[Value]| -> Values {
            values.iter().map(|value| copies[value.index()].expect("what is needed is copied")).collect()
        };
        for (node, _) in self.function.nodes().iter().zip(&self.nodes).filter(|pair| *pair.1) {
            builder.set_location(node.location.clone());
            let results = builder.push(node.op.clone(), &copied(&copies, &node.operands))?;
            node.results.iter().zip(results).for_each(|(old, new)| copies[old.index()] = Some(new));
        }
        builder.set_location(None);
        Ok(copied(&copies, wanted).into_vec())
    }
}
