//! What the compiler knows of a processor: one table for each level, one unit of cost, and one rule for chunks.
//!
//! The tables are fixed, never probed, so a program gives the same bits on every processor of a level, but for
//! what [`Dot::Bf16`] rounds. Only a back end may ask which [`Isa`] and [`Extensions`] a machine has;
//! all other code asks for a size or a capability.

#![forbid(unsafe_code)]

mod dot;
mod isa;

pub use dot::{ByteSigns, Dot, Extensions};
pub use isa::Isa;

/// The one unit of cost. A simple operation on one register counts as one.
pub type Cycles = f64;

/// Few pools have more threads.
const COMMON_THREADS: usize = 32;
/// A job pays for its fork once, so one that is shared at all has its first chunks this much smaller than the least work.
const FIRST_CHUNK_FACTOR: f64 = 0.3;
/// How many times the least work a chunk must have, if only a pool of more than those could use it. Every pool pays
/// for a finer cut, and a large one takes longer to fork.
const RARE_CHUNK_FACTOR: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    pub isa: Isa,
    pub extensions: Extensions,
    pub vector_bytes: usize,
    pub vector_registers: usize,
    pub pointer_bytes: usize,
    /// Whether a product and a sum can be rounded once.
    pub has_fma: bool,
    /// Whether floats can be rounded to whole numbers, in each direction.
    pub has_rounding: bool,
    /// Whether `f16` can be converted to and from `f32`.
    pub has_half_conversion: bool,
    /// These three say which kinds of [`Dot`] it has.
    pub has_i16_dot: bool,
    pub byte_dot: Option<ByteSigns>,
    pub has_bf16_dot: bool,
    pub line_bytes: usize,
    /// Each core has these two caches to itself.
    pub first_cache_bytes: usize,
    pub second_cache_bytes: usize,
    /// How many lines one set of the first cache holds.
    pub first_cache_ways: usize,
    /// What a core can fetch from beyond its own caches.
    pub far_bytes_per_cycle: usize,
    /// What it costs to hand a job to the other threads and wait for them.
    pub fork_cycles: usize,
    /// The most threads that work on one job.
    pub most_threads: usize,
    /// Whether it is a microcontroller, on which the bytes of code and stack count for more than speed.
    pub is_small: bool,
}

impl Machine {
    /// The caches are those of the smaller processors of each level.
    pub const fn of(isa: Isa) -> Self {
        let sse2 = Self {
            isa,
            extensions: Extensions::NONE,
            vector_bytes: 16,
            vector_registers: 16,
            pointer_bytes: 8,
            has_fma: false,
            has_rounding: false,
            has_half_conversion: false,
            has_i16_dot: true,
            byte_dot: None,
            has_bf16_dot: false,
            line_bytes: 64,
            first_cache_bytes: 32 << 10,
            second_cache_bytes: 512 << 10,
            first_cache_ways: 8,
            far_bytes_per_cycle: 2,
            fork_cycles: 3_000,
            most_threads: wootz_abi::MOST_WORKERS,
            is_small: false,
        };
        let modern = Self { has_fma: true, has_rounding: true, has_half_conversion: true, ..sse2 };
        // A vector is a pair of scalar registers.
        let arm32 = Self { vector_bytes: 8, pointer_bytes: 4, has_i16_dot: false, line_bytes: 32, ..sse2 };
        // These have little or no cache, so its sizes only keep blocks, and with them scratch, small.
        let cortex_m = Self {
            has_half_conversion: true,
            first_cache_bytes: 2 << 10,
            second_cache_bytes: 8 << 10,
            first_cache_ways: 2,
            most_threads: 1,
            is_small: true,
            ..arm32
        };
        match isa {
            Isa::Sse2 => sse2,
            Isa::Avx2 => Self { vector_bytes: 32, ..modern },
            Isa::Avx512 => Self { vector_bytes: 64, vector_registers: 32, ..modern },
            Isa::Neon => Self { vector_registers: 32, has_i16_dot: false, ..modern },
            Isa::Armv7 => {
                Self { second_cache_bytes: 128 << 10, first_cache_ways: 4, most_threads: 8, ..arm32 }
            }
            Isa::CortexM4 => cortex_m,
            Isa::CortexM7 => Self { has_fma: true, has_rounding: true, ..cortex_m },
            Isa::Wasm => Self { pointer_bytes: 4, has_rounding: true, most_threads: 1, ..sse2 },
        }
    }

    pub fn host() -> Self {
        let isa = Isa::available()[0];
        Self::of(isa).with(Extensions::available(isa))
    }

    /// Whether this processor has all its instructions.
    pub fn runs_here(self) -> bool {
        let (needed, had) = (self.extensions, Extensions::available(self.isa));
        Isa::available().contains(&self.isa)
            && needed.byte_dot <= had.byte_dot
            && needed.bf16_dot <= had.bf16_dot
    }

    /// The same sizes and costs, with this processor's instructions if it lacks the machine's. Those split wide vectors
    /// and spell out a [`Dot`], so tests can run the plans of any level.
    pub fn on_host(self) -> Self {
        let Self { isa, extensions, has_fma, has_rounding, has_half_conversion, .. } =
            if self.runs_here() { self } else { Self::host() };
        Self { isa, extensions, has_fma, has_rounding, has_half_conversion, ..self }
    }

    /// A processor that does not exist, with which tests find code that assumes the real ones' sizes. Its
    /// caches and forks are so small that small programs are tiled and shared like large ones.
    pub const fn invented(isa: Isa) -> Self {
        Self {
            vector_bytes: 8,
            vector_registers: 12,
            pointer_bytes: 4,
            has_i16_dot: true,
            byte_dot: Some(ByteSigns::Mixed),
            has_bf16_dot: true,
            line_bytes: 32,
            first_cache_bytes: 1 << 10,
            second_cache_bytes: 8 << 10,
            first_cache_ways: 2,
            fork_cycles: 40,
            most_threads: 6,
            ..Self::of(isa)
        }
    }

    /// The machine as work sees it that is already inside a chunk.
    pub fn one_core(self) -> Self {
        Self { most_threads: 1, ..self }
    }

    /// What a loop may keep in the second cache from one pass to the next: half, since other data passes through.
    pub fn block_bytes(self) -> usize {
        self.second_cache_bytes / 2
    }

    /// Past this, little of a tensor is still in the caches when the next kernel reads it.
    pub fn cached_bytes(self) -> usize {
        2 * self.second_cache_bytes
    }

    /// What it costs, for each vector, to store a tensor of `bytes` and load it again in a later kernel.
    pub fn round_trip_cycles(self, bytes: usize) -> Cycles {
        if bytes <= self.cached_bytes() { 4.0 } else { 12.0 }
    }

    /// Addresses that lie a multiple of this apart fall in one set of the first cache.
    pub fn cache_way_bytes(self) -> usize {
        self.first_cache_bytes / self.first_cache_ways
    }

    /// The least work that is worth a chunk: enough that a fork is a tenth of it.
    pub fn chunk_cycles(self) -> Cycles {
        10.0 * self.fork_cycles as Cycles
    }

    /// How many threads it is worth some loss on one thread to keep busy.
    pub fn common_threads(self) -> usize {
        self.most_threads.min(COMMON_THREADS)
    }

    /// Two for each thread, so that one that starts late does not hold up the rest.
    pub fn most_chunks(self) -> usize {
        if self.most_threads == 1 { 1 } else { 2 * self.most_threads }
    }

    /// Into how many chunks to cut `work`, if it can be cut anywhere. A power of two divides evenly among the
    /// common numbers of threads.
    pub fn chunks(self, work: Cycles) -> usize {
        let least_sized = work / self.chunk_cycles();
        if least_sized < 2.0 {
            return 1;
        }
        let first = ((least_sized / FIRST_CHUNK_FACTOR) as usize).min(COMMON_THREADS / 2);
        let common = (least_sized as usize).min(2 * COMMON_THREADS);
        let rare = (least_sized / RARE_CHUNK_FACTOR) as usize;
        1 << first.max(common).max(rare).min(self.most_chunks()).ilog2()
    }

    /// How many of a job's `chunks` can run at once, and so need a workspace of their own.
    pub fn workers(self, chunks: usize) -> usize {
        chunks.min(wootz_abi::MOST_WORKERS)
    }
}
