//! Runs a computation on typed arrays: as the native code of an artifact, or on the interpreter.
//!
//! Both ways meet feeds, custom calls, cancelling and other devices through the same [`Connections`], and fail with
//! the same messages. This crate knows no compiler.

mod array;
mod connections;
mod executable;
mod interpreted;
mod native;
mod peers;
mod perf_map;

pub use crate::array::{Array, normalise};
pub use crate::connections::{Connections, Feed, Handler, Invocation, panic_message, unregistered};
pub use crate::executable::{Executable, Signature};
pub use crate::native::Native;
pub use crate::peers::{Peer, on_devices};

pub type Result<T> = std::result::Result<T, wootz_ir::Failure>;
