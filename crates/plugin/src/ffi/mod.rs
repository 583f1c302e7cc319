//! Custom calls: finds their functions when a program is loaded, and calls them as it runs.
//!
//! Most are written for XLA's foreign function interface, whose host this is.

mod attributes;
mod error;
mod host;
mod invocation;
mod lapack;
mod registry;
mod tasks;

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use wootz_artifact::HostCall;
use wootz_engine::Invocation;
use wootz_ir::{self as ir, HostError, Op, TensorType};
use wootz_pjrt::{c, ffi};

pub use self::error::meet_xla;
use self::invocation::{CallingRun, ForeignFunction};
pub use self::registry::{extension, register_type};
use crate::error::{Error, Result};
use crate::lock;
use crate::serve::{destructor, function, give, handles};

handles!(ExecuteContext => RunContext);

/// What serves a custom call.
#[derive(Clone, Copy)]
pub enum Target {
    Foreign(Handlers),
    Native(fn(&mut Invocation<'_, '_>, Option<&RunContext>) -> Result<(), HostError>),
}

/// A foreign function's handlers. The first is called when a program is loaded, and the others for each call.
#[derive(Clone, Copy)]
pub struct Handlers {
    pub instantiate: Option<ffi::Handler>,
    pub prepare: Option<ffi::Handler>,
    pub initialize: Option<ffi::Handler>,
    pub execute: ffi::Handler,
}

/// What the host lends to the custom calls of one run, by the number of its type.
#[derive(Default)]
pub struct RunContext(Mutex<Vec<c::FFI_UserData>>);

// SAFETY: the entries are only handed on, and PJRT lets a run's custom calls be on any thread.
unsafe impl Send for RunContext {}
// SAFETY: as for `Send`.
unsafe impl Sync for RunContext {}

impl Clone for RunContext {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

impl RunContext {
    pub fn get(&self, type_id: i64) -> Option<*mut c_void> {
        lock(&self.0).iter().find(|entry| entry.type_id == type_id).map(|entry| entry.data)
    }
}

enum CallSite {
    Foreign(ForeignFunction),
    Native(fn(&mut Invocation<'_, '_>, Option<&RunContext>) -> Result<(), HostError>),
}

/// An executable's custom calls, by the addresses of their ops.
pub struct Sites {
    sites: FxHashMap<*const ir::CustomCall, CallSite>,
    threads: usize,
    may_call_back: bool,
}

impl Sites {
    pub(crate) fn new(host_calls: &[HostCall], threads: usize) -> Result<Self> {
        let (mut sites, mut may_call_back) = (FxHashMap::default(), false);
        for call in host_calls {
            let op = match &call.op {
                Op::CustomCall(op) => op,
                Op::Rank | Op::Exchange(_) => continue,
                _ => return Err(Error::unimplemented("the plugin has neither infeeds nor outfeeds")),
            };
            let site = CallSite::new(op, &call.operands, threads).map_err(|error| {
                let place = call.location.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
                Error::new(
                    error.code,
                    format!("{place}the custom call `{}` cannot be loaded: {error}", op.target),
                )
            })?;
            may_call_back |= !op.target.starts_with("lapack_");
            sites.insert(Arc::as_ptr(op), site);
        }
        Ok(Self { sites, threads, may_call_back })
    }

    /// Those of the client's pool.
    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// Whether any of the functions might need the calling thread, or a lock that it holds.
    pub(crate) fn may_call_back(&self) -> bool {
        self.may_call_back
    }

    /// Serves the calls of one run.
    pub(crate) fn handler(
        &self,
        context: Option<&RunContext>,
        device: i32,
        pool: Option<&wootz_runtime::ThreadPool>,
    ) -> impl FnMut(&mut Invocation<'_, '_>) -> Result<(), HostError> {
        static RUNS: AtomicI64 = AtomicI64::new(1);
        let mut id = None;
        move |call| match &self.sites[&ptr::from_ref(call.op)] {
            CallSite::Native(function) => function(call, context),
            CallSite::Foreign(foreign) => {
                let id = *id.get_or_insert_with(|| RUNS.fetch_add(1, Relaxed));
                Ok(foreign.call(call, CallingRun { id, device, threads: self.threads, context }, pool)?)
            }
        }
    }
}

impl CallSite {
    fn new(op: &Arc<ir::CustomCall>, operands: &[TensorType], threads: usize) -> Result<Self> {
        Ok(match registry::find(&op.target)? {
            Target::Native(function) => Self::Native(function),
            Target::Foreign(stages) => Self::Foreign(ForeignFunction::new(stages, op, operands, threads)?),
        })
    }
}

pub fn serve(api: &mut c::Api) {
    function(&mut api.ExecuteContext_Create, |args| {
        args.context = give(RunContext::default());
        Ok(())
    });
    destructor(&mut api.ExecuteContext_Destroy);
}
