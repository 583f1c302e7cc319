//! Turns "element `at` of this value" into an expression, by composing index maps through inlined ops.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{BinaryOp, Computation, Definition, ElementType, IndexingAxes, Node, Op, PadAxis, Value};

use crate::expr::all_positions;
use crate::fusion::{Piece, Work};
use crate::lowering::{Lowered, Placement, Terms};
use crate::{Combine, Expr, ExprId, Exprs, Index, Output, ScalarOp, Store};

pub(super) struct Elements<'l> {
    pub lowered: &'l Lowered<'l>,
    pub exprs: Exprs,
    /// Values that this nest computes, and that it reads only at the position where it does.
    pub fused: FxHashMap<Value, ExprId>,
    known: FxHashMap<(Value, Vec<Index>), ExprId>,
}

impl<'l> Elements<'l> {
    pub fn new(lowered: &'l Lowered<'l>, extents: Vec<usize>) -> Self {
        Self { lowered, exprs: Exprs::new(extents), fused: FxHashMap::default(), known: FxHashMap::default() }
    }

    pub fn dims(&self, value: Value) -> &'l [usize] {
        &self.lowered.function.ty(value).dims
    }

    /// An element, as a user of the value gets it.
    pub fn read(&mut self, value: Value, at: &[Index]) -> ExprId {
        let (function, placement) = (self.lowered.function, self.lowered.placement(value));
        let ty = function.ty(value);
        // Only padding asks for any other position on an axis of size 1, and it discards the answer.
        let at: Vec<_> =
            at.iter().zip(&ty.dims).map(|(at, &dim)| if dim == 1 { 0.into() } else { at.clone() }).collect();
        if placement == Placement::Inline {
            let key = (value, at);
            return self.known.get(&key).copied().unwrap_or_else(|| {
                let (_, at) = &key;
                let computed = self.compute(value, at);
                self.known.insert(key, computed);
                computed
            });
        }
        if let Some(&fused) = self.fused.get(&value) {
            return fused;
        }
        let offset = self.exprs.flatten(&at, &ty.dims);
        let position = offset.as_constant().map(|position| position.clamp(0, ty.count() as i64 - 1) as usize);
        match (position, function.producer(value).map(|node| &node.op)) {
            (Some(position), Some(Op::Constant(literal))) => self.exprs.literal(literal, position),
            (Some(position), _) if placement == Placement::Registers && self.exprs.extents().is_empty() => {
                self.exprs.add(Expr::Register { value, position }, ty.element)
            }
            _ => self.exprs.load(self.lowered.storage(value), ty.element, offset, Some(ty.count())),
        }
    }

    /// An element, as the value's own op makes it.
    pub fn compute(&mut self, value: Value, at: &[Index]) -> ExprId {
        let function = self.lowered.function;
        let Definition::Result { node, index } = function.definition(value) else {
            unreachable!("parameters are only read")
        };
        let (node, ty) = (&function.nodes()[node], function.ty(value));
        if let Some(op) = ScalarOp::of(&node.op) {
            let operands: Vec<_> = node.operands.iter().map(|&operand| self.read(operand, at)).collect();
            let fused =
                self.lowered.setting.fast_math.then(|| self.exprs.multiply_add(op, &operands)).flatten();
            return fused.unwrap_or_else(|| self.exprs.apply(op, &operands, ty.element));
        }
        let source: Vec<Index> = match &node.op {
            Op::Iota { axis, .. } => return self.exprs.position(at[*axis].clone(), ty.element),
            Op::Barrier => return self.read(node.operands[index], at),
            Op::Pad(axes) => return self.pad(node, axes, at),
            Op::Concatenate { axis } => return self.concatenate(node, *axis, at),
            Op::DynamicUpdateSlice => return self.update_slice(node, at),
            Op::Broadcast { axes, .. } => axes.iter().map(|&axis| at[axis].clone()).collect(),
            Op::Reshape { dims } => self.exprs.reshape(at, dims, &function.ty(node.operands[0]).dims),
            Op::Transpose { permutation } => {
                let mut source = at.to_vec();
                permutation.iter().zip(at).for_each(|(&axis, at)| source[axis] = at.clone());
                source
            }
            Op::Reverse { axes } => {
                let mut source = at.to_vec();
                axes.iter().for_each(|&axis| source[axis] = &at[axis] * -1 + (ty.dims[axis] as i64 - 1));
                source
            }
            Op::Slice(axes) => {
                axes.iter().zip(at).map(|(axis, at)| at * axis.stride as i64 + axis.start as i64).collect()
            }
            Op::DynamicSlice { sizes } => {
                let starts = self.starts(node.operands[0], &node.operands[1..], sizes);
                starts.into_iter().zip(at).map(|(start, at)| start + at.clone()).collect()
            }
            Op::Gather { axes, slice_sizes } => {
                let dims = self.dims(node.operands[0]);
                self.indexed(axes, dims.len(), node.operands[1], at, |axis| {
                    (0, (dims[axis] - slice_sizes[axis]) as i64)
                })
            }
            op => {
                let terms =
                    Terms::of(function, node).unwrap_or_else(|| unreachable!("{op:?} has no formula"));
                let at = self.exprs.reshape(at, &ty.dims, &terms.result);
                return self.write_out(&terms, &at, ty.element)[index];
            }
        };
        self.read(node.operands[0], &source)
    }

    /// Does a piece at one position, for later pieces to read. It stores nothing if its value is `transient`.
    pub fn map(&mut self, piece: Piece, at: &[Index], transient: &FxHashSet<Value>) -> Option<Store> {
        let store = self.store(piece, at);
        let Work::Value(value) = piece.work else { return Some(store) };
        self.fused.insert(value, store.value);
        (!transient.contains(&value)).then_some(store)
    }

    /// What a piece that goes through a value element by element stores for position `at` of it.
    pub fn store(&mut self, piece: Piece, at: &[Index]) -> Store {
        let (node, mut target) = (self.lowered.node(piece.node), at.to_vec());
        let (result, value) = match (piece.work, &node.op) {
            (Work::Value(value), _) => (value, self.compute(value, at)),
            (Work::Part { operand, start }, Op::Concatenate { axis }) => {
                target[*axis].constant += start as i64;
                let corner = self.lowered.corner(piece.node);
                target.iter_mut().zip(corner).for_each(|(index, start)| index.constant += start as i64);
                (self.lowered.written(piece.node)[0], self.read(node.operands[operand], at))
            }
            (_, Op::Pad(axes)) => {
                target.iter_mut().zip(axes).for_each(|(at, axis)| at.constant += axis.low);
                (node.results[0], self.read(node.operands[0], at))
            }
            _ => {
                let starts = self.starts(node.operands[0], &node.operands[2..], self.dims(node.operands[1]));
                target = starts.into_iter().zip(target).map(|(start, at)| start + at).collect();
                (node.results[0], self.read(node.operands[1], at))
            }
        };
        let Output { storage, offset, .. } = self.output(result, &target);
        Store { storage, offset, value }
    }

    pub fn output(&mut self, value: Value, at: &[Index]) -> Output {
        let dims = self.dims(value);
        Output {
            storage: self.lowered.storage(value),
            offset: self.exprs.flatten(at, dims),
            length: dims.iter().product(),
        }
    }

    /// The starts of a slice of `tensor`, clamped so that it lies inside.
    pub fn starts(&mut self, tensor: Value, starts: &[Value], sizes: &[usize]) -> Vec<Index> {
        let limits = self.dims(tensor).iter().zip(sizes).map(|(dim, size)| (dim - size) as i64);
        let clamp = |(&start, limit)| {
            let start = self.read(start, &[]);
            self.exprs.clamp(start, 0, limit)
        };
        starts.iter().zip(limits).map(clamp).collect()
    }

    /// The operand index that position `at` of a gather's result or a scatter's updates stands for.
    /// `bounds` gives the range that the start along an operand axis is clamped to.
    pub fn indexed(
        &mut self,
        axes: &IndexingAxes,
        rank: usize,
        indices: Value,
        at: &[Index],
        bounds: impl Fn(usize) -> (i64, i64),
    ) -> Vec<Index> {
        let mut target = vec![Index::default(); rank];
        axes.spanned(rank).zip(&axes.window).for_each(|(axis, &window)| target[axis] = at[window].clone());

        let mut point: Vec<_> =
            (0..at.len()).filter(|axis| !axes.window.contains(axis)).map(|axis| at[axis].clone()).collect();
        let has_vectors = axes.index_vector < self.dims(indices).len();
        if has_vectors {
            point.insert(axes.index_vector, Index::default());
        }
        axes.operand_batch
            .iter()
            .zip(&axes.indices_batch)
            .for_each(|(&axis, &batch)| target[axis] = point[batch].clone());
        for (component, &axis) in axes.indexed.iter().enumerate() {
            if has_vectors {
                point[axes.index_vector] = (component as i64).into();
            }
            let (start, (min, max)) = (self.read(indices, &point), bounds(axis));
            target[axis] = self.exprs.clamp(start, min, max) + target[axis].clone();
        }
        target
    }

    /// Whether `at` lies in a shape.
    pub fn inside(&mut self, at: &[Index], dims: &[usize]) -> ExprId {
        let always = self.exprs.boolean(true);
        at.iter().zip(dims).fold(always, |so_far, (at, &dim)| {
            let here = self.exprs.within(at, dim as i64);
            self.exprs.both(so_far, here)
        })
    }

    /// Element `at` of `value` where `condition` holds, and `otherwise` elsewhere.
    fn read_if(&mut self, condition: ExprId, value: Value, at: &[Index], otherwise: ExprId) -> ExprId {
        if self.exprs.known_boolean(condition) == Some(false) {
            return otherwise;
        }
        let element = self.read(value, at);
        self.exprs.apply(ScalarOp::Select, &[condition, element, otherwise], self.exprs.element(element))
    }

    fn pad(&mut self, node: &Node, axes: &[PadAxis], at: &[Index]) -> ExprId {
        let (mut source, mut gaps) = (Vec::new(), Vec::new());
        for (axis, at) in axes.iter().zip(at) {
            let period = i64::try_from(axis.interior).unwrap_or(i64::MAX).saturating_add(1);
            let divided = self.exprs.divide(&(at.clone() + axis.low.wrapping_neg()), period);
            source.push(divided.quotient);
            gaps.push(divided.remainder);
        }
        let (inside, no_gap) =
            (self.inside(&source, self.dims(node.operands[0])), self.inside(&gaps, &vec![1; at.len()]));
        let (condition, padding) = (self.exprs.both(inside, no_gap), self.read(node.operands[1], &[]));
        self.read_if(condition, node.operands[0], &source, padding)
    }

    fn concatenate(&mut self, node: &Node, axis: usize, at: &[Index]) -> ExprId {
        let (mut source, mut chosen) = (at.to_vec(), None);
        for (index, &part) in node.operands.iter().enumerate() {
            let size = self.dims(part)[axis] as i64;
            let condition = self.exprs.within(&source[axis], size);
            // The first part that may hold the element needs no test: it is what is left if the rest fail.
            let is_possible =
                self.exprs.known_boolean(condition) != Some(false) || index + 1 == node.operands.len();
            chosen = match chosen {
                Some(otherwise) => Some(self.read_if(condition, part, &source, otherwise)),
                None => is_possible.then(|| self.read(part, &source)),
            };
            source[axis].constant -= size;
        }
        chosen.expect("the last part is always possible")
    }

    fn update_slice(&mut self, node: &Node, at: &[Index]) -> ExprId {
        let (tensor, update) = (node.operands[0], node.operands[1]);
        let starts = self.starts(tensor, &node.operands[2..], self.dims(update));
        let source: Vec<_> = starts.iter().zip(at).map(|(start, at)| start * -1 + at.clone()).collect();
        let (condition, old) = (self.inside(&source, self.dims(update)), self.read(tensor, at));
        self.read_if(condition, update, &source, old)
    }

    /// The elements that a reduction takes in at a position of its result axes and reduced axes.
    pub fn term(&mut self, terms: &Terms, at: &[Index]) -> Vec<ExprId> {
        terms
            .inputs
            .iter()
            .map(|input| self.read(input.value, &input.index(self.dims(input.value).len(), at)))
            .collect()
    }

    fn write_out(&mut self, terms: &Terms, at: &[Index], element: ElementType) -> Vec<ExprId> {
        let mut state: Vec<_> = terms.initial.iter().map(|&initial| self.read(initial, &[])).collect();
        if let Combine::Function(combiner) = &terms.combine
            && (element, combiner.as_binary()) == (ElementType::Bool, Some(BinaryOp::Or))
            && self.exprs.extents().is_empty()
            && self.exprs.known_boolean(state[0]) == Some(false)
        {
            let inputs = all_positions(&terms.reduced)
                .flat_map(|rest| self.term(terms, &[at, &rest].concat()))
                .collect();
            return vec![self.exprs.add(Expr::Apply(ScalarOp::Any, inputs), element)];
        }
        for step in all_positions(&terms.reduced) {
            let inputs = self.term(terms, &[at, &step].concat());
            state = match &terms.combine {
                Combine::Function(combiner) => self.call(combiner, &[state, inputs].concat()),
                _ if state.is_empty() => {
                    vec![self.exprs.apply(ScalarOp::Binary(BinaryOp::Multiply), &inputs, element)]
                }
                _ => vec![self.exprs.apply(ScalarOp::MultiplyAdd, &[inputs, state].concat(), element)],
            };
        }
        state
    }

    /// Inlines a function of scalars.
    pub fn call(&mut self, function: &Computation, arguments: &[ExprId]) -> Vec<ExprId> {
        let mut values: FxHashMap<_, _> =
            function.parameters().iter().copied().zip(arguments.iter().copied()).collect();
        for node in function.nodes() {
            let operands: Vec<_> = node.operands.iter().map(|operand| values[operand]).collect();
            let result = match (&node.op, ScalarOp::of(&node.op)) {
                (Op::Constant(literal), _) => self.exprs.literal(literal, 0),
                (_, Some(op)) => self.exprs.apply(op, &operands, function.ty(node.results[0]).element),
                (op, None) => unreachable!("{op:?} is not a core op of scalar functions"),
            };
            values.insert(node.results[0], result);
        }
        function.results().iter().map(|result| values[result]).collect()
    }
}
