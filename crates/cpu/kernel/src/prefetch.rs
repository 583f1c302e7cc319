//! Asks early for what the processor cannot foresee: the rows that a gather, a scatter or a window of a product will
//! reach, and the next columns of a matrix that is transposed.

use wootz_plan::{Expr, ExprId, Nest, Storage};
use wootz_vir::V;

use crate::iteration::{Iteration, Scope};
use crate::memory::memory_type;

const ROWS_AHEAD: i64 = 8;
const FEWEST_ROWS: usize = 256;
/// From here on, the processor sees that a row is a stream.
const MOST_LINES: usize = 8;
/// How far ahead of a window's nest its streams are asked for, counting only what it touches.
const BYTES_AHEAD: usize = 2048;

/// For the start of a trip of the loop over `rows`, which stops at `end`. The vector loop is directly inside it, and
/// its counter is at its first position.
pub fn rows<'b>(
    scope: &Scope<'_, 'b>,
    body: &[ExprId],
    counters: &[V<'b>],
    [rows, columns]: [usize; 2],
    end: V<'b>,
) {
    let (exprs, machine, mut ahead) = (scope.exprs, scope.builder.machine(), counters.to_vec());
    if exprs.extents()[rows] < FEWEST_ROWS {
        return;
    }
    for &id in body {
        let Expr::Load { storage, offset, limit: None } = &exprs[id] else { continue };
        let (bytes, range) = (exprs.element(id).bytes(), exprs.range(offset));
        let is_chosen = |atom: ExprId| matches!(exprs[atom], Expr::Clamp { .. }) && exprs.varies(atom, rows);
        let row_bytes = scope.schedule.chunk_extents[columns] * bytes;
        if offset.exprs().any(is_chosen)
            && exprs.stride(offset, columns) == Some(1)
            && (range.max - range.min) * bytes as i128 >= machine.second_cache_bytes as i128
            && row_bytes >= machine.line_bytes / 2
        {
            // A later row's index is really loaded, so it must exist.
            let needed = exprs.needed_for(offset.exprs());
            let is_partial = |&id: &ExprId| matches!(&exprs[id], Expr::Load { storage, .. } if scope.partial.contains(storage));
            let end =
                if needed.iter().any(is_partial) { end } else { end.like(exprs.extents()[rows] as i64) };
            ahead[rows] = (counters[rows] + ROWS_AHEAD).min(end - 1);
            let iteration = Iteration::evaluate(scope, &ahead, 1, &needed);
            let row = iteration.address(scope.bases[storage], offset, 0, memory_type(exprs.element(id)));
            (0..row_bytes)
                .step_by(machine.line_bytes)
                .take(MOST_LINES)
                .for_each(|at| row.offset(at as i64).prefetch());
        }
    }
}

/// For an iteration that is a step down some columns of a large matrix. The next sweep will want the lines beside them.
pub fn columns<'b>(scope: &Scope<'_, 'b>, body: &[ExprId], iteration: &Iteration<'_, 'b>) {
    let (exprs, machine) = (scope.exprs, scope.builder.machine());
    let &[.., columns, rows] = &scope.schedule.order[..] else { return };
    for &id in body {
        let Expr::Load { storage, offset, limit: None } = &exprs[id] else { continue };
        let (bytes, range) = (exprs.element(id).bytes() as i64, exprs.range(offset));
        let [across, down] = [columns, rows].map(|axis| exprs.stride(offset, axis).unwrap_or(0) * bytes);
        let swept = across * scope.schedule.lanes_on(columns) as i64;
        if scope.schedule.vector_axis == Some(columns)
            && scope.runs.of_load(id).position == 0
            && (machine.line_bytes as i64 / 2..=2 * machine.line_bytes as i64).contains(&swept)
            && down.unsigned_abs() as usize >= MOST_LINES * machine.line_bytes
            && (range.max - range.min) * bytes as i128 >= machine.cached_bytes() as i128
        {
            let own = iteration.address(scope.bases[storage], offset, 0, memory_type(exprs.element(id)));
            own.offset(2 * machine.line_bytes as i64).prefetch();
        }
    }
}

/// For one iteration of a window's nest: the same place in a later row of each of the `large` tensors. Such rows are
/// short, and each call starts on them cold.
pub fn later_rows<'b>(
    scope: &Scope<'_, 'b>,
    nest: &Nest,
    body: &[ExprId],
    iteration: &Iteration<'_, 'b>,
    large: &[Storage],
) {
    let (exprs, schedule) = (scope.exprs, scope.schedule);
    let [.., rows, columns] = schedule.order[..] else { return };
    let loads = body.iter().filter_map(|&id| match &exprs[id] {
        Expr::Load { storage, offset, .. } => Some((*storage, offset, id)),
        _ => None,
    });
    let stores = nest.stores.iter().map(|store| (store.storage, &store.offset, store.value));
    for (storage, offset, like) in loads.chain(stores).filter(|access| large.contains(&access.0)) {
        let (element, line) = (exprs.element(like), scope.builder.machine().line_bytes);
        if let Some(step @ 1..=4) =
            exprs.stride(offset, columns).filter(|_| schedule.vector_axis == Some(columns))
            && exprs.index_axes(offset) >> rows & 1 == 1
        {
            let [row_bytes, bytes] = [schedule.chunk_extents[columns], schedule.lanes]
                .map(|count| count * step as usize * element.bytes());
            // Rows that are found by a division mostly follow each other, too.
            let pitch = exprs.stride(offset, rows).unwrap_or(exprs.extents()[columns] as i64);
            let later = offset.clone() + pitch.wrapping_mul(BYTES_AHEAD.div_ceil(row_bytes) as i64);
            let address = iteration.address(scope.bases[&storage], &later, 0, memory_type(element));
            (0..bytes).step_by(line).for_each(|at| address.offset(at as i64).prefetch());
        }
    }
}
