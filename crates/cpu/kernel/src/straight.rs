//! Straight-line code on small tensors. Neighbouring elements that are computed alike share short vectors.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use wootz_maths::Linkage;
use wootz_plan::{
    Atom, Destination, Expr, ExprId, Exprs, Index, Packing, ScalarOp, SmallTensor, Storage, Straight,
};
use wootz_vir::{Builder, Cast, Scalar, V};

use crate::arithmetic;
use crate::lanes::{Lane, assemble};
use crate::memory::{from_memory, memory_type, register_type, to_memory};
use crate::registers::{Packed, Registers, Seat};

pub struct Surroundings<'s, 'b> {
    pub builder: &'b Builder<'b>,
    pub registers: &'s Registers<'b>,
    pub address: &'s dyn Fn(Storage) -> V<'b>,
    /// How many more maths functions are worth writing out rather than calling.
    pub inline_budget: &'s Cell<usize>,
}

/// Returns the tensors that `code` leaves in registers.
pub fn emit<'b>(code: &Straight, around: Surroundings<'_, 'b>) -> Vec<Packed<'b>> {
    let mut packer = Packer {
        exprs: &code.exprs,
        around,
        found: vec![None; code.exprs.count()],
        packs: FxHashMap::default(),
    };
    let (mut kept, mut stores) = (Vec::new(), Vec::new());
    for tensor in &code.tensors {
        let runs = packer.runs(tensor);
        let vectors: Vec<_> = runs.iter().map(|run| packer.pack(&tensor.elements[run.clone()])).collect();
        let Some(Destination { storage, offsets }) = &tensor.destination else {
            let layout = runs
                .iter()
                .enumerate()
                .flat_map(|(vector, run)| (0..run.len()).map(move |lane| Seat { vector, lane }));
            kept.push(Packed { vectors, layout: layout.collect() });
            continue;
        };
        for (run, vector) in runs.into_iter().zip(vectors) {
            let vector = to_memory(vector);
            let address = packer.address(*storage, &offsets[run.start], vector.scalar());
            stores.push((address, vector.shuffle(vector, 0..run.len())));
        }
    }
    stores.into_iter().for_each(|(address, vector)| address.store(vector));
    kept
}

struct Packer<'s, 'b> {
    exprs: &'s Exprs,
    around: Surroundings<'s, 'b>,
    /// Where each expression is, once it has been computed.
    found: Vec<Option<Lane<'b>>>,
    packs: FxHashMap<Vec<ExprId>, V<'b>>,
}

impl<'b> Packer<'_, 'b> {
    /// The ranges of a tensor's elements that make one vector each.
    fn runs(&self, tensor: &SmallTensor) -> Vec<std::ops::Range<usize>> {
        let Packing { row, lanes } = tensor.packing;
        let is_stored_next = |at: usize| {
            tensor
                .destination
                .as_ref()
                .is_none_or(|Destination { offsets, .. }| offsets[at - 1].clone() + 1 == offsets[at])
        };
        let mut runs: Vec<std::ops::Range<usize>> = Vec::new();
        for at in 0..tensor.elements.len() {
            match runs.last_mut() {
                Some(run) if run.len() < lanes && at % row != 0 && is_stored_next(at) => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs
    }

    /// A vector that begins with the given elements, and whose lane count is a power of two.
    fn pack(&mut self, ids: &[ExprId]) -> V<'b> {
        if let Some(&vector) = self.packs.get(ids) {
            return vector;
        }
        let vector = self.pack_alike(ids).unwrap_or_else(|| {
            let lanes: Vec<_> = ids.iter().map(|&id| self.lane(id)).collect();
            assemble(&lanes, ids.len().next_power_of_two())
        });
        self.packs.insert(ids.to_vec(), vector);
        for (lane, id) in ids.iter().enumerate() {
            self.found[id.index()].get_or_insert(Lane { vector, lane });
        }
        vector
    }

    /// Computes the elements by one instruction, if they are of one kind and not at hand already.
    fn pack_alike(&mut self, ids: &[ExprId]) -> Option<V<'b>> {
        let (exprs, element, width) = (self.exprs, self.exprs.element(ids[0]), ids.len().next_power_of_two());
        match &exprs[ids[0]] {
            Expr::Constant(_) => {
                let bits = |lane: usize| {
                    if let Expr::Constant(bits) = exprs[ids[lane % ids.len()]] { Some(bits) } else { None }
                };
                Some(self.around.builder.constant_lanes(
                    register_type(element),
                    (0..width).map(bits).collect::<Option<Vec<_>>>()?,
                ))
            }
            _ if ids.len() > 1 && ids.iter().all(|&id| id == ids[0]) => None,
            Expr::Apply(ScalarOp::Any, operands) => (ids.len() == 1).then(|| self.any(operands)),
            Expr::Apply(op, first) if ids.iter().any(|id| self.found[id.index()].is_none()) => {
                let from = exprs.element(first[0]);
                let operands_of = |&id: &ExprId| match &exprs[id] {
                    Expr::Apply(other, operands) if other == op && exprs.element(operands[0]) == from => {
                        Some(operands)
                    }
                    _ => None,
                };
                let rows = ids.iter().map(operands_of).collect::<Option<Vec<_>>>()?;
                let column =
                    |operand: usize| self.pack(&rows.iter().map(|row| row[operand]).collect::<Vec<_>>());
                let operands: Vec<_> = (0..first.len()).map(column).collect();
                let budget = self.around.inline_budget;
                let linkage = if budget.get() > 0 { Linkage::Inline } else { Linkage::Shared };
                budget.set(budget.get().saturating_sub(arithmetic::maths_function(*op).is_some().into()));
                Some(arithmetic::apply(*op, &operands, from, element, linkage))
            }
            Expr::Load { storage, offset, limit: None } => {
                let is_next = |(lane, &id): (usize, &ExprId)| {
                    exprs[id]
                        == Expr::Load { storage: *storage, offset: offset.clone() + lane as i64, limit: None }
                };
                ids.iter().enumerate().all(is_next).then(|| {
                    let loaded = self
                        .address(*storage, offset, memory_type(element))
                        .load(memory_type(element).lanes(ids.len()));
                    from_memory(
                        loaded.shuffle(loaded, (0..width).map(|lane| lane.min(ids.len() - 1))),
                        element,
                    )
                })
            }
            _ => None,
        }
    }

    /// Tests whole vectors, where the operands are all the lanes of some.
    fn any(&mut self, operands: &[ExprId]) -> V<'b> {
        let lanes = Vec::from_iter(operands.iter().map(|&id| self.lane(id)));
        let mut masks: Vec<V<'b>> = Vec::new();
        for run in lanes.chunk_by(|a, b| a.vector.is(b.vector)) {
            let mask = run[0].vector.shuffle(run[0].vector, run.iter().map(|lane| lane.lane));
            match masks.last_mut().filter(|last| last.lanes() == mask.lanes()) {
                Some(last) => *last = *last | mask,
                None => masks.push(mask),
            }
        }
        masks.into_iter().map(V::any).reduce(|a, b| a | b).expect("a reduction has terms")
    }

    fn lane(&mut self, id: ExprId) -> Lane<'b> {
        if let Some(lane) = self.found[id.index()] {
            return lane;
        }
        let (exprs, element) = (self.exprs, self.exprs.element(id));
        let scalar = match &exprs[id] {
            Expr::Register { value, position } => {
                return self.around.registers.get(*value).element(*position);
            }
            Expr::Constant(_) | Expr::Apply(..) | Expr::Load { limit: None, .. } => self.pack(&[id]),
            Expr::Load { storage, offset, limit: Some(limit) } => {
                let position = self.index(offset).min_unsigned(*limit as i64 - 1);
                let address = (self.around.address)(*storage).offset(position * element.bytes() as i64);
                from_memory(address.load(memory_type(element)), element)
            }
            Expr::Position(index) => self.index(index).cast(Cast::Signed, register_type(element)),
            Expr::Within { index, size } => self.index(index).lt_unsigned(*size),
            Expr::Quotient(index, divisor) => self.index(index).div_unsigned(*divisor),
            Expr::Remainder(index, divisor) => self.index(index).rem_unsigned(*divisor),
            &Expr::Clamp { integer, min, max } => {
                arithmetic::clamp(self.pack(&[integer]), exprs.element(integer), min, max)
            }
        };
        *self.found[id.index()].insert(Lane { vector: scalar, lane: 0 })
    }

    fn index(&mut self, index: &Index) -> V<'b> {
        self.variable_part(index, 1) + index.constant
    }

    fn variable_part(&mut self, index: &Index, scale: i64) -> V<'b> {
        let zero = self.around.builder.index(0);
        index.exprs().fold(zero, |sum, id| {
            sum + self.pack(&[id]) * index.coefficient(Atom::Expr(id)).wrapping_mul(scale)
        })
    }

    fn address(&mut self, storage: Storage, offset: &Index, scalar: Scalar) -> V<'b> {
        let bytes = scalar.bytes() as i64;
        (self.around.address)(storage)
            .offset(self.variable_part(offset, bytes))
            .offset(offset.constant * bytes)
    }
}
