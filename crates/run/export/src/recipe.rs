//! The whole way from a function to the files of its library.

use std::path::{Path, PathBuf};

use wootz_compile::Stages;
use wootz_ir::{Computation, Failure};
use wootz_runtime::as_compiler;

use crate::entry::{SettledEntry, settle};
use crate::names::{Names, check_sizes};
use crate::{CLibrary, Entry, Exported, Options, Processor, Result, Size, programs};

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

    /// Writes the library's files in `folder`. A failure leaves what was there.
    pub fn write(&self, entries: &[Entry], generate: Generate, folder: &Path) -> Result<Exported> {
        self.library(entries, generate)?.write(folder, self.linker.as_deref())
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
