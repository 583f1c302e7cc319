//! Eigenvalues and singular values: what comes before and after Jacobi's method.

use wootz_vir::V;

use super::across::Across;
use super::direct;
use super::jacobi::{self, SCALED_SIZE};
use crate::factor::householder::Multiplier;
use crate::number::inverse_power;

/// From the lower triangle of `a`, which is spoiled.
pub fn eigh<'b>(a: Across<'b>, values: Across<'b>, vectors: Option<Across<'b>>) {
    a.change(|x, i, j| x.only_if(i.gt(j), a.view.field.real(x.re).only_if(i.eq(j), a.get(j, i).conj())));
    let scaling = Scaling::apply(a);
    jacobi::diagonalise(a, values, vectors);
    scaling.undo(values, vectors.as_slice());
}

/// `a` is spoiled, and `vectors` are `u`, `vh`, and room for a row like `values`.
pub fn svd<'b>(a: Across<'b>, values: Across<'b>, vectors: Option<[Across<'b>; 3]>) {
    let scaling = Scaling::apply(a);
    jacobi::orthogonalise(a, values, vectors.map(|[_, vh, _]| vh.adjoint()));
    let Some([u, vh, taus]) = vectors else { return scaling.undo(values, &[]) };
    // The columns are orthogonal, so R is diagonal. Q completes a basis where they do not span one.
    direct::qr(a, taus);
    u.make_identity();
    direct::multiply([a, taus, u], Multiplier::WithIdentity);
    vh.change(|x, k, _| (-x).only_if(a.get(k, k).re.lt(0.0), x));
    scaling.undo(values, &[u, vh]);
}

struct Scaling<'b> {
    /// The power of two that took each matrix's greatest entry near 1.
    scale: V<'b>,
    /// NaN for a matrix with an entry that is not finite, and 0 for the others.
    poison: V<'b>,
}

impl<'b> Scaling<'b> {
    /// Brings each matrix to the [`SCALED_SIZE`], or to zero if it is not finite.
    fn apply(a: Across<'b>) -> Self {
        let (b, zero, [rows, columns]) = (a.view.start.builder(), a.constant(0.0), a.ends());
        let found = b.counted(a.index(0)..rows, 1, &[zero.re; 2], |i, found| {
            b.counted(a.index(0)..columns, 1, found, |j, found| {
                let add = |found: Vec<V<'b>>, x: V<'b>| vec![x.abs().max(found[0]), x.mul_add(0.0, found[1])];
                a.get(i, j).parts().into_iter().fold(found.to_vec(), add)
            })
        });
        let (scale, poison) = (inverse_power(found[0]), found[1]);
        a.change(|x, _, _| zero.only_if(poison.is_nan(), x.map(|part| part * scale * SCALED_SIZE)));
        Self { scale, poison }
    }

    fn undo(self, values: Across<'b>, vectors: &[Across<'b>]) {
        values.change(|x, _, _| x.map(|part| part * SCALED_SIZE.recip() / self.scale - self.poison));
        self.poison.builder().when(self.poison.is_nan().any(), || {
            vectors.iter().for_each(|vectors| vectors.change(|x, _, _| x.map(|part| part - self.poison)));
        });
    }
}
