//! The jobs of a factorisation by panels. A stage has one task, which finds its sizes in a table, by its job's position.

use std::ops::Range;

use wootz_vir::{Effort, FunctionId, Job, ModuleBuilder, Scalar, V};

use super::stages::Item;
use super::{ByPanels, Stage};
use crate::factor::Member;

/// Some rows or columns, cut into pieces of one size but for the last.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    start: usize,
    end: usize,
    size: usize,
}

impl Cut {
    pub fn new(Range { start, end }: Range<usize>, size: usize) -> Self {
        Self { start, end, size }
    }

    pub fn whole(range: Range<usize>) -> Self {
        Self::new(range.clone(), range.len())
    }

    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn pieces(self) -> usize {
        self.len().div_ceil(self.size)
    }
}

/// One piece of a [`Cut`], as a task sees it.
#[derive(Clone, Copy)]
pub struct Span<'b> {
    pub start: V<'b>,
    pub length: V<'b>,
    /// How far it starts from where the first does.
    pub offset: V<'b>,
    pub number: V<'b>,
    pub pieces: V<'b>,
}

/// An item is one piece of the rows and one of the columns, of one member of the batch.
#[derive(Clone, Debug)]
pub struct Launch {
    pub(super) stage: Stage,
    pub panel: Range<usize>,
    pub cuts: [Cut; 2],
    pub items: usize,
    pub chunks: usize,
}

/// How many groups of four numbers a launch has in the table.
const GROUPS: usize = 3;

impl Launch {
    fn numbers(&self) -> [[usize; 4]; GROUPS] {
        let [rows, columns] = self.cuts.map(|cut| [cut.start, cut.end, cut.size, cut.pieces()]);
        [[self.panel.start, self.panel.len(), self.items, self.chunks], rows, columns]
    }
}

pub fn jobs(plan: &ByPanels, module: &ModuleBuilder) -> Vec<Job> {
    let numbers = plan.launches.iter().flat_map(Launch::numbers).flatten();
    let table = Vec::from_iter(numbers.flat_map(|number| (number as u64).to_le_bytes()));
    let mut tasks: Vec<(Stage, FunctionId)> = Vec::new();
    let mut job = |&Launch { stage, chunks, .. }: &Launch| {
        let known = tasks.iter().find(|known| known.0 == stage).map(|known| known.1);
        let task = known.unwrap_or_else(|| task(plan, stage, &table, module));
        tasks.extend(known.is_none().then_some((stage, task)));
        Job { task, chunks }
    };
    plan.launches.iter().map(&mut job).collect()
}

fn task(plan: &ByPanels, stage: Stage, table: &[u8], module: &ModuleBuilder) -> FunctionId {
    let problem = plan.problem;
    let name = format!("{}_{stage:?}", problem.name()).to_lowercase();
    // The others leave their inner loops to subroutines.
    let has_loops = matches!(
        stage,
        Stage::Factor | Stage::Swap | Stage::Solve | Stage::Weigh | Stage::Gather | Stage::Sweep
    );
    module.define(
        &name,
        if has_loops { Effort::Full } else { Effort::Quick },
        &Job::PARAMETERS,
        |b, parameters| {
            let &[arguments, chunk, worker] = parameters else { unreachable!("a task has three parameters") };
            let argument = |at: usize| arguments.offset((at * Scalar::Ptr.bytes()) as i64);
            let buffers = Vec::from_iter((0..problem.buffers() + 2).map(|at| argument(at).load(Scalar::Ptr)));
            let position = argument(buffers.len()).load(Scalar::I64);
            let entry =
                b.data_address(module.data(table)).offset(position * size_of::<[[u64; 4]; GROUPS]>() as i64);
            let number = |at: usize| entry.offset((at * size_of::<u64>()) as i64).load(Scalar::I64);
            let [[first, count, items, chunks], rows, columns]: [[V; 4]; GROUPS] =
                std::array::from_fn(|group| std::array::from_fn(|at| number(4 * group + at)));

            let share = |chunk| (items * chunk).div_unsigned(chunks);
            b.counted(share(chunk)..share(chunk + 1), 1, &[], |item, _| {
                let of_member = items.div_unsigned(problem.batch as i64);
                let (number, item) = (item.div_unsigned(of_member), item.rem_unsigned(of_member));
                let [mut down, mut across] = [item.div_unsigned(columns[3]), item.rem_unsigned(columns[3])];
                if plan.is_triangular(stage) {
                    // Going round by up to half of the pieces from each one meets every pair once.
                    let other = (across + down).rem_unsigned(columns[3]);
                    [down, across] = [other.min(across), other.max(across)];
                }
                let [rows, columns] =
                    [(rows, down), (columns, across)].map(|([start, end, size, pieces], number)| {
                        let offset = number * size;
                        Span {
                            start: start + offset,
                            length: (end - start - offset).min(size),
                            offset,
                            number,
                            pieces,
                        }
                    });
                let member = Member { problem, buffers: &buffers, number };
                let scratch = member.start(problem.buffers(), plan.scratch_ends()[3]);
                let workspace = buffers[problem.buffers() + 1].offset(worker * plan.workspace_bytes() as i64);
                Item { plan, member, first, count, rows, columns, scratch, workspace }.emit(stage);
                Vec::new()
            })
        },
    )
}
