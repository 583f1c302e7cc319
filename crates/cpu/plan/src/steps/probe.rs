//! Host calls that show a block's values as they are made, so that each step can be checked alone.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Computation, CustomCall, Op, Value};

use crate::setting::Setting;
use crate::{Block, HostCall, Place, Step, Storage, Straight};

/// A custom call whose target is the probe's number, and whose one operand is `value`.
///
/// A block's probes are numbered in the order in which they run, starting with its parameters'.
#[derive(Debug)]
pub struct Probe {
    pub function: Computation,
    pub value: Value,
    /// The number of the block's first probe.
    pub first: usize,
    /// The counters of the kernels that write the value.
    pub kernels: Vec<usize>,
}

pub(crate) fn insert(
    block: &mut Block,
    calls: &mut Vec<HostCall>,
    probes: &mut Vec<Probe>,
    setting: Setting,
) {
    let (function, steps) = (block.function.clone(), std::mem::take(&mut block.steps));
    let values = Vec::from_iter(function.values());
    // A value may be written in parts, and is whole after the last.
    let (mut last_writes, mut kernels) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
    for (position, step) in steps.iter().enumerate() {
        for storage in step.writes() {
            last_writes.insert(storage, position);
            if let Step::Kernel(kernel) = step {
                kernels.entry(storage).or_default().push(kernel.counter);
            }
        }
    }

    let (first, mut shown) = (probes.len(), FxHashSet::default());
    let spare = block.scratch_bytes.next_multiple_of(wootz_abi::ALIGNMENT);
    // A value without a place is in registers.
    let mut show = |block: &mut Block, value: Value, place: Option<Place>| {
        if !shown.insert(value) {
            return;
        }
        let (storage, ty) = (Storage::new(block.places.len()), function.ty(value));
        block.places.push(place.unwrap_or(Place::Scratch { offset: spare }));
        block.bytes.push(ty.bytes());
        if place.is_none() {
            block.scratch_bytes = block.scratch_bytes.max(spare + ty.bytes());
            block.steps.push(Step::Straight {
                code: Box::new(Straight::spill(value, storage, ty, setting)),
                defines: Vec::new(),
            });
        }
        block.steps.push(Step::Host { call: calls.len(), operands: vec![storage], results: Vec::new() });
        let op = probe_op(probes.len());
        calls.push(HostCall { op, operands: vec![ty.clone()], results: Vec::new(), location: None });
        let kernels = kernels.remove(&Storage::new(value.index())).unwrap_or_default();
        probes.push(Probe { function: function.clone(), value, first, kernels });
    };

    for (index, &parameter) in function.parameters().iter().enumerate() {
        let place = (!block.register_parameters.contains(&parameter)).then_some(Place::Parameter(index));
        show(block, parameter, place);
    }
    for (position, step) in steps.into_iter().enumerate() {
        let (defined, written) = (step.defines().to_vec(), step.writes());
        block.steps.push(step);
        defined.into_iter().for_each(|value| show(block, value, None));
        for storage in written.into_iter().filter(|storage| last_writes[storage] == position) {
            if let Some(&value) = values.get(storage.index()) {
                show(block, value, Some(block.places[storage]));
            }
        }
    }
}

fn probe_op(number: usize) -> Op {
    Op::CustomCall(Arc::new(CustomCall {
        target: number.to_string(),
        results: Vec::new(),
        has_effects: true,
        aliases: Vec::new(),
        attributes: Default::default(),
        logical_dims: Vec::new(),
    }))
}
