//! Steps that combine many elements: reductions, contractions and sorts.

use wootz_ir::BinaryOp::{self, Add, And, Maximum, Minimum, Multiply, Or, Xor};
use wootz_ir::ElementType::{self, Bf16, Bool, C64, C128, F16, F32, F64, I8, I32, I64, U8};
use wootz_ir::{
    Builder, Computation, Convolution, ConvolutionAxes, Dims, Direction, DotAxes, Op, Tensor, TensorType,
    WindowAxis,
};

use super::data;
use super::scope::{Scope, cast};

/// Whole numbers up to this are exact in `f32`.
const EXACT: f64 = (1 << 24) as f64;

/// A combiner for `tensors`, for which order does not matter, and operands for it: tensors, then identities.
fn monoid<'b>(s: &mut Scope<'b>, tensors: &[Tensor<'b>]) -> (Computation, Vec<Tensor<'b>>) {
    let (mut ops, mut operands, mut identities) = (Vec::<BinaryOp>::new(), Vec::new(), Vec::new());
    for &x in tensors {
        let op = s.one_of(match x.element() {
            Bool => &[And, Or, Xor],
            C64 | C128 => &[Add],
            F16 | Bf16 if x.ty().count() > 60 => &[Maximum, Minimum],
            element if element.is_float() => &[Add, Add, Add, Maximum, Minimum],
            _ => &[Add, Add, Add, Multiply, Maximum, Minimum, Or, Xor],
        });
        let identity = match op {
            Multiply | And => 1.0,
            Maximum => f64::NEG_INFINITY,
            Minimum => f64::INFINITY,
            _ => 0.0,
        };
        ops.push(op);
        operands.push(if op == Add { s.whole(x, EXACT / x.ty().count() as f64) } else { x });
        identities.push(s.builder.full(&TensorType::scalar(x.element()), identity));
    }
    let elements: Vec<_> = tensors.iter().map(|x| x.element()).collect();
    let combiner = Builder::scalar_function("combine", &elements.repeat(2), |_, x| {
        ops.iter().enumerate().map(|(index, &op)| x[index].binary(op, x[index + ops.len()])).collect()
    });
    (combiner.unwrap(), [operands, identities].concat())
}

/// One tensor, or now and then two of one shape.
fn summands<'b>(s: &mut Scope<'b>) -> Vec<Tensor<'b>> {
    let mut tensors = vec![s.any_summable()];
    if s.one_in(6) {
        let other = s.any_summable();
        tensors.push(s.fit(other, &tensors[0].dims()));
    }
    tensors
}

pub fn reduce(s: &mut Scope) -> Option<()> {
    let tensors = summands(s);
    let axes = Some(data::some_axes(&mut s.rng, tensors[0].rank()))
        .filter(|axes| !axes.is_empty() || s.one_in(10))?;
    let (combiner, mut operands) = monoid(s, &tensors);
    // However the work is divided, the initial value counts once.
    if s.one_in(3) {
        operands[tensors.len()] = s.builder.full(&TensorType::scalar(tensors[0].element()), 3.0);
    }
    s.keep_all(Op::Reduce { axes, combiner }, &operands)
}

/// Reductions broadcast back over their own operand, as in a softmax, or now and then over other rows of it.
pub fn normalise(s: &mut Scope) -> Option<()> {
    let mut x = Some(s.any_summable()).filter(|x| x.rank() > 0 && x.element() != Bool)?;
    let axis = if s.one_in(3) { s.rng.usize(..x.rank()) } else { x.rank() - 1 };
    let kept: Dims = (0..x.rank()).filter(|&other| other != axis).collect();
    for _ in 0..s.rng.usize(1..=3) {
        let (combiner, operands) = monoid(s, &[x]);
        let total = s.builder.apply(Op::Reduce { axes: [axis][..].into(), combiner }, &operands);
        if s.one_in(4) {
            let either = s.one_of(&[total, x]);
            s.keep(either)?;
        }
        let shift = total.broadcast(&x.dims(), &kept);
        x = x - if s.one_in(4) { shift.reverse(&[0]) } else { shift };
    }
    s.keep(x)
}

/// As JAX writes it, where the first NaN wins and else the first of equals; or favouring a side, as people do.
pub fn argmax(s: &mut Scope) -> Option<()> {
    let mut x = Some(s.any_summable()).filter(|x| x.rank() > 0 && !x.element().is_complex())?;
    let (axis, index) = (s.rng.usize(..x.rank()), s.one_of(&[I32, I64]));
    let (direction, worst) = s.one_of(&[(Direction::Gt, f64::NEG_INFINITY), (Direction::Lt, f64::INFINITY)]);
    if x.element().is_float() {
        // Which of two zeros is kept depends on the order.
        x = x.eq(0.0).select(x.full_like(0.5), x);
        if s.rng.bool() {
            x = (s.of_type(&x.ty().with_element(I32)) % 7).ne(3).select(x, f64::NAN);
        }
    }
    let style = s.rng.usize(..4);
    let combiner = Builder::scalar_function("argmax", &[x.element(), index].repeat(2), |_, p| {
        let wins = p[0].compare(direction, p[2]) | p[0].ne(p[0]);
        let keeps_position = match style {
            0 => wins,
            1 => wins | p[0].eq(p[2]),
            _ => wins | (p[0].eq(p[2]) & p[1].lt(p[3])),
        };
        vec![wins.select(p[0], p[2]), keeps_position.select(p[1], p[3])]
    });
    let initial =
        [(x.element(), worst), (index, 0.0)].map(|(e, value)| s.builder.full(&TensorType::scalar(e), value));
    let positions = s.builder.iota(index, &x.dims(), axis);
    let operands = [x, if s.one_in(6) { positions ^ 5 } else { positions }, initial[0], initial[1]];
    s.keep_all(Op::Reduce { axes: [axis][..].into(), combiner: combiner.unwrap() }, &operands)
}

fn window_axis(s: &mut Scope) -> WindowAxis {
    let [stride, base_dilation, window_dilation] =
        [3, 7, 6].map(|odds| if s.one_in(odds) { s.rng.usize(2..=3) } else { 1 });
    let [low, high] = [(); 2].map(|()| s.one_of(&[0, 0, 0, 1, 1, 2, -1]));
    WindowAxis { size: s.rng.usize(1..=3), stride, low, high, base_dilation, window_dilation }
}

/// Whether negative padding leaves an axis of `size` anything to remove.
fn fits(axis: &WindowAxis, size: usize) -> bool {
    size as i64 + axis.low.min(0) + axis.high.min(0) >= 0
}

pub fn window(s: &mut Scope) -> Option<()> {
    let tensors = Some(summands(s)).filter(|tensors| tensors[0].rank() > 0)?;
    let dims = tensors[0].dims();
    let mut window = vec![WindowAxis::UNIT; dims.len()];
    let axis = s.rng.usize(..dims.len());
    if s.one_in(4) && (1..100).contains(&dims[axis]) {
        // A cumulative sum, as JAX writes it.
        let (low, high) = s.one_of(&[(dims[axis] as i64 - 1, 0), (0, dims[axis] as i64 - 1)]);
        window[axis] = WindowAxis { size: dims[axis], low, high, ..WindowAxis::UNIT };
    } else {
        for axis in [axis, s.rng.usize(..dims.len())] {
            window[axis] = Some(window_axis(s)).filter(|window| fits(window, dims[axis]))?;
        }
    }
    let (combiner, operands) = monoid(s, &tensors);
    s.keep_all(Op::ReduceWindow { window, combiner }, &operands)
}

/// The gradient of a maximum over windows.
pub fn select_and_scatter(s: &mut Scope) -> Option<()> {
    let x = Some(s.any_summable()).filter(|x| x.rank() > 0 && !x.element().is_complex())?;
    let x = if x.element().is_float() && x.element() != F64 { x.convert(F32) } else { x };
    let (x, dims) = (s.without_nan(x), x.dims());
    let mut window = vec![WindowAxis::UNIT; dims.len()];
    for axis in [(); 2].map(|()| s.rng.usize(..dims.len())) {
        let undilated = WindowAxis { base_dilation: 1, window_dilation: 1, ..window_axis(s) };
        window[axis] = Some(undilated).filter(|window| fits(window, dims[axis]))?;
    }
    let places = |(&size, axis): (&usize, &WindowAxis)| {
        let padded = (size as i64 + axis.low + axis.high) as usize;
        padded.checked_sub(axis.size).map_or(0, |room| room / axis.stride + 1)
    };
    let source = s.of_type(&x.ty().with_dims(&Dims::from_iter(dims.iter().zip(&window).map(places))));
    let direction = s.one_of(&[Direction::Ge, Direction::Le, Direction::Gt]);
    let [select, scatter] = [true, false].map(|selects| {
        Builder::scalar_function("pair", &[x.element(); 2], |_, p| {
            vec![if selects { p[0].compare(direction, p[1]) } else { p[0] + p[1] }]
        })
        .unwrap()
    });
    let operands = [x, s.whole(source, 1000.0), s.builder.full(&TensorType::scalar(x.element()), 0.0)];
    s.keep_all(Op::SelectAndScatter { window, select, scatter }, &operands)
}

pub fn scan(s: &mut Scope) -> Option<()> {
    let tensors = Some(summands(s)).filter(|tensors| tensors[0].rank() > 0)?;
    let (axis, reverse) = (s.rng.usize(..tensors[0].rank()), s.rng.bool());
    let (combiner, operands) = monoid(s, &tensors);
    s.keep_all(Op::Scan { axis, reverse, combiner }, &operands)
}

/// A scan with levels of accumulators: a sum, or a composition of the maps `t → ±t + x`, which do not commute.
pub fn long_scan(s: &mut Scope) -> Option<()> {
    let length = s.rng.usize(65..=s.budget.max(65));
    let others = data::size(&mut s.rng, s.budget / length).max(1);
    let (axis, reverse, element) = (s.rng.usize(..2), s.rng.bool(), s.one_of(&[F32, F64]));
    let x =
        s.of_type(&TensorType::new(element, &if axis == 0 { [length, others] } else { [others, length] }));
    let x = s.whole(x, EXACT / length as f64);
    let [zero, one] = [0.0, 1.0].map(|value| s.builder.full(&TensorType::scalar(element), value));
    let (combiner, operands) = if s.rng.bool() {
        (Builder::scalar_function("add", &[element; 2], |_, p| vec![p[0] + p[1]]), vec![x, zero])
    } else {
        let signs = x.lt(1.0).select(x.full_like(-1.0), 1.0);
        let compose =
            Builder::scalar_function("compose", &[element; 4], |_, p| vec![p[0] * p[3] + p[2], p[1] * p[3]]);
        (compose, vec![x, signs, zero, one])
    };
    let totals = s.builder.apply_many(Op::Scan { axis, reverse, combiner: combiner.unwrap() }, &operands);
    // A sum of zeros may have either sign.
    s.keep(totals.unwrap()[0] + 0.0)
}

/// The type of a contraction of `element`s: their own, or now and then a wider one.
fn accumulator(s: &mut Scope, element: ElementType) -> ElementType {
    match element {
        I8 | U8 if s.rng.bool() => I32,
        F16 | Bf16 if s.rng.bool() => F32,
        F32 if s.one_in(10) => F64,
        _ => element,
    }
}

/// Keeps the result of a contraction in which at most `terms` products are summed.
fn contract<'b>(s: &mut Scope<'b>, op: Op, operands: [Tensor<'b>; 2], terms: usize) -> Option<()> {
    let operands = operands.map(|x| s.whole(x, (EXACT / terms.max(1) as f64).sqrt()));
    let result = s.builder.apply(op, &operands);
    if !result.element().real().is_float() {
        return s.keep(result);
    }
    if s.one_in(3) {
        s.inexact.push(result.value());
    }
    // A sum of zeros may have either sign.
    s.keep(result + 0.0)
}

pub fn dot(s: &mut Scope) -> Option<()> {
    let x = s.any_summable();
    let (dims, mut axes) = (x.dims(), DotAxes::default());
    let mut order = data::permutation(&mut s.rng, x.rank());
    for _ in 0..s.one_of(&[0, 1, 1, 1, 1, 1, 2]) {
        axes.lhs_contracted.extend(order.pop());
    }
    if s.one_in(3) {
        axes.lhs_batch.extend(order.pop());
    }
    let size = |axes: &[usize]| axes.iter().map(|&axis| dims[axis]).product::<usize>().max(1);
    let (terms, rank) = (size(&axes.lhs_contracted), s.one_of(&[0, 1, 1, 1, 2]));
    let room = 2 * s.budget / (size(&axes.lhs_batch) * terms.max(size(&order)));
    let most = s.one_of(&[70, 70, 300]);
    let free = data::dims(&mut s.rng, rank, room.min(most));
    let sizes: Dims =
        axes.lhs_batch.iter().chain(&axes.lhs_contracted).map(|&axis| dims[axis]).chain(free).collect();
    let places = data::permutation(&mut s.rng, sizes.len());
    axes.rhs_batch = places[..axes.lhs_batch.len()].into();
    axes.rhs_contracted = places[axes.lhs_batch.len()..][..axes.lhs_contracted.len()].into();
    let mut operands = [x, s.of_type(&x.ty().with_dims(&placed(&sizes, &places)))];
    if s.one_in(3) {
        operands.reverse();
        std::mem::swap(&mut axes.lhs_batch, &mut axes.rhs_batch);
        std::mem::swap(&mut axes.lhs_contracted, &mut axes.rhs_contracted);
    }
    let result = accumulator(s, x.element());
    contract(s, Op::Dot { axes: Box::new(axes), result }, operands, terms)
}

/// The shape that has each of `sizes` at its place.
fn placed(sizes: &[usize], places: &[usize]) -> Dims {
    let mut dims: Dims = sizes.into();
    places.iter().zip(sizes).for_each(|(&place, &size)| dims[place] = size);
    dims
}

pub fn convolution(s: &mut Scope) -> Option<()> {
    let element = Some(s.any_summable().element()).filter(|&element| element != Bool)?;
    let rank = s.one_of(&[1, 1, 2, 2, 2, 3]);
    let (feature_groups, batch_groups) = s.one_of(&[(1, 1), (1, 1), (1, 1), (2, 1), (5, 1), (19, 1), (1, 2)]);
    let most = (s.budget.isqrt() / 2).clamp(2, 33) / feature_groups;
    let [inputs, outputs] = [(); 2].map(|()| data::size(&mut s.rng, most));
    let batch = s.rng.usize(1..=3) * batch_groups;
    let spatial = data::dims(
        &mut s.rng,
        rank,
        (s.budget / (inputs.max(outputs) * batch * feature_groups).max(1)).clamp(6, 400),
    );
    let window: Vec<_> =
        spatial.iter().map(|&size| Some(window_axis(s)).filter(|w| fits(w, size))).collect::<Option<_>>()?;

    let is_usual = s.rng.bool();
    let layouts = [0, 1, 0].map(|is_kernel| match (is_usual, is_kernel) {
        (false, _) => data::permutation(&mut s.rng, rank + 2),
        (true, 0) => [0, rank + 1].into_iter().chain(1..=rank).collect(),
        (true, _) => [rank + 1, rank].into_iter().chain(0..rank).collect(),
    });
    let input: Dims = [batch, inputs * feature_groups].into_iter().chain(spatial).collect();
    let kernel: Dims = [outputs * feature_groups * batch_groups, inputs]
        .into_iter()
        .chain(window.iter().map(|w| w.size))
        .collect();
    let terms = kernel[1..].iter().product();
    let operands = [(input, 0), (kernel, 1)]
        .map(|(sizes, side)| s.of_type(&TensorType::new(element, &placed(&sizes, &layouts[side]))));
    let [input, kernel, output] =
        layouts.map(|l| ConvolutionAxes { batch: l[0], feature: l[1], spatial: l[2..].into() });
    let result = accumulator(s, element);
    let convolution = Convolution { input, kernel, output, window, feature_groups, batch_groups, result };
    contract(s, Op::Convolution(Box::new(convolution)), operands, terms)
}

pub fn sort(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.rank() > 0 && x.ty().count() <= 40_000)?;
    let key = s.without_nan(cast(x, x.element().real()));
    if s.one_in(4) {
        let length = key.dims()[key.rank() - 1];
        let k = data::size(&mut s.rng, length).min(length);
        return s.keep_all(Op::TopK { k }, &[key]);
    }
    let (axis, mut operands) = (s.rng.usize(..x.rank()), vec![key]);
    if s.rng.bool() {
        operands.push(if s.rng.bool() {
            s.builder.iota(I32, &x.dims(), axis)
        } else {
            s.of_type(&x.ty().with_element(I64))
        });
    }
    let (direction, has_two_keys) =
        (s.one_of(&[Direction::Lt, Direction::Gt]), operands.len() == 2 && s.one_in(3));
    let total_order = key.element().is_float() && !has_two_keys && s.rng.bool();
    let elements: Vec<_> = operands.iter().flat_map(|x| [x.element(); 2]).collect();
    let comparator = Builder::scalar_function("before", &elements, |b, p| {
        let before = b.apply(Op::Compare { direction, total_order }, &p[..2]);
        vec![if has_two_keys { before | (p[0].eq(p[1]) & p[2].gt(p[3])) } else { before }]
    });
    s.keep_all(Op::Sort { axis, comparator: comparator.unwrap() }, &operands)
}
