//! What a buffer holds: an array, or the promise of one from a run that goes on in the background.

use std::sync::{Arc, OnceLock};

use wootz_engine::Array;

use crate::error::{Error, Result};
use crate::event::{Event, Signal};

#[derive(Clone)]
pub enum Contents {
    /// An error if the run that should have made it was interrupted.
    Ready(Result<Array>),
    /// With what keeps the run going, which ends once nobody wants a result of it.
    Promised(Arc<Promise>, Arc<dyn Send + Sync>),
}

#[derive(Default)]
pub struct Promise {
    array: OnceLock<Result<Array>>,
    kept: Arc<Signal>,
}

impl Promise {
    pub fn keep(&self, array: Result<Array>) {
        self.kept.send(self.array.get_or_init(|| array).as_ref().map(drop).map_err(Error::clone));
    }
}

impl Contents {
    pub fn is_pending(&mut self) -> bool {
        if let Self::Promised(promise, _) = self
            && let Some(array) = promise.array.get()
        {
            *self = Self::Ready(array.clone());
        }
        matches!(self, Self::Promised(..))
    }

    pub fn wait(self) -> Result<Array> {
        match self {
            Self::Ready(array) => array,
            Self::Promised(promise, _claim) => promise.array.wait().clone(),
        }
    }

    pub fn event(&self) -> Event {
        match self {
            Self::Ready(array) => Event::Ready(array.as_ref().map(drop).map_err(Error::clone)),
            Self::Promised(promise, _) => Event::Pending(promise.kept.clone()),
        }
    }

    /// Calls `work` now if the array is there, and otherwise when it is. The event follows the call.
    pub fn then(self, work: impl FnOnce(&Array) + Send + 'static) -> Result<Event> {
        let Self::Promised(promise, _) = self else {
            return self.wait().map(|array| work(&array)).map(|()| Event::Ready(Ok(())));
        };
        let done = Arc::<Signal>::default();
        let (event, kept) = (Event::Pending(done.clone()), promise.kept.clone());
        kept.listen(move |_| done.send(promise.array.wait().as_ref().map(work).map_err(Error::clone)));
        Ok(event)
    }
}
