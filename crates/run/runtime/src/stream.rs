//! Work that runs in order on a thread of its own, and the futures of its results.

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::task::{Context, Poll, Waker};
use std::{io, mem, thread};

use crate::system::{Cores, Process};

type QueuedWork = Box<dyn FnOnce() + Send>;

/// The thread starts with the first work. Work that is enqueued runs even if the stream is dropped.
#[derive(Debug, Default)]
pub struct Stream {
    queue: Mutex<Option<(Process, mpsc::Sender<QueuedWork>)>>,
    cores: Cores,
}

impl Stream {
    /// A panic of `work` resumes in whoever takes the result.
    pub fn enqueue<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<Pending<T>> {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        // The parent's channel may have been caught halfway through a change.
        mem::forget(queue.take_if(|(process, _)| !process.is_current()));
        let (_, sender) = match &mut *queue {
            Some(queue) => queue,
            None => queue.insert((Process::current(), spawn(self.cores)?)),
        };

        let state = Mutex::new(PendingState { outcome: None, waker: None });
        let slot = Arc::new(OutcomeCell { state, filled: Condvar::new() });
        let pending = Pending(slot.clone());
        let work = move || slot.fill(panic::catch_unwind(AssertUnwindSafe(work)));
        sender.send(Box::new(work)).map_err(|_| io::Error::other("the stream's thread has ended"))?;
        Ok(pending)
    }
}

fn spawn(cores: Cores) -> io::Result<mpsc::Sender<QueuedWork>> {
    let (sender, receiver) = mpsc::channel::<QueuedWork>();
    cores.spawn("wootz-stream".into(), || receiver.into_iter().for_each(|work| work()))?;
    Ok(sender)
}

/// The result of enqueued work. Dropping it does not stop the work.
#[derive(Debug)]
pub struct Pending<T>(Arc<OutcomeCell<T>>);

#[derive(Debug)]
struct OutcomeCell<T> {
    state: Mutex<PendingState<T>>,
    filled: Condvar,
}

#[derive(Debug)]
struct PendingState<T> {
    outcome: Option<thread::Result<T>>,
    waker: Option<Waker>,
}

impl<T> OutcomeCell<T> {
    fn lock(&self) -> MutexGuard<'_, PendingState<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fill(&self, outcome: thread::Result<T>) {
        let waker =
            mem::replace(&mut *self.lock(), PendingState { outcome: Some(outcome), waker: None }).waker;
        self.filled.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<T> Pending<T> {
    pub fn is_ready(&self) -> bool {
        self.0.lock().outcome.is_some()
    }

    pub fn wait(self) -> T {
        let mut state = self.0.lock();
        loop {
            match state.outcome.take() {
                Some(outcome) => return outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)),
                None => state = self.0.filled.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }
}

impl<T> Future for Pending<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let mut state = self.0.lock();
        match state.outcome.take() {
            Some(outcome) => Poll::Ready(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))),
            None => {
                state.waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}
