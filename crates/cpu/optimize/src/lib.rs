//! IR-to-IR passes, for any target. [`optimize`] runs [`PIPELINE`] and leaves only core ops.
//!
//! Unless [`Options::fast_math`] is set, every pass keeps the results of element-wise arithmetic bit for
//! bit, apart from the sign and payload of a NaN. Elementary functions keep to their bound of 2 ULP, and
//! reductions and contractions may take their terms in another order.

#![forbid(unsafe_code)]

mod batch;
mod copy;
mod core_ops;
mod dead_code;
mod expand;
mod histogram;
mod hoist;
mod inline;
mod long_scan;
mod merge_exchanges;
mod narrow_positions;
mod pass;
pub mod portable;
pub mod rebuild;
mod search;
pub mod simplify;
mod unroll;
pub mod weights;

pub use pass::{Options, Pass, optimize, run_passes};
pub use search::any_node;

pub const PIPELINE: &[Pass] = &[
    Pass::new("inline", inline::run),
    Pass::with_options("simplify", simplify::run),
    Pass::new("collectives", expand::collectives::run),
    // Ops with structure. They may assume that no tensor is empty.
    Pass::new("empty", expand::empty::run),
    Pass::with_options("linalg", expand::linalg::run),
    Pass::new("fft", expand::fft::run),
    Pass::new("rng", expand::rng::run),
    Pass::new("window", expand::window::run),
    Pass::new("scalar-functions", expand::scalar_functions::run),
    Pass::new("sort", expand::sort::run),
    Pass::with_options("contraction", expand::contraction::run),
    // Element types and special functions.
    Pass::new("complex", expand::complex::run),
    Pass::new("special", expand::special::run),
    Pass::new("narrow", expand::narrow::run),
    // Empty tensors.
    Pass::new("empty", expand::empty::run),
    // From here on, only core ops remain.
    Pass::with_options("simplify", simplify::run),
    Pass::new("narrow-positions", narrow_positions::run),
    Pass::with_options("histogram", histogram::run),
    Pass::with_options("long-scan", long_scan::run),
    Pass::new("unroll", unroll::run),
    Pass::with_options("hoist", hoist::run),
    Pass::with_options("simplify", simplify::run),
    // No other pass needs to know of batches.
    Pass::with_options("batch", batch::run),
    Pass::with_options("weights", weights::run),
    Pass::new("merge-exchanges", merge_exchanges::run),
    Pass::new("check-core", core_ops::run),
];
