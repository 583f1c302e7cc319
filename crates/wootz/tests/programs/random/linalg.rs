//! Steps of factorisations and Fourier transforms, which round.
//!
//! Their results are compared by norm. So that they also feed later steps, each is undone or applied to a
//! product of whole numbers, and what comes of that is rounded.

use wootz_ir::ElementType::{Bool, C64, C128, F32, F64, I32};
use wootz_ir::{Dims, Direction, FftKind, Op, Tensor, Transposition, TriangularSolve};

use super::data::{self, SMALL};
use super::scope::{Scope, cast};

pub fn any(s: &mut Scope) -> Option<()> {
    s.one_of(&[cholesky, solve, lu, qr, spectrum, fft, fft])(s)
}

/// A value so far as small whole numbers of shape `dims`.
fn entries<'b>(s: &mut Scope<'b>, dims: &[usize]) -> Tensor<'b> {
    let x = s.any();
    let element =
        if x.element().is_complex() { x.element() } else { s.one_of(&[F32, F32, F64, F64, C64, C128]) };
    let x = cast(s.fit(x, dims), element);
    s.whole(x, SMALL as f64)
}

/// A batch of matrices, which are tiny, or many, or large enough for a routine.
fn matrices<'b>(s: &mut Scope<'b>, is_square: bool) -> Tensor<'b> {
    let longest = s.budget.isqrt().min(s.one_of(&[4, 12, 12, 70]));
    let rows = data::size(&mut s.rng, longest);
    let columns = if is_square { rows } else { data::size(&mut s.rng, longest) };
    let rank = s.one_of(&[0, 0, 1, 1, 2]);
    let mut dims = data::dims(&mut s.rng, rank, s.budget.min(6000) / (rows * columns).max(1));
    dims.extend([rows, columns]);
    entries(s, &dims)
}

fn last_two(x: Tensor) -> [usize; 2] {
    [x.rank() - 2, x.rank() - 1]
}

/// Where the row is to the column as `direction` says.
fn part(x: Tensor, direction: Direction) -> Tensor {
    let [row, column] = last_two(x).map(|axis| x.builder().iota(I32, &x.dims(), axis));
    row.compare(direction, column)
}

/// With a real diagonal that outweighs all else in its row and column.
fn dominant(x: Tensor) -> Tensor {
    let longest = last_two(x).map(|axis| x.dims()[axis]).into_iter().max().unwrap();
    part(x, Direction::Eq).select(x.full_like((2 * SMALL as usize * longest) as f64), x)
}

fn triangle(x: Tensor, lower: bool) -> Tensor {
    part(x, if lower { Direction::Ge } else { Direction::Le }).select(x, 0.0)
}

fn transposed(x: Tensor) -> Tensor {
    let [row, column] = last_two(x);
    x.transpose(&Dims::from_iter((0..row).chain([column, row])))
}

fn adjoint(x: Tensor) -> Tensor {
    transposed(x).conj()
}

fn cholesky(s: &mut Scope) -> Option<()> {
    let (l, lower) = (triangle(dominant(matrices(s, true)), true), s.rng.bool());
    let factor = l.matmul(adjoint(l)).apply(Op::Cholesky { lower });
    s.inexact.extend(s.rng.bool().then_some(factor.value()));
    s.keep_rounded(factor)
}

fn solve(s: &mut Scope) -> Option<()> {
    let [left_side, lower] = [(); 2].map(|()| s.rng.bool());
    let (a, transposition) = (dominant(matrices(s, true)), s.one_of(Transposition::ALL));
    let mut dims = a.dims();
    // The inverse of a triangle with ones on its diagonal grows exponentially.
    let unit_diagonal = dims[a.rank() - 1] <= 3 && s.rng.bool();
    dims[last_two(a)[usize::from(left_side)]] = data::size(&mut s.rng, s.budget.isqrt().min(140));
    let x = cast(entries(s, &dims), a.element());
    let read = triangle(if unit_diagonal { part(a, Direction::Ne).select(a, 1.0) } else { a }, lower);
    let read = match transposition {
        Transposition::None => read,
        Transposition::Transpose => transposed(read),
        Transposition::Adjoint => adjoint(read),
    };
    let b = if left_side { read.matmul(x) } else { x.matmul(read) };
    let options = TriangularSolve { left_side, lower, unit_diagonal, transposition };
    s.keep_rounded(s.builder.apply(Op::TriangularSolve(options), &[a, b]))
}

fn lu(s: &mut Scope) -> Option<()> {
    let is_square = s.rng.bool();
    let a = dominant(matrices(s, is_square));
    let a = if s.rng.bool() { a.reverse(&last_two(a)[..1]) } else { a };
    // With fewer rows than columns or more, every column still has one entry that outweighs the rest.
    let results = s.builder.apply_many(Op::Lu, &[a]).unwrap();
    s.inexact.push(results[0].value());
    s.keep(results[1])
}

/// A column with nothing to clear is left as it is, but the least rounding error in it has it reflected, with a `τ` of
/// 2 that negates its row. These are the factors as if that were always so.
fn always_reflected<'b>(packed: Tensor<'b>, taus: Tensor<'b>) -> [Tensor<'b>; 2] {
    let ([row, _], is_left) = (last_two(packed), taus.eq(0.0));
    let below = packed.dims()[row] - taus.dims()[row];
    let rows = is_left.pad_axis(packed.builder().zero(Bool), row, 0, below as i64);
    let is_negated = rows.broadcast(&packed.dims(), &Dims::from_iter(0..=row)) & part(packed, Direction::Le);
    [is_negated.select(-packed, packed), is_left.select(taus.full_like(2.0), taus)]
}

fn qr(s: &mut Scope) -> Option<()> {
    let a = dominant(matrices(s, false));
    let factors = s.builder.apply_many(Op::Qr, &[a]).unwrap();
    s.inexact.extend(
        always_reflected(factors[0], factors[1]).map(Tensor::value).into_iter().filter(|_| s.rng.bool()),
    );
    let (r, [row, column]) = (triangle(factors[0], false), last_two(a));
    let multiply = |left, adjoint, c| {
        s.builder.apply(Op::HouseholderMultiply { left, adjoint }, &[factors[0], factors[1], c])
    };
    let product = match s.rng.usize(..3) {
        0 => multiply(true, false, r),
        1 if a.dims()[row] >= a.dims()[column] => {
            s.builder.apply(Op::HouseholderProduct, &factors).matmul(r.slice_axis(row, 0..a.dims()[column]))
        }
        _ => multiply(false, true, adjoint(r)),
    };
    s.keep_rounded(product)
}

/// `vectors`, with each column times its value.
fn scaled<'b>(vectors: Tensor<'b>, values: Tensor<'b>) -> Tensor<'b> {
    let [row, column] = last_two(vectors);
    let axes = Dims::from_iter((0..row).chain([column]));
    vectors * values.convert(vectors.element()).broadcast(&vectors.dims(), &axes)
}

fn spectrum(s: &mut Scope) -> Option<()> {
    let is_symmetric = s.rng.bool();
    // Jacobi's method takes long to interpret.
    let a = Some(matrices(s, is_symmetric)).filter(|a| a.ty().count() <= 400)?;
    let (values, product) = if is_symmetric {
        let [vectors, values] = (a + adjoint(a)).eigh(s.rng.bool());
        (values, scaled(vectors, values).matmul(adjoint(vectors)))
    } else {
        let [values, u, vh] = a.svd(s.rng.bool());
        let ([row, column], count) = (last_two(a), values.dims()[a.rank() - 2]);
        (values, scaled(u.slice_axis(column, 0..count), values).matmul(vh.slice_axis(row, 0..count)))
    };
    s.inexact.push(values.value());
    s.keep_rounded(product)
}

fn fft(s: &mut Scope) -> Option<()> {
    let dims = Some(s.any().dims()).filter(|dims| !dims.is_empty())?;
    let x =
        Some(dims.iter().product::<usize>()).filter(|&count| count <= 20_000).map(|_| entries(s, &dims))?;
    let lengths: Dims = dims[dims.len() - s.one_of(&[1, 1, 1, 2, 3]).min(dims.len())..].into();
    let [there, back] = match x.element() {
        C64 | C128 if s.rng.bool() => [FftKind::Forward, FftKind::Inverse],
        C64 | C128 => [FftKind::Inverse, FftKind::Forward],
        _ => [FftKind::RealForward, FftKind::RealInverse],
    };
    let transform = x.apply(Op::Fft { kind: there, lengths: lengths.clone() });
    s.inexact.push(transform.value());
    if s.rng.bool() { s.keep_rounded(transform.apply(Op::Fft { kind: back, lengths })) } else { Some(()) }
}
