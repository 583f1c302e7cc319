//! Grows a function one random step at a time.
//!
//! Every value that a step may use is exact: any right compiler gives its very bits, NaNs apart. So sums
//! are taken of small whole numbers, and an elementary function is rounded before it is used again.

use std::collections::HashMap;

use fastrand::Rng;
use wootz_ir::ElementType::{F32, F64, I8};
use wootz_ir::{
    BinaryOp, Builder, Dims, ElementType, Literal, Op, PadAxis, Tensor, TensorType, UnaryOp, Value,
};

use super::data::{self, SMALL, one_of};
use super::{
    RandomProgram, batches, control_flow, effects, elementwise, indexing, linalg, made_rows, reductions,
    views,
};

/// Adds nodes and keeps their results. `None` if the operands that it drew do not suit it.
pub type Move = fn(&mut Scope) -> Option<()>;

/// Steps to draw from, each with its weight.
pub type Moves = &'static [(usize, Move)];

pub const STEPS: Moves = &[
    (5, elementwise::unary),
    (18, elementwise::binary),
    (5, elementwise::select),
    (4, elementwise::convert),
    (2, elementwise::bitcast),
    (3, elementwise::elementary),
    (1, elementwise::fma),
    (1, elementwise::special),
    (2, elementwise::complex),
    (1, elementwise::reduce_precision),
    (1, elementwise::map),
    (1, elementwise::random_bits),
    (4, views::broadcast),
    (4, views::reshape),
    (4, views::transpose),
    (2, views::reverse),
    (5, views::slice),
    (4, views::pad),
    (4, views::concatenate),
    (1, views::split_and_rejoin),
    (3, indexing::dynamic_slice),
    (3, indexing::dynamic_update),
    (2, indexing::stencil),
    (3, indexing::gather),
    (3, indexing::scatter),
    (3, indexing::guarded_update),
    (5, reductions::reduce),
    (3, reductions::normalise),
    (2, reductions::argmax),
    (2, reductions::window),
    (1, reductions::select_and_scatter),
    (1, reductions::scan),
    (2, reductions::long_scan),
    (4, reductions::dot),
    (2, reductions::convolution),
    (2, reductions::sort),
    (4, control_flow::repeat),
    (2, control_flow::stack),
    (2, control_flow::case),
    (1, control_flow::call),
    (1, linalg::any),
    (1, effects::any),
    (1, batches::uneven),
    (1, batches::any),
    (1, made_rows::any),
];

/// The loops' bodies are made of [`STEPS`].
pub const BATCHED_STEPS: Moves = &[(1, batches::map), (1, batches::batched)];

/// A program whose tensors have at most about `largest` elements.
pub fn generate(seed: u64, largest: usize, choices: Moves) -> RandomProgram {
    let builder = Builder::new("main");
    let mut rng = Rng::with_seed(seed);
    let budget =
        one_of(&mut rng, &[6, 6, 16, 16, 40, 40, 100, 100, 400, 400, 400, 3000, 3000, 20_000, 150_000])
            .min(largest);
    let steps = rng.usize(2..if budget > 10_000 { 9 } else { 24 }).min(choices.len());
    let mut scope = Scope::new(&builder, rng, choices, budget, 0, Vec::new());
    for _ in 0..scope.rng.usize(1..=2) {
        let rank = one_of(&mut scope.rng, &[1, 2, 2, 2, 3, 3, 4]);
        let ty = TensorType::new(data::element(&mut scope.rng), &data::dims(&mut scope.rng, rank, budget));
        let input = scope.fresh(&ty);
        scope.keep(input);
    }
    scope.grow(choices, steps);

    // Mostly what nothing else uses, so that little is dead; then anything, perhaps twice or a parameter.
    let used: Vec<Value> = builder.so_far().nodes().iter().flat_map(|node| node.operands.to_vec()).collect();
    let mut results: Vec<Value> =
        scope.pool.iter().map(|x| x.value()).filter(|x| !used.contains(x)).collect();
    results.retain(|_| scope.rng.usize(..8) > 0);
    results.extend(&scope.inexact);
    results.extend((0..scope.rng.usize(1..=2)).map(|_| scope.any().value()));
    let Scope { arguments, mut rng, .. } = scope;
    let function = builder.finish(&results).unwrap_or_else(|error| panic!("seed {seed} is invalid: {error}"));

    let mut donations: Vec<(usize, usize)> = Vec::new();
    for (parameter, argument) in arguments.iter().enumerate() {
        let fits =
            |&r: &usize| function.ty(results[r]) == argument.ty() && donations.iter().all(|d| d.1 != r);
        let fitting: Vec<_> = (0..results.len()).filter(fits).collect();
        donations.extend(rng.choice(fitting).filter(|_| rng.bool()).map(|result| (parameter, result)));
    }
    RandomProgram { function, arguments, donations, seed }
}

pub struct Scope<'b> {
    pub builder: &'b Builder,
    pub rng: Rng,
    /// What the program's regions are made of.
    pub choices: Moves,
    /// About the most elements that a tensor should have.
    pub budget: usize,
    /// How many regions lie around this one.
    pub depth: usize,
    /// Values that may only be results.
    pub inexact: Vec<Value>,
    pool: Vec<Tensor<'b>>,
    arguments: Vec<Literal>,
    /// The greatest magnitude of each `f32` or `f64` value that is known to hold whole numbers.
    bounds: HashMap<Value, f64>,
    bounded_nodes: usize,
}

impl<'b> Scope<'b> {
    pub fn new(
        builder: &'b Builder,
        rng: Rng,
        choices: Moves,
        budget: usize,
        depth: usize,
        pool: Vec<Tensor<'b>>,
    ) -> Self {
        let (inexact, arguments, bounds) = Default::default();
        Self { builder, rng, choices, budget, depth, inexact, pool, arguments, bounds, bounded_nodes: 0 }
    }

    pub fn grow(&mut self, choices: &[(usize, Move)], mut steps: usize) {
        let weighted: Vec<_> = choices.iter().flat_map(|&(weight, step)| vec![step; weight]).collect();
        while steps > 0 {
            steps -= usize::from(self.one_of(&weighted)(self).is_some());
        }
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        one_of(&mut self.rng, choices)
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.rng.usize(..chances) == 0
    }

    /// Offers a value to later steps.
    pub fn keep(&mut self, x: Tensor<'b>) -> Option<()> {
        (x.ty().count() <= 4 * self.budget || self.pool.is_empty()).then(|| self.pool.push(x))
    }

    pub fn keep_all(&mut self, op: Op, operands: &[Tensor<'b>]) -> Option<()> {
        self.pool.extend(self.builder.apply_many(op, operands).unwrap());
        Some(())
    }

    /// A value so far, most often a recent one, so that ops form chains.
    pub fn any(&mut self) -> Tensor<'b> {
        let reach = self.one_of(&[1, 1, 3, usize::MAX]).min(self.pool.len());
        self.pool[self.pool.len() - 1 - self.rng.usize(..reach)]
    }

    /// A value of a type that sums exactly, given small whole numbers.
    pub fn any_summable(&mut self) -> Tensor<'b> {
        let x = self.any();
        let is_summable = !x.element().is_float() || x.element().bits() >= 16;
        if is_summable && (x.element() != ElementType::Bool || self.rng.bool()) { x } else { cast(x, F32) }
    }

    /// A value of type `ty`: one so far, a view of one, or a new one.
    pub fn of_type(&mut self, ty: &TensorType) -> Tensor<'b> {
        let alike: Vec<_> = self.pool.iter().copied().filter(|x| x.dims() == ty.dims).collect();
        let x = match self.rng.usize(..8) {
            0..4 if !alike.is_empty() => self.one_of(&alike),
            0..3 | 4 => return self.fresh(ty),
            _ => self.any(),
        };
        let x = self.fit(x, &ty.dims);
        cast(x, ty.element)
    }

    pub fn like(&mut self, x: Tensor<'b>) -> Tensor<'b> {
        self.of_type(&x.ty())
    }

    /// A parameter, constant or iota, perhaps broadcast.
    pub fn fresh(&mut self, ty: &TensorType) -> Tensor<'b> {
        let may_repeat = !self.pool.is_empty() && self.rng.bool();
        let axes =
            if may_repeat { data::some_axes(&mut self.rng, ty.rank()) } else { (0..ty.rank()).collect() };
        let source = ty.with_dims(&axes.iter().map(|&axis| ty.dims[axis]).collect::<Dims>());
        let is_small = self.rng.bool();
        let x = if source.rank() > 0 && self.one_in(8) {
            let (element, axis) =
                (self.one_of(&[ElementType::I32, ElementType::U64, F32]), self.rng.usize(..source.rank()));
            cast(self.builder.iota(element, &source.dims, axis), ty.element)
        } else {
            let scalar = if is_small { data::small } else { data::wild };
            let literal = data::literal(&source, |element| scalar(&mut self.rng, element));
            let x = self.input(literal);
            self.bounds
                .extend((is_small && matches!(ty.element, F32 | F64)).then_some((x.value(), SMALL as f64)));
            x
        };
        if source == *ty { x } else { x.broadcast(&ty.dims, &axes) }
    }

    /// A parameter where one can be declared, or a constant.
    pub fn input(&mut self, literal: Literal) -> Tensor<'b> {
        if self.depth > 0 || self.one_in(4) {
            return self.builder.constant(literal);
        }
        // Equal arguments are given as one buffer.
        if self.one_in(10) {
            self.arguments.push(literal.clone());
            let twin = self.builder.parameter(literal.ty().clone());
            self.keep(twin);
        }
        self.arguments.push(literal.clone());
        self.builder.parameter(literal.ty().clone())
    }

    /// `x` in the shape `dims`, by whatever views get it there.
    pub fn fit(&mut self, mut x: Tensor<'b>, dims: &[usize]) -> Tensor<'b> {
        if x.ty().count() == dims.iter().product() {
            return x.reshape(dims);
        }
        while x.rank() > dims.len().max(1) {
            let merged: Dims =
                [x.dims()[0] * x.dims()[1]].into_iter().chain(x.dims()[2..].iter().copied()).collect();
            x = x.reshape(&merged);
        }
        let mut axes = data::permutation(&mut self.rng, dims.len());
        axes.truncate(x.rank());
        for axis in 0..x.rank() {
            let (size, wanted) = (x.dims()[axis], axes.get(axis).map_or(1, |&target| dims[target]));
            if size > wanted {
                let start = self.rng.usize(..=size - wanted);
                x = x.slice_axis(axis, start..start + wanted);
            }
        }
        for axis in 0..x.rank() {
            let missing = (axes.get(axis).map_or(1, |&target| dims[target]) - x.dims()[axis]) as i64;
            if missing > 0 && x.dims()[axis] != 1 {
                let (mut edges, low) = (vec![PadAxis::default(); x.rank()], self.rng.i64(0..=missing));
                edges[axis] = PadAxis { low, high: missing - low, interior: 0 };
                x = x.pad(self.builder.constant(Literal::from_f64(x.element(), 1.0)), edges);
            }
        }
        if dims.is_empty() { x.reshape(dims) } else { x.broadcast(dims, &axes) }
    }

    /// `x`, or if it is a float that may not hold whole numbers within `limit`, small ones made from it.
    pub fn whole(&mut self, x: Tensor<'b>, limit: f64) -> Tensor<'b> {
        if x.element().is_complex() {
            return self.whole(x.real(), limit / 2.0).with_imag(self.whole(x.imag(), limit / 2.0));
        }
        if !x.element().is_float() || self.bound(x).is_some_and(|bound| bound <= limit) {
            return x;
        }
        let small = (x.convert(I8) % (SMALL + 1)).convert(x.element());
        self.bounds.insert(small.value(), SMALL as f64);
        small
    }

    /// Offers a value that would hold whole numbers but for small errors.
    pub fn keep_rounded(&mut self, x: Tensor<'b>) -> Option<()> {
        let round = |x: Tensor<'b>| x.unary(UnaryOp::RoundEven) + 0.0;
        self.keep(if x.element().is_complex() {
            round(x.real()).with_imag(round(x.imag()))
        } else {
            round(x)
        })
    }

    /// `x` without its NaNs, whose sign and payload are not defined.
    pub fn without_nan(&mut self, x: Tensor<'b>) -> Tensor<'b> {
        if x.element().real().is_float() && self.bound(x).is_none() { x.eq(x).select(x, 2.0) } else { x }
    }

    fn bound(&mut self, x: Tensor<'b>) -> Option<f64> {
        let function = self.builder.so_far();
        for node in &function.nodes()[self.bounded_nodes..] {
            let of = |index: usize| self.bounds.get(&node.operands[index]).copied();
            let greatest =
                |range: std::ops::Range<usize>| range.map(of).try_fold(0.0, |a: f64, b| Some(a.max(b?)));
            let bound = match &node.op {
                Op::Constant(literal) if literal.ty().rank() == 0 => {
                    literal.float_at(0).filter(|x| x.fract() == 0.0).map(f64::abs)
                }
                Op::Broadcast { .. } | Op::Reshape { .. } | Op::Transpose { .. } | Op::Reverse { .. } => {
                    of(0)
                }
                Op::Slice(_) | Op::DynamicSlice { .. } | Op::Gather { .. } => of(0),
                Op::Convert(_) | Op::Unary(UnaryOp::Abs | UnaryOp::Negate) => of(0),
                Op::Pad(_) | Op::DynamicUpdateSlice | Op::Binary(BinaryOp::Maximum | BinaryOp::Minimum) => {
                    greatest(0..2)
                }
                Op::Concatenate { .. } => greatest(0..node.operands.len()),
                Op::Select => greatest(1..3),
                Op::Binary(BinaryOp::Add | BinaryOp::Subtract) => of(0).zip(of(1)).map(|(a, b)| a + b),
                Op::Binary(BinaryOp::Multiply) => of(0).zip(of(1)).map(|(a, b)| a * b),
                _ => None,
            };
            let bound = bound
                .filter(|&bound| bound < 1e6 && matches!(function.ty(node.results[0]).element, F32 | F64));
            self.bounds.extend(bound.map(|bound| (node.results[0], bound)));
        }
        self.bounded_nodes = function.nodes().len();
        self.bounds.get(&x.value()).copied()
    }
}

/// Converts; a complex number gives its real part to a real type.
pub fn cast(x: Tensor, element: ElementType) -> Tensor {
    if x.element().is_complex() && !element.is_complex() {
        x.real().convert(element)
    } else {
        x.convert(element)
    }
}
