//! Events. Few have to be waited for: the end of a loan of memory, and that of a run in the background.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, ptr};

use wootz_pjrt::c;

use crate::error::{Error, Report, Result};
use crate::lock;
use crate::serve::{destructor, getter, give, handles, method};

handles!(Event => Event);

pub enum Event {
    Ready(Result<()>),
    Pending(Arc<Signal>),
}

pub fn ready() -> *mut c::Event {
    give(Event::Ready(Ok(())))
}

type Listener = Box<dyn FnOnce(Result<()>) + Send>;

/// Something that will succeed or fail, once.
#[derive(Default)]
pub struct Signal {
    outcome: OnceLock<Result<()>>,
    listeners: Mutex<Vec<Listener>>,
}

impl Signal {
    pub fn send(&self, outcome: Result<()>) {
        let outcome = self.outcome.get_or_init(|| outcome);
        let listeners = mem::take(&mut *lock(&self.listeners));
        listeners.into_iter().for_each(|listener| listener(outcome.clone()));
    }

    pub fn listen(&self, listener: impl FnOnce(Result<()>) + Send + 'static) {
        lock(&self.listeners).push(Box::new(listener));
        if let Some(outcome) = self.outcome.get() {
            self.send(outcome.clone());
        }
    }

    pub fn is_sent(&self) -> bool {
        self.outcome.get().is_some()
    }

    pub fn wait(&self) -> Result<()> {
        self.outcome.wait().clone()
    }
}

struct Callback(unsafe extern "C" fn(*mut c::Error, *mut c_void), *mut c_void);

// SAFETY: PJRT lets any thread call an event's callback.
unsafe impl Send for Callback {}

impl Callback {
    fn call(self, outcome: Result<()>) {
        // SAFETY: the host gave the function and its argument to be called once, with an error to own.
        unsafe { self.0(outcome.err().map_or(ptr::null_mut(), Report::report), self.1) }
    }
}

impl Event {
    fn wait(&self) -> Result<()> {
        match self {
            Self::Ready(outcome) => outcome.clone(),
            Self::Pending(signal) => signal.wait(),
        }
    }
}

pub fn serve(api: &mut c::Api) {
    destructor(&mut api.Event_Destroy);
    getter(&mut api.Event_IsReady, |event, args| {
        args.is_ready = !matches!(event, Event::Pending(signal) if !signal.is_sent());
    });
    method(&mut api.Event_Error, |event, _| event.wait());
    method(&mut api.Event_Await, |event, _| event.wait());
    method(&mut api.Event_OnReady, |event, args| {
        let callback = args.callback.ok_or_else(|| Error::invalid("an event's callback is null"))?;
        let callback = Callback(callback, args.user_arg);
        match event {
            Event::Ready(outcome) => callback.call(outcome.clone()),
            Event::Pending(signal) => signal.listen(|outcome| callback.call(outcome)),
        }
        Ok(())
    });
}
