//! Reads TensorFlow's files, and executes their functions symbolically into Wootz's IR.
//!
//! A function of a [`Library`], a [`Graph`] with its config and a signature of a [`SavedModel`] are each a
//! [`GraphFunction`], which gives IR for the arguments of a call.
//!
//! Invariants:
//!
//! - A result is plain TensorFlow's, or else the program is refused.
//! - A node that no output or effect needs is never looked at.
//! - No input causes a panic. Nothing recurses on the depth of a graph, and whatever nests is bounded.

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod attr;
mod body;
mod boundary;
mod checkpoint;
mod constants;
mod context;
mod execute;
mod functions;
mod graph;
mod library;
mod ops;
mod print;
mod program;
mod proto;
mod saved_model;
mod single;
mod sizes;
mod table;
mod types;

pub use checkpoint::Checkpoint;
use error::{Error, Result};
pub use graph::{Graph, fetch_nodes};
pub use library::Library;
pub use print::{PRINT, print};
pub use program::{GraphFunction, UnsupportedOp};
pub use saved_model::SavedModel;
pub use single::single_op;
pub use table::op_signatures;
pub use types::element_numbered;

/// Names for a message, the first few if there are many.
fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 12;
    let shown =
        Vec::from_iter(names.iter().take(SHOWN).map(|name| format!("`{}`", name.as_ref()))).join(", ");
    match names.len() {
        0 => "none".into(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", count - SHOWN),
    }
}
