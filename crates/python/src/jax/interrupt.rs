//! Ctrl-C during a run.
//!
//! Python's handler only notes the signal, for when the interpreter next runs. Ours stands in front of it,
//! and also cancels the main thread's run. It steps aside for a program with a handler of its own, which
//! may not want the run to end.
//!
//! Under shelter, ours holds the signal back. The courier, a thread, sends it again when the shelter ends;
//! the next donating call does so itself, before it takes its arguments. A second Ctrl-C is never held.

use std::ffi::c_int;
use std::io::{self, PipeReader, Read};
use std::os::fd::IntoRawFd;
use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};
use std::{mem, process, ptr, thread};

use pyo3::prelude::*;
use wootz_runtime::Cancel;

use super::HOST;
use crate::attach::attach;

/// How long a shelter outlasts its call, for the caller to store the results.
const AFTERWARDS: Duration = Duration::from_millis(50);
/// An interrupt waits for a call this long, or for twice the longest sheltered call so far.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
const COURIER_PERIOD: Duration = Duration::from_millis(5);

const NONE: u8 = 0;
const HELD: u8 = 1;
const SENT_AGAIN: u8 = 2;

/// What the handler tells the courier.
const ONE_IS_HELD: u8 = 0;
const ONE_WAS_RAISED: u8 = 1;

type SignalHandler = extern "C" fn(c_int);

pub struct Interrupts {
    main_thread: libc::pthread_t,
    token: Arc<Cancel>,
    /// The first handler that ours stood in front of. It never does so for another, which might call ours.
    python_handler: OnceLock<libc::sighandler_t>,
    /// [`NONE`], [`HELD`] or [`SENT_AGAIN`].
    signal: AtomicU8,
    /// The times below are in microseconds from this.
    epoch: Instant,
    sheltered_since: AtomicU64,
    sheltered_until: AtomicU64,
    longest_shelter: AtomicU64,
    /// The process that has a courier, which the child of a `fork` is not, and the pipe to it.
    courier_process: AtomicU32,
    courier_pipe: AtomicI32,
}

impl wootz_plugin::Interrupts for Interrupts {
    fn begin(&self, donates: bool) {
        if donates && self.hire_courier().is_ok() {
            self.sheltered_until.store(0, SeqCst);
            self.deliver_now();
            self.sheltered_since.store(self.now(), SeqCst);
            self.sheltered_until.store(u64::MAX, SeqCst);
        }
        if self.token.is_cancelled() {
            self.token.clear();
            // Python has usually raised that interrupt long since, but it may have come during dispatch.
            if attach(|py| py.check_signals().is_err()) {
                self.token.set();
            }
        }
    }

    fn token(&self) -> &Arc<Cancel> {
        &self.token
    }

    fn is_holding(&self) -> bool {
        self.signal.load(SeqCst) == HELD
    }

    fn end_shelter(&self) {
        if self.sheltered_until.load(SeqCst) == u64::MAX {
            let now = self.now();
            if !self.token.is_cancelled() {
                self.longest_shelter.fetch_max(now - self.sheltered_since.load(SeqCst), SeqCst);
            }
            self.sheltered_until.store(now + AFTERWARDS.as_micros() as u64, SeqCst);
        }
    }

    /// Has Python raise `KeyboardInterrupt` as soon as it runs again, even if a callback used the signal up.
    fn raise(&self) {
        // SAFETY: it may be called from any thread, attached or not.
        unsafe { pyo3::ffi::PyErr_SetInterrupt() }
    }

    fn raise_in_place_of_error(&self) -> bool {
        attach(|py| {
            // One that Python has yet to raise is this same interrupt.
            drop(py.check_signals());
            let answer = HOST.wait().backend.bind(py).call_method0("replace_next_error");
            answer.and_then(|answer| answer.is_truthy()).unwrap_or(false)
        })
    }
}

impl Interrupts {
    pub fn new(py: Python<'_>) -> PyResult<Self> {
        Ok(Self {
            main_thread: py.import("threading")?.call_method0("main_thread")?.getattr("ident")?.extract()?,
            token: Arc::default(),
            python_handler: OnceLock::new(),
            signal: NONE.into(),
            epoch: Instant::now(),
            sheltered_since: 0.into(),
            sheltered_until: 0.into(),
            longest_shelter: 0.into(),
            courier_process: 0.into(),
            courier_pipe: (-1).into(),
        })
    }

    /// Whether Ctrl-C should end this thread's next run.
    pub fn are_watched(&self) -> bool {
        // SAFETY: it has no conditions.
        (unsafe { libc::pthread_self() }) == self.main_thread && self.install()
    }

    /// Any `signal.signal` removes our handler, and Jupyter calls it for each cell, so every run looks.
    fn install(&self) -> bool {
        let ours = on_interrupt as SignalHandler as libc::sighandler_t;
        // SAFETY: a `sigaction` is plain data, and this only reads the current one.
        let current = unsafe {
            let mut current: libc::sigaction = mem::zeroed();
            libc::sigaction(libc::SIGINT, ptr::null(), &mut current);
            current
        };
        let handler = current.sa_sigaction;
        if handler == ours {
            return true;
        }
        let is_plain =
            ![libc::SIG_DFL, libc::SIG_IGN].contains(&handler) && current.sa_flags & libc::SA_SIGINFO == 0;
        is_plain
            && attach(|py| raises_keyboard_interrupt(py).unwrap_or(false))
            && *self.python_handler.get_or_init(|| handler) == handler
            // SAFETY: our handler does only what a signal handler may.
            && unsafe {
                libc::sigaction(libc::SIGINT, &libc::sigaction { sa_sigaction: ours, ..current }, ptr::null_mut()) == 0
            }
    }

    fn now(&self) -> u64 {
        self.epoch.elapsed().as_micros() as u64
    }

    fn has_courier(&self) -> bool {
        self.courier_process.load(SeqCst) == process::id()
    }

    fn is_sheltered(&self) -> bool {
        self.now() < self.sheltered_until.load(SeqCst) && self.has_courier()
    }

    /// Sends the signal again, if one is held.
    fn deliver(&self) {
        if self.signal.compare_exchange(HELD, SENT_AGAIN, SeqCst, SeqCst).is_ok() {
            // SAFETY: the main thread lasts as long as the process.
            unsafe { libc::pthread_kill(self.main_thread, libc::SIGINT) };
        }
    }

    /// On the main thread. The wait, for one that the courier has just sent, is bounded because another
    /// handler may have had it.
    fn deliver_now(&self) {
        self.deliver();
        (0..1000).take_while(|_| self.signal.load(SeqCst) == SENT_AGAIN).for_each(|_| thread::yield_now());
        _ = self.signal.compare_exchange(SENT_AGAIN, NONE, SeqCst, SeqCst);
    }

    fn hire_courier(&self) -> io::Result<()> {
        if !self.has_courier() {
            let (reader, writer) = io::pipe()?;
            thread::Builder::new()
                .name("wootz-courier".into())
                .spawn(|| HOST.wait().interrupts.carry(reader))?;
            self.courier_pipe.store(writer.into_raw_fd(), SeqCst);
            self.courier_process.store(process::id(), SeqCst);
        }
        Ok(())
    }

    fn tell_courier(&self, news: u8) {
        if self.has_courier() {
            // SAFETY: the pipe is never closed, and a signal handler may write.
            unsafe { libc::write(self.courier_pipe.load(SeqCst), (&raw const news).cast(), 1) };
        }
    }

    fn carry(&self, mut pipe: PipeReader) {
        let mut news = [0];
        while pipe.read_exact(&mut news).is_ok() {
            if news == [ONE_WAS_RAISED] {
                wootz_plugin::cancel_background_runs();
                continue;
            }
            let patience = Duration::from_micros(2 * self.longest_shelter.load(SeqCst)).max(LEAST_PATIENCE);
            let start = Instant::now();
            while self.signal.load(SeqCst) == HELD && self.is_sheltered() && start.elapsed() < patience {
                thread::sleep(COURIER_PERIOD);
            }
            self.deliver();
        }
    }
}

/// `_signal` is the C half of `signal`. To run Python code here would let a pending interrupt be raised, and lost.
fn raises_keyboard_interrupt(py: Python<'_>) -> PyResult<bool> {
    let signal = py.import("_signal")?;
    Ok(signal.call_method1("getsignal", (libc::SIGINT,))?.is(signal.getattr("default_int_handler")?))
}

extern "C" fn on_interrupt(signal: c_int) {
    let Some(interrupts) = HOST.get().map(|host| &host.interrupts) else { return };
    if interrupts.is_sheltered() && interrupts.signal.compare_exchange(NONE, HELD, SeqCst, SeqCst).is_ok() {
        return interrupts.tell_courier(ONE_IS_HELD);
    }
    let is_new = interrupts.signal.swap(NONE, SeqCst) != SENT_AGAIN;
    if let Some(&handler) = interrupts.python_handler.get() {
        // SAFETY: it was installed as a handler that takes only the signal's number.
        unsafe { mem::transmute::<libc::sighandler_t, SignalHandler>(handler)(signal) };
    }
    interrupts.token.set();
    if is_new {
        interrupts.tell_courier(ONE_WAS_RAISED);
    }
}
