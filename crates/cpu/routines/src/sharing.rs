//! How a routine's work is shared among threads, the task that takes one share, and its loops.

use std::ops::Range;

use wootz_vir::{Cycles, Effort, Job, Machine, ModuleBuilder, Scalar, V};

/// Equal and independent *items* of work, dealt evenly to chunks.
#[derive(Clone, Copy, Debug)]
pub struct Sharing {
    pub items: usize,
    pub chunks: usize,
}

impl Sharing {
    /// `work` is that of all the items.
    pub fn new(machine: Machine, items: usize, work: Cycles) -> Self {
        Self { items, chunks: machine.chunks(work).min(items) }
    }

    /// The job that runs `body(item, arguments, workspace)`. The last of its `count` arguments holds each
    /// worker's *workspace*, which no other thread touches.
    pub fn job(
        self,
        module: &ModuleBuilder,
        name: &str,
        effort: Effort,
        [count, workspace_bytes]: [usize; 2],
        body: impl for<'b> FnOnce(V<'b>, &[V<'b>], V<'b>),
    ) -> Job {
        let task = module.define(name, effort, &Job::PARAMETERS, |_, parameters| {
            let &[table, chunk, worker] = parameters else { unreachable!("a task has three parameters") };
            let argument = |at: usize| table.offset((at * Scalar::Ptr.bytes()) as i64).load(Scalar::Ptr);
            let arguments = Vec::from_iter((0..count).map(argument));
            let workspace = arguments[count - 1].offset(worker * workspace_bytes as i64);
            for_share(self.items, chunk, self.chunks, |item, _| body(item, &arguments, workspace));
            Vec::new()
        });
        Job { task, chunks: self.chunks }
    }
}

/// The digits of `number`, least significant first. It is below the product of `radices`.
pub fn digits<'b>(mut number: V<'b>, radices: &[usize]) -> Vec<V<'b>> {
    let mut remaining: usize = radices.iter().product();
    let digit = |&radix: &usize| {
        remaining /= radix;
        match (radix, remaining) {
            (1, _) => number.like(0),
            (_, 1) => number,
            _ => {
                let quotient = divide(number, radix);
                std::mem::replace(&mut number, quotient) - quotient * radix as i64
            }
        }
    };
    radices.iter().map(digit).collect()
}

fn divide(number: V<'_>, divisor: usize) -> V<'_> {
    match divisor.is_power_of_two() {
        true => number.shr_unsigned(i64::from(divisor.ilog2())),
        false => number.div_unsigned(divisor as i64),
    }
}

/// Loops over the numbers below `count` that fall to one of `shares` even shares, of which none is
/// empty. `body` is also given the first of those numbers.
pub fn for_share<'b>(count: usize, share: V<'b>, shares: usize, body: impl FnOnce(V<'b>, V<'b>)) {
    if count == shares {
        return body(share, share);
    }
    let [first, end] = [share, share + 1].map(|share| first_of_share(count, share, shares));
    each(first..end, 1, |number| body(number, first));
}

pub fn first_of_share(count: usize, share: V<'_>, shares: usize) -> V<'_> {
    divide(share * count as i64, shares)
}

/// A loop with no state over a range that is not empty.
pub fn each<'b>(range: Range<V<'b>>, step: usize, body: impl FnOnce(V<'b>)) {
    range.start.builder().counted(range, step as i64, &[], |counter, _| {
        body(counter);
        Vec::new()
    });
}
