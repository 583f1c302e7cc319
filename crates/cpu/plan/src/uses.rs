//! Who uses each value of a function, and who would like to overwrite it.

use rustc_hash::FxHashSet;
use wootz_ir::{BinaryOp, Definition, Function, Node, Op, Value};

/// How far back from an update its reads of the same tensor are looked for.
const MOST_VISITED: usize = 200;

pub(crate) struct Uses {
    /// How many nodes use each value, where being a result counts as two.
    counts: Vec<usize>,
    last_user: Vec<usize>,
    /// The last node that would like to overwrite the value.
    updater: Vec<Option<usize>>,
    /// For each node.
    stencils: Vec<Option<Stencil>>,
}

/// An update of a slice that is computed from several other slices of the same tensor, and so cannot be
/// written as it is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stencil {
    /// It is stored first, and then copied into place.
    Partial,
    /// It leaves little but a border, so the whole tensor is made anew.
    Whole,
}

impl Uses {
    pub fn of(function: &Function) -> Self {
        let count = function.value_count();
        let stencils = function.nodes().iter().map(|node| stencil(function, node)).collect();
        let mut uses = Self {
            counts: vec![0; count],
            last_user: vec![usize::MAX; count],
            updater: vec![None; count],
            stencils,
        };
        for (position, node) in function.nodes().iter().enumerate() {
            for operand in &node.operands {
                uses.counts[operand.index()] += usize::from(uses.last_user[operand.index()] != position);
                uses.last_user[operand.index()] = position;
            }
            if uses.stencil(position) != Some(Stencil::Whole) {
                overwritten(node).into_iter().for_each(|(old, _)| uses.updater[old.index()] = Some(position));
            }
        }
        function.results().iter().for_each(|result| uses.counts[result.index()] += 2);
        uses
    }

    pub fn is_shared(&self, value: Value) -> bool {
        self.counts[value.index()] > 1
    }

    pub fn updater(&self, value: Value) -> Option<usize> {
        self.updater[value.index()]
    }

    pub fn stencil(&self, node: usize) -> Option<Stencil> {
        self.stencils[node]
    }

    fn only_user<'f>(&self, function: &'f Function, value: Value) -> Option<&'f Node> {
        function.nodes().get(self.last_user[value.index()]).filter(|_| !self.is_shared(value))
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
pub(crate) fn overwritten(node: &Node) -> Vec<(Value, Value)> {
    match &node.op {
        Op::DynamicUpdateSlice | Op::Scatter { .. } | Op::While { .. } => {
            node.operands.iter().copied().zip(node.results.iter().copied()).collect()
        }
        Op::Case { branches } => {
            let pair = |(index, &result): (usize, &Value)| {
                let parameter = branches.iter().find_map(|branch| updated_parameter(branch, index))?;
                Some((node.operands[1 + parameter], result))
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

fn stencil(function: &Function, node: &Node) -> Option<Stencil> {
    let (Op::DynamicUpdateSlice, &[tensor, update, ..]) = (&node.op, &node.operands[..]) else { return None };
    let (mut pending, mut seen, mut slices) = (vec![update], FxHashSet::default(), 0);
    while let Some(value) = pending.pop().filter(|_| seen.len() < MOST_VISITED && slices < 2) {
        match function.producer(value).filter(|_| seen.insert(value)) {
            Some(node) if matches!(node.op, Op::Slice(_) | Op::DynamicSlice { .. }) => {
                slices += usize::from(node.operands[0] == tensor);
            }
            Some(node) if node.op.is_elementwise() || matches!(node.op, Op::Reshape { .. }) => {
                pending.extend(&node.operands)
            }
            _ => {}
        }
    }
    let [whole, part] = [tensor, update].map(|value| function.ty(value).count());
    (slices >= 2).then_some(if part >= whole - whole / 4 { Stencil::Whole } else { Stencil::Partial })
}
