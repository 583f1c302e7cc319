//! Moves single values into and out of vectors.

use iced_x86::Mnemonic::*;
use smallvec::SmallVec;
use wootz_vir::{ANY_LANE, Binary, Cast, Op, Scalar, Ty, Value};

use super::pattern::{Pattern, SEGMENT};
use super::{Operand, Selector, by_size, size, widths};
use crate::x86::opcode::op;

impl Selector<'_> {
    pub(super) fn splat(&mut self, scalar: Value, ty: Ty) -> Operand {
        let first = self.in_vector(scalar);
        self.broadcast(first, ty.scalar.bytes(), widths(ty)[0])
    }

    pub(super) fn shuffle(&mut self, x: [Value; 2], picks: &[u32], ty: Ty) -> Operand {
        if let Some(joined) = self.halved_and_joined(x, picks, ty) {
            return joined;
        }
        let (count, width) = (self.ty(x[0]).lanes, widths(self.ty(x[0]))[0].max(size(ty)));
        let pick = |&pick: &u32| {
            let (source, lane) = (pick as usize / count, pick as usize % count);
            (pick != ANY_LANE).then(|| lane + usize::from(x[source] != x[0]) * width / ty.scalar.bytes())
        };
        let pattern = Pattern::new(ty.scalar.bytes(), width, picks.iter().map(pick), ty.scalar.is_float());
        let sources = x.map(|value| self.get(value).sized(width));
        self.merge(sources, &pattern)
    }

    /// Two registers whose lanes were cut to half their width, end to end, straight from those registers.
    fn halved_and_joined(&mut self, x: [Value; 2], picks: &[u32], ty: Ty) -> Option<Operand> {
        let whole = |value: Value| match self.near_definition(value)? {
            (Op::Cast(Cast::Signed | Cast::Unsigned), &[wide])
                if !ty.scalar.is_float() && !self.ty(wide).scalar.is_float() =>
            {
                (size(self.ty(wide)) == size(ty) && 2 * self.ty(wide).lanes == ty.lanes && size(ty) > SEGMENT)
                    .then_some(wide)
            }
            _ => None,
        };
        let wide = [whole(x[0])?, whole(x[1])?];
        (0..).zip(picks).all(|(lane, &pick)| pick == lane || pick == ANY_LANE).then_some(())?;
        let (width, bytes, mut sources) = (size(ty), ty.scalar.bytes(), wide.map(|value| self.get(value)));
        // These saturate, which leaves a mask as it is, and any lane whose high half is clear.
        let pack = match bytes {
            1 if wide.iter().all(|&value| self.known(value).is_mask) => Vpacksswb,
            _ if wide.iter().all(|&value| self.known(value).is_mask) => Vpackssdw,
            1 | 2 if bytes == 1 || !self.x86.has_avx512() => {
                let (scalar, low) = (self.ty(wide[0]).scalar, (1 << (8 * bytes)) - 1);
                let low = self.repeated(scalar, width, low);
                sources = sources.map(|source| self.on_lanes(Binary::And, scalar, [source, low], None));
                if bytes == 1 { Vpackuswb } else { Vpackusdw }
            }
            _ => {
                return Some(self.merge(
                    sources,
                    &Pattern::new(bytes, width, (0..ty.lanes).map(|lane| Some(2 * lane)), false),
                ));
            }
        };
        // Each segment now has eight bytes of the first and eight of the second.
        let (packed, count) = (self.simple(pack, &sources), width / 8);
        Some(self.permute(
            packed,
            &Pattern::new(8, width, (0..count).map(|at| Some(2 * at % count + 2 * at / count)), false),
        ))
    }

    pub(super) fn extract(&mut self, vector: Value, lane: usize) -> Operand {
        let (scalar, x) = (self.ty(vector).scalar, self.get(vector));
        let count = SEGMENT / scalar.bytes();
        let (x, lane) = (self.segment(x, lane / count), lane % count);
        match lane {
            _ if scalar.is_float() => {
                self.permute(x, &Pattern::new(scalar.bytes(), SEGMENT, [Some(lane)].into_iter(), true))
            }
            0 => self.moved_to_general(x, scalar.bytes()),
            _ => self.typed(
                op(by_size(scalar, [Vpextrb, Vpextrw, Vpextrd, Vpextrq])).with(lane as i64),
                scalar.into(),
                &[x],
            ),
        }
    }

    /// The last of a chain of insertions does them all.
    pub(super) fn insertions(&mut self, last: Value) -> Operand {
        let (ty, mut vector) = (self.ty(last), last);
        let mut scalars = SmallVec::<[Option<Value>; 16]>::from_elem(None, ty.lanes);
        while let (None, Some((&Op::Insert { lane }, &[earlier, scalar]))) =
            (self.known(vector).temp, self.definition(vector))
        {
            scalars[lane].get_or_insert(scalar);
            vector = earlier;
        }
        let (count, width) = (SEGMENT / ty.scalar.bytes(), widths(ty)[0]);
        if let Some((Op::Splat, &[rest])) = self.definition(vector)
            && 2 * scalars.iter().flatten().count() >= ty.lanes
        {
            let segment = |scalars: &[Option<Value>]| {
                let first = self.in_vector(scalars[0].unwrap_or(rest));
                (1..scalars.len())
                    .fold(first, |so_far, lane| self.insert(so_far, lane, scalars[lane].unwrap_or(rest)))
            };
            let segments = SmallVec::<[_; 4]>::from_iter(scalars.chunks(count).map(segment));
            return self.concatenated(&segments);
        }
        let mut so_far = self.get(vector);
        for (lane, scalar) in
            scalars.into_iter().enumerate().filter_map(|(lane, scalar)| Some((lane, scalar?)))
        {
            so_far = if width == SEGMENT {
                self.insert(so_far, lane, scalar)
            } else {
                let everywhere =
                    if lane == 0 { self.in_vector(scalar).sized(width) } else { self.splat(scalar, ty) };
                let picks = (0..ty.lanes).map(|at| Some(if at == lane { ty.lanes + at } else { at }));
                self.merge(
                    [so_far, everywhere],
                    &Pattern::new(ty.scalar.bytes(), width, picks, ty.scalar.is_float()),
                )
            };
        }
        so_far
    }

    /// Replaces a lane of one segment.
    fn insert(&mut self, vector: Operand, lane: usize, scalar: Value) -> Operand {
        let (kind, x) = (self.ty(scalar).scalar, self.get(scalar));
        let instruction = match (kind, lane) {
            (Scalar::F32, _) => op(Vinsertps).with(16 * lane as i64),
            (Scalar::F64, 0) => op(Vmovsd),
            (Scalar::F64, _) => op(Vmovlhps),
            _ => op(by_size(kind, [Vpinsrb, Vpinsrw, Vpinsrd, Vpinsrq])).with(lane as i64),
        };
        self.alike(instruction, &[vector, x])
    }
}
