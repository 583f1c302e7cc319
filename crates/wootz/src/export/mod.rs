//! Compiling ahead of time, to a C library.

#[doc(hidden)]
pub mod internal;
mod model;

use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io};

use wootz_export::{Files, Library, Names, Processor, Program};
use wootz_runtime::as_compiler;

use self::model::{Model, Opened};
use crate::engine::generate;
use crate::function::slice::simplified;
use crate::{Array, CompileOptions, Computation, Error, ErrorKind, LoadOptions, Result};

/// A model to compile into a library that needs nothing of Wootz's to run.
///
/// ```no_run
/// // In build.rs:
/// wootz::Export::file("controller", "controller.mlir").link()?;
/// # Ok::<(), wootz::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Export {
    name: String,
    model: Model,
    load: LoadOptions,
    frozen: Vec<(String, Array)>,
    fed: Vec<String>,
    target: Option<String>,
    cpu: Option<String>,
    /// LLVM's list, which only `wootz tfcompile` takes.
    features: String,
    cpp_class: Option<String>,
    callbacks: Callbacks,
    compile: CompileOptions,
    linker: Option<PathBuf>,
}

/// What becomes of a program's calls back into Python, which a library cannot make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callbacks {
    /// The program is refused.
    #[default]
    Refuse,
    /// A run that reaches one ends with a status. This suits callbacks that only report errors.
    Fail,
}

/// What [`Export::write`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// `NAME.h`.
    pub header: PathBuf,
    /// `libNAME.a`.
    pub archive: PathBuf,
    /// `libNAME.so`, unless there is no such program as `linker`.
    pub shared: Option<PathBuf>,
    /// The C compiler that was asked to link it.
    pub linker: PathBuf,
    /// The C functions that the library calls, and that you must define.
    pub custom_calls: Vec<String>,
}

impl Export {
    /// The model in a file or a folder, in any format that Wootz reads. `name` is that of the C function.
    pub fn file(name: &str, model: impl AsRef<Path>) -> Self {
        Self::new(name, Model::File(model.as_ref().into()))
    }

    /// A computation that is already loaded or built.
    pub fn computation(name: &str, computation: &Computation) -> Self {
        Self::new(name, Model::Open(Opened::of(computation)))
    }

    fn new(name: &str, model: Model) -> Self {
        Self {
            name: name.into(),
            model,
            load: LoadOptions::new(),
            frozen: Vec::new(),
            fed: Vec::new(),
            target: None,
            cpu: None,
            features: String::new(),
            cpp_class: None,
            callbacks: Callbacks::default(),
            compile: CompileOptions::new(),
            linker: None,
        }
    }

    /// Chooses the function in the model's file, and settles its shapes.
    pub fn load_options(self, load: LoadOptions) -> Self {
        Self { load, ..self }
    }

    /// Builds a value in for the input or the variable of this name. Input N may be called `arr_N`.
    pub fn freeze(mut self, name: &str, value: Array) -> Self {
        self.frozen.push((name.into(), value));
        self
    }

    /// Makes the variables of these names arguments, or every one for the name `all`. By default a
    /// variable's value is built in, unless it has none or the function writes it.
    pub fn feed_variables(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { fed: names.into_iter().map(|name| name.as_ref().into()).collect(), ..self }
    }

    /// `x86_64-linux-gnu` or `aarch64-linux-gnu`, in any usual spelling. The default is this machine's.
    pub fn target(self, triple: &str) -> Self {
        Self { target: Some(triple.into()), ..self }
    }

    /// `baseline`, `x86-64-v3`, `x86-64-v4` or `native`. The default is `x86-64-v3`, or AArch64's baseline.
    pub fn cpu(self, cpu: &str) -> Self {
        Self { cpu: Some(cpu.into()), ..self }
    }

    /// Adds a class with tfcompile's interface to the header: `Name` or `space::Name`.
    pub fn cpp_class(self, class: &str) -> Self {
        Self { cpp_class: Some(class.into()), ..self }
    }

    /// Chooses what becomes of callbacks into Python.
    pub fn callbacks(self, callbacks: Callbacks) -> Self {
        Self { callbacks, ..self }
    }

    /// Makes the full call count and time each kernel.
    pub fn profile(self, profile: bool) -> Self {
        Self { compile: self.compile.profile(profile), ..self }
    }

    /// As [`CompileOptions::fast_math`].
    pub fn fast_math(self, fast_math: bool) -> Self {
        Self { compile: self.compile.fast_math(fast_math), ..self }
    }

    /// The C compiler that links the shared library. The default is `cc`, or the target's `…-linux-gnu-gcc`.
    pub fn linker(self, program: impl AsRef<Path>) -> Self {
        Self { linker: Some(program.as_ref().into()), ..self }
    }

    /// Writes `NAME.h`, `libNAME.a` and `libNAME.so` in `folder`. A failure leaves what was there.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<Exported> {
        let (processor, name) = (self.processor()?, &self.name);
        let library = self.library(processor)?;
        let (shared_name, linker) = (format!("lib{name}.so"), self.linker.clone());
        let linker = linker.unwrap_or_else(|| processor.linker().into());
        let linked = wootz_export::link_shared(&linker, &shared_name, library.object())?;

        let [header, archive, shared] =
            [format!("{name}.h"), format!("lib{name}.a"), shared_name].map(|file| folder.as_ref().join(file));
        let mut files = Files::default();
        files.add(&header, &[library.header()])?;
        files.add(&archive, &library.archive()?)?;
        match &linked {
            Some(bytes) => files.add(&shared, &[bytes])?,
            // Linkers would prefer an earlier build's to the new archive.
            None => remove(&shared)?,
        }
        files.commit()?;
        let custom_calls = library.custom_calls().into_iter().map(String::from).collect();
        Ok(Exported { header, archive, shared: linked.map(|_| shared), linker, custom_calls })
    }

    /// In a build script, compiles for Cargo's target and links the library into the package. The package
    /// gets a safe function with `include!(concat!(env!("OUT_DIR"), "/NAME.rs"));`.
    pub fn link(&self) -> Result<()> {
        let (Some(folder), Ok(triple)) = (env::var_os("OUT_DIR").map(PathBuf::from), env::var("TARGET"))
        else {
            return Err(Error::invalid_argument(
                "`link` is for build scripts, to which Cargo gives OUT_DIR and TARGET",
            ));
        };
        let name = &self.name;
        if ["crate", "self", "Self", "super", "_"].contains(&name.as_str()) {
            return Err(Error::invalid_argument(format!("`{name}` cannot be the name of a Rust function")));
        }
        let processor = Processor::choose(self.target.as_deref().or(Some(&triple)), self.cpu.as_deref())?;
        let library = self.library(processor)?;
        let mut files = Files::default();
        files.add(&folder.join(format!("{name}.rs")), &[library.rust()])?;
        files.add(&folder.join(format!("lib{name}.a")), &library.archive()?)?;
        files.commit()?;

        for input in self.model.path().into_iter().chain(self.load.config_path()) {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static={name}");
        Ok(())
    }

    fn processor(&self) -> Result<Processor> {
        Ok(Processor::choose(self.target.as_deref(), self.cpu.as_deref())?.with_features(&self.features))
    }

    fn program(&self) -> Result<(Names, Program)> {
        let mut model = self.model.open(&self.load)?;
        let names = Names::new(&self.name, self.cpp_class.as_deref(), model.is_saved_model)?;
        self.frozen.iter().try_for_each(|(name, value)| model.freeze(name, value))?;
        let simplify = |computation: &_| simplified(computation, false);
        Ok((names, Program::new(&*model.source, &model.declaration, &self.fed, simplify)?))
    }

    fn library(&self, processor: Processor) -> Result<Library> {
        as_compiler(|| {
            let (names, program) = self.program()?;
            let (image, interface) =
                generate(&program.computation, processor.machine, &self.compile, |module, entry| {
                    wootz_llvm::compile_reproducibly(module, entry, processor.tuning)
                })?;
            let (callbacks_fail, profile) = (self.callbacks == Callbacks::Fail, self.compile.profile);
            Ok(Library::new(
                program,
                &image,
                interface,
                wootz_export::Options { names, processor, callbacks_fail, profile },
            )?)
        })
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export")
            .field("name", &self.name)
            .field("model", &self.model.path())
            .finish_non_exhaustive()
    }
}

fn remove(file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Error::new(ErrorKind::Io, format!("cannot remove the outdated {}: {error}", file.display())))
        }
        _ => Ok(()),
    }
}

#[doc(hidden)]
impl From<wootz_export::Error> for Error {
    fn from(error: wootz_export::Error) -> Self {
        match error {
            wootz_export::Error::Refused(error) => Self::from_source(error),
            wootz_export::Error::Internal(cause) => Self::new(ErrorKind::Internal, cause),
        }
    }
}
