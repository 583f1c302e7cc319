//! The queue between a running program and its host.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::{Cancel, Cancelled};

/// How soon a blocked run sees that it is cancelled. The flag wakes nobody, as a signal handler could not.
const CANCEL_POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FeedError {
    #[error("the feed is closed")]
    Closed,
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// A first-in, first-out queue for any number of threads at either end.
#[derive(Debug)]
pub struct Feed<T> {
    state: Mutex<FeedState<T>>,
    changed: Condvar,
    capacity: NonZero<usize>,
}

#[derive(Debug)]
struct FeedState<T> {
    items: VecDeque<T>,
    is_closed: bool,
    waiting: usize,
}

impl<T> Feed<T> {
    pub fn new(capacity: NonZero<usize>) -> Self {
        let state = FeedState { items: VecDeque::new(), is_closed: false, waiting: 0 };
        Self { state: Mutex::new(state), changed: Condvar::new(), capacity }
    }

    /// Waits until there is room.
    pub fn push(&self, item: T, cancel: Option<&Cancel>) -> Result<(), FeedError> {
        let mut state = self.wait(cancel, |items| items < self.capacity.get())?;
        if state.is_closed {
            return Err(FeedError::Closed);
        }
        state.items.push_back(item);
        self.announce(state);
        Ok(())
    }

    /// Waits until there is an item. A closed feed still gives those that it holds.
    pub fn pop(&self, cancel: Option<&Cancel>) -> Result<T, FeedError> {
        self.take_first(self.wait(cancel, |items| items > 0)?).ok_or(FeedError::Closed)
    }

    pub fn try_pop(&self) -> Option<T> {
        self.take_first(self.lock())
    }

    pub fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        self.announce(state);
    }

    fn take_first(&self, mut state: MutexGuard<'_, FeedState<T>>) -> Option<T> {
        let item = state.items.pop_front()?;
        self.announce(state);
        Some(item)
    }

    fn lock(&self) -> MutexGuard<'_, FeedState<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waking costs a system call, which is spared when nobody waits.
    fn announce(&self, state: MutexGuard<'_, FeedState<T>>) {
        let is_awaited = state.waiting > 0;
        drop(state);
        if is_awaited {
            self.changed.notify_all();
        }
    }

    /// Waits until the feed is closed or its length is `ready`.
    fn wait(
        &self,
        cancel: Option<&Cancel>,
        ready: impl Fn(usize) -> bool,
    ) -> Result<MutexGuard<'_, FeedState<T>>, Cancelled> {
        let timeout = if cancel.is_some() { CANCEL_POLL } else { Duration::MAX };
        let mut state = self.lock();
        loop {
            cancel.map_or(Ok(()), Cancel::check)?;
            if state.is_closed || ready(state.items.len()) {
                return Ok(state);
            }
            state.waiting += 1;
            state = self.changed.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner).0;
            state.waiting -= 1;
        }
    }
}
