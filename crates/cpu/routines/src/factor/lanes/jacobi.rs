//! Jacobi's method: each pair of columns is rotated in turn, until a whole *sweep* finds nothing to do in any lane.

use wootz_vir::{Scalar, V};

use super::across::Across;
use crate::number::Number;
use crate::sharing::each;

/// A matrix is scaled to about this size, so that products of the squares of its small entries stay in range.
pub const SCALED_SIZE: f64 = (1 << 20) as f64;
/// Convergence is quadratic.
const MOST_SWEEPS: i64 = 60;

/// Finds the eigenvalues of the Hermitian matrix `a`, in ascending order, and its eigenvectors.
pub fn diagonalise<'b>(a: Across<'b>, values: Across<'b>, vectors: Option<Across<'b>>) {
    let (field, epsilon) = (a.view.field, a.epsilon());
    vectors.into_iter().for_each(Across::make_identity);
    sweep(a, vectors, |p, q| {
        let (first, second, between) = (a.get(p, p).re, a.get(q, q).re, a.get(p, q));
        let negligible = (first * second).abs().max((epsilon * SCALED_SIZE).powi(2)) * epsilon.powi(2);
        let is_needed = between.add_square(first.like(0.0)).gt(negligible);
        p.builder().when(is_needed.any(), || {
            let rotation = Rotation::new(first, second, between, is_needed);
            vectors.into_iter().chain([a]).for_each(|x| rotation.apply(x, [p, q]));
            each(a.index(0)..a.ends()[0], 1, |k| {
                [p, q].into_iter().for_each(|j| a.set(j, k, a.get(k, j).conj()))
            });
            let left_over = a.constant(0.0).only_if(is_needed, between);
            a.set(p, q, left_over);
            a.set(q, p, left_over.conj());
            a.set(p, p, field.real(first - rotation.shift));
            a.set(q, q, field.real(second + rotation.shift));
        });
        is_needed
    });
    values.change(|_, _, k| a.get(k, k));
    sort(values, vectors.as_slice(), V::lt);
}

/// Finds the singular values, greatest first. With `vectors`, `a` is left multiplied by them, so that its columns are
/// orthogonal and have those lengths.
pub fn orthogonalise<'b>(a: Across<'b>, values: Across<'b>, vectors: Option<Across<'b>>) {
    let (b, zero, epsilon) = (a.view.start.builder(), a.constant(0.0), a.epsilon());
    let rows = || a.index(0)..a.ends()[0];
    vectors.into_iter().for_each(Across::make_identity);
    sweep(a, vectors, |p, q| {
        let sums = b.counted(rows(), 1, &[vec![zero.re; 2], zero.parts()].concat(), |k, sums| {
            let (x, y) = (a.get(k, p), a.get(k, q));
            let between = x.conj().mul_add(y, Number::from_parts(&sums[2..]));
            [vec![x.add_square(sums[0]), y.add_square(sums[1])], between.parts()].concat()
        });
        let (first, second, between) = (sums[0], sums[1], Number::from_parts(&sums[2..]));
        let is_skew = between.add_square(zero.re).gt(first * second * (epsilon.powi(2) * a.sides[0] as f64));
        // A column that is nothing but rounding error would go on shrinking for ever.
        let is_needed = is_skew & first.min(second).gt((epsilon.powi(2) * SCALED_SIZE).powi(2));
        b.when(is_needed.any(), || {
            let rotation = Rotation::new(first, second, between, is_needed);
            vectors.into_iter().chain([a]).for_each(|x| rotation.apply(x, [p, q]));
        });
        is_needed
    });
    values.change(|_, _, j| {
        a.view
            .field
            .real(b.counted(rows(), 1, &[zero.re], |k, sum| vec![a.get(k, j).add_square(sum[0])])[0].sqrt())
    });
    sort(values, &vectors.map_or(Vec::new(), |vectors| vec![a, vectors]), V::gt);
}

/// Runs `state = visit(p, q, state)` for each `p < q` of the columns of `a`.
fn each_pair<'b>(
    a: Across<'b>,
    state: &[V<'b>],
    visit: impl FnOnce(V<'b>, V<'b>, &[V<'b>]) -> Vec<V<'b>>,
) -> Vec<V<'b>> {
    if a.sides[1] == 1 {
        return state.to_vec();
    }
    let (b, count) = (a.view.start.builder(), a.ends()[1]);
    b.counted(a.index(0)..count - 1, 1, state, |p, state| {
        b.counted(p + 1..count, 1, state, |q, state| visit(p, q, state))
    })
}

/// `rotate` changes `a` and `vectors`, and tells in which lanes it did.
fn sweep<'b>(a: Across<'b>, vectors: Option<Across<'b>>, rotate: impl FnOnce(V<'b>, V<'b>) -> V<'b>) {
    let b = a.view.start.builder();
    b.repeat(&[b.index(1)], |count| {
        let did = each_pair(a, &[b.bits(Scalar::Bool, 0)], |p, q, did| vec![did[0] | rotate(p, q).any()])[0];
        b.break_if(!did | count[0].eq(MOST_SWEEPS), &[]);
        vec![count[0] + 1]
    });
    // A rotation that only other lanes needed may have changed the sign of a zero. Adding 0 makes them all positive.
    vectors.into_iter().chain([a]).for_each(|x| x.change(|entry, _, _| entry.map(|part| part + 0.0)));
}

/// Puts a row of real `values` in order, and the columns of `others` with them.
fn sort<'b>(values: Across<'b>, others: &[Across<'b>], precedes: fn(V<'b>, V<'b>) -> V<'b>) {
    let zero = values.index(0);
    each_pair(values, &[], |p, q, _| {
        let swaps = precedes(values.get(zero, q).re, values.get(zero, p).re);
        for &x in [values].iter().chain(others) {
            change_pair(x, [p, q], |x, y| [y.only_if(swaps, x), x.only_if(swaps, y)]);
        }
        Vec::new()
    });
}

fn change_pair<'b>(
    x: Across<'b>,
    [p, q]: [V<'b>; 2],
    new: impl FnOnce(Number<'b>, Number<'b>) -> [Number<'b>; 2],
) {
    each(x.index(0)..x.ends()[0], 1, |k| {
        let [first, second] = new(x.get(k, p), x.get(k, q));
        x.set(k, p, first);
        x.set(k, q, second);
    });
}

struct Rotation<'b> {
    sine: Number<'b>,
    /// One less the cosine, which keeps its digits when the angle is small.
    versine: V<'b>,
    /// What the first entry of the diagonal loses to the second.
    shift: V<'b>,
}

impl<'b> Rotation<'b> {
    /// Where it `is_needed`, makes `[[first, between], [conj(between), second]]` diagonal. Elsewhere it does nothing.
    fn new(first: V<'b>, second: V<'b>, between: Number<'b>, is_needed: V<'b>) -> Self {
        let (gap, square) = ((second - first) * 0.5, between.add_square(first.like(0.0)));
        let sign = gap.lt(0.0).select(gap.like(-1.0), 1.0);
        let slope = is_needed.select(sign / (gap.abs() + gap.mul_add(gap, square).sqrt()), 0.0);
        let tangent = between.scaled(slope);
        let rise = tangent.add_square(first.like(0.0));
        let secant = (rise + 1.0).sqrt();
        let shared = 1.0 / (secant * (secant + 1.0));
        Self { sine: tangent.scaled((secant + 1.0) * shared), versine: rise * shared, shift: square * slope }
    }

    fn apply(&self, x: Across<'b>, columns: [V<'b>; 2]) {
        change_pair(x, columns, |p, q| {
            [
                p - self.sine.conj().mul_add(q, p.scaled(self.versine)),
                q + self.sine.mul_add(p, -q.scaled(self.versine)),
            ]
        });
    }
}
