//! What StableHLO's reference interpreter offers to a case that runs on several devices.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wootz::{Array, Client, CompileOptions, CustomCall, Executable, Feed, RunOptions, internal};
use wootz_ir::{Attribute, Computation, Op};
use wootz_stablehlo::{Grid, Source};

const RUN_PARALLEL: &str = "interpreter.run_parallel";
const RECEIVE_TIMEOUT: Duration = Duration::from_secs(10);

/// What one `run_parallel` op runs.
pub struct Programs {
    op: Arc<wootz_ir::CustomCall>,
    by_rank: Vec<Computation>,
    /// Each gives one item of the infeed.
    infeed: Vec<Computation>,
}

/// Those of each such op of `main`.
pub fn programs(mut source: Source, main: &Computation) -> wootz_stablehlo::Result<Vec<Programs>> {
    let mut found = Vec::new();
    for node in main.nodes() {
        let Op::CustomCall(op) = &node.op else { continue };
        let (RUN_PARALLEL, Some(Attribute::Literal(partitions))) =
            (&*op.target, op.attributes.get("partitions"))
        else {
            continue;
        };
        let names = |list| match op.attributes.get(list) {
            Some(Attribute::Bytes(lines)) => {
                String::from_utf8_lossy(lines).lines().map(String::from).collect()
            }
            _ => Vec::new(),
        };
        let partitions = partitions.integer_at(0).unwrap_or(1).max(1) as usize;
        source = source.on_grid(Grid { replicas: names("programs").len() / partitions, partitions });
        let functions =
            |list| names(list).iter().map(|name| source.specialize(name, &[])).collect::<Result<_, _>>();
        found.push(Programs {
            op: op.clone(),
            by_rank: functions("programs")?,
            infeed: functions("infeed")?,
        });
    }
    Ok(found)
}

/// A client that can run the case which has these programs.
pub fn client(programs: &[Programs], client: &Client, engine: &CompileOptions) -> Result<Client> {
    let (mut client, mut launches) = (with_host_transfers(client), HashMap::new());
    for Programs { op, by_rank, infeed } in programs {
        let compile =
            |function: &Computation| client.compile_with(&internal::computation(function.clone()), engine);
        let mut compiled = HashMap::new();
        for function in by_rank {
            if !compiled.contains_key(function) {
                compiled.insert(function, compile(function)?);
            }
        }
        let items =
            infeed.iter().map(|function| compile(function)?.run(&[])).collect::<Result<Vec<_>, _>>()?;
        launches
            .insert((**op).clone(), (Vec::from_iter(by_rank.iter().map(|it| compiled[it].clone())), items));
    }
    client.register(RUN_PARALLEL, move |call| {
        let (executables, items) =
            launches.get(internal::custom_call_parts(call).0).context("it is not in `main`")?;
        Ok(launch(call, executables, items)?)
    });
    Ok(client)
}

/// The operands are each device's arguments in turn, and the results likewise.
fn launch(call: &mut CustomCall, executables: &[Executable], items: &[Vec<Array>]) -> Result<()> {
    let infeed = Feed::new();
    items.iter().try_for_each(|item| infeed.push(item.clone()))?;
    infeed.close();
    let mut arguments = operands(call)?.into_iter();
    let runs = executables
        .iter()
        .map(|it| (it.clone(), arguments.by_ref().take(it.parameter_types().len()).collect()));
    let options = RunOptions::new().infeed(&infeed).outfeed(&Feed::new());
    give(call, &internal::run_on_devices(runs.collect(), &options)?.concat())
}

/// Serves `send` and `recv` with a queue for each channel.
fn with_host_transfers(client: &Client) -> Client {
    let queues = Arc::new(Mutex::new(HashMap::<Vec<i64>, Feed>::new()));
    let queue = move |call: &CustomCall| -> wootz::Result<Feed> {
        let mut queues = queues.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(queues.entry(call.attribute("channel")?.into()).or_default().clone())
    };
    let (mut client, same_queue) = (client.clone(), queue.clone());
    client.register("stablehlo.send", move |call| Ok(queue(call)?.push(operands(call)?)?));
    client.register("stablehlo.recv", move |call| {
        let (queue, deadline) = (same_queue(call)?, Instant::now() + RECEIVE_TIMEOUT);
        while Instant::now() < deadline {
            match queue.try_pop() {
                Some(item) => return Ok(give(call, &item)?),
                None => thread::sleep(RECEIVE_TIMEOUT / 10_000),
            }
        }
        Err("nothing was sent".into())
    });
    client
}

fn operands(call: &CustomCall) -> Result<Vec<Array>> {
    let operand = |(position, ty)| Ok(Array::from_bytes(ty, call.operand_bytes(position)?)?);
    call.operand_types().into_iter().enumerate().map(operand).collect()
}

fn give(call: &mut CustomCall, results: &[Array]) -> Result<()> {
    ensure!(
        results.iter().map(Array::ty).eq(&call.result_types()),
        "its results are not of the declared types"
    );
    for (position, array) in results.iter().enumerate() {
        call.result_bytes(position)?.copy_from_slice(array.bytes());
    }
    Ok(())
}
