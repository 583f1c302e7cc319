//! Reads StableHLO and XLA's HLO into Wootz's IR, and prints the IR as StableHLO.
//!
//! [`parse`] reads text or bytecode into one generic tree of ops, which knows nothing of what they mean.
//! [`Program::specialize`] builds IR from a function of that tree, for given shapes.
//!
//! Invariants:
//!
//! - No input causes a panic. Whatever nests is bounded by [`MAX_NESTING`].
//! - Reading what [`print`] wrote gives an equal computation, if that is for one device.

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod attribute;
mod bytecode;
mod parallel;
mod print;
mod source;
mod specialize;
mod text;
mod tree;
mod types;

pub use error::{Error, ErrorKind, Result};
pub use parallel::ParallelRun;
pub use print::{CallingConvention, Listing, print, print_without_chlo};
pub use source::{Binding, DeclaredSignature, Grid, Parameter, Program, is_hlo, parse};
pub use wootz_source::Donation;

/// How deeply regions, calls, types and attributes may nest. The readers recurse into them, so the
/// deepest programs need several megabytes of stack.
pub const MAX_NESTING: usize = 1024;
