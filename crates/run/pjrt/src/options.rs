//! The parts of XLA's `CompileOptionsProto` that say where a program runs, and what its user chose.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct CompileOptions {
    #[prost(message, optional, tag = "3")]
    pub build: Option<BuildOptions>,
    /// What `jax.jit` was given as `compiler_options`.
    #[prost(btree_map = "string, message", tag = "7")]
    pub overrides: BTreeMap<String, Override>,
}

#[derive(Clone, PartialEq, Message)]
pub struct BuildOptions {
    /// -1 leaves the choice to `assignment`.
    #[prost(int64, tag = "1")]
    pub device_ordinal: i64,
    #[prost(int64, tag = "4")]
    pub replicas: i64,
    #[prost(int64, tag = "5")]
    pub partitions: i64,
    #[prost(message, optional, tag = "9")]
    pub assignment: Option<DeviceAssignment>,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeviceAssignment {
    #[prost(int32, tag = "1")]
    pub replica_count: i32,
    #[prost(int32, tag = "2")]
    pub partition_count: i32,
    #[prost(message, repeated, tag = "3")]
    pub partitions: Vec<Replicas>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Replicas {
    #[prost(int64, repeated, tag = "1")]
    pub device_ids: Vec<i64>,
}

/// An option's value, if it is a Boolean.
#[derive(Clone, PartialEq, Message)]
pub struct Override {
    #[prost(bool, optional, tag = "2")]
    pub flag: Option<bool>,
}

impl DeviceAssignment {
    pub fn one_device(id: i64) -> Self {
        Self { replica_count: 1, partition_count: 1, partitions: vec![Replicas { device_ids: vec![id] }] }
    }

    /// `ids` has the partitions of each replica in turn.
    pub fn from_ranks(ids: &[i64], partitions: usize) -> Self {
        let column =
            |first| Replicas { device_ids: ids.iter().skip(first).step_by(partitions).copied().collect() };
        Self {
            replica_count: (ids.len() / partitions) as i32,
            partition_count: partitions as i32,
            partitions: (0..partitions).map(column).collect(),
        }
    }
}
