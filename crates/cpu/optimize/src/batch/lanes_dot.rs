//! Products in lanes. A product puts its batch axes first, so it takes some care to leave the lanes last.

use wootz_ir::{Dims, DotAxes, Tensor, element_count, pick};

use super::lanes::{Laned, Lanes, moved};

/// Up to this many terms, a product of two varying operands is written out.
const FEW_TERMS: usize = 9;

impl Lanes {
    /// Operands have the result's element type, as those of a core op do.
    pub(super) fn dot<'b>(&self, axes: &DotAxes, lhs: Laned<'b>, rhs: Laned<'b>) -> Tensor<'b> {
        let (batch, lhs_rank) = (axes.lhs_batch.len(), lhs.dims().len());
        let [x, y] = [lhs, rhs].map(|side| if side.varies() { self.spread(side) } else { side.tensor });
        let DotAxes { lhs_batch, rhs_batch, lhs_contracted, rhs_contracted } = axes.clone();
        if !lhs.varies() {
            return x.dot_general(y, axes.clone());
        }
        if !rhs.varies() {
            let swapped = DotAxes {
                lhs_batch: rhs_batch,
                rhs_batch: lhs_batch,
                lhs_contracted: rhs_contracted,
                rhs_contracted: lhs_contracted,
            };
            let (product, first_own) = (y.dot_general(x, swapped), y.rank() - axes.rhs_contracted.len());
            let lanes = product.rank() - 1;
            return product.transpose(&Dims::from_iter(
                (0..batch).chain(first_own..lanes).chain(batch..first_own).chain([lanes]),
            ));
        }
        let terms = element_count(&pick(&x.dims(), &lhs_contracted));
        if terms <= FEW_TERMS && x.element().is_float() {
            return self.written_out(
                arranged(x, &lhs_batch, &lhs_contracted),
                arranged(y, &rhs_batch, &rhs_contracted),
                batch,
            );
        }
        let mut axes = axes.clone();
        axes.lhs_batch.push(lhs_rank);
        axes.rhs_batch.push(y.rank() - 1);
        let product = x.dot_general(y, axes);
        moved(product, batch, product.rank() - 1)
    }

    /// It rounds as a back end does that writes out the product of one row.
    fn written_out<'b>(&self, x: Tensor<'b>, y: Tensor<'b>, batch: usize) -> Tensor<'b> {
        let (x_dims, y_dims) = (x.dims(), y.dims());
        let dims = [&x_dims[1..x_dims.len() - 1], &y_dims[1 + batch..]].concat();
        let x_axes = Dims::from_iter((0..x_dims.len() - 2).chain([dims.len() - 1]));
        let y_axes = Dims::from_iter((0..batch).chain(x_dims.len() - 2..dims.len()));
        let factors =
            |term| (x.at(0, term).broadcast(&dims, &x_axes), y.at(0, term).broadcast(&dims, &y_axes));
        let (first_x, first_y) = factors(0);
        (1..x_dims[0])
            .map(factors)
            .fold(first_x * first_y, |sum, (x, y)| if self.has_fma { x.fma(y, sum) } else { x * y + sum })
    }
}

/// With the terms along its first axis, then the batch axes, and then the rest.
fn arranged<'b>(x: Tensor<'b>, batch: &[usize], summed: &[usize]) -> Tensor<'b> {
    let rest = (0..x.rank()).filter(|axis| !batch.contains(axis) && !summed.contains(axis));
    let sorted = x.transpose(&Dims::from_iter(summed.iter().chain(batch).copied().chain(rest)));
    sorted.regroup(0..summed.len(), &[element_count(&sorted.dims()[..summed.len()])])
}
