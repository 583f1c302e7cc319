//! Running one program on several devices, each of which is a thread.

use std::sync::Arc;
use std::{panic, ptr, thread};

use wootz_artifact::HostCall;
use wootz_interpret::Mailbox;
use wootz_ir::{ElementType, Failure, Groups, Op, Route};
use wootz_runtime::Patience;
use wootz_runtime::exchange::{Float, Placement, Schedule, Seat, Session, Traffic, Transfer};

use crate::native::sizes;
use crate::{Executable, Native, Result};

/// One device's way to the others. If it is dropped early, those that wait for it fail.
pub enum Peer {
    /// In a session of the code's own [`schedule`](Native::schedule).
    Native(Seat),
    Interpreted(Mailbox),
}

impl Peer {
    pub fn rank(&self) -> usize {
        match self {
            Self::Native(seat) => seat.rank(),
            Self::Interpreted(mailbox) => mailbox.rank,
        }
    }

    pub(crate) fn seat(&self) -> Option<&Seat> {
        if let Self::Native(seat) = self { Some(seat) } else { None }
    }

    pub(crate) fn mailbox(&self) -> Option<&Mailbox> {
        if let Self::Interpreted(mailbox) = self { Some(mailbox) } else { None }
    }
}

impl Native {
    /// What its exchanges copy, when it runs on these devices.
    pub fn schedule(&self, placement: &Placement) -> Schedule {
        Schedule::new(placement, self.manifest().host_calls.iter().map(traffic))
    }

    fn has_exchanges(&self) -> bool {
        self.manifest().host_calls.iter().any(|call| matches!(call.op, Op::Exchange(_)))
    }
}

/// Calls `run` for each executable at once, with the peer whose rank is its position. If any has collectives, all
/// must be the same.
pub fn on_devices<T: Send>(
    executables: &[&Executable],
    run: impl Fn(&Executable, &Peer) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let Some(&first) = executables.first() else { return Ok(Vec::new()) };
    let peers = if let Some(native) = first.native() {
        let is_alone = |executable: &&Executable| !executable.native().is_some_and(Native::has_exchanges);
        if !executables.iter().all(|&other| ptr::eq(other, first)) && !executables.iter().all(is_alone) {
            return Err(Failure::unsupported("devices that share collectives must run one program"));
        }
        let schedule = Arc::new(native.schedule(&Placement::in_one_process(executables.len())));
        Vec::from_iter(Session::begin(&schedule, None, Patience::Yields).seats().map(Peer::Native))
    } else {
        Mailbox::for_devices(executables.len()).into_iter().map(Peer::Interpreted).collect()
    };
    let run = &run;
    thread::scope(|scope| {
        let start = |(&executable, peer)| scope.spawn(move || run(executable, &peer));
        let threads = Vec::from_iter(executables.iter().zip(peers).map(start));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
            .collect()
    })
}

fn traffic(call: &HostCall) -> Option<Traffic> {
    let Op::Exchange(routes) = &call.op else { return None };
    let (sizes, mut transfers) = (sizes(call), Vec::new());
    for (operand, (route, &whole)) in routes.iter().zip(&sizes.operands).enumerate() {
        let mut add = |(from, to), [source_offset, target_offset]: [usize; 2], bytes| {
            transfers.push(Transfer { operand, from, to, source_offset, target_offset, bytes });
        };
        match route {
            Route::Send(pairs) => pairs.iter().for_each(|&pair| add(pair, [0, 0], whole)),
            Route::Stack(groups) => {
                among(groups, |pair, [sender, _], _| add(pair, [0, sender * whole], whole));
            }
            Route::Deal(groups) | Route::Sum(groups) => among(groups, |pair, [sender, receiver], members| {
                let part = whole / members;
                add(pair, [receiver * part, sender * part], part);
            }),
        }
    }
    let sums = routes.iter().zip(&call.operands).map(|(route, ty)| match (route, ty.element) {
        (Route::Sum(_), ElementType::F32) => Some(Float::F32),
        (Route::Sum(_), _) => Some(Float::F64),
        _ => None,
    });
    Some(Traffic { sizes, transfers, sums: sums.collect() })
}

/// Visits each sender and receiver in each group: their ranks, their positions, and the group's size.
fn among(groups: &Groups, mut visit: impl FnMut((usize, usize), [usize; 2], usize)) {
    for group in groups.iter() {
        for (receiver, &to) in group.iter().enumerate() {
            group
                .iter()
                .enumerate()
                .for_each(|(sender, &from)| visit((from, to), [sender, receiver], group.len()));
        }
    }
}
