//! Covers every size that a call may choose with a few programs of fixed shapes, the *rungs*.
//!
//! ```text
//! size    0  1  2 … 12   13 14   15 16   17 18   …   25 … 28   …   57 … 64
//! rung    0  1  2 … 12      14      16      18   …        28   …        64
//! ```
//!
//! The function is specialised for each size, and those of a rung are [merged](merge) into one that masks the rows
//! which are too many. If they cannot be, they get more rungs, at worst one each. So a call computes just what a
//! library for its size would, in little more time.

use std::collections::BTreeMap;

use wootz_ir::bounded::merge;
use wootz_ir::{Computation, Failure};

use crate::Result;
use crate::sizes::Size;

/// The rungs from one power of two to the next, in sixteenths of the first. None is over a sixth more than the last,
/// and from 16 on they are even, as register tiles are.
const STEPS: [usize; 6] = [18, 20, 22, 24, 28, 32];

/// Each is specialised, which takes time.
const MOST_COMBINATIONS: usize = 1 << 17;
const MOST_RUNGS: usize = 1 << 10;

pub struct Rung {
    /// The largest that it serves, which its types are for.
    pub sizes: Vec<usize>,
    pub computation: Computation,
    /// Whether it serves several, and so takes the position of one as its last parameter.
    pub is_merged: bool,
}

/// What a call with certain sizes does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Refuse,
    /// There is nothing to compute.
    Skip,
    Run {
        rung: u16,
        instance: u16,
    },
}

/// The function for some sizes.
pub struct Instance {
    pub sizes: Vec<usize>,
    pub computation: Computation,
}

pub struct Ladder {
    sizes: Vec<Size>,
    pub rungs: Vec<Rung>,
    /// For each combination of sizes, in row-major order.
    pub choices: Vec<Choice>,
    /// Why the last group that needed several rungs did.
    obstacle: Option<wootz_ir::Error>,
}

impl Ladder {
    /// One that refuses every size so far.
    pub fn new(sizes: &[Size]) -> Result<Self> {
        let count =
            sizes.iter().fold(1usize, |count, size| count.saturating_mul(size.bound.saturating_add(1)));
        if count > MOST_COMBINATIONS {
            return Err(Failure::unsupported(format!(
                "the bounds allow {count} combinations of sizes, but an entry has at most {MOST_COMBINATIONS}: lower \
                 a bound, or count in blocks, as in `16*N`"
            )));
        }
        Ok(Self {
            sizes: sizes.into(),
            rungs: Vec::new(),
            choices: vec![Choice::Refuse; count],
            obstacle: None,
        })
    }

    /// Every combination of sizes, in groups that would best share a rung.
    pub fn groups(&self) -> Vec<Vec<Vec<usize>>> {
        // Several sizes multiply the rungs, so each gets fewer.
        let steps = if self.sizes.len() == 1 { &STEPS[..] } else { &STEPS[STEPS.len() - 1..] };
        let top = |&size: &usize| {
            let below = size.saturating_sub(1).checked_ilog2().map_or(0, |exponent| 1 << exponent);
            steps.iter().map(|step| below * step / 16).find(|&top| top >= size).unwrap_or(size)
        };
        let mut groups = BTreeMap::<Vec<usize>, Vec<_>>::new();
        for sizes in wootz_ir::indices(&Vec::from_iter(self.sizes.iter().map(|size| size.bound + 1))) {
            groups.entry(sizes.iter().map(top).collect()).or_default().push(sizes.to_vec());
        }
        groups.into_values().collect()
    }

    pub fn choose(&mut self, sizes: &[usize], choice: Choice) {
        let position =
            sizes.iter().zip(&self.sizes).fold(0, |at, (value, size)| at * (size.bound + 1) + value);
        self.choices[position] = choice;
    }

    /// Adds rungs for some of a group, in its order.
    pub fn add(&mut self, instances: &[&Instance]) -> Result<()> {
        let merged =
            |some: &[&Instance]| merge(&Vec::from_iter(some.iter().map(|each| each.computation.clone())));
        let largest = match instances {
            [] => return Ok(()),
            [only] => return self.push(instances, only.computation.clone()),
            [.., largest] => largest,
        };
        let obstacle = match merged(instances) {
            Ok(computation) => return self.push(instances, computation),
            Err(obstacle) => obstacle,
        };
        // Halve along a size that is the obstacle, if one is by itself.
        let range = |size: usize| {
            let values = || instances.iter().map(|instance| instance.sizes[size]);
            (values().min().unwrap_or(0), values().max().unwrap_or(0))
        };
        let is_obstacle = |size: usize| {
            let others = || (0..self.sizes.len()).filter(move |&other| other != size);
            let is_in_line =
                |each: &&Instance| others().all(|other| each.sizes[other] == largest.sizes[other]);
            let line = Vec::from_iter(instances.iter().copied().filter(is_in_line));
            line.len() < instances.len() && merged(&line).is_err()
        };
        let spread = (0..self.sizes.len()).filter(|&size| range(size).0 < range(size).1);
        let size = spread.max_by_key(|&size| (is_obstacle(size), range(size).1 - range(size).0));
        let size = size.expect("instances differ in their sizes");
        let middle = usize::midpoint(range(size).0, range(size).1);
        let (low, high): (Vec<_>, Vec<_>) = instances.iter().partition(|each| each.sizes[size] <= middle);
        self.obstacle = Some(obstacle);
        self.add(&low).and_then(|()| self.add(&high))
    }

    fn push(&mut self, instances: &[&Instance], computation: Computation) -> Result<()> {
        if self.rungs.len() == MOST_RUNGS {
            let (cause, location) = self
                .obstacle
                .take()
                .map_or(("there are many sizes".into(), None), |it| (it.message, it.location));
            let message = format!(
                "{cause}, so the entry would need code for more than {MOST_RUNGS} of them: lower a bound"
            );
            return Err(Failure::unsupported(message).at(&location));
        }
        let rung = self.rungs.len() as u16;
        for (instance, Instance { sizes, .. }) in instances.iter().enumerate() {
            self.choose(sizes, Choice::Run { rung, instance: instance as u16 });
        }
        let sizes = instances[instances.len() - 1].sizes.clone();
        self.rungs.push(Rung { sizes, computation, is_merged: instances.len() > 1 });
        Ok(())
    }
}
