//! Runs a chain of nests a *band* of rows at a time, so that each finds in the cache what the last left there.
//!
//! Fusion cannot join a row's sum with the loop that divides by it. But if a nest's outermost axis picks a row of
//! each tensor that it shares with the others, then no band depends on another. A tensor that only the chain uses
//! needs no more memory than one band for each thread.

use std::collections::BTreeMap;

use wootz_abi::{ALIGNMENT, WORKER_SLOTS};

use crate::{Atom, Expr, Index, Nest, Role, Schedule, Storage};

/// A band's rows of all the tensors should fit half of a small second-level cache.
const BAND_BYTES: usize = 256 << 10;
const MOST_LINKS: usize = 32;

#[derive(Clone, Debug)]
pub struct Link {
    pub name: String,
    pub nest: Nest,
    /// As it would run alone.
    schedule: Schedule,
    /// The outermost axis, which is parallel.
    axis: usize,
    /// For each storage that the axis goes through row by row, the bytes of all those rows.
    spans: BTreeMap<Storage, Option<usize>>,
    overwritable: Vec<(Storage, Storage)>,
}

impl Link {
    pub(crate) fn new(
        name: &str,
        nest: &Nest,
        schedule: &Schedule,
        overwritable: &[(Storage, Storage)],
    ) -> Option<Self> {
        let exprs = &nest.exprs;
        let axis = exprs.extents().iter().position(|&extent| extent > 1)?;
        if nest.roles[axis] != Role::Parallel || schedule.partials(nest) > 1 {
            return None;
        }
        let span = |offset: &Index, bytes: usize| {
            let stride = exprs.stride(offset, axis)?;
            let (low, high) = exprs.range(&(offset.clone() + &Index::from(Atom::Axis(axis)) * -stride));
            let row = (low >= 0 && high < stride.into()).then_some(stride as usize)?;
            row.checked_mul(bytes)?.checked_mul(exprs.extents()[axis])
        };
        let loads = nest.evaluated().into_iter().filter_map(|id| match &exprs[id] {
            Expr::Load { storage, offset, limit } => {
                Some((*storage, span(offset, exprs.element(id).bytes()).filter(|_| limit.is_none())))
            }
            _ => None,
        });
        let stores = nest.stores.iter().map(|store| (store.storage, &store.offset, store.value));
        let outputs =
            nest.reductions.iter().flat_map(|reduction| reduction.outputs.iter().zip(&reduction.initial));
        let writes =
            stores.chain(outputs.map(|(output, &initial)| (output.storage, &output.offset, initial)));
        let writes =
            writes.map(|(storage, offset, like)| (storage, span(offset, exprs.element(like).bytes())));
        let (name, spans) = (name.into(), agreed(loads.chain(writes)));
        Some(Self {
            name,
            nest: nest.clone(),
            schedule: schedule.clone(),
            axis,
            spans,
            overwritable: overwritable.into(),
        })
    }

    fn extent(&self) -> usize {
        self.nest.exprs.extents()[self.axis]
    }
}

/// Each storage's span, if all its accesses have the same.
fn agreed(spans: impl Iterator<Item = (Storage, Option<usize>)>) -> BTreeMap<Storage, Option<usize>> {
    let mut agreed = BTreeMap::new();
    for (storage, span) in spans {
        let known = agreed.entry(storage).or_insert(span);
        *known = span.filter(|_| *known == span);
    }
    agreed
}

#[derive(Clone, Debug)]
pub struct Chain {
    pub links: Vec<Link>,
    /// Every link's axis has a multiple of this many steps.
    rows: usize,
    band_rows: usize,
    /// The storages that nothing else uses, which are in a worker's part of `scratch` instead.
    pub locals: Vec<Local>,
    pub scratch: Option<Storage>,
    pub worker_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub storage: Storage,
    pub offset: usize,
    pub band_bytes: usize,
}

impl Chain {
    /// `links` and then `next`, if they can run in bands and have rows of `least_bytes` to keep in cache.
    pub(crate) fn new(links: &[Link], next: Link, least_bytes: usize) -> Option<Self> {
        let links = Vec::from_iter(links.iter().cloned().chain([next]));
        let spans = spans(&links);
        let (last, earlier) = links.split_last()?;
        let is_shared = |storage: &&Storage| earlier.iter().any(|link| link.spans.contains_key(storage));
        let is_written = |storage: &&Storage| links.iter().any(|link| link.nest.stored().contains(storage));
        let (in_rows, others): (Vec<_>, Vec<_>) =
            last.spans.keys().filter(is_shared).partition(|storage| spans[storage].is_some());
        let bytes = spans.values().flatten().fold(0usize, |sum, &span| sum.saturating_add(span));
        if in_rows.is_empty()
            || others.iter().any(is_written)
            || bytes < least_bytes
            || links.len() > MOST_LINKS
        {
            return None;
        }

        let rows = links.iter().map(Link::extent).reduce(wootz_ir::gcd)?;
        let chunks = links.iter().map(|link| link.schedule.chunks()).max()?;
        let wanted = (BAND_BYTES / bytes.div_ceil(rows)).min(rows / chunks.max(2)).max(1);
        let mut chain = Self {
            links,
            rows,
            band_rows: 1 << wanted.ilog2(),
            locals: Vec::new(),
            scratch: None,
            worker_bytes: 0,
        };
        // Taller bands may be needed to fill the vectors, but the threads must still have enough of them.
        while chain.bands() >= (chunks / 2).max(2) {
            if chain.links.iter().all(|link| chain.lanes(link).is_some()) {
                return Some(chain);
            }
            chain.band_rows *= 2;
        }
        None
    }

    pub fn bands(&self) -> usize {
        self.rows.div_ceil(self.band_rows)
    }

    pub fn is_parallel(&self) -> bool {
        self.links.iter().any(|link| link.schedule.is_parallel)
    }

    fn tile(&self, link: &Link) -> usize {
        link.extent() / self.rows * self.band_rows
    }

    /// A vector must not reach from one band into the next. Only a link with little to do may narrow it.
    fn lanes(&self, link: &Link) -> Option<usize> {
        let (lanes, tile) = (link.schedule.lanes, self.tile(link));
        let last = link.extent() - (self.bands() - 1) * tile;
        if link.schedule.vector_axis != Some(link.axis) || tile.is_multiple_of(lanes) && last >= lanes {
            return Some(lanes);
        }
        let narrowed = 1 << tile.trailing_zeros().min(last.min(lanes).ilog2());
        let work: f64 = self.links.iter().map(|link| link.schedule.work).sum();
        (link.schedule.work * (lanes / narrowed) as f64 <= work / 8.0).then_some(narrowed)
    }

    /// The schedule by which a link's chunks are the bands.
    pub fn schedule(&self, link: &Link) -> Schedule {
        let extents = link.nest.exprs.extents();
        let (mut tiles, mut parts) = (extents.to_vec(), vec![1; extents.len()]);
        (tiles[link.axis], parts[link.axis]) = (self.tile(link), self.bands());
        let lanes = self.lanes(link).expect("the bands were chosen to suit every link");
        Schedule { lanes, tiles, parts, is_parallel: self.is_parallel(), ..link.schedule.clone() }
    }

    /// What it loads but does not store.
    pub fn loaded(&self) -> Vec<Storage> {
        let is_stored =
            |storage: &Storage| self.links.iter().any(|link| link.nest.stored().contains(storage));
        self.distinct(Nest::loaded).filter(|storage| !is_stored(storage)).collect()
    }

    pub fn stored(&self) -> Vec<Storage> {
        let is_local = |storage: &Storage| self.locals.iter().any(|local| local.storage == *storage);
        self.distinct(Nest::stored).filter(|storage| !is_local(storage)).chain(self.scratch).collect()
    }

    fn distinct(&self, storages: fn(&Nest) -> Vec<Storage>) -> impl Iterator<Item = Storage> {
        crate::nest::distinct(self.links.iter().flat_map(|link| storages(&link.nest))).into_iter()
    }

    /// The pairs of a loaded and a stored storage that may be one buffer: a band is done with the one before it
    /// writes the other.
    pub(crate) fn overwritable(&self) -> Vec<(Storage, Storage)> {
        let (spans, stored) = (spans(&self.links), self.stored());
        let may_overwrite = |&(read, written): &(Storage, Storage)| {
            let mut from_first_write =
                self.links.iter().skip_while(|link| !link.spans.contains_key(&written));
            spans[&read].is_some()
                && spans.get(&written) == Some(&spans[&read])
                && from_first_write.next().is_some_and(|writer| {
                    !writer.spans.contains_key(&read) || writer.overwritable.contains(&(read, written))
                })
                && from_first_write.all(|link| !link.spans.contains_key(&read))
        };
        let pairs =
            self.loaded().into_iter().flat_map(|read| stored.iter().map(move |&written| (read, written)));
        pairs.filter(may_overwrite).collect()
    }

    /// Makes locals of what it stores and `is_private` to it, and returns the bytes of scratch that they take.
    pub(crate) fn localise(&mut self, is_private: impl Fn(Storage) -> bool) -> usize {
        let spans = spans(&self.links);
        for storage in self.stored().into_iter().filter(|&storage| is_private(storage)) {
            if let Some(span) = spans[&storage] {
                let band_bytes = span / self.rows * self.band_rows;
                self.locals.push(Local { storage, offset: self.worker_bytes, band_bytes });
                // An odd number of cache lines keeps equal positions in different sets.
                self.worker_bytes =
                    self.worker_bytes.saturating_add((band_bytes.div_ceil(ALIGNMENT) | 1) * ALIGNMENT);
            }
        }
        self.worker_bytes.saturating_mul(if self.is_parallel() { self.bands().min(WORKER_SLOTS) } else { 1 })
    }
}

fn spans(links: &[Link]) -> BTreeMap<Storage, Option<usize>> {
    agreed(links.iter().flat_map(|link| link.spans.iter().map(|(&storage, &span)| (storage, span))))
}
