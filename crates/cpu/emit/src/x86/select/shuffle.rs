//! Shuffles of one register or two. Each function tries single instructions first, the cheapest first.

use iced_x86::Mnemonic::{self, *};
use smallvec::SmallVec;
use wootz_vir::{Binary, Scalar};

use super::pattern::{Pattern, SEGMENT};
use super::{Operand, Selector, by_size};
use crate::instruction::{Class, Kind};
use crate::x86::opcode::{mirrored, on_registers, op};

/// The index by which a shuffle of bytes makes a zero.
const ZERO: u64 = 0x80;

fn integer(bytes: usize) -> Scalar {
    [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][bytes.ilog2() as usize]
}

/// Of those for integers and for floats, the one for the pattern's kind.
fn by_kind(pattern: &Pattern, mnemonics: [Mnemonic; 2]) -> Mnemonic {
    mnemonics[usize::from(pattern.is_float)]
}

impl Selector<'_> {
    pub(super) fn segment(&mut self, x: Operand, number: usize) -> Operand {
        if number == 0 {
            return x.sized(SEGMENT);
        }
        self.shared(
            op(self.by_level([Vextractf128, Vextractf32x4])).with(number as i64),
            Class::Vector,
            SEGMENT,
            &[x],
        )
    }

    /// One, two or four segments, or two halves of a register, end to end.
    pub(super) fn concatenated(&mut self, parts: &[Operand]) -> Operand {
        if let [part] = *parts {
            return part;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.concatenated(low), self.concatenated(high));
        let insert =
            if high.bytes() == SEGMENT { self.by_level([Vinsertf128, Vinsertf32x4]) } else { Vinsertf64x4 };
        self.alike(op(insert).with(1), &[low.sized(2 * high.bytes()), high])
    }

    /// The first lane, of `size` bytes, in all of `width`.
    pub(super) fn broadcast(&mut self, x: Operand, size: usize, width: usize) -> Operand {
        let doubles = if width == SEGMENT { Vmovddup } else { Vbroadcastsd };
        let mnemonic = by_size(integer(size), [Vpbroadcastb, Vpbroadcastw, Vbroadcastss, doubles]);
        self.sized(op(mnemonic).of_kind(Kind::Splat), Class::Vector, width, &[x.sized(SEGMENT)])
    }

    fn indices(&mut self, pattern: &Pattern) -> Operand {
        self.lanes(integer(pattern.size), pattern.width(), pattern.indices())
    }

    /// The shuffle on registers of half the width, if only the result's low half matters and it comes from two halves.
    fn halved(&mut self, sources: [Operand; 2], pattern: &Pattern) -> Option<Operand> {
        let (count, width) = (pattern.lanes() / 2, pattern.width() / 2);
        let mut halves =
            SmallVec::<[usize; 4]>::from_iter(pattern.wanted().map(|(_, pick)| pick / count.max(1)));
        halves.sort();
        halves.dedup();
        // One instruction is better than two that take one source apart and put it together again.
        let is_one_source = halves.len() == 2 && halves[0] / 2 == halves[1] / 2;
        if width < SEGMENT
            || halves.len() > 2
            || is_one_source
            || pattern.wanted().any(|(lane, _)| lane >= count)
        {
            return None;
        }
        let mut half = |number: usize| match (sources[number / 2], number % 2) {
            (source, 0) => source.sized(width),
            (source, _) if width == SEGMENT => self.segment(source, 1),
            (source, _) => self.sized(op(Vextractf64x4).with(1), Class::Vector, width, &[source]),
        };
        let first = half(halves[0]);
        let second = halves.get(1).map_or(first, |&number| half(number));
        let narrow =
            pattern.map(width, |_, pick| Some(pick % count + usize::from(pick / count != halves[0]) * count));
        Some(self.merge([first, second], &narrow).sized(2 * width))
    }

    pub(super) fn permute(&mut self, x: Operand, pattern: &Pattern) -> Operand {
        let (size, width) = (pattern.size, pattern.width());
        if pattern.is(|lane| lane) {
            return x;
        }
        if let Some(narrow) = self.halved([x, x], pattern) {
            return narrow;
        }
        if size == SEGMENT {
            return match pattern.is(|_| 0) && width == 2 * SEGMENT {
                true => self.concatenated(&[x.sized(SEGMENT); 2]),
                false => {
                    self.merge_segments([x, x], pattern).expect("any segment of one source can go anywhere")
                }
            };
        }
        if size == 8 && pattern.is_float && pattern.stays_in_segments() {
            return self.shared(
                op(Vpermilpd).with(pattern.fields(1, |pick| pick) as i64),
                Class::Vector,
                width,
                &[x],
            );
        }
        if let Some(each) = pattern.of_each_segment().filter(|_| size >= 4) {
            let order = each.in_lanes_of(4).fields(2, |pick| pick);
            return self.shared(
                op(by_kind(pattern, [Vpshufd, Vpermilps])).with(order as i64),
                Class::Vector,
                width,
                &[x],
            );
        }
        if pattern.is(|_| 0) {
            return self.broadcast(x, size, width);
        }
        if pattern.stays_in_segments() {
            return self.shuffle_bytes(x, &pattern.in_lanes_of(1));
        }
        let mnemonic = match size {
            8 if width == 2 * SEGMENT => {
                return self.alike(
                    op(by_kind(pattern, [Vpermq, Vpermpd])).with(pattern.fields(2, |pick| pick) as i64),
                    &[x],
                );
            }
            8 => by_kind(pattern, [Vpermq, Vpermpd]),
            4 => by_kind(pattern, [Vpermd, Vpermps]),
            2 if self.x86.has_avx512() => Vpermw,
            _ => return self.permute_bytes(x, &pattern.in_lanes_of(1)),
        };
        let indices = self.indices(pattern);
        self.simple(mnemonic, &[indices, x])
    }

    /// Each byte comes from its own segment. Those that do not matter become zero.
    fn shuffle_bytes(&mut self, x: Operand, bytes: &Pattern) -> Operand {
        let indices =
            bytes.picks.iter().map(|pick| pick.map_or(ZERO, |pick| u64::from(pick) % SEGMENT as u64));
        let indices = self.lanes(Scalar::I8, bytes.width(), indices);
        self.simple(Vpshufb, &[x, indices])
    }

    /// No instruction moves bytes between segments.
    fn permute_bytes(&mut self, x: Operand, bytes: &Pattern) -> Operand {
        let (width, segments) = (bytes.width(), bytes.width() / SEGMENT);
        if let Some((gathered, words)) = by_way_of_words(bytes) {
            let gathered = self.shuffle_bytes(x, &gathered);
            return self.permute(gathered, &words);
        }
        // Each rotation of the segments brings some bytes to where they are wanted.
        let mut brought = SmallVec::<[_; 4]>::new();
        for turn in 0..segments {
            let source = |segment: usize| (segment + turn) % segments;
            let mut own = bytes.clone();
            for (byte, pick) in own.picks.iter_mut().enumerate() {
                *pick = pick.filter(|&pick| usize::from(pick) / SEGMENT == source(byte / SEGMENT));
            }
            if own.wanted().next().is_some() {
                let rotated = self.permute(
                    x,
                    &Pattern::new(SEGMENT, width, (0..segments).map(|segment| Some(source(segment))), false),
                );
                brought.push(self.shuffle_bytes(rotated, &own));
            }
        }
        brought
            .into_iter()
            .reduce(|a, b| self.on_lanes(Binary::Or, Scalar::I8, [a, b], None))
            .expect("a byte is wanted")
    }

    pub(super) fn merge(&mut self, [a, b]: [Operand; 2], pattern: &Pattern) -> Operand {
        let (lanes, width) = (pattern.lanes(), pattern.width());
        let from =
            |source: usize| pattern.map(width, |_, pick| (pick / lanes == source).then_some(pick % lanes));
        match [0, 1].map(|source| pattern.wanted().any(|(_, pick)| pick / lanes == source)) {
            [_, false] => return self.permute(a, pattern),
            [false, _] => return self.permute(b, &from(1)),
            _ => {}
        }
        let is_blend = pattern.wanted().all(|(lane, pick)| pick % lanes == lane);
        // AVX-512 blends only under a mask, which takes a register of its own.
        let single = self
            .halved([a, b], pattern)
            .or_else(|| (is_blend && !self.x86.has_avx512()).then(|| self.blend([a, b], pattern)));
        let single = single
            .or_else(|| self.merge_at_once([a, b], pattern))
            .or_else(|| self.merge_at_once([b, a], &pattern.mirrored()));
        if let Some(merged) = single.or_else(|| is_blend.then(|| self.blend([a, b], pattern))) {
            return merged;
        }
        if self.x86.has_avx512() && pattern.size > 1 {
            let pattern = pattern.in_lanes_of(pattern.size.min(8));
            let (indices, mnemonic) = (
                self.indices(&pattern),
                by_size(integer(pattern.size), [INVALID, Vpermt2w, Vpermt2ps, Vpermt2pd]),
            );
            return self.alike(op(mnemonic).tied(), &[a, indices, b]);
        }
        if let Some(merged) =
            self.merge_and_move_pairs([a, b], pattern).or_else(|| self.merge_each_segment([a, b], pattern))
        {
            return merged;
        }
        if let Some(merged) = self.merge_words_and_permute([a, b], pattern) {
            return merged;
        }
        // If the sources' lanes are wanted from different places, one register can hold them all.
        let mut together = SmallVec::<[Option<usize>; 64]>::from_elem(None, lanes);
        if pattern.wanted().all(|(_, pick)| *together[pick % lanes].get_or_insert(pick) == pick) {
            let together = self
                .blend([a, b], &Pattern::new(pattern.size, width, together.into_iter(), pattern.is_float));
            return self.permute(together, &pattern.map(width, |_, pick| Some(pick % lanes)));
        }
        let placed = [self.permute(a, &from(0)), self.permute(b, &from(1))];
        self.blend(placed, &pattern.map(width, |lane, pick| Some(pick / lanes * lanes + lane)))
    }

    /// Takes a pair of lanes from each segment of each source, and then puts the pairs in place. So go every other lane.
    fn merge_and_move_pairs(&mut self, sources: [Operand; 2], pattern: &Pattern) -> Option<Operand> {
        let (lanes, width) = (pattern.lanes(), pattern.width());
        (pattern.size == 4 && width > SEGMENT).then_some(())?;
        let (mut merged, mut pairs) = (vec![None; lanes], vec![None; lanes / 2]);
        for (lane, pick) in pattern.wanted() {
            let pair = pick % lanes / 4 * 2 + pick / lanes;
            (*pairs[lane / 2].get_or_insert(pair) == pair
                && *merged[2 * pair + lane % 2].get_or_insert(pick) == pick)
                .then_some(())?;
        }
        let merged =
            self.merge_at_once(sources, &Pattern::new(4, width, merged.into_iter(), pattern.is_float))?;
        Some(self.permute(merged, &Pattern::new(8, width, pairs.into_iter(), pattern.is_float)))
    }

    /// Brings together two words from each source's segment, if those hold all that is wanted, and then sorts that out.
    fn merge_words_and_permute(&mut self, sources: [Operand; 2], pattern: &Pattern) -> Option<Operand> {
        let each = pattern.of_each_segment().filter(|each| each.size <= 4)?;
        let (width, count, per_word) = (pattern.width(), each.lanes(), 4 / each.size);
        // Words are numbered through one segment of each source.
        let wanted = each.wanted().fold(0u8, |words, (_, pick)| words | 1 << (pick / per_word));
        let mut words = [None; 4];
        for (source, slots) in words.chunks_mut(2).enumerate() {
            let mut own = (4 * source..4 * source + 4).filter(|word| wanted >> word & 1 == 1);
            slots.fill_with(|| own.next());
            own.next().is_none().then_some(())?;
        }
        let picks =
            (0..width / 4).map(|at| words[at % 4].map(|word| word / 4 * (width / 4) + at / 4 * 4 + word % 4));
        let merged = self.merge_at_once(sources, &Pattern::new(4, width, picks, pattern.is_float))?;
        let sorted = pattern.map(width, |lane, _| {
            let pick = usize::from(each.picks[lane % count]?);
            let slot = words.iter().position(|&word| word == Some(pick / per_word))?;
            Some(lane / count * count + slot * per_word + pick % per_word)
        });
        Some(self.permute(merged, &sorted))
    }

    /// Makes each of the result's two segments where its lanes are, and then joins them. So go two vectors interleaved.
    fn merge_each_segment(&mut self, sources: [Operand; 2], pattern: &Pattern) -> Option<Operand> {
        let (lanes, count, width) = (pattern.lanes(), pattern.segment_lanes(), pattern.width());
        (width == 2 * SEGMENT).then_some(())?;
        let mut make = |half: usize| {
            let picks = &pattern.picks[half * count..][..count];
            let mut segments = picks.iter().flatten().map(|&pick| usize::from(pick) % lanes / count);
            let segment = segments.next().filter(|&first| segments.all(|other| other == first))?;
            let everywhere = (0..lanes)
                .map(|lane| Some(usize::from(picks[lane % count]?) - segment * count + lane / count * count));
            let everywhere = Pattern::new(pattern.size, width, everywhere, pattern.is_float);
            let merged = self
                .merge_at_once(sources, &everywhere)
                .or_else(|| self.merge_at_once([sources[1], sources[0]], &everywhere.mirrored()));
            Some((merged?, Some(2 * half + segment)))
        };
        let [(low, first), (high, second)] = [make(0)?, make(1)?];
        Some(
            self.merge(
                [low, high],
                &Pattern::new(SEGMENT, width, [first, second].into_iter(), pattern.is_float),
            ),
        )
    }

    /// Each lane stays in its place.
    fn blend(&mut self, sources: [Operand; 2], pattern: &Pattern) -> Operand {
        let pattern = pattern.in_lanes_of(pattern.size.min(if self.x86.has_avx512() { 8 } else { 4 }));
        let choices = |pattern: &Pattern| pattern.fields(1, |pick| pick / pattern.lanes());
        if self.x86.has_avx512() {
            let blend = by_size(integer(pattern.size), [Vpblendmb, Vpblendmw, Vblendmps, Vblendmpd]);
            let mask = self.mask_bits(choices(&pattern));
            return self.alike(op(blend).under(mask), &sources);
        }
        let (mnemonic, choices) = match (pattern.size, pattern.of_each_segment()) {
            (4, _) => (by_kind(&pattern, [Vpblendd, Vblendps]), choices(&pattern)),
            (2, Some(each)) => (Vpblendw, choices(&each)),
            _ => {
                let is_second = pattern.indices().map(|pick| (pick / pattern.lanes() as u64).wrapping_neg());
                let mask = self.lanes(integer(pattern.size), pattern.width(), is_second);
                return self.simple(Vpblendvb, &[sources[0], sources[1], mask]);
            }
        };
        self.alike(mirrored(mnemonic, [choices as u8, !choices as u8]), &sources)
    }

    /// By one instruction that has the sources in this order.
    fn merge_at_once(&mut self, [a, b]: [Operand; 2], pattern: &Pattern) -> Option<Operand> {
        let (size, lanes) = (pattern.size, pattern.lanes());
        if size == SEGMENT {
            return self.merge_segments([a, b], pattern);
        }
        let each = pattern.of_each_segment();
        if let Some(each) = &each {
            let count = each.lanes();
            let integers = [
                [Vpunpcklbw, Vpunpcklwd, Vpunpckldq, Vpunpcklqdq],
                [Vpunpckhbw, Vpunpckhwd, Vpunpckhdq, Vpunpckhqdq],
            ];
            let floats = [[INVALID, INVALID, Vunpcklps, Vunpcklpd], [INVALID, INVALID, Vunpckhps, Vunpckhpd]];
            if let Some(half) =
                (0..2).find(|half| each.is(|lane| (half * count + lane) / 2 + lane % 2 * count))
            {
                let mnemonic = by_size(integer(size), if pattern.is_float { floats } else { integers }[half]);
                return Some(self.shared(op(mnemonic), Class::Vector, pattern.width(), &[a, b]));
            }
        }
        if size == 8
            && pattern.stays_in_segments()
            && pattern.wanted().all(|(lane, pick)| pick / lanes == lane % 2)
        {
            return Some(self.alike(op(Vshufpd).with(pattern.fields(1, |pick| pick) as i64), &[a, b]));
        }
        let each = each?;
        if size == 4 && each.wanted().all(|(lane, pick)| pick / 4 == lane / 2) {
            return Some(self.alike(op(Vshufps).with(each.fields(2, |pick| pick) as i64), &[a, b]));
        }
        if let (4, 4, &[(lane, pick @ 4..)]) =
            (size, lanes, &Vec::from_iter(each.wanted().filter(|(lane, pick)| lane != pick))[..])
        {
            return Some(
                self.alike(on_registers(Vinsertps).with((64 * (pick - 4) + 16 * lane) as i64), &[a, b]),
            );
        }
        let turn = (1..each.lanes()).find(|turn| each.is(|lane| lane + turn))?;
        Some(self.alike(op(Vpalignr).with((turn * size) as i64), &[b, a]))
    }

    /// The low half of the result must come from the first source, and the high half from the second.
    fn merge_segments(&mut self, [a, b]: [Operand; 2], pattern: &Pattern) -> Option<Operand> {
        let (count, half) = (pattern.lanes(), pattern.lanes() / 2);
        if a != b && pattern.wanted().any(|(lane, pick)| pick / count != lane / half) {
            return None;
        }
        Some(match self.x86.has_avx512() {
            _ if pattern.wanted().all(|(lane, pick)| pick % count == lane % half) => {
                self.concatenated(&[a, b].map(|source| source.sized(pattern.width() / 2)))
            }
            true => self.alike(op(Vshuff64x2).with(pattern.fields(half, |pick| pick) as i64), &[a, b]),
            false => {
                self.alike(op(Vperm2f128).with((pattern.fields(4, |pick| pick % 2) | 0x20) as i64), &[a, b])
            }
        })
    }
}

/// A shuffle within segments that makes up each of the result's words, and one of words that puts those in place.
fn by_way_of_words(bytes: &Pattern) -> Option<(Pattern, Pattern)> {
    let mut gathered = Pattern { picks: SmallVec::from_elem(None, bytes.lanes()), ..*bytes };
    let (mut filled, mut words) = ([0; 4], SmallVec::<[Option<usize>; 16]>::new());
    for word in bytes.picks.chunks(4) {
        let mut segments = word.iter().flatten().map(|&pick| usize::from(pick) / SEGMENT);
        let Some(segment) = segments.next() else {
            words.push(None);
            continue;
        };
        let place = 4 * segment + filled[segment];
        filled[segment] += 1;
        if filled[segment] > 4 || segments.any(|other| other != segment) {
            return None;
        }
        gathered.picks[4 * place..][..4].copy_from_slice(word);
        words.push(Some(place));
    }
    Some((gathered, Pattern::new(4, bytes.width(), words.into_iter(), false)))
}
