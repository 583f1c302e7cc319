//! How the lanes of a vector get to and from memory.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use wootz_vir::{Cycles, transposed_depth};

use crate::{Expr, ExprId, Index, Nest};

/// Up to this stride, moving every element and shuffling beats moving lanes one by one.
const MOST_SHUFFLED_STRIDE: i64 = 4;

/// Where an access stands in a *run*: accesses of one iteration to neighbouring elements.
#[derive(Clone, Copy, Debug)]
pub struct InRun {
    pub position: usize,
    pub length: usize,
}

impl InRun {
    pub const ALONE: Self = Self { position: 0, length: 1 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Every lane has the same element.
    Uniform,
    /// Whole vectors, whose lanes are shuffled unless the stride is 1.
    Whole {
        stride: i64,
    },
    /// Each lane moves `depth` elements of the run at once, and they are transposed in registers.
    Transposed {
        depth: usize,
    },
    ByLane,
}

impl Access {
    /// `stride` is how far the offset moves from lane to lane, if it moves evenly.
    pub fn of_load(stride: Option<i64>, run: InRun, bytes: usize, lanes: usize) -> Self {
        match stride {
            Some(0) => Self::Uniform,
            Some(stride) if stride.abs() <= MOST_SHUFFLED_STRIDE => Self::Whole { stride },
            _ => Self::scattered(run, bytes, lanes),
        }
    }

    /// A whole vector can be stored only where the run leaves no gaps.
    pub fn of_store(stride: Option<i64>, run: InRun, bytes: usize, lanes: usize) -> Self {
        match stride {
            Some(0) => Self::Uniform,
            Some(stride @ (-1 | 1)) => Self::Whole { stride },
            Some(stride @ ..=MOST_SHUFFLED_STRIDE) if stride == run.length as i64 => Self::Whole { stride },
            _ => Self::scattered(run, bytes, lanes),
        }
    }

    fn scattered(run: InRun, bytes: usize, lanes: usize) -> Self {
        let depth = transposed_depth(bytes, lanes).min(1 << run.length.ilog2());
        if depth > 1 && lanes.is_power_of_two() { Self::Transposed { depth } } else { Self::ByLane }
    }

    /// What one vector takes.
    pub(crate) fn cycles(self, lanes: usize) -> Cycles {
        match self {
            Self::Uniform | Self::Whole { stride: -1 | 1 } => 1.0,
            Self::Whole { stride } => 1.5 * stride.abs() as f64,
            Self::Transposed { depth } => (2 * lanes / depth + depth.ilog2() as usize) as f64,
            Self::ByLane => 2.5 * lanes as f64,
        }
    }
}

/// The runs that a nest's loads and stores make up.
pub struct Runs {
    loads: FxHashMap<ExprId, InRun>,
    /// Positions among the nest's stores, in the order of their offsets.
    pub stores: Vec<Vec<usize>>,
}

impl Runs {
    pub fn of(nest: &Nest, body: &[ExprId]) -> Self {
        let stored = nest.stored();
        let loads = body.iter().filter_map(|&id| match &nest.exprs[id] {
            Expr::Load { storage, offset, limit: None } if !stored.contains(storage) => {
                // A storage may be read as elements of several widths.
                Some((id, (*storage, nest.exprs.element(id)), offset))
            }
            _ => None,
        });
        let places = |run: Vec<ExprId>| {
            let length = run.len();
            run.into_iter().enumerate().map(move |(position, id)| (id, InRun { position, length }))
        };
        let stores =
            nest.stores.iter().enumerate().map(|(index, store)| (index, store.storage, &store.offset));
        Self { loads: runs(loads).into_iter().flat_map(places).collect(), stores: runs(stores) }
    }

    pub fn of_load(&self, id: ExprId) -> InRun {
        self.loads.get(&id).copied().unwrap_or(InRun::ALONE)
    }
}

fn runs<'n, T: Copy, S: Hash + Eq>(accesses: impl Iterator<Item = (T, S, &'n Index)>) -> Vec<Vec<T>> {
    // Storages are ranked as they come, so that two nests of the same form give the same code.
    let mut ranks = FxHashMap::default();
    let mut ranked = Vec::from_iter(accesses.map(|(access, storage, offset)| {
        let next = ranks.len();
        (*ranks.entry((storage, &offset.terms)).or_insert(next), offset.constant, access)
    }));
    ranked.sort_by_key(|&(rank, constant, _)| (rank, constant));
    let runs = ranked
        .chunk_by(|&(rank, at, _), &(next_rank, next, _)| rank == next_rank && at.wrapping_add(1) == next);
    runs.map(|run| run.iter().map(|&(.., access)| access).collect()).collect()
}
