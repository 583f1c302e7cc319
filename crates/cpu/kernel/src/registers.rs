//! Small tensors in vector registers.

use std::rc::Rc;

use wootz_ir::{Function, Value};
use wootz_vir::V;

use crate::lanes::Lane;

/// Where each element of a tensor is. It depends only on the tensor's type.
pub type Layout = Rc<[Seat]>;

#[derive(Clone, Copy)]
pub struct Seat {
    pub vector: usize,
    pub lane: usize,
}

#[derive(Clone)]
pub struct Packed<'b> {
    pub vectors: Vec<V<'b>>,
    pub layout: Layout,
}

impl<'b> Packed<'b> {
    pub fn element(&self, position: usize) -> Lane<'b> {
        let Seat { vector, lane } = self.layout[position];
        Lane { vector: self.vectors[vector], lane }
    }
}

pub fn layouts(tensors: &[Packed]) -> Vec<Layout> {
    tensors.iter().map(|tensor| tensor.layout.clone()).collect()
}

pub fn vectors<'b>(tensors: &[Packed<'b>]) -> Vec<V<'b>> {
    tensors.iter().flat_map(|tensor| tensor.vectors.iter().copied()).collect()
}

/// The inverse of [`layouts`] and [`vectors`].
pub fn pack<'b>(layouts: &[Layout], vectors: &[V<'b>]) -> Vec<Packed<'b>> {
    let mut vectors = vectors.iter().copied();
    let tensor = |layout: &Layout| {
        let count = layout.last().map_or(0, |seat| seat.vector + 1);
        Packed { vectors: vectors.by_ref().take(count).collect(), layout: layout.clone() }
    };
    layouts.iter().map(tensor).collect()
}

/// What a block's steps have left in registers so far.
pub struct Registers<'b> {
    by_value: Vec<Option<Packed<'b>>>,
}

impl<'b> Registers<'b> {
    pub fn new(function: &Function) -> Self {
        Self { by_value: vec![None; function.value_count()] }
    }

    pub fn define(&mut self, values: &[Value], tensors: Vec<Packed<'b>>) {
        values.iter().zip(tensors).for_each(|(value, tensor)| self.by_value[value.index()] = Some(tensor));
    }

    pub fn get(&self, value: Value) -> &Packed<'b> {
        self.by_value[value.index()].as_ref().expect("a register is defined before it is read")
    }
}
