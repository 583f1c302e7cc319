//! The nests that a product runs on its windows: one that computes an operand, and an epilogue.
//!
//! ```text
//! for k, n: b[k, n] = f32(q[k, n]) * s[n]         for each block of the product:
//! p = product(a, b)                         →         for k, n in it: window[k, n] = f32(q[k, n]) * s[n]
//! for m, n: y[m, n] = max(p[m, n], 0)                 sums = product(a, window)
//!                                                     for m, n in it: y[m, n] = max(sums[m, n], 0)
//! ```
//!
//! Each is a nest over the whole tensor, of which one call does a box.

use rustc_hash::FxHashSet;
use wootz_ir::{BinaryOp, ElementType, Literal, Value};
use wootz_routines::product::{Side, Window};
use wootz_vir::Dot;

use super::element::Elements;
use crate::fusion::Piece;
use crate::lowering::{Computed, Lowered};
use crate::{Atom, AxisRole, ExprId, Index, Nest, Output, ScalarOp, Storage, Store};

/// An axis of a nest, of which a call does only a range.
#[derive(Clone, Copy, Debug)]
pub struct Bounded {
    pub axis: usize,
    /// How many of its iterations make one position on the window's side, since inner sides have merged with it.
    pub scale: usize,
    /// The longest range and the shortest, in iterations.
    pub lengths: [usize; 2],
}

/// Where the loops are: on each side, and in the window.
fn position(window: &Window) -> (Vec<Index>, Index) {
    let at = Vec::from_iter((0..window.sides.len()).map(|axis| Index::from(Atom::Axis(axis))));
    let offset =
        at.iter().zip(&window.sides).fold(Index::default(), |sum, (at, side)| sum + at * side.stride as i64);
    (at, offset)
}

fn extents(window: &Window) -> Vec<usize> {
    window.sides.iter().map(|side| side.extent).collect()
}

impl Nest {
    /// Fills `window`, which `storage` stands for.
    pub(crate) fn of_operand(
        lowered: &Lowered,
        computed: &Computed,
        window: &Window,
        storage: Storage,
    ) -> (Self, Vec<Bounded>) {
        let (mut elements, (counters, offset)) = (Elements::new(lowered, extents(window)), position(window));
        let mut at = vec![Index::default(); computed.order.len()];
        let moving = computed.order.iter().zip(computed.dims(lowered)).filter(|&(_, dim)| dim > 1);
        moving.zip(counters).for_each(|((&axis, _), counter)| at[axis] = counter);
        let value = match computed.words {
            Some((axis, dot)) => elements.word(computed.value, &at, axis, dot),
            None => elements.read(computed.value, &at),
        };
        Self::over(window, elements, vec![Store { storage, offset, value }])
    }

    /// Does `pieces` where the product `sums` is in `window`, which `storage` stands for.
    pub(crate) fn of_epilogue(
        lowered: &Lowered,
        sums: Value,
        pieces: &[Piece],
        transient: &FxHashSet<Value>,
        window: &Window,
        storage: Storage,
    ) -> (Self, Vec<Bounded>) {
        let (mut elements, (counters, offset)) = (Elements::new(lowered, extents(window)), position(window));
        let loaded = elements.exprs.load(storage, lowered.function.ty(sums).element, offset, None);
        let at = |elements: &mut Elements, value| {
            elements.exprs.reshape(&counters, &extents(window), elements.dims(value))
        };
        let mut stores = Vec::new();
        elements.fused.insert(sums, loaded);
        if !transient.contains(&sums) {
            let at = at(&mut elements, sums);
            let Output { storage, offset, .. } = elements.output(sums, &at);
            stores.push(Store { storage, offset, value: loaded });
        }
        for &piece in pieces {
            let at = at(&mut elements, piece.mapped(lowered).expect("it goes through a value"));
            stores.extend(elements.map(piece, &at, transient));
        }
        Self::over(window, elements, stores)
    }

    fn over(window: &Window, elements: Elements, stores: Vec<Store>) -> (Self, Vec<Bounded>) {
        let roles = vec![AxisRole::Parallel; window.sides.len()];
        let mut nest = Self { exprs: elements.exprs, roles, guard: None, stores, reductions: Vec::new() };
        nest.merge_axes(|inner| !window.sides[inner].is_cut());
        let merged = nest.exprs.extents();
        let bounded = |(side, &Side { extent, longest, shortest, .. }): (usize, &Side)| {
            let axis =
                (side..merged.len()).find(|&axis| merged[axis] > 1).expect("an axis merges into a later one");
            let scale = merged[axis] / extent;
            Bounded { axis, scale, lengths: [longest * scale, shortest * scale] }
        };
        let bounds = window.sides.iter().enumerate().filter(|(_, side)| side.is_cut()).map(bounded).collect();
        (nest, bounds)
    }
}

impl Elements<'_> {
    /// The word that `dot` takes, made of neighbours along `axis`. Those past its end are zero.
    fn word(&mut self, value: Value, at: &[Index], axis: usize, dot: Dot) -> ExprId {
        const WORD: ElementType = ElementType::U32;
        let (terms, size) = (dot.terms() as i64, self.dims(value)[axis] as i64);
        let bits = 32 / terms;
        let mut parts = Vec::new();
        for term in 0..terms.min(size) {
            let mut at = at.to_vec();
            at[axis] = &at[axis] * terms + term;
            let (inside, element) = (self.exprs.within(&at[axis], size), self.read(value, &at));
            let mut part = self.exprs.apply(ScalarOp::Bitcast, &[element], WORD);
            let steps = match (dot, term) {
                (Dot::Bf16, 0) => vec![(BinaryOp::ShiftRightLogical, bits)],
                (Dot::Bf16, _) => Vec::new(),
                (_, 0) => vec![(BinaryOp::And, (1 << bits) - 1)],
                _ if term == terms - 1 => vec![(BinaryOp::ShiftLeft, bits * term)],
                _ => vec![(BinaryOp::And, (1 << bits) - 1), (BinaryOp::ShiftLeft, bits * term)],
            };
            for (op, number) in steps {
                let number = self.exprs.literal(&Literal::from_integer(WORD, number.into()), 0);
                part = self.exprs.apply(ScalarOp::Binary(op), &[part, number], WORD);
            }
            let zero = self.exprs.literal(&Literal::from_integer(WORD, 0), 0);
            parts.push(self.exprs.apply(ScalarOp::Select, &[inside, part, zero], WORD));
        }
        let join = |a, b| self.exprs.apply(ScalarOp::Binary(BinaryOp::Or), &[a, b], WORD);
        parts.into_iter().reduce(join).expect("an axis has an element")
    }
}
