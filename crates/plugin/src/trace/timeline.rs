//! Draws what was recorded: a line for each device's thread, on which a run holds scopes, and those hold kernels.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use rustc_hash::FxHashMap;
use wootz_artifact::KernelInfo;
use wootz_runtime::ticks_to_duration;

use super::Activity;
use super::xspace::{Event, Kind, Line, Plane, Space, Stat};

/// XLA merges planes of this name, so our lines stand beside those of Python's threads.
const HOST_PLANE: &str = "/host:CPU";
/// Far from the ids of threads, which name the host's own lines. Viewers keep 32 bits.
const FIRST_LINE: i64 = 0x7700_0000;

pub fn of(activities: &[Activity]) -> Space {
    let Some(origin) = activities.iter().map(|activity| activity.began).min() else {
        return Space::default();
    };
    let timestamp_ns = origin.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
    let (mut names, mut lines) = (Names::default(), FxHashMap::<_, Line>::default());
    for activity in activities {
        let id = FIRST_LINE + lines.len() as i64;
        let line = lines.entry((activity.device, activity.thread)).or_insert_with(|| Line {
            id,
            name: format!("Wootz, device {}", activity.device),
            timestamp_ns,
            events: Vec::new(),
        });
        names.draw(activity, activity.began.duration_since(origin).unwrap_or_default(), &mut line.events);
    }
    let plane = Plane {
        name: HOST_PLANE.into(),
        lines: lines.into_values().collect(),
        event_kinds: names.events.into_kinds(),
        stat_kinds: names.stats.into_kinds(),
    };
    Space { planes: vec![plane] }
}

/// Gives each text a number, from 1.
#[derive(Default)]
struct Numbering(FxHashMap<String, i64>);

impl Numbering {
    fn of(&mut self, text: &str) -> i64 {
        let next = self.0.len() as i64 + 1;
        self.0.get(text).copied().unwrap_or_else(|| *self.0.entry(text.into()).or_insert(next))
    }

    fn into_kinds(self) -> BTreeMap<i64, Kind> {
        self.0.into_iter().map(|(name, id)| (id, Kind { id, name })).collect()
    }
}

#[derive(Default)]
struct Names {
    events: Numbering,
    stats: Numbering,
}

/// What all the calls of a kernel show.
struct Label {
    scopes: Vec<i64>,
    kind: i64,
    stats: Vec<Stat>,
}

impl Names {
    fn stat(&mut self, name: &str, text: &str) -> Stat {
        Stat { kind: self.stats.of(name), text: Some(self.stats.of(text) as u64) }
    }

    fn label(&mut self, kernel: &KernelInfo) -> Label {
        let mut stats =
            Vec::from_iter(kernel.location.iter().map(|place| self.stat("source", &place.to_string())));
        let scope = kernel.location.as_ref().and_then(|place| place.scope.as_deref());
        stats.extend(scope.map(|scope| self.stat("scope", scope)));
        // The first name is the program's, and the last is the op's.
        let mut around = scope.unwrap_or_default().split('/');
        around.next_back();
        let scopes = around.skip(1).map(|name| self.events.of(name)).collect();
        Label { scopes, kind: self.events.of(&kernel.name), stats }
    }

    fn draw(&mut self, activity: &Activity, began: Duration, events: &mut Vec<Event>) {
        let [first, last] = activity.ticks;
        let picoseconds = |tick: u64| {
            ((began + ticks_to_duration(tick.saturating_sub(first))).as_nanos() as i64).saturating_mul(1000)
        };
        let event =
            |kind, start, end, stats| Event { kind, offset_ps: Some(start), duration_ps: end - start, stats };
        let note = activity.may_lack_spans.then(|| self.stat("note", "later calls of kernels are left out"));
        let kind = self.events.of(&activity.subject.name);
        events.push(event(kind, picoseconds(first), picoseconds(last), Vec::from_iter(note)));

        let mut labels = FxHashMap::default();
        // The events of the scopes that the last kernel was in.
        let mut open = Vec::<usize>::new();
        for span in &activity.spans {
            let Some(kernel) = activity.subject.kernels.get(span.kernel as usize) else { continue };
            let label = labels.entry(span.kernel).or_insert_with(|| self.label(kernel));
            let (start, end) = (picoseconds(span.start), picoseconds(span.end));
            let shared =
                open.iter().zip(&label.scopes).take_while(|&(&at, &kind)| events[at].kind == kind).count();
            open.truncate(shared);
            for &at in &open {
                events[at].duration_ps = end - events[at].offset_ps.unwrap_or_default();
            }
            for &scope in &label.scopes[shared..] {
                open.push(events.len());
                events.push(event(scope, start, end, Vec::new()));
            }
            events.push(event(label.kind, start, end, label.stats.clone()));
        }
    }
}
