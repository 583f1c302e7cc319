//! Steps that take positions from operands, which may lie outside.

use wootz_ir::ElementType::{self, I8, I32, I64, U8, U32, U64};
use wootz_ir::{BinaryOp, Builder, Dims, IndexingAxes, Literal, Op, Tensor, TensorType};

use super::data;
use super::scope::Scope;

fn index_element(s: &mut Scope) -> ElementType {
    s.one_of(&[I32, I32, I32, I32, I64, I64, I8, U8, U32, U64])
}

/// Positions along an axis of `size`, most of them inside.
fn positions<'b>(s: &mut Scope<'b>, ty: &TensorType, size: usize) -> Tensor<'b> {
    let size = size as i64;
    match s.rng.usize(..8) {
        0 => s.of_type(ty),
        1 => s.of_type(ty) % (size + 1),
        2 => {
            // As JAX counts a negative index from the end.
            let index = s.of_type(ty);
            index.lt(0).select(index + size, index)
        }
        3 => {
            let (first, step) = (s.rng.i64(0..3), s.rng.i64(1..3));
            (s.builder.iota(ty.element, &[ty.count()], 0) * step + first).reshape(&ty.dims)
        }
        _ => {
            let literal = data::literal(ty, |element| match s.rng.usize(..10) {
                0 => data::wild(&mut s.rng, element),
                // A window that starts here is partly inside.
                1 | 2 => Literal::from_integer(element, s.one_of(&[-2, -1, size + 1, size + 2]).into()),
                _ => Literal::from_integer(element, s.rng.i64(0..=size).into()),
            });
            s.input(literal)
        }
    }
}

fn window_sizes(s: &mut Scope, dims: &[usize]) -> Dims {
    dims.iter()
        .map(|&size| if s.rng.bool() { size } else { data::size(&mut s.rng, size).min(size) })
        .collect()
}

fn starts<'b>(s: &mut Scope<'b>, dims: &[usize], sizes: &[usize]) -> Vec<Tensor<'b>> {
    let ty = TensorType::scalar(index_element(s));
    dims.iter().zip(sizes).map(|(dim, size)| positions(s, &ty, dim - size)).collect()
}

pub fn dynamic_slice(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let sizes = window_sizes(s, &x.dims());
    let starts = starts(s, &x.dims(), &sizes);
    s.keep(x.dynamic_slice(&starts, &sizes))
}

pub fn dynamic_update(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let sizes = window_sizes(s, &x.dims());
    let at = starts(s, &x.dims(), &sizes);
    let update = match s.rng.usize(..4) {
        0 => x.dynamic_slice(&starts(s, &x.dims(), &sizes), &sizes),
        1 => x.dynamic_slice(&at, &sizes) + s.of_type(&x.ty().with_dims(&sizes)),
        _ => s.of_type(&x.ty().with_dims(&sizes)),
    };
    let updated = x.dynamic_update_slice(update, &at);
    s.keep(updated)?;
    if s.one_in(5) { s.keep(updated.dynamic_slice(&at, &sizes)) } else { Some(()) }
}

/// An update from two other parts of the same tensor, which often leaves only a border.
pub fn stencil(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let inside = Dims::from_iter(x.dims().iter().map(|&size| size - s.rng.usize(..3).min(size / 4)));
    let sizes = if s.one_in(3) { window_sizes(s, &x.dims()) } else { inside };
    let [a, b, at] = [(); 3].map(|()| starts(s, &x.dims(), &sizes));
    s.keep(x.dynamic_update_slice(x.dynamic_slice(&a, &sizes) + x.dynamic_slice(&b, &sizes), &at))
}

/// Random windows on `x`: how they are found, their indices, their sizes, and the shape of them all.
fn windows<'b>(s: &mut Scope<'b>, x: Tensor<'b>) -> Option<(Box<IndexingAxes>, Tensor<'b>, Dims, Dims)> {
    let dims = Some(x.dims()).filter(|dims| !dims.is_empty() && !dims.contains(&0))?;
    let (mut axes, mut sizes) = (IndexingAxes::default(), window_sizes(s, &dims));
    let mut order = data::permutation(&mut s.rng, dims.len());
    if dims.len() > 1 && s.one_in(4) {
        axes.operand_batch.extend(order.pop());
    }
    axes.indexed = order[..s.one_of(&[1, 1, 1, 2, 3]).min(order.len())].into();
    axes.collapsed = (0..dims.len()).filter(|axis| axes.indexed.contains(axis) && !s.one_in(3)).collect();
    let is_dropped = |axis: &usize| axes.collapsed.contains(axis) || axes.operand_batch.contains(axis);
    (0..dims.len()).filter(is_dropped).for_each(|axis| sizes[axis] = 1);
    let window: Dims = (0..dims.len()).filter(|axis| !is_dropped(axis)).map(|axis| sizes[axis]).collect();

    let each: usize = window.iter().chain(axes.operand_batch.iter().map(|&axis| &dims[axis])).product();
    let rank = s.one_of(&[0, 1, 1, 1, 2]);
    let mut batch = data::dims(&mut s.rng, rank, 2 * s.budget / each.max(1));
    for &axis in &axes.operand_batch {
        axes.indices_batch.push(s.rng.usize(..=batch.len()));
        batch.insert(axes.indices_batch[0], dims[axis]);
    }
    let mut index_dims = batch.clone();
    axes.index_vector = if s.one_in(3) { s.rng.usize(..=batch.len()) } else { batch.len() };
    if axes.indexed.len() > 1 || axes.index_vector < batch.len() || s.rng.bool() {
        index_dims.insert(axes.index_vector, axes.indexed.len());
        axes.indices_batch.iter_mut().for_each(|axis| *axis += usize::from(*axis >= axes.index_vector));
    }
    let index_type = TensorType::new(index_element(s), &index_dims);
    let indices = positions(s, &index_type, dims[axes.indexed[0]] - sizes[axes.indexed[0]]);

    let rank = batch.len() + window.len();
    axes.window = if s.one_in(3) { data::permutation(&mut s.rng, rank) } else { (0..rank).rev().collect() };
    axes.window.truncate(window.len());
    axes.window.sort_unstable();
    axes.window.iter().zip(window).for_each(|(&axis, size)| batch.insert(axis, size));
    Some((Box::new(axes), indices, sizes, batch))
}

pub fn gather(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let (axes, indices, slice_sizes, _) = windows(s, x)?;
    s.keep(s.builder.apply(Op::Gather { axes, slice_sizes }, &[x, indices]))
}

/// Updates apply in order, so a scatter is exact whatever it combines.
pub fn scatter(s: &mut Scope) -> Option<()> {
    let mut targets = vec![s.any()];
    if s.one_in(8) {
        let ty = targets[0].ty().with_element(data::element(&mut s.rng));
        targets.push(s.of_type(&ty));
    }
    scattered(s, &targets)?.into_iter().try_for_each(|result| s.keep(result))
}

fn scattered<'b>(s: &mut Scope<'b>, targets: &[Tensor<'b>]) -> Option<Vec<Tensor<'b>>> {
    let (axes, indices, _, dims) = windows(s, targets[0])?;
    let elements: Vec<_> = targets.iter().map(|x| x.element()).collect();
    let op = s.one_of(&[None, None, Some(BinaryOp::Add), Some(BinaryOp::Add), Some(BinaryOp::Maximum)]);
    let op = op.filter(|_| elements.iter().all(|element| !element.is_complex()));
    let combiner = Builder::scalar_function("combine", &elements.repeat(2), |_, x| {
        let (old, new) = x.split_at(elements.len());
        old.iter().zip(new).map(|(&old, &new)| op.map_or(new, |op| old.binary(op, new))).collect()
    });
    let updates: Vec<_> = targets.iter().map(|x| s.of_type(&x.ty().with_dims(&dims))).collect();
    let op = Op::Scatter { axes, combiner: combiner.unwrap() };
    Some(s.builder.apply_many(op, &[targets, &[indices], &updates].concat()).unwrap())
}

/// `x` after `count` updates of small parts, each of which may read the last.
fn updated<'b>(s: &mut Scope<'b>, mut x: Tensor<'b>, count: usize) -> Option<Tensor<'b>> {
    for _ in 0..count {
        let sizes = Dims::from_iter(x.dims().iter().map(|&size| data::size(&mut s.rng, size / 4).min(size)));
        let [from, to] = [(); 2].map(|()| starts(s, &x.dims(), &sizes));
        x = match s.rng.usize(..3) {
            0 => x.dynamic_update_slice(s.of_type(&x.ty().with_dims(&sizes)), &to),
            1 => x.dynamic_update_slice(x.dynamic_slice(&from, &sizes), &to),
            _ => {
                let budget = std::mem::replace(&mut s.budget, x.ty().count() / 20 + 1);
                let results = scattered(s, &[x]);
                s.budget = budget;
                results?[0]
            }
        };
    }
    Some(x)
}

/// A select or a case between a tensor and its updates, or between two lines of them.
pub fn guarded_update(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.rank() > 0)?;
    let counts = s.one_of(&[[1, 0], [0, 1], [2, 0], [0, 3], [1, 1], [2, 1]]);
    let sides = [updated(s, x, counts[0])?, updated(s, x, counts[1])?];
    if s.one_in(6) {
        s.keep(sides[0])?;
    }
    if s.one_in(3) {
        let index = s.of_type(&TensorType::scalar(I32)) % 4;
        let branch =
            |_| Builder::function("pick", &[x.ty(), x.ty()], |_, x| vec![x[s.rng.usize(..2)]]).unwrap();
        let op = Op::Case { branches: (0..3).map(branch).collect() };
        return s.keep_all(op, &[index, sides[0], sides[1]]);
    }
    let axes = if s.rng.bool() { Dims::new() } else { data::some_axes(&mut s.rng, x.rank()) };
    let dims = Dims::from_iter(axes.iter().map(|&axis| x.dims()[axis]));
    let holds = (s.of_type(&TensorType::new(I32, &dims)) & 1).eq(0);
    s.keep(holds.broadcast(&x.dims(), &axes).select(sides[0], sides[1]))
}
