//! Loop nests, and how a group's index maps are composed into one.
//!
//! ```text
//! %1 = transpose(%x) : 4x6                    for i in 0..4, j in 0..6:
//! %2 = reshape(%1) : 24                 →         y[6i + j] = x[i + 4j] + z[6i + j]
//! %y = add(%2, %z) : 24
//! ```
//!
//! One axis of 24 would load `x[k / 6 + 4 (k % 6)]`. Axes are split until no such division is left, and then merged
//! wherever every index runs through two of them as one.

mod build;
mod element;
mod straight;
mod window;

pub(crate) use self::straight::fetch;
pub use self::straight::{Destination, Packing, SmallTensor, Straight};
pub use self::window::Bounded;
use crate::buffers::Succession;
use crate::{Atom, Combine, Expr, ExprId, Exprs, Index, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AxisRole {
    /// Iterations are independent.
    Parallel,
    /// Reductions run along it.
    Reduced,
    /// Iterations may store to the same place, so they keep their order.
    Ordered,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub storage: Storage,
    pub offset: Index,
    pub value: ExprId,
}

#[derive(Clone, Debug)]
pub struct Reduction {
    pub combine: Combine,
    pub inputs: Vec<ExprId>,
    pub initial: Vec<ExprId>,
    /// What a part other than the first starts from: a vector lane, a chunk, or a scan's group of iterations.
    pub neutral: Option<Vec<ExprId>>,
    /// Joins parts, or takes in elements, in any order. Without it, order is kept.
    pub merge: Option<Combine>,
    /// One for each accumulator.
    pub outputs: Vec<Output>,
    /// Whether the accumulators are stored after every iteration rather than after the last. Such a scan shares its
    /// nest only with copies of itself.
    pub running: bool,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub storage: Storage,
    pub offset: Index,
    /// The number of elements in a whole result. If reduced axes are cut, the storage holds
    /// one partial result for each cut, this far apart.
    pub length: usize,
}

/// At each iteration, every load comes before every store.
#[derive(Clone, Debug)]
pub struct Nest {
    pub exprs: Exprs,
    /// One for each of the expressions' extents.
    pub roles: Vec<AxisRole>,
    /// Iterations at which it is false are skipped. A nest that has one has no reductions.
    pub guard: Option<ExprId>,
    pub stores: Vec<Store>,
    pub reductions: Vec<Reduction>,
}

impl Nest {
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.reductions.iter().flat_map(|reduction| &reduction.outputs)
    }

    /// Every place that it stores to. For an output, the value only gives the type.
    pub(crate) fn writes(&self) -> impl Iterator<Item = Store> {
        let outputs =
            self.reductions.iter().flat_map(|reduction| reduction.outputs.iter().zip(&reduction.initial));
        let as_store = |(output, &value): (&Output, _)| Store {
            storage: output.storage,
            offset: output.offset.clone(),
            value,
        };
        self.stores.iter().cloned().chain(outputs.map(as_store))
    }

    /// The first axis that has more than one iteration.
    pub(crate) fn outermost(&self) -> Option<usize> {
        self.exprs.extents().iter().position(|&extent| extent > 1)
    }

    /// What each iteration evaluates, operands first.
    pub fn body(&self) -> Vec<ExprId> {
        let inputs = self.reductions.iter().flat_map(|reduction| reduction.inputs.iter().copied());
        let stored = self.stores.iter().flat_map(|store| store.offset.exprs().chain([store.value]));
        let running = self.reductions.iter().filter(|reduction| reduction.running);
        let places =
            running.flat_map(|reduction| &reduction.outputs).flat_map(|output| output.offset.exprs());
        self.exprs.needed_for(stored.chain(inputs).chain(places).chain(self.guard))
    }

    /// What is evaluated outside the reduced loops: where accumulators start from, and where they go.
    pub fn surroundings(&self) -> Vec<ExprId> {
        let starts = self.reductions.iter().map(|reduction| (&reduction.initial, &reduction.neutral));
        let starts = starts.flat_map(|(initial, neutral)| initial.iter().chain(neutral.iter().flatten()));
        self.exprs.needed_for(starts.copied().chain(self.outputs().flat_map(|output| output.offset.exprs())))
    }

    /// The body and its surroundings, operands first.
    pub(crate) fn evaluated(&self) -> Vec<ExprId> {
        self.exprs.needed_for([self.body(), self.surroundings()].concat())
    }

    pub fn loaded(&self) -> Vec<Storage> {
        loaded(&self.exprs, self.evaluated())
    }

    pub fn stored(&self) -> Vec<Storage> {
        distinct(
            self.stores.iter().map(|store| store.storage).chain(self.outputs().map(|output| output.storage)),
        )
    }

    /// Every storage that it touches, in an order that two nests of the same form agree on.
    pub fn storages(&self) -> Vec<Storage> {
        distinct(self.stored().into_iter().chain(self.loaded()))
    }

    /// The pairs of a loaded and a stored storage that may be one buffer, because each element is
    /// loaded only by the iteration that stores it.
    pub(crate) fn overwritable(&self) -> Vec<Succession> {
        if self.roles.contains(&AxisRole::Ordered) {
            return Vec::new();
        }
        let body = self.evaluated();
        let mut pairs = Vec::new();
        for store in &self.stores {
            if self.stores.iter().filter(|other| other.storage == store.storage).count() > 1 {
                continue;
            }
            let bytes = self.exprs.element(store.value).bytes();
            let (same, elsewhere): (Vec<_>, Vec<_>) = body.iter().copied().partition(|&id| {
                self.exprs[id].index() == Some(&store.offset) && self.exprs.element(id).bytes() == bytes
            });
            let elsewhere = loaded(&self.exprs, elsewhere);
            let safe = loaded(&self.exprs, same).into_iter().filter(|storage| !elsewhere.contains(storage));
            pairs.extend(safe.map(|old| Succession { old, new: store.storage }));
        }
        pairs
    }

    /// Every index that the body uses.
    pub(crate) fn indices<'a>(&'a self, body: &'a [ExprId]) -> impl Iterator<Item = &'a Index> {
        let targets =
            self.stores.iter().map(|store| &store.offset).chain(self.outputs().map(|output| &output.offset));
        body.iter().filter_map(|&id| self.exprs[id].index()).chain(targets)
    }

    /// Makes one loop of any two that every index runs through as one, and whose inner one `may_merge`.
    pub(crate) fn merge_axes(&mut self, may_merge: impl Fn(usize) -> bool) {
        let body = self.body();
        for inner in 1..self.roles.len() {
            let (outer, extent) = (inner - 1, self.exprs.extents()[inner] as i64);
            let continues = |index: &Index| {
                index.coefficient(Atom::Axis(outer))
                    == index.coefficient(Atom::Axis(inner)).wrapping_mul(extent)
            };
            if self.roles[outer] == self.roles[inner]
                && may_merge(inner)
                && self.indices(&body).all(continues)
            {
                self.exprs.merge_axes(outer, inner);
                let outputs = self.reductions.iter_mut().flat_map(|reduction| &mut reduction.outputs);
                for offset in self
                    .stores
                    .iter_mut()
                    .map(|store| &mut store.offset)
                    .chain(outputs.map(|output| &mut output.offset))
                {
                    offset.terms.retain(|term| term.atom != Atom::Axis(outer));
                }
            }
        }
    }
}

fn loaded(exprs: &Exprs, ids: impl IntoIterator<Item = ExprId>) -> Vec<Storage> {
    distinct(
        ids.into_iter()
            .filter_map(|id| if let Expr::Load { storage, .. } = exprs[id] { Some(storage) } else { None }),
    )
}

pub(crate) fn distinct(storages: impl Iterator<Item = Storage>) -> Vec<Storage> {
    let mut seen = rustc_hash::FxHashSet::default();
    storages.filter(|&storage| seen.insert(storage)).collect()
}
