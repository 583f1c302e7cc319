//! The model that a command is given, and its program for the inputs of one call.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use wootz::{Client, CompileOptions, Executable, internal};
use wootz_engine::Array;
use wootz_export::Entry;
use wootz_ir::{Computation, Literal, random};
use wootz_model::Selection;
use wootz_optimize::weights::pack_parameters;
use wootz_source::{Argument, Donation, Kind, Opened, Parameter, Resource, Specialized};

use crate::device::DeviceChoice;

#[derive(Args)]
pub struct ModelFile {
    /// StableHLO, HLO text, a SavedModel's folder, or a GraphDef or function library (.pb or .pbtxt).
    /// `-` reads StableHLO or HLO from standard input
    #[arg(value_name = "MODEL", value_parser = PathBufValueParser::new().map(or_standard_input))]
    pub path: PathBuf,
    /// A GraphDef's feeds, fetches and variables, as tfcompile takes them
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A SavedModel's signature [default: serving_default, or the only one]. `build` takes several
    #[arg(long, value_name = "NAME")]
    signature: Vec<String>,
    /// The tags of a SavedModel's graph [default: the only graph's, or serve]
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// The function of a library or of StableHLO [default: the outermost]. `build` takes several
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// The shape of an input with unknown dimensions. For `build`, it may have sizes that --bound names, as in x=Nx3.
    /// May be repeated
    #[arg(long, value_name = "NAME=2x3", value_parser = shape)]
    shape: Vec<(String, Shape)>,
}

#[derive(Clone)]
enum Shape {
    Fixed(Vec<usize>),
    /// It names sizes that a library's calls choose.
    Sized(String),
}

fn or_standard_input(path: PathBuf) -> PathBuf {
    if path.as_os_str() == "-" { "/dev/stdin".into() } else { path }
}

fn shape(text: &str) -> Result<(String, Shape)> {
    const FORM: &str = "expected a name and sizes, as in `x=2x3`, or `x=` for a scalar";
    let (name, sizes) = text.rsplit_once('=').context(FORM)?;
    if sizes.contains(|c: char| c.is_ascii_alphabetic() && c != 'x') {
        return Ok((name.into(), Shape::Sized(sizes.into())));
    }
    let sizes = sizes.split('x').filter(|_| !sizes.is_empty()).map(|size| size.parse().ok());
    Ok((name.into(), Shape::Fixed(sizes.collect::<Option<_>>().context(FORM)?)))
}

impl ModelFile {
    pub fn load(&self) -> Result<LoadedModel> {
        let selection = self.selection()?;
        let model = wootz_model::Model::read(&self.path, &selection)?;
        Ok(LoadedModel { function: model.open()?, is_stablehlo: model.is_stablehlo() })
    }

    pub fn selection(&self) -> Result<Selection> {
        let (selection, sized) = self.with_sizes()?;
        if let Some((name, shape)) = sized.first_key_value() {
            bail!(
                "expected numbers in `--shape {name}={shape}`: only a library has sizes that a call chooses"
            );
        }
        if self.signature.len().max(self.function.len()) > 1 {
            bail!("only a library has several entries, so give one --signature or --function");
        }
        Ok(selection)
    }

    /// Those of a library, which have names if there are several.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let (selection, shapes) = self.with_sizes()?;
        let model = wootz_model::Model::read(&self.path, &selection)?;
        let names = [&self.signature[..], &self.function].concat();
        if names.len() < 2 {
            return Ok(vec![Entry { name: None, function: model.open()?, shapes }]);
        }
        let entry = |(function, name)| Entry { name: Some(name), function, shapes: shapes.clone() };
        Ok(model.open_several(&names)?.into_iter().zip(names).map(entry).collect())
    }

    /// The selection of the first entry, and the shapes that are not fixed.
    fn with_sizes(&self) -> Result<(Selection, BTreeMap<String, String>)> {
        let (mut shapes, mut sized) = (BTreeMap::new(), BTreeMap::new());
        for (name, shape) in &self.shape {
            if shapes.contains_key(name) || sized.contains_key(name) {
                bail!("--shape is given twice for `{name}`");
            }
            match shape.clone() {
                Shape::Fixed(dims) => _ = shapes.insert(name.clone(), dims),
                Shape::Sized(text) => _ = sized.insert(name.clone(), text),
            }
        }
        let [signature, function] = [&self.signature, &self.function].map(|names| names.first().cloned());
        Ok((
            Selection { config: self.config.clone(), signature, tags: self.tags.clone(), function, shapes },
            sized,
        ))
    }
}

#[derive(Args)]
pub struct ModelChoice {
    #[command(flatten)]
    file: ModelFile,
    /// Arrays for the inputs and variables: .npz, .npy or .safetensors. May be repeated
    #[arg(long, short, value_name = "FILE")]
    pub input: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceChoice,
}

impl ModelChoice {
    pub fn client(&self) -> Result<Client> {
        self.device.client()
    }

    pub fn load(&self) -> Result<LoadedModel> {
        self.file.load()
    }
}

pub struct LoadedModel {
    pub function: Opened,
    pub is_stablehlo: bool,
}

/// A model's program for one value of each parameter.
pub struct PreparedCall {
    pub computation: Computation,
    /// How long it took to build.
    pub specializing: Duration,
    pub operands: Vec<Array>,
    /// `(operand, result)` pairs.
    pub donations: Vec<(usize, usize)>,
    /// How many results are the model's outputs. They come first.
    pub outputs: usize,
    /// The output and the axis of each length. Those are the next results.
    pub lengths: Vec<(usize, usize)>,
    /// The name of each variable that is assigned, and the result that is its value.
    pub variables: Vec<(String, usize)>,
    /// The operands that are the model's own variables, and that it does not assign.
    weights: Vec<usize>,
}

impl LoadedModel {
    pub fn parameters(&self) -> &[Parameter] {
        &self.function.declaration.parameters
    }

    /// Only a variable may have no value.
    pub fn call(&self, values: Vec<Option<Literal>>) -> Result<PreparedCall> {
        let start = Instant::now();
        let (arguments, specialized) = self.specialize(&values)?;
        let random_state = specialized.random_state();
        let Specialized { computation, lengths, updates, is_random, .. } = specialized;
        let specializing = start.elapsed();
        let (mut operands, mut positions) = (Vec::new(), Vec::new());
        for (value, argument) in values.into_iter().zip(&arguments) {
            let value = value.filter(|_| !matches!(argument, Argument::Constant(_)));
            positions.push(value.is_some().then_some(operands.len()));
            operands.extend(value.as_ref().map(Array::from_literal).transpose()?);
        }
        let (parameters, results) = (computation.parameters(), computation.results());
        let first_update = results.len() - updates.len() - usize::from(is_random);
        let mut donors = Vec::from_iter(self.parameters().iter().map(|parameter| parameter.donation));
        let mut variables = Vec::new();
        for (result, update) in (first_update..).zip(&updates) {
            if positions[update.argument].is_none_or(|operand| parameters[operand] != results[result]) {
                donors[update.argument] = Donation::Aliases(result);
                variables.push((self.parameters()[update.argument].name.clone(), result));
            }
        }
        let is_weight = |&argument: &usize| {
            self.parameters()[argument].initial.is_some()
                && updates.iter().all(|update| update.argument != argument)
        };
        let weights =
            (0..positions.len()).filter(is_weight).filter_map(|argument| positions[argument]).collect();
        let mut donors =
            Vec::from_iter(positions.into_iter().zip(donors).filter_map(|(at, donor)| Some((at?, donor))));
        if let Some(ty) = random_state {
            donors.push((operands.len(), Donation::Aliases(results.len() - 1)));
            operands.push(Array::random_state(&vec![0; random::seeded_ops(&ty)])?);
        }
        Ok(PreparedCall {
            donations: donations(&computation, donors),
            computation,
            specializing,
            operands,
            outputs: first_update - lengths.len(),
            lengths,
            variables,
            weights,
        })
    }

    /// A source may find as it goes that it needs the value of another argument.
    fn specialize(&self, values: &[Option<Literal>]) -> Result<(Vec<Argument>, Specialized)> {
        let argument =
            |(position, value): (usize, &Option<Literal>)| match (self.function.source.kind(position), value)
            {
                (Kind::Constant, Some(value)) => Argument::Constant(value.clone()),
                (Kind::Parameter, Some(value)) => Argument::Parameter(value.ty().clone()),
                _ => Argument::Resource(Resource::variable(value.as_ref().map(|value| value.ty().clone()))),
            };
        let signature = || Vec::from_iter(values.iter().enumerate().map(argument));
        loop {
            let arguments = signature();
            match self.function.source.specialize(&arguments) {
                Err(_) if signature() != arguments => {}
                outcome => return Ok((arguments, outcome?)),
            }
        }
    }
}

/// Each array is freed as it is copied.
pub fn literals(arrays: Vec<wootz::Array>) -> Result<Vec<Literal>> {
    arrays.into_iter().map(|array| Ok(internal::into_engine(array).to_literal()?)).collect()
}

/// A donor that names no result takes the first free one of its type.
fn donations(computation: &Computation, mut donors: Vec<(usize, Donation)>) -> Vec<(usize, usize)> {
    let parameters = computation.types(computation.parameters());
    let mut free: Vec<_> = computation.types(computation.results()).into_iter().map(Some).collect();
    donors.sort_by_key(|&(_, donation)| donation == Donation::Buffer);
    let pair = |(parameter, donation): (usize, Donation)| {
        let fits = |&result: &usize| free[result].as_ref() == Some(&parameters[parameter]);
        let result = match donation {
            Donation::None => None,
            Donation::Aliases(result) => Some(result).filter(fits),
            Donation::Buffer => (0..free.len()).find(fits),
        }?;
        free[result] = None;
        Some((parameter, result))
    };
    donors.into_iter().filter_map(pair).collect()
}

impl PreparedCall {
    /// For the tools that call the compiler themselves.
    pub fn compiler_options(&self) -> Result<wootz_compile::Options> {
        let machine = wootz_compile::machine_of_process(None)?;
        Ok(wootz_compile::Options {
            donations: self.donations.clone(),
            ..wootz_compile::Options::new(machine)
        })
    }

    /// Lays the weights out for this processor's products, as a loaded model does once for all its calls.
    pub fn pack_weights(&mut self) -> Result<()> {
        if self.weights.is_empty() {
            return Ok(());
        }
        let (computation, machine) =
            (wootz_compile::simplify(&self.computation, false)?, self.compiler_options()?.machine);
        let (computation, packings) =
            pack_parameters(&computation, machine, |operand| self.weights.contains(&operand))?;
        for (operand, packing) in self.operands.iter_mut().zip(packings) {
            if let Some(packing) = packing {
                let packed =
                    Literal::build(packing.ty.clone(), |bytes| packing.apply(operand.bytes(), bytes))?;
                (*operand, self.computation) = (Array::from_literal(&packed)?, computation.clone());
            }
        }
        Ok(())
    }

    pub fn take_operands(&mut self) -> Vec<wootz::Array> {
        self.operands.drain(..).map(internal::from_engine).collect()
    }

    pub fn compile(&self, client: &Client, options: CompileOptions) -> Result<Executable> {
        let options = self.donations.iter().fold(options, |options, &(from, to)| options.donate(from, to));
        Ok(client.compile_with(&internal::computation(self.computation.clone()), &options)?)
    }
}
