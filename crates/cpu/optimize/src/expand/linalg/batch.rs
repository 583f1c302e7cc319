//! Takes a batch of matrices through an algorithm, a group at a time.

use wootz_ir::{Builder, Dims, Result, Tensor, TensorType, repeat};
use wootz_machine::Machine;

use super::choose::{Scheme, group_size};

/// Applies `compute` to the batch, laid out as `scheme` takes it.
pub fn each_matrix<'b>(
    operands: &[Tensor<'b>],
    scheme: &Scheme,
    machine: Machine,
    compute: impl for<'c> Fn(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    if *scheme == Scheme::Entries {
        return compute(operands);
    }
    in_groups(operands, machine, |group| {
        if group[0].size(0) == 1 {
            let results = compute(&Vec::from_iter(group.iter().map(|x| x.regroup(0..1, &[]))))?;
            return Ok(results.iter().map(|x| x.regroup(0..0, &[1])).collect());
        }
        let results = compute(&Vec::from_iter(group.iter().map(|&x| rotated(x, 1))))?;
        Ok(results.into_iter().map(|x| rotated(x, x.rank().saturating_sub(1))).collect())
    })
}

/// `x` with its axes rotated, so that `first` is first.
fn rotated(x: Tensor, first: usize) -> Tensor {
    x.transpose(&Dims::from_iter((first..x.rank()).chain(0..first)))
}

/// Applies `compute`, whose operands and results have one batch axis, to one group after another.
pub fn in_groups<'b>(
    operands: &[Tensor<'b>],
    machine: Machine,
    compute: impl for<'c> Fn(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    let batch = &operands[0].dims()[..operands[0].rank() - 2];
    let (builder, count) = (operands[0].builder(), batch.iter().product());
    let members = Vec::from_iter(operands.iter().map(|x| x.ty().with_dims(&x.dims()[batch.len()..])));
    let together = group_size(count, &members, machine);

    let flat = Vec::from_iter(operands.iter().map(|x| x.regroup(0..batch.len(), &[count])));
    let results = if together == count {
        compute(&flat)?
    } else {
        let types = Vec::from_iter(flat.iter().map(|x| x.ty().with_dims(&x.dims_with(0, &[together]))));
        let one = Builder::try_function("one_group", &types, |inner, x| {
            inner.set_location(builder.location());
            compute(x)
        })?;
        let blank = |ty: &TensorType| builder.zero(ty.element).splat(&[&[count], &ty.dims[1..]].concat());
        let results = Vec::from_iter(one.types(one.results()).iter().map(blank));
        // Slices are clamped, which moves the last group back to end with the batch.
        repeat(builder.up_to(count.div_ceil(together)), &results, &flat, |group, results, x| {
            let start = group * together as i64;
            let members = Vec::from_iter(x.iter().map(|x| x.read_range(0, start, together)));
            let computed = group.builder().expand(&one, &members)?;
            Ok(results.iter().zip(computed).map(|(all, some)| all.write_range(0, start, some)).collect())
        })?
    };
    Ok(results.into_iter().map(|x| x.regroup(0..1, batch)).collect())
}
