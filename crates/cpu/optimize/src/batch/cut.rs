//! Copies nodes with their row axis cut down to one band.

use rustc_hash::FxHashMap;
use wootz_ir::analysis::{Masking, RowAxes, RowAxis};
use wootz_ir::{
    Builder, Computation, ElementType, Function, Node, Op, Result, SliceAxis, Tensor, TensorType, Value,
    index_type,
};

pub(super) struct Cutter<'a> {
    pub axes: &'a mut RowAxes,
    pub height: usize,
    done: FxHashMap<(Computation, Vec<Option<usize>>), Computation>,
}

impl<'a> Cutter<'a> {
    pub fn new(axes: &'a mut RowAxes, height: usize) -> Self {
        Self { axes, height, done: FxHashMap::default() }
    }

    /// `row` is the number of the first of some neighbours, or a vector of the numbers of any rows.
    pub fn band<'b>(&self, x: Tensor<'b>, axis: usize, row: Tensor<'b>) -> Tensor<'b> {
        // No core op moves complex numbers, but any moves their parts.
        if x.element().is_complex() {
            return self.band(x.bitcast(x.element().real()), axis, row).bitcast(x.element());
        }
        if row.rank() == 0 { x.read_range(axis, row, self.height) } else { x.take(axis, row) }
    }

    /// `operands` are cut already.
    pub fn node<'b>(
        &mut self,
        function: &Function,
        node: &Node,
        axis: &RowAxis,
        operands: &[Tensor<'b>],
        row: Tensor<'b>,
    ) -> Result<Vec<Tensor<'b>>> {
        let (builder, height, mut op) = (row.builder(), self.height, node.op.clone());
        builder.set_location(node.location.clone());
        if op.is_control_flow() {
            let op = self.control_flow(function, node, axis)?;
            return builder.apply_many(op, &[operands, &[row]].concat());
        }
        let Some(&Some(along)) = axis.results.first() else { return builder.apply_many(op, operands) };
        match &mut op {
            Op::Constant(_) => return Ok(vec![self.band(builder.apply(op, &[]), along, row)]),
            Op::Iota { ty, axis } => {
                let extent = std::mem::replace(&mut ty.dims[along], height);
                if *axis == along {
                    // Narrow lanes are quicker, and an integer wraps to the same value before the sum as after it.
                    let row =
                        row.convert(if ty.element.is_integer() { ty.element } else { index_type(extent) });
                    let within = match row.rank() {
                        0 if height == 1 => row.splat(&ty.dims),
                        0 => row.splat(&ty.dims) + builder.iota(row.element(), &ty.dims, along),
                        _ => row.broadcast(&ty.dims, &[along]),
                    };
                    return Ok(vec![within.convert(ty.element)]);
                }
            }
            Op::Broadcast { dims, .. } | Op::Reshape { dims } | Op::DynamicSlice { sizes: dims } => {
                dims[along] = height
            }
            Op::Slice(axes) => axes[along] = SliceAxis { start: 0, limit: height, stride: 1 },
            Op::Gather { slice_sizes, .. } => axis.operands[0]
                .into_iter()
                .for_each(|source| slice_sizes[source] = slice_sizes[source].min(height)),
            _ => {}
        }
        builder.apply_many(op, operands)
    }

    /// The op with functions that take the row's number last.
    fn control_flow(&mut self, function: &Function, node: &Node, axis: &RowAxis) -> Result<Op> {
        let masking = self.axes.masking(function, node);
        let [mut condition, mut body] = [None; 2];
        if let Op::While { condition: tested, body: repeated } = &node.op {
            (condition, body) = (Some(tested), Some(repeated));
        }
        let mut is_one_element = false;
        node.op.map_computations(|region| {
            let is_condition = condition.take().is_some();
            let given = &axis.operands[axis.operands.len() - region.parameters().len()..];
            let boundary = region
                .parameters()
                .iter()
                .zip(given)
                .chain(region.results().iter().zip(&axis.results).filter(|_| !is_condition));
            let seeds = Vec::from_iter(boundary.filter_map(|(&value, &axis)| Some((value, axis?))));
            let inside = self.axes.inside(region, masking.as_ref().filter(|_| is_condition), &seeds);
            let mut results = region.results();
            match &masking {
                Some(Masking { any, .. }) if is_condition => {
                    let predicate = region.nodes()[*any].operands[0];
                    is_one_element = self.height == 1
                        && inside[predicate.index()].is_some()
                        && region.ty(predicate).count() == axis.extent;
                }
                // The loop of a lone element runs only while that element goes on, so nothing needs masking.
                Some(Masking { next, .. }) if is_one_element && body.is_some() => results = next,
                _ => {}
            }
            self.function(region, inside, results, axis.extent)
        })
    }

    /// `inside` has the row axis of each value.
    fn function(
        &mut self,
        old: &Computation,
        inside: Vec<Option<usize>>,
        results: &[Value],
        extent: usize,
    ) -> Result<Computation> {
        let (key, is_plain) = ((old.clone(), inside), results == old.results());
        if let Some(new) = self.done.get(&key).filter(|_| is_plain) {
            return Ok(new.clone());
        }
        let (_, inside) = &key;
        let axes = |values: &[Value]| Vec::from_iter(values.iter().map(|value| inside[value.index()]));
        let mut types = old.types(old.parameters());
        for (ty, axis) in types.iter_mut().zip(axes(old.parameters())) {
            axis.into_iter().for_each(|axis| ty.dims[axis] = self.height);
        }
        types.push(TensorType::scalar(ElementType::I64));
        let new = Builder::try_function(old.name(), &types, |_, parameters| {
            old.replay_for(results, parameters.iter().copied(), |node, operands| {
                let axis = RowAxis { extent, operands: axes(&node.operands), results: axes(&node.results) };
                self.node(old, node, &axis, operands, parameters[parameters.len() - 1])
            })
        })?;
        if is_plain {
            self.done.insert(key, new.clone());
        }
        Ok(new)
    }
}
