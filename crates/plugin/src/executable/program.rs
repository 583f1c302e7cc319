//! A compiled program, with all that the host may ask of it.

use std::sync::OnceLock;

use prost::Message;
use wootz_artifact::Artifact;
use wootz_compile::{Options, machine_of_process};
use wootz_engine::{Executable, Native};
use wootz_ir::{Computation, Op};
use wootz_optimize::{PIPELINE, any_node, run_passes};
use wootz_pjrt::c;
use wootz_runtime::as_compiler;
use wootz_stablehlo::{Donation, Grid, Program};

use super::assignment::Assignment;
use super::describe::Description;
use super::layouts::{choose_for_results, stored_shapes, with_layouts};
use super::partition::{Partitioned, partition};
use super::traced::Traced;
use crate::client::Client;
use crate::device::MEMORY_KINDS;
use crate::error::{Error, Result};
use crate::ffi::Sites;
use crate::shape::Shape;

/// Less work than this, in operations and bytes, takes about as long as handing it to another thread.
const SLIGHT_WORK: u64 = 1 << 14;

/// XLA's option, so that one program can ask it of either compiler.
const FAST_MATH: &str = "xla_cpu_enable_fast_math";

pub struct PjrtExecutable {
    pub executable: Executable,
    pub origin: Provenance,
    pub parameters: Vec<Shape>,
    pub results: Vec<Shape>,
    pub sites: Sites,
    /// Pairs of a parameter and the result that takes over its buffer.
    pub donations: Vec<(usize, usize)>,
    is_slight: bool,
    description: OnceLock<Description>,
    text: OnceLock<Result<String>>,
    traced: OnceLock<Result<Traced>>,
}

// SAFETY: the description's pointers are to its own constant data, and foreign functions and their states
// may be used by several threads at once.
unsafe impl Send for PjrtExecutable {}
// SAFETY: as for `Send`.
unsafe impl Sync for PjrtExecutable {}

/// What the code does not tell, and is saved beside it.
#[derive(Message)]
pub struct Provenance {
    #[prost(string, tag = "1")]
    pub name: String,
    /// The program of one device.
    #[prost(bytes, tag = "2")]
    stablehlo: Vec<u8>,
    /// An encoded `CompileOptionsProto`.
    #[prost(bytes, tag = "3")]
    pub options: Vec<u8>,
    /// For each parameter, a position in [`MEMORY_KINDS`].
    #[prost(bytes, tag = "4")]
    pub parameter_memories: Vec<u8>,
    #[prost(bytes, tag = "5")]
    pub result_memories: Vec<u8>,
    /// For each parameter, its `mhlo.layout_mode`.
    #[prost(string, repeated, tag = "6")]
    parameter_layouts: Vec<String>,
    #[prost(string, repeated, tag = "7")]
    result_layouts: Vec<String>,
    /// For each parameter, an encoded `OpSharding`. There are none if the program has one partition.
    #[prost(bytes, repeated, tag = "8")]
    pub parameter_shardings: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "9")]
    pub result_shardings: Vec<Vec<u8>>,
    #[prost(uint64, tag = "10")]
    replicas: u64,
    #[prost(uint64, tag = "11")]
    partitions: u64,
    #[prost(bool, tag = "12")]
    has_loops: bool,
}

fn parse(stablehlo: &[u8], grid: Grid) -> Result<Program> {
    Ok(wootz_stablehlo::parse("<program>", stablehlo)?.with_host_lapack().on_grid(grid))
}

fn specialize(source: &Program) -> Result<Computation> {
    Ok(source.specialize(source.entry()?, &[])?)
}

fn is_fast_math(options: &[u8]) -> Result<bool> {
    Ok(super::decode(options)?.overrides.get(FAST_MATH).is_some_and(|value| value.flag == Some(true)))
}

fn choices(options: &[u8], mut donations: Vec<(usize, usize)>) -> Result<Options> {
    // In one order, so that a program which is compiled again gets the same plan.
    donations.sort_unstable();
    let fast_math = is_fast_math(options)?;
    Ok(Options { fast_math, donations, uses_disk_cache: true, ..Options::new(machine_of_process(None)?) })
}

fn memories(kinds: Vec<Option<&str>>) -> Result<Vec<u8>> {
    let position = |kind| {
        let found = MEMORY_KINDS.iter().position(|&known| known == kind).map(|position| position as u8);
        found.ok_or_else(|| Error::invalid(format!("there is no memory of the kind `{kind}`")))
    };
    kinds.into_iter().map(|kind| kind.map_or(Ok(0), position)).collect()
}

/// Pairs donated parameters with results of their size: first those that name a result, then the rest.
fn donations(computation: &Computation, wishes: &[Donation]) -> Vec<(usize, usize)> {
    let bytes = |values| Vec::from_iter(computation.types(values).iter().map(|ty| ty.bytes()));
    let parameters = bytes(computation.parameters());
    let mut free = Vec::from_iter(bytes(computation.results()).into_iter().map(Some));
    let mut order = Vec::from_iter(0..wishes.len());
    order.sort_by_key(|&parameter| wishes[parameter] == Donation::Buffer);
    let pair = |parameter: usize| {
        let size = Some(parameters[parameter]);
        let result = match wishes[parameter] {
            Donation::None => None,
            Donation::Aliases(result) => Some(result).filter(|&result| free[result] == size),
            Donation::Buffer => free.iter().position(|&room| room == size),
        }?;
        free[result] = None;
        Some((parameter, result))
    };
    order.into_iter().filter_map(pair).collect()
}

impl PjrtExecutable {
    pub fn compile(
        client: &Client,
        stablehlo: &[u8],
        options: &[u8],
        assignment: &Assignment,
    ) -> Result<Self> {
        // Partitioning and loading call the embedder, whose code may mind which stack it is on.
        let grid = assignment.grid;
        let partitioned =
            (grid.partitions > 1).then(|| partition(stablehlo, options, &assignment.ids())).transpose()?;
        let (artifact, origin) = as_compiler(|| Self::generate(stablehlo, options, grid, partitioned))?;
        Self::new(client, &artifact, origin)
    }

    /// What is asked of the parameters and results is read from the whole program, as partitioning loses it.
    fn generate(
        stablehlo: &[u8],
        options: &[u8],
        grid: Grid,
        partitioned: Option<Partitioned>,
    ) -> Result<(Artifact, Provenance)> {
        let source = parse(stablehlo, grid)?;
        let entry = source.entry()?;
        let wishes =
            Vec::from_iter(source.signature(entry)?.parameters.iter().map(|parameter| parameter.donation));
        let [parameter_kinds, result_kinds] = source.annotations(entry, "mhlo.memory_kind")?;
        let [parameter_layouts, mut result_layouts] = source
            .annotations(entry, "mhlo.layout_mode")?
            .map(|modes| Vec::from_iter(modes.into_iter().map(|mode| mode.unwrap_or_default().to_owned())));
        let (computation, [parameter_shardings, result_shardings]) = match &partitioned {
            None => (specialize(&source)?, Default::default()),
            Some(partitioned) => (
                specialize(&parse(&partitioned.stablehlo, grid)?)?,
                partitioned.shardings(parameter_layouts.len(), result_layouts.len())?,
            ),
        };
        choose_for_results(&computation, &mut result_layouts);
        let computation = with_layouts(computation, [&parameter_layouts, &result_layouts])?;
        let origin = Provenance {
            name: source.name().unwrap_or(entry).into(),
            stablehlo: partitioned.map_or_else(|| stablehlo.into(), |partitioned| partitioned.stablehlo),
            options: options.into(),
            parameter_memories: memories(parameter_kinds)?,
            result_memories: memories(result_kinds)?,
            parameter_layouts,
            result_layouts,
            parameter_shardings,
            result_shardings,
            replicas: grid.replicas as u64,
            partitions: grid.partitions as u64,
            has_loops: any_node(&computation, |_, node| matches!(node.op, Op::While { .. })),
        };
        let choices = choices(options, donations(&computation, &wishes))?;
        Ok((wootz_explain::compile(&origin.name, &computation, &choices)?, origin))
    }

    fn new(client: &Client, artifact: &Artifact, origin: Provenance) -> Result<Self> {
        let (executable, manifest) = (Executable::load(artifact)?, artifact.manifest());
        let donations = manifest.allocations.iter().filter_map(|allocation| match allocation.role {
            wootz_abi::Role::Donated { parameter, result } => Some((parameter, result)),
            _ => None,
        });
        let sites = Sites::new(&manifest.host_calls, client.pool.threads())?;
        let work = manifest.kernels.iter().flat_map(|kernel| [kernel.flops, kernel.bytes]);
        Ok(Self {
            is_slight: !origin.has_loops
                && sites.is_empty()
                && work.fold(0, u64::saturating_add) < SLIGHT_WORK,
            parameters: stored_shapes(&executable.signature().parameters, &origin.parameter_layouts)?,
            results: stored_shapes(&executable.signature().results, &origin.result_layouts)?,
            donations: donations.collect(),
            executable,
            origin,
            sites,
            description: OnceLock::new(),
            text: OnceLock::new(),
            traced: OnceLock::new(),
        })
    }

    pub fn grid(&self) -> Grid {
        Grid { replicas: self.origin.replicas as usize, partitions: self.origin.partitions as usize }
    }

    /// Whether a run is sure to be over in a few microseconds.
    pub fn is_slight(&self) -> bool {
        self.is_slight
    }

    pub fn native(&self) -> &Native {
        self.executable.native().expect("the plugin never interprets")
    }

    pub fn serialize(&self) -> Vec<u8> {
        wootz_compile::save(&self.native().to_artifact(), self.origin.encode_to_vec())
    }

    /// # Safety
    ///
    /// The bytes are code that will be run. They must be what [`serialize`](Self::serialize) gave.
    pub unsafe fn deserialize(client: &Client, bytes: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (artifact, note) = unsafe { wootz_compile::restore(bytes)? };
        let origin = Provenance::decode(&*note).ok().filter(|origin| !origin.stablehlo.is_empty());
        let origin = origin.ok_or_else(|| Error::invalid("the plugin did not save this executable"))?;
        Self::new(client, &artifact, origin)
    }

    pub fn description(&self) -> &Description {
        self.description.get_or_init(|| Description::new(self))
    }

    /// The same program, compiled again with its kernels timed.
    pub(super) fn compile_timed(&self) -> Result<Artifact> {
        let origin = &self.origin;
        let computation = specialize(&parse(&origin.stablehlo, self.grid())?)?;
        let computation = with_layouts(computation, [&origin.parameter_layouts, &origin.result_layouts])?;
        let choices = Options { profile: true, ..choices(&origin.options, self.donations.clone())? };
        Ok(wootz_explain::compile(&origin.name, &computation, &choices)?)
    }

    /// It is made at the first need, which the trace shows on the line of that device.
    pub fn traced(&self, device: i32) -> Result<&Traced> {
        self.traced.get_or_init(|| Traced::new(self, device)).as_ref().map_err(Error::clone)
    }

    /// The optimised program as StableHLO. Few ask for it, so it is made again rather than kept.
    pub fn text(&self) -> Result<&str> {
        let print = || {
            let options = wootz_optimize::Options {
                fast_math: is_fast_math(&self.origin.options)?,
                ..Default::default()
            };
            let computation = specialize(&parse(&self.origin.stablehlo, self.grid())?)?;
            // StableHLO has no words for the exchanges that collectives become.
            let has_collectives = any_node(&computation, |_, node| matches!(node.op, Op::Collective(_)));
            let passes = PIPELINE.iter().take_while(|pass| !has_collectives || pass.name != "collectives");
            let optimised =
                run_passes(&computation, &Vec::from_iter(passes.copied()), &options, |_, _, _| {});
            optimised
                .map(|optimised| wootz_stablehlo::print_without_chlo(&optimised))
                .map_err(|error| Error::new(c::Error_Code::INTERNAL, error))
        };
        self.text.get_or_init(|| as_compiler(print)).as_deref().map_err(Error::clone)
    }
}
