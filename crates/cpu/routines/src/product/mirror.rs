//! A product of a matrix with its own transpose: only the blocks that reach the upper triangle are multiplied, and
//! a second job copies that to the lower one.

use wootz_vir::{Effort, Job, ModuleBuilder, Scalar, V};

use crate::product::axis::{Axis, volume};
use crate::product::cut::Offsets;
use crate::product::form::ProductForm;
use crate::product::transfer::{Movement, transposed_depth};
use crate::sharing::{Sharing, digits, each};

/// A copied element costs about as much as this many terms.
const LEAST_DEPTH: usize = 32;
/// With a side of fewer tiles, the blocks on the diagonal are most of the matrix.
const LEAST_TILES: usize = 4;

#[derive(Clone, Debug)]
pub struct Mirror {
    scalar: Scalar,
    batch: Vec<Axis>,
    rows: Axis,
    lanes: usize,
    /// How many rows are written at once, so that whole lines are read.
    height: usize,
}

impl Mirror {
    /// `None` unless it pays for a product that is symmetric.
    pub fn of(form: &ProductForm) -> Option<Self> {
        let (&[rows], [_], [_, n, k]) = (&form.rows[..], &form.columns[..], form.sizes()) else {
            return None;
        };
        let (scalar, lanes) = (form.scalar, form.tile.lanes);
        let height = lanes.max(form.machine.line_bytes / scalar.bytes());
        let pays = k >= LEAST_DEPTH && n >= LEAST_TILES * form.tile.columns().max(height);
        (pays && !form.staged && rows.out > 0).then(|| Self {
            scalar,
            batch: form.batch.clone(),
            rows,
            lanes,
            height,
        })
    }

    /// Elements that are so far below the diagonal, or further, are copied.
    pub fn margin(&self) -> usize {
        self.height + self.lanes
    }

    pub fn emit(&self, module: &ModuleBuilder) -> Job {
        let Self { scalar, rows, lanes, height, .. } = *self;
        let (counts, depth) =
            ([rows.extent.div_ceil(height), volume(&self.batch)], transposed_depth(scalar, lanes));
        let copied = (counts[1] * rows.extent * rows.extent / 2) as f64;
        let work = copied * Movement::Transpose { lanes, stride: 0 }.cycles();
        let sharing = Sharing::new(module.machine(), counts[0] * counts[1], work);
        sharing.job(module, "mirror", Effort::Full, [3, 0], |item, buffers, _| {
            let (b, size) = (item.builder(), scalar.bytes() as i64);
            let [band, matrix] = digits(item, &counts)[..] else { unreachable!() };
            let out = buffers[2].offset(Offsets::of(scalar, &self.batch, matrix).out);
            let at = |row, column| element(out, [row, column], [rows.out as i64 * size, size]);
            let top = (band * height as i64).min((rows.extent - height) as i64);
            let end = top - (lanes as i64 - 1);
            b.when(end.gt(0), || {
                each(b.index(0)..end, lanes, |left| {
                    for first in (0..height as i64).step_by(depth) {
                        let piece = |lane: i64| at(left + lane, top + first).load(scalar.lanes(depth));
                        let vectors = V::from_pieces(&Vec::from_iter((0..lanes as i64).map(piece)));
                        (first..).zip(vectors).for_each(|(row, vector)| at(top + row, left).store(vector));
                    }
                });
            });
        })
    }
}

fn element<'b>(matrix: V<'b>, [row, column]: [V<'b>; 2], strides: [i64; 2]) -> V<'b> {
    matrix.offset(row * strides[0]).offset(column * strides[1])
}
