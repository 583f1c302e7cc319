//! Who uses each value of a function, and who would like to overwrite it.

use wootz_ir::{BinaryOp, Definition, Function, Node, Op, Value};

use crate::buffers::Succession;

pub(crate) struct Uses {
    /// How many nodes use each value, where being a result counts as two.
    counts: Vec<usize>,
    last_users: Vec<usize>,
}

impl Uses {
    pub fn of(function: &Function) -> Self {
        let (mut counts, mut last_users) =
            (vec![0; function.value_count()], vec![usize::MAX; function.value_count()]);
        for (position, node) in function.nodes().iter().enumerate() {
            for operand in &node.operands {
                counts[operand.index()] += usize::from(last_users[operand.index()] != position);
                last_users[operand.index()] = position;
            }
        }
        function.results().iter().for_each(|result| counts[result.index()] += 2);
        Self { counts, last_users }
    }

    pub fn is_unused(&self, value: Value) -> bool {
        self.counts[value.index()] == 0
    }

    pub fn is_shared(&self, value: Value) -> bool {
        self.counts[value.index()] > 1
    }

    /// The position of the concatenation that has `value` as one part, if that is its only use.
    pub fn only_concatenation(&self, function: &Function, value: Value) -> Option<usize> {
        let user =
            self.only_user(function, value).filter(|user| matches!(user.op, Op::Concatenate { .. }))?;
        (user.operands.iter().filter(|&&part| part == value).count() == 1)
            .then(|| self.last_users[value.index()])
    }

    fn only_user<'f>(&self, function: &'f Function, value: Value) -> Option<&'f Node> {
        function.nodes().get(self.last_users[value.index()]).filter(|_| !self.is_shared(value))
    }

    /// Whether a value is only read as index vectors along `axis`, and so at fixed positions of that.
    pub fn is_index_vector(&self, function: &Function, value: Value, axis: usize) -> bool {
        self.only_user(function, value).is_some_and(|user| match &user.op {
            Op::Gather { axes, .. } | Op::Scatter { axes, .. } => {
                axes.index_vector == axis && user.operands[user.results.len()] == value
            }
            _ => false,
        })
    }

    pub fn is_product_in_a_sum(&self, function: &Function, node: &Node) -> bool {
        let is_sum = |user: &Node| matches!(user.op, Op::Binary(BinaryOp::Add | BinaryOp::Subtract));
        node.op == Op::Binary(BinaryOp::Multiply)
            && self.only_user(function, node.results[0]).is_some_and(is_sum)
    }

    pub fn only_transpose(&self, function: &Function, value: Value) -> Option<Value> {
        let user = self.only_user(function, value)?;
        matches!(user.op, Op::Transpose { .. }).then(|| user.results[0])
    }
}

/// The operands that a node would like to overwrite, each with the result that would take its place.
pub(crate) fn overwritten(node: &Node) -> Vec<Succession<Value>> {
    match &node.op {
        Op::DynamicUpdateSlice | Op::Scatter { .. } | Op::While { .. } => {
            Succession::pairs(&node.operands, &node.results)
        }
        Op::Case { branches } => {
            let pair = |(index, &result): (usize, &Value)| {
                let parameter = branches.iter().find_map(|branch| updated_parameter(branch, index))?;
                Some(Succession { old: node.operands[1 + parameter], new: result })
            };
            node.results.iter().enumerate().filter_map(pair).collect()
        }
        _ => Vec::new(),
    }
}

/// The parameter that a result of `function` is, after any updates that could be in place.
pub(crate) fn updated_parameter(function: &Function, result: usize) -> Option<usize> {
    let mut value = function.results()[result];
    loop {
        let (node, index) = match function.definition(value) {
            Definition::Parameter(parameter) => return Some(parameter),
            Definition::Result { node, index } => (&function.nodes()[node], index),
        };
        value = node.operands[match &node.op {
            Op::DynamicUpdateSlice
            | Op::Scatter { .. }
            | Op::While { .. }
            | Op::Reshape { .. }
            | Op::Barrier => index,
            Op::Case { branches } => {
                1 + branches.iter().find_map(|branch| updated_parameter(branch, index))?
            }
            _ => return None,
        }];
    }
}
