//! The parts in which a partitioned variable is saved and restored.

use std::ops::Range;

use wootz_ir::{Dims, row_major_strides};

use crate::Result;
use crate::proto::{Extent, TensorSliceProto};

/// A range along each axis.
pub(super) struct CheckpointSlice(Vec<Range<usize>>);

impl CheckpointSlice {
    pub(super) fn whole(dims: &[usize]) -> Self {
        Self(dims.iter().map(|&size| 0..size).collect())
    }

    /// An extent with no length is all of its axis.
    pub(super) fn new(extents: &[Extent], dims: &[usize]) -> Result<Self> {
        let range = |(extent, &size): (&Extent, &usize)| {
            let Some(length) = extent.length.filter(|&length| length != -1) else { return Some(0..size) };
            let start = usize::try_from(extent.start).ok()?;
            Some(start..start.checked_add(length.try_into().ok()?).filter(|&end| end <= size)?)
        };
        let ranges = extents
            .iter()
            .zip(dims)
            .map(range)
            .collect::<Option<_>>()
            .filter(|_| extents.len() == dims.len());
        ranges.map(Self).ok_or_else(|| invalid!("a slice does not lie within the shape {dims:?}"))
    }

    /// Reads `RestoreV2`'s notation: `4 5 0,2:-` is the first two rows of a 4 by 5 tensor.
    pub(super) fn parse(text: &str, dims: &[usize]) -> Result<Self> {
        if text.is_empty() {
            return Ok(Self::whole(dims));
        }
        let (shape, extents) = text.rsplit_once(' ').unwrap_or(("", text));
        let is_alike = shape.split_whitespace().map(str::parse).eq(dims.iter().copied().map(Ok));
        ensure!(is_alike, "it has the shape {dims:?}, but the model asks for `{text}`");
        let extent = |text: &str| match text.split_once(',') {
            Some((start, length)) => {
                Some(Extent { start: start.parse().ok()?, length: Some(length.parse().ok()?) })
            }
            None => (text == "-").then(Extent::default),
        };
        let extents = extents.split(':').map(extent).collect::<Option<Vec<_>>>();
        Self::new(&extents.ok_or_else(|| invalid!("`{text}` is not a slice"))?, dims)
    }

    pub(super) fn dims(&self) -> Dims {
        self.0.iter().map(Range::len).collect()
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().fold(1, |count: usize, range| count.saturating_mul(range.len()))
    }

    /// Whether they have an element in common.
    pub(super) fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a.start.max(b.start) < a.end.min(b.end))
    }

    pub(super) fn overlap(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect())
    }

    /// Where each row of this slice lies among the elements of `outer`, which contains it.
    pub(super) fn rows_in(&self, outer: &Self) -> impl Iterator<Item = Range<usize>> {
        let (dims, strides) = (self.dims(), row_major_strides(&outer.dims()));
        let (own_strides, width) = (row_major_strides(&dims), dims.last().map_or(1, |&width| width.max(1)));
        (0..self.count()).step_by(width).map(move |position| {
            let offset = |axis: usize| {
                self.0[axis].start - outer.0[axis].start + position / own_strides[axis] % dims[axis]
            };
            let start = (0..dims.len()).map(|axis| offset(axis) * strides[axis]).sum();
            start..start + width
        })
    }
}

/// The key of a slice of the tensor `name`, in TensorFlow's order-preserving encoding.
pub(super) fn key(name: &str, slice: &TensorSliceProto) -> Vec<u8> {
    let mut key = vec![0];
    // UTF-8 has no byte 0xff, which would be escaped too.
    key.extend(name.bytes().flat_map(|byte| [byte, 0xff].into_iter().take(1 + usize::from(byte == 0))));
    key.extend([0, 1]);
    let rank = Vec::from_iter(slice.extent.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0));
    key.push(rank.len() as u8);
    key.extend(rank);
    for number in slice.extent.iter().flat_map(|extent| [extent.start, extent.length.unwrap_or(-1)]) {
        // As many leading bits are flipped as there are bytes.
        let length = (64 - number.max(!number).leading_zeros() as usize) / 7 + 1;
        let encoded = i128::from(number) ^ (((1 << length) - 1) << (7 * length));
        key.extend(&encoded.to_be_bytes()[16 - length..]);
    }
    key
}
