//! Factorisations of batches of matrices, and the solutions that come from them.

use wootz_ir::{Dims, ElementType, Op, Tensor, Transposition, TriangularSolve, repeat};

use super::diagonal::{Band, diagonal_numbers, diagonal_of, sides};
use super::operands::{axes, scalar};
use super::shapes::{broadcast_dims, broadcast_to};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("Cholesky(input) -> output", cholesky),
    one("MatrixTriangularSolve(matrix, rhs; lower=true, adjoint=false) -> output", |cx| {
        triangular_solve(cx, cx.input(0))
    }),
    one("BandedTriangularSolve(matrix, rhs; lower=true, adjoint=false) -> output", banded_solve),
    many("Lu(input; output_idx_type=int32) -> lu, p", |cx| {
        let x = cx.input(0);
        let factors =
            if x.element().is_complex() { Lu::by_modulus(x)? } else { Lu::of(x)? }.invertible(cx)?;
        Ok(vec![factors.packed, factors.permutation()?.convert(cx.attr("output_idx_type")?)])
    }),
    one("MatrixSolve(matrix, rhs; adjoint=false) -> output", |cx| solve(cx, cx.input(1))),
    one("MatrixInverse(input; adjoint=false) -> output", |cx| solve(cx, identity_like(cx.input(0))?)),
    one("MatrixSolveLs(matrix, rhs, l2_regularizer; fast=true) -> output", least_squares),
    one("MatrixDeterminant(input) -> output", |cx| {
        let [sign, logarithm] = Lu::of(cx.input(0))?.log_determinant()?;
        Ok((sign * logarithm.real().exp().convert(sign.element())).convert(cx.input(0).element()))
    }),
    many("LogMatrixDeterminant(input) -> sign, log_abs_determinant", |cx| {
        Ok(Lu::of(cx.input(0))?.log_determinant()?.map(|part| part.convert(cx.input(0).element())).to_vec())
    }),
    many("Qr(input; full_matrices=false) -> q, r", qr),
    many("SelfAdjointEigV2(input; compute_v=true) -> e, v", eigh),
    many("Svd(input; compute_uv=true, full_matrices=false) -> s, u, v", svd),
    one("Cross(a, b) -> product", cross),
];

fn order(x: Tensor) -> Result<usize> {
    let [rows, columns] = sides(x)?;
    ensure!(rows == columns, "expected square matrices, but found a {}", x.ty());
    Ok(rows)
}

fn batch_dims(x: Tensor) -> Dims {
    x.dims()[..x.rank().saturating_sub(2)].into()
}

fn adjoint(x: Tensor<'_>) -> Tensor<'_> {
    let batch = batch_dims(x).len();
    x.transpose(&(0..batch).chain([batch + 1, batch]).collect::<Dims>()).conj()
}

fn identity_like(x: Tensor<'_>) -> Result<Tensor<'_>> {
    Ok(diagonal_numbers(x)?.eq(0).convert(x.element()))
}

/// Checks that there is a right-hand side for each matrix, with as many rows.
fn check_system(matrix: Tensor, rhs: Tensor) -> Result<()> {
    let fits = sides(matrix)?[0] == sides(rhs)?[0] && batch_dims(matrix) == batch_dims(rhs);
    ensure!(
        fits && matrix.element() == rhs.element(),
        "a {} is no right-hand side for a {}",
        rhs.ty(),
        matrix.ty()
    );
    Ok(())
}

const LOWER: TriangularSolve = TriangularSolve {
    left_side: true,
    lower: true,
    unit_diagonal: false,
    transposition: Transposition::None,
};

fn substitute<'b>(triangle: Tensor<'b>, rhs: Tensor<'b>, how: TriangularSolve) -> Tensor<'b> {
    triangle.builder().apply(Op::TriangularSolve(how), &[triangle, rhs])
}

/// The factor, and for each matrix whether it was found not to be positive definite.
fn cholesky_factor(x: Tensor<'_>) -> Result<[Tensor<'_>; 2]> {
    order(x)?;
    let (factor, batch) = (x.apply(Op::Cholesky { lower: true }), x.rank() - 2);
    x.builder().status()?;
    // A NaN that came with the matrix only spreads.
    let came_with_nan = (x.is_nan() & diagonal_numbers(x)?.le(0)).any(&[batch, batch + 1]);
    Ok([factor, diagonal_of(factor)?.is_nan().any(&[batch]) & !came_with_nan])
}

fn cholesky(cx: Context<'_>) -> Result<Tensor<'_>> {
    let x = cx.input(0);
    let [factor, failed] = cholesky_factor(x.promoted())?;
    Ok(factor.unless(failed.extend(&x.dims()) & diagonal_numbers(x)?.le(0), f64::NAN).convert(x.element()))
}

fn triangular_solve<'b>(cx: Context<'b>, matrix: Tensor<'b>) -> Result<Tensor<'b>> {
    let rhs = cx.input(1);
    let batch = broadcast_dims(&batch_dims(matrix), &batch_dims(rhs))?;
    let [matrix, rhs] = [matrix, rhs].map(|x| broadcast_to(x.promoted(), &[&batch[..], &sides(x)?].concat()));
    let transposition = if cx.attr("adjoint")? { Transposition::Adjoint } else { Transposition::None };
    let how = TriangularSolve { lower: cx.attr("lower")?, transposition, ..LOWER };
    Ok(substitute(matrix?, rhs?, how).convert(cx.input(1).element()))
}

fn banded_solve(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (bands, batch) = (cx.input(0), batch_dims(cx.input(0)));
    let [count, size] = sides(bands)?;
    ensure!((1..=size).contains(&count), "a triangle of order {size} does not have {count} bands");
    let extent = if cx.attr("lower")? { [1 - count as i64, 0] } else { [0, count as i64 - 1] };
    let packed = if count == 1 { bands.at(batch.len(), 0) } else { bands };
    let zeros = bands.scalar_like(0.0).splat(&[&batch[..], &[size, size]].concat());
    let matrix = Band::new([size, size], extent, "LEFT_RIGHT")?.write(zeros, packed)?;
    cx.check(diagonal_of(matrix)?.ne(0), "the matrix is not invertible")?;
    triangular_solve(cx, matrix)
}

/// An LU factorisation with partial pivoting.
struct Lu<'b> {
    packed: Tensor<'b>,
    pivots: Tensor<'b>,
    /// The number of batch axes.
    batch: usize,
}

impl<'b> Lu<'b> {
    fn of(x: Tensor<'b>) -> Result<Self> {
        order(x)?;
        let factors = x.builder().apply_many(Op::Lu, &[x.promoted()])?;
        Ok(Self { packed: factors[0], pivots: factors[1], batch: x.rank() - 2 })
    }

    /// TensorFlow's choice of complex pivots. The IR's is LAPACK's, by `|re| + |im|`, which serves as well
    /// unless the factors themselves are the result.
    fn by_modulus(x: Tensor<'b>) -> Result<Self> {
        let (size, dims, batch) = (order(x)?, x.dims(), x.rank() - 2);
        if size < 2 {
            return Self::of(x);
        }
        let lines = &dims[..=batch];
        let steps = x.builder().iota(ElementType::I32, lines, batch);
        let state = repeat(
            x.builder().range(ElementType::I64, size),
            &[x, steps],
            &[steps],
            |step, state, steps| {
                let (step, rows) = (step.convert(ElementType::I32), steps[0]);
                let moduli = rows.ge(step).select(state[0].take(batch + 1, step).abs(), -1.0);
                let is_greatest = moduli.eq(moduli.reduce_max(&[batch]).extend(lines));
                let pivot = is_greatest.select(rows, size as i64 - 1).reduce_min(&[batch]).extend(lines);
                let swap = rows.unless(rows.eq(step), pivot).unless(rows.eq(pivot), step);
                let a = state[0].take_batched(batch, swap, batch);

                let row = a.take(batch, step);
                let factors = (a.take(batch + 1, step) / row.take(batch, step).extend(lines)).extend(&dims);
                let reduced =
                    a - factors * row.broadcast(&dims, &[&axes(0..batch)[..], &[batch + 1]].concat());
                let [i, j] = [batch, batch + 1].map(|axis| a.builder().iota(ElementType::I32, &dims, axis));
                let a = a.unless(i.gt(step) & j.ge(step), j.eq(step).select(factors, reduced));
                Ok(vec![a, state[1].unless(rows.eq(step), pivot)])
            },
        )?;
        Ok(Self { packed: state[0], pivots: state[1], batch })
    }

    fn invertible(self, cx: Context<'b>) -> Result<Self> {
        cx.check(diagonal_of(self.packed)?.ne(0), "the matrix is not invertible")?;
        Ok(self)
    }

    fn steps(&self) -> Tensor<'b> {
        self.pivots.builder().iota(ElementType::I32, &self.pivots.dims(), self.batch)
    }

    /// The row of the matrix that each row of the factors came from, found by undoing the swaps.
    fn permutation(&self) -> Result<Tensor<'b>> {
        let (dims, axis) = (self.pivots.dims(), self.batch);
        if dims[axis] < 2 {
            return Ok(self.steps());
        }
        let rows = repeat(
            self.pivots.builder().range(ElementType::I64, dims[axis]),
            &[self.steps()],
            &[self.pivots],
            |undone, rows, pivots| {
                let (rows, pivots) = (rows[0], pivots[0]);
                let step = -undone + (dims[axis] as i64 - 1);
                let (own, other) = (step.convert(ElementType::I32), pivots.take(axis, step).extend(&dims));
                Ok(vec![rows.unless(rows.eq(own), other).unless(rows.eq(other), own)])
            },
        )?;
        Ok(rows[0])
    }

    fn solve(&self, rhs: Tensor<'b>) -> Result<Tensor<'b>> {
        let permuted = rhs.take_batched(self.batch, self.permutation()?, self.batch);
        let halfway = substitute(self.packed, permuted, TriangularSolve { unit_diagonal: true, ..LOWER });
        Ok(substitute(self.packed, halfway, TriangularSolve { lower: false, ..LOWER }))
    }

    /// The determinant's sign, and the logarithm of its magnitude.
    fn log_determinant(&self) -> Result<[Tensor<'b>; 2]> {
        let diagonal = diagonal_of(self.packed)?;
        let signs = diagonal.sign();
        let sign = signs.unless(self.pivots.ne(self.steps()), -signs).product(&[self.batch]);
        Ok([sign, diagonal.abs().log().sum(&[self.batch])])
    }
}

fn solve<'b>(cx: Context<'b>, rhs: Tensor<'b>) -> Result<Tensor<'b>> {
    let matrix = cx.input(0);
    order(matrix)?;
    check_system(matrix, rhs)?;
    if rhs.ty().count() == 0 {
        return Ok(rhs);
    }
    let factors = Lu::of(if cx.attr("adjoint")? { adjoint(matrix) } else { matrix })?.invertible(cx)?;
    Ok(factors.solve(rhs.promoted())?.convert(rhs.element()))
}

fn least_squares(cx: Context<'_>) -> Result<Tensor<'_>> {
    let [a, b, weight] = cx.inputs();
    check_system(a, b)?;
    let (weight, [rows, columns]) = (scalar(weight, "l2_regularizer")?, sides(a)?);
    cx.check(weight.ge(0), "l2_regularizer is negative")?;
    if !cx.attr("fast")? {
        return least_norm(a, b);
    }
    // The normal equations, on whichever side makes them smaller.
    let is_tall = rows >= columns;
    let gram = if is_tall { adjoint(a).matmul(a) } else { a.matmul(adjoint(a)) };
    let [factor, failed] = cholesky_factor(gram + identity_like(gram)? * weight.convert(a.element()))?;
    cx.check(
        !failed,
        "the matrix is rank deficient or ill-conditioned; use fast=False or a larger l2_regularizer",
    )?;
    let divided = |rhs| {
        let back = TriangularSolve { transposition: Transposition::Adjoint, ..LOWER };
        substitute(factor, substitute(factor, rhs, LOWER), back)
    };
    Ok(if is_tall { divided(adjoint(a).matmul(b)) } else { adjoint(a).matmul(divided(b)) })
}

/// The least-squares solution of least norm. Singular values within rounding of zero count as zero.
fn least_norm<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Result<Tensor<'b>> {
    let ([rows, columns], batch) = (sides(a)?, a.rank() - 2);
    let factors = a.builder().apply_many(Op::Svd { full: false }, &[a])?;
    let (values, u, vh) = (factors[0], factors[1], factors[2]);
    let epsilon = if values.element() == ElementType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
    let noise = values.reduce_max(&[batch]).extend(&values.dims()) * (epsilon * rows.min(columns) as f64);
    let inverses = (1.0 / values).unless(values.le(noise), 0).convert(a.element());
    let projected = adjoint(u).matmul(b);
    Ok(adjoint(vh).matmul(projected * inverses.extend(&projected.dims())))
}

fn qr(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let x = cx.input(0);
    let ([rows, columns], batch) = (sides(x)?, batch_dims(x).len());
    let factors = cx.builder().apply_many(Op::Qr, &[x.promoted()])?;
    let (packed, scales) = (factors[0], factors[1]);
    let inner = if cx.attr("full_matrices")? { rows } else { rows.min(columns) };
    let vectors = packed.pad_axis(packed.scalar_like(0.0), batch + 1, 0, inner as i64 - columns as i64);
    let q = cx.builder().apply(Op::HouseholderProduct, &[vectors, scales]);
    let r = diagonal_numbers(packed)?.ge(0).select(packed, 0).slice_axis(batch, 0..inner);
    Ok(vec![q.convert(x.element()), r.convert(x.element())])
}

fn eigh(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let x = cx.input(0);
    let factors = cx.builder().apply_many(Op::Eigh { lower: true }, &[x.promoted()])?;
    let (vectors, values) = (factors[0], factors[1]);
    if order(x)? > 1 {
        cx.check(!values.is_nan(), "the eigenvalues of a matrix that is not finite cannot be found")?;
    }
    let vectors = if cx.attr("compute_v")? { vectors } else { x.scalar_like(0.0) };
    Ok(vec![values.convert(x.element()), vectors.convert(x.element())])
}

fn svd(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let (x, wants_vectors) = (cx.input(0), cx.attr("compute_uv")?);
    let full = wants_vectors && cx.attr("full_matrices")?;
    let factors = cx.builder().apply_many(Op::Svd { full }, &[x.promoted()])?;
    let [u, v] = if wants_vectors { [factors[1], adjoint(factors[2])] } else { [x.scalar_like(0.0); 2] };
    Ok([factors[0], u, v].map(|factor| factor.convert(x.element())).to_vec())
}

fn cross(cx: Context<'_>) -> Result<Tensor<'_>> {
    let [a, b] = cx.inputs();
    let fits = a.dims() == b.dims() && a.dims().last() == Some(&3);
    ensure!(fits, "a {} and a {} are not as many vectors of 3 elements", a.ty(), b.ty());
    let last = a.rank() - 1;
    let minor = |(i, j)| a.at(last, i) * b.at(last, j) - a.at(last, j) * b.at(last, i);
    Ok(Tensor::stack(&[(1, 2), (2, 0), (0, 1)].map(minor), last))
}
