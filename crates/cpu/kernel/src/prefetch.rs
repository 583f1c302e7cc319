//! Asks early for the rows that a gather or a scatter will reach, which the processor cannot foresee.

use wootz_plan::{Expr, ExprId};
use wootz_vir::V;

use crate::memory::memory_type;
use crate::step::{Scope, Step};

const ROWS_AHEAD: i64 = 8;
const FEWEST_ROWS: usize = 256;
const LINE_BYTES: usize = 64;
/// From here on, the processor sees that a row is a stream.
const MOST_LINES: usize = 8;
/// A smaller table stays in the second-level cache.
const LEAST_TABLE_BYTES: i128 = 512 << 10;

/// For the start of a trip of the loop over `rows`. The vector loop is directly inside it, and its counter is
/// at its first position.
pub fn rows<'b>(scope: &Scope<'_, 'b>, body: &[ExprId], counters: &[V<'b>], [rows, columns]: [usize; 2]) {
    let (exprs, mut ahead) = (scope.exprs, counters.to_vec());
    if exprs.extents()[rows] < FEWEST_ROWS {
        return;
    }
    for &id in body {
        let Expr::Load { storage, offset, limit: None } = &exprs[id] else { continue };
        let (bytes, (low, high)) = (exprs.element(id).bytes(), exprs.range(offset));
        let is_chosen =
            |atom: ExprId| matches!(exprs[atom], Expr::Clamp { .. }) && exprs.axes(atom) >> rows & 1 == 1;
        let row_bytes = scope.schedule.tiles[columns] * bytes;
        if offset.exprs().any(is_chosen)
            && exprs.stride(offset, columns) == Some(1)
            && (high - low) * bytes as i128 >= LEAST_TABLE_BYTES
            && row_bytes >= LINE_BYTES / 2
        {
            ahead[rows] = (counters[rows] + ROWS_AHEAD).min(exprs.extents()[rows] as i64 - 1);
            let step = Step::evaluate(scope, &ahead, 1, &exprs.needed_for(offset.exprs()));
            let row = step.address(scope.bases[storage], offset, 0, memory_type(exprs.element(id)));
            (0..row_bytes)
                .step_by(LINE_BYTES)
                .take(MOST_LINES)
                .for_each(|at| row.offset(at as i64).prefetch());
        }
    }
}
