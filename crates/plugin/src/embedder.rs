//! What a host that links the plugin in, as the Python package does, can add to it.

use std::sync::{Arc, OnceLock};

use wootz_ir::HostError;
use wootz_runtime::Cancel;
use wootz_runtime::exchange::Transport;

use crate::{Partitioned, Target};

pub trait Embedder: Sync {
    /// The function of a custom call that PJRT was not given. It is asked for as a program is loaded.
    fn find_target(&self, name: &str) -> Result<Option<Target>, HostError>;

    /// Fails as XLA would for the overrides in an encoded `CompileOptionsProto`.
    fn check_options(&self, options: &[u8]) -> Result<(), HostError>;

    /// Has XLA split a program, with its encoded `CompileOptionsProto`, among the devices with these ids.
    fn partition(
        &self,
        stablehlo: &[u8],
        options: &[u8],
        device_ids: &[i64],
    ) -> Result<Partitioned, HostError>;

    /// The way between the processes of these devices, which are one of each.
    fn transport(&self, device_ids: &[i32]) -> Box<dyn Transport>;

    /// The user's way to interrupt a run that this thread is about to start, if there is one.
    fn interrupts(&self) -> Option<&dyn Interrupts>;
}

/// The user's interrupts, such as Ctrl-C.
///
/// One that is raised as a donating call returns leaves its caller with neither the arguments nor the
/// results. So such a call is *sheltered*: an interrupt is held back until the results have been taken.
pub trait Interrupts: Sync {
    /// Readies the token for a run, and shelters that run if it donates. If an interrupt is still to be
    /// raised, the token is cancelled at once.
    fn begin(&self, donates: bool);

    /// Cancelled by an interrupt that is not held back, or has been for too long.
    fn token(&self) -> &Arc<Cancel>;

    /// Whether an interrupt waits for the call to return.
    fn is_holding(&self) -> bool;

    /// Ends the run's shelter after a moment.
    fn end_shelter(&self);

    /// Told that the token ended a run. The call then returns success, with results that have failed, so
    /// that the embedder can raise an exception of its own.
    fn raise(&self);

    /// Told instead that the token kept a donating call from starting. If the embedder can raise its exception in the
    /// place of an error, it says so, and the call fails. A host may delete what was donated to one that succeeds.
    fn raise_in_place_of_error(&self) -> bool;
}

static EMBEDDER: OnceLock<&dyn Embedder> = OnceLock::new();

/// The first call decides.
pub fn embed(embedder: &'static dyn Embedder) {
    EMBEDDER.get_or_init(|| embedder);
}

pub(crate) fn get() -> Option<&'static dyn Embedder> {
    EMBEDDER.get().copied()
}
