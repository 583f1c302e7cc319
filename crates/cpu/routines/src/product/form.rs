//! Casts a contraction as a batch of matrix products, in the way that is estimated to be quickest.

use wootz_vir::{Cycles, Dot, Machine, Scalar};

use crate::product::Contraction;
use crate::product::axis::{Axis, even_stride, merged, sorted, volume};
use crate::product::table::OffsetPair;
use crate::product::tile::Tile;
use crate::product::transfer::{Movement, transposed_depth};
use crate::product::window::Window;

/// Below these, a loop nest that is made for the shape and fused with its neighbours is as quick.
const LEAST_DEPTH: usize = 4;
const LEAST_DEPTH_IN_ORDER: usize = 9;
const LEAST_MULTIPLIES: usize = 1024;
const LEAST_LANEWISE_DEPTH: usize = 10;
const LEAST_LANEWISE_ROWS: usize = 3;

/// Steps of up to so many cache lines spread over enough sets, and are prefetched well.
const NEAR_LINES: usize = 4;
/// With no more rows than this, `rhs` is read too few times to be worth a copy.
const FEW_ROWS: usize = 12;
/// With more rows than this, the time that it takes to pack `rhs` hardly counts.
const MANY_ROWS: usize = 256;
/// How far ahead in the sum packing prefetches, since its short lines defeat the hardware's prefetcher.
const PREFETCHED_TERMS: isize = 8;
/// How much quicker another tile must be than the one that most contractions share.
const UNUSUAL_TILE_FACTOR: f64 = 1.05;
/// What it costs to move one element of a staged output to its place.
const SCATTER_CYCLES: Cycles = 3.0;

/// How much longer than at best the second cache takes to feed a micro-kernel.
const STREAMING_FACTOR: f64 = 1.4;
/// What it costs to compute one vector of an operand, and store it in its window.
const COMPUTE_CYCLES: Cycles = 3.0;
/// What it costs to start on each row of a window, whose tensors lie far from those of the last.
const OPERAND_ROW_CYCLES: Cycles = 30.0;
const EPILOGUE_ROW_CYCLES: Cycles = 8.0;

/// Elements of `lhs` are broadcast, and vectors come from `rhs` and go to `out`.
#[derive(Clone, Debug)]
pub struct ProductForm {
    pub machine: Machine,
    pub scalar: Scalar,
    /// Whether `lhs` and `rhs` here are the contraction's `rhs` and `lhs`.
    pub swapped: bool,
    /// These three are as in the contraction.
    pub dot: Option<Dot>,
    pub computed: [Option<Vec<usize>>; 2],
    pub has_epilogue: bool,
    /// Whether blocks below the diagonal are left out.
    pub is_halved: bool,
    pub batch: Vec<Axis>,
    pub rows: Vec<Axis>,
    pub columns: Vec<Axis>,
    pub depth: Vec<Axis>,
    /// How many of the first column axes make up a *run*: the columns that a vector may span.
    pub run_axes: usize,
    /// Whether runs are scattered in the output, which must then be computed in scratch.
    pub staged: bool,
    pub tile: Tile,
    /// How blocks of each operand are packed, unless they are read in place.
    pub pack_lhs: Option<Movement>,
    pub pack_rhs: Option<Movement>,
}

impl ProductForm {
    pub fn choose(contraction: &Contraction, machine: Machine) -> Option<Self> {
        let scalar = contraction.scalar;
        let [mut batch, mut rows, mut columns, mut depth] = [const { Vec::new() }; 4];
        for axis in merged(&contraction.axes) {
            match axis {
                Axis { extent: 0, .. } => return None,
                Axis { out: 0, .. } => depth.push(axis),
                Axis { rhs: 0, .. } => rows.push(axis),
                Axis { lhs: 0, .. } => columns.push(axis),
                _ => batch.push(axis),
            }
        }
        let [m, n, k] = [&rows, &columns, &depth].map(|axes| volume(axes));
        let tile = tiles(machine, scalar, contraction.dot).next()?;
        let (swapped, run_axes, staged, pack_lhs, pack_rhs) = (false, 1, false, None, None);
        let mut plain = Self {
            machine,
            scalar,
            swapped,
            dot: contraction.dot,
            computed: contraction.computed.clone(),
            has_epilogue: contraction.has_epilogue,
            is_halved: false,
            batch,
            rows,
            columns,
            depth,
            run_axes,
            staged,
            tile,
            pack_lhs,
            pack_rhs,
        };
        if m == 1 && plain.is_in_strips() {
            plain.rows = vec![Axis { extent: 1, lhs: k as isize, rhs: 0, out: n as isize }];
        } else if m == 1 || n == 1 {
            return if n == 1 { plain } else { plain.transposed() }.lanewise();
        }
        if k < LEAST_DEPTH || plain.is_short_and_in_order() || (m * n).saturating_mul(k) < LEAST_MULTIPLIES {
            return None;
        }
        let cost = |form: &Self| form.cycles() * if form.tile == tile { 1.0 } else { UNUSUAL_TILE_FACTOR };
        let transposed = plain.transposed();
        let candidates = [plain, transposed].into_iter().flat_map(|form| form.variants());
        candidates.min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    /// Whether `rhs` is laid out for register tiles, which then beat a nest even for one row.
    fn is_in_strips(&self) -> bool {
        let lanes = self.tile.lanes;
        self.columns.len() > 1
            && self.columns.iter().any(|axis| (axis.extent, axis.rhs, axis.out) == (lanes, 1, 1))
            && self.depth.iter().any(|axis| axis.rhs == lanes as isize)
    }

    /// Whether the sums are short, and each row of the output is made of a few cached rows as they lie.
    fn is_short_and_in_order(&self) -> bool {
        let ([_, n, k], bytes) = (self.sizes(), self.scalar.bytes());
        matches!(self.columns[..], [Axis { rhs: 1, out: 1, .. }])
            && k < LEAST_DEPTH_IN_ORDER
            && (4 * self.machine.vector_bytes..=self.machine.first_cache_bytes / k).contains(&(n * bytes))
    }

    /// A batch of matrix-vector products that is innermost in every buffer takes the batch for its columns.
    fn lanewise(mut self) -> Option<Self> {
        if !self.scalar.is_float() || self.dot.is_some() {
            return None;
        }
        let innermost = self.batch.iter().position(|axis| [axis.lhs, axis.rhs, axis.out] == [1; 3])?;
        self.columns = vec![self.batch.remove(innermost)];
        let [m, n, k] = self.sizes();
        if m < LEAST_LANEWISE_ROWS || k < LEAST_LANEWISE_DEPTH || (m * n).saturating_mul(k) < LEAST_MULTIPLIES
        {
            return None;
        }
        self.rows.sort_by_key(|axis| axis.lhs.abs());
        self.depth.sort_by_key(|axis| axis.lhs.abs());
        // Narrower vectors than this would lose to a loop nest, whose last vector may overlap.
        let least = self.machine.vector_bytes.min(self.machine.line_bytes / 2) / self.scalar.bytes();
        Tile::lanewise_family(self.machine, self.scalar)
            .filter(|&tile| tile.lanes >= least && suits(tile, &self.columns))
            .map(|tile| Self { tile, ..self.clone() })
            .min_by(|a, b| a.cycles().total_cmp(&b.cycles()))
    }

    fn transposed(&self) -> Self {
        let [batch, columns, rows, depth] = [&self.batch, &self.rows, &self.columns, &self.depth]
            .map(|axes| axes.iter().map(|axis| axis.swapped()).collect());
        let (dot, [lhs, rhs]) = (self.dot.map(Dot::swapped), self.computed.clone());
        Self { swapped: !self.swapped, dot, computed: [rhs, lhs], batch, rows, columns, depth, ..*self }
    }

    /// Turns things for `lhs`, `rhs` and `out` from the contraction's order to this form's, or back.
    pub fn ordered<T>(&self, [lhs, rhs, out]: [T; 3]) -> [T; 3] {
        if self.swapped { [rhs, lhs, out] } else { [lhs, rhs, out] }
    }

    pub fn tiles(&self) -> impl Iterator<Item = Tile> + use<> {
        tiles(self.machine, self.scalar, self.dot)
    }

    /// Whether `lhs` is computed, and neighbouring rows share its elements, as those of a convolution do.
    pub fn has_halo(&self) -> bool {
        let mut pairs = self.rows.iter().flat_map(|row| self.depth.iter().map(|term| [row.lhs, term.lhs]));
        self.computed[0]
            .as_ref()
            .is_some_and(|dims| pairs.any(|strides| Window::shares_a_side(dims, strides)))
    }

    /// Whether the micro-kernel is to fetch the next block of `rhs`. That pays if `rhs` is too large to have stayed in
    /// the cache, and is read in strips as it lies, or is packed for so few rows that the wait would count.
    pub fn prefetches(&self) -> bool {
        let [m, n, k] = self.sizes();
        let waits = match self.pack_rhs {
            None => self.depth[0].rhs == self.tile.lanes as isize,
            Some(packing) => packing.lanes() > 1 && m <= MANY_ROWS,
        };
        waits
            && self.computed[1].is_none()
            && n.saturating_mul(k) > self.machine.first_cache_bytes.max(k * self.tile.columns())
    }

    /// Changes the strides by which a block is packed and multiplied.
    pub fn restride(&mut self, change: impl Fn(&mut Axis)) {
        [&mut self.rows, &mut self.columns, &mut self.depth].into_iter().flatten().for_each(change);
        let packings = [(&mut self.pack_lhs, self.depth[0].lhs), (&mut self.pack_rhs, self.depth[0].rhs)];
        for (packing, step) in packings {
            match packing {
                Some(Movement::Copy { ahead, .. }) => *ahead = PREFETCHED_TERMS * step,
                Some(Movement::Transpose { stride, .. }) => *stride = self.columns[0].rhs,
                Some(Movement::Sum { .. }) | None => {}
            }
        }
    }

    /// This form with each choice of run and tile.
    fn variants(mut self) -> Vec<Self> {
        self.rows.sort_by_key(|axis| axis.lhs.abs());
        self.depth.sort_by_key(|axis| (axis.rhs != 1, axis.lhs.abs()));
        let mut orders =
            vec![sorted(&self.columns, |axis| axis.out.abs()), sorted(&self.columns, |axis| axis.rhs.abs())];
        orders.dedup();
        let mut variants = Vec::new();
        for columns in orders {
            for run_axes in 1..=columns.len() {
                let run = &columns[..run_axes];
                let staged = even_stride(run, |axis| axis.out) != Some(1);
                for tile in self.tiles().filter(|&tile| suits(tile, run)) {
                    let form = Self { columns: columns.clone(), run_axes, staged, tile, ..self.clone() };
                    let (pack_lhs, pack_rhs) = (form.lhs_packing(), form.rhs_packing());
                    variants.push(Self { pack_lhs, pack_rhs, ..form });
                }
            }
        }
        variants
    }

    /// So many elements, rounded up to an odd number of cache lines. Places that far apart fall in different sets.
    pub fn in_odd_lines(&self, elements: usize) -> usize {
        let line = self.machine.line_bytes / self.scalar.bytes();
        (elements.div_ceil(line) | 1) * line
    }

    pub fn run(&self) -> usize {
        volume(&self.columns[..self.run_axes])
    }

    /// The numbers of rows, of columns and of terms in a sum.
    pub fn sizes(&self) -> [usize; 3] {
        [&self.rows, &self.columns, &self.depth].map(|axes| volume(axes))
    }

    /// Where the micro-kernel finds a block's term of this number, which lies at these offsets in the operands.
    pub fn term(&self, number: isize, lhs: isize, rhs: isize) -> OffsetPair {
        [
            self.pack_lhs.map_or(lhs, |packing| number * packing.lanes() as isize),
            self.pack_rhs.map_or(rhs, |_| number * self.tile.lanes as isize),
        ]
    }

    /// Whether successive terms of a sum lie so far apart in an operand that they evict each other.
    pub fn is_scattered(&self, stride: fn(&Axis) -> isize) -> bool {
        let span: usize = self.depth.iter().map(|axis| (axis.extent - 1) * stride(axis).unsigned_abs()).sum();
        let step = stride(&self.depth[0]).unsigned_abs();
        let Machine { line_bytes, first_cache_bytes, .. } = self.machine;
        step * self.scalar.bytes() > NEAR_LINES * line_bytes && span * self.scalar.bytes() > first_cache_bytes
    }

    /// Only a transposed `lhs` is worth packing, and only if several tiles then read it.
    fn lhs_packing(&self) -> Option<Movement> {
        let lanes = self.machine.vector_bytes / self.scalar.bytes();
        let is_transposed = self.rows[0].lhs == 1 && self.rows[0].extent >= lanes;
        let is_reused = volume(&self.columns) > 4 * lanes;
        let copy = Movement::Copy { lanes, ahead: PREFETCHED_TERMS * self.depth[0].lhs };
        (is_transposed && is_reused && self.is_scattered(|axis| axis.lhs)).then_some(copy)
    }

    fn rhs_packing(&self) -> Option<Movement> {
        let lanes = self.tile.lanes;
        let terms = self.depth[0];
        let ahead = PREFETCHED_TERMS * terms.rhs;
        match even_stride(&self.columns[..self.run_axes], |axis| axis.rhs) {
            Some(1) => {
                let is_reused = volume(&self.rows) > FEW_ROWS;
                (is_reused && self.is_scattered(|axis| axis.rhs)).then_some(Movement::Copy { lanes, ahead })
            }
            Some(stride) if terms.rhs == 1 && terms.extent >= transposed_depth(self.scalar, lanes) => {
                Some(Movement::Transpose { lanes, stride })
            }
            _ => Some(Movement::Copy { lanes: 1, ahead }),
        }
    }

    /// About how many cycles a product of the given sizes takes, with each operand fetched once.
    pub fn product_cycles(&self, [rows, columns, depth]: [usize; 3]) -> Cycles {
        let (tile, run) = (self.tile, self.run().min(columns));
        let column_tiles = match run.is_multiple_of(tile.lanes) {
            true => columns.div_ceil(tile.columns()),
            false => columns.div_ceil(run) * run.div_ceil(tile.columns()),
        };
        // The second cache gives half a line in a cycle.
        let in_place = (2 * self.scalar.bytes()) as f64 / self.machine.line_bytes as f64;
        let of_rhs = if self.depth[0].rhs == 1 { columns } else { depth };
        let row_starts = if self.computed[1].is_some() { OPERAND_ROW_CYCLES * of_rhs as f64 } else { 0.0 }
            + if self.has_epilogue { EPILOGUE_ROW_CYCLES * rows as f64 } else { 0.0 };
        let computing = COMPUTE_CYCLES * self.scalar.bytes() as f64 / self.machine.vector_bytes as f64;
        let fetch = |side: usize, packing: Option<Movement>| {
            packing.map_or(in_place, Movement::cycles)
                + if self.computed[side].is_some() { computing } else { 0.0 }
        };
        // A low tile uses each vector of `rhs` so few times that it may wait for them.
        let is_streamed = columns * depth * self.scalar.bytes() > self.machine.first_cache_bytes;
        let streaming =
            if is_streamed { STREAMING_FACTOR * in_place * (tile.columns() * depth) as f64 } else { 0.0 };
        (rows.div_ceil(tile.rows) * column_tiles) as f64 * tile.cycles(depth).max(streaming)
            + (rows as f64 * fetch(0, self.pack_lhs) + columns as f64 * fetch(1, self.pack_rhs))
                * depth as f64
            + row_starts
    }

    fn cycles(&self) -> Cycles {
        let [rows, columns, _] = self.sizes();
        let matrices = volume(&self.batch) as f64;
        let scatter =
            self.machine.fork_cycles as Cycles + matrices * (rows * columns) as f64 * SCATTER_CYCLES;
        matrices * self.product_cycles(self.sizes()) + if self.staged { scatter } else { 0.0 }
    }
}

/// Products that are not added as they are made take a register, as those of floats do without FMA.
fn tiles(machine: Machine, scalar: Scalar, dot: Option<Dot>) -> impl Iterator<Item = Tile> {
    let has_fma = dot.map_or(machine.has_fma && scalar.is_float(), |dot| machine.fuses_dot(dot));
    Tile::family(Machine { has_fma, ..machine }, scalar)
}

/// Vectors must fit in a run, and two that overlap must fit in a tile.
fn suits(tile: Tile, run: &[Axis]) -> bool {
    volume(run) >= tile.lanes && (tile.vectors > 1 || run[0].extent.is_multiple_of(tile.lanes))
}
