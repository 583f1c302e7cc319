//! Cuts a product into blocks that fit the caches, and into chunks for threads.
//!
//! An *item* is one matrix of the batch, one block of columns, one group of row blocks and one part of
//! the depth blocks. It packs what it needs for itself, so threads never wait for each other.

use wootz_abi::{ALIGNMENT, WORKER_SLOTS};
use wootz_vir::{Isa, Machine};

use crate::product::axis::volume;
use crate::product::cut::Cut;
use crate::product::form::{Form, JOB_CYCLES};
use crate::product::tile::Burst;
use crate::product::transfer::{Transfer, transposed_depth};

/// The length of a block's sums: a tile's rows of `lhs` and their table fit the first-level cache.
const DEPTH: usize = 512;
/// The same where `lhs` is read in place, and each term takes a cache line of its own.
const STRIDED_DEPTH: usize = 64;
/// The same where `rhs` is read in place from lines far apart, each of which is a stream to prefetch.
const STREAMED_DEPTH: usize = 32;
/// A block of `rhs` takes half of a small second-level cache.
const RHS_BYTES: usize = 256 << 10;
/// Bounds that keep tables small.
const ROWS: usize = 512;
const COLUMNS: usize = 1024;
/// A packed block of `lhs` must fit in the cache beside that of `rhs`.
const PACKED_ROWS: usize = 96;

/// A tile of 12 sums does so little for each term that walking the table slows it. In a product of this many
/// cycles, it is worth compiling a routine that knows the strides, and takes several terms at a step.
const BURST_CYCLES: f64 = 500_000.0;
const BURST: usize = 4;

/// The least work that is worth handing to another thread.
const CHUNK_CYCLES: f64 = 20_000.0;
/// A product this small finds its operands in one core's cache. Another core may be on another die, and then
/// fetches only so many bytes in a cycle.
const PRIVATE_BYTES: usize = 512 << 10;
const REMOTE_BYTES_PER_CYCLE: f64 = 2.0;
const MOST_CHUNKS: usize = 2 * WORKER_SLOTS;
/// One division must serve every pool. This is how much the time on each number of threads counts.
const THREAD_WEIGHTS: [(usize, f64); 3] = [(2, 1.0), (8, 0.25), (32, 0.25)];

/// Into how many pieces each dimension is to be divided, at least, for the sake of threads.
#[derive(Clone, Copy, Debug)]
pub struct Division {
    row_groups: usize,
    column_blocks: usize,
    pub parts: usize,
    is_shared: bool,
}

#[derive(Clone, Debug)]
pub struct Blocking {
    pub rows: Cut,
    pub columns: Cut,
    pub depth: Cut,
    pub row_groups: usize,
    /// Each part of the depth sums into its own copy of the output.
    pub parts: usize,
    pub items: usize,
    pub chunks: usize,
    item_cycles: f64,
}

/// The division that is estimated to finish soonest.
pub fn divide(form: &Form) -> Division {
    let is_shared = is_worth_sharing(form);
    let mut best = (f64::INFINITY, Division { row_groups: 1, column_blocks: 1, parts: 1, is_shared });
    let powers = |most: usize| (0..=most.ilog2()).map(|log| 1 << log);
    let most = if is_shared { chunk_count(form.product_cycles(form.sizes()), MOST_CHUNKS) } else { 1 };
    for parts in powers(most.min(depth_cut(form, 1).blocks())) {
        for column_blocks in powers(most / parts) {
            for row_groups in powers(most / parts / column_blocks) {
                let division = Division { row_groups, column_blocks, parts, is_shared };
                let blocking = Blocking::new(form, division);
                let cost = blocking.cost(form);
                if cost < best.0 && blocking.parts == parts {
                    best = (cost, division);
                }
            }
        }
    }
    best.1
}

fn is_worth_sharing(form: &Form) -> bool {
    let ([m, n, k], matrices) = (form.sizes().map(|size| size as f64), volume(&form.batch) as f64);
    let bytes = matrices * (m * k + k * n + m * n) * form.scalar.bytes() as f64;
    bytes > PRIVATE_BYTES as f64
        || matrices * form.product_cycles(form.sizes()) > bytes / REMOTE_BYTES_PER_CYCLE
}

/// How many chunks to make of work that comes in `items` pieces.
pub fn chunk_count(cycles: f64, items: usize) -> usize {
    let worthwhile = ((cycles / CHUNK_CYCLES) as usize).clamp(1, MOST_CHUNKS);
    items.min(1 << worthwhile.ilog2())
}

/// The size of the blocks when each of `shares` of `count` points is cut evenly into blocks of at most `most`.
fn block_size(count: usize, shares: usize, most: usize) -> usize {
    let share = count.div_ceil(shares);
    share.div_ceil(share.div_ceil(most))
}

fn depth_cut(form: &Form, parts: usize) -> Cut {
    let (most, least) = match form.pack_rhs {
        None if form.is_scattered(|axis| axis.rhs) => (STREAMED_DEPTH, 1),
        Some(Transfer::Transpose { lanes, .. }) => (DEPTH, transposed_depth(form.scalar, lanes)),
        _ => (DEPTH, 1),
    };
    let term_bytes = form.depth[0].lhs.unsigned_abs() * form.scalar.bytes();
    let most =
        if form.pack_lhs.is_none() && term_bytes >= ALIGNMENT { most.min(STRIDED_DEPTH) } else { most };
    // Blocks hold whole bursts on every target, so that the cut does not depend on the routine.
    Cut::new(&form.depth, block_size(volume(&form.depth), parts, most), least.max(BURST), least)
}

impl Blocking {
    pub fn new(form: &Form, division: Division) -> Self {
        let (tile, [m, n, k]) = (form.tile, form.sizes());
        let depth = depth_cut(form, division.parts);
        let most = (RHS_BYTES / form.scalar.bytes() / depth.size()).min(COLUMNS);
        let columns =
            Cut::new(&form.columns, block_size(n, division.column_blocks, most), tile.columns(), tile.lanes);
        let (most, least) = form.pack_lhs.map_or((ROWS, 1), |packing| (PACKED_ROWS, packing.lanes()));
        let rows = Cut::new(&form.rows, block_size(m, division.row_groups, most), tile.rows, least);

        let (row_groups, parts) =
            (division.row_groups.min(rows.blocks()), division.parts.min(depth.blocks()));
        let items = volume(&form.batch) * columns.blocks() * row_groups * parts;
        let longest =
            |cut: &Cut, shares: usize, all: usize| (cut.blocks().div_ceil(shares) * cut.size()).min(all);
        let item_cycles =
            form.product_cycles([longest(&rows, row_groups, m), columns.size(), longest(&depth, parts, k)]);
        let chunks = if division.is_shared { chunk_count(item_cycles * items as f64, items) } else { 1 };
        Self { rows, columns, depth, row_groups, parts, items, chunks, item_cycles }
    }

    fn cost(&self, form: &Form) -> f64 {
        let [m, n, _] = form.sizes();
        let total = Transfer::Sum { lanes: form.tile.lanes, parts: self.parts, stride: 0 };
        let totalling = match self.parts {
            1 => 0.0,
            _ => JOB_CYCLES + (volume(&form.batch) * m * n) as f64 * total.cycles(),
        };
        let chunk_cycles = self.items.div_ceil(self.chunks) as f64 * self.item_cycles;
        let time = |threads: usize| {
            self.chunks.div_ceil(threads) as f64 * chunk_cycles + totalling / threads.min(4) as f64
        };
        THREAD_WEIGHTS.iter().map(|&(threads, weight)| weight * time(threads)).sum()
    }

    pub fn burst(&self, form: &Form, machine: Machine) -> Burst {
        let is_hot = self.item_cycles * self.items as f64 > BURST_CYCLES;
        if !(machine.isa == Isa::Avx2 && is_hot && !form.tile.lanewise && self.depth.has_groups_of(BURST)) {
            return Burst::SINGLE;
        }
        Burst { terms: BURST, step: form.term(1, form.depth[0].lhs, form.depth[0].rhs) }
    }

    /// Whether the loops around the shared routines run often enough, for their work, to be worth tuning.
    pub fn has_busy_driver(&self) -> bool {
        self.items > self.chunks && self.item_cycles < CHUNK_CYCLES / 4.0
    }

    /// A packed block is a list of *strips*, each one vector for every term of the sum. This is the
    /// distance between them in elements: an odd number of cache lines, so that they fall in different sets.
    pub fn strip_stride(&self, form: &Form, lanes: usize) -> usize {
        let line = ALIGNMENT / form.scalar.bytes();
        ((self.depth.size() * lanes).div_ceil(line) | 1) * line
    }

    fn packed_bytes(&self, form: &Form, points: usize, run: usize, lanes: usize) -> usize {
        let run = run.min(points);
        points / run * run.div_ceil(lanes) * self.strip_stride(form, lanes) * form.scalar.bytes()
    }

    pub fn packed_rhs_bytes(&self, form: &Form) -> usize {
        form.pack_rhs.map_or(0, |_| self.packed_bytes(form, self.columns.size(), form.run(), form.tile.lanes))
    }

    /// A worker's scratch holds a packed block of `rhs`, then one of `lhs`.
    pub fn worker_bytes(&self, form: &Form) -> usize {
        let lhs = |packing: Transfer| {
            self.packed_bytes(form, self.rows.size(), form.rows[0].extent, packing.lanes())
        };
        self.packed_rhs_bytes(form) + form.pack_lhs.map_or(0, lhs)
    }
}
