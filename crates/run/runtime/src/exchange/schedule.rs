//! What each exchange of a program copies, as one process sees it.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use super::{Float, Wire};
use crate::HostCallSizes;

/// One device copies all that a meeting moves if it is less than this, which spares a second meeting.
const COPIED_BY_ONE_BYTES: usize = 32 << 10;

/// Part of one device's operand, which becomes part of another's result at the same position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    pub operand: usize,
    /// Ranks.
    pub from: usize,
    pub to: usize,
    pub source_offset: usize,
    pub target_offset: usize,
    pub bytes: usize,
}

/// An exchange. Its transfers do not overlap, and whatever none reaches is zero.
pub struct Traffic {
    pub sizes: HostCallSizes,
    pub transfers: Vec<Transfer>,
    /// For each operand, whether its result is the sum of what reaches it, in the order of the transfers. Each
    /// of those is as long as the result, and its `target_offset` means nothing.
    pub sums: Vec<Option<Float>>,
}

/// Where a program's devices are. Its processes are numbered from 0.
#[derive(Clone, Debug)]
pub struct Placement {
    /// By rank.
    pub processes: Vec<usize>,
    pub own_process: usize,
}

impl Placement {
    pub fn in_one_process(devices: usize) -> Self {
        Self { processes: vec![0; devices], own_process: 0 }
    }

    fn process_count(&self) -> usize {
        self.processes.iter().max().map_or(0, |last| last + 1)
    }
}

/// The buffer in which a seat keeps the terms that come from other processes.
pub(super) const INBOX: usize = usize::MAX;

/// Bytes of a buffer of this process. A seat is a position among its devices.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub seat: usize,
    /// A position among the exchange's operands and then its results, or else [`INBOX`].
    pub buffer: usize,
    pub offset: usize,
    pub bytes: usize,
}

/// What one device has to do at an exchange.
#[derive(Clone, Default)]
pub(super) struct Duty {
    pub meeting: usize,
    pub zeroed: Vec<Span>,
    /// Sources and targets.
    pub copies: Vec<(Span, Span)>,
    pub sums: Vec<Sum>,
    pub inbox_bytes: usize,
    pub is_done_by_last: bool,
}

#[derive(Clone)]
pub(super) struct Sum {
    pub float: Float,
    pub total: Span,
    pub terms: Vec<Span>,
}

impl Duty {
    fn sources(&self) -> impl Iterator<Item = &Span> {
        self.copies.iter().map(|(source, _)| source).chain(self.sums.iter().flat_map(|sum| &sum.terms))
    }

    /// Takes on a transfer, whose `source` is known if it is in this process. Gives where it is to land if not.
    fn add(&mut self, source: Option<Span>, target: Span, float: Option<Float>) -> Span {
        let Some(float) = float else {
            self.copies.extend(source.map(|source| (source, target)));
            return target;
        };
        let term = source.unwrap_or_else(|| {
            let offset = self.inbox_bytes.next_multiple_of(size_of::<f64>());
            self.inbox_bytes = offset + target.bytes;
            Span { buffer: INBOX, offset, ..target }
        });
        match self.sums.iter_mut().find(|sum| sum.total.buffer == target.buffer) {
            Some(sum) => sum.terms.push(term),
            None => self.sums.push(Sum { float, total: target, terms: vec![term] }),
        }
        term
    }
}

/// What this process sends to another and receives from it, each span with its offset in the message.
#[derive(Clone, Default)]
pub(super) struct Letters {
    pub sent: Vec<(Span, usize)>,
    pub received: Vec<(Span, usize)>,
}

pub(super) struct Crossing {
    /// By process.
    pub letters: Vec<Letters>,
    /// For each distance around the ring of processes, the longest message that goes so far.
    pub longest: Vec<usize>,
    /// For messages that no frame holds.
    pub bulk: OnceLock<Result<Box<dyn Wire>, String>>,
}

pub(super) struct Exchange {
    /// The same for exchanges that move the same bytes, in any process.
    pub fingerprint: u64,
    /// By seat.
    pub duties: Vec<Duty>,
    pub crossing: Option<Crossing>,
}

pub struct Schedule {
    /// By seat.
    pub(super) ranks: Vec<usize>,
    /// By the number of the host call, if it is one.
    pub(super) exchanges: Vec<Option<Exchange>>,
    /// The seats of each.
    pub(super) meetings: Vec<Vec<usize>>,
}

impl Schedule {
    /// `calls` has an item for each host call of the program.
    pub fn new(placement: &Placement, calls: impl IntoIterator<Item = Option<Traffic>>) -> Self {
        let devices = 0..placement.processes.len();
        let ranks =
            Vec::from_iter(devices.filter(|&rank| placement.processes[rank] == placement.own_process));
        let mut planner = ExchangePlanner { placement, ranks: &ranks, meetings: BTreeMap::new() };
        let exchanges =
            calls.into_iter().map(|call| call.map(|traffic| planner.exchange(&traffic))).collect();
        let mut meetings = Vec::from_iter(planner.meetings);
        meetings.sort_by_key(|&(_, number)| number);
        Self { exchanges, meetings: meetings.into_iter().map(|(seats, _)| seats).collect(), ranks }
    }

    /// The ranks of this process's devices, in the order of their seats.
    pub fn ranks(&self) -> &[usize] {
        &self.ranks
    }

    pub fn has_exchanges(&self) -> bool {
        self.exchanges.iter().any(Option::is_some)
    }

    pub fn crosses_processes(&self) -> bool {
        self.exchanges.iter().flatten().any(|exchange| exchange.crossing.is_some())
    }
}

struct ExchangePlanner<'a> {
    placement: &'a Placement,
    ranks: &'a [usize],
    meetings: BTreeMap<Vec<usize>, usize>,
}

impl ExchangePlanner<'_> {
    fn exchange(&mut self, traffic: &Traffic) -> Exchange {
        let Traffic { sizes, transfers, sums } = traffic;
        let mut hasher = DefaultHasher::new();
        (&sizes.operands, &sizes.results, transfers, sums).hash(&mut hasher);

        let mut duties = vec![Duty::default(); self.ranks.len()];
        let mut reached = vec![vec![0; sizes.results.len()]; self.ranks.len()];
        let mut post = Post::new(self.placement.process_count());
        for transfer in transfers {
            let (source, target) = self.spans(traffic, transfer);
            let landing = target.map(|target| {
                reached[target.seat][transfer.operand] += transfer.bytes;
                duties[target.seat].add(source, target, sums[transfer.operand])
            });
            let [sender, receiver] = [transfer.from, transfer.to].map(|rank| self.placement.processes[rank]);
            if sender != receiver {
                post.add(transfer, (sender, source), (receiver, landing));
            }
        }
        for (seat, (duty, reached)) in duties.iter_mut().zip(reached).enumerate() {
            let results = (sizes.operands.len()..).zip(&sizes.results).zip(reached);
            let short = results.filter(|&((_, &bytes), reached)| reached < bytes);
            duty.zeroed.extend(short.map(|((buffer, &bytes), _)| Span { seat, buffer, offset: 0, bytes }));
        }

        let crossing = (!post.lengths.is_empty()).then_some(post.crossing);
        // One thread speaks for the process, so all of its devices meet.
        let parties = if crossing.is_some() { vec![(0..duties.len()).collect()] } else { connected(&duties) };
        for seats in parties {
            let moved = seats.iter().flat_map(|&seat| duties[seat].sources()).map(|source| source.bytes);
            let is_done_by_last = moved.sum::<usize>() < COPIED_BY_ONE_BYTES;
            let next = self.meetings.len();
            let meeting = *self.meetings.entry(seats.clone()).or_insert(next);
            for seat in seats {
                (duties[seat].meeting, duties[seat].is_done_by_last) = (meeting, is_done_by_last);
            }
        }
        Exchange { fingerprint: hasher.finish(), duties, crossing }
    }

    /// Its source and its target, where they are in this process.
    fn spans(
        &self,
        Traffic { sizes, sums, .. }: &Traffic,
        transfer: &Transfer,
    ) -> (Option<Span>, Option<Span>) {
        let Transfer { operand, from, to, source_offset, target_offset, bytes } = *transfer;
        let target_offset = if sums[operand].is_some() { 0 } else { target_offset };
        assert!(
            source_offset + bytes <= sizes.operands[operand]
                && target_offset + bytes <= sizes.results[operand],
            "a transfer lies within its buffers"
        );
        let span = |rank, buffer, offset| {
            self.ranks.binary_search(&rank).ok().map(|seat| Span { seat, buffer, offset, bytes })
        };
        (span(from, operand, source_offset), span(to, sizes.operands.len() + operand, target_offset))
    }
}

/// Lays out the messages between processes, as each of them does.
struct Post {
    crossing: Crossing,
    /// By sender and receiver.
    lengths: HashMap<(usize, usize), usize>,
    /// By receiver and content, since bytes that several devices of a process want go once.
    offsets: HashMap<(usize, Transfer), usize>,
}

impl Post {
    fn new(processes: usize) -> Self {
        let (letters, longest) = (vec![Letters::default(); processes], vec![0; processes]);
        Self {
            crossing: Crossing { letters, longest, bulk: OnceLock::new() },
            lengths: HashMap::new(),
            offsets: HashMap::new(),
        }
    }

    /// Each end is a process, and a span if that is this one.
    fn add(
        &mut self,
        transfer: &Transfer,
        (sender, source): (usize, Option<Span>),
        (receiver, target): (usize, Option<Span>),
    ) {
        let Crossing { letters, longest, .. } = &mut self.crossing;
        let content = Transfer { to: 0, target_offset: 0, ..*transfer };
        let offset = *self.offsets.entry((receiver, content)).or_insert_with(|| {
            let length = self.lengths.entry((sender, receiver)).or_insert(0);
            let offset = std::mem::replace(length, *length + transfer.bytes);
            let distance = (receiver + longest.len() - sender) % longest.len();
            longest[distance] = longest[distance].max(*length);
            letters[receiver].sent.extend(source.map(|source| (source, offset)));
            offset
        });
        letters[sender].received.extend(target.map(|target| (target, offset)));
    }
}

/// The seats, in sets that copy nothing from one another.
fn connected(duties: &[Duty]) -> Vec<Vec<usize>> {
    let mut parents = Vec::from_iter(0..duties.len());
    let root = |parents: &mut [usize], mut seat: usize| {
        while parents[seat] != seat {
            parents[seat] = parents[parents[seat]];
            seat = parents[seat];
        }
        seat
    };
    for (seat, duty) in duties.iter().enumerate() {
        for source in duty.sources() {
            let (source, target) = (root(&mut parents, source.seat), root(&mut parents, seat));
            parents[source] = target;
        }
    }
    let mut sets = BTreeMap::<usize, Vec<usize>>::new();
    (0..duties.len()).for_each(|seat| sets.entry(root(&mut parents, seat)).or_default().push(seat));
    sets.into_values().collect()
}
