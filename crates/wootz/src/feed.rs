//! Infeed and outfeed queues.

use std::num::NonZero;
use std::sync::Arc;

use crate::{Array, Error, Result};

/// A queue into or out of a running program; see [`RunOptions`](crate::RunOptions). Each item is the
/// arrays of one infeed or outfeed op. Clones are the same queue.
#[derive(Clone, Debug)]
pub struct Feed(pub(crate) Arc<wootz_engine::Feed>);

impl Feed {
    /// A queue that grows as needed.
    pub fn new() -> Self {
        Self::bounded(NonZero::<usize>::MAX)
    }

    /// A queue that makes its producer wait while it holds `capacity` items.
    pub fn bounded(capacity: NonZero<usize>) -> Self {
        Self(Arc::new(wootz_engine::Feed::new(capacity)))
    }

    /// Adds an item, waiting for room. It is an error if the queue is closed.
    pub fn push(&self, item: impl IntoIterator<Item = Array>) -> Result<()> {
        self.0.push(item.into_iter().map(Array::into_engine).collect(), None).map_err(Error::invalid_argument)
    }

    /// Waits for the oldest item. Gives `None` once the queue is closed and empty.
    pub fn pop(&self) -> Option<Vec<Array>> {
        self.0.pop(None).ok().map(public)
    }

    /// Takes the oldest item, if there is one.
    pub fn try_pop(&self) -> Option<Vec<Array>> {
        self.0.try_pop().map(public)
    }

    /// Refuses further items. A run fails if it adds one, or needs one after the last.
    pub fn close(&self) {
        self.0.close();
    }
}

fn public(item: Vec<wootz_engine::Array>) -> Vec<Array> {
    item.into_iter().map(Array::from_engine).collect()
}

impl Default for Feed {
    fn default() -> Self {
        Self::new()
    }
}
