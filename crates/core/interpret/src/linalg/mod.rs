//! Factorisations and solves: the unblocked algorithms, with LAPACK's conventions.

mod spectral;

use std::ops::{Index, IndexMut};

use num_complex::Complex64;
use wootz_ir::{Error, Literal, Op, Result, TensorType, Transposition, TriangularSolve};

use crate::index::count;
use crate::number::Field;
use crate::scalar::Scalar;
use crate::storage::{array, collect, filled, reserve};

pub fn apply(op: &Op, operands: &[Literal], types: &[TensorType]) -> Result<Vec<Literal>> {
    if operands[0].ty().element.is_complex() {
        for_each_matrix::<Complex64>(op, operands, types)
    } else {
        for_each_matrix::<f64>(op, operands, types)
    }
}

fn for_each_matrix<T: Field>(op: &Op, operands: &[Literal], types: &[TensorType]) -> Result<Vec<Literal>> {
    let batch_rank = operands[0].ty().rank() - 2;
    let mut results = types.iter().map(|ty| reserve(ty.count())).collect::<Result<Vec<Vec<T>>>>()?;
    for item in 0..count(&types[0].dims[..batch_rank]) {
        let computed = one_matrix(op, |index| Matrix::<T>::read(&operands[index], batch_rank, item))?;
        results.iter_mut().zip(computed).for_each(|(all, one)| all.extend(one));
    }
    types
        .iter()
        .zip(results)
        .map(|(ty, wide)| collect(ty, wide.iter().map(|x| x.narrow(ty.element))))
        .collect()
}

/// The elements of each result.
fn one_matrix<T: Field>(op: &Op, operand: impl Fn(usize) -> Result<Matrix<T>>) -> Result<Vec<Vec<T>>> {
    let a = operand(0)?;
    let result = match *op {
        Op::Cholesky { lower: true } => cholesky(&a)?,
        Op::Cholesky { lower: false } => cholesky(&a.adjoint()?)?.adjoint()?,
        Op::TriangularSolve(options) => triangular_solve(a, operand(1)?, options)?,
        Op::Lu => return lu(a).map(|(factors, pivots)| vec![factors.elements, pivots]),
        Op::Qr => return qr(a).map(|(factors, scales)| vec![factors.elements, scales]),
        Op::HouseholderProduct => {
            multiply_by_q(&a, &operand(1)?.elements, Matrix::identity(a.rows, a.columns)?, false)
        }
        Op::HouseholderMultiply { left: true, adjoint } => {
            multiply_by_q(&a, &operand(1)?.elements, operand(2)?, adjoint)
        }
        // C Q = (Qᴴ Cᴴ)ᴴ
        Op::HouseholderMultiply { left: false, adjoint } => {
            multiply_by_q(&a, &operand(1)?.elements, operand(2)?.adjoint()?, !adjoint).adjoint()?
        }
        Op::Eigh { lower } => return spectral::eigh(&if lower { a } else { a.adjoint()? }),
        Op::Svd { full } => return spectral::svd(a, full),
        _ => return Err(Error::new(format!("{op:?} is not linear algebra"))),
    };
    Ok(vec![result.elements])
}

struct Matrix<T> {
    rows: usize,
    columns: usize,
    elements: Vec<T>,
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.elements[row * self.columns + column]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.elements[row * self.columns + column]
    }
}

impl<T: Field> Matrix<T> {
    fn new(rows: usize, columns: usize, element: impl Fn(usize, usize) -> T) -> Result<Self> {
        let elements = array(rows * columns, (0..).map(|at| element(at / columns, at % columns)))?;
        Ok(Self { rows, columns, elements })
    }

    fn identity(rows: usize, columns: usize) -> Result<Self> {
        Self::new(rows, columns, |i, j| T::real((i == j).into()))
    }

    /// One item of a batch of matrices, or of vectors as columns.
    fn read(operand: &Literal, batch_rank: usize, item: usize) -> Result<Self> {
        let dims = &operand.ty().dims[batch_rank..];
        let (rows, columns) = (dims[0], count(&dims[1..]));
        Self::new(rows, columns, |i, j| T::widen(Scalar::at(operand, (item * rows + i) * columns + j)))
    }

    fn transposed(&self) -> Result<Self> {
        Self::new(self.columns, self.rows, |i, j| self[(j, i)])
    }

    fn adjoint(&self) -> Result<Self> {
        Self::new(self.columns, self.rows, |i, j| self[(j, i)].conj())
    }
}

/// The lower factor, from the lower triangle.
fn cholesky<T: Field>(a: &Matrix<T>) -> Result<Matrix<T>> {
    let mut l = Matrix::new(a.rows, a.rows, |_, _| T::zero())?;
    for i in 0..a.rows {
        for j in 0..=i {
            let rest = (0..j).fold(a[(i, j)], |rest, k| rest - l[(i, k)] * l[(j, k)].conj());
            l[(i, j)] = match rest.re() {
                _ if j < i => rest.over(l[(j, j)]),
                pivot if pivot > 0.0 => T::real(pivot.sqrt()),
                _ => T::real(f64::NAN),
            };
        }
    }
    Ok(l)
}

fn triangular_solve<T: Field>(a: Matrix<T>, b: Matrix<T>, options: TriangularSolve) -> Result<Matrix<T>> {
    let (a, lower) = match options.transposition {
        Transposition::None => (a, options.lower),
        Transposition::Transpose => (a.transposed()?, !options.lower),
        Transposition::Adjoint => (a.adjoint()?, !options.lower),
    };
    if options.left_side {
        return Ok(substitute(&a, b, lower, options.unit_diagonal));
    }
    // X A = B is Aᵀ Xᵀ = Bᵀ.
    substitute(&a.transposed()?, b.transposed()?, !lower, options.unit_diagonal).transposed()
}

/// Solves `a x = b`.
fn substitute<T: Field>(a: &Matrix<T>, mut b: Matrix<T>, lower: bool, unit_diagonal: bool) -> Matrix<T> {
    let n = a.rows;
    for step in 0..n {
        let (i, solved) = if lower { (step, 0..step) } else { (n - 1 - step, n - step..n) };
        for j in 0..b.columns {
            let rest = solved.clone().fold(b[(i, j)], |rest, k| rest - a[(i, k)] * b[(k, j)]);
            b[(i, j)] = if unit_diagonal { rest } else { rest.over(a[(i, i)]) };
        }
    }
    b
}

/// The pivot is the first greatest element by `|re| + |im|`. A zero pivot leaves its column as it is.
fn lu<T: Field>(mut a: Matrix<T>) -> Result<(Matrix<T>, Vec<T>)> {
    let steps = a.rows.min(a.columns);
    let mut pivots = reserve(steps)?;
    for k in 0..steps {
        let size = |i: usize| a[(i, k)].l1_norm();
        let pivot = (k..a.rows).fold(k, |best, i| if size(i) > size(best) { i } else { best });
        pivots.push(T::real(pivot as f64));
        for j in 0..a.columns {
            a.elements.swap(k * a.columns + j, pivot * a.columns + j);
        }
        for i in k + 1..a.rows {
            if !a[(k, k)].is_zero() {
                a[(i, k)] = a[(i, k)].over(a[(k, k)]);
            }
            for j in k + 1..a.columns {
                a[(i, j)] = a[(i, j)] - a[(i, k)] * a[(k, j)];
            }
        }
    }
    Ok((a, pivots))
}

/// Q is the product of the reflectors `I - scale v vᴴ`. Each `v` starts with a 1 on the diagonal, which
/// is not stored, and R's diagonal is real with the sign opposite to the element that it replaces.
fn qr<T: Field>(mut a: Matrix<T>) -> Result<(Matrix<T>, Vec<T>)> {
    let mut scales = filled(a.rows.min(a.columns), T::zero())?;
    for (k, scale) in scales.iter_mut().enumerate() {
        let head = a[(k, k)];
        let tail = (k + 1..a.rows).fold(0.0, |norm: f64, i| norm.hypot(a[(i, k)].abs()));
        if tail == 0.0 && head.im() == 0.0 {
            continue;
        }
        let diagonal = T::real(-head.abs().hypot(tail).copysign(head.re()));
        *scale = (diagonal - head).over(diagonal);
        a[(k, k)] = diagonal;
        for i in k + 1..a.rows {
            a[(i, k)] = a[(i, k)].over(head - diagonal);
        }
        for j in k + 1..a.columns {
            let weight =
                scale.conj() * (k + 1..a.rows).fold(a[(k, j)], |sum, i| sum + a[(i, k)].conj() * a[(i, j)]);
            a[(k, j)] = a[(k, j)] - weight;
            for i in k + 1..a.rows {
                a[(i, j)] = a[(i, j)] - a[(i, k)] * weight;
            }
        }
    }
    Ok((a, scales))
}

/// `Q c`, or `Qᴴ c`.
fn multiply_by_q<T: Field>(vectors: &Matrix<T>, scales: &[T], mut c: Matrix<T>, adjoint: bool) -> Matrix<T> {
    for step in 0..scales.len() {
        let k = if adjoint { step } else { scales.len() - 1 - step };
        let scale = if adjoint { scales[k].conj() } else { scales[k] };
        if scale.is_zero() {
            continue;
        }
        let v = |i: usize| if i == k { T::one() } else { vectors[(i, k)] };
        for j in 0..c.columns {
            let weight = scale * (k..c.rows).fold(T::zero(), |sum, i| sum + v(i).conj() * c[(i, j)]);
            for i in k..c.rows {
                c[(i, j)] = c[(i, j)] - v(i) * weight;
            }
        }
    }
    c
}
