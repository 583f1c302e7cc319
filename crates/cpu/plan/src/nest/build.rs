//! Builds the loop nest of a group.

use rustc_hash::FxHashSet;
use wootz_ir::{Computation, ElementType, IndexingAxes, Literal, Node, Op, PadAxis, UnaryOp, Value};

use super::element::Elements;
use crate::expr::Term;
use crate::fusion::{Piece, Space, Work};
use crate::lowering::{Lowered, Lowering, Reducer, identities};
use crate::{
    Atom, AxisRole, Combine, Expr, ExprId, Exprs, Index, Nest, Output, Reduction, ScalarOp, Storage, Store,
};

/// Each round of splitting axes builds the nest again.
const MOST_SPLITS: usize = 6;

impl Nest {
    pub(crate) fn of(
        lowered: &Lowered,
        pieces: &[Piece],
        space: &Space,
        transient: &FxHashSet<Value>,
    ) -> Self {
        let axes = space.axes.iter().map(|axis| (axis.extent, axis.role.unwrap_or(AxisRole::Parallel)));
        let (mut extents, mut roles): (Vec<_>, Vec<_>) = axes.unzip();
        if extents.is_empty() {
            (extents, roles) = (vec![1], vec![AxisRole::Parallel]);
        }
        let most_axes = extents.len() + MOST_SPLITS;
        loop {
            let elements = Elements::new(lowered, extents.clone());
            let mut builder =
                NestBuilder { elements, guard: None, stores: Vec::new(), reductions: Vec::new() };
            pieces.iter().for_each(|&piece| builder.piece(piece, transient));
            if let &[only] = pieces
                && only.is_update(lowered)
            {
                builder.skip_if_idle(lowered.storage(lowered.node(only.node).operands[0]));
            }
            let NestBuilder { elements, guard, stores, reductions } = builder;
            let mut nest = Self { exprs: elements.exprs, roles: roles.clone(), guard, stores, reductions };
            let Some((axis, inner)) = useful_split(&nest).filter(|_| extents.len() < most_axes) else {
                nest.merge_axes(|_| true);
                return nest;
            };
            extents.splice(axis..=axis, [extents[axis] / inner, inner]);
            roles.insert(axis, roles[axis]);
        }
    }

    /// The nest that combines the partial results that `reduction` left in its outputs, `count` of each.
    pub(crate) fn combining_partials(
        &self,
        reduction: &Reduction,
        count: usize,
        results: &[Storage],
    ) -> Self {
        let length = reduction.outputs[0].length;
        let mut exprs = Exprs::new(vec![count, length]);
        let within = if length > 1 { Atom::Axis(1).into() } else { Index::default() };
        let (mut inputs, mut neutral, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for ((partials, &start), &storage) in
            reduction.outputs.iter().zip(reduction.neutral.iter().flatten()).zip(results)
        {
            let offset = &Index::from(Atom::Axis(0)) * length as i64 + within.clone();
            inputs.push(exprs.load(partials.storage, self.exprs.element(start), offset, None));
            neutral
                .push(exprs.substitute(&self.exprs, &self.exprs.needed_for([start]), Vec::new()).expr(start));
            outputs.push(Output { storage, offset: within.clone(), length });
        }
        let reduction = Reduction {
            combine: reduction.merge.clone().expect("only what can be merged is done in parts"),
            merge: reduction.merge.clone(),
            inputs,
            initial: neutral.clone(),
            neutral: Some(neutral),
            outputs,
            running: false,
        };
        let roles = vec![AxisRole::Reduced, AxisRole::Parallel];
        Self { exprs, roles, guard: None, stores: Vec::new(), reductions: vec![reduction] }
    }
}

/// An axis, and the extent of an inner part of it, that would do away with a division if split off.
fn useful_split(nest: &Nest) -> Option<(usize, usize)> {
    nest.body().into_iter().find_map(|id| {
        let (Expr::Quotient(dividend, divisor) | Expr::Remainder(dividend, divisor)) = &nest.exprs[id] else {
            return None;
        };
        dividend.terms.iter().find_map(|&Term { atom, coefficient }| {
            let Atom::Axis(axis) = atom else { return None };
            let (extent, inner) =
                (nest.exprs.extents()[axis], (divisor / coefficient).unsigned_abs() as usize);
            (divisor % coefficient == 0 && 1 < inner && inner < extent && extent % inner == 0)
                .then_some((axis, inner))
        })
    })
}

struct NestBuilder<'l> {
    elements: Elements<'l>,
    guard: Option<ExprId>,
    stores: Vec<Store>,
    reductions: Vec<Reduction>,
}

impl NestBuilder<'_> {
    /// Where the loops are, as an index into a shape that their extents refine.
    fn position(&self, dims: &[usize]) -> Vec<Index> {
        let mut loops = self.elements.exprs.extents().iter().enumerate();
        let index = |&dim: &usize| {
            let (mut index, mut covered) = (Index::default(), 1);
            while covered < dim
                && let Some((axis, &extent)) = loops.next()
            {
                (index, covered) = (&index * extent as i64 + Index::from(Atom::Axis(axis)), covered * extent);
            }
            index
        };
        dims.iter().map(index).collect()
    }

    fn piece(&mut self, piece: Piece, transient: &FxHashSet<Value>) {
        let (lowered, node) = (self.elements.lowered, self.elements.lowered.node(piece.node));
        match (lowered.lowering(piece.node), &node.op) {
            (Lowering::Reduction(reducer), _) => self.reduce(node, reducer),
            (_, Op::Scan { axis, reverse, combiner }) => self.scan(node, *axis, *reverse, combiner),
            (_, Op::Scatter { axes, combiner }) => self.scatter(node, axes, combiner),
            (_, Op::Pad(axes)) if piece.work == Work::Node => self.border(node, axes),
            _ => {
                let value = piece.mapped(lowered).expect("any other piece takes whole buffers");
                let at = self.position(self.elements.dims(value));
                self.stores.extend(self.elements.map(piece, &at, transient));
            }
        }
    }

    /// Fills what a pad's operand leaves.
    fn border(&mut self, pad: &Node, axes: &[PadAxis]) {
        let at = self.position(self.elements.dims(pad.results[0]));
        let source = Vec::from_iter(at.iter().zip(axes).map(|(at, axis)| at.clone() + -axis.low));
        let inside = self.elements.inside(&source, self.elements.dims(pad.operands[0]));
        self.guard =
            Some(self.elements.exprs.apply(ScalarOp::Unary(UnaryOp::Not), &[inside], ElementType::Bool));
        let Output { storage, offset, .. } = self.elements.output(pad.results[0], &at);
        self.stores.push(Store { storage, offset, value: self.elements.read(pad.operands[1], &[]) });
    }

    /// An update that either writes its whole slice or puts back what `old` had need do nothing in the second case.
    fn skip_if_idle(&mut self, old: Storage) {
        let (exprs, store) = (&mut self.elements.exprs, &mut self.stores[0]);
        let Expr::Apply(ScalarOp::Select, operands) = &exprs[store.value] else { return };
        let [condition, on_true, on_false] = [operands[0], operands[1], operands[2]];
        let is_old = |id: ExprId| matches!(&exprs[id], Expr::Load { storage, offset, .. } if *storage == old && *offset == store.offset);
        if exprs.axes(condition) != 0 {
            return;
        }
        if is_old(on_false) {
            (self.guard, store.value) = (Some(condition), on_true);
        } else if is_old(on_true) {
            let fails = exprs.apply(ScalarOp::Unary(UnaryOp::Not), &[condition], ElementType::Bool);
            (self.guard, store.value) = (Some(fails), on_false);
        }
    }

    fn reduce(&mut self, node: &Node, Reducer { terms, results, regrouping }: &Reducer) {
        let lowered = self.elements.lowered;
        let at = if let Op::Reduce { .. } = node.op {
            let input = self.position(self.elements.dims(node.operands[0]));
            terms.inputs[0].slopes.iter().map(|slope| input[slope.axis].clone()).collect()
        } else {
            self.position(&[&terms.result[..], &terms.reduced].concat())
        };
        let inputs = self.elements.term(terms, &at);

        let mut initial = self.scalars(&terms.initial);
        if initial.is_empty() {
            let zero = Literal::from_f64(lowered.function.ty(node.results[0]).element, 0.0);
            initial.push(self.elements.exprs.literal(&zero, 0));
        }
        let neutral = regrouping.as_ref().map(|how| self.neutral(how.identities.as_deref(), &initial));
        let outputs = results.iter().map(|result| {
            let moves = terms.result_strides(result).into_iter().zip(&at);
            let offset = moves.fold(Index::default(), |sum, (stride, at)| sum + at * stride as i64);
            Output { storage: lowered.storage(result.base), offset, length: terms.result.iter().product() }
        });
        self.reductions.push(Reduction {
            combine: terms.combine.clone(),
            inputs,
            initial,
            neutral,
            merge: regrouping.as_ref().map(|how| how.merge.clone()),
            outputs: outputs.collect(),
            running: false,
        });
    }

    fn neutral(&mut self, identities: Option<&[Literal]>, initial: &[ExprId]) -> Vec<ExprId> {
        match identities {
            Some(literals) => {
                literals.iter().map(|literal| self.elements.exprs.literal(literal, 0)).collect()
            }
            None => initial.to_vec(),
        }
    }

    fn scalars(&mut self, values: &[Value]) -> Vec<ExprId> {
        values.iter().map(|&value| self.elements.read(value, &[])).collect()
    }

    fn scan(&mut self, node: &Node, axis: usize, reverse: bool, combiner: &Computation) {
        let (inputs, initial) = node.operands.split_at(node.results.len());
        let dims = self.elements.dims(inputs[0]);
        let mut at = self.position(dims);
        if reverse {
            at[axis] = &at[axis] * -1 + (dims[axis] as i64 - 1);
        }
        let inputs = inputs.iter().map(|&input| self.elements.read(input, &at)).collect();
        let initial = self.scalars(initial);
        let reduction = Reduction {
            combine: Combine::Function(combiner.clone()),
            inputs,
            neutral: combiner.rounds().then(|| self.neutral(identities(combiner).as_deref(), &initial)),
            initial,
            merge: None,
            outputs: node.results.iter().map(|&result| self.elements.output(result, &at)).collect(),
            running: true,
        };
        self.reductions.push(reduction);
    }

    fn scatter(&mut self, node: &Node, axes: &IndexingAxes, combiner: &Computation) {
        let (indices, updates) =
            (node.operands[node.results.len()], &node.operands[node.results.len() + 1..]);
        let (dims, update_dims) = (self.elements.dims(node.results[0]), self.elements.dims(updates[0]));
        let at = self.position(update_dims);
        let sizes = axes.window_sizes(dims.len(), update_dims);
        let start_counts = Vec::from_iter(dims.iter().zip(&sizes).map(|(dim, size)| dim + 1 - size));
        // Clamping a start to just outside its range keeps the arithmetic small and skips the same windows.
        let bounds = |axis: usize| (-1, start_counts[axis] as i64);
        let target = self.elements.indexed(axes, dims.len(), indices, &at, bounds);
        let mut corner = at.clone();
        axes.window.iter().for_each(|&axis| corner[axis] = Index::default());
        let starts = self.elements.indexed(axes, dims.len(), indices, &corner, bounds);
        let inside = self.elements.inside(&starts, &start_counts);
        self.guard = (self.elements.exprs.known_boolean(inside) != Some(true)).then_some(inside);

        let targets: Vec<_> =
            node.results.iter().map(|&result| self.elements.output(result, &target)).collect();
        let mut arguments = Vec::new();
        for (Output { storage, offset, .. }, &parameter) in targets.iter().cloned().zip(combiner.parameters())
        {
            // The guard keeps this load in bounds.
            arguments.push(self.elements.exprs.load(storage, combiner.ty(parameter).element, offset, None));
        }
        arguments.extend(updates.iter().map(|&update| self.elements.read(update, &at)));
        for (Output { storage, offset, .. }, value) in
            targets.into_iter().zip(self.elements.call(combiner, &arguments))
        {
            self.stores.push(Store { storage, offset, value });
        }
    }
}
