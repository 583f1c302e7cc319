//! Tridiagonal systems, by Gaussian elimination.

use crate::{Result, Tensor, repeat};

/// The diagonals of a batch of matrices, from left to right, each with an entry for every row along its last axis.
#[derive(Clone, Copy)]
pub struct Tridiagonal<'b>(pub [Tensor<'b>; 3]);

impl<'b> Tridiagonal<'b> {
    /// The solution for a batch of matrices `b` that is not empty, and the upper factor, whose first diagonal is the main one. The two
    /// entries that lie outside a matrix are not used. With `may_swap`, pivots are chosen as LAPACK's `gtsv` does.
    pub fn solve(self, b: Tensor<'b>, may_swap: bool) -> Result<(Tensor<'b>, Self)> {
        let (builder, [below, main, above]) = (b.builder(), self.0);
        builder.status()?;
        let (axis, order) = (main.rank() - 1, main.size(main.rank() - 1));
        let zero = main.at(axis, 0).full_like(0.0);

        // The row that is left over has only two coefficients. Those of each pivot's row are stacked.
        let left_over = [main.at(axis, 0), if order > 1 { above.at(axis, 0) } else { zero }, b.at(axis, 0)];
        let blank = [main, main, main, b].map(|x| x.full_like(0.0));
        let state = [&left_over[..], &blank].concat();
        let upper = repeat(builder.up_to(order), &state, &[below, main, above, b], |row, state, given| {
            let last = (order - 1) as i64;
            let (next, zero) = ((row + 1).min(last), state[0].full_like(0.0));
            let read = |index: usize| given[index].read(axis, next);
            let old = [state[0], state[1], zero, state[2]];
            let new =
                [row.lt(last).select(read(0), zero), read(1), next.lt(last).select(read(2), zero), read(3)];
            let swaps = magnitude(new[0]).gt(magnitude(old[0])) & i64::from(may_swap);
            let [pivot, other] = [[new, old], [old, new]]
                .map(|[a, b]| [0, 1, 2, 3].map(|k| beside(swaps, a[k]).select(a[k], b[k])));
            let factor = other[0] / pivot[0];
            let left_over = (1..4).map(|k| other[k] - beside(factor, pivot[k]) * pivot[k]);
            Ok(left_over.chain((0..4).map(|k| state[3 + k].write(axis, row, pivot[k]))).collect())
        })?
        .split_off(3);

        let nothing = b.at(axis, 0).full_like(0.0);
        let state = [b.full_like(0.0), nothing, nothing];
        let solution = repeat(builder.up_to(order), &state, &upper, |done, state, upper| {
            let (row, near, far) = (-done + (order - 1) as i64, state[1], state[2]);
            let [main, first, second, b] = [0, 1, 2, 3].map(|k| beside(upper[k].read(axis, row), near));
            let own = (b - second * far - first * near) / main;
            Ok(vec![state[0].write(axis, row, own), own, near])
        })?;
        Ok((solution[0], Self([upper[0], upper[1], upper[2]])))
    }
}

/// `x`, repeated for each right-hand side if `partner` has them.
fn beside<'b>(x: Tensor<'b>, partner: Tensor<'b>) -> Tensor<'b> {
    if x.rank() == partner.rank() { x } else { x.extend(&partner.dims()) }
}

fn magnitude(x: Tensor) -> Tensor {
    if x.element().is_complex() { x.real().abs() + x.imag().abs() } else { x.abs() }
}
