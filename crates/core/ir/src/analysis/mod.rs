//! Facts about functions that more than one stage of the compiler needs. Nothing here changes a function.

mod cost;
mod counter;
mod idle;
mod masking;
mod range;
mod rows;
mod stacking;

pub use cost::{Estimates, GUESSED_TRIPS, commonest_bytes};
pub use counter::{Loop, constant, trip_count};
pub use masking::{Flagged, Masking, reduction_by};
pub use range::{Range, opposite};
pub use rows::{RowAxes, RowAxis};
pub use stacking::{Stacked, stacked_inputs, stacked_outputs};
