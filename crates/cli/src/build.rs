//! `wootz build`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use wootz::internal;
use wootz_export::{Exported, Files, Recipe, Size};
use wootz_source::Declaration;

use crate::model::{LoadedModel, ModelFile};
use crate::{device, inputs};

const FOR_LIBRARIES: [&str; 9] =
    ["bound", "target", "cpu", "cpp_class", "feed_variables", "freeze", "callbacks", "profile", "linker"];

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelFile,
    /// The name of the files and of the C function. Several entries are called NAME_A, NAME_B and so on
    #[arg(long)]
    name: String,
    /// The folder for NAME.h, libNAME.a and the target's other files
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Such as aarch64-linux-gnu, thumbv7em-none-eabihf, wasm32, x86_64-windows or aarch64-apple-darwin [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// baseline, x86-64-v3, x86-64-v4, native or a processor's name [default: x86-64-v3, or the target's baseline]
    #[arg(long)]
    cpu: Option<String>,
    /// A size that each call chooses, up to this bound. May be repeated
    #[arg(long, value_name = "N=64", value_parser = bound)]
    bound: Vec<Size>,
    /// Add a C++ class with tfcompile's interface to the header
    #[arg(long, value_name = "ns::Name")]
    cpp_class: Option<String>,
    /// Make these variables arguments instead of freezing them, or `all`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    feed_variables: Vec<String>,
    /// Build in the arrays of an .npz or .safetensors file, for the inputs and variables that they name
    #[arg(long, value_name = "FILE")]
    freeze: Vec<PathBuf>,
    /// What to do with callbacks into Python
    #[arg(long, value_enum, default_value = "refuse")]
    callbacks: CallbackChoice,
    /// Make the full call count and time each kernel
    #[arg(long)]
    profile: bool,
    /// Allow rewrites that change rounding or special values
    #[arg(long)]
    fast_math: bool,
    /// The C compiler that links the shared library [default: cc, or the target's gcc]
    #[arg(long, value_name = "PROGRAM")]
    linker: Option<PathBuf>,
    /// Write NAME.wootz instead, an executable that `run` loads on tpu, cuda or pjrt:PATH
    #[arg(long, value_name = "D", value_parser = device::name, conflicts_with_all = FOR_LIBRARIES)]
    device: Option<String>,
    /// The machine to compile for, such as v5e:2x2, which need not be this one
    #[arg(long, requires = "device")]
    topology: Option<String>,
    /// Arrays that settle the executable's shapes, its constants and its variables' first values
    #[arg(long, short, value_name = "FILE", requires = "device")]
    input: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CallbackChoice {
    /// Refuse the program
    Refuse,
    /// End a run that reaches one with a status
    Fail,
}

fn bound(text: &str) -> Result<Size> {
    let size = text
        .split_once('=')
        .and_then(|(name, bound)| Some(Size { name: name.into(), bound: bound.parse().ok()? }));
    size.context("expected a name and a number, as in `N=64`")
}

pub fn build(options: &Options, out: &mut dyn Write) -> Result<()> {
    if let Some(device) = &options.device {
        return Ok(writeln!(out, "wrote {}", options.build_for(device)?.display())?);
    }
    let exported = options.export()?;
    for file in
        [&exported.header, &exported.archive].into_iter().chain(&exported.shared).chain(&exported.others)
    {
        writeln!(out, "wrote {}", file.display())?;
    }
    if !exported.custom_calls.is_empty() {
        writeln!(out, "it calls these C functions of yours: {}", exported.custom_calls.join(", "))?;
    }
    if exported.lacks_linker() {
        let (name, linker) = (&options.name, exported.linker.display());
        writeln!(
            io::stderr(),
            "warning: lib{name}.so is not written, as there is no linker `{linker}`: name one with --linker"
        )?;
    }
    Ok(())
}

impl Options {
    fn build_for(&self, device: &str) -> Result<PathBuf> {
        let LoadedModel { mut function, is_stablehlo } = self.model.load()?;
        freeze(&mut [&mut function.declaration], &self.input)?;
        if is_stablehlo {
            let outputs = &mut function.declaration.outputs;
            *outputs = (0..outputs.len()).map(inputs::positional_name).collect();
        }
        let bytes = internal::build_for_device(&function, device, self.topology.as_deref(), self.fast_math)?;
        let path = self.out.join(format!("{}.wootz", self.name));
        let mut files = Files::default();
        files.add(&path, &[bytes])?;
        files.commit()?;
        Ok(path)
    }

    fn export(&self) -> Result<Exported> {
        let recipe = Recipe {
            name: self.name.clone(),
            fed: self.feed_variables.clone(),
            bounds: self.bound.clone(),
            target: self.target.clone(),
            cpu: self.cpu.clone(),
            features: String::new(),
            cpp_class: self.cpp_class.clone(),
            callbacks_fail: matches!(self.callbacks, CallbackChoice::Fail),
            profile: self.profile,
            fast_math: self.fast_math,
            linker: self.linker.clone(),
        };
        let mut entries = self.model.entries()?;
        freeze(
            &mut Vec::from_iter(entries.iter_mut().map(|entry| &mut entry.function.declaration)),
            &self.freeze,
        )?;
        Ok(recipe.write(&entries, wootz_explain::generate, &self.out)?)
    }
}

/// Makes the arrays in `files` the first values of the parameters that they name, in any of the functions.
fn freeze(functions: &mut [&mut Declaration], files: &[PathBuf]) -> Result<()> {
    let mut all = functions[0].clone();
    for parameter in functions[1..].iter().flat_map(|function| &function.parameters) {
        all.needs_names = true;
        if all.parameters.iter().all(|known| known.name != parameter.name) {
            all.parameters.push(parameter.clone());
        }
    }
    let values = inputs::read_some(&all, files)?;
    functions[0]
        .parameters
        .iter_mut()
        .zip(&values)
        .for_each(|(parameter, value)| parameter.initial.clone_from(value));
    for parameter in functions[1..].iter_mut().flat_map(|function| &mut function.parameters) {
        let value = all.parameters.iter().zip(&values).find(|(known, _)| known.name == parameter.name);
        if let Some(value) = value.and_then(|(_, value)| value.as_ref()) {
            let (name, ty) = (&parameter.name, parameter.declared_type());
            anyhow::ensure!(
                parameter.accepts(value.ty()),
                "`{name}` is a {ty}, so it cannot be frozen as a {}",
                value.ty()
            );
            parameter.initial = Some(value.clone());
        }
    }
    Ok(())
}
