//! Runs a program on each of this process's devices at once.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wootz_abi::Span;
use wootz_engine::{Array, Connections, Executable, Peer};
use wootz_pjrt::c;
use wootz_runtime::exchange::{Seat, Session};
use wootz_runtime::{Cancel, Countdown, Patience};

use super::Loaded;
use super::traced::Traced;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ffi::RunContext;
use crate::{lock, trace};

/// How long an interrupted call waits for other processes to reach the exchange that it is at.
const PEER_PATIENCE: Duration = Duration::from_secs(1);

/// Given each device's arguments in turn, gives each one's results. A program for one device runs on `first`.
pub fn launch(
    loaded: &Arc<Loaded>,
    first: &'static Device,
    mut arguments: Vec<Vec<Array>>,
    context: Option<&RunContext>,
    cancel: Option<&Arc<Cancel>>,
) -> Result<Vec<Array>> {
    if loaded.team.assignment.by_rank.len() == 1 {
        let (pool, cancel) = (Some(&*loaded.pool), cancel.map(|cancel| &**cancel));
        let connections = Connections { pool, cancel, ..Connections::default() };
        return run(loaded, first, arguments.pop().unwrap_or_default(), context, connections);
    }
    let (threads, count) = (loaded.pool.threads(), arguments.len());
    let patience = if count <= threads { Patience::Spins } else { Patience::Yields };
    // The caller keeps out of a program that runs the embedder's code, and passes interrupts on. One must not
    // break into the transport, and a callback should see the same settings on every device.
    let takes_part = loaded.team.channel.is_none() && !loaded.program.sites.may_call_back();
    let launch = Arc::new(Launch {
        loaded: loaded.clone(),
        session: Session::begin(&loaded.team.schedule, loaded.team.channel.as_ref(), patience),
        context: context.cloned(),
        cancel: cancel.filter(|_| takes_part).cloned().unwrap_or_default(),
        results: (0..count).map(|_| Mutex::default()).collect(),
        failure: Mutex::default(),
        at_work: count.into(),
        running: Countdown::new(count),
    });
    let takes_turns = loaded.program.is_slight() && !loaded.team.schedule.has_exchanges();
    // The first device is the caller's, once the others have been started.
    for (position, (seat, arguments)) in launch.session.seats().zip(arguments).enumerate().rev() {
        let share = (threads / count + usize::from(position < threads % count)).max(1);
        let (working, finishing) = (launch.clone(), launch.clone());
        let work = move || working.run(position, share, seat, arguments);
        if takes_part && (position == 0 || takes_turns) {
            work();
            launch.running.count();
        } else if let Err(cause) =
            loaded.team.devices[position].crew.start(patience, work, move |()| finishing.running.count())
        {
            launch.fail(Error::no_thread(cause));
            launch.clock_out();
            launch.running.count();
        }
    }
    if takes_part {
        launch.running.wait(patience, || false);
    } else if !launch.running.wait(Patience::Sleeps, || cancel.is_some_and(|cancel| cancel.is_cancelled())) {
        launch.fail(Error::interrupted());
        // A device that waits for another process can be left to it, unless it borrows the caller's callbacks.
        let (start, may_leave) = (Instant::now(), !loaded.program.sites.may_call_back());
        if !launch.running.wait(Patience::Sleeps, || may_leave && start.elapsed() > PEER_PATIENCE) {
            return Err(Error::interrupted());
        }
    }
    launch.finish()
}

/// For a call that was interrupted before it began. Other processes may have begun theirs.
pub fn abandon(loaded: &Loaded) {
    if let Some(channel) = &loaded.team.channel {
        let (session, told) = (
            Session::begin(&loaded.team.schedule, Some(channel), Patience::Sleeps),
            Arc::new(Countdown::new(1)),
        );
        let (theirs, start) = (told.clone(), Instant::now());
        if loaded.team.devices[0]
            .crew
            .start(Patience::Sleeps, move || session.abandon(), move |()| theirs.count())
            .is_ok()
        {
            told.wait(Patience::Sleeps, || start.elapsed() > PEER_PATIENCE);
        }
    }
}

struct Launch {
    loaded: Arc<Loaded>,
    session: Arc<Session>,
    context: Option<RunContext>,
    cancel: Arc<Cancel>,
    results: Vec<Mutex<Vec<Array>>>,
    /// The first, which the others follow from.
    failure: Mutex<Option<Error>>,
    at_work: AtomicUsize,
    running: Countdown,
}

impl Launch {
    fn run(&self, position: usize, threads: usize, seat: Seat, arguments: Vec<Array>) {
        let device = self.loaded.team.devices[position];
        let (pool, peer) = (device.pool(threads), Peer::Native(seat));
        let connections = Connections {
            pool: Some(&pool),
            cancel: Some(&self.cancel),
            peer: Some(&peer),
            ..Connections::default()
        };
        let work = || run(&self.loaded, device, arguments, self.context.as_ref(), connections);
        // The seat is kept until a failure is recorded, or the others would blame its absence.
        match Error::catching("a run", work) {
            Ok(results) => *lock(&self.results[position]) = results,
            Err(error) => {
                let of_session =
                    self.session.failure().map(|cause| Error::new(c::Error_Code::ABORTED, cause));
                self.fail(of_session.unwrap_or(error));
            }
        }
        drop(peer);
        self.clock_out();
    }

    fn clock_out(&self) {
        if self.at_work.fetch_sub(1, AcqRel) == 1 && lock(&self.failure).is_some() {
            self.session.abandon();
        }
    }

    fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
        self.session.fail("another device failed");
        self.cancel.set_for_peers(true);
    }

    fn finish(&self) -> Result<Vec<Array>> {
        let Some(error) = lock(&self.failure).take() else {
            return Ok(self.results.iter().flat_map(|results| std::mem::take(&mut *lock(results))).collect());
        };
        self.cancel.set_for_peers(false);
        Err(error)
    }
}

fn run(
    loaded: &Loaded,
    device: &Device,
    arguments: Vec<Array>,
    context: Option<&RunContext>,
    connections: Connections<'_>,
) -> Result<Vec<Array>> {
    let mut handler = loaded.program.sites.handler(context, device.ordinal, connections.pool);
    let Connections { pool, cancel, peer, .. } = connections;
    let run = |executable: &Executable, spans: Option<&mut Vec<Span>>| {
        let connections =
            Connections { pool, cancel, peer, handler: Some(&mut handler), spans, ..Connections::default() };
        Ok(executable.run(arguments, connections)?)
    };
    if !trace::is_on() {
        return run(&loaded.program.executable, None);
    }
    let Traced { twin, subject } = loaded.program.traced(device.ordinal)?;
    let executable = twin.as_ref().unwrap_or(&loaded.program.executable);
    trace::record(subject.clone(), device.ordinal, |spans| run(executable, Some(spans)))
}
