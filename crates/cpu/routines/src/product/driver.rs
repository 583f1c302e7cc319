//! The job that walks a contraction's blocks, and hands each to the shared routines with its tables.

use std::collections::BTreeSet;

use wootz_vir::{Effort, FunctionId, Job, ModuleBuilder, Scalar, V};

use crate::product::axis::{AxisPoint, vector_starts, volume};
use crate::product::blocking::Blocking;
use crate::product::cut::{CacheBlock, Offsets};
use crate::product::form::ProductForm;
use crate::product::table::OffsetPair;
use crate::product::tile::{Burst, Multiplier};
use crate::product::transfer::{Movement, transposed_depth};
use crate::product::window::{Lent, Window};
use crate::product::{BlockedProduct, ForWindows};
use crate::sharing::{digits, first_of_share, for_share};

pub fn emit(product: &BlockedProduct, module: &ModuleBuilder, functions: ForWindows<FunctionId>) -> Job {
    let BlockedProduct { form, blocking, staging, .. } = product;
    let (scalar, burst) = (form.scalar, blocking.burst(form));
    let multiplier = Multiplier { scalar, dot: form.dot, burst, prefetches: blocking.prefetches };
    let multiply = form.tile.routine(module, multiplier);
    let effort = if blocking.has_busy_driver() { Effort::Full } else { Effort::Quick };
    let layout = [5, product.workspace_bytes()];
    blocking.sharing.job(module, "contraction", effort, layout, |item, buffers, workspace| {
        let &[lhs, rhs, out, scratch, _] = buffers else { unreachable!() };
        let counts = [blocking.columns.blocks(), blocking.row_groups, blocking.parts, volume(&form.batch)];
        let [column_block, row_group, part, matrix] = digits(item, &counts)[..] else { unreachable!() };
        let out = staging.as_ref().map_or(out, |staging| scratch.offset(part * staging.part_bytes as i64));
        let buffers = form.ordered([lhs, rhs, out]);
        let window = |at: usize| {
            let buffer = workspace.offset(product.window_offset(at) as i64);
            let lent = |function| Lent { function, argument: buffers[at], buffer };
            let window = product.windows[at].as_ref()?;
            Some((window, lent(functions[at].expect("each window has its function"))))
        };
        let item = Item {
            product,
            tables: Tables { form, blocking },
            multiply,
            burst,
            buffers,
            windows: [0, 1, 2].map(window),
            workspace,
            matrix: Offsets::of(scalar, &form.batch, matrix),
            columns: blocking.columns.block(scalar, column_block),
            column_block,
        };
        let top = blocking
            .rows
            .block(scalar, first_of_share(blocking.rows.blocks(), row_group, blocking.row_groups));
        item.unless_mirrored(&top, || item.run(row_group, part));
    })
}

/// One item of the [`Blocking`].
struct Item<'p, 'b> {
    product: &'p BlockedProduct,
    tables: Tables<'p>,
    multiply: FunctionId,
    burst: Burst,
    buffers: [V<'b>; 3],
    windows: ForWindows<(&'p Window, Lent<'b>)>,
    workspace: V<'b>,
    matrix: Offsets<'b>,
    columns: CacheBlock<'p, 'b>,
    column_block: V<'b>,
}

impl<'b> Item<'_, 'b> {
    fn run(&self, row_group: V<'b>, part: V<'b>) {
        let (BlockedProduct { form, blocking, .. }, b) = (self.product, part.builder());
        for_share(blocking.depth.blocks(), part, blocking.parts, |number, first| {
            let depth = blocking.depth.block(form.scalar, number);
            let accumulate = if number.is(first) { b.index(0) } else { number - first };
            let is_last = number.eq(blocking.depth.blocks() as i64 - 1);
            let rhs = self.rhs(&depth);
            let next = blocking.prefetches.then(|| self.next_rhs(number, is_last));
            let vectors = self.columns.table(|columns| self.tables.vectors(columns));
            let terms = depth.table(|terms| self.tables.terms(terms, self.burst));

            for_share(blocking.rows.blocks(), row_group, blocking.row_groups, |number, top| {
                let rows = blocking.rows.block(form.scalar, number);
                self.unless_mirrored(&rows, || {
                    let lhs = self.lhs(&rows, &depth, accumulate.ne(0));
                    let first = self.matrix.out + self.columns.start.out + rows.start.out;
                    let out = match self.windows[2] {
                        Some((_, lent)) if blocking.open_blocks() == 1 => lent.buffer,
                        Some((window, lent)) => lent.buffer.offset((number - top) * window.bytes as i64),
                        None => self.buffers[2].offset(first),
                    };
                    let table = rows.table(|rows| self.tables.rows(rows));
                    let arguments = [lhs, rhs, out, table, vectors, terms, accumulate];
                    b.call(
                        self.multiply,
                        &Vec::from_iter(arguments.into_iter().chain(next.into_iter().flatten())),
                    );
                    if let Some((window, lent)) = self.windows[2] {
                        let last = self.matrix.out + self.columns.last_out() + rows.last_out();
                        b.when(is_last, || window.empty(Lent { buffer: out, ..lent }, first, last));
                    }
                });
            });
        });
    }

    /// Where the micro-kernel finds a block of `rhs`, once it is computed and packed.
    fn rhs(&self, depth: &CacheBlock<'_, 'b>) -> V<'b> {
        let form = &self.product.form;
        let first = self.matrix.rhs + self.columns.start.rhs + depth.start.rhs;
        let rhs = match self.windows[1] {
            Some((window, lent)) => window.fill(lent, first, never(first)),
            None => self.buffers[1].offset(first),
        };
        let Some(packing) = form.pack_rhs else { return rhs };
        let [outer, inner] = self.tables.rhs_packing(packing, &self.columns, depth);
        packing.call(form.scalar, rhs, self.workspace, outer, inner);
        self.workspace
    }

    /// Likewise for `lhs`. The item `has_begun` if it has been through an earlier block of the depth.
    fn lhs(&self, rows: &CacheBlock<'_, 'b>, depth: &CacheBlock<'_, 'b>, has_begun: V<'b>) -> V<'b> {
        let BlockedProduct { form, blocking, keeps_lhs, .. } = self.product;
        let first = self.matrix.lhs + self.columns.start.lhs + rows.start.lhs;
        let lhs = match self.windows[0] {
            Some((window, lent)) if *keeps_lhs => window.fill(lent, first, has_begun).offset(depth.start.lhs),
            Some((window, lent)) => window.fill(lent, first + depth.start.lhs, never(first)),
            None => self.buffers[0].offset(first + depth.start.lhs),
        };
        let Some(packing) = form.pack_lhs else { return lhs };
        let packed = self.workspace.offset(blocking.packed_rhs_bytes(form) as i64);
        let [outer, inner] = self.tables.lhs_packing(packing, rows, depth);
        packing.call(form.scalar, lhs, packed, outer, inner);
        packed
    }

    /// The arguments by which to prefetch the block of `rhs` that this thread is likely to take after the depth's block
    /// of this `number`.
    fn next_rhs(&self, number: V<'b>, is_last: V<'b>) -> [V<'b>; 3] {
        let BlockedProduct { form, blocking, .. } = self.product;
        let following = (self.column_block + 1).rem_unsigned(blocking.columns.blocks() as i64);
        let columns = blocking.columns.block(form.scalar, is_last.select(following, self.column_block));
        let depth = blocking.depth.block(form.scalar, is_last.select(number.like(0), number + 1));
        let step = form.depth[0].rhs * (self.burst.terms * form.scalar.bytes()) as isize;
        [
            self.buffers[1].offset(self.matrix.rhs + columns.start.rhs + depth.start.rhs),
            columns.table(|columns| self.tables.lines(columns, self.burst)),
            number.like(step as i64),
        ]
    }

    /// Does `work` unless these `rows` of the item's columns, and so all later ones, are left to the mirror.
    fn unless_mirrored(&self, rows: &CacheBlock<'_, 'b>, work: impl FnOnce()) {
        let BlockedProduct { form, mirror: Some(mirror), .. } = self.product else { return work() };
        let size = form.scalar.bytes() as i64;
        let top = rows.start.out.div_unsigned(form.rows[0].out as i64 * size);
        let right = self.columns.last_out().div_unsigned(size);
        top.builder().when(top.lt(right + mirror.margin() as i64), work);
    }
}

fn never(beside: V<'_>) -> V<'_> {
    beside.builder().bits(Scalar::Bool, 0)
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

    /// The lines that the first burst of a block of `rhs` touches, before it is packed.
    fn lines(&self, columns: &[AxisPoint], burst: Burst) -> Vec<OffsetPair> {
        let form = self.form;
        let line = (form.machine.line_bytes / form.scalar.bytes()) as isize;
        let terms = (0..burst.terms as isize).map(|term| term * form.depth[0].rhs);
        let elements = terms.flat_map(|term| columns.iter().map(move |column| term + column.rhs));
        BTreeSet::from_iter(elements.map(|at| [at.div_euclid(line) * line, 0])).into_iter().collect()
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
