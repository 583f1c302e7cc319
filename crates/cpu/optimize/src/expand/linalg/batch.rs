//! Takes a batch of matrices through a looped algorithm, a group at a time.

use wootz_ir::{Builder, Dims, Result, Tensor, TensorType, repeat};

use super::lanes;

/// A matrix with a longer side fills vectors well enough by itself.
const LONGEST_GROUPED_SIDE: usize = 32;
const FEWEST_GROUPED: usize = 4;
/// A group stays in the second-level cache.
const GROUP_BYTES: usize = 1 << 18;

/// Applies `compute` to each member of the batch.
pub fn each_matrix<'b>(
    batch: &[usize],
    operands: &[Tensor<'b>],
    compute: impl for<'c> Fn(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    in_groups(batch, operands, |group| {
        let types = Vec::from_iter(group.iter().map(|x| x.ty().with_dims(&x.dims()[1..])));
        let builder = group[0].builder();
        let one = Builder::try_function("one_matrix", &types, |inner, x| {
            inner.set_location(builder.location());
            compute(x)
        })?;
        if group[0].size(0) == 1 {
            let members = Vec::from_iter(group.iter().map(|x| x.reshape(&x.dims()[1..])));
            let results = builder.expand(&one, &members)?;
            return Ok(results.iter().map(|x| x.reshape(&[&[1], &x.dims()[..]].concat())).collect());
        }
        let batch_last = Vec::from_iter(group.iter().map(|&x| rotated(x, 1)));
        Ok(lanes::across(&one, &batch_last)?.into_iter().map(|x| rotated(x, x.rank() - 1)).collect())
    })
}

/// `x` with its axes rotated, so that `first` is first.
fn rotated(x: Tensor, first: usize) -> Tensor {
    x.transpose(&Dims::from_iter((first..x.rank()).chain(0..first)))
}

/// Applies `compute`, whose operands and results have one batch axis, to one group after another.
pub fn in_groups<'b>(
    batch: &[usize],
    operands: &[Tensor<'b>],
    compute: impl for<'c> Fn(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    let (builder, count) = (operands[0].builder(), batch.iter().product());
    let members = Vec::from_iter(operands.iter().map(|x| x.ty().with_dims(&x.dims()[batch.len()..])));
    let together = group_size(count, &members);

    let stacked = |ty: &TensorType, count| ty.with_dims(&[&[count], &ty.dims[..]].concat());
    let types = Vec::from_iter(members.iter().map(|ty| stacked(ty, together)));
    let one = Builder::try_function("one_group", &types, |inner, x| {
        inner.set_location(builder.location());
        compute(x)
    })?;

    let flat =
        Vec::from_iter(operands.iter().zip(&members).map(|(x, ty)| x.reshape(&stacked(ty, count).dims)));
    let results = if together == count {
        builder.expand(&one, &flat)?
    } else {
        let blank = |ty: &TensorType| builder.zero(ty.element).splat(&[&[count], &ty.dims[1..]].concat());
        let results = Vec::from_iter(one.types(one.results()).iter().map(blank));
        // Slices are clamped, which moves the last group back to end with the batch.
        repeat(builder.up_to(count.div_ceil(together)), &results, &flat, |group, results, x| {
            let start = group * together as i64;
            let members = Vec::from_iter(x.iter().map(|&x| x.read_range(0, start, together)));
            let computed = group.builder().expand(&one, &members)?;
            Ok(results.iter().zip(computed).map(|(&all, some)| all.write_range(0, start, some)).collect())
        })?
    };
    Ok(results.into_iter().map(|x| x.reshape(&x.dims_with(0, batch))).collect())
}

fn group_size(count: usize, members: &[TensorType]) -> usize {
    const LANES: usize = 16;
    if count < FEWEST_GROUPED
        || members.iter().flat_map(|ty| &ty.dims).any(|&side| side > LONGEST_GROUPED_SIDE)
    {
        return 1;
    }
    let most = (GROUP_BYTES / members.iter().map(TensorType::bytes).sum::<usize>()).max(LANES);
    count.div_ceil(count.div_ceil(most)).next_multiple_of(LANES).min(count)
}
