//! Layers that are large enough for the product routine, with all that fuses with it or is packed for it.

use wootz_ir::ElementType::{self, Bf16, F16, F32, F64, I4, I8, I16, I32, I64, U8};
use wootz_ir::{
    Convolution, ConvolutionAxes, Dims, DotAxes, Op, PadAxis, Tensor, TensorType, WindowAxis, inverse, repeat,
};

use super::data;
use super::scope::{Moves, Scope};

pub const STEPS: Moves = &[(5, dense), (3, convolution), (1, gram), (1, recurrence)];

/// Part of the name of a function that only each path has.
pub const PATHS: &[&str] = &["epilogue", "operand", "mirror", "_prefetching", "_of_I16", "8By", "_of_Bf16"];

/// The type of the sums, and those in which the operands are stored.
fn elements(s: &mut Scope) -> (ElementType, [ElementType; 2]) {
    match s.rng.usize(..10) {
        0..3 => (F32, [F32; 2]),
        3 => (F64, [F64, s.one_of(&[F64, F32])]),
        4 => (F32, [Bf16; 2]),
        5 | 6 => (F32, [s.one_of(&[F32, F16, Bf16]), s.one_of(&[F32, F16, I8, I4])]),
        7 | 8 => (s.one_of(&[I32, I32, I32, I64, I8]), [(); 2].map(|()| s.one_of(&[I8, U8]))),
        _ => (I32, [(); 2].map(|()| s.one_of(&[I4, I8, I16, I32]))),
    }
}

fn size(s: &mut Scope, most: usize) -> usize {
    if s.rng.bool() { 8 * s.rng.usize(1..=most / 8) } else { s.rng.usize(2..=most) }
}

/// Integer sums wrap, so their operands take any value.
fn input<'b>(s: &mut Scope<'b>, element: ElementType, dims: &[usize], sums: ElementType) -> Tensor<'b> {
    let scalar = if sums.is_integer() { data::wild } else { data::small };
    let literal = data::literal(&TensorType::new(element, dims), |element| scalar(&mut s.rng, element));
    s.input(literal)
}

/// One that is perhaps stored in another order, or cut from a larger one, or padded, or scaled.
fn operand<'b>(s: &mut Scope<'b>, element: ElementType, dims: &[usize], sums: ElementType) -> Tensor<'b> {
    let order =
        if s.one_in(3) { data::permutation(&mut s.rng, dims.len()) } else { (0..dims.len()).collect() };
    let (mut stored, mut edges) = (Dims::from_slice(dims), vec![PadAxis::default(); dims.len()]);
    let axis = s.rng.usize(..dims.len());
    let is_resized = s.one_in(5) && dims[axis] > 2;
    if is_resized {
        edges[axis] = PadAxis { low: s.rng.i64(-2..=1), high: s.rng.i64(-1..=1), interior: 0 };
        stored[axis] = (dims[axis] as i64 - edges[axis].low - edges[axis].high) as usize;
    }
    let stored = Dims::from_iter(order.iter().map(|&axis| stored[axis]));
    let mut x = input(s, element, &stored, sums).transpose(&inverse(&order));
    if is_resized {
        x = x.pad(s.builder.zero(element), edges);
    }
    if element == sums || !s.one_in(3) {
        return x;
    }
    let scales = input(s, element, &dims[axis..=axis], sums).convert(sums).broadcast(dims, &[axis]);
    if sums.is_integer() { x.convert(sums) - scales } else { x.convert(sums) * scales }
}

/// Keeps the product after some of a bias, an activation, a residual, a border and a cast, and perhaps before them too.
fn finish<'b>(s: &mut Scope<'b>, mut y: Tensor<'b>) -> Option<()> {
    let (element, mut kept) = (y.element(), Vec::new());
    if s.one_in(6) {
        y = y.transpose(&data::permutation(&mut s.rng, y.rank()));
    }
    for _ in 0..s.rng.usize(..4) {
        kept.extend(s.one_in(4).then_some(y));
        let (dims, axis) = (y.dims(), s.rng.usize(..y.rank()));
        y = match s.rng.usize(..7) {
            0 | 1 => y + input(s, element, &dims[axis..=axis], element).broadcast(&dims, &[axis]),
            2 => y.max(y.full_like(0.0)),
            3 => input(s, element, &dims, element) - y,
            4 => y.pad_axis(s.builder.zero(element), axis, 1, s.rng.i64(0..3)),
            5 => s.builder.concatenate(&[input(s, element, &dims, element), y], axis),
            _ => y.flatten(),
        };
    }
    // A sum of zeros may have either sign.
    let signless = |y: Tensor<'b>| if element.is_float() { y + 0.0 } else { y };
    if s.one_in(4) {
        y = signless(y).pad_axis(s.builder.zero(element), 0, 2, 1);
        s.inexact.push(y.value());
        return Some(());
    }
    let cast = if s.one_in(4) { s.one_of(&[Bf16, I8, F64]) } else { element };
    let kept = kept.into_iter().map(signless).chain([signless(y).convert(cast)]);
    s.inexact.extend(kept.map(Tensor::value));
    Some(())
}

fn dense(s: &mut Scope) -> Option<()> {
    let (result, [left, right]) = elements(s);
    let batch = Vec::from_iter(s.one_in(5).then_some(2));
    let [mut rows, mut columns, mut depth] = [72, 96, 80].map(|most| vec![size(s, most)]);
    match s.rng.usize(..8) {
        0 => rows = vec![3, size(s, 24)],
        1 => columns = vec![3, size(s, 32)],
        2 => depth = vec![3, size(s, 32)],
        3 => (rows, depth) = (vec![s.rng.usize(2..6)], vec![size(s, 700)]),
        _ => {}
    }
    let lhs = operand(s, left, &[&batch[..], &rows, &depth].concat(), result);
    let rhs = operand(s, right, &[&batch[..], &depth, &columns].concat(), result);
    let axes = DotAxes {
        lhs_batch: (0..batch.len()).collect(),
        rhs_batch: (0..batch.len()).collect(),
        lhs_contracted: (batch.len() + rows.len()..lhs.rank()).collect(),
        rhs_contracted: (batch.len()..batch.len() + depth.len()).collect(),
    };
    let y = s.builder.apply(Op::Dot { axes: Box::new(axes), result }, &[lhs, rhs]);
    finish(s, y)
}

fn convolution(s: &mut Scope) -> Option<()> {
    let (result, [left, right]) = elements(s);
    let window = Vec::from_iter((0..2).map(|_| WindowAxis {
        size: s.one_of(&[1, 3, 3, 4]),
        stride: s.one_of(&[1, 1, 2]),
        low: s.rng.i64(0..3),
        high: s.rng.i64(0..3),
        window_dilation: s.one_of(&[1, 1, 1, 2]),
        base_dilation: 1,
    }));
    let (batch, inputs, outputs) = (s.rng.usize(1..3), size(s, 16), size(s, 24));
    let (feature_groups, [height, width]) =
        (s.one_of(&[1, 1, 1, 1, 2, inputs]), [(); 2].map(|()| s.rng.usize(7..12)));
    let (each, outputs) =
        if feature_groups == inputs { (1, inputs) } else { (inputs, outputs * feature_groups) };
    let (channels, [tall, wide]) = (each * feature_groups, [window[0].size, window[1].size]);
    let axes =
        |batch, feature, spatial: [usize; 2]| ConvolutionAxes { batch, feature, spatial: spatial[..].into() };
    let (shapes, image, kernel) = match s.one_in(4) {
        true => (
            [[batch, channels, height, width], [outputs, each, tall, wide]],
            axes(0, 1, [2, 3]),
            axes(0, 1, [2, 3]),
        ),
        false => (
            [[batch, height, width, channels], [tall, wide, each, outputs]],
            axes(0, 3, [1, 2]),
            axes(3, 2, [0, 1]),
        ),
    };
    let operands = [operand(s, left, &shapes[0], result), operand(s, right, &shapes[1], result)];
    let op = Convolution {
        input: image.clone(),
        kernel,
        output: image,
        window,
        feature_groups,
        batch_groups: 1,
        result,
    };
    let y = s.builder.apply(Op::Convolution(Box::new(op)), &operands);
    finish(s, y)
}

fn gram(s: &mut Scope) -> Option<()> {
    let (result, [element, _]) = elements(s);
    let (side, depth, summed) = (s.rng.usize(30..110), s.rng.usize(30..50), s.rng.usize(..2));
    let batch = Vec::from_iter((side < 60 && s.rng.bool()).then_some(2));
    let x = operand(
        s,
        element,
        &[&batch[..], &if summed == 0 { [depth, side] } else { [side, depth] }].concat(),
        result,
    );
    let (batch, summed): (Dims, Dims) = ((0..batch.len()).collect(), [batch.len() + summed][..].into());
    let axes = DotAxes {
        lhs_batch: batch.clone(),
        rhs_batch: batch,
        lhs_contracted: summed.clone(),
        rhs_contracted: summed,
    };
    let y = s.builder.apply(Op::Dot { axes: Box::new(axes), result }, &[x, x]);
    finish(s, y)
}

/// A loop whose trips all multiply by the same weights. It is too long to be unrolled.
fn recurrence(s: &mut Scope) -> Option<()> {
    let (rows, width) = (s.rng.usize(2..6), size(s, 72));
    let [state, weights] = [[rows, width], [width, width]].map(|dims| operand(s, F32, &dims, F32));
    let last = repeat(s.builder.up_to(17), &[state], &[weights], |_, state, weights| {
        Ok(vec![(state[0].matmul(weights[0]) + state[0]).max(-3.0).min(4.0) + 0.0])
    });
    finish(s, last.unwrap()[0])
}
