//! The regions that nobody uses, and which of them to let go.
//!
//! Small regions are reused whole, by size. Mapped ones are cut and joined, so that the pages of one
//! large array serve the next, whatever its size.

use std::collections::{BTreeMap, VecDeque};

use super::region::{self, CLASSES, MemoryRegion};
use crate::system::{HUGE_PAGE, Pages};

/// This much stays idle even as more is asked of the system. It is all that a peak is raised by.
const SLACK: usize = 32 << 20;
const MISSES_REMEMBERED: usize = 64;

struct Kept<T> {
    memory: T,
    since: Time,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Time {
    sweeps: u64,
    arrivals: u64,
}

/// A request that nothing idle could meet.
#[derive(PartialEq)]
struct Miss {
    size: usize,
    bytes_in_use: usize,
}

/// Idle pages with no gap between them.
#[derive(Clone, Copy)]
struct Stretch {
    address: usize,
    size: usize,
    since: Time,
}

pub(super) struct Idle {
    /// By class, oldest first.
    small: [VecDeque<Kept<MemoryRegion>>; CLASSES],
    /// By address. Neighbours stay apart until they are needed together, so that each ages by itself.
    mapped: BTreeMap<usize, Kept<Pages>>,
    bytes: usize,
    now: Time,
    misses: VecDeque<Miss>,
}

impl Idle {
    pub const fn new() -> Self {
        Self {
            small: [const { VecDeque::new() }; CLASSES],
            mapped: BTreeMap::new(),
            bytes: 0,
            now: Time { sweeps: 0, arrivals: 0 },
            misses: VecDeque::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn keep(&mut self, region: MemoryRegion) {
        self.now.arrivals += 1;
        self.bytes += region.size();
        let since = self.now;
        match region {
            MemoryRegion::Mapped(memory) => {
                drop(self.mapped.insert(memory.address(), Kept { memory, since }))
            }
            memory => self.small[region::class(memory.size())].push_back(Kept { memory, since }),
        }
    }

    /// Of those that fit equally well it is the newest, which is the likeliest to be in cache.
    pub fn take(&mut self, size: usize) -> Option<MemoryRegion> {
        let region = match size {
            ..HUGE_PAGE => self.small[region::class(size)].pop_back()?.memory,
            _ => MemoryRegion::Mapped(self.cut(self.best_fit(size)?.address, size)),
        };
        self.bytes -= size;
        Some(region)
    }

    fn best_fit(&self, size: usize) -> Option<Stretch> {
        let mut pieces = self.mapped.values().peekable();
        let stretches = std::iter::from_fn(|| {
            let Kept { memory, since } = pieces.next()?;
            let mut stretch = Stretch { address: memory.address(), size: memory.size(), since: *since };
            while let Some(next) =
                pieces.next_if(|next| next.memory.address() == stretch.address + stretch.size)
            {
                stretch.size += next.memory.size();
            }
            Some(stretch)
        });
        let fitting = stretches.filter(|stretch| stretch.size >= size);
        fitting.min_by_key(|stretch| (stretch.size, std::cmp::Reverse(stretch.since)))
    }

    /// The first `size` bytes of the stretch at `address`.
    fn cut(&mut self, address: usize, size: usize) -> Pages {
        let mut piece = |address| self.mapped.remove(&address).expect("a stretch has no gap");
        let mut whole = piece(address);
        while whole.memory.size() < size {
            let next = piece(address + whole.memory.size());
            whole.memory.append(next.memory);
            whole.since = next.since;
        }
        let rest = whole.memory.split_off(size);
        if rest.size() > 0 {
            self.mapped.insert(rest.address(), Kept { memory: rest, since: whole.since });
        }
        whole.memory
    }

    /// The regions to free before `size` more bytes are asked of the system.
    ///
    /// The same miss with the same bytes in use means a loop, which would soon want them back. It is
    /// left to grow until all its steps fit, and from then on takes no page fault.
    pub fn make_room(&mut self, size: usize, bytes_in_use: usize) -> Vec<MemoryRegion> {
        let miss = Miss { size, bytes_in_use };
        if self.bytes <= SLACK || self.misses.contains(&miss) {
            return Vec::new();
        }
        self.misses.truncate(MISSES_REMEMBERED - 1);
        self.misses.push_front(miss);
        self.shrink_to(self.bytes.saturating_sub(size).max(SLACK))
    }

    /// The regions to free, oldest first, so that at most `bytes` stay.
    pub fn shrink_to(&mut self, bytes: usize) -> Vec<MemoryRegion> {
        self.remove_oldest_while(|idle, _| idle.bytes > bytes)
    }

    /// Counts a sweep, and gives the regions that have been idle through `kept` of them.
    pub fn sweep(&mut self, kept: u64) -> Vec<MemoryRegion> {
        self.now.sweeps += 1;
        self.remove_oldest_while(|idle, since| idle.now.sweeps - since.sweeps >= kept)
    }

    fn remove_oldest_while(&mut self, goes: impl Fn(&Self, Time) -> bool) -> Vec<MemoryRegion> {
        enum Place {
            Class(usize),
            Address(usize),
        }
        let mut removed = Vec::new();
        // If the oldest possible region would stay, there is no need to look for one.
        while goes(self, Time { sweeps: 0, arrivals: 0 }) {
            let small = self.small.iter().enumerate();
            let small = small.filter_map(|(class, kept)| Some((kept.front()?.since, Place::Class(class))));
            let mapped = self.mapped.iter().map(|(&address, kept)| (kept.since, Place::Address(address)));
            let oldest = small.chain(mapped).min_by_key(|&(since, _)| since);
            let region = oldest.filter(|&(since, _)| goes(self, since)).and_then(|(_, place)| match place {
                Place::Class(class) => self.small[class].pop_front().map(|kept| kept.memory),
                Place::Address(address) => {
                    self.mapped.remove(&address).map(|kept| MemoryRegion::Mapped(kept.memory))
                }
            });
            let Some(region) = region else { break };
            self.bytes -= region.size();
            removed.push(region);
        }
        removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn sizes(regions: Vec<MemoryRegion>) -> Vec<usize> {
        regions.iter().map(MemoryRegion::size).collect()
    }

    /// Holds the sizes of each step at once. Gives the most that was ever mapped, and the misses.
    fn act_out(idle: &mut Idle, steps: &[&[usize]]) -> (usize, usize) {
        let (mut peak, mut misses) = (0, 0);
        for &step in steps {
            let mut held = Vec::<MemoryRegion>::new();
            for size in step.iter().map(|size| size * MIB) {
                let in_use = held.iter().map(MemoryRegion::size).sum();
                held.push(idle.take(size).unwrap_or_else(|| {
                    misses += 1;
                    idle.make_room(size, in_use);
                    MemoryRegion::new(size).unwrap()
                }));
                peak = peak.max(in_use + size + idle.bytes());
            }
            held.into_iter().for_each(|region| idle.keep(region));
        }
        (peak / MIB, misses)
    }

    #[test]
    fn freed_regions_serve_other_sizes_or_make_room() {
        assert_eq!(act_out(&mut Idle::new(), &[&[400], &[500], &[300], &[450], &[100, 250, 150]]), (500, 2));
    }

    #[test]
    fn a_loop_whose_steps_displace_each_other_settles() {
        let (idle, steps) = (&mut Idle::new(), [&[101, 61][..], &[151], &[3, 155]]);
        (0..4).for_each(|_| _ = act_out(idle, &steps));
        assert_eq!(act_out(idle, &steps).1, 0);
    }

    #[test]
    fn the_oldest_regions_go_first() {
        let mut idle = Idle::new();
        [4 << 10, 3 * MIB, 8 << 10, 2 << 10]
            .into_iter()
            .for_each(|size| idle.keep(MemoryRegion::new(size).unwrap()));
        assert_eq!(sizes(idle.shrink_to(16 << 10)), [4 << 10, 3 * MIB]);
        assert_eq!([4, 8, 2].map(|kibibytes| idle.take(kibibytes << 10).is_some()), [false, true, true]);
        assert_eq!(idle.bytes(), 0);
    }

    #[test]
    fn a_busy_corner_does_not_keep_a_large_region_from_ageing() {
        let mut idle = Idle::new();
        idle.keep(MemoryRegion::new(100 * MIB).unwrap());
        let mut sweep = || {
            act_out(&mut idle, &[&[4]]);
            sizes(idle.sweep(3))
        };
        assert_eq!([sweep(), sweep(), sweep(), sweep()], [vec![], vec![], vec![96 * MIB], vec![]]);
    }
}
