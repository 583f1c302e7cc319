//! Moves lanes between legal vectors, taking each from where it was first made.

use smallvec::SmallVec;

use super::simplify::inverted;
use crate::{ANY_LANE, Op, V};

/// A lane of a vector, or any value at all.
pub(super) type Wanted<'b> = Option<(V<'b>, usize)>;

/// The scalar that is in every lane.
pub(super) fn repeated(vector: V<'_>) -> Option<V<'_>> {
    let constant = vector.known_bits().map(|bits| vector.builder().bits(vector.scalar(), bits));
    constant.or_else(|| vector.made_by(&Op::Splat).map(|[scalar]| scalar))
}

/// The lane that a shuffle or an insertion took this one from.
fn source(vector: V<'_>, lane: usize) -> Wanted<'_> {
    vector.definition(|op, x| match *op {
        Op::Shuffle(ref picks) if picks[lane] != ANY_LANE => {
            let (pick, count) = (picks[lane] as usize, x[0].lanes());
            Some((x[pick / count], pick % count))
        }
        Op::Insert { lane: replaced } if replaced != lane => Some((x[0], lane)),
        _ => None,
    })
}

fn origin(vector: V<'_>, lane: usize) -> (V<'_>, usize) {
    std::iter::successors(Some((vector, lane)), |&(vector, lane)| source(vector, lane))
        .last()
        .expect("there is one")
}

/// The lane's value, if that is at hand as a scalar.
fn scalar_at(vector: V<'_>, lane: usize) -> Option<V<'_>> {
    let constant = || Some(vector.builder().bits(vector.scalar(), vector.constant()?[lane]));
    let inserted = || vector.made_by(&Op::Insert { lane }).map(|[_, scalar]| scalar);
    repeated(vector).or_else(constant).or_else(inserted)
}

pub(super) fn extract(vector: V<'_>, lane: usize) -> V<'_> {
    let (vector, lane) = origin(vector, lane);
    scalar_at(vector, lane).unwrap_or_else(|| vector.lane(lane))
}

pub(super) fn splat(scalar: V<'_>, lanes: usize) -> V<'_> {
    let extracted =
        scalar.definition(|op, x| if let Op::Extract { lane } = *op { Some((x[0], lane)) } else { None });
    match extracted {
        Some(_) if lanes > 1 => shuffle(&vec![extracted; lanes]),
        _ => scalar.splat(lanes),
    }
}

fn sources<'b>(wanted: &[Wanted<'b>]) -> SmallVec<[V<'b>; 4]> {
    let mut sources = SmallVec::<[V<'b>; 4]>::new();
    for &(vector, _) in wanted.iter().flatten() {
        if !sources.iter().any(|source| source.is(vector)) {
            sources.push(vector);
        }
    }
    sources
}

/// A vector of the wanted lanes, of which there is a power of two. One at least must matter.
pub(super) fn gather<'b>(wanted: &[Wanted<'b>]) -> V<'b> {
    let first = wanted.iter().flatten().next().expect("a lane is wanted").0;
    if first.lanes() == wanted.len() && is_in_place(wanted, first) {
        return first;
    }
    let origins = Vec::from_iter(wanted.iter().map(|each| each.map(|(vector, lane)| origin(vector, lane))));
    let mut scalars = origins.iter().flatten().map(|&(vector, lane)| scalar_at(vector, lane));
    if let Some(Some(scalar)) = scalars.next()
        && scalars.all(|other| other.is_some_and(|other| other.is(scalar)))
    {
        return scalar.splat(wanted.len());
    }
    let bits = |each: &Wanted<'b>| each.map_or(Some(0), |(vector, lane)| Some(vector.constant()?[lane]));
    if let Some(constant) = origins.iter().map(bits).collect::<Option<Vec<_>>>() {
        return first.builder().constant_lanes(first.scalar(), constant);
    }
    // It takes the lanes from as far back as it can without needing more vectors.
    let nearer = || {
        Vec::from_iter(
            wanted
                .iter()
                .map(|each| each.map(|(vector, lane)| source(vector, lane).unwrap_or((vector, lane)))),
        )
    };
    let is_no_worse = |other: &Vec<Wanted<'b>>| sources(other).len() <= sources(wanted).len();
    combine(
        Some(origins)
            .filter(is_no_worse)
            .or_else(|| Some(nearer()).filter(is_no_worse))
            .as_deref()
            .unwrap_or(wanted),
    )
}

/// Gathers from any number of vectors, two at a time.
fn combine<'b>(wanted: &[Wanted<'b>]) -> V<'b> {
    let (sources, count) = (sources(wanted), wanted.len());
    if sources.len() <= 2 {
        return shuffle(wanted);
    }
    let (low, high) = wanted.split_at(count / 2);
    if sources.iter().all(|source| source.lanes() < count)
        && [low, high].iter().all(|half| half.iter().any(Option::is_some))
    {
        let halves = [combine(low), combine(high)];
        let place =
            |(lane, each): (usize, &Wanted<'b>)| each.map(|_| (halves[lane / low.len()], lane % low.len()));
        return shuffle(&Vec::from_iter(wanted.iter().enumerate().map(place)));
    }
    // If the sources' lanes are wanted from different places, blends can put them all in one vector.
    let mut together = vec![None; sources[0].lanes()];
    let finds_room = |&(vector, lane): &(V<'b>, usize)| {
        vector.lanes() == together.len() && together[lane].get_or_insert((vector, lane)).0.is(vector)
    };
    if wanted.iter().flatten().all(finds_room)
        && wanted.iter().enumerate().any(|(at, each)| each.is_some_and(|(_, lane)| lane != at))
    {
        let together = combine(&together);
        return shuffle(&Vec::from_iter(wanted.iter().map(|each| each.map(|(_, lane)| (together, lane)))));
    }
    let is_early = |each: &Wanted<'b>| {
        each.is_some_and(|(vector, _)| {
            sources[..sources.len().div_ceil(2)].iter().any(|source| source.is(vector))
        })
    };
    let groups = [false, true].map(|early| {
        combine(&Vec::from_iter(wanted.iter().map(|each| each.filter(|_| is_early(each) == early))))
    });
    let place =
        |(lane, each): (usize, &Wanted<'b>)| each.map(|_| (groups[usize::from(is_early(each))], lane));
    shuffle(&Vec::from_iter(wanted.iter().enumerate().map(place)))
}

fn is_in_place<'b>(wanted: &[Wanted<'b>], source: V<'b>) -> bool {
    wanted
        .iter()
        .enumerate()
        .all(|(at, each)| each.is_none_or(|(vector, lane)| vector.is(source) && lane == at))
}

/// Gathers from one vector or two.
fn shuffle<'b>(wanted: &[Wanted<'b>]) -> V<'b> {
    let sources = sources(wanted);
    let (a, b) = (sources[0], sources[sources.len() - 1]);
    if a.lanes() == wanted.len() && is_in_place(wanted, a) {
        return a;
    }
    // An inversion goes last, where a select absorbs it.
    if let (Some(first), Some(second)) = (inverted(a), inverted(b)) {
        let opposite = |(vector, lane): (V<'b>, usize)| (if vector.is(a) { first } else { second }, lane);
        return !shuffle(&Vec::from_iter(wanted.iter().map(|each| each.map(opposite))));
    }
    // Short vectors are interleaved 16 bytes at a time, of which a transposition wants both halves.
    let (length, start) = (wanted.len(), wanted[0].map_or(0, |(_, lane)| lane));
    let interleaved = |lane: usize| Some(([a, b][lane % 2], lane / 2));
    let is_same = |x: Wanted<'b>, y: Wanted<'b>| x.zip(y).is_some_and(|(x, y)| x.0.is(y.0) && x.1 == y.1);
    if !a.is(b)
        && a.ty() == b.ty()
        && length * a.scalar().bytes() == 8
        && (4..=a.lanes()).contains(&length)
        && start % (length / 2) == 0
        && (0..length).all(|lane| is_same(wanted[lane], interleaved(2 * start + lane)))
    {
        let first = start / length * 2 * length;
        let both = shuffle(&Vec::from_iter((first..first + 2 * length).map(interleaved)));
        return shuffle(&Vec::from_iter((0..length).map(|lane| Some((both, 2 * start - first + lane)))));
    }
    let count = a.lanes().max(b.lanes());
    let widened = |narrow: V<'b>| match narrow.lanes() {
        lanes if lanes == count => narrow,
        lanes => shuffle(&Vec::from_iter((0..count).map(|lane| (lane < lanes).then_some((narrow, lane))))),
    };
    let pick = |each: &Wanted<'b>| {
        each.map_or(ANY_LANE, |(vector, lane)| (if vector.is(a) { lane } else { count + lane }) as u32)
    };
    let op = Op::Shuffle(wanted.iter().map(pick).collect());
    a.builder().pure(op, &[widened(a), widened(b)], a.scalar().lanes(wanted.len()))
}
