//! Whole programs, through the optimiser and through generated code.

mod bands;
mod batches;
mod collectives;
mod dynamic;
mod files;
mod fourier;
mod joins;
mod large;
mod limits;
mod native;
mod polls;
mod random;
mod routines;
mod saving;
mod spectra;
mod stack;
mod stages;
mod threads;

wootz_jit::report_unsupported_isas!();
