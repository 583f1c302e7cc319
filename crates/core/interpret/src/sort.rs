//! Sorting and selection.

use std::cmp::Reverse;

use wootz_ir::{Literal, Result, TensorType};

use crate::index::View;
use crate::machine::ScalarFunction;
use crate::movement::take;
use crate::scalar::Scalar;
use crate::storage::{array, collect, filled, reserve};

pub fn sort(operands: &[Literal], axis: usize, comparator: &mut ScalarFunction) -> Result<Vec<Literal>> {
    let whole = View::whole(&operands[0].ty().dims);
    let (length, stride) = (whole.dims[axis], whole.strides[axis]);
    let mut less =
        |a, b| comparator.holds(operands.iter().flat_map(|x| [Scalar::at(x, a), Scalar::at(x, b)]));
    let mut sources = filled(operands[0].ty().count(), 0)?;
    for start in whole.without(axis).positions() {
        let line = (0..length).map(|step| start + step * stride);
        let sorted = merge_sort(array(length, line.clone())?, &mut less)?;
        line.zip(sorted).for_each(|(target, source)| sources[target] = source);
    }
    operands.iter().map(|operand| take(operand, sources.iter().copied(), operand.ty())).collect()
}

/// A stable sort. The standard one may panic when `less` is not an order, as `<` is not among NaNs.
fn merge_sort(
    mut items: Vec<usize>,
    mut less: impl FnMut(usize, usize) -> Result<bool>,
) -> Result<Vec<usize>> {
    let mut merged = reserve(items.len())?;
    let mut run = 1;
    while run < items.len() {
        for pair in items.chunks(2 * run) {
            let (mut left, mut right) = pair.split_at(run.min(pair.len()));
            while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
                let side = if less(b, a)? { &mut right } else { &mut left };
                merged.extend(side.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut items, &mut merged);
        merged.clear();
        run *= 2;
    }
    Ok(items)
}

pub fn top_k(operand: &Literal, k: usize, types: &[TensorType]) -> Result<Vec<Literal>> {
    let length = operand.ty().dims[operand.ty().rank() - 1];
    let mut sources = reserve(types[0].count())?;
    for start in (0..operand.ty().count()).step_by(length) {
        let ranked = (start..).map(|at| (Reverse(Scalar::at(operand, at).total_order_key()), at));
        let mut row = array(length, ranked)?;
        row.sort_unstable();
        sources.extend(row[..k].iter().map(|&(_, position)| position));
    }
    let columns =
        sources.iter().map(|source| Scalar::from_integer(types[1].element, (source % length) as i128));
    Ok(vec![take(operand, sources.iter().copied(), &types[0])?, collect(&types[1], columns)?])
}
