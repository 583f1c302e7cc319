//! Products, factorisations and sorts, written once in the vector IR.

#![forbid(unsafe_code)]

pub mod factor;
pub mod product;
pub mod sort;
