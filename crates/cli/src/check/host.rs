//! Runs a case on this processor, with what StableHLO's reference interpreter offers to one that has several devices.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use wootz_compile::{Options, machine_of_process};
use wootz_engine::{Array, Connections, Executable, Feed, Invocation, Peer, on_devices, unregistered};
use wootz_ir::{Attribute, Computation, Literal, Op};
use wootz_runtime::ThreadPool;
use wootz_stablehlo::{ParallelRun, Program};

use super::case::Case;
use crate::EngineChoice;

const SEND: &str = "stablehlo.send";
const RECEIVE: &str = "stablehlo.recv";
const RECEIVE_TIMEOUT: Duration = Duration::from_secs(10);

/// What one `run_parallel` op runs.
pub struct DevicePrograms {
    id: u64,
    by_rank: Vec<Computation>,
    /// Each gives one item of the infeed.
    infeed: Vec<Computation>,
}

/// Those of each such op of the function `entry`.
pub fn device_programs(mut source: Program, entry: &str) -> wootz_stablehlo::Result<Vec<DevicePrograms>> {
    let mut found = Vec::new();
    for ParallelRun { id, grid, programs, infeed } in source.parallel_runs(entry)? {
        source = source.on_grid(grid);
        let functions = |names: Vec<String>| {
            names.iter().map(|name| source.specialize(name, &[])).collect::<Result<_, _>>()
        };
        found.push(DevicePrograms { id, by_rank: functions(programs)?, infeed: functions(infeed)? });
    }
    Ok(found)
}

pub fn run(case: &Case, engine: EngineChoice, pool: &ThreadPool) -> Result<Vec<Literal>> {
    let mut host =
        CaseHost { parallel: &case.parallel, executables: HashMap::new(), pool, channels: Mutex::default() };
    let functions = case.parallel.iter().flat_map(|programs| programs.by_rank.iter().chain(&programs.infeed));
    for function in functions.chain([&case.computation]) {
        if !host.executables.contains_key(function) {
            host.executables.insert(function, compile(function, engine)?);
        }
    }
    let arguments = case.arguments.iter().map(Array::from_literal).collect::<Result<_, _>>()?;
    let results = host.run(&host.executables[&case.computation], arguments, None)?;
    Ok(results.iter().map(Array::to_literal).collect::<Result<_, _>>()?)
}

fn compile(function: &Computation, engine: EngineChoice) -> wootz_engine::Result<Executable> {
    for node in function.all_nodes() {
        if let Op::CustomCall(call) = &node.op
            && ![ParallelRun::TARGET, SEND, RECEIVE].contains(&&*call.target)
        {
            return Err(unregistered(call).at(&node.location));
        }
    }
    if engine.interpret {
        return Executable::interpreted(function);
    }
    let options = Options { uses_disk_cache: true, ..Options::new(machine_of_process(None)?) };
    Executable::load(&wootz_explain::compile(function.name(), function, &options)?)
}

struct CaseHost<'c> {
    parallel: &'c [DevicePrograms],
    executables: HashMap<&'c Computation, Executable>,
    pool: &'c ThreadPool,
    /// What has been sent on each channel, and not received.
    channels: Mutex<HashMap<u64, Arc<Feed>>>,
}

impl CaseHost<'_> {
    /// A run that is one of several has a peer, and the infeed that they share.
    fn run(
        &self,
        executable: &Executable,
        arguments: Vec<Array>,
        among_others: Option<(&Peer, &Feed)>,
    ) -> wootz_engine::Result<Vec<Array>> {
        let ((peer, infeed), unread) = (among_others.unzip(), feed());
        let (pool, outfeed) = (Some(self.pool), peer.map(|_| &unread));
        let mut handler = |call: &mut Invocation| Ok(self.serve(call)?);
        let connections =
            Connections { pool, peer, infeed, outfeed, handler: Some(&mut handler), ..Default::default() };
        executable.run(arguments, connections)
    }

    fn serve(&self, call: &mut Invocation) -> Result<()> {
        let copy = |(ty, bytes): (&wootz_ir::TensorType, &&[u8])| Array::from_bytes(ty.clone().into(), bytes);
        let operands =
            call.operand_types.iter().zip(call.operands).map(copy).collect::<Result<Vec<_>, _>>()?;
        let results = match &*call.op.target {
            SEND => return Ok(self.channel(call)?.push(operands, None)?),
            RECEIVE => receive(&*self.channel(call)?)?,
            _ => self.run_parallel(number(call, ParallelRun::ID)?, operands)?,
        };
        ensure!(
            results.iter().map(|array| &*array.ty).eq(&call.op.results),
            "its results are not of the declared types"
        );
        call.results.iter_mut().zip(results).for_each(|(bytes, array)| bytes.copy_from_slice(array.bytes()));
        Ok(())
    }

    fn channel(&self, call: &Invocation) -> Result<Arc<Feed>> {
        let mut channels = self.channels.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(channels.entry(number(call, "channel")?).or_insert_with(|| feed().into()).clone())
    }

    /// The operands are each device's arguments in turn, and the results likewise.
    fn run_parallel(&self, id: u64, operands: Vec<Array>) -> Result<Vec<Array>> {
        let programs =
            self.parallel.iter().find(|programs| programs.id == id).context("it is not in `main`")?;
        let infeed = feed();
        for function in &programs.infeed {
            infeed.push(self.run(&self.executables[function], Vec::new(), None)?, None)?;
        }
        infeed.close();
        let executables = Vec::from_iter(programs.by_rank.iter().map(|function| &self.executables[function]));
        let mut operands = operands.into_iter();
        let take = |it: &&Executable| Vec::from_iter(operands.by_ref().take(it.signature().parameters.len()));
        let arguments = Vec::from_iter(executables.iter().map(take));
        let run = |executable: &Executable, peer: &Peer| {
            self.run(executable, arguments[peer.rank()].clone(), Some((peer, &infeed)))
        };
        Ok(on_devices(&executables, run)?.concat())
    }
}

fn feed() -> Feed {
    Feed::new(NonZero::<usize>::MAX)
}

fn number(call: &Invocation, attribute: &str) -> Result<u64> {
    match call.op.attributes.get(attribute) {
        Some(Attribute::Literal(literal)) if literal.ty().count() == 1 => Ok(literal.bits_at(0) as u64),
        _ => bail!("there is no attribute `{attribute}`"),
    }
}

fn receive(channel: &Feed) -> Result<Vec<Array>> {
    let deadline = Instant::now() + RECEIVE_TIMEOUT;
    while Instant::now() < deadline {
        match channel.try_pop() {
            Some(item) => return Ok(item),
            None => thread::sleep(RECEIVE_TIMEOUT / 10_000),
        }
    }
    bail!("nothing was sent")
}
