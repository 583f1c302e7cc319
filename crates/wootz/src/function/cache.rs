//! The compilations of one function, or of all those of a library.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash, Hasher};
use std::num::NonZero;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use wootz_source::{Argument, Parameter};

use super::lock;
use crate::{Compilation, Result};

/// How many evicted signatures are remembered, by their hashes, to explain a recompilation.
const REMEMBERED: usize = 1024;
/// How many differences an explanation spells out.
const SHOWN: usize = 4;

/// What a cache of compilations has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStatistics {
    /// Calls that found their compilation, or waited for another call to make it.
    pub hits: u64,
    /// Calls that made their compilation.
    pub misses: u64,
    /// Compilations that were dropped to make room.
    pub evictions: u64,
    /// Compilations that it holds now.
    pub entries: usize,
}

#[derive(PartialEq, Eq)]
pub(super) struct SignatureKey {
    /// Worked out once, and outside the cache's lock.
    hash: u64,
    function: u64,
    pub signature: Vec<Argument>,
}

impl SignatureKey {
    pub fn new(function: u64, signature: Vec<Argument>) -> Self {
        Self { hash: FxBuildHasher.hash_one((function, &signature)), function, signature }
    }
}

impl Hash for SignatureKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

pub(super) struct Cache {
    capacity: NonZero<usize>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Each with the time of its last use.
    ready: FxHashMap<Arc<SignatureKey>, (Compilation, u64)>,
    pending: FxHashMap<Arc<SignatureKey>, Arc<Attempt>>,
    clock: u64,
    statistics: CacheStatistics,
    evicted: VecDeque<u64>,
    /// For each function that has been compiled, why it was last compiled again.
    explanations: FxHashMap<u64, Option<String>>,
}

/// Whoever initialises it compiles, while the rest wait. It holds nothing if that failed.
type Attempt = OnceLock<Option<Compilation>>;

impl Cache {
    pub fn new(capacity: NonZero<usize>) -> Self {
        Self { capacity, table: Mutex::default() }
    }

    pub fn statistics(&self) -> CacheStatistics {
        let table = lock(&self.table);
        CacheStatistics { entries: table.ready.len(), ..table.statistics }
    }

    pub fn explanation(&self, function: u64) -> Option<String> {
        lock(&self.table).explanations.get(&function)?.clone()
    }

    /// Evicts every compilation.
    pub fn clear(&self) {
        let mut table = lock(&self.table);
        table.statistics.evictions += table.ready.len() as u64;
        table.ready.clear();
    }

    /// Never waits for a compilation.
    pub fn find(&self, key: &SignatureKey) -> Option<Compilation> {
        lock(&self.table).find(key)
    }

    /// Compiles, unless another thread has or is about to. Failures are not kept.
    pub fn find_or_compile(
        &self,
        key: &Arc<SignatureKey>,
        parameters: &[Parameter],
        compile: impl Fn() -> Result<Compilation>,
    ) -> Result<Compilation> {
        loop {
            let attempt = {
                let mut table = lock(&self.table);
                if let Some(found) = table.find(key) {
                    return Ok(found);
                }
                table.pending.entry(key.clone()).or_default().clone()
            };
            let mut own = None;
            let shared = attempt.get_or_init(|| {
                let made = own.insert(compile()).as_ref().ok().cloned();
                let mut table = lock(&self.table);
                table.pending.remove(key);
                if let Some(compilation) = &made {
                    table.insert(key, parameters, compilation, self.capacity.get());
                }
                made
            });
            match (own, shared) {
                (Some(outcome), _) => return outcome,
                (None, Some(compilation)) => {
                    lock(&self.table).statistics.hits += 1;
                    return Ok(compilation.clone());
                }
                // An error cannot be shared, so this thread gets its own.
                (None, None) => {}
            }
        }
    }
}

impl Table {
    fn find(&mut self, key: &SignatureKey) -> Option<Compilation> {
        let (compilation, last_use) = self.ready.get_mut(key)?;
        self.clock += 1;
        self.statistics.hits += 1;
        *last_use = self.clock;
        Some(compilation.clone())
    }

    fn insert(
        &mut self,
        key: &Arc<SignatureKey>,
        parameters: &[Parameter],
        compilation: &Compilation,
        capacity: usize,
    ) {
        self.statistics.misses += 1;
        let is_first = !self.explanations.contains_key(&key.function);
        self.explanations.insert(key.function, (!is_first).then(|| self.explain(key, parameters, capacity)));
        if self.ready.len() == capacity
            && let Some(oldest) = self.ready.iter().min_by_key(|entry| entry.1.1).map(|entry| entry.0.clone())
        {
            self.ready.remove(&oldest);
            self.statistics.evictions += 1;
            self.evicted.push_front(oldest.hash);
            self.evicted.truncate(REMEMBERED);
        }
        self.clock += 1;
        self.ready.insert(key.clone(), (compilation.clone(), self.clock));
    }

    fn explain(&self, key: &SignatureKey, parameters: &[Parameter], capacity: usize) -> String {
        if self.evicted.contains(&key.hash) {
            return format!("this signature had been evicted from the cache, whose capacity is {capacity}");
        }
        let differences = |other: &SignatureKey| {
            Vec::from_iter((0..key.signature.len()).filter(|&at| key.signature[at] != other.signature[at]))
        };
        let others = self.ready.iter().filter(|(other, _)| other.function == key.function);
        let nearest = others.min_by_key(|(other, (_, last_use))| (differences(other).len(), !last_use));
        let Some((nearest, _)) = nearest else {
            return format!(
                "its other signatures had been evicted from the cache, whose capacity is {capacity}"
            );
        };
        let differences = differences(nearest);
        let describe = |&at: &usize| {
            format!("`{}` is {}, but was {}", parameters[at].name, key.signature[at], nearest.signature[at])
        };
        let mut shown = Vec::from_iter(differences.iter().take(SHOWN).map(describe));
        shown.extend((differences.len() > SHOWN).then(|| format!("and {} more", differences.len() - SHOWN)));
        shown.join("; ")
    }
}
