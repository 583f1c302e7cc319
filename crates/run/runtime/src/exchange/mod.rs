//! Moves bytes between the devices that run one program.
//!
//! Every collective has been compiled to *exchanges*, which copy or add up blocks, and to ordinary code around them.
//! A [`Schedule`] says what each exchange of a program copies. A [`Session`] is one run of it, in which each
//! of this process's devices has a thread and a [`Seat`]. Those that an exchange connects *meet*, and copy
//! straight from one another's buffers. What leaves the process goes through a [`Channel`].
//!
//! Invariants:
//!
//! - Nobody leaves a meeting while another may still touch its buffers.
//! - Once a device fails, every other one fails at its next meeting, in every process. None waits for ever.
//! - Bytes are delivered only among devices that are at the same exchange of the same run.

mod channel;
mod meeting;
mod schedule;
mod session;
mod sum;

pub use channel::{Channel, PartSink, Pattern, Transport, Wire};
pub use schedule::{Placement, Schedule, Traffic, Transfer};
pub use session::{Seat, Session};
pub use sum::Float;
