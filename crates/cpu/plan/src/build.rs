//! Builds the loop nest or the straight-line code of a group.

use rustc_hash::FxHashSet;
use wootz_ir::{Computation, ElementType, IndexingAxes, Literal, Node, Op, UnaryOp, Value};

use crate::element::Elements;
use crate::fusion::{Piece, Space, Work};
use crate::index::all_positions;
use crate::placement::Placements;
use crate::reduction::{Fold, identities};
use crate::{
    Atom, Combine, Expr, ExprId, Index, Nest, Output, Reduction, Role, ScalarOp, SmallTensor, Store, Straight,
};

/// Each round of splitting axes builds the nest again.
const MAX_SPLITS: usize = 6;

pub(crate) fn nest(
    placements: &Placements,
    pieces: &[Piece],
    space: &Space,
    transient: &FxHashSet<Value>,
) -> Nest {
    let mut space = space.clone();
    if space.is_empty() {
        space.push((1, None));
    }
    let mut splits = 0;
    loop {
        let mut builder = Builder::new(placements, space.iter().map(|axis| axis.0).collect());
        pieces.iter().for_each(|&piece| builder.piece(piece, transient));
        if let &[update @ Piece { work: Work::Update, .. }] = pieces {
            builder.skip_if_idle(update);
        }
        let Builder { elements, guard, stores, reductions } = builder;
        let roles = space.iter().map(|axis| axis.1.unwrap_or(Role::Parallel)).collect();
        let mut nest = Nest { exprs: elements.exprs, roles, guard, stores, reductions };
        let Some((axis, inner)) = useful_split(&nest).filter(|_| splits < MAX_SPLITS) else {
            nest.merge_axes();
            return nest;
        };
        let (extent, role) = space[axis];
        space.splice(axis..=axis, [(extent / inner, role), (inner, role)]);
        splits += 1;
    }
}

/// An axis, and the extent of an inner part of it, that would do away with a division if split off.
fn useful_split(nest: &Nest) -> Option<(usize, usize)> {
    nest.body().into_iter().find_map(|id| {
        let (Expr::Quotient(dividend, divisor) | Expr::Remainder(dividend, divisor)) = &nest.exprs[id] else {
            return None;
        };
        dividend.terms.iter().find_map(|&(atom, coefficient)| {
            let Atom::Axis(axis) = atom else { return None };
            let (extent, inner) =
                (nest.exprs.extents()[axis], (divisor / coefficient).unsigned_abs() as usize);
            (divisor % coefficient == 0 && 1 < inner && inner < extent && extent % inner == 0)
                .then_some((axis, inner))
        })
    })
}

/// The code of a piece that is small enough to be written out.
pub(crate) fn straight(placements: &Placements, piece: Piece) -> Straight {
    let mut builder = Builder::new(placements, Vec::new());
    let (mut elements, dims) = (Vec::new(), builder.elements.dims(builder.mapped_value(piece)));
    for at in all_positions(dims) {
        match piece.work {
            Work::Value(value) => elements.push(builder.elements.compute(value, &at)),
            _ => builder.map(piece, &at, true),
        }
    }
    elements.extend(builder.stores.iter().map(|store| store.value));
    let storage = builder.stores.first().map(|store| store.storage);
    let destination =
        storage.map(|storage| (storage, builder.stores.into_iter().map(|store| store.offset).collect()));
    Straight {
        exprs: builder.elements.exprs,
        tensors: vec![SmallTensor { destination, ..SmallTensor::new(elements, dims) }],
    }
}

/// Code that brings values into registers.
pub(crate) fn fetch(placements: &Placements, values: impl IntoIterator<Item = Value>) -> Straight {
    let mut elements = Elements::new(placements, Vec::new());
    let read = |value| {
        let dims = elements.dims(value);
        SmallTensor::new(all_positions(dims).map(|at| elements.read(value, &at)).collect(), dims)
    };
    Straight { tensors: values.into_iter().map(read).collect(), exprs: elements.exprs }
}

struct Builder<'p> {
    elements: Elements<'p>,
    guard: Option<ExprId>,
    stores: Vec<Store>,
    reductions: Vec<Reduction>,
}

impl<'p> Builder<'p> {
    fn new(placements: &'p Placements<'p>, extents: Vec<usize>) -> Self {
        Self {
            elements: Elements::new(placements, extents),
            guard: None,
            stores: Vec::new(),
            reductions: Vec::new(),
        }
    }

    fn node(&self, piece: Piece) -> &'p Node {
        &self.elements.placements.function.nodes()[piece.node]
    }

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
        let node = self.node(piece);
        match (piece.work, &node.op) {
            (Work::Fold, _) => self.fold(piece),
            (Work::Scan, Op::Scan { axis, reverse, combiner }) => self.scan(node, *axis, *reverse, combiner),
            (Work::Scatter, Op::Scatter { axes, combiner }) => self.scatter(node, axes, combiner),
            _ => {
                let value = self.mapped_value(piece);
                let is_kept = !(piece.work == Work::Value(value) && transient.contains(&value));
                self.map(piece, &self.position(self.elements.dims(value)), is_kept);
            }
        }
    }

    /// The value whose elements a piece goes through one by one.
    fn mapped_value(&self, piece: Piece) -> Value {
        match piece.work {
            Work::Value(value) => value,
            Work::Part { operand, .. } => self.node(piece).operands[operand],
            _ => self.node(piece).operands[1],
        }
    }

    fn map(&mut self, piece: Piece, at: &[Index], is_kept: bool) {
        let (node, source, mut target) = (self.node(piece), self.mapped_value(piece), at.to_vec());
        let (result, element) = match (piece.work, &node.op) {
            (Work::Value(value), _) => {
                let element = self.elements.compute(value, at);
                self.elements.fused.insert(value, element);
                (value, element)
            }
            (Work::Part { start, .. }, Op::Concatenate { axis }) => {
                target[*axis].constant += start as i64;
                (node.results[0], self.elements.read(source, at))
            }
            _ => {
                let starts =
                    self.elements.starts(node.operands[0], &node.operands[2..], self.elements.dims(source));
                target = starts.into_iter().zip(target).map(|(start, at)| start + at).collect();
                (node.results[0], self.elements.read(source, at))
            }
        };
        if is_kept {
            let Output { storage, offset, .. } = self.output(result, &target);
            self.stores.push(Store { storage, offset, value: element });
        }
    }

    /// An update that either writes its whole slice or puts back what was there need do nothing in the second case.
    fn skip_if_idle(&mut self, update: Piece) {
        let old = self.elements.placements.storage(self.node(update).operands[0]);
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

    fn output(&mut self, value: Value, at: &[Index]) -> Output {
        let dims = self.elements.dims(value);
        let offset = self.elements.exprs.flatten(at, dims);
        Output { storage: self.elements.placements.storage(value), offset, length: dims.iter().product() }
    }

    fn fold(&mut self, piece: Piece) {
        let (node, placements) = (self.node(piece), self.elements.placements);
        let fold = Fold::of(placements.function, node).expect("the piece is a fold");
        let at = if let Op::Reduce { .. } = node.op {
            let input = self.position(self.elements.dims(node.operands[0]));
            fold.inputs[0].steps.iter().map(|step| input[step.0].clone()).collect()
        } else {
            self.position(&[&fold.result[..], &fold.folded].concat())
        };
        let inputs = self.elements.fold_inputs(&fold, &at);

        let element = placements.function.ty(node.results[0]).element;
        let mut initial = self.scalars(&fold.initial);
        if initial.is_empty() {
            initial.push(self.elements.exprs.literal(&Literal::from_f64(element, 0.0), 0));
        }
        let regrouping = placements.regroupings.get(&piece.node);
        let neutral = regrouping.map(|regrouping| self.neutral(regrouping.identities.as_deref(), &initial));
        let outputs = placements.outputs[&piece.node].iter().map(|output| Output {
            storage: placements.storage(output.value),
            offset: output
                .strides
                .iter()
                .zip(&at)
                .fold(Index::default(), |sum, (&stride, at)| sum + at * stride as i64),
            length: fold.result.iter().product(),
        });
        let outputs = outputs.collect();
        self.reductions.push(Reduction {
            combine: fold.combine,
            inputs,
            initial,
            neutral,
            merge: regrouping.map(|regrouping| regrouping.merge.clone()),
            outputs,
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
            outputs: node.results.iter().map(|&result| self.output(result, &at)).collect(),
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

        let targets: Vec<_> = node.results.iter().map(|&result| self.output(result, &target)).collect();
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

/// The nest that combines the `parts` partial results that `reduction` left in its outputs.
pub(crate) fn combine_partials(
    first: &Nest,
    reduction: &Reduction,
    parts: usize,
    results: &[crate::Storage],
) -> Nest {
    let length = reduction.outputs[0].length;
    let mut exprs = crate::Exprs::new(vec![parts, length]);
    let within = if length > 1 { Atom::Axis(1).into() } else { Index::default() };
    let (mut inputs, mut neutral, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for ((partials, &start), &storage) in
        reduction.outputs.iter().zip(reduction.neutral.iter().flatten()).zip(results)
    {
        let offset = &Index::from(Atom::Axis(0)) * length as i64 + within.clone();
        inputs.push(exprs.load(partials.storage, first.exprs.element(start), offset, None));
        neutral
            .push(exprs.substitute(&first.exprs, &first.exprs.needed_for([start]), Vec::new()).expr(start));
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
    Nest {
        exprs,
        roles: vec![Role::Folded, Role::Parallel],
        guard: None,
        stores: Vec::new(),
        reductions: vec![reduction],
    }
}
