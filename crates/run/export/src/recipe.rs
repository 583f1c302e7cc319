//! The whole way from a function to the files of its library.

use std::path::{Path, PathBuf};
use std::{fs, io};

use wootz_compile::Stages;
use wootz_ir::{Computation, ErrorKind, Failure};
use wootz_runtime::as_compiler;
use wootz_source::Opened;

use crate::code::Code;
use crate::files::link_shared;
use crate::names::Names;
use crate::program::Exportable;
use crate::{CLibrary, Files, Options, Processor, Result};

/// The compiler: [`Stages::new`], with whatever is to watch it.
pub type Generate = fn(&Computation, &wootz_compile::Options) -> Result<Stages>;

/// How to make a library. `wootz::Export` documents each choice.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// That of the C function.
    pub name: String,
    /// The variables that are arguments.
    pub fed: Vec<String>,
    pub target: Option<String>,
    pub cpu: Option<String>,
    /// LLVM's list, such as `+avx2,+fma`.
    pub features: String,
    pub cpp_class: Option<String>,
    /// Whether a callback ends the run with a status, rather than being refused.
    pub callbacks_fail: bool,
    pub profile: bool,
    pub fast_math: bool,
    pub linker: Option<PathBuf>,
}

/// The files of a library that has been written.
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

impl Recipe {
    pub fn processor(&self) -> Result<Processor> {
        Ok(Processor::choose(self.target.as_deref(), self.cpu.as_deref())?.with_features(&self.features))
    }

    /// What the library of `function` computes.
    pub fn computation(&self, function: &Opened) -> Result<Computation> {
        as_compiler(|| self.settle(function)).map(|settled| settled.computation)
    }

    pub fn library(&self, function: &Opened, generate: Generate) -> Result<CLibrary> {
        let Self { callbacks_fail, profile, fast_math, .. } = *self;
        let processor = self.processor()?;
        let names = Names::new(&self.name, self.cpp_class.as_deref(), function.is_saved_model)?;
        let options =
            wootz_compile::Options { profile, fast_math, ..wootz_compile::Options::new(processor.machine) };
        as_compiler(|| {
            let settled = self.settle(function)?;
            let (code, interface) = Code::new(generate(&settled.computation, &options)?, processor)?;
            CLibrary::new(settled, &code, interface, Options { names, processor, callbacks_fail, profile })
        })
    }

    /// Writes `NAME.h`, `libNAME.a` and `libNAME.so` in `folder`. A failure leaves what was there.
    pub fn write(&self, function: &Opened, generate: Generate, folder: &Path) -> Result<Exported> {
        let (library, name) = (self.library(function, generate)?, &self.name);
        let (shared_name, processor) = (format!("lib{name}.so"), self.processor()?);
        let linker = self.linker.clone().unwrap_or_else(|| processor.linker().into());
        let linked = link_shared(&linker, &shared_name, library.object())?;

        let [header, archive, shared] =
            [format!("{name}.h"), format!("lib{name}.a"), shared_name].map(|file| folder.join(file));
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

    fn settle(&self, function: &Opened) -> Result<Exportable> {
        let simplify = |computation: &_| wootz_compile::simplify(computation, false);
        Exportable::new(&*function.source, &function.declaration, &self.fed, simplify)
    }
}

fn remove(file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Failure::new(
            ErrorKind::Io,
            format!("cannot remove the outdated {}: {error}", file.display()),
        )),
        _ => Ok(()),
    }
}
