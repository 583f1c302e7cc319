//! Eigenvalues and singular values, by one Jacobi rotation after another.

use wootz_ir::Result;

use super::{Matrix, multiply_by_q, qr};
use crate::number::Field;

/// Convergence is quadratic, and takes about ten.
const MOST_SWEEPS: usize = 100;

/// The eigenvectors and eigenvalues, from the lower triangle.
pub(super) fn eigh<T: Field>(lower: &Matrix<T>) -> Result<Vec<Vec<T>>> {
    let n = lower.rows;
    let mut a = Matrix::new(n, n, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Greater => lower[(i, j)],
        std::cmp::Ordering::Equal => T::real(lower[(i, i)].re()),
        std::cmp::Ordering::Less => lower[(j, i)].conj(),
    })?;
    let (scale, mut v) = (normalise(&mut a), Matrix::identity(n, n)?);
    sweep(n, |p, q| {
        let rotation = Rotation::new(a[(p, p)].re(), a[(q, q)].re(), a[(p, q)], 1.0)?;
        rotation.columns(&mut v, p, q);
        rotation.columns(&mut a, p, q);
        for j in 0..n {
            let (x, y) = rotation.mix(a[(p, j)].conj(), a[(q, j)].conj());
            (a[(p, j)], a[(q, j)]) = (x.conj(), y.conj());
        }
        (a[(p, q)], a[(q, p)]) = (T::zero(), T::zero());
        Some(())
    });
    let order = ascending(n, |k| a[(k, k)].re());
    let values = order.iter().map(|&k| T::real(a[(k, k)].re() * scale)).collect();
    Ok(spoiled(scale, vec![Matrix::new(n, n, |i, j| v[(i, order[j])])?.elements, values]))
}

/// The singular values, `u` and `vh`.
pub(super) fn svd<T: Field>(a: Matrix<T>, full: bool) -> Result<Vec<Vec<T>>> {
    let is_wide = a.rows < a.columns;
    let mut a = if is_wide { a.adjoint()? } else { a };
    let (m, n, scale) = (a.rows, a.columns, normalise(&mut a));
    let mut v = Matrix::identity(n, n)?;
    let inner = |a: &Matrix<T>, p, q| (0..m).fold(T::zero(), |sum, i| sum + a[(i, p)].conj() * a[(i, q)]);
    sweep(n, |p, q| {
        let slack = (m as f64).sqrt();
        let rotation = Rotation::new(inner(&a, p, p).re(), inner(&a, q, q).re(), inner(&a, p, q), slack)?;
        rotation.columns(&mut a, p, q);
        rotation.columns(&mut v, p, q);
        Some(())
    });
    let order = ascending(n, |k| -inner(&a, k, k).re());
    let values = order.iter().map(|&k| T::real(inner(&a, k, k).re().sqrt() * scale)).collect();
    // The columns are orthogonal, so R is diagonal. Q completes a basis where they do not span one.
    let (r, scales) = qr(Matrix::new(m, n, |i, j| a[(i, order[j])])?)?;
    let u = multiply_by_q(&r, &scales, Matrix::identity(m, if full { m } else { n })?, false);
    let v = Matrix::new(n, n, |i, j| v[(i, order[j])] * T::real(r[(j, j)].re().signum()))?;
    let (u, v) = if is_wide { (v, u) } else { (u, v) };
    Ok(spoiled(scale, vec![values, u.elements, v.adjoint()?.elements]))
}

/// Divides by a power of two near the greatest entry, and returns it: NaN if an entry is not finite.
fn normalise<T: Field>(a: &mut Matrix<T>) -> f64 {
    let sizes = a.elements.iter().map(|x| x.re().abs().max(x.im().abs()));
    let exponent = sizes.fold(f64::MIN_POSITIVE, f64::max).log2().floor().min(1023.0);
    let scale = if a.elements.iter().all(|x| x.is_finite()) { exponent.exp2() } else { f64::NAN };
    a.elements.iter_mut().for_each(|x| *x = *x * T::real(1.0 / scale));
    scale
}

fn spoiled<T: Field>(scale: f64, mut results: Vec<Vec<T>>) -> Vec<Vec<T>> {
    if scale.is_nan() {
        results.iter_mut().flatten().for_each(|x| *x = *x * T::real(scale));
    }
    results
}

fn ascending(count: usize, key: impl Fn(usize) -> f64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
    order
}

/// Offers every pair to `rotate`, again and again, until it takes none.
fn sweep(count: usize, mut rotate: impl FnMut(usize, usize) -> Option<()>) {
    for _ in 0..MOST_SWEEPS {
        let pairs = (0..count).flat_map(|q| (0..q).map(move |p| (p, q)));
        if pairs.filter_map(|(p, q)| rotate(p, q)).count() == 0 {
            break;
        }
    }
}

struct Rotation<T> {
    cosine: T,
    sine: T,
}

impl<T: Field> Rotation<T> {
    /// The rotation that makes `[[first, between], [conj(between), second]]` diagonal, unless it is so
    /// to within `slack` roundings.
    fn new(first: f64, second: f64, between: T, slack: f64) -> Option<Self> {
        let size = between.abs();
        let negligible = slack * f64::EPSILON * first.abs().sqrt() * second.abs().sqrt();
        (size > negligible.max(1e-100)).then(|| {
            let (sine, cosine) = ((2.0 * size / (second - first)).atan() / 2.0).sin_cos();
            Self { cosine: T::real(cosine), sine: between * T::real(sine / size) }
        })
    }

    fn mix(&self, x: T, y: T) -> (T, T) {
        (self.cosine * x - self.sine.conj() * y, self.sine * x + self.cosine * y)
    }

    fn columns(&self, a: &mut Matrix<T>, p: usize, q: usize) {
        for i in 0..a.rows {
            (a[(i, p)], a[(i, q)]) = self.mix(a[(i, p)], a[(i, q)]);
        }
    }
}
