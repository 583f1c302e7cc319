//! The message for a manifest.

use prost::{Message, Oneof};
use wootz_abi as abi;
use wootz_artifact as artifact;
use wootz_artifact::wire::{self, Encodes, read_each, read_optional};

use super::host_call::HostCall;
use crate::Result;

#[derive(Message)]
pub(super) struct Manifest {
    #[prost(string, tag = "1")]
    instruction_set: String,
    #[prost(uint64, tag = "2")]
    entry: u64,
    #[prost(message, repeated, tag = "3")]
    functions: Vec<FunctionInfo>,
    #[prost(message, repeated, tag = "4")]
    parameters: Vec<wire::TensorType>,
    #[prost(message, repeated, tag = "5")]
    results: Vec<wire::TensorType>,
    #[prost(bool, tag = "6")]
    is_random: bool,
    #[prost(message, repeated, tag = "7")]
    allocations: Vec<Allocation>,
    #[prost(message, repeated, tag = "8")]
    host_calls: Vec<HostCall>,
    #[prost(message, repeated, tag = "9")]
    checks: Vec<wire::Check>,
    #[prost(message, repeated, tag = "10")]
    kernels: Vec<KernelInfo>,
    #[prost(bool, tag = "11")]
    is_profiled: bool,
    #[prost(bool, tag = "12")]
    cancelling_may_spoil: bool,
}

impl Encodes<artifact::Manifest> for Manifest {
    fn of(manifest: &artifact::Manifest) -> Self {
        Self {
            instruction_set: manifest.instruction_set.clone(),
            entry: Encodes::of(&manifest.entry),
            functions: Encodes::of_each(&manifest.functions),
            parameters: Encodes::of_each(&manifest.parameters),
            results: Encodes::of_each(&manifest.results),
            is_random: manifest.is_random,
            allocations: Encodes::of_each(&manifest.allocations),
            host_calls: Encodes::of_each(&manifest.host_calls),
            checks: Encodes::of_each(&manifest.checks),
            kernels: Encodes::of_each(&manifest.kernels),
            is_profiled: manifest.is_profiled,
            cancelling_may_spoil: manifest.cancelling_may_spoil,
        }
    }

    fn read(self) -> Result<artifact::Manifest> {
        Ok(artifact::Manifest {
            instruction_set: self.instruction_set,
            entry: self.entry.read()?,
            functions: read_each(self.functions)?,
            parameters: read_each(self.parameters)?,
            results: read_each(self.results)?,
            is_random: self.is_random,
            allocations: read_each(self.allocations)?,
            host_calls: read_each(self.host_calls)?,
            checks: read_each(self.checks)?,
            kernels: read_each(self.kernels)?,
            is_profiled: self.is_profiled,
            cancelling_may_spoil: self.cancelling_may_spoil,
        })
    }
}

#[derive(Message)]
struct FunctionInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(uint64, tag = "3")]
    size: u64,
}

impl Encodes<artifact::FunctionInfo> for FunctionInfo {
    fn of(artifact::FunctionInfo { name, offset, size }: &artifact::FunctionInfo) -> Self {
        Self { name: name.clone(), offset: Encodes::of(offset), size: Encodes::of(size) }
    }

    fn read(self) -> Result<artifact::FunctionInfo> {
        Ok(artifact::FunctionInfo { name: self.name, offset: self.offset.read()?, size: self.size.read()? })
    }
}

#[derive(Message)]
struct Allocation {
    #[prost(uint64, tag = "1")]
    bytes: u64,
    #[prost(oneof = "Role", tags = "2, 3, 4, 5, 6, 7")]
    role: Option<Role>,
}

#[derive(Oneof)]
enum Role {
    #[prost(uint64, tag = "2")]
    Parameter(u64),
    #[prost(uint64, tag = "3")]
    Result(u64),
    #[prost(message, tag = "4")]
    Donated(wire::Pair),
    #[prost(uint64, tag = "5")]
    Constant(u64),
    #[prost(message, tag = "6")]
    Scratch(()),
    #[prost(uint64, tag = "7")]
    Workspaces(u64),
}

impl Encodes<abi::Allocation> for Allocation {
    fn of(allocation: &abi::Allocation) -> Self {
        let role = match allocation.role {
            abi::Role::Parameter(number) => Role::Parameter(Encodes::of(&number)),
            abi::Role::Result(number) => Role::Result(Encodes::of(&number)),
            abi::Role::Donated { parameter, result } => Role::Donated(Encodes::of(&(parameter, result))),
            abi::Role::Constant(number) => Role::Constant(Encodes::of(&number)),
            abi::Role::Scratch => Role::Scratch(()),
            abi::Role::Workspaces { worker_bytes } => Role::Workspaces(Encodes::of(&worker_bytes)),
        };
        Self { bytes: Encodes::of(&allocation.bytes), role: Some(role) }
    }

    fn read(self) -> Result<abi::Allocation> {
        let role = match self.role.ok_or_else(wire::damaged)? {
            Role::Parameter(number) => abi::Role::Parameter(number.read()?),
            Role::Result(number) => abi::Role::Result(number.read()?),
            Role::Donated(pair) => {
                pair.read().map(|(parameter, result)| abi::Role::Donated { parameter, result })?
            }
            Role::Constant(number) => abi::Role::Constant(number.read()?),
            Role::Scratch(()) => abi::Role::Scratch,
            Role::Workspaces(worker_bytes) => abi::Role::Workspaces { worker_bytes: worker_bytes.read()? },
        };
        Ok(abi::Allocation { role, bytes: self.bytes.read()? })
    }
}

#[derive(Message)]
struct KernelInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    location: Option<wire::Location>,
    #[prost(uint64, tag = "3")]
    flops: u64,
    #[prost(uint64, tag = "4")]
    bytes: u64,
    #[prost(uint64, tag = "5")]
    chunks: u64,
}

impl Encodes<artifact::KernelInfo> for KernelInfo {
    fn of(kernel: &artifact::KernelInfo) -> Self {
        let &artifact::KernelInfo { ref name, ref location, flops, bytes, ref chunks } = kernel;
        Self {
            name: name.clone(),
            location: location.as_ref().map(Encodes::of),
            flops,
            bytes,
            chunks: Encodes::of(chunks),
        }
    }

    fn read(self) -> Result<artifact::KernelInfo> {
        let Self { name, location, flops, bytes, chunks } = self;
        Ok(artifact::KernelInfo {
            name,
            location: read_optional(location)?,
            flops,
            bytes,
            chunks: chunks.read()?,
        })
    }
}
