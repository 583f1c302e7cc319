//! Readies a function for another compiler, which reads StableHLO of some version.
//!
//! What that compiler has stays whole, since it knows its device better than our expansions do. What is
//! left prints as ops of that version, and as those of CHLO that every version has had.

mod checks;
mod ops;

use wootz_ir::{Computation, Result};

use crate::{Options, Pass, expand, inline, run_passes, simplify};

/// The major, minor and patch numbers of a version of StableHLO.
pub type Version = [i64; 3];

/// The first in which gathers and scatters have batch axes.
pub const OLDEST: Version = [1, 1, 0];

const PASSES: &[Pass] = &[
    Pass::new("inline", inline::run),
    Pass::with_options("simplify", simplify::run),
    Pass::new("empty", expand::empty::run),
    Pass::with_options("own-ops", ops::expand_own),
    // The specification leaves random bits open, and ours are the same on every device.
    Pass::new("rng", expand::rng::run),
    // From here on, checks and loops are outside combiners.
    Pass::new("scalar-functions", expand::scalar_functions::run),
    Pass::new("empty", expand::empty::run),
    Pass::with_options("simplify", simplify::run),
];

pub struct Portable {
    /// If there are checks, it has one more result: an `i32` that is 0, or else 1 more than the position of
    /// the first check that failed. Tokens are empty `Bool` vectors in its signature.
    pub computation: Computation,
    pub checks: Vec<wootz_ir::Check>,
}

/// Each of `donations` is a parameter and a result of its type. When a check fails, that result is the
/// parameter, so that nothing is lost with the donation.
pub fn portable(
    function: &Computation,
    version: Version,
    donations: &[(usize, usize)],
    options: &Options,
) -> Result<Portable> {
    let expanded = run_passes(function, PASSES, options, |_, _, _| {})?;
    let (pure, checks) = checks::into_result(&expanded, donations)?;
    Ok(Portable { computation: ops::respell(&ops::without_tokens(&pure)?, version)?, checks })
}
