//! Copies of a function in which some nodes give way to others.

use rustc_hash::FxHashMap;
use wootz_ir::{Builder, Computation, Function, Node, Result, Tensor, Value};

/// A copy of `function`, in which `replace` may give a function to stand for a node. That takes the node's operands.
pub(super) fn rewritten(
    function: &Computation,
    mut replace: impl FnMut(&Node) -> Result<Option<Computation>>,
) -> Result<Computation> {
    let replacements = function.nodes().iter().map(&mut replace).collect::<Result<Vec<_>>>()?;
    if replacements.iter().all(Option::is_none) {
        return Ok(function.clone());
    }
    let mut replacements = replacements.into_iter();
    Builder::try_function(function.name(), &function.types(function.parameters()), |builder, parameters| {
        function.replay(parameters.iter().copied(), |node, operands| {
            builder.set_location(node.location.clone());
            match replacements.next().flatten() {
                Some(replacement) => builder.expand(&replacement, operands),
                None => builder.apply_many(node.op.clone(), operands),
            }
        })
    })
}

/// A function of the operands of `node`, for [`rewritten`] to put in its place.
pub(super) fn standing_for(
    function: &Function,
    node: &Node,
    body: impl for<'b> FnOnce(&'b Builder, &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>,
) -> Result<Computation> {
    Builder::try_function("node", &function.types(&node.operands), |builder, operands| {
        builder.set_location(node.location.clone());
        body(builder, operands)
    })
}

/// `node` alone, with each of its functions replaced. `None` if none of them changes.
pub(super) fn with_functions(
    function: &Function,
    node: &Node,
    replace: impl FnMut(&Computation) -> Result<Computation>,
) -> Result<Option<Computation>> {
    let op = node.op.map_computations(replace)?;
    (op != node.op).then(|| standing_for(function, node, |builder, x| builder.apply_many(op, x))).transpose()
}

/// Nodes that go together, though others lie between them.
pub(super) struct Region {
    /// Their positions, and those of the later nodes that have to wait for them.
    pub members: Vec<usize>,
    pub waiting: Vec<usize>,
    /// What they take from the nodes that do not wait, and what they leave for others.
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
}

impl Region {
    /// `function`, in which `replace` makes the region's results from its operands.
    pub fn replaced(
        &self,
        function: &Function,
        replace: impl for<'b> FnOnce(&'b Builder, &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>,
    ) -> Result<Computation> {
        Builder::try_function(
            function.name(),
            &function.types(function.parameters()),
            |builder, parameters| {
                let mut copies = FxHashMap::from_iter(
                    function.parameters().iter().copied().zip(parameters.iter().copied()),
                );
                let is_early = |position: &usize| {
                    self.members.binary_search(position).or(self.waiting.binary_search(position)).is_err()
                };
                copy(builder, function, (0..function.nodes().len()).filter(is_early), &mut copies)?;
                builder.set_location(function.nodes()[self.members[0]].location.clone());
                let operands = Vec::from_iter(self.operands.iter().map(|operand| copies[operand]));
                copies.extend(self.results.iter().copied().zip(replace(builder, &operands)?));
                copy(builder, function, self.waiting.iter().copied(), &mut copies)?;
                Ok(function.results().iter().map(|result| copies[result]).collect())
            },
        )
    }
}

/// Copies the nodes at some positions, and adds their results to `copies`, which has their operands.
pub(super) fn copy<'b>(
    builder: &'b Builder,
    function: &Function,
    positions: impl IntoIterator<Item = usize>,
    copies: &mut FxHashMap<Value, Tensor<'b>>,
) -> Result<()> {
    for node in positions.into_iter().map(|position| &function.nodes()[position]) {
        builder.set_location(node.location.clone());
        let operands = Vec::from_iter(node.operands.iter().map(|operand| copies[operand]));
        copies.extend(node.results.iter().copied().zip(builder.apply_many(node.op.clone(), &operands)?));
    }
    Ok(())
}
