//! Where each lane of a shuffle comes from.

use smallvec::SmallVec;

/// Most shuffles work within parts of a register of this many bytes.
pub const SEGMENT: usize = 16;

/// For each lane of the result, one of the two sources' lanes, laid end to end, or none if any will do. The result
/// is as wide as a source, and lanes are as large as they can be.
#[derive(Clone)]
pub struct Pattern {
    pub picks: SmallVec<[Option<u8>; 64]>,
    /// The bytes of a lane.
    pub size: usize,
    /// Instructions for floats and for integers do the same, but pass values on more quickly to their own kind.
    pub is_float: bool,
}

impl Pattern {
    /// Any value will do in the lanes after the `picks`.
    pub fn new(
        size: usize,
        width: usize,
        picks: impl Iterator<Item = Option<usize>>,
        is_float: bool,
    ) -> Self {
        let picks =
            picks.map(|pick| pick.map(|lane| lane as u8)).chain(std::iter::repeat(None)).take(width / size);
        let mut pattern = Self { picks: picks.collect(), size, is_float };
        while let Some(wider) = pattern.with_lanes_paired().filter(|wider| wider.size <= SEGMENT) {
            pattern = wider;
        }
        pattern
    }

    fn with_lanes_paired(&self) -> Option<Self> {
        let pair = |pair: &[Option<u8>]| match *pair {
            [None, None] => Some(None),
            [Some(low), high] if low % 2 == 0 && high.is_none_or(|high| high == low + 1) => {
                Some(Some(low / 2))
            }
            [None, Some(high)] if high % 2 == 1 => Some(Some(high / 2)),
            _ => None,
        };
        Some(Self {
            picks: self.picks.chunks(2).map(pair).collect::<Option<_>>()?,
            size: 2 * self.size,
            ..*self
        })
    }

    /// The same with lanes of a size that is no larger.
    pub fn in_lanes_of(&self, size: usize) -> Self {
        let parts = (self.size / size) as u8;
        let split = |&pick: &Option<u8>| (0..parts).map(move |part| Some(pick? * parts + part));
        Self { picks: self.picks.iter().flat_map(split).collect(), size, ..*self }
    }

    /// Another pattern of this size, from each lane's number and its pick.
    pub fn map(&self, width: usize, mut new: impl FnMut(usize, usize) -> Option<usize>) -> Self {
        let picks = self.picks.iter().enumerate().map(|(lane, &pick)| new(lane, pick?.into()));
        Self::new(self.size, width, picks, self.is_float)
    }

    pub fn lanes(&self) -> usize {
        self.picks.len()
    }

    pub fn width(&self) -> usize {
        self.size * self.lanes()
    }

    /// How many lanes a segment has.
    pub fn segment_lanes(&self) -> usize {
        SEGMENT / self.size
    }

    /// Each lane that matters, with its pick.
    pub fn wanted(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.picks.iter().enumerate().filter_map(|(lane, &pick)| Some((lane, pick?.into())))
    }

    /// Whether every lane that matters picks what `expected` says.
    pub fn is(&self, expected: impl Fn(usize) -> usize) -> bool {
        self.wanted().all(|(lane, pick)| pick == expected(lane))
    }

    /// Whether no lane leaves its segment.
    pub fn stays_in_segments(&self) -> bool {
        self.wanted()
            .all(|(lane, pick)| pick % self.lanes() / self.segment_lanes() == lane / self.segment_lanes())
    }

    /// The pattern that each segment has within the sources' own, if they all have the same.
    pub fn of_each_segment(&self) -> Option<Self> {
        let (count, mut picks) =
            (self.segment_lanes(), SmallVec::<[Option<u8>; 64]>::from_elem(None, self.segment_lanes()));
        let agrees = |(lane, pick): (usize, usize)| {
            let local = (pick % count + pick / self.lanes() * count) as u8;
            *picks[lane % count].get_or_insert(local) == local
        };
        (self.stays_in_segments() && self.wanted().all(agrees)).then_some(Self { picks, ..*self })
    }

    /// The same with the sources exchanged.
    pub fn mirrored(&self) -> Self {
        Self { picks: self.picks.iter().map(|&pick| Some(pick? ^ self.lanes() as u8)).collect(), ..*self }
    }

    /// A field of `bits` for each lane, made from its pick. A lane that does not matter picks itself.
    pub fn fields(&self, bits: usize, field: impl Fn(usize) -> usize) -> u64 {
        self.indices()
            .enumerate()
            .map(|(lane, pick)| (field(pick as usize) as u64 & ((1 << bits) - 1)) << (bits * lane))
            .sum()
    }

    /// Each lane's pick. A lane that does not matter picks itself.
    pub fn indices(&self) -> impl Iterator<Item = u64> {
        (0..).zip(&self.picks).map(|(lane, pick)| pick.map_or(lane, u64::from))
    }
}
