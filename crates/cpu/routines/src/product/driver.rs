//! The job that walks a contraction's blocks, and hands each to the shared routines with its tables.

use wootz_vir::{Effort, Job, ModuleBuilder, V};

use crate::product::BlockedProduct;
use crate::product::axis::{AxisPoint, vector_starts, volume};
use crate::product::blocking::Blocking;
use crate::product::cut::{CacheBlock, Offsets};
use crate::product::form::ProductForm;
use crate::product::table::OffsetPair;
use crate::product::tile::Burst;
use crate::product::transfer::{Movement, transposed_depth};
use crate::sharing::{digits, for_share};

pub fn emit(product: &BlockedProduct, module: &ModuleBuilder) -> Job {
    let BlockedProduct { form, blocking, staging } = product;
    let (scalar, tables, burst) = (form.scalar, Tables { form, blocking }, blocking.burst(form));
    let multiply = form.tile.routine(module, scalar, burst);
    let effort = if blocking.has_busy_driver() { Effort::Full } else { Effort::Quick };
    let layout = [5, blocking.worker_bytes(form)];
    blocking.sharing.job(module, "contraction", effort, layout, |item, buffers, packed_rhs| {
        let (b, &[lhs, rhs, out, scratch, _]) = (item.builder(), buffers) else { unreachable!() };
        let [lhs, rhs] = if form.swapped { [rhs, lhs] } else { [lhs, rhs] };
        let packed_lhs = packed_rhs.offset(blocking.packed_rhs_bytes(form) as i64);

        let counts = [blocking.columns.blocks(), blocking.row_groups, blocking.parts, volume(&form.batch)];
        let [columns, row_group, part, matrix] = digits(item, &counts)[..] else { unreachable!() };
        let (columns, matrix) =
            (blocking.columns.block(scalar, columns), Offsets::of(scalar, &form.batch, matrix));
        let out = staging.as_ref().map_or(out, |staging| scratch.offset(part * staging.part_bytes as i64));

        for_share(blocking.depth.blocks(), part, blocking.parts, |number, first| {
            let depth = blocking.depth.block(scalar, number);
            let accumulate = if number.is(first) { b.index(0) } else { number - first };
            let mut rhs = rhs.offset(matrix.rhs + columns.start.rhs + depth.start.rhs);
            if let Some(packing) = form.pack_rhs {
                let [outer, inner] = tables.rhs_packing(packing, &columns, &depth);
                packing.call(scalar, rhs, packed_rhs, outer, inner);
                rhs = packed_rhs;
            }
            let vectors = columns.table(|columns| tables.vectors(columns));
            let terms = depth.table(|terms| tables.terms(terms, burst));

            for_share(blocking.rows.blocks(), row_group, blocking.row_groups, |number, _| {
                let rows = blocking.rows.block(scalar, number);
                let mut lhs = lhs.offset(matrix.lhs + columns.start.lhs + depth.start.lhs + rows.start.lhs);
                if let Some(packing) = form.pack_lhs {
                    let [outer, inner] = tables.lhs_packing(packing, &rows, &depth);
                    packing.call(scalar, lhs, packed_lhs, outer, inner);
                    lhs = packed_lhs;
                }
                let out = out.offset(matrix.out + columns.start.out + rows.start.out);
                let rows = rows.table(|rows| tables.rows(rows));
                b.call(multiply, &[lhs, rhs, out, rows, vectors, terms, accumulate]);
            });
        });
    })
}

/// Makes the tables of a block from its points.
struct Tables<'s> {
    form: &'s ProductForm,
    blocking: &'s Blocking,
}

impl Tables<'_> {
    /// The first point of each strip of `lanes` points, and the strip's offset in a packed block.
    fn strips(&self, count: usize, run: usize, lanes: usize) -> impl Iterator<Item = (usize, isize)> {
        vector_starts(count, run, lanes).zip((0..).step_by(self.blocking.strip_stride(self.form, lanes)))
    }

    fn row_strips(&self, rows: &[AxisPoint], lanes: usize) -> impl Iterator<Item = (usize, isize)> {
        self.strips(rows.len(), self.form.rows[0].extent, lanes)
    }

    fn column_strips(&self, columns: &[AxisPoint]) -> impl Iterator<Item = (usize, isize)> {
        self.strips(columns.len(), self.form.run(), self.form.tile.lanes)
    }

    fn rows(&self, rows: &[AxisPoint]) -> Vec<OffsetPair> {
        let mut entries: Vec<_> = rows.iter().map(|row| [row.lhs, row.out]).collect();
        if let Some(lanes) = self.form.pack_lhs.map(Movement::lanes) {
            for (first, packed) in self.row_strips(rows, lanes) {
                entries[first..first + lanes].iter_mut().zip(packed..).for_each(|(entry, at)| entry[0] = at);
            }
        }
        fill_tile(&mut entries, self.form.tile.rows);
        entries
    }

    fn vectors(&self, columns: &[AxisPoint]) -> Vec<OffsetPair> {
        let tile = self.form.tile;
        let mut entries = Vec::new();
        let mut strips = self.column_strips(columns).peekable();
        while let Some((first, packed)) = strips.next() {
            // Columns that were in two tiles would be accumulated twice.
            let overlaps_next = strips.peek().is_some_and(|&(next, _)| next < first + tile.lanes);
            if overlaps_next && (entries.len() + 1).is_multiple_of(tile.vectors) {
                fill_tile(&mut entries, tile.vectors);
            }
            let column = columns[first];
            entries.push([if self.form.pack_rhs.is_some() { packed } else { column.rhs }, column.out]);
        }
        fill_tile(&mut entries, tile.vectors);
        entries
    }

    fn terms(&self, terms: &[AxisPoint], burst: Burst) -> Vec<OffsetPair> {
        let entries = terms.iter().zip(0..).map(|(term, number)| self.form.term(number, term.lhs, term.rhs));
        entries.step_by(burst.terms).collect()
    }

    /// The outer and the inner table for packing a block of `lhs`.
    fn lhs_packing<'b>(
        &self,
        packing: Movement,
        rows: &CacheBlock<'_, 'b>,
        depth: &CacheBlock<'_, 'b>,
    ) -> [V<'b>; 2] {
        let lanes = packing.lanes();
        [
            depth.table(|terms| {
                terms.iter().zip((0..).step_by(lanes)).map(|(term, at)| [term.lhs, at]).collect()
            }),
            rows.table(|rows| {
                self.row_strips(rows, lanes).map(|(first, at)| [rows[first].lhs, at]).collect()
            }),
        ]
    }

    /// Likewise for `rhs`. The inner table is the one that follows the operand's memory.
    fn rhs_packing<'b>(
        &self,
        packing: Movement,
        columns: &CacheBlock<'_, 'b>,
        depth: &CacheBlock<'_, 'b>,
    ) -> [V<'b>; 2] {
        let lanes = self.form.tile.lanes;
        let transposes = matches!(packing, Movement::Transpose { .. });
        let step = if transposes { transposed_depth(self.form.scalar, lanes) } else { 1 };
        let terms = depth.table(|terms| {
            let firsts = vector_starts(terms.len(), self.form.depth[0].extent, step);
            firsts.map(|first| [terms[first].rhs, (first * lanes) as isize]).collect()
        });
        let columns = columns.table(|columns| {
            let pieces = |(first, at): (usize, isize)| {
                (0..lanes)
                    .step_by(packing.lanes())
                    .map(move |lane| [columns[first + lane].rhs, at + lane as isize])
            };
            self.column_strips(columns).flat_map(pieces).collect()
        });
        if transposes { [columns, terms] } else { [terms, columns] }
    }
}

/// Repeats the last entry up to the end of its tile.
fn fill_tile(entries: &mut Vec<OffsetPair>, per_tile: usize) {
    entries.resize(entries.len().next_multiple_of(per_tile), entries[entries.len() - 1]);
}
