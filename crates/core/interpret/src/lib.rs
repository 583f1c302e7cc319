//! Evaluates IR plainly, straight from the StableHLO specification.
//!
//! This is the oracle for generated code, so it shares no lowering and no maths with the compiler.
//!
//! - What IEEE 754 defines is exact. Other functions, contractions, FFTs and factorisations are computed
//!   in `f64` and rounded once.
//! - Combiners apply in row-major order, starting from the initial value.
//! - A tensor too large for memory is an error.

#![forbid(unsafe_code)]

mod collective;
mod complex;
mod contraction;
mod elementwise;
mod fft;
pub mod fold;
mod host;
mod index;
mod indexing;
mod linalg;
mod machine;
mod movement;
mod number;
mod post;
mod reduction;
mod rng;
mod scalar;
mod sort;
mod special;
mod storage;

use wootz_ir::{Computation, Literal, Op, Result, TensorType};

pub use host::{Host, NoHost};
pub use post::Mailbox;

/// Runs `computation` on `arguments`.
pub fn evaluate(
    computation: &Computation,
    arguments: &[Literal],
    host: &mut dyn Host,
) -> Result<Vec<Literal>> {
    machine::expect_types("argument", arguments, &computation.types(computation.parameters()))?;
    machine::call(computation, arguments.to_vec(), host)
}

/// Runs one op, with no host. The operands' and results' types must be those of a node that a
/// [`Builder`](wootz_ir::Builder) accepted.
pub fn evaluate_op(op: &Op, operands: &[Literal], results: &[TensorType]) -> Result<Vec<Literal>> {
    evaluate_op_in_place(op, operands.to_vec(), results)
}

/// Like [`evaluate_op`], but an update overwrites an operand that nobody else holds.
pub fn evaluate_op_in_place(op: &Op, operands: Vec<Literal>, results: &[TensorType]) -> Result<Vec<Literal>> {
    machine::apply(op, operands, results, &mut NoHost)
}
