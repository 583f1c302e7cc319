//! The ops, one family to a file.

mod activation;
mod array;
mod axis_range;
mod basic;
mod blocks;
pub(crate) mod bounded;
mod boxes;
mod cast;
mod colour;
mod control;
mod convolution;
mod creation;
mod diagonal;
mod elementwise;
mod fft;
mod identity;
mod indexing;
mod joining;
mod linalg;
mod list;
mod lookup;
mod loops;
mod loss;
mod matmul;
mod module;
mod normalization;
mod offsets;
mod operands;
mod padding;
mod patches;
mod pooling;
mod printing;
mod quantization;
mod random;
mod reduction;
mod requantization;
mod reshape;
mod resize;
mod scatter;
mod segment;
mod sequence;
mod sets;
pub(crate) mod shapes;
mod slicing;
mod sort;
mod special;
mod tensor_array;
mod training;
mod tridiagonal;
mod variable;
pub(crate) mod variant;
mod warp;
mod window;
mod xla;

use crate::table::OpRow;

/// Each family, with its heading in the list of ops.
pub(crate) const FAMILIES: &[(&str, &[OpRow])] = &[
    ("Constants and shapes", basic::OPS),
    ("Identities and checks", identity::OPS),
    ("Calls, branches and loops", control::OPS),
    ("StableHLO", module::OPS),
    ("XLA's own", xla::OPS),
    ("Printing", printing::OPS),
    ("Variables", variable::OPS),
    ("Lookup tables", lookup::OPS),
    ("TensorLists", list::OPS),
    ("TensorArrays and stacks", tensor_array::OPS),
    ("Optionals", variant::OPS),
    ("Element-wise", elementwise::OPS),
    ("Casts and complex numbers", cast::OPS),
    ("Special functions", special::OPS),
    ("Reductions", reduction::OPS),
    ("Fills and ranges", creation::OPS),
    ("Reshaping and reordering", array::OPS),
    ("Joining and splitting", joining::OPS),
    ("Padding", padding::OPS),
    ("Slices", slicing::OPS),
    ("Gathering", indexing::OPS),
    ("Scattering", scatter::OPS),
    ("Selections", sets::OPS),
    ("Segments", segment::OPS),
    ("Sorting and searching", sort::OPS),
    ("Random numbers", random::OPS),
    ("Fourier transforms", fft::OPS),
    ("Linear algebra", linalg::OPS),
    ("Diagonals", diagonal::OPS),
    ("Tridiagonal matrices", tridiagonal::OPS),
    ("Matrix products", matmul::OPS),
    ("Convolutions", convolution::OPS),
    ("Pooling", pooling::OPS),
    ("Normalisation", normalization::OPS),
    ("Activations", activation::OPS),
    ("Fake quantisation", quantization::OPS),
    ("Fake quantisation", requantization::OPS),
    ("Losses", loss::OPS),
    ("Blocks of images", blocks::OPS),
    ("Patches and morphology", patches::OPS),
    ("Resizing", resize::OPS),
    ("Warping and cropping", warp::OPS),
    ("Colours", colour::OPS),
    ("Bounding boxes", boxes::OPS),
    ("Optimisers", training::OPS),
];
