//! Eigenvalues and singular values, by Jacobi rotations.
//!
//! A step pairs each row of the top half with one of the bottom half, rotates all the pairs at once, and
//! moves the rows on as in a round-robin tournament. After a *sweep*, every two rows have met and all are
//! back in place. Tensors here have the batch as their third axis, which is the one that gets vectorised.

use wootz_ir::{BinaryOp, Builder, ElementKind, ElementType, Op, Result, SliceAxis, Tensor, repeat};

use super::arithmetic::{each_part, parts, real_part, squared_norm};
use super::{INDEX, Venue, coordinates, expand};

/// Convergence is quadratic, and takes about ten.
const MOST_SWEEPS: i64 = 60;

/// The eigenvectors and eigenvalues of a row of matrices, from their lower triangles.
pub fn eigh(a: Tensor) -> Result<Vec<Tensor>> {
    let (n, a) = (a.size(1), a.transpose(&[1, 2, 0]));
    let [i, j] = coordinates(a);
    let upper = i.eq(j).select(real_part(a).convert(a.element()), a.transpose(&[1, 0, 2]).conj());
    let (a, scale) = normalised(i.gt(j).select(a, upper));
    let a = a.resize(&[n.next_multiple_of(2), n.next_multiple_of(2), a.size(2)]);

    let state = sweeps([a, identity(a)], |[a, vectors]| {
        let half = a.size(0) / 2;
        let [first, second] = halves(real_part(diagonal(a, 0, 2 * half)), 0);
        let between = diagonal(a, half, half);
        let epsilon = epsilon(a);
        let needed = between.abs().gt((first.abs().sqrt() * second.abs().sqrt()).max(epsilon) * epsilon);
        let rotation = Givens::new(first, second, between, needed);
        // What rounding leaves of the entries that were eliminated would keep the sweeps from ending.
        let [i, j] = coordinates(a);
        let rotated = rotation.apply(rotation.conj().apply(a, 0), 1);
        let rotated = (i - j).abs().eq(half as i64).select(a.full_like(0.0), rotated);
        ([move_on(move_on(rotated, 0), 1), move_on(rotation.apply(vectors, 0), 0)], needed)
    })?;

    let values = real_part(diagonal(state[0], 0, n));
    let (values, [vectors]) = sorted(values, [state[1].resize(&[n, n, a.size(2)])])?;
    Ok(vec![spoiled(vectors, scale).transpose(&[2, 1, 0]), rescaled(values, scale)])
}

/// The singular values, `u` and `vh` of a row of matrices that are not wide.
pub fn svd(a: Tensor, full: bool, venue: Venue) -> Result<Vec<Tensor>> {
    let (count, m, n) = (a.size(0), a.size(1), a.size(2));
    let (columns, scale) = normalised(a.transpose(&[2, 1, 0]));
    let even = n.next_multiple_of(2);
    let state = [columns.resize(&[even, m, count]), identity(columns.resize(&[even, n, count]))];

    let state = sweeps(state, |state| {
        let [p, q] = halves(state[0], 0);
        let [first, second] = [p, q].map(|column| squared_norm(column).sum(&[1]));
        let (between, epsilon) = ((p.conj() * q).sum(&[1]), epsilon(p));
        let is_skew = between.abs().gt(first.sqrt() * second.sqrt() * (epsilon * (m as f64).sqrt()));
        // A column that is nothing but rounding error would go on shrinking for ever.
        let needed = is_skew & first.min(second).gt(epsilon.powi(4));
        let rotation = Givens::new(first, second, between, needed);
        (state.map(|x| move_on(rotation.apply(x, 0), 0)), needed)
    })?;

    let [columns, vectors] = state.map(|x| x.slice_axis(0, 0..n));
    let (negated, [columns, vectors]) = sorted(-squared_norm(columns).sum(&[1]).sqrt(), [columns, vectors])?;
    // The columns are orthogonal, so R is diagonal. Q completes a basis where they do not span one.
    let factors = expand(&Op::Qr, &[columns.transpose(&[2, 1, 0])], venue)?;
    let packed = factors[0].resize(&[count, m, if full { m } else { n }]);
    let u = expand(&Op::HouseholderProduct, &[packed, factors[1]], venue)?[0];
    let r = real_part(diagonal(factors[0].resize(&[count, n, n]).transpose(&[1, 2, 0]), 0, n));
    let vectors = r.lt(0.0).broadcast(&vectors.dims(), &[0, 2]).select(-vectors, vectors);
    let [u, vh] = [u.transpose(&[1, 2, 0]), vectors.conj()].map(|x| spoiled(x, scale).transpose(&[2, 0, 1]));
    Ok(vec![rescaled(-negated, scale), u, vh])
}

/// Repeats `step`, which also tells which pairs it rotated, until a whole sweep rotates none.
fn sweeps<'b>(
    state: [Tensor<'b>; 2],
    step: impl for<'c> Fn([Tensor<'c>; 2]) -> ([Tensor<'c>; 2], Tensor<'c>),
) -> Result<[Tensor<'b>; 2]> {
    let builder = state[0].builder();
    let operands = [builder.zero(INDEX), !builder.zero(ElementType::Bool), state[0], state[1]];
    let (types, location) = (operands.map(Tensor::ty), builder.location());
    let condition = Builder::function("unfinished", &types, |_, x| vec![x[1] & x[0].lt(MOST_SWEEPS)])?;
    let body = Builder::try_function("sweep", &types, |inner, x| {
        inner.set_location(location);
        let start = [inner.zero(ElementType::Bool), x[2], x[3]];
        let end = repeat(inner.up_to(x[2].size(0) - 1), &start, &[], |_, x, _| {
            let ([a, b], rotated) = step([x[1], x[2]]);
            Ok(vec![rotated.reduce(BinaryOp::Or, x[0], &[0, 1]), a, b])
        })?;
        Ok([vec![x[0] + 1], end].concat())
    })?;
    let end = builder.apply_many(Op::While { condition, body }, &operands)?;
    Ok([end[2], end[3]])
}

/// One plane rotation for each pair and each member of the batch.
struct Givens<'b> {
    sine: Tensor<'b>,
    /// One less the cosine, which keeps its digits when the angle is small.
    versine: Tensor<'b>,
}

impl<'b> Givens<'b> {
    /// Where it is `needed`, makes `[[first, between], [conj(between), second]]` diagonal.
    fn new(first: Tensor<'b>, second: Tensor<'b>, between: Tensor<'b>, needed: Tensor<'b>) -> Self {
        let (gap, size) = ((second - first) * 0.5, between.abs());
        let [run, rise] = [gap.abs(), size].map(|side| side / gap.abs().max(size));
        let tangent = needed.select(rise / (run + (run * run + rise * rise).sqrt()), 0.0);
        let secant = (tangent * tangent + 1.0).sqrt();
        let sine = gap.lt(0.0).select(-tangent, tangent) / secant;
        Self {
            sine: each_part(between, |part| needed.select(part / size * sine, 0.0)),
            versine: sine * sine * secant / (secant + 1.0),
        }
    }

    fn conj(&self) -> Self {
        Self { sine: self.sine.conj(), ..*self }
    }

    fn apply(&self, x: Tensor<'b>, axis: usize) -> Tensor<'b> {
        let [p, q] = halves(x, axis);
        let [sine, versine] = [self.sine, self.versine].map(|x| x.broadcast(&p.dims(), &[axis, 2]));
        let lost = |x| each_part(x, |part| part * versine);
        x.builder().concatenate(&[p - (sine.conj() * q + lost(p)), q + (sine * p - lost(q))], axis)
    }
}

fn halves(x: Tensor, axis: usize) -> [Tensor; 2] {
    let half = x.size(axis) / 2;
    [0, half].map(|start| x.slice_axis(axis, start..start + half))
}

/// The first row stays. The others go round: down the top half, and up the bottom half.
fn move_on(x: Tensor, axis: usize) -> Tensor {
    let half = x.size(axis) / 2;
    if half == 1 {
        return x;
    }
    let order = [0..1, half..half + 1, 1..half - 1, half + 1..2 * half, half - 1..half];
    let rows = order.into_iter().filter(|rows| !rows.is_empty()).map(|rows| x.slice_axis(axis, rows));
    x.builder().concatenate(&Vec::from_iter(rows), axis)
}

/// `count` entries of the diagonal that starts in the first row, at `column`.
fn diagonal(a: Tensor, column: usize, count: usize) -> Tensor {
    let (width, batch) = (a.size(1), a.size(2));
    let entries =
        SliceAxis { start: column, limit: column + (count - 1) * (width + 1) + 1, stride: width + 1 };
    let whole = SliceAxis { start: 0, limit: batch, stride: 1 };
    a.reshape(&[a.size(0) * width, batch]).apply(Op::Slice(vec![entries, whole]))
}

fn identity(like: Tensor) -> Tensor {
    let [i, j] = coordinates(like);
    i.eq(j).select(like.full_like(1.0), 0.0)
}

fn epsilon(x: Tensor) -> f64 {
    if x.element().real() == ElementType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// Each matrix divided by a power of two near its greatest entry, and those powers. Where an entry is not
/// finite, nor is the power, and the matrix becomes zero.
fn normalised(a: Tensor) -> (Tensor, Tensor) {
    let real = a.element().real();
    let integer = ElementType::integer(ElementKind::Signed, real.bits()).unwrap_or(INDEX);
    let mask = real_part(a).full_like(f64::INFINITY).bitcast(integer);
    let exponents = parts(a).into_iter().map(|part| part.bitcast(integer) & mask).reduce(Tensor::max);
    let greatest = exponents.unwrap_or(mask).reduce(BinaryOp::Maximum, a.builder().zero(integer), &[0, 1]);
    let least_normal = if real == ElementType::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let scale = greatest.bitcast(real).max(least_normal);
    let divisor = scale.broadcast(&a.dims(), &[2]);
    (each_part(a, |part| divisor.is_finite().select(part / divisor, 0.0)), scale)
}

/// `x`, with NaN for the matrices that had an entry that is not finite.
fn spoiled<'b>(x: Tensor<'b>, scale: Tensor<'b>) -> Tensor<'b> {
    scale.is_finite().broadcast(&x.dims(), &[2]).select(x, f64::NAN)
}

/// The values of the matrices as they were given, with the batch first. Zero times infinity is NaN.
fn rescaled<'b>(values: Tensor<'b>, scale: Tensor<'b>) -> Tensor<'b> {
    (values * scale.broadcast(&values.dims(), &[1])).transpose(&[1, 0])
}

/// The keys in ascending order, and the rows of each of `tensors` in the same order.
fn sorted<'b, const N: usize>(
    keys: Tensor<'b>,
    mut tensors: [Tensor<'b>; N],
) -> Result<(Tensor<'b>, [Tensor<'b>; N])> {
    let mut ordered = keys;
    for x in &mut tensors {
        let elements = [keys.element(), keys.element(), x.element(), x.element()];
        let comparator = Builder::scalar_function("less", &elements, |_, x| vec![x[0].lt(x[1])])?;
        let operands = [keys.broadcast(&x.dims(), &[0, 2]), *x];
        let results = x.builder().apply_many(Op::Sort { axis: 0, comparator }, &operands)?;
        (ordered, *x) = (results[0].at(1, 0), results[1]);
    }
    Ok((ordered, tensors))
}
