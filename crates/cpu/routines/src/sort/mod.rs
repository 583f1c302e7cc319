//! Generates `Sort` and `TopK` along the last axis, with rows in parallel.
//!
//! Every method sorts a row's *positions* and then gathers the operands, so payloads cost one move each.
//! Every method is stable, and gives a permutation whatever the comparator does.
//!
//! | Op | Method |
//! | --- | --- |
//! | `Sort` by one plain comparison of integers, or of floats in total order | counting or radix; threads share the passes over a few long rows |
//! | any other `Sort` | merging |
//! | `TopK` of 8- to 64-bit integers, `f32` or `f64` | a filter by the `k`-th best so far |

mod counting;
mod key;
mod keyed;
mod long_row;
mod merge;
mod radix;
mod records;
mod top_k;

use wootz_ir::{Op, TensorType};
use wootz_vir::{Cast, Cycles, Effort, Job, Machine, ModuleBuilder, Scalar, V};

use crate::sharing::Sharing;
use crate::sort::key::SortKey;
use crate::sort::long_row::LongRow;
use crate::sort::records::{Records, RowView, each};

/// What it costs to put one element in its place, and to hold one against the bar of a selection.
const ORDER_CYCLES: Cycles = 32.0;
const FILTER_CYCLES: Cycles = 2.0;

/// Emits a comparator on scalars as they are in memory, in its parameters' order, and gives a `Bool`.
pub type Less<'a> = dyn for<'b> Fn(&[V<'b>]) -> V<'b> + 'a;

#[derive(Clone, Copy, Debug)]
enum SortMethod {
    Keyed(SortKey),
    Merge,
    TopK { key: SortKey, k: usize },
}

#[derive(Clone, Debug)]
pub struct RowSort {
    machine: Machine,
    method: SortMethod,
    long_row: Option<LongRow>,
    /// How each operand's elements are loaded.
    scalars: Vec<Scalar>,
    rows: usize,
    length: usize,
    /// The positions of the results that are not written.
    pub left_out: Vec<usize>,
}

/// Chooses how to do `op`, a `Sort` along the last axis or a `TopK`, on real operands that are not empty.
pub fn schedule(op: &Op, operands: &[TensorType], machine: Machine) -> RowSort {
    let length = *operands[0].dims.last().expect("an operand has an axis");
    let method = match op {
        Op::Sort { comparator, .. } => {
            let key = SortKey::of_comparator(comparator).filter(|_| length <= records::LONGEST_KEYED_ROW);
            key.map_or(SortMethod::Merge, SortMethod::Keyed)
        }
        &Op::TopK { k } => SortMethod::TopK {
            key: SortKey::new(0, operands[0].element, true).expect("TopK has a core type"),
            k,
        },
        _ => panic!("{op:?} is no sort"),
    };
    let scalars = operands.iter().map(|operand| key::in_memory(operand.element)).collect();
    let rows = operands[0].count() / length;
    let long_row =
        if let SortMethod::Keyed(key) = method { LongRow::choose(key, rows, length, machine) } else { None };
    RowSort { machine, method, long_row, scalars, rows, length, left_out: Vec::new() }
}

impl RowSort {
    pub fn scratch_bytes(&self) -> usize {
        self.long_row.map_or(0, |long_row| long_row.scratch_bytes(self))
    }

    pub fn workspace_bytes(&self) -> usize {
        if self.long_row.is_some() { 0 } else { 2 * self.list_bytes() }
    }

    pub fn chunks(&self) -> usize {
        self.long_row.map_or_else(|| self.sharing().chunks, |long_row| self.rows * long_row.parts)
    }

    /// The jobs' arguments are the operands, the results, scratch and the workspaces. No two overlap.
    pub fn emit(&self, module: &ModuleBuilder, less: &Less<'_>) -> Vec<Job> {
        if let Some(long_row) = self.long_row {
            return long_row.emit(self, module);
        }
        let name = if matches!(self.method, SortMethod::TopK { .. }) { "top_k" } else { "sort" };
        let layout = [self.scalars.len() + self.result_scalars().len() + 2, self.workspace_bytes()];
        vec![self.sharing().job(module, name, Effort::Full, layout, |row, buffers, workspace| {
            let lists = [0, self.list_bytes()].map(|at| Records::at(workspace.offset(at as i64)));
            let [operands, results] = self.operands_and_results(buffers, row);
            self.emit_row(&operands, &results, lists, less);
        })]
    }

    fn operands_and_results<'b>(&self, buffers: &[V<'b>], row: V<'b>) -> [Vec<RowView<'b>>; 2] {
        let results = &buffers[self.scalars.len()..];
        [
            rows_at(buffers, &self.scalars, row * self.length as i64),
            rows_at(results, &self.result_scalars(), row * self.result_length() as i64),
        ]
    }

    fn emit_row<'b>(
        &self,
        operands: &[RowView<'b>],
        results: &[RowView<'b>],
        lists: [Records<'b>; 2],
        less: &Less<'_>,
    ) {
        let b = lists[0].start.builder();
        let length = b.index(self.length as i64);
        let sorted = match self.method {
            SortMethod::Keyed(key) => {
                keyed::sort(key, operands[key.operand], lists, length, self.length, |at| at)
            }
            SortMethod::Merge => merge::sort(operands, lists, length, less),
            SortMethod::TopK { key, k } => top_k::select(key, operands[0], lists, self.length, k),
        };
        each(b.index(0)..b.index(self.result_length() as i64), |at| {
            let position =
                if matches!(self.method, SortMethod::Merge) { sorted.get(at) } else { sorted.position(at) };
            self.gathered().for_each(|number| results[number].set(at, operands[number].get(position)));
            if matches!(self.method, SortMethod::TopK { .. }) && !self.left_out.contains(&1) {
                results[1].set(at, position.cast(Cast::Unsigned, Scalar::I32));
            }
        });
    }

    /// The positions of the operands whose elements are put in order.
    fn gathered(&self) -> impl Iterator<Item = usize> {
        (0..self.scalars.len()).filter(|number| !self.left_out.contains(number))
    }

    fn result_scalars(&self) -> Vec<Scalar> {
        match self.method {
            SortMethod::TopK { .. } => vec![self.scalars[0], Scalar::I32],
            SortMethod::Keyed(_) | SortMethod::Merge => self.scalars.clone(),
        }
    }

    fn result_length(&self) -> usize {
        if let SortMethod::TopK { k, .. } = self.method { k } else { self.length }
    }

    /// The most positions that are ordered at once.
    fn list_length(&self) -> usize {
        if let SortMethod::TopK { k, .. } = self.method {
            top_k::candidates(self.length, k)
        } else {
            self.length
        }
    }

    fn list_bytes(&self) -> usize {
        ((self.list_length() + counting::OVERREAD) * records::BYTES).next_multiple_of(self.machine.line_bytes)
    }

    fn sharing(&self) -> Sharing {
        let filtered = self.length - self.list_length();
        let row = self.list_length() as f64 * ORDER_CYCLES + filtered as f64 * FILTER_CYCLES;
        Sharing::new(self.machine, self.rows, self.rows as f64 * row)
    }
}

fn rows_at<'b>(buffers: &[V<'b>], scalars: &[Scalar], first: V<'b>) -> Vec<RowView<'b>> {
    let row = |(&start, &scalar)| RowView { start: RowView { start, scalar }.address(first), scalar };
    buffers.iter().zip(scalars).map(row).collect()
}
