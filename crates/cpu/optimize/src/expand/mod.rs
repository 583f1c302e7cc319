//! Passes that spell ops and element types out in terms of the core ones.

// Ops with structure. They may emit any element-wise op on any element type.
pub mod collectives;
pub mod contraction;
pub mod fft;
pub mod linalg;
pub mod rng;
pub mod scalar_functions;
pub mod sort;
pub mod window;

// Element types and special functions.
pub mod complex;
#[cfg(test)]
mod element_testing;
pub mod narrow;
pub mod special;

// Empty tensors.
pub mod empty;

#[cfg(test)]
mod tests;
