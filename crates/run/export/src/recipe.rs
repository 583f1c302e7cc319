//! The whole way from a function to the files of its library.

use std::path::{Path, PathBuf};
use std::{fs, io};

use wootz_compile::Stages;
use wootz_ir::{Computation, ErrorKind, Failure};
use wootz_runtime::as_compiler;

use crate::entry::{SettledEntry, settle};
use crate::files::link_shared;
use crate::names::{Names, check_sizes};
use crate::{CLibrary, Entry, Files, Options, Processor, Result, Size, programs};

/// The compiler: [`Stages::new`], with whatever is to watch it.
pub type Generate = fn(&Computation, &wootz_compile::Options) -> Result<Stages>;

/// How to make a library. `wootz::Export` documents each choice.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// That of the files, and of the C function or the start of each.
    pub name: String,
    /// The variables that are arguments.
    pub fed: Vec<String>,
    /// The sizes that calls choose, in the order in which they take them.
    pub bounds: Vec<Size>,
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

    /// What the library of one entry with no sizes computes.
    pub fn computation(&self, entry: &Entry) -> Result<Computation> {
        let settled = as_compiler(|| self.settle(std::slice::from_ref(entry)))?;
        Ok(settled[0].ladder.rungs[0].computation.clone())
    }

    /// Either each entry has a name, or there is only one.
    pub fn library(&self, entries: &[Entry], generate: Generate) -> Result<CLibrary> {
        let Self { callbacks_fail, profile, fast_math, .. } = *self;
        let processor = self.processor()?;
        let names = self.names(entries)?;
        let options =
            wootz_compile::Options { profile, fast_math, ..wootz_compile::Options::new(processor.machine) };
        as_compiler(|| {
            let settled = self.settle(entries)?;
            let compiled = programs::compile(&settled, &options, processor, generate)?;
            CLibrary::new(settled, compiled, Options { names, processor, callbacks_fail, profile })
        })
    }

    /// Writes `NAME.h`, `libNAME.a` and `libNAME.so` in `folder`. A failure leaves what was there.
    pub fn write(&self, entries: &[Entry], generate: Generate, folder: &Path) -> Result<Exported> {
        let (library, name) = (self.library(entries, generate)?, &self.name);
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

    fn names(&self, entries: &[Entry]) -> Result<Names> {
        let is_saved_model = entries.iter().any(|entry| entry.function.is_saved_model);
        let names = Names::new(&self.name, self.cpp_class.as_deref(), is_saved_model)?;
        match entries {
            [] => Err(Failure::invalid_argument("a library needs a function")),
            [Entry { name: None, .. }] => Ok(names),
            _ => names.with_entries(entries.iter().map(|entry| entry.name.as_deref().unwrap_or_default())),
        }
    }

    fn settle(&self, entries: &[Entry]) -> Result<Vec<SettledEntry>> {
        check_sizes(&self.bounds)?;
        settle(entries, &self.bounds, &self.fed)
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
