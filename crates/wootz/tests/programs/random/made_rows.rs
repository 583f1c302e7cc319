//! Work that has no independent rows as it stands, and of which the `batch` pass makes some.

use wootz_ir::ElementType::{Bool, F32, F64, I32, I64};
use wootz_ir::{
    BinaryOp, Builder, DotAxes, ElementType, IndexingAxes, Literal, Op, Tensor, TensorType, repeat,
};

use super::batches::{rowwise, small};
use super::control_flow::types;
use super::scope::{Moves, Scope};

pub const KINDS: Moves = &[(1, serial), (1, agreeing), (1, squares), (1, scatter_of_rows)];

/// Only outside other loops, and now and then, since each is long.
pub fn any(s: &mut Scope) -> Option<()> {
    let (_, kind) = s.one_of(KINDS);
    (s.depth == 0 && s.one_in(4)).then(|| kind(s))?
}

/// Small whole numbers, which differ from place to place.
fn numbers<'b>(s: &mut Scope<'b>, element: ElementType, dims: &[usize]) -> Tensor<'b> {
    let values = Vec::from_iter((0..dims.iter().product()).map(|_| s.rng.i32(0..8)));
    s.input(Literal::from_slice(dims, &values).unwrap()).convert(element)
}

/// Exact, and dear enough to be worth a lane.
fn dear(x: Tensor) -> Tensor {
    small(((x + 1.0).sqrt() / 0.3 + x * x / (x + 0.7)).sqrt() * 9.0)
}

/// A scan with a few chains, which may forget always, for a while or never, and with work before and after them.
fn serial(s: &mut Scope) -> Option<()> {
    let (trips, element, width) =
        (s.one_of(&[40, 67, 300, 701, 1290]), s.one_of(&[F32, F64]), s.one_of(&[1, 1, 1, 3]));
    let inputs = [numbers(s, element, &[trips, width]), numbers(s, element, &[width, trips])];
    let carried = Vec::from_iter((0..s.rng.usize(1..4)).map(|_| numbers(s, element, &[width])));
    let blanks = inputs.map(|input| input.full_like(0.0));
    let (rng, is_filter, is_reversed) = (&mut s.rng.fork(), s.rng.bool(), s.one_in(3));
    let last = repeat(
        s.builder.range(I32, trips),
        &[&blanks, &carried[..]].concat(),
        &inputs,
        |trip, state, inputs| {
            let row = if is_reversed { trip.full_like((trips - 1) as f64) - trip } else { trip };
            let (mut pool, mut next) = (vec![inputs[0].read(0, row), inputs[1].read(1, row)], Vec::new());
            for &old in &state[2..] {
                let mut x = pool[rng.usize(..pool.len())];
                if !is_filter && rng.bool() {
                    x = dear(x + small(trip).convert(element));
                }
                let faded = (old / 3.0).floor();
                let new = match rng.usize(..if is_filter { 4 } else { 6 }) {
                    0 | 1 => faded + x,
                    2 => trip.lt(rng.i64(..).rem_euclid(trips as i64)).select(faded, small(old)) + x,
                    3 => small(old * 3.0 + x),
                    4 => old + x,
                    _ => x,
                };
                pool.push(if is_filter { new } else { dear(if rng.bool() { new } else { old }) });
                next.push(new);
            }
            let outputs = [0, 1].map(|axis| state[axis].write(axis, row, pool[rng.usize(2..pool.len())]));
            Ok([&outputs, &next[..]].concat())
        },
    );
    s.keep_all(Op::Barrier, &last.unwrap())
}

/// A loop as solver libraries write it. Now and then its rows break the agreement, and the plain loop must count.
fn agreeing(s: &mut Scope) -> Option<()> {
    let (rows, element, index) =
        (s.one_of(&[9, 16, 37, 67]), s.one_of(&[I32, F32, F64]), s.one_of(&[I32, I64]));
    let (x, left) = (numbers(s, element, &[rows, 2]), numbers(s, I32, &[rows]) + i64::from(!s.one_in(6)));
    let (set, saved) =
        (s.builder.full(&TensorType::new(Bool, &[rows]), 1.0), numbers(s, element, &[rows, 5, 2]));
    let all = [s.builder.zero(I32), set, x, left, set, saved, numbers(s, index, &[rows]) - 6];
    let (rng, limit, asks_later, lags) =
        (&mut s.rng.fork(), s.one_of(&[4, 20, 20]), s.one_in(4), s.one_in(6));
    let condition =
        Builder::function("condition", &types(&all), |_, p| vec![p[3].gt(0).any(&[0]) & p[0].lt(limit)]);
    let body = Builder::function("body", &types(&all), |builder, p| {
        let &[step, flag, x, left, asks, saved, place] = p else { unreachable!() };
        let y = rowwise(rng, small(x + asks.any(&[0]).convert(element)), 2);
        let asks_next = if asks_later { left.eq(3) & y.at(1, 0).eq(2.0) } else { asks & !asks };
        let masked = |new: Tensor<'_>, old: Tensor<'_>| {
            flag.extend(&old.dims()).select(builder.tensor(new.value()), builder.tensor(old.value()))
        };

        let wrap = |place: Tensor<'_>| builder.tensor(place.lt(0).select(place + 5, place).value());
        let axes = |window: &[usize], collapsed: &[usize]| {
            let (batch, indexed) = ([0][..].into(), [1][..].into());
            let rest = IndexingAxes {
                window: window.into(),
                collapsed: collapsed.into(),
                indexed,
                ..*IndexingAxes::of_vector(1)
            };
            Box::new(IndexingAxes { operand_batch: batch, indices_batch: [0][..].into(), ..rest })
        };
        let [written, read] =
            [wrap(place).convert(I32), wrap(place.convert(I32))].map(|at| at.reshape(&[rows, 1]));
        let old = builder.apply(
            Op::Gather { axes: axes(&[1, 2], &[]), slice_sizes: [1, 1, 2][..].into() },
            &[saved, read],
        );
        let combiner = Builder::scalar_function("replace", &[element; 2], |_, x| vec![x[1]]).unwrap();
        let saved = builder.apply(
            Op::Scatter { axes: axes(&[1], &[1]), combiner },
            &[saved, written, masked(y, old.reshape(&[rows, 2]))],
        );
        let goes_on = flag & left.gt(i64::from(!lags));
        vec![
            step + 1,
            goes_on,
            masked(y, x),
            masked(left - 1, left),
            masked(asks_next, asks),
            saved,
            masked(place + 1, place),
        ]
    });
    let last =
        s.builder.apply_many(Op::While { condition: condition.unwrap(), body: body.unwrap() }, &all).unwrap();
    s.keep_all(Op::Barrier, &last[1..])
}

/// Attention, perhaps with a mask and something like its gradient, on whole numbers.
fn squares(s: &mut Scope) -> Option<()> {
    let (heads, queries, keys) =
        s.one_of(&[(1, 150, 61), (1, 67, 80), (3, 71, 64), (9, 24, 31), (8, 70, 70)]);
    let element = s.one_of(&[F32, F64]);
    let [q, k, v] = [queries, keys, keys].map(|length| numbers(s, element, &[heads, length, 2]));
    let product = |x: Tensor<'_>, y: Tensor<'_>, summed: [usize; 2]| {
        let [lhs_contracted, rhs_contracted] = summed.map(|axis| [axis][..].into());
        let axes =
            DotAxes { lhs_batch: [0][..].into(), rhs_batch: [0][..].into(), lhs_contracted, rhs_contracted };
        q.builder().tensor(x.value()).dot_general(q.builder().tensor(y.value()), axes)
    };
    let mut scores = product(q, k, [2, 2]);
    let dims = scores.dims();
    if s.rng.bool() {
        let [row, column] = [0, 1].map(|axis| s.builder.iota(I32, &dims[1..], axis));
        scores = row.ge(column).broadcast(&dims, &[1, 2]).select(scores, 0.0);
    }
    let weights = small(scores.reduce_max(&[2]).extend(&dims) - scores);
    let mut results = vec![small(product(weights, v, [2, 1]) + weights.sum(&[2]).extend(&q.dims()))];
    if s.rng.bool() {
        // Rows that mix make the reverse pass wait.
        let cotangent = if s.rng.bool() { results[0].reverse(&[0, 1]) } else { results[0] };
        let changes = small(product(cotangent, v, [2, 2]) * weights);
        let changes = small(changes - changes.sum(&[2]).extend(&dims));
        let sums = [
            product(weights, cotangent, [1, 1]),
            product(changes, k, [2, 1]),
            product(changes, q, [1, 1]),
            changes.sum(&[0, 1]),
        ];
        results.extend(sums.map(|sum| sum.convert(I32)));
    }
    results.extend(s.one_in(10).then_some(weights));
    s.keep_all(Op::Barrier, &results)
}

/// Its combiner shows the order of the updates, some of which are out of bounds.
fn scatter_of_rows(s: &mut Scope) -> Option<()> {
    let (rows, width, element) = (s.one_of(&[13, 32, 47]), s.one_of(&[16, 19]), s.one_of(&[I32, F32, F64]));
    let points = s.one_of(&[&[200][..], &[333], &[7, 41]]);
    let dims = [points, &[width]].concat();
    let indices = (numbers(s, I64, points) * s.one_of(&[0, 7, 7]) + numbers(s, I64, points) - 2)
        .convert(s.one_of(&[I32, I64]));
    let start = if s.rng.bool() {
        numbers(s, element, &[rows, width])
    } else {
        s.builder.zero(element).splat(&[rows, width])
    };
    let updates = match s.rng.bool() {
        true => numbers(s, element, &dims),
        false => {
            numbers(s, element, &[9, width]).take(0, numbers(s, I32, points))
                + s.builder.iota(element, &dims, 0)
        }
    };
    let combiner = match s.rng.bool() {
        true => Builder::combiner(BinaryOp::Add, element),
        false => Builder::scalar_function("mix", &[element; 2], |_, x| vec![small(x[0] * 3.0 + x[1])]),
    };
    let axes = Box::new(IndexingAxes {
        window: [points.len()][..].into(),
        ..*IndexingAxes::of_vector(points.len())
    });
    s.keep_all(Op::Scatter { axes, combiner: combiner.unwrap() }, &[start, indices, updates])
}
