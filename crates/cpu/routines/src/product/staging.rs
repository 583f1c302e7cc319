//! Outputs that are computed in scratch first: because threads share a long sum, each with a copy of
//! the output, or because no vector of columns lies in one piece in the real one.

use wootz_abi::ALIGNMENT;
use wootz_vir::{Effort, Job, ModuleBuilder, Scalar};

use crate::product::axis::{Axis, merged, sorted, vector_starts, volume};
use crate::product::blocking::chunk_count;
use crate::product::cut::{Cut, for_share};
use crate::product::driver::buffers;
use crate::product::form::Form;
use crate::product::table;
use crate::product::transfer::Transfer;

/// The most transfers in a block of the finishing pass.
const BLOCK_TRANSFERS: usize = 256;

#[derive(Clone, Debug)]
pub struct Staging {
    scalar: Scalar,
    lanes: usize,
    /// The output's axes, whose `lhs` strides are those of a copy in scratch.
    axes: Vec<Axis>,
    parts: usize,
}

impl Staging {
    /// Changes the output strides of `form` to those of a copy in which runs of columns are contiguous.
    pub fn redirect(form: &mut Form, parts: usize) -> Self {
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
        Self { scalar: form.scalar, lanes, axes: sorted(&merged(&axes), |axis| axis.out.abs()), parts }
    }

    /// An odd number of cache lines, so that the copies of one element fall in different sets.
    pub fn part_bytes(&self) -> usize {
        ((volume(&self.axes) * self.scalar.bytes()).div_ceil(ALIGNMENT) | 1) * ALIGNMENT
    }

    pub fn bytes(&self) -> usize {
        self.parts * self.part_bytes()
    }

    /// The job that adds up the copies into the real output.
    pub fn emit(&self, module: &ModuleBuilder) -> Job {
        let Self { scalar, lanes, parts, ref axes } = *self;
        let transfer = match parts {
            1 => Transfer::Copy { lanes, ahead: 0 },
            _ => Transfer::Sum { lanes, parts, stride: (self.part_bytes() / scalar.bytes()) as isize },
        };
        let cut = Cut::new(axes, BLOCK_TRANSFERS * lanes, lanes, lanes);
        let chunks = chunk_count(volume(axes) as f64 * transfer.cycles(), cut.blocks());
        let task = module.define("finish_contraction", Effort::Quick, &Job::PARAMETERS, |b, parameters| {
            let [_, _, out, scratch] = buffers(parameters[0]);
            for_share(cut.blocks(), parameters[1], chunks, |number, _| {
                let block = cut.block(scalar, number);
                let places = block.table(|points| {
                    let firsts = vector_starts(points.len(), axes[0].extent, lanes);
                    firsts.map(|first| [points[first].lhs, points[first].out]).collect()
                });
                let once = table::constant(b, scalar, &[[0, 0]]);
                transfer.call(
                    scalar,
                    scratch.offset(block.start.lhs),
                    out.offset(block.start.out),
                    once,
                    places,
                );
            });
            Vec::new()
        });
        Job { task, chunks }
    }
}
