//! What one run can reach outside itself, the same for either engine.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use wootz_abi::Span;
use wootz_ir::{CustomCall, ErrorKind, Failure, HostError, TensorType};
use wootz_runtime::{Cancel, Cancelled, FeedError, Guard, ThreadPool};

use crate::{Array, Peer, Result, normalise};

/// Each item is the arrays of one infeed or outfeed op.
pub type Feed = wootz_runtime::Feed<Vec<Array>>;

/// Serves the custom calls of one run, on the thread that started it.
pub type Handler<'h> = dyn FnMut(&mut Invocation<'_, '_>) -> std::result::Result<(), HostError> + 'h;

/// One custom call, as it is made. A result is zero at first, or a copy of the operand that it aliases.
pub struct Invocation<'a, 'r> {
    pub op: &'a CustomCall,
    pub operand_types: &'a [TensorType],
    pub operands: &'a [&'a [u8]],
    pub results: &'a mut [&'r mut [u8]],
}

/// The default is nothing, and so one thread.
#[derive(Default)]
pub struct Connections<'a> {
    pub pool: Option<&'a ThreadPool>,
    pub cancel: Option<&'a Cancel>,
    pub infeed: Option<&'a Feed>,
    pub outfeed: Option<&'a Feed>,
    pub handler: Option<&'a mut Handler<'a>>,
    pub peer: Option<&'a Peer>,
    /// Runs beside pages that cannot be touched, so that a stray access ends the process.
    pub guard: Option<Guard>,
    /// Native code that is profiled adds each call of a kernel, within the capacity.
    pub spans: Option<&'a mut Vec<Span>>,
}

impl Connections<'_> {
    pub fn check_cancel(&self) -> Result<()> {
        self.cancel.map_or(Ok(()), Cancel::check).map_err(cancelled)
    }

    pub(crate) fn infeed(&self, types: &[TensorType]) -> Result<Vec<Array>> {
        let popped = connected(self.infeed, "infeed")?.pop(self.cancel);
        let item = popped.map_err(|error| feed_error(error, "the infeed is closed and empty"))?;
        if !item.iter().map(|array| &*array.ty).eq(types) {
            let (expected, found) = (list(types), list(item.iter().map(|array| &*array.ty)));
            return Err(Failure::new(
                ErrorKind::HostCall,
                format!("the infeed should give ({expected}), but gave ({found})"),
            ));
        }
        Ok(item)
    }

    pub(crate) fn outfeed(&self, item: Vec<Array>) -> Result<()> {
        let pushed = connected(self.outfeed, "outfeed")?.push(item, self.cancel);
        pushed.map_err(|error| feed_error(error, "the outfeed is closed"))
    }

    /// The results are zero on entry.
    pub(crate) fn custom_call(&mut self, mut call: Invocation<'_, '_>) -> Result<()> {
        self.check_cancel()?;
        let op = call.op;
        for &(operand, result) in &op.aliases {
            call.results[result].copy_from_slice(call.operands[operand]);
        }
        let handler = self.handler.as_mut().ok_or_else(|| unregistered(op))?;
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| handler(&mut call)));
        let failure =
            |what| Failure::new(ErrorKind::HostCall, format!("the custom call `{}` {what}", op.target));
        outcome.map_err(|payload| failure(format!("panicked: {}", panic_message(&*payload))))?.map_err(
            |cause| {
                let failure = failure(format!("failed: {cause}"));
                Failure { cause: Some(cause), ..failure }
            },
        )?;
        call.results.iter_mut().zip(&op.results).for_each(|(bytes, ty)| normalise(ty.element, bytes));
        Ok(())
    }
}

pub(crate) fn cancelled(error: Cancelled) -> Failure {
    Failure::new(ErrorKind::Cancelled, error)
}

pub fn unregistered(call: &CustomCall) -> Failure {
    let message =
        format!("the custom call `{}` is not supported: no such function is registered", call.target);
    Failure::new(ErrorKind::Unsupported, message)
}

fn connected<'a>(feed: Option<&'a Feed>, noun: &str) -> Result<&'a Feed> {
    feed.ok_or_else(|| {
        Failure::new(ErrorKind::HostCall, format!("the program uses an {noun}, but the run has none"))
    })
}

fn feed_error(error: FeedError, if_closed: &str) -> Failure {
    match error {
        FeedError::Closed => Failure::new(ErrorKind::HostCall, if_closed),
        FeedError::Cancelled(error) => cancelled(error),
    }
}

fn list<'a>(types: impl IntoIterator<Item = &'a TensorType>) -> String {
    types.into_iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// What a panic said.
pub fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
