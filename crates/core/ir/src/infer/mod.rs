//! Shape rules: the types of an op's results, or why it cannot apply to its operands.

/// Returns an error with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::new(format!($($message)+)));
        }
    };
}

mod checks;
mod collective;
mod contraction;
mod control;
mod elementwise;
mod indexing;
mod linalg;
mod movement;
mod reduction;

use checks::exactly;

use crate::{ElementType, Op, Result, TensorType};

/// Sizes up to this can be added and scaled without overflow, and no machine has the memory.
const MAX_ELEMENTS: usize = 1 << 56;

/// TensorFlow allows 254 axes and NumPy 64. Some work on shapes is quadratic in their number.
const MAX_RANK: usize = 256;

pub(crate) fn check_type(ty: &TensorType) -> Result<()> {
    ensure!(ty.rank() <= MAX_RANK, "a tensor has {} axes, but the limit is {MAX_RANK}", ty.rank());
    // Empty axes are left out, so that the strides of an empty tensor are in range too.
    let span = ty.dims.iter().fold(1, |span: usize, &dim| span.saturating_mul(dim.max(1)));
    ensure!(span <= MAX_ELEMENTS, "{ty} has more than 2^56 elements");
    ensure!(ty.element != ElementType::Token || ty.rank() == 0, "a token cannot be a tensor's element");
    Ok(())
}

/// The types of `op`'s results. The operands' types must be ones that a builder has accepted.
pub fn result_types(op: &Op, operands: &[&TensorType]) -> Result<Vec<TensorType>> {
    let takes_tokens = op.is_control_flow()
        || matches!(op, Op::Barrier | Op::AfterAll | Op::Infeed { .. } | Op::Outfeed | Op::CustomCall(_))
        || matches!(op, Op::Prebuilt { .. });
    if !takes_tokens {
        checks::tensors(operands.iter().copied())?;
    }
    let one = |ty: Result<TensorType>| ty.map(|ty| vec![ty]);
    match op {
        Op::Constant(literal) => one(exactly::<0>(operands).map(|_| literal.ty().clone())),
        Op::Iota { ty, axis } => one(movement::iota(exactly(operands)?, ty, *axis)),

        Op::Unary(op) => one(elementwise::unary(exactly(operands)?, *op)),
        Op::Binary(op) => one(elementwise::binary(exactly(operands)?, *op)),
        Op::Fma => one(elementwise::fma(exactly(operands)?)),
        Op::Compare { .. } => one(elementwise::compare(exactly(operands)?)),
        Op::Select => one(elementwise::select(exactly(operands)?)),
        Op::Convert(element) => one(elementwise::convert(exactly(operands)?, *element)),
        Op::Bitcast(element) => one(elementwise::bitcast(exactly(operands)?, *element)),
        Op::ReducePrecision { exponent_bits, .. } => {
            one(elementwise::reduce_precision(exactly(operands)?, *exponent_bits))
        }
        Op::Map(function) => one(elementwise::map(operands, function)),

        Op::Broadcast { dims, axes } => one(movement::broadcast(exactly(operands)?, dims, axes)),
        Op::Reshape { dims } => one(movement::reshape(exactly(operands)?, dims)),
        Op::Transpose { permutation } => one(movement::transpose(exactly(operands)?, permutation)),
        Op::Reverse { axes } => one(movement::reverse(exactly(operands)?, axes)),
        Op::Slice(axes) => one(movement::slice(exactly(operands)?, axes)),
        Op::Pad(axes) => one(movement::pad(exactly(operands)?, axes)),
        Op::Concatenate { axis } => one(movement::concatenate(operands, *axis)),

        Op::SetLength { axis } => one(movement::set_length(exactly(operands)?, *axis)),
        Op::Length { axis } => one(movement::length(exactly(operands)?, *axis)),
        Op::DynamicSlice { sizes } => one(indexing::dynamic_slice(operands, sizes)),
        Op::DynamicUpdateSlice => one(indexing::dynamic_update_slice(operands)),
        Op::Gather { axes, slice_sizes } => one(indexing::gather(exactly(operands)?, axes, slice_sizes)),
        Op::Scatter { axes, combiner } => indexing::scatter(operands, axes, combiner),

        Op::Reduce { axes, combiner } => reduction::reduce(operands, axes, combiner),
        Op::ReduceWindow { window, combiner } => reduction::reduce_window(operands, window, combiner),
        Op::Scan { axis, combiner, .. } => reduction::scan(operands, *axis, combiner),
        Op::SelectAndScatter { window, select, scatter } => {
            one(reduction::select_and_scatter(exactly(operands)?, window, select, scatter))
        }
        Op::Sort { axis, comparator } => reduction::sort(operands, *axis, comparator),
        Op::TopK { k } => reduction::top_k(exactly(operands)?, *k),

        Op::Dot { axes, result } => one(contraction::dot(exactly(operands)?, axes, *result)),
        Op::Convolution(convolution) => one(contraction::convolution(exactly(operands)?, convolution)),

        Op::Fft { kind, lengths } => one(linalg::fft(exactly(operands)?, *kind, lengths)),
        Op::Dft { axis, .. } => one(linalg::dft(exactly(operands)?, *axis)),
        Op::Cholesky { .. } => one(linalg::cholesky(exactly(operands)?)),
        Op::TriangularSolve(solve) => one(linalg::triangular_solve(exactly(operands)?, solve.left_side)),
        Op::Lu => linalg::factor(exactly(operands)?, Some(ElementType::I32)),
        Op::Qr => linalg::factor(exactly(operands)?, None),
        Op::HouseholderProduct => one(linalg::householder_product(exactly(operands)?)),
        Op::HouseholderMultiply { left, .. } => one(linalg::householder_multiply(exactly(operands)?, *left)),
        Op::Eigh { .. } => linalg::eigh(exactly(operands)?),
        Op::Svd { full } => linalg::svd(exactly(operands)?, *full),
        Op::RngBits { algorithm, ty } => movement::rng_bits(exactly(operands)?, *algorithm, ty),

        Op::While { condition, body } => control::while_loop(operands, condition, body),
        Op::Case { branches } => control::case(operands, branches),
        Op::Batch(batch) => control::batch(operands, batch),
        Op::Call(callee) => control::call(operands, callee),
        Op::Barrier => Ok(operands.iter().copied().cloned().collect()),
        Op::AfterAll => one(control::after_all(operands)),
        Op::Infeed { types } => control::infeed(exactly(operands)?, types),
        Op::Outfeed => one(control::outfeed(operands)),
        Op::CustomCall(call) => control::custom_call(operands, call),
        Op::Prebuilt { results, .. } => Ok(results.clone()),
        Op::Seed => one(exactly::<0>(operands).map(|_| crate::random::state_type(0))),
        Op::Rank => one(exactly::<0>(operands).map(|_| TensorType::scalar(ElementType::U32))),
        Op::Collective(op) => one(collective::collective(exactly(operands)?, op)),
        Op::Exchange(routes) => collective::exchange(operands, routes),
        Op::Check { .. } => control::check(exactly(operands)?),
    }
}
