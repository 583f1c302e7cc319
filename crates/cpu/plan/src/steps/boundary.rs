//! How values cross into and out of a block.

use wootz_ir::{Function, Value};

use crate::buffers::Succession;

pub(crate) struct Boundary {
    /// For each parameter and result, whether it is in registers.
    pub parameters: Vec<bool>,
    pub results: Vec<bool>,
    /// Each is a parameter and a result that are one buffer. Other parameters are only read.
    pub aliases: Vec<Succession<usize>>,
    /// Whether those parameters must keep their values if a check or a host call fails.
    pub outlives_failure: bool,
    /// Whether they are a loop's state, whose buffers may rotate.
    pub is_loop_state: bool,
    /// Whether other threads write to other parts of them meanwhile, so that they must never be copied.
    pub is_shared: bool,
}

impl Boundary {
    pub fn new(parameters: Vec<bool>, results: Vec<bool>) -> Self {
        Self {
            parameters,
            results,
            aliases: Vec::new(),
            outlives_failure: false,
            is_loop_state: false,
            is_shared: false,
        }
    }

    pub fn in_memory(function: &Function) -> Self {
        Self::new(vec![false; function.parameters().len()], vec![false; function.results().len()])
    }

    /// Of the block's parameters, or of what is passed for them.
    pub fn register_parameters(&self, values: &[Value]) -> Vec<Value> {
        chosen(values, &self.parameters)
    }

    pub fn register_results(&self, values: &[Value]) -> Vec<Value> {
        chosen(values, &self.results)
    }
}

fn chosen(values: &[Value], flags: &[bool]) -> Vec<Value> {
    values.iter().zip(flags).filter_map(|(&value, &is_chosen)| is_chosen.then_some(value)).collect()
}
