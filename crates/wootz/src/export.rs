//! Compiling ahead of time, to a C library.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fmt};

pub use wootz_export::Exported;
use wootz_export::{Entry, Files, Recipe, Size};
use wootz_source::Opened;

use crate::{Array, Computation, Error, LoadOptions, Result};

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
    subject: Subject,
    load: LoadOptions,
    /// The signatures or functions that are to be entries, if there are to be several.
    entries: Vec<String>,
    shapes: BTreeMap<String, String>,
    frozen: Vec<(String, Array)>,
    recipe: Recipe,
}

#[derive(Clone)]
enum Subject {
    File(PathBuf),
    Computation(Computation),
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

impl Export {
    /// The model in a file or a folder, in any format that Wootz reads. `name` is that of the C function.
    pub fn file(name: &str, model: impl AsRef<Path>) -> Self {
        Self::new(name, Subject::File(model.as_ref().into()))
    }

    /// A computation that is already loaded or built.
    pub fn computation(name: &str, computation: &Computation) -> Self {
        Self::new(name, Subject::Computation(computation.clone()))
    }

    fn new(name: &str, subject: Subject) -> Self {
        let recipe = Recipe { name: name.into(), ..Recipe::default() };
        Self {
            subject,
            load: LoadOptions::new(),
            entries: Vec::new(),
            shapes: BTreeMap::new(),
            frozen: Vec::new(),
            recipe,
        }
    }

    /// Chooses the function in the model's file, and settles its shapes.
    pub fn load_options(self, load: LoadOptions) -> Self {
        Self { load, ..self }
    }

    /// Makes an entry `NAME_A` of each signature or function `A` of the model's file. They share weights, code, scratch
    /// and variables.
    pub fn entries(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { entries: names.into_iter().map(|name| name.as_ref().into()).collect(), ..self }
    }

    /// Lets each call choose a size, up to `bound`. The function takes its sizes first, in this order.
    pub fn bound(mut self, size: &str, bound: usize) -> Self {
        self.recipe.bounds.push(Size { name: size.into(), bound });
        self
    }

    /// Gives an input a shape such as `Nx3`, where `N` has a [`bound`](Self::bound).
    pub fn shape(mut self, input: &str, shape: &str) -> Self {
        self.shapes.insert(input.into(), shape.into());
        self
    }

    /// Builds a value in for the input or the variable of this name. Input N may be called `arr_N`.
    pub fn freeze(mut self, name: &str, value: Array) -> Self {
        self.frozen.push((name.into(), value));
        self
    }

    /// Makes the variables of these names arguments, or every one for the name `all`. By default a
    /// variable's value is built in, unless it has none or the function writes it.
    pub fn feed_variables(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.recipe.fed = names.into_iter().map(|name| name.as_ref().into()).collect();
        self
    }

    /// Such as `aarch64-linux-gnu`, `thumbv7em-none-eabihf`, `wasm32` or `x86_64-windows`, in any usual spelling. The
    /// default is this machine's.
    pub fn target(mut self, triple: &str) -> Self {
        self.recipe.target = Some(triple.into());
        self
    }

    /// `baseline`, `x86-64-v3`, `x86-64-v4`, `native` or a processor's name. The default is `x86-64-v3` on x86-64 Linux
    /// and Windows, and otherwise `baseline`.
    pub fn cpu(mut self, cpu: &str) -> Self {
        self.recipe.cpu = Some(cpu.into());
        self
    }

    /// Adds a class with tfcompile's interface to the header: `Name` or `space::Name`.
    pub fn cpp_class(mut self, class: &str) -> Self {
        self.recipe.cpp_class = Some(class.into());
        self
    }

    /// Chooses what becomes of callbacks into Python.
    pub fn callbacks(mut self, callbacks: Callbacks) -> Self {
        self.recipe.callbacks_fail = callbacks == Callbacks::Fail;
        self
    }

    /// Makes the full call count and time each kernel.
    pub fn profile(mut self, profile: bool) -> Self {
        self.recipe.profile = profile;
        self
    }

    /// As [`CompileOptions::fast_math`](crate::CompileOptions::fast_math).
    pub fn fast_math(mut self, fast_math: bool) -> Self {
        self.recipe.fast_math = fast_math;
        self
    }

    /// The C compiler that links the shared library. The default is `cc`, or the target's `…-linux-gnu-gcc`.
    pub fn linker(mut self, program: impl AsRef<Path>) -> Self {
        self.recipe.linker = Some(program.as_ref().into());
        self
    }

    /// Writes `NAME.h`, `libNAME.a` and the target's other files in `folder`. A failure leaves what was there.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<Exported> {
        Ok(self.recipe.write(&self.open()?, wootz_explain::generate, folder.as_ref())?)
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
        let name = &self.recipe.name;
        if ["crate", "self", "Self", "super", "_"].contains(&name.as_str()) {
            return Err(Error::invalid_argument(format!("`{name}` cannot be the name of a Rust function")));
        }
        let recipe = Recipe { target: self.recipe.target.clone().or(Some(triple)), ..self.recipe.clone() };
        let library = recipe.library(&self.open()?, wootz_explain::generate)?;
        let mut files = Files::default();
        files.add(&folder.join(format!("{name}.rs")), &[library.rust()])?;
        files.add(&folder.join(format!("lib{name}.a")), &library.archive())?;
        files.commit()?;

        for input in self.path().into_iter().chain(self.load.config_path()) {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static={name}");
        Ok(())
    }

    fn path(&self) -> Option<&Path> {
        if let Subject::File(path) = &self.subject { Some(path) } else { None }
    }

    fn open(&self) -> Result<Vec<Entry>> {
        let mut functions = match (&self.subject, &self.entries[..]) {
            (Subject::File(path), []) => vec![self.load.open(path)?],
            (Subject::File(path), names) => self.load.open_several(path, names)?,
            (Subject::Computation(Computation(computation)), []) => vec![Opened::of(computation)],
            (Subject::Computation(_), _) => {
                return Err(Error::invalid_argument("a computation is one entry, and has no others"));
            }
        };
        for (name, value) in &self.frozen {
            let value = value.to_literal()?;
            let outcomes =
                Vec::from_iter(functions.iter_mut().map(|function| function.freeze(name, value.clone())));
            outcomes.into_iter().reduce(std::result::Result::or).transpose().map_err(Error::from_source)?;
        }
        let entry = |(position, function)| Entry {
            name: self.entries.get::<usize>(position).cloned(),
            function,
            shapes: self.shapes.clone(),
        };
        Ok(functions.into_iter().enumerate().map(entry).collect())
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export")
            .field("name", &self.recipe.name)
            .field("model", &self.path())
            .finish_non_exhaustive()
    }
}
