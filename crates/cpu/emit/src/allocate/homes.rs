//! Gives a place in the frame to each temporary that leaves its register. Those that never meet share one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use crate::instruction::Temp;

pub struct Homes {
    /// For each temporary that has a place.
    pub offsets: Vec<u32>,
    pub bytes: usize,
    pub alignment: usize,
}

/// A temporary, its size, which is a power of two, and the positions at which its home is in use.
pub type Lodger = (Temp, usize, RangeInclusive<u32>);

pub fn assign(mut lodgers: Vec<Lodger>, temps: usize) -> Homes {
    // The small ones are nearest, where more of them have short addresses.
    lodgers.sort_by_key(|(_, bytes, positions)| (*bytes, *positions.start()));
    let mut homes = Homes { offsets: vec![0; temps], bytes: 0, alignment: 1 };
    for alike in lodgers.chunk_by(|a, b| a.1 == b.1) {
        homes.alignment = alike[0].1;
        homes.bytes = homes.bytes.next_multiple_of(homes.alignment);
        let (mut taken, mut free) = (BinaryHeap::<Reverse<(u32, u32)>>::new(), BinaryHeap::new());
        for (temp, bytes, positions) in alike {
            while let Some(&Reverse((_, offset))) =
                taken.peek().filter(|Reverse((end, _))| end < positions.start())
            {
                taken.pop();
                free.push(Reverse(offset));
            }
            let Reverse(offset) = free.pop().unwrap_or_else(|| {
                homes.bytes += bytes;
                Reverse((homes.bytes - bytes) as u32)
            });
            homes.offsets[temp.index()] = offset;
            taken.push(Reverse((*positions.end(), offset)));
        }
    }
    homes
}
