//! Generates `Sort` and `TopK` along the last axis, with rows in parallel.
//!
//! Every method sorts a row's *positions* and then gathers the operands, so payloads cost one move each.
//! Every method is stable, and gives a permutation whatever the comparator does.
//!
//! | Op | Method |
//! | --- | --- |
//! | `Sort` by one plain comparison of integers, or of floats in total order | counting or radix |
//! | any other `Sort` | merging |
//! | `TopK` of 8- to 64-bit integers, `f32` or `f64` | a filter by the `k`-th best so far |

mod counting;
mod key;
mod keyed;
mod merge;
mod radix;
mod records;
mod top_k;

use wootz_abi::{ALIGNMENT, WORKER_SLOTS};
use wootz_ir::{Op, TensorType};
use wootz_vir::{Cast, Effort, Job, Machine, ModuleBuilder, Scalar, V};

use crate::sort::key::Key;
use crate::sort::records::{Records, Row, each};

/// A chunk has at least this many elements to order, which takes several microseconds.
const CHUNK_ELEMENTS: usize = 1024;
const MOST_CHUNKS: usize = 256;

/// Emits a comparator on scalars as they are in memory, in its parameters' order, and gives a `Bool`.
pub type Less<'a> = dyn for<'b> Fn(&[V<'b>]) -> V<'b> + 'a;

#[derive(Clone, Copy, Debug)]
enum Method {
    Keyed(Key),
    Merge,
    TopK { key: Key, k: usize },
}

#[derive(Clone, Debug)]
pub struct Schedule {
    method: Method,
    /// How each operand's elements are loaded.
    scalars: Vec<Scalar>,
    rows: usize,
    length: usize,
}

/// Chooses how to do `op`, a `Sort` along the last axis or a `TopK`, on real operands that are not empty.
pub fn schedule(op: &Op, operands: &[TensorType], _: Machine) -> Schedule {
    let length = *operands[0].dims.last().expect("an operand has an axis");
    let method = match op {
        Op::Sort { comparator, .. } => {
            let key = Key::of_comparator(comparator).filter(|_| length <= records::LONGEST_KEYED_ROW);
            key.map_or(Method::Merge, Method::Keyed)
        }
        &Op::TopK { k } => {
            Method::TopK { key: Key::new(0, operands[0].element, true).expect("TopK has a core type"), k }
        }
        _ => panic!("{op:?} is no sort"),
    };
    let scalars = operands.iter().map(|operand| key::in_memory(operand.element)).collect();
    Schedule { method, scalars, rows: operands[0].count() / length, length }
}

impl Schedule {
    pub fn scratch_bytes(&self) -> usize {
        self.chunks().min(WORKER_SLOTS).saturating_mul(2 * self.list_bytes())
    }

    /// The jobs' arguments are the operands, the results and the scratch. No two overlap.
    pub fn emit(&self, module: &ModuleBuilder, less: &Less<'_>) -> Vec<Job> {
        let name = if matches!(self.method, Method::TopK { .. }) { "top_k" } else { "sort" };
        let task = module.define(name, Effort::Full, &Job::PARAMETERS, |b, parameters| {
            let &[arguments, chunk, worker] = parameters else { unreachable!("a task has three parameters") };
            let mut pointers = (0..).map(|index: i64| arguments.offset(8 * index).load(Scalar::Ptr));
            let operands: Vec<_> = pointers.by_ref().take(self.scalars.len()).collect();
            let results: Vec<_> = pointers.by_ref().take(self.result_scalars().len()).collect();
            let list_bytes = self.list_bytes() as i64;
            let scratch = pointers.next().expect("it never ends").offset(worker * (2 * list_bytes));
            let lists = [Records(scratch), Records(scratch.offset(list_bytes))];

            let first = chunk * self.rows_per_chunk() as i64;
            b.counted(
                first..(first + self.rows_per_chunk() as i64).min(self.rows as i64),
                1,
                &[],
                |row, _| {
                    let operands = rows_at(&operands, &self.scalars, row * self.length as i64);
                    let results =
                        rows_at(&results, &self.result_scalars(), row * self.result_length() as i64);
                    self.emit_row(&operands, &results, lists, less);
                    Vec::new()
                },
            );
            Vec::new()
        });
        vec![Job { task, chunks: self.chunks() }]
    }

    fn emit_row<'b>(
        &self,
        operands: &[Row<'b>],
        results: &[Row<'b>],
        lists: [Records<'b>; 2],
        less: &Less<'_>,
    ) {
        let b = lists[0].0.builder();
        let length = b.index(self.length as i64);
        let sorted = match self.method {
            Method::Keyed(key) => {
                keyed::sort(key, operands[key.operand], lists, length, self.length, |at| at)
            }
            Method::Merge => merge::sort(operands, lists, length, less),
            Method::TopK { key, k } => top_k::select(key, operands[0], lists, self.length, k),
        };
        each(b.index(0)..b.index(self.result_length() as i64), |at| {
            let position =
                if matches!(self.method, Method::Merge) { sorted.get(at) } else { sorted.position(at) };
            results.iter().zip(operands).for_each(|(result, operand)| result.set(at, operand.get(position)));
            if let Method::TopK { .. } = self.method {
                results[1].set(at, position.cast(Cast::Unsigned, Scalar::I32));
            }
        });
    }

    fn result_scalars(&self) -> Vec<Scalar> {
        match self.method {
            Method::TopK { .. } => vec![self.scalars[0], Scalar::I32],
            Method::Keyed(_) | Method::Merge => self.scalars.clone(),
        }
    }

    fn result_length(&self) -> usize {
        if let Method::TopK { k, .. } = self.method { k } else { self.length }
    }

    /// The most positions that are ordered at once.
    fn list_length(&self) -> usize {
        if let Method::TopK { k, .. } = self.method { top_k::candidates(self.length, k) } else { self.length }
    }

    fn list_bytes(&self) -> usize {
        ((self.list_length() + counting::OVERREAD) * records::BYTES).next_multiple_of(ALIGNMENT)
    }

    fn rows_per_chunk(&self) -> usize {
        // Filtering an element costs about a sixteenth of ordering it.
        let work = self.list_length() + (self.length - self.list_length()) / 16;
        CHUNK_ELEMENTS.div_ceil(work).max(self.rows.div_ceil(MOST_CHUNKS))
    }

    fn chunks(&self) -> usize {
        self.rows.div_ceil(self.rows_per_chunk())
    }
}

fn rows_at<'b>(buffers: &[V<'b>], scalars: &[Scalar], first: V<'b>) -> Vec<Row<'b>> {
    let row = |(&start, &scalar)| Row { start: Row { start, scalar }.address(first), scalar };
    buffers.iter().zip(scalars).map(row).collect()
}
