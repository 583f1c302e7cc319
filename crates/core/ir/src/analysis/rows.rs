//! Which rows of its operands an op reads for some rows of its results.
//!
//! Each op says which of its axes go through it untouched. Joining those answers sorts all the axes of a function
//! into classes, and a class that no op mixes runs through the whole function. So a loop has an answer too:
//!
//! ```text
//! while i < n:                        x and y: rows on axis 0
//!     x = tanh(x @ w) + y             w and i: needed whole, by every row
//! ```

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::masking::{Masking, reduction_by};
use crate::{
    BinaryOp, Computation, Function, IndexingAxes, Node, Op, PadAxis, Value, WindowAxis, matching_runs,
};

/// An axis along which a node can be cut: any rows of its results need only the same rows of its operands.
///
/// It is given for each operand and result. One without it is needed whole, or is the same for all rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowAxis {
    pub extent: usize,
    pub operands: Vec<Option<usize>>,
    pub results: Vec<Option<usize>>,
}

/// Answers for nodes, and remembers what it has found of the functions that they run.
#[derive(Default)]
pub struct RowAxes {
    /// By the function, and the position of an `any` that does not count as mixing.
    known: FxHashMap<(Computation, Option<usize>), Rc<Classes>>,
    need_the_host: FxHashMap<Computation, bool>,
}

impl RowAxes {
    /// All of a node's row axes. Ops that are not core ops may have more than they tell.
    pub fn of(&mut self, function: &Function, node: &Node) -> Vec<RowAxis> {
        match &node.op {
            op if self.needs_the_host(op) || matches!(op, Op::Batch(_)) => Vec::new(),
            op if op.is_control_flow() => self.of_control_flow(function, node),
            _ if node.operands.iter().chain(&node.results).any(|&value| function.ty(value).count() == 0) => {
                Vec::new()
            }
            Op::Barrier => {
                let pair = |(index, &value): (usize, &Value)| {
                    let only = move |axis| {
                        Vec::from_iter((0..node.results.len()).map(|i| (i == index).then_some(axis)))
                    };
                    let dims = function.ty(value).dims.iter().enumerate();
                    dims.map(move |(axis, &extent)| RowAxis {
                        extent,
                        operands: only(axis),
                        results: only(axis),
                    })
                };
                node.results.iter().enumerate().flat_map(pair).collect()
            }
            _ => {
                let dims = node.results.first().map_or(&[][..], |&result| &function.ty(result).dims);
                let along = |(axis, &extent): (usize, &usize)| {
                    let operands = operand_axes(function, node, axis)?;
                    Some(RowAxis { extent, operands, results: vec![Some(axis); node.results.len()] })
                };
                dims.iter().enumerate().filter_map(along).collect()
            }
        }
    }

    /// Whether an op is or holds a call of the host, which must happen once, and in order.
    pub fn needs_the_host(&mut self, op: &Op) -> bool {
        let mut holds_one = |function: &Computation| {
            self.need_the_host.get(function).copied().unwrap_or_else(|| {
                let found = function.nodes().iter().any(|node| self.needs_the_host(&node.op));
                *self.need_the_host.entry(function.clone()).or_insert(found)
            })
        };
        op.is_host_call()
            || matches!(op, Op::Collective(_))
            || op.computations().into_iter().any(&mut holds_one)
    }

    /// How `node` masks its rows, if it is a loop in which some of them can stop before the others.
    pub fn masking(&self, function: &Function, node: &Node) -> Option<Masking> {
        let Op::While { condition, body } = &node.op else { return None };
        let masking = Masking::of(condition, body)?;
        // A trip that changes no row must do nothing else either.
        let is_unseen = |&slot: &usize| function.use_counts()[node.results[slot].index()] == 0;
        (masking.unmasked.iter().all(is_unseen) && !body.has_effects()).then_some(masking)
    }

    /// The row axis of each value of a function that control flow runs, given those of some parameters and results.
    pub fn inside(
        &mut self,
        function: &Computation,
        masking: Option<&Masking>,
        seeds: &[(Value, usize)],
    ) -> Vec<Option<usize>> {
        let classes = self.classes(function, masking);
        let class = |value: Value, axis| classes.class(Slot { tensor: value.index(), axis });
        let wanted = FxHashSet::from_iter(seeds.iter().map(|&(value, axis)| class(value, axis)));
        let axis = |value| (0..function.ty(value).rank()).find(|&axis| wanted.contains(&class(value, axis)));
        function.values().map(axis).collect()
    }

    fn classes(&mut self, function: &Computation, masking: Option<&Masking>) -> Rc<Classes> {
        let key = (function.clone(), masking.map(|masking| masking.any));
        if let Some(classes) = self.known.get(&key) {
            return classes.clone();
        }
        let mut classes = Classes::new(function.values().map(|value| function.ty(value).rank()));
        // That all rows pass a check is that each does.
        let uses = function.use_counts();
        let checks = function.nodes().iter().filter(|node| matches!(node.op, Op::Check { .. }));
        let checked = checks.map(|check| check.operands[0]).filter(|&verdict| uses[verdict.index()] == 1);
        let verdicts = FxHashSet::from_iter(
            checked.filter_map(|verdict| reduction_by(function, verdict, BinaryOp::And)),
        );
        let is_counted = |(position, _): &(usize, _)| masking.is_none_or(|masking| masking.any != *position);
        for (position, node) in function.nodes().iter().enumerate().filter(is_counted) {
            let values = Vec::from_iter(node.operands.iter().chain(&node.results).map(|value| value.index()));
            let mut passed = FxHashSet::default();
            if verdicts.contains(&position) {
                // Only one axis, since nothing later would show that two are the same.
                let dims = &function.ty(node.operands[0]).dims;
                passed.extend((0..dims.len()).max_by_key(|&axis| dims[axis]).map(|axis| (0, axis)));
            }
            for axis in self.of(function, node) {
                let axes = axis.operands.iter().chain(&axis.results).enumerate();
                let slots = Vec::from_iter(axes.filter_map(|(position, axis)| Some((position, (*axis)?))));
                classes.join(slots.iter().map(|&(position, axis)| Slot { tensor: values[position], axis }));
                passed.extend(slots);
            }
            for (position, &tensor) in values.iter().enumerate() {
                let mixed = (0..classes.rank(tensor)).filter(|&axis| !passed.contains(&(position, axis)));
                mixed.for_each(|axis| classes.mix(Slot { tensor, axis }));
            }
        }
        self.known.entry(key).or_insert(Rc::new(classes)).clone()
    }

    fn of_control_flow(&mut self, function: &Function, node: &Node) -> Vec<RowAxis> {
        let types =
            Vec::from_iter(node.operands.iter().chain(&node.results).map(|&value| function.ty(value)));
        let (first_result, mut outer) = (node.operands.len(), Classes::new(types.iter().map(|ty| ty.rank())));
        // A loop's condition comes first.
        let mut masking = self.masking(function, node);
        for region in node.op.computations() {
            let (inner, mut firsts) = (self.classes(region, masking.take().as_ref()), FxHashMap::default());
            // A condition's result is a scalar, and so ties nothing to the loop's first.
            let parameters = region.parameters().iter().zip(first_result - region.parameters().len()..);
            for (&value, tensor) in parameters.chain(region.results().iter().zip(first_result..)) {
                for axis in 0..region.ty(value).rank() {
                    let (slot, class) =
                        (Slot { tensor, axis }, inner.class(Slot { tensor: value.index(), axis }));
                    outer.join([*firsts.entry(class).or_insert(slot), slot]);
                    if inner.is_mixed[class] {
                        outer.mix(slot);
                    }
                }
            }
        }
        for state in (0..node.results.len()).filter(|_| matches!(node.op, Op::While { .. })) {
            for axis in 0..types[state].rank() {
                outer.join([state, first_result + state].map(|tensor| Slot { tensor, axis }));
            }
        }

        let mut found = std::collections::BTreeMap::new();
        for (tensor, ty) in types.iter().enumerate() {
            for (axis, &extent) in ty.dims.iter().enumerate() {
                let slot = Slot { tensor, axis };
                let (_, axes) =
                    found.entry(outer.class(slot)).or_insert_with(|| (extent, vec![None; types.len()]));
                // A tensor with the axis twice pairs each row with every other.
                if axes[tensor].replace(axis).is_some() {
                    outer.mix(slot);
                }
            }
        }
        let unmixed = found.into_iter().filter(|&(class, _)| !outer.is_mixed[class]);
        let split = |(_, (extent, mut operands)): (usize, (usize, Vec<_>))| RowAxis {
            extent,
            results: operands.split_off(first_result),
            operands,
        };
        unmixed.map(split).collect()
    }
}

/// The axis of each operand that `axis` of the results runs along, unless the op mixes that axis.
fn operand_axes(function: &Function, node: &Node, axis: usize) -> Option<Vec<Option<usize>>> {
    let dims = |operand: usize| &function.ty(node.operands[operand]).dims;
    let (result, count) = (&function.ty(node.results[0]).dims, node.operands.len());
    // Scalar operands are starts, paddings and initial values.
    let all =
        |source: usize| Some(Vec::from_iter((0..count).map(|at| (!dims(at).is_empty()).then_some(source))));
    let same_if = |is_untouched: bool| all(axis).filter(|_| is_untouched);
    match &node.op {
        Op::Constant(_) | Op::Iota { .. } => Some(Vec::new()),
        op if op.is_elementwise() => all(axis),
        op if op.is_linear_algebra() => same_if(axis + 2 < dims(0).len()),
        Op::Bitcast(_) | Op::Slice(_) | Op::DynamicSlice { .. } => {
            same_if(dims(0).get(axis) == Some(&result[axis]))
        }
        Op::DynamicUpdateSlice => same_if(dims(1)[axis] == result[axis]),
        Op::Pad(axes) => same_if(axes[axis] == PadAxis::default()),
        Op::ReduceWindow { window, .. } => same_if(window[axis] == WindowAxis::UNIT),
        Op::Reverse { axes } => same_if(!axes.contains(&axis)),
        Op::Concatenate { axis: along } | Op::Scan { axis: along, .. } | Op::Sort { axis: along, .. } => {
            same_if(axis != *along)
        }
        Op::Dft { axis: along, .. } => same_if(axis != *along && axis + 1 < result.len()),
        Op::TopK { .. } => same_if(axis + 1 < result.len()),
        Op::Transpose { permutation } => all(permutation[axis]),
        Op::Reduce { axes, .. } => all((0..).filter(|source| !axes.contains(source)).nth(axis)?),
        Op::Broadcast { axes, .. } => Some(vec![
            axes.iter().position(|&to| to == axis).filter(|&source| dims(0)[source] == result[axis]),
        ]),
        Op::Reshape { .. } => {
            let (from, _) =
                matching_runs(dims(0), result).into_iter().find(|(_, to)| *to == (axis..axis + 1))?;
            all(from.start).filter(|_| from.len() == 1)
        }
        Op::Dot { axes, .. } => {
            let Some(free) = axis.checked_sub(axes.lhs_batch.len()) else {
                return Some(vec![Some(axes.lhs_batch[axis]), Some(axes.rhs_batch[axis])]);
            };
            let is_free =
                |a: &usize, batch: &[usize], summed: &[usize]| !batch.contains(a) && !summed.contains(a);
            let lhs = (0..dims(0).len()).filter(|a| is_free(a, &axes.lhs_batch, &axes.lhs_contracted));
            let rhs = (0..dims(1).len()).filter(|a| is_free(a, &axes.rhs_batch, &axes.rhs_contracted));
            lhs.map(|a| vec![Some(a), None]).chain(rhs.map(|a| vec![None, Some(a)])).nth(free)
        }
        Op::Convolution(convolution) => (axis == convolution.output.batch && convolution.batch_groups == 1)
            .then(|| vec![Some(convolution.input.batch), None]),
        Op::Gather { axes, .. } => {
            let [tensor, indices] = indexed_axes(axes, dims(0), result, axis)?;
            Some(vec![tensor, indices])
        }
        Op::Scatter { axes, .. } => (0..dims(count - 1).len()).find_map(|update| {
            let [tensor, indices] = indexed_axes(axes, result, dims(count - 1), update)?;
            let each = |axis| vec![axis; node.results.len()];
            (tensor == Some(axis)).then(|| [each(tensor), vec![indices], each(Some(update))].concat())
        }),
        _ => None,
    }
}

/// The axes of the tensor and of the indices that `axis` of a gather's or a scatter's `windows` runs along.
fn indexed_axes(
    axes: &IndexingAxes,
    tensor: &[usize],
    windows: &[usize],
    axis: usize,
) -> Option<[Option<usize>; 2]> {
    if let Some(position) = axes.window.iter().position(|&window| window == axis) {
        let source = axes.spanned(tensor.len()).nth(position)?;
        return (tensor[source] == windows[axis] && !axes.indexed.contains(&source))
            .then_some([Some(source), None]);
    }
    let point = (0..axis).filter(|earlier| !axes.window.contains(earlier)).count();
    let source = point + usize::from(point >= axes.index_vector);
    let batch = axes.indices_batch.iter().position(|&batch| batch == source);
    Some([batch.map(|position| axes.operand_batch[position]), Some(source)])
}

/// One axis of one of a list of tensors.
#[derive(Clone, Copy)]
struct Slot {
    tensor: usize,
    axis: usize,
}

/// Slots in disjoint sets, each of which goes by the number of one member.
struct Classes {
    /// The number of each tensor's first slot, and last the count.
    firsts: Vec<usize>,
    parents: Vec<std::cell::Cell<usize>>,
    /// By class: whether some op reads one row of it to make another.
    is_mixed: Vec<bool>,
}

impl Classes {
    fn new(ranks: impl Iterator<Item = usize>) -> Self {
        let mut firsts = vec![0];
        ranks.for_each(|rank| firsts.push(firsts[firsts.len() - 1] + rank));
        let count = firsts[firsts.len() - 1];
        Self { firsts, parents: (0..count).map(Into::into).collect(), is_mixed: vec![false; count] }
    }

    fn rank(&self, tensor: usize) -> usize {
        self.firsts[tensor + 1] - self.firsts[tensor]
    }

    fn class(&self, slot: Slot) -> usize {
        let mut member = self.firsts[slot.tensor] + slot.axis;
        while self.parents[member].get() != member {
            let grandparent = self.parents[self.parents[member].get()].get();
            self.parents[member].set(grandparent);
            member = grandparent;
        }
        member
    }

    fn join(&mut self, slots: impl IntoIterator<Item = Slot>) {
        let classes = Vec::from_iter(slots.into_iter().map(|slot| self.class(slot)));
        let Some(&kept) = classes.iter().min() else { return };
        for class in classes {
            self.parents[class].set(kept);
            self.is_mixed[kept] |= self.is_mixed[class];
        }
    }

    fn mix(&mut self, slot: Slot) {
        let class = self.class(slot);
        self.is_mixed[class] = true;
    }
}
