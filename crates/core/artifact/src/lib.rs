//! What the compiler hands to whatever runs its code, and the encoding in which Wootz stores things.
//!
//! Invariant: an [`Artifact`]'s image is code that this processor runs, and that keeps to the calling convention
//! for the buffers of its manifest. Nothing can check that. So to make an artifact is `unsafe`, and to load one
//! is not.

pub mod wire;

use std::sync::Arc;

use bytes::Bytes;
use wootz_abi::Allocation;
use wootz_ir::{Check, Location, Op, TensorType};

/// Machine code, with all that running it takes.
#[derive(Clone, Debug)]
pub struct Artifact {
    manifest: Arc<Manifest>,
    image: Bytes,
    constants: Vec<Bytes>,
}

impl Artifact {
    /// # Safety
    ///
    /// All three must be what one compilation by this build of Wootz made, for instructions that this
    /// processor has.
    pub unsafe fn new(manifest: Arc<Manifest>, image: Bytes, constants: Vec<Bytes>) -> Self {
        Self { manifest, image, constants }
    }

    pub fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    /// The position-independent code, with its read-only data.
    pub fn image(&self) -> &Bytes {
        &self.image
    }

    pub fn constants(&self) -> &[Bytes] {
        &self.constants
    }
}

/// What a host needs to know of an image.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// The name of the instruction set that it needs.
    pub instruction_set: String,
    /// The offset of the entry function.
    pub entry: usize,
    /// In order of offset.
    pub functions: Vec<FunctionInfo>,
    pub parameters: Vec<TensorType>,
    pub results: Vec<TensorType>,
    /// Whether the code takes a random state after the parameters, and returns one after the results.
    pub is_random: bool,
    /// The buffer table.
    pub allocations: Vec<Allocation>,
    pub host_calls: Vec<HostCall>,
    pub checks: Vec<Check>,
    pub kernels: Vec<KernelInfo>,
    /// Whether the code writes a counter for each kernel.
    pub is_profiled: bool,
    /// Whether a run that is cancelled may have begun to overwrite a donated parameter.
    pub cancelling_may_spoil: bool,
}

/// Where a function lies in an image, for profilers.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub name: String,
    pub offset: usize,
    pub size: usize,
}

/// An op that the host performs. Its results never share a buffer with its operands.
#[derive(Clone, Debug, PartialEq)]
pub struct HostCall {
    pub op: Op,
    pub operands: Vec<TensorType>,
    pub results: Vec<TensorType>,
    pub location: Location,
}

/// The counts are for one call.
#[derive(Clone, Debug)]
pub struct KernelInfo {
    pub name: String,
    pub location: Location,
    pub flops: u64,
    pub bytes: u64,
    /// Into how many parts its main job is cut for threads.
    pub chunks: usize,
}
