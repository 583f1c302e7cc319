//! Assembles a vector from lanes of others, in few shuffles.

use wootz_vir::V;

/// One element, where it happens to be.
#[derive(Clone, Copy)]
pub struct Lane<'b> {
    pub vector: V<'b>,
    pub lane: usize,
}

/// A vector of `width` lanes that begins with `wanted`. The rest are arbitrary.
pub fn assemble<'b>(wanted: &[Lane<'b>], width: usize) -> V<'b> {
    let mut sources: Vec<V<'b>> = Vec::new();
    for lane in wanted {
        if !sources.iter().any(|source| source.is(lane.vector)) {
            sources.push(lane.vector);
        }
    }
    sources.sort_by_key(|source| source.lanes() == 1);
    let lane_of =
        |source: V<'b>, at: usize| wanted.get(at).filter(|lane| lane.vector.is(source)).map(|lane| lane.lane);

    // Lanes that do not matter stay where they are, or repeat the first if that makes a broadcast.
    let repeats_one = wanted.len() > 1
        && wanted.iter().all(|lane| lane.vector.is(sources[0]) && lane.lane == wanted[0].lane);
    let pick = |first: V<'b>, second: V<'b>| {
        if first.lanes() == 1 {
            return first.splat(width);
        }
        let idle = |at: usize| if repeats_one { wanted[0].lane } else { at % first.lanes() };
        let lane = |at| {
            lane_of(first, at).or(lane_of(second, at).map(|lane| lane + first.lanes())).unwrap_or(idle(at))
        };
        first.shuffle(second, (0..width).map(lane))
    };

    let mut result: Option<V<'b>> = None;
    let mut rest = &sources[..];
    while let [first, ..] = *rest {
        let taken = if rest.get(1).is_some_and(|second| second.ty() == first.ty() && first.lanes() > 1) {
            2
        } else {
            1
        };
        let second = rest[taken - 1];
        let supplies = |at: usize| lane_of(first, at).or(lane_of(second, at)).is_some();
        result = Some(match result {
            None => pick(first, second),
            Some(so_far) if first.lanes() == 1 => {
                (0..width).filter(|&at| supplies(at)).fold(so_far, |v, at| v.with_lane(at, first))
            }
            Some(so_far) => so_far.shuffle(
                pick(first, second),
                (0..width).map(|at| if supplies(at) { width + at } else { at }),
            ),
        });
        rest = &rest[taken..];
    }
    result.expect("at least one lane is wanted")
}
