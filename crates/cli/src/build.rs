//! `wootz build`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use wootz::internal;
use wootz_export::{Exported, Files, Recipe};

use crate::model::{LoadedModel, ModelFile};
use crate::{device, inputs};

const FOR_LIBRARIES: [&str; 8] =
    ["target", "cpu", "cpp_class", "feed_variables", "freeze", "callbacks", "profile", "linker"];

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelFile,
    /// The name of the C function, and of the files
    #[arg(long)]
    name: String,
    /// The folder for NAME.h, libNAME.a and libNAME.so
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// x86_64-linux-gnu or aarch64-linux-gnu [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// baseline, x86-64-v3, x86-64-v4 or native [default: x86-64-v3, or AArch64's baseline]
    #[arg(long)]
    cpu: Option<String>,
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

pub fn build(options: &Options, out: &mut dyn Write) -> Result<()> {
    if let Some(device) = &options.device {
        return Ok(writeln!(out, "wrote {}", options.build_for(device)?.display())?);
    }
    let exported = options.export()?;
    for file in [&exported.header, &exported.archive].into_iter().chain(&exported.shared) {
        writeln!(out, "wrote {}", file.display())?;
    }
    if !exported.custom_calls.is_empty() {
        writeln!(out, "it calls these C functions of yours: {}", exported.custom_calls.join(", "))?;
    }
    if exported.shared.is_none() {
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
        let LoadedModel { mut function, is_stablehlo } = self.load(&self.input)?;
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
            target: self.target.clone(),
            cpu: self.cpu.clone(),
            features: String::new(),
            cpp_class: self.cpp_class.clone(),
            callbacks_fail: matches!(self.callbacks, CallbackChoice::Fail),
            profile: self.profile,
            fast_math: self.fast_math,
            linker: self.linker.clone(),
        };
        Ok(recipe.write(&self.load(&self.freeze)?.function, wootz_explain::generate, &self.out)?)
    }

    /// The model, with the arrays in `files` as the first values of its parameters.
    fn load(&self, files: &[PathBuf]) -> Result<LoadedModel> {
        let mut model = self.model.load()?;
        let declaration = &mut model.function.declaration;
        let values = inputs::read_some(declaration, files)?;
        declaration
            .parameters
            .iter_mut()
            .zip(values)
            .for_each(|(parameter, value)| parameter.initial = value);
        Ok(model)
    }
}
