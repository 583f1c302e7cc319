//! Steps with regions: loops, cases and calls.

use wootz_ir::ElementType::{I8, I32, I64, U32};
use wootz_ir::{Builder, Computation, Direction, Literal, Op, Tensor, TensorType};

use super::scope::Scope;

const MAX_DEPTH: usize = 2;

pub fn operands<'b>(s: &mut Scope<'b>, most: usize) -> Option<Vec<Tensor<'b>>> {
    let mut operands = vec![Some(s.any()).filter(|_| s.depth < MAX_DEPTH)?];
    for _ in 1..s.rng.usize(1..=most) {
        operands.push(if s.rng.bool() { s.like(operands[0]) } else { s.any() });
    }
    Some(operands)
}

pub fn types(tensors: &[Tensor]) -> Vec<TensorType> {
    tensors.iter().map(|x| x.ty()).collect()
}

/// A function of a few random steps, whose results `finish` picks.
pub fn region(
    s: &mut Scope,
    parameters: &[TensorType],
    finish: impl for<'r> FnOnce(&mut Scope<'r>, &[Tensor<'r>]) -> Vec<Tensor<'r>>,
) -> Computation {
    let steps = s.rng.usize(..6);
    let function = Builder::function("region", parameters, |builder, parameters| {
        let mut pool = parameters.to_vec();
        s.rng.shuffle(&mut pool);
        let mut inner = Scope::new(builder, s.rng.fork(), s.choices, s.budget, s.depth + 1, pool);
        inner.grow(s.choices, steps);
        finish(&mut inner, parameters)
    });
    function.unwrap()
}

/// A value of type `ty` that a region has just computed, or as near as may be.
pub fn latest<'b>(s: &mut Scope<'b>, ty: &TensorType) -> Tensor<'b> {
    if s.rng.bool() {
        return s.of_type(ty);
    }
    let x = s.any();
    super::scope::cast(s.fit(x, &ty.dims), ty.element)
}

/// A counted loop. Its operands are the counter, the other state, the limit and the other captures.
pub fn repeat(s: &mut Scope) -> Option<()> {
    let (state, captures) = (operands(s, 4)?, operands(s, 2)?);
    let element = s.one_of(&[I32, I32, I32, I64, U32, I8]);
    let trips = s.one_of(if s.budget > 1000 { &[0, 1, 2, 3, 4] } else { &[0, 1, 2, 3, 5, 6, 18] });
    let (first, step, direction) = s.one_of(&[
        (0, 1, Direction::Lt),
        (0, 1, Direction::Lt),
        (0, 1, Direction::Ne),
        (2, 3, Direction::Le),
        (trips + 1, -1, Direction::Gt),
        (2 * trips + 3, -2, Direction::Ge),
    ]);
    let ends = [first, first + trips * step].map(|end| Literal::from_integer(element, i128::from(end)));
    let [first, limit] = ends.map(|end| if s.one_in(4) { s.input(end) } else { s.builder.constant(end) });
    let operands = [&[first], &state[..], &[limit], &captures].concat();
    let (states, types) = (state.len() + 1, types(&operands));

    let condition = Builder::function("condition", &types, |_, p| vec![p[0].compare(direction, p[states])]);
    let body = region(s, &types, |s, p| {
        let counter = p[0] + step;
        [counter].into_iter().chain(p[1..states].iter().map(|&old| next_state(s, old, p))).collect()
    });
    s.keep_all(Op::While { condition: condition.unwrap(), body }, &operands)
}

/// A scan that stacks a row on each trip, forwards or backwards, and that may leave some rows as they were.
pub fn stack(s: &mut Scope) -> Option<()> {
    let [old, source] = [Some(s.any()).filter(|x| s.depth < MAX_DEPTH && x.rank() > 0)?, s.any()];
    let axis = s.rng.usize(..old.rank());
    let rows = Some(old.dims()[axis] as i64).filter(|rows| (1..=40).contains(rows))?;
    let [first, end] = s.one_of(&[[0, rows], [0, rows], [0, rows], [1, rows], [0, rows - 1], [-1, rows + 1]]);
    let (step, last) = (s.one_of(&[1, 1, 1, 2]), s.one_of(&[None, None, Some(rows - 1), Some(rows - 2)]));
    let operands = [s.builder.constant(Literal::from_integer(I32, first.into())), old, source];
    let types = types(&operands);

    let condition = Builder::function("condition", &types, |_, p| vec![p[0].lt(end)]);
    let body = Builder::function("body", &types, |builder, p| {
        let mut inner = Scope::new(builder, s.rng.fork(), s.choices, s.budget, s.depth + 1, vec![p[0], p[2]]);
        inner.grow(s.choices, s.rng.usize(..3));
        let (mut sizes, mut starts) = (old.dims(), vec![p[0].full_like(0.0); old.rank()]);
        (sizes[axis], starts[axis]) = (1, last.map_or(p[0], |last| p[0].full_like(last as f64) - p[0]));
        vec![p[0] + step, p[1].dynamic_update_slice(latest(&mut inner, &old.ty().with_dims(&sizes)), &starts)]
    });
    s.keep_all(Op::While { condition: condition.unwrap(), body: body.unwrap() }, &operands)
}

fn next_state<'b>(s: &mut Scope<'b>, old: Tensor<'b>, parameters: &[Tensor<'b>]) -> Tensor<'b> {
    match s.rng.usize(..8) {
        0 | 1 => s.one_of(&parameters.iter().copied().filter(|x| x.ty() == old.ty()).collect::<Vec<_>>()),
        2 | 3 if old.rank() > 0 && old.ty().count() > 0 => {
            // One row for each trip, as a scan stacks its outputs.
            let (mut sizes, axis) = (old.dims(), s.rng.usize(..old.rank()));
            sizes[axis] = 1;
            let mut starts = vec![parameters[0].full_like(0.0); old.rank()];
            starts[axis] = parameters[0];
            let mut row = latest(s, &old.ty().with_dims(&sizes));
            if s.rng.bool() {
                starts[axis] = parameters[0] - s.one_of(&[0, 1]);
                row = row + old.dynamic_slice(&starts, &sizes);
                starts[axis] = parameters[0];
            }
            old.dynamic_update_slice(row, &starts)
        }
        4 | 5 => old + latest(s, &old.ty()),
        6 if old.rank() > 0 => old.reverse(&[s.rng.usize(..old.rank())]) + s.like(old),
        _ => latest(s, &old.ty()),
    }
}

pub fn case(s: &mut Scope) -> Option<()> {
    let (arguments, results) = (operands(s, 3)?, types(&operands(s, 2)?));
    let index = s.of_type(&TensorType::scalar(I32));
    let index = if s.one_in(3) { index } else { index & 1 };
    let branch = |_| region(s, &types(&arguments), |s, _| results.iter().map(|ty| latest(s, ty)).collect());
    let count = 1 + arguments.len() % 3;
    let branches = (0..count).map(branch).collect();
    s.keep_all(Op::Case { branches }, &[&[index], &arguments[..]].concat())
}

pub fn call(s: &mut Scope) -> Option<()> {
    let arguments = operands(s, 3)?;
    let callee = region(s, &types(&arguments), |s, _| vec![s.any(), s.any()]);
    s.keep_all(Op::Call(callee.clone()), &arguments)?;
    let others: Vec<_> = arguments.iter().map(|&x| s.like(x)).collect();
    if s.rng.bool() { s.keep_all(Op::Call(callee), &others) } else { Some(()) }
}
