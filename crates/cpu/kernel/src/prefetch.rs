//! Asks early for the rows that a gather or a scatter will reach, which the processor cannot foresee.

use wootz_plan::{Expr, ExprId};
use wootz_vir::V;

use crate::iteration::{Iteration, Scope};
use crate::memory::memory_type;

const ROWS_AHEAD: i64 = 8;
const FEWEST_ROWS: usize = 256;
/// From here on, the processor sees that a row is a stream.
const MOST_LINES: usize = 8;

/// For the start of a trip of the loop over `rows`. The vector loop is directly inside it, and its counter is
/// at its first position.
pub fn rows<'b>(scope: &Scope<'_, 'b>, body: &[ExprId], counters: &[V<'b>], [rows, columns]: [usize; 2]) {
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
            ahead[rows] = (counters[rows] + ROWS_AHEAD).min(exprs.extents()[rows] as i64 - 1);
            let iteration = Iteration::evaluate(scope, &ahead, 1, &exprs.needed_for(offset.exprs()));
            let row = iteration.address(scope.bases[storage], offset, 0, memory_type(exprs.element(id)));
            (0..row_bytes)
                .step_by(machine.line_bytes)
                .take(MOST_LINES)
                .for_each(|at| row.offset(at as i64).prefetch());
        }
    }
}
