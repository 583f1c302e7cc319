//! Gets the program of one device from a sharded one, with how its parameters and results are sharded.

use prost::Message;

use crate::embedder;
use crate::error::{Error, Result};

/// What XLA's partitioner made.
pub struct Partitioned {
    /// One device's program.
    pub stablehlo: Vec<u8>,
    /// The same as an encoded `HloModuleProto`, which alone has the shardings in the form that hosts take.
    pub hlo: Vec<u8>,
}

#[derive(Message)]
struct HloModule {
    #[prost(bytes, optional, tag = "12")]
    result_sharding: Option<Vec<u8>>,
    #[prost(bytes, repeated, tag = "14")]
    parameter_shardings: Vec<Vec<u8>>,
}

#[derive(Message)]
struct OpSharding {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(bytes, repeated, tag = "5")]
    leaves: Vec<Vec<u8>>,
}

const TUPLE: i32 = 2;
/// All of its fields have their defaults.
const REPLICATED: &[u8] = &[];

pub fn partition(stablehlo: &[u8], options: &[u8], device_ids: &[i64]) -> Result<Partitioned> {
    let embedder = embedder::get().ok_or_else(|| {
        Error::unimplemented("a sharded program needs XLA's partitioner, which only JAX lends to the plugin")
    })?;
    embedder.partition(stablehlo, options, device_ids).map_err(Error::invalid)
}

impl Partitioned {
    /// An encoded `OpSharding` for each parameter, and for each result.
    pub fn shardings(&self, parameters: usize, results: usize) -> Result<[Vec<Vec<u8>>; 2]> {
        let module = HloModule::decode(&self.hlo[..]).map_err(unreadable)?;
        Ok([
            one_each(module.parameter_shardings, parameters)?,
            // XLA gives even an empty tuple one.
            one_each(module.result_sharding.into_iter().collect(), results.max(1))?,
        ])
    }
}

/// A sharding that is no tuple may stand for all the values in one.
fn one_each(shardings: Vec<Vec<u8>>, count: usize) -> Result<Vec<Vec<u8>>> {
    let mut flat = Vec::new();
    for encoded in shardings {
        match OpSharding::decode(&encoded[..]).map_err(unreadable)? {
            OpSharding { kind: TUPLE, leaves } => flat.extend(leaves),
            _ => flat.push(encoded),
        }
    }
    match &flat[..] {
        _ if count == 0 => Ok(Vec::new()),
        [] => Ok(vec![REPLICATED.into(); count]),
        [only] => Ok(vec![only.clone(); count]),
        each if each.len() == count => Ok(flat),
        _ => Err(unreadable(format!("it has {} shardings for {count} values", flat.len()))),
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        wootz_pjrt::c::Error_Code::INTERNAL,
        format!("XLA's partitioned program cannot be read: {cause}"),
    )
}
