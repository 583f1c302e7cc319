//! Running one program on several devices, each of which is a thread. None of it is stable.

use std::sync::Arc;
use std::{fmt, panic, thread};

use wootz_interpret::Mailbox;
use wootz_ir::{ElementType, Groups, Op, Route};
use wootz_plan::HostCall;
use wootz_runtime::exchange::{Float, Placement, Schedule, Seat, Session, Traffic, Transfer};
use wootz_runtime::{Patience, ThreadPool};

use super::native::sizes;
use crate::{Array, Error, ErrorKind, Executable, Result, RunOptions};

/// One device's way to the others.
pub(crate) enum Peer {
    Native { seat: Seat, pool: Option<Arc<ThreadPool>> },
    Interpreted(Mailbox),
}

impl Peer {
    pub fn rank(&self) -> usize {
        match self {
            Self::Native { seat, .. } => seat.rank(),
            Self::Interpreted(mailbox) => mailbox.rank,
        }
    }
}

impl fmt::Debug for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Peer({})", self.rank())
    }
}

/// What the exchanges of native code copy, when it runs on these devices.
pub fn schedule(executable: &Executable, placement: &Placement) -> Schedule {
    Schedule::new(placement, crate::internal::host_calls(executable).iter().map(traffic))
}

/// For one device's run, with a seat in a session of the executable's [`schedule`], and threads of its own.
pub fn seated(mut options: RunOptions, seat: Seat, pool: Option<Arc<ThreadPool>>) -> RunOptions {
    options.peer = Some(Arc::new(Peer::Native { seat, pool }));
    options
}

/// Runs each executable on its arguments at once, as the device whose rank is its position. If any has
/// collectives, all must be the same.
pub fn run_on_devices(runs: Vec<(Executable, Vec<Array>)>, options: &RunOptions) -> Result<Vec<Vec<Array>>> {
    let Some((first, _)) = runs.first() else { return Ok(Vec::new()) };
    let peers = if first.0.compiled.native().is_some() {
        let is_alone = |(executable, _): &(Executable, _)| {
            crate::internal::host_calls(executable).iter().all(|call| traffic(call).is_none())
        };
        if !runs.iter().all(|(executable, _)| Arc::ptr_eq(&executable.0, &first.0))
            && !runs.iter().all(is_alone)
        {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "devices that share collectives must run one program",
            ));
        }
        let schedule = Arc::new(schedule(first, &Placement::in_one_process(runs.len())));
        let session = Session::begin(&schedule, None, Patience::Yields);
        Vec::from_iter(session.seats().map(|seat| Peer::Native { seat, pool: None }))
    } else {
        Mailbox::for_devices(runs.len()).into_iter().map(Peer::Interpreted).collect()
    };
    thread::scope(|scope| {
        let start = |((executable, arguments), peer): ((Executable, Vec<Array>), Peer)| {
            let mut options = options.clone();
            options.peer = Some(peer.into());
            scope.spawn(move || executable.run_with(arguments, &options))
        };
        let threads = Vec::from_iter(runs.into_iter().zip(peers).map(start));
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
