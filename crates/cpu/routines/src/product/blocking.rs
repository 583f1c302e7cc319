//! Cuts a product into blocks that fit the caches, and into chunks for threads.
//!
//! An *item* is one matrix of the batch, one block of columns, one group of row blocks and one part of
//! the depth blocks. It packs what it needs for itself, so threads never wait for each other.

use wootz_vir::{Cycles, Machine};

use crate::product::axis::volume;
use crate::product::cut::BlockCut;
use crate::product::form::ProductForm;
use crate::product::tile::Burst;
use crate::product::transfer::{Movement, transposed_depth};
use crate::sharing::Sharing;

/// No chain of additions is longer, whatever the cache holds, which bounds the rounding error.
const LONGEST_SUM: usize = 512;
/// The length of a block's sums where `rhs` is read in place from lines far apart, each a stream to prefetch.
const STREAMED_DEPTH: usize = 32;
/// Bounds that keep tables small.
const ROWS: usize = 512;
const COLUMNS: usize = 1024;

/// A tile of up to 12 fused sums does so little for each term that walking the table slows it. In a product of this
/// many cycles, it is worth compiling a routine that knows the strides, and takes several terms at a step.
const BURST_CYCLES: Cycles = 500_000.0;
/// Products whose operands lie alike share that routine, so this many are enough for the commonest strides.
const SHARED_BURST_CYCLES: Cycles = 50_000.0;
const BURST: usize = 4;
/// The loops around the shared routines count for much of an item that is shorter than this.
const BRIEF_CYCLES: Cycles = 5_000.0;

/// What else it costs to sum in parts, where that loses an epilogue, or totals a half that is never computed.
const PARTS_FACTOR: f64 = 1.15;
/// A symmetric product has at least so many blocks along each side, so that little of it is on the diagonal.
const HALVED_BLOCKS: usize = 16;

/// What it costs that a line is in the cache of another core.
const TRADING_CYCLES: Cycles = 10.0;

/// Into how many pieces each dimension is to be divided, at least, for the sake of threads.
#[derive(Clone, Copy, Debug)]
pub struct Division {
    row_groups: usize,
    column_blocks: usize,
    pub parts: usize,
}

#[derive(Clone, Debug)]
pub struct Blocking {
    pub rows: BlockCut,
    pub columns: BlockCut,
    pub depth: BlockCut,
    pub row_groups: usize,
    /// Each part of the depth sums into its own copy of the output.
    pub parts: usize,
    pub sharing: Sharing,
    /// Whether the next block of `rhs` is fetched while one is multiplied.
    pub prefetches: bool,
    /// Those of the longest item.
    item_cycles: Cycles,
}

/// The division that is estimated to finish soonest.
pub fn divide(form: &ProductForm) -> Division {
    let (mut best, mut least) = (Division { row_groups: 1, column_blocks: 1, parts: 1 }, Cycles::INFINITY);
    let most = form.machine.chunks(shareable(form, form.product_cycles(form.sizes())));
    for parts in powers(most.min(depth_cut(form, 1).blocks())) {
        for column_blocks in powers(most / parts) {
            for row_groups in powers(most / parts / column_blocks) {
                let division = Division { row_groups, column_blocks, parts };
                let blocking = Blocking::new(form, division);
                let cost = blocking.cost(form)
                    * if parts > 1 && (form.has_epilogue || form.is_halved) { PARTS_FACTOR } else { 1.0 };
                if cost < least && blocking.parts == parts {
                    (best, least) = (division, cost);
                }
            }
        }
    }
    best
}

/// The powers of two up to `most`.
fn powers(most: usize) -> impl Iterator<Item = usize> {
    (0..=most.ilog2()).map(|log| 1 << log)
}

/// How much of some `work` other cores could take: none, if the operands are in this one's cache and would take
/// them longer to fetch than to multiply.
fn shareable(form: &ProductForm, work: Cycles) -> Cycles {
    let [m, n, k] = form.sizes().map(|size| size as f64);
    let bytes = (m * k + k * n + m * n) * form.scalar.bytes() as f64;
    let is_cached = volume(&form.batch) as f64 * bytes <= form.machine.second_cache_bytes as f64;
    let fetch = bytes / form.machine.far_bytes_per_cycle as f64;
    if is_cached && form.product_cycles(form.sizes()) <= fetch { 0.0 } else { work }
}

/// The length of a block's sums: the six rows of `lhs` that a tile may have, and their table, fit the first cache.
fn full_depth(machine: Machine) -> usize {
    (machine.first_cache_bytes / (6 * size_of::<f64>() + 2 * machine.pointer_bytes)).min(LONGEST_SUM)
}

/// The size of the blocks when each of `shares` of `count` points is cut evenly into blocks of at most `most`.
fn block_size(count: usize, shares: usize, most: usize) -> usize {
    let share = count.div_ceil(shares);
    share.div_ceil(share.div_ceil(most))
}

fn depth_cut(form: &ProductForm, parts: usize) -> BlockCut {
    let machine = form.machine;
    let (most, least) = match form.pack_rhs {
        None if form.is_scattered(|axis| axis.rhs) => (STREAMED_DEPTH, 1),
        Some(Movement::Transpose { lanes, .. }) => {
            (full_depth(machine), transposed_depth(form.scalar, lanes))
        }
        _ => (full_depth(machine), 1),
    };
    // Where each term of `lhs` takes a line of its own, there are no more terms than the first cache has sets.
    let is_strided = form.pack_lhs.is_none()
        && form.depth[0].lhs.unsigned_abs() * form.scalar.bytes() >= machine.line_bytes;
    let most = if is_strided { most.min(machine.cache_way_bytes() / machine.line_bytes) } else { most };
    // Shorter sums leave room for more columns, over which the cost of computing `lhs` is spread.
    let most =
        if form.computed[0].is_some() && !form.has_halo() { most.min(full_depth(machine) / 2) } else { most };
    // Blocks hold whole bursts on every machine, so that the cut does not depend on the routine.
    BlockCut::new(&form.depth, block_size(volume(&form.depth), parts, most), least.max(BURST), least)
}

impl Blocking {
    pub fn new(form: &ProductForm, division: Division) -> Self {
        let (machine, tile, [m, n, k]) = (form.machine, form.tile, form.sizes());
        let depth = depth_cut(form, division.parts);
        let block = machine.block_bytes() / form.scalar.bytes();
        // The next block of `rhs` is on its way while this one is multiplied.
        let most = (block / if form.prefetches() { 2 } else { 1 } / depth.size()).clamp(1, COLUMNS);
        let most =
            if form.is_halved { most.min(n.div_ceil(HALVED_BLOCKS).max(tile.columns())) } else { most };
        // An epilogue goes through whole lines of its tensors, which two threads then never share.
        let line = if form.has_epilogue { machine.line_bytes / form.scalar.bytes() } else { 1 };
        let quantum =
            (1..).map(|tiles| tiles * tile.columns()).find(|count| count % line == 0).expect("it never ends");
        let least = tile.lanes.max(line.min(n));
        let columns =
            BlockCut::new(&form.columns, block_size(n, division.column_blocks, most), quantum, least);
        // A packed block of `lhs` takes most of what that of `rhs` leaves of the cache.
        let packed_rows = 3 * machine.block_bytes() / 4 / (full_depth(machine) * size_of::<f32>());
        let (most, least) = form.pack_lhs.map_or((ROWS, 1), |packing| (packed_rows, packing.lanes()));
        let mut most = if form.is_halved { most.min(columns.size()) } else { most };
        // A window stays in the cache beside the block of `rhs`, unless its rows share too much to be parted.
        let rows_in_window = |length: usize| (block / 4 / length).max(tile.rows);
        let keeps_lhs = form.has_halo() && depth.blocks() > 1;
        if form.has_epilogue {
            most = most.min(rows_in_window(columns.size()) * if keeps_lhs { 4 } else { 1 });
        }
        if form.computed[0].is_some() && !form.has_halo() {
            most = most.min(rows_in_window(depth.size()));
        }
        let rows = BlockCut::new(&form.rows, block_size(m, division.row_groups, most), tile.rows, least);

        // What lasts through the blocks of the depth bounds the rows of an item.
        let most_blocks = match (keeps_lhs, form.has_epilogue && depth.blocks() > 1) {
            (true, _) => 1,
            (_, true) => (block / (rows.size() * columns.size())).max(1),
            _ => rows.blocks(),
        };
        let row_groups = division.row_groups.clamp(rows.blocks().div_ceil(most_blocks), rows.blocks());
        let parts = division.parts.min(depth.blocks());
        let items = volume(&form.batch) * columns.blocks() * row_groups * parts;
        let longest =
            |cut: &BlockCut, shares: usize, all: usize| (cut.blocks().div_ceil(shares) * cut.size()).min(all);
        let item_cycles =
            form.product_cycles([longest(&rows, row_groups, m), columns.size(), longest(&depth, parts, k)]);
        let sharing = Sharing::new(machine, items, shareable(form, item_cycles * items as f64));
        Self { rows, columns, depth, row_groups, parts, sharing, prefetches: form.prefetches(), item_cycles }
    }

    /// One division must serve every pool, so this adds up the times on one thread, on two, on four and so on.
    fn cost(&self, form: &ProductForm) -> Cycles {
        let (machine, [m, n, k], Sharing { items, chunks, .. }) = (form.machine, form.sizes(), self.sharing);
        let total = Movement::Sum { lanes: form.tile.lanes, parts: self.parts, stride: 0 };
        let totalling = (volume(&form.batch) * m * n) as f64 * total.cycles();
        // Where the blocks do not divide evenly, most items have one fewer than the longest.
        let share =
            |cut: &BlockCut, shares: usize, all: usize| (cut.blocks() * cut.size()).div_ceil(shares).min(all);
        let (rows, depth) = (share(&self.rows, self.row_groups, m), share(&self.depth, self.parts, k));
        let mean = form.product_cycles([rows, self.columns.size(), depth]);
        let time = |threads: usize| {
            let finish =
                machine.fork_cycles as Cycles + totalling / threads.min(machine.chunks(totalling)) as f64;
            let most_items = (chunks.div_ceil(threads) * items).div_ceil(chunks);
            (most_items - 1) as f64 * mean + self.item_cycles + if self.parts > 1 { finish } else { 0.0 }
        };
        // The kernels around a product share out rows, so a thread that takes columns trades the output with the rest.
        let by_rows = volume(&form.batch) * self.row_groups;
        let trading = |threads: usize| {
            let bytes = volume(&form.batch) * m * n * form.scalar.bytes();
            if threads.min(chunks) > by_rows && bytes <= threads * machine.second_cache_bytes {
                TRADING_CYCLES * (bytes / machine.line_bytes / threads) as f64
            } else {
                0.0
            }
        };
        powers(machine.most_threads).map(|threads| time(threads) + trading(threads)).sum()
    }

    pub fn burst(&self, form: &ProductForm) -> Burst {
        // Back ends regroup a chain of plain integer sums, which then takes more registers.
        let keeps_order = form.scalar.is_float() || form.dot.is_some();
        let is_brief = keeps_order && form.machine.has_fma && form.tiles().all(|tile| tile.sums() <= 12);
        let step = form.term(1, form.depth[0].lhs, form.depth[0].rhs);
        let least = if step == [1, form.tile.lanes as isize] { SHARED_BURST_CYCLES } else { BURST_CYCLES };
        let is_hot = self.item_cycles * self.sharing.items as f64 > least;
        if !(is_brief && is_hot && !form.tile.lanewise && self.depth.has_groups_of(BURST)) {
            return Burst::SINGLE;
        }
        Burst { terms: BURST, step }
    }

    /// How many blocks of sums an item has under way, if they go to an epilogue.
    pub fn open_blocks(&self) -> usize {
        if self.depth.blocks() > 1 { self.rows.blocks().div_ceil(self.row_groups) } else { 1 }
    }

    /// Whether the loops around the shared routines run often enough, for their work, to be worth tuning.
    pub fn has_busy_driver(&self) -> bool {
        self.sharing.items > self.sharing.chunks && self.item_cycles < BRIEF_CYCLES
    }

    /// A packed block is a list of *strips*, each one vector for every term of the sum. This is the
    /// distance between them in elements.
    pub fn strip_stride(&self, form: &ProductForm, lanes: usize) -> usize {
        form.in_odd_lines(self.depth.size() * lanes)
    }

    fn packed_bytes(&self, form: &ProductForm, points: usize, run: usize, lanes: usize) -> usize {
        let run = run.min(points);
        points / run * run.div_ceil(lanes) * self.strip_stride(form, lanes) * form.scalar.bytes()
    }

    pub fn packed_rhs_bytes(&self, form: &ProductForm) -> usize {
        form.pack_rhs.map_or(0, |_| self.packed_bytes(form, self.columns.size(), form.run(), form.tile.lanes))
    }

    /// A workspace holds a packed block of `rhs`, then one of `lhs`.
    pub fn worker_bytes(&self, form: &ProductForm) -> usize {
        let lhs = |packing: Movement| {
            self.packed_bytes(form, self.rows.size(), form.rows[0].extent, packing.lanes())
        };
        self.packed_rhs_bytes(form) + form.pack_lhs.map_or(0, lhs)
    }
}
