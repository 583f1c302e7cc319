//! Outputs that are computed in scratch first: because threads share a long sum, each with a copy of
//! the output, or because no vector of columns lies in one piece in the real one.

use wootz_vir::{Effort, Job, ModuleBuilder, Scalar};

use crate::product::axis::{Axis, merged, sorted, vector_starts, volume};
use crate::product::cut::BlockCut;
use crate::product::form::ProductForm;
use crate::product::table;
use crate::product::transfer::Movement;
use crate::sharing::Sharing;

/// The most transfers in a block of the finishing pass.
const BLOCK_TRANSFERS: usize = 256;

#[derive(Clone, Debug)]
pub struct Staging {
    scalar: Scalar,
    lanes: usize,
    /// The output's axes, whose `lhs` strides are those of a copy in scratch.
    axes: Vec<Axis>,
    parts: usize,
    pub part_bytes: usize,
}

impl Staging {
    /// Changes the output strides of `form` to those of a copy in which runs of columns are contiguous.
    pub fn redirect(form: &mut ProductForm, parts: usize) -> Self {
        let (run, columns) = form.columns.split_at_mut(form.run_axes);
        let mut others: Vec<_> = columns.iter_mut().chain(&mut form.rows).chain(&mut form.batch).collect();
        others.sort_by_key(|axis| axis.out.abs());
        let (mut axes, mut stride) = (Vec::new(), 1);
        for axis in run.iter_mut().chain(others) {
            axes.push(Axis { lhs: stride, rhs: 0, ..*axis });
            axis.out = stride;
            stride *= axis.extent as isize;
        }
        let lanes = if form.staged { 1 } else { form.tile.lanes };
        let (axes, part) =
            (sorted(&merged(&axes), |axis| axis.out.abs()), form.in_odd_lines(stride as usize));
        Self { scalar: form.scalar, lanes, axes, parts, part_bytes: part * form.scalar.bytes() }
    }

    pub fn bytes(&self) -> usize {
        self.parts * self.part_bytes
    }

    /// The job that adds up the copies into the real output.
    pub fn emit(&self, module: &ModuleBuilder) -> Job {
        let Self { scalar, lanes, parts, ref axes, part_bytes } = *self;
        let transfer = match parts {
            1 => Movement::Copy { lanes, ahead: 0 },
            _ => Movement::Sum { lanes, parts, stride: (part_bytes / scalar.bytes()) as isize },
        };
        let cut = BlockCut::new(axes, BLOCK_TRANSFERS * lanes, lanes, lanes);
        let sharing = Sharing::new(module.machine(), cut.blocks(), volume(axes) as f64 * transfer.cycles());
        sharing.job(module, "finish_contraction", Effort::Quick, [4, 0], |item, buffers, _| {
            let &[_, _, out, scratch] = buffers else { unreachable!() };
            let block = cut.block(scalar, item);
            let places = block.table(|points| {
                let firsts = vector_starts(points.len(), axes[0].extent, lanes);
                firsts.map(|first| [points[first].lhs, points[first].out]).collect()
            });
            let once = table::constant(item.builder(), scalar, &[[0, 0]]);
            transfer.call(scalar, scratch.offset(block.start.lhs), out.offset(block.start.out), once, places);
        })
    }
}
