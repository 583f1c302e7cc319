//! Leaves the commonest factorisations and solves to the back end's routines, where those are quicker than
//! loops of core ops: for real matrices that are neither tiny nor huge.

use wootz_ir::{ElementType, Op, Result, Tensor, Transposition, TriangularSolve};

use super::batch::each_matrix;
use super::{most_unrolled, sides, steps, transposed};

/// A larger matrix is factored in steps, unless even their blocks would be far too large for the cache.
const MOST_FACTORED_BYTES: usize = 4 << 20;
/// Past these, a matrix is reflected by loops around matrix products, which all threads share.
const MOST_REFLECTED_BYTES: usize = 8 << 20;
const MOST_REFLECTED_ROWS: usize = 1 << 14;
const LONGEST_SIDE_IN_STEPS: usize = 4096;
const LONGEST_SOLVED_SIDE: usize = 2048;
/// From this many matrices that are no larger than this, it is quicker to give each a lane of its own.
const FEWEST_ACROSS_LANES: usize = 8;
const LONGEST_SIDE_ACROSS_LANES: usize = 16;

/// The results of `op` by way of its core form, unless it is better expanded.
pub fn keep<'b>(op: &Op, operands: &[Tensor<'b>]) -> Result<Option<Vec<Tensor<'b>>>> {
    if !op.is_linear_algebra() || matches!(op, Op::Eigh { .. } | Op::Svd { .. }) {
        return Ok(None);
    }
    let a = operands[0];
    let ([rows, columns], builder) = (sides(a), a.builder());
    let matrices = || operands.iter().filter(|x| x.rank() == a.rank()).map(|&x| sides(x));
    let longest = matrices().flatten().max().unwrap_or(0);
    if !matches!(a.element(), ElementType::F32 | ElementType::F64)
        || rows * columns <= most_unrolled(op)
        || longest <= LONGEST_SIDE_ACROSS_LANES && a.ty().count() / (rows * columns) >= FEWEST_ACROSS_LANES
    {
        return Ok(None);
    }
    let (batch, fits) =
        (&a.dims()[..a.rank() - 2], rows * columns <= MOST_FACTORED_BYTES / a.element().bytes());
    Ok(match *op {
        Op::TriangularSolve(options) => {
            (rows <= LONGEST_SOLVED_SIDE).then(|| vec![solve(options, a, operands[1])])
        }
        Op::Cholesky { lower: true } => {
            keep(&Op::Cholesky { lower: false }, &[transposed(a)])?.map(|upper| vec![transposed(upper[0])])
        }
        // C Q = (Qᵀ Cᵀ)ᵀ
        Op::HouseholderMultiply { left: false, adjoint } => {
            let op = Op::HouseholderMultiply { left: true, adjoint: !adjoint };
            keep(&op, &[a, operands[1], transposed(operands[2])])?.map(|product| vec![transposed(product[0])])
        }
        Op::Qr | Op::HouseholderProduct | Op::HouseholderMultiply { .. } => {
            let fits = matrices().all(|[rows, columns]| {
                rows <= MOST_REFLECTED_ROWS && rows * columns <= MOST_REFLECTED_BYTES / a.element().bytes()
            });
            fits.then(|| builder.apply_many(op.clone(), operands)).transpose()?
        }
        _ if fits => Some(builder.apply_many(op.clone(), operands)?),
        _ if longest > LONGEST_SIDE_IN_STEPS => None,
        Op::Lu => Some(each_matrix(batch, operands, |x| steps::lu(x[0]))?),
        _ => Some(each_matrix(batch, operands, |x| Ok(vec![steps::cholesky(x[0])]))?),
    })
}

fn solve<'b>(mut options: TriangularSolve, mut a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    // X A = B is Aᵀ Xᵀ = Bᵀ.
    let is_left = options.left_side;
    let orient = |x| if is_left { x } else { transposed(x) };
    let mut flips = (options.transposition != Transposition::None) == options.left_side;
    // Going down the columns of a large matrix is slow enough that it is done only once.
    if flips && sides(orient(b)).iter().all(|&side| side > 128) {
        (a, options.lower, flips) = (transposed(a), !options.lower, false);
    }
    let transposition = if flips { Transposition::Transpose } else { Transposition::None };
    let op = Op::TriangularSolve(TriangularSolve { left_side: true, transposition, ..options });
    orient(a.builder().apply(op, &[a, orient(b)]))
}
