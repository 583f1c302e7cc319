//! A compiled program, with all that the host may ask of it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use prost::Message;
use wootz::{Client, CompileOptions, Executable, internal};
use wootz_ir::{Computation, CustomCall, Op};
use wootz_pjrt::c;
use wootz_runtime::as_compiler;
use wootz_stablehlo::{Donation, Source};

use super::describe::Description;
use crate::client::MEMORY_KINDS;
use crate::error::{Error, Result};
use crate::ffi::Sites;

/// XLA's option, so that one program can ask it of either compiler.
const FAST_MATH: &str = "xla_cpu_enable_fast_math";

pub struct Program {
    pub executable: Executable,
    pub origin: Origin,
    pub sites: Sites,
    /// Pairs of a parameter and the result that takes over its buffer.
    pub donations: Vec<(usize, usize)>,
    /// Whether its last sheltered call was.
    pub was_brief: AtomicBool,
    description: OnceLock<Description>,
    text: OnceLock<Result<String>>,
}

// SAFETY: the description's pointers are to its own constant data, and foreign functions and their states
// may be used by several threads at once.
unsafe impl Send for Program {}
// SAFETY: as for `Send`.
unsafe impl Sync for Program {}

/// What the code does not tell, and is saved beside it.
#[derive(Message)]
pub struct Origin {
    #[prost(string, tag = "1")]
    pub name: String,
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
}

fn read(stablehlo: &[u8]) -> Result<(Source, Computation)> {
    let source = wootz_stablehlo::parse("<program>", stablehlo)?.with_host_lapack();
    let computation = source.specialize(source.entry()?, &[])?;
    Ok((source, computation))
}

fn is_fast_math(options: &[u8]) -> Result<bool> {
    Ok(super::decode(options)?.overrides.get(FAST_MATH).is_some_and(|value| value.flag == Some(true)))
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

impl Program {
    pub fn compile(client: &Client, stablehlo: &[u8], options: &[u8]) -> Result<Self> {
        // Loading calls the embedder, whose code may mind which stack it is on.
        let (executable, origin) = as_compiler(|| Self::generate(client, stablehlo, options))?;
        Self::new(client, executable, origin)
    }

    fn generate(client: &Client, stablehlo: &[u8], options: &[u8]) -> Result<(Executable, Origin)> {
        let (source, computation) = read(stablehlo)?;
        let entry = source.entry()?;
        let wishes =
            Vec::from_iter(source.signature(entry)?.parameters.iter().map(|parameter| parameter.donation));
        let [parameter_kinds, result_kinds] = source.memory_kinds(entry)?;
        let origin = Origin {
            name: source.name().unwrap_or(entry).into(),
            stablehlo: stablehlo.into(),
            options: options.into(),
            parameter_memories: memories(parameter_kinds)?,
            result_memories: memories(result_kinds)?,
        };
        let mut choices =
            internal::labelled(CompileOptions::new(), &origin.name).fast_math(is_fast_math(options)?);
        for (parameter, result) in donations(&computation, &wishes) {
            choices = choices.donate(parameter, result);
        }
        Ok((internal::compile(client, &computation, &choices)?, origin))
    }

    fn new(client: &Client, executable: Executable, origin: Origin) -> Result<Self> {
        let donations =
            internal::allocations(&executable).iter().filter_map(|allocation| match allocation.role {
                wootz_abi::Role::Donated { parameter, result } => Some((parameter, result)),
                _ => None,
            });
        let (donations, sites) = (donations.collect(), Sites::new(&executable, client.threads())?);
        Ok(Self {
            executable,
            origin,
            sites,
            donations,
            was_brief: false.into(),
            description: OnceLock::new(),
            text: OnceLock::new(),
        })
    }

    pub fn serialize(&self) -> Result<Vec<u8>> {
        let saved = internal::serialize(&self.executable, &self.origin.encode_to_vec());
        saved.ok_or_else(|| Error::unimplemented("only native code can be saved"))
    }

    pub fn deserialize(client: &Client, bytes: &[u8]) -> Result<Self> {
        let (executable, note) = internal::deserialize(client, bytes)?;
        let origin = Origin::decode(note).ok().filter(|origin| !origin.stablehlo.is_empty());
        Self::new(
            client,
            executable,
            origin.ok_or_else(|| Error::invalid("the plugin did not save this executable"))?,
        )
    }

    pub fn description(&self) -> &Description {
        self.description.get_or_init(|| Description::new(self))
    }

    /// The optimised program as StableHLO. Few ask for it, so it is made again rather than kept.
    pub fn text(&self) -> Result<&str> {
        let print = || {
            let options = wootz_optimize::Options { fast_math: is_fast_math(&self.origin.options)? };
            let optimised = wootz_optimize::optimize(&read(&self.origin.stablehlo)?.1, &options);
            let printed = optimised.and_then(|optimised| without_chlo(&optimised));
            printed
                .map(|printed| wootz_stablehlo::print(&printed))
                .map_err(|error| Error::new(c::Error_Code::INTERNAL, error))
        };
        self.text.get_or_init(|| as_compiler(print)).as_deref().map_err(Error::clone)
    }
}

/// XLA shows a program by turning it into HLO, which has no CHLO ops. They are shown as custom calls.
fn without_chlo(computation: &Computation) -> wootz_ir::Result<Computation> {
    wootz_optimize::rebuild::rebuild(computation, |builder, op, operands| {
        let (target, results) = match op {
            Op::Unary(op) if op.name().starts_with("chlo.") => (op.name(), vec![operands[0].ty()]),
            Op::TopK { k } => {
                let mut values = operands[0].ty();
                values.dims.last_mut().into_iter().for_each(|size| *size = *k);
                ("chlo.top_k", vec![values.clone(), values.with_element(wootz_ir::ElementType::I32)])
            }
            _ => return Ok(None),
        };
        let call = CustomCall {
            target: target.into(),
            results,
            has_effects: false,
            aliases: Vec::new(),
            attributes: Default::default(),
            logical_dims: Vec::new(),
        };
        builder.apply_many(Op::CustomCall(call.into()), operands).map(Some)
    })
}
