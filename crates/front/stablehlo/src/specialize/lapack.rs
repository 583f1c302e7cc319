//! JAX's calls to LAPACK for the factorisations that the IR has ops for.

use wootz_ir::{
    BinaryOp, Dims, ElementType, Literal, Op, SliceAxis, Tensor, Transposition, TriangularSolve, Tridiagonal,
};

use super::custom_call::configuration;
use super::rules::Rule;
use super::site::{Outputs, Site};
use crate::Result;

/// From this many matrices, which are no larger than this, a lane for each is so much quicker than the host's LAPACK
/// that it is worth vectors with other signs.
const FEWEST_IN_LANES: usize = 32;
const LONGEST_SIDES_IN_LANES: [usize; 2] = [12, 32];

/// The call in the IR's ops, if it has them.
pub(super) fn call<'b>(site: &Site<'b>, target: &str) -> Option<Outputs<'b>> {
    let (_precision, routine) = target.strip_prefix("lapack_")?.strip_suffix("_ffi")?.split_at_checked(1)?;
    let is_ours = !site.scope.program.source.host_has_lapack || site.inputs.first().is_some_and(suits_lanes);
    // Which operands and which results are matrices.
    let (rule, operands, results): (Rule, &[usize], &[usize]) = match routine {
        "potrf" => (cholesky, &[0], &[0]),
        "getrf" => (lu, &[0], &[0]),
        "trsm" => (triangular_solve, &[0, 1], &[0]),
        "geqrf" => (|site| site.emit(Op::Qr), &[0], &[0]),
        "orgqr" | "ungqr" => (|site| site.emit(Op::HouseholderProduct), &[0], &[0]),
        "ormqr" | "unmqr" => (householder_multiply, &[0, 2], &[0]),
        "gtsv" => (tridiagonal_solve, &[3], &[3]),
        "syevd" | "heevd" if is_ours => (eigh, &[0], &[0]),
        "gesdd" | "gesvd" if is_ours => (svd, &[0], &[0, 2, 3]),
        _ => return None,
    };
    // With any other layouts, LAPACK would see other matrices than the ones that the program names.
    let has_layouts = |name, matrices: &[usize]| {
        let layouts = site.list::<Dims>(name).unwrap_or_default();
        !layouts.is_empty()
            && layouts.into_iter().enumerate().all(|(position, mut layout)| {
                if matrices.contains(&position) && layout.len() >= 2 {
                    layout.swap(0, 1);
                }
                layout.is_sorted_by(|a, b| a > b)
            })
    };
    (has_layouts("operand_layouts", operands) && has_layouts("result_layouts", results)).then(|| rule(site))
}

fn suits_lanes(matrices: &Tensor) -> bool {
    matrices.dims().split_last_chunk().is_some_and(|(batch, &[rows, columns])| {
        let [shorter, longer] = LONGEST_SIDES_IN_LANES;
        batch.iter().product::<usize>() >= FEWEST_IN_LANES
            && rows.min(columns) <= shorter
            && rows.max(columns) <= longer
    })
}

/// The position among `letters` of the ASCII flag `name`.
fn flag(site: &Site, name: &str, letters: &str) -> Result<usize> {
    let code: usize = configuration(site)?.get(name)?;
    let position = letters.bytes().position(|letter| usize::from(letter) == code);
    position.ok_or_else(|| invalid!("`{name}` must be the code of a letter of \"{letters}\", but is {code}"))
}

/// Each element's row and column.
fn coordinates(matrices: Tensor) -> [Tensor; 2] {
    let dims = matrices.dims();
    [2, 1].map(|back| matrices.builder().iota(ElementType::I32, &dims, dims.len() - back))
}

/// LAPACK's `info`: the first position on the diagonal where `is_bad` holds, counted from 1, or else 0.
fn info(is_bad: Tensor) -> Tensor {
    // Each entry of the diagonal is one more than a row after the last.
    let (batch, rows, columns) =
        (is_bad.rank() - 2, is_bad.size(is_bad.rank() - 2), is_bad.size(is_bad.rank() - 1));
    let flat = is_bad.regroup(batch..batch + 2, &[rows * columns]);
    let mut axes = SliceAxis::whole(&flat.dims());
    axes[batch] = SliceAxis { start: 0, limit: rows.min(columns) * columns, stride: columns + 1 };
    first_position(flat.slice(axes))
}

/// Along the last axis, and counted likewise.
fn first_position(is_bad: Tensor) -> Tensor {
    let (axis, none) = (is_bad.rank() - 1, is_bad.builder().constant(Literal::scalar(i32::MAX)));
    let positions = is_bad.positions(axis, ElementType::I32) + 1;
    let first = is_bad.select(positions, none).reduce(BinaryOp::Minimum, none, &[axis]);
    first.ne(none).select(first, 0)
}

fn cholesky<'b>(site: &Site<'b>) -> Outputs<'b> {
    let lower = flag(site, "uplo", "LU")? == 0;
    let factor = site.emit(Op::Cholesky { lower })?[0];
    // LAPACK leaves the other triangle as it was.
    let [row, column] = coordinates(factor);
    let in_triangle = if lower { row.ge(column) } else { row.le(column) };
    Ok(vec![in_triangle.select(factor, site.inputs[0]), info(factor.ne(factor))])
}

fn lu<'b>(site: &Site<'b>) -> Outputs<'b> {
    let results = site.emit(Op::Lu)?;
    Ok(vec![results[0], results[1] + 1, info(results[0].eq(0.0))])
}

fn triangular_solve<'b>(site: &Site<'b>) -> Outputs<'b> {
    let solve = TriangularSolve {
        left_side: flag(site, "side", "LR")? == 0,
        lower: flag(site, "uplo", "LU")? == 0,
        unit_diagonal: flag(site, "diag", "UN")? == 0,
        transposition: [Transposition::None, Transposition::Transpose, Transposition::Adjoint]
            [flag(site, "trans_x", "NTC")?],
    };
    match site.inputs[..] {
        // Older releases of JAX pass BLAS's factor too.
        [a, b, alpha] => site.emit_on(Op::TriangularSolve(solve), &[a, b * alpha]),
        _ => site.emit(Op::TriangularSolve(solve)),
    }
}

fn tridiagonal_solve<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [below, main, above, b] = site.operands()?;
    let rows =
        b.dims().split_last().filter(|(_, rows)| !rows.is_empty()).map(|(_, rows)| b.ty().with_dims(rows));
    if let Some(wrong) = [below, main, above].into_iter().find(|diagonal| Some(diagonal.ty()) != rows) {
        return Err(invalid!(
            "a {} is no diagonal of a system whose right-hand side is a {}",
            wrong.ty(),
            b.ty()
        ));
    }
    if b.ty().count() == 0 {
        return Ok(vec![below, main, above, b, success(b)]);
    }
    let (solution, Tridiagonal([pivots, first, second])) =
        Tridiagonal([below, main, above]).solve(b, true)?;
    // LAPACK leaves the factor's last diagonal where the first was, from the second row on.
    let moved = second.pad_axis(second.scalar_like(0.0), second.rank() - 1, 1, -1);
    Ok(vec![moved, pivots, first, solution, first_position(pivots.eq(0.0))])
}

fn householder_multiply<'b>(site: &Site<'b>) -> Outputs<'b> {
    let configuration = configuration(site)?;
    site.emit(Op::HouseholderMultiply {
        left: configuration.get("left")?,
        adjoint: configuration.get("transpose")?,
    })
}

/// An `info` of 0 for each of the `matrices`. Results that could not be found are NaN already.
fn success(matrices: Tensor) -> Tensor {
    let dims = matrices.dims();
    matrices.builder().constant(Literal::scalar(0i32)).splat(&dims[..dims.len() - 2])
}

fn eigh<'b>(site: &Site<'b>) -> Outputs<'b> {
    let results = site.emit(Op::Eigh { lower: flag(site, "uplo", "LU")? == 0 })?;
    Ok(vec![results[0], results[1], success(results[0])])
}

fn svd<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([a], mode) = (site.operands()?, flag(site, "mode", "ASN")?);
    let results = site.emit(Op::Svd { full: mode == 0 })?;
    // Without vectors, their results have a shape but no meaning.
    let vectors = match &site.static_results().unwrap_or_default()[..] {
        [_, _, u, vh, _] if mode == 2 => [u, vh].map(|ty| site.builder().full(ty, 0.0)),
        _ => [results[1], results[2]],
    };
    Ok(vec![a, results[0], vectors[0], vectors[1], success(a)])
}
