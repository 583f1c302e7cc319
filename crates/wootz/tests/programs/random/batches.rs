//! Loops over independent rows or trips, with odd numbers of rows and uneven numbers of trips.

use wootz_ir::ElementType::{F32, F64, I32, I64};
use wootz_ir::{
    BinaryOp, Builder, Direction, DotAxes, ElementType, IndexingAxes, Op, Tensor, TensorType, repeat,
};

use super::control_flow::{latest, operands, region, types};
use super::scope::{STEPS, Scope};

const ROWS: &[usize] = &[4, 5, 8, 9, 16, 17, 23, 32, 37, 67];

/// Only outside other loops, since it is long.
pub fn any(s: &mut Scope) -> Option<()> {
    Some(s.rng.bool()).filter(|_| s.depth == 0).and_then(|is_map| if is_map { map(s) } else { batched(s) })
}

/// A loop of random steps that runs for a number of trips that the data decides.
pub fn uneven(s: &mut Scope) -> Option<()> {
    let state = operands(s, 2)?;
    let limit = latest(s, &TensorType::scalar(I32)) & 3;
    let all = [&[s.builder.zero(I32)], &state[..], &[limit]].concat();
    let condition = Builder::function("condition", &types(&all), |_, p| vec![p[0].lt(p[p.len() - 1])]);
    let body = region(s, &types(&all), |s, p| {
        [p[0] + 1].into_iter().chain(p[1..p.len() - 1].iter().map(|old| latest(s, &old.ty()))).collect()
    });
    s.keep_all(Op::While { condition: condition.unwrap(), body }, &all)
}

/// Random steps on each row of a tensor, as `lax.map` runs them.
pub fn map(s: &mut Scope) -> Option<()> {
    let shared = s.any();
    let (rows, element) = (s.one_of(ROWS), s.one_of(&[I32, I64, F32, F64]));
    let dims = [&[rows][..], s.one_of(&[&[][..], &[3], &[2, 3], &[20]])].concat();
    let source = s.fresh(&TensorType::new(element, &dims));
    let (mut inner_rng, is_reversed) = (s.rng.fork(), s.one_in(4));
    let parameters = [source.ty().with_dims(&dims[1..]), shared.ty(), TensorType::scalar(I32)];
    let each = Builder::function("each", &parameters, |builder, p| {
        let pool = vec![p[1], p[2], p[0]];
        let mut inner = Scope::new(builder, inner_rng.fork(), STEPS, s.budget.min(24), 1, pool);
        inner.grow(STEPS, inner_rng.usize(1..5));
        inner.grow(&[(2, uneven), (1, super::control_flow::case)], 1);
        inner.grow(STEPS, inner_rng.usize(..3));
        vec![inner.any(), latest(&mut inner, &p[0].ty())]
    });
    let each = each.unwrap();
    let outputs = each.types(each.results());
    if outputs.iter().any(|ty| ty.count() * rows > 20_000) {
        return None;
    }
    let blank = |ty: &TensorType| s.builder.zero(ty.element).splat(&[&[rows], &ty.dims[..]].concat());
    let stacks = repeat(
        s.builder.range(I32, rows),
        &Vec::from_iter(outputs.iter().map(blank)),
        &[source, shared],
        |trip, stacks, x| {
            let row = if is_reversed { trip.full_like((rows - 1) as f64) - trip } else { trip };
            let parts = trip.builder().expand(&each, &[x[0].read(0, row), x[1], trip])?;
            Ok(stacks.iter().zip(parts).map(|(stack, part)| stack.write(0, row, part)).collect())
        },
    );
    s.keep_all(Op::Barrier, &stacks.unwrap())
}

/// Loops over all rows at once, as `vmap` makes them. One now and then mixes its rows, and must be left alone.
pub fn batched(s: &mut Scope) -> Option<()> {
    let (rows, element) = (s.one_of(ROWS), s.one_of(&[I32, I64, F32, F64]));
    let dims = [rows, s.one_of(&[1, 2, 3, 7, 40])];
    let x = small(s.fresh(&TensorType::new(I32, &dims)).convert(element));
    let rng = &mut s.rng.fork();
    let mut results = vec![x];
    for _ in 0..rng.usize(1..=2) {
        results = if rng.bool() { masked(rng, results[0], 0) } else { counted(rng, results[0], 0) };
        results[0] = rowwise(rng, results[0], 2);
    }
    if matches!(element, F32 | F64) && rng.bool() {
        results.push(results[0].with_imag(results[0]));
    }
    s.keep_all(Op::Barrier, &results)
}

/// Whole numbers so small that all sums of their products are exact, and never a negative zero.
pub fn small(x: Tensor) -> Tensor {
    (x.convert(I32) & 7).convert(x.element())
}

/// A scan, whose state may have its rows in either axis. It gives that, its stacked states, and a sum over all rows.
fn counted<'b>(rng: &mut fastrand::Rng, x: Tensor<'b>, depth: usize) -> Vec<Tensor<'b>> {
    let (builder, trips) = (x.builder(), rng.usize(17..20));
    let (order, is_summed) = (if rng.bool() { [0, 1] } else { [1, 0] }, depth == 0 && rng.bool());
    let blank = builder.zero(x.element()).splat(&[trips, x.size(0), x.size(1)]);
    let total = builder.zero(x.element()).splat(&[x.size(1)]);
    let state = repeat(
        builder.range(I32, trips),
        &[x.transpose(&order), blank, total],
        &[x],
        |trip, state, first| {
            let next = rowwise(rng, small(state[0].transpose(&order) + first[0]), depth + 1);
            let total = if is_summed { state[2] + next.sum(&[0]) } else { state[2] };
            Ok(vec![next.transpose(&order), state[1].write(0, trip, next), total])
        },
    );
    let state = state.unwrap();
    vec![small(state[0].transpose(&order) + state[1].sum(&[0])), state[1], state[2]]
}

/// A loop in which each row counts down from a number of its own.
fn masked<'b>(rng: &mut fastrand::Rng, x: Tensor<'b>, depth: usize) -> Vec<Tensor<'b>> {
    let (left, builder) = (x.at(1, 0).convert(I32), x.builder());
    if rng.usize(..4) == 0 {
        return until_accepted(rng, x, depth);
    }
    let all = [x, left, builder.zero(I32), builder.constant(wootz_ir::Literal::scalar(rng.i32(3..9)))];
    let (is_capped, is_leaky) = (rng.bool(), rng.usize(..8) == 0);
    let condition = Builder::function("condition", &types(&all), |_, p| {
        let any = p[1].gt(0).any(&[0]);
        vec![if is_capped { any & p[2].lt(p[3]) } else { any }]
    });
    let body = Builder::function("body", &types(&all), |_, p| {
        let (goes_on, next) =
            (p[1].gt(0), rowwise(rng, small(p[0] + p[2].convert(x.element()).splat(&x.dims())), depth + 1));
        let next = if is_leaky { next } else { goes_on.extend(&x.dims()).select(next, p[0]) };
        vec![next, goes_on.select(p[1] - 1, p[1]), p[2] + 1]
    });
    let mut results =
        builder.apply_many(Op::While { condition: condition.unwrap(), body: body.unwrap() }, &all).unwrap();
    // How often the loop ran depends on all rows.
    results.truncate(if rng.usize(..8) == 0 { 3 } else { 2 });
    results
}

/// A rejection sampler, in which each row keeps the first try that it accepts.
fn until_accepted<'b>(rng: &mut fastrand::Rng, x: Tensor<'b>, depth: usize) -> Vec<Tensor<'b>> {
    let (builder, all) = (x.builder(), [x, x.at(1, 0).gt(6.0), x.builder().zero(I32)]);
    let condition = Builder::function("condition", &types(&all), |_, p| vec![(!p[1]).any(&[0]) & p[2].lt(9)]);
    let body = Builder::function("body", &types(&all), |_, p| {
        let tried = rowwise(rng, small(p[0] + p[2].convert(x.element()).splat(&x.dims())), depth + 1);
        let accepts = tried.at(1, 0).lt(3.0);
        vec![(accepts & !p[1]).extend(&x.dims()).select(tried, p[0]), p[1] | accepts, p[2] + 1]
    });
    let op = Op::While { condition: condition.unwrap(), body: body.unwrap() };
    builder.apply_many(op, &all).unwrap()[..2].to_vec()
}

/// A few steps on a matrix of small whole numbers, which give another of the same type.
pub fn rowwise<'b>(rng: &mut fastrand::Rng, mut x: Tensor<'b>, depth: usize) -> Tensor<'b> {
    let (builder, element, dims) = (x.builder(), x.element(), x.dims());
    let (rows, width) = (dims[0], dims[1]);
    let combiner = |op| Builder::combiner(op, element).unwrap();
    for _ in 0..rng.usize(1..4) {
        let positions = x.convert(I32) - 1;
        let y = match rng.usize(..17) {
            0 => x * x + x.positions(rng.usize(..2), element),
            1 => x + x.reverse(&[usize::from(rng.usize(..6) > 0)]),
            2 => x + x.sum(&[1]).extend(&dims),
            3 => x.pad_axis(x.scalar_like(3.0), 1, 1, -1) + x,
            4 => builder.concatenate(&[x, x + 1.0], 1).slice_axis(1, 1..width + 1),
            5 => x.matmul(small(
                builder.iota(element, &[width, width], 0) * builder.iota(element, &[width, width], 1),
            )),
            6 => x.take_batched(1, positions, 1),
            7 => x + builder.iota(element, &[5], 0).take(0, positions),
            8 => {
                let batch = [0][..].into();
                let axes = IndexingAxes {
                    operand_batch: batch,
                    indices_batch: [0][..].into(),
                    collapsed: [1][..].into(),
                    indexed: [1][..].into(),
                    ..*IndexingAxes::of_vector(2)
                };
                builder.apply(
                    Op::Scatter { axes: Box::new(axes), combiner: combiner(BinaryOp::Add) },
                    &[x, positions, x],
                )
            }
            9 => builder.apply(
                Op::Scan { axis: 1, reverse: rng.bool(), combiner: combiner(BinaryOp::Add) },
                &[x, x.scalar_like(0.0)],
            ),
            10 => x.apply(Op::Sort { axis: 1, comparator: less(element) }),
            11 => {
                let axes = DotAxes {
                    lhs_batch: [0][..].into(),
                    rhs_batch: [0][..].into(),
                    lhs_contracted: [][..].into(),
                    rhs_contracted: [][..].into(),
                };
                x.dot_general(x + 1.0, axes).reduce_max(&[1])
            }
            12 => x.gt(3.0).any(&[1]).extend(&dims).select(x + 1.0, x * 3.0),
            13 => {
                let numbers = Vec::from_iter((0..rows).map(|_| rng.i32(0..8)));
                x + builder
                    .constant(wootz_ir::Literal::from_slice(&[rows], &numbers).unwrap())
                    .convert(element)
                    .extend(&dims)
            }
            14 if depth < 2 => masked(rng, x, depth)[0],
            15 if depth < 2 && rows * width < 200 => counted(rng, x, depth)[0],
            _ => x + 1.0,
        };
        x = small(y);
    }
    x
}

fn less(element: ElementType) -> wootz_ir::Computation {
    Builder::scalar_function("less", &[element; 2], |_, x| vec![x[0].compare(Direction::Lt, x[1])]).unwrap()
}
