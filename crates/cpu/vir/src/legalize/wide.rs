//! A value of any type as *parts* that each fit a register.

use smallvec::{SmallVec, smallvec};

use super::lanes::{self, gather};
use super::memory::Memory;
use super::simplify::{reinterpreted, simplified};
use crate::{Builder, Cast, Op, Scalar, Ty, V};

/// The parts have one type. Past the value's own lanes, the last has arbitrary ones.
#[derive(Clone)]
pub(super) struct Wide<'b> {
    pub parts: SmallVec<[V<'b>; 1]>,
    lanes: usize,
}

impl<'b> From<V<'b>> for Wide<'b> {
    fn from(part: V<'b>) -> Self {
        Self { parts: smallvec![part], lanes: part.lanes() }
    }
}

impl<'b> Wide<'b> {
    fn scalar(&self) -> Scalar {
        self.parts[0].scalar()
    }

    fn part_lanes(&self) -> usize {
        self.parts[0].lanes()
    }

    /// The bits of every lane, if this is a constant and they agree.
    pub fn known_bits(&self) -> Option<u64> {
        self.parts[0].known_bits().filter(|_| self.parts.iter().all(|part| part.is(self.parts[0])))
    }

    /// Where a lane is, unless the value has none of that number.
    fn find(&self, lane: usize) -> Option<(V<'b>, usize)> {
        (lane < self.lanes).then(|| (self.parts[lane / self.part_lanes()], lane % self.part_lanes()))
    }

    /// `count` lanes from `first` on, as one value.
    fn piece(&self, first: usize, count: usize) -> V<'b> {
        match self.find(first) {
            Some((part, 0)) if count == part.lanes() => part,
            Some((part, lane)) if count == 1 => lanes::extract(part, lane),
            _ => gather(&Vec::from_iter((first..first + count).map(|lane| self.find(lane)))),
        }
    }

    /// The same, from memory if that has it.
    fn nearest_piece(&self, memory: &Memory<'b>, first: usize, count: usize) -> V<'b> {
        let (part, lane) = self.find(first).expect("the lane exists");
        let reloaded = (count < part.lanes()).then(|| memory.reload(part, lane, count));
        reloaded.flatten().unwrap_or_else(|| self.piece(first, count))
    }

    pub fn lane(&self, memory: &Memory<'b>, lane: usize, scalar: Scalar) -> Self {
        cast(self.nearest_piece(memory, lane, 1), Cast::Unsigned, scalar).into()
    }

    pub fn with_lane(&self, lane: usize, scalar: V<'b>) -> Self {
        let (mut parts, count) = (self.parts.clone(), self.part_lanes());
        let part = &mut parts[lane / count];
        *part = part.with_lane(lane % count, cast(scalar, Cast::Signed, self.scalar()));
        Self { parts, lanes: self.lanes }
    }

    /// The parts of a mask, with no lane set past its own.
    fn trimmed(&self) -> impl Iterator<Item = V<'b>> {
        (0..).step_by(self.part_lanes()).zip(&self.parts).map(|(first, &part)| {
            let is_own =
                (first..first + part.lanes()).map(|lane| if lane < self.lanes { u64::MAX } else { 0 });
            part & part.builder().constant_lanes(part.scalar(), is_own)
        })
    }

    pub fn any(&self) -> Self {
        let all = self.trimmed().reduce(|a, b| a | b).expect("there is a part");
        simplified(&Op::Any, &[all], Scalar::Bool.into()).into()
    }
}

fn cast(x: V<'_>, cast: Cast, to: Scalar) -> V<'_> {
    if x.scalar() == to { x } else { simplified(&Op::Cast(cast), &[x], to.lanes(x.lanes())) }
}

/// The powers of two that make up `count`, largest first, each with the sum of those before it.
fn pieces(count: usize) -> impl Iterator<Item = (usize, usize)> {
    let sizes = (0..=count.ilog2()).rev().map(|power| 1 << power).filter(move |size| count & size != 0);
    sizes.map(move |size| (count & !(2 * size - 1), size))
}

#[derive(Clone, Copy)]
pub(super) struct Splitter {
    pub register_bytes: usize,
}

impl Splitter {
    /// The type, with a width for its lanes if it is a mask: that of the floats which it most likely chooses between.
    pub fn laid_out(self, ty: Ty) -> Ty {
        match ty {
            Ty { scalar: Scalar::Bool, lanes: 2.. } if 8 * ty.lanes <= self.register_bytes => {
                Scalar::I64.lanes(ty.lanes)
            }
            Ty { scalar: Scalar::Bool, lanes: 2.. } => Scalar::I32.lanes(ty.lanes),
            _ => ty,
        }
    }

    pub fn layout(self, types: &[Ty]) -> Vec<Ty> {
        types.iter().map(|&ty| self.laid_out(ty)).collect()
    }

    /// The type of the parts of a type that is laid out, and how many there are.
    fn split(self, ty: Ty) -> (Ty, usize) {
        let lanes = ty.lanes.next_power_of_two().min(self.register_bytes / ty.scalar.bytes());
        (ty.scalar.lanes(lanes), ty.lanes.div_ceil(lanes))
    }

    pub fn part_types(self, layout: &[Ty]) -> Vec<Ty> {
        layout
            .iter()
            .map(|&ty| self.split(ty))
            .flat_map(|(part, count)| std::iter::repeat_n(part, count))
            .collect()
    }

    /// The values that have these parts.
    pub fn regrouped<'a, 'b>(
        self,
        mut parts: &'a [V<'b>],
        layout: &'a [Ty],
    ) -> impl Iterator<Item = Wide<'b>> {
        layout.iter().map(move |&ty| {
            let own = parts.split_off(..self.split(ty).1).expect("each value has its parts");
            Wide { parts: own.into(), lanes: ty.lanes }
        })
    }

    /// The value each of whose parts is made from its type and the number of its first lane.
    fn build<'b>(self, ty: Ty, mut part: impl FnMut(Ty, usize) -> V<'b>) -> Wide<'b> {
        let (each, count) = self.split(ty);
        Wide { parts: (0..count).map(|index| part(each, index * each.lanes)).collect(), lanes: ty.lanes }
    }

    pub fn constant<'b>(self, b: &'b Builder<'b>, ty: Ty, bits: &[u64]) -> Wide<'b> {
        let is_mask = self.laid_out(ty) != ty;
        let lane =
            |lane: usize| if is_mask { bits[lane % ty.lanes].wrapping_neg() } else { bits[lane % ty.lanes] };
        self.build(self.laid_out(ty), |part, first| {
            b.constant_lanes(part.scalar, (first..first + part.lanes).map(lane))
        })
    }

    pub fn splat(self, scalar: V<'_>, lanes: usize) -> Wide<'_> {
        let ty = self.laid_out(scalar.scalar().lanes(lanes));
        self.build(ty, |part, _| lanes::splat(cast(scalar, Cast::Signed, part.scalar), part.lanes))
    }

    pub fn shuffle<'b>(self, a: &Wide<'b>, b: &Wide<'b>, picks: &[u32]) -> Wide<'b> {
        let find = |lane: usize| {
            picks
                .get(lane)
                .and_then(|&pick| a.find(pick as usize).or_else(|| b.find(pick as usize - a.lanes)))
        };
        self.build(a.scalar().lanes(picks.len()), |part, first| {
            gather(&Vec::from_iter((first..first + part.lanes).map(find)))
        })
    }

    /// An op whose operands are all as wide as one another, and as its result.
    pub fn map<'b>(self, op: &Op, x: &[Wide<'b>]) -> Wide<'b> {
        let like = x[usize::from(*op == Op::Select)].parts[0].ty();
        let ty = match op {
            Op::Compare(_) if like.lanes == 1 => Scalar::Bool.into(),
            Op::Compare(_) => like.scalar.as_integer().lanes(like.lanes),
            _ => like,
        };
        let part = |at: usize| {
            simplified(op, &SmallVec::<[_; 3]>::from_iter(x.iter().map(|each| each.parts[at])), ty)
        };
        Wide { parts: (0..x[0].parts.len()).map(part).collect(), lanes: x[0].lanes }
    }

    pub fn select<'b>(self, x: &mut [Wide<'b>]) -> Wide<'b> {
        self.match_masks(&mut x[1..]);
        if let lanes @ 2.. = x[1].lanes {
            let mask = if x[0].lanes == 1 { self.splat(x[0].parts[0], lanes) } else { x[0].clone() };
            x[0] = self.mask_of(mask, x[1].scalar().as_integer());
        }
        self.map(&Op::Select, x)
    }

    pub fn reinterpret<'b>(self, x: &Wide<'b>, ty: Ty) -> Wide<'b> {
        self.build(ty, |part, first| reinterpreted(x.parts[first / part.lanes], part))
    }

    /// Casts as many lanes at a time as fit a register both before and after.
    pub fn convert<'b>(self, memory: &Memory<'b>, x: &Wide<'b>, how: Cast, to: Scalar) -> Wide<'b> {
        let (ty, from) = (to.lanes(x.lanes), x.scalar());
        // Whole registers are best narrowed two at a time.
        if x.parts.len() > 2 && !from.is_float() && !to.is_float() && 2 * to.bytes() < from.bytes() {
            let half = if from == Scalar::I32 { Scalar::I16 } else { Scalar::I32 };
            return self.convert(memory, &self.convert(memory, x, how, half), how, to);
        }
        let step = x.part_lanes().min(self.split(ty).0.lanes);
        let parts = (0..x.lanes)
            .step_by(step)
            .map(|first| cast(x.nearest_piece(memory, first, step), how, to))
            .collect();
        let converted = Wide { parts, lanes: x.lanes };
        self.build(ty, |part, first| converted.piece(first, part.lanes))
    }

    /// The mask in lanes of another width. Any other value already has its `scalar`.
    pub fn mask_of(self, mask: Wide<'_>, scalar: Scalar) -> Wide<'_> {
        if mask.scalar() == scalar {
            mask
        } else {
            self.convert(&Memory::default(), &mask, Cast::Signed, scalar)
        }
    }

    /// Gives two masks one width: that of the one which is dearer to convert. Only masks can differ.
    pub fn match_masks(self, x: &mut [Wide<'_>]) {
        let [a, b] = x else { return };
        if a.scalar() == b.scalar() {
            return;
        }
        let rank = |mask: &Wide<'_>| {
            let is_uniform = mask.parts.iter().all(|&part| lanes::repeated(part).is_some());
            (!is_uniform, mask.scalar() == Scalar::I32, mask.scalar().bytes())
        };
        let (kept, other) = if rank(a) >= rank(b) { (a, b) } else { (b, a) };
        *other = self.mask_of(other.clone(), kept.scalar());
    }

    /// A part that is not full is put together from smaller loads, so that no other byte is touched.
    pub fn load<'b>(self, memory: &Memory<'b>, address: V<'b>, ty: Ty) -> Wide<'b> {
        let load =
            |first: usize, count| memory.load(address, first * ty.scalar.bytes(), ty.scalar.lanes(count));
        self.build(ty, |part, first| {
            let count = part.lanes.min(ty.lanes - first);
            if count == part.lanes {
                return load(first, count);
            }
            let mut found = Vec::new();
            for (start, size) in pieces(count).filter(|&(_, size)| size > 1) {
                let piece = load(first + start, size);
                found.extend((0..size).map(|lane| Some((piece, lane))));
            }
            found.resize(part.lanes, None);
            match count {
                1 => load(first, 1).splat(part.lanes),
                _ if count % 2 == 1 => gather(&found).with_lane(count - 1, load(first + count - 1, 1)),
                _ => gather(&found),
            }
        })
    }

    pub fn masked_load<'b>(self, address: V<'b>, mask: &Wide<'b>, ty: Ty) -> Wide<'b> {
        let mask = self.mask_of(mask.clone(), ty.scalar.as_integer());
        let masks = Vec::from_iter(mask.trimmed());
        self.build(ty, |part, first| {
            let operands = [address.offset((first * ty.scalar.bytes()) as i64), masks[first / part.lanes]];
            address.builder().ordered(Op::MaskedLoad, &operands, &[part])[0]
        })
    }

    pub fn store<'b>(self, memory: &Memory<'b>, address: V<'b>, value: &Wide<'b>) {
        for first in (0..value.lanes).step_by(value.part_lanes()) {
            for (start, size) in pieces(value.part_lanes().min(value.lanes - first)) {
                let piece = value.piece(first + start, size);
                memory.store(address, (first + start) * value.scalar().bytes(), piece);
            }
        }
    }
}
