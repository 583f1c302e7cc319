//! The compiler as the doors call it: it logs, and leaves each stage in a folder, if the environment asks.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{fs, io};

use wootz_artifact::Artifact;
use wootz_compile::{Compiled, Options, Result, Stage, Stages, Watcher, setting};
use wootz_ir::{Computation, ErrorKind, Failure};

const DUMP: &str = "WOOTZ_DUMP";
const LOG: &str = "WOOTZ_LOG";
/// Of a program's name, where it is part of a folder's.
const LONGEST_NAME: usize = 64;

/// [`wootz_compile::compile`], for a program that the dump and the log call `name`.
pub fn compile(name: &str, computation: &Computation, options: &Options) -> Result<Artifact> {
    let start = Instant::now();
    let Compiled { artifact, is_from_cache } =
        dumping(name, computation, |watcher| wootz_compile::compile(computation, options, watcher))?;
    if setting(LOG).is_some() {
        let how = if is_from_cache { "came from the disk cache" } else { "was compiled" };
        let line = format!("wootz: {name:?} {how} in {:.1} ms\n", start.elapsed().as_secs_f64() * 1e3);
        // A closed stream is no reason to lose the code.
        drop(io::stderr().write_all(line.as_bytes()));
    }
    Ok(artifact)
}

/// [`Stages::new`], with a dump that is named after the computation.
pub fn generate(computation: &Computation, options: &Options) -> Result<Stages> {
    dumping(computation.name(), computation, |watcher| {
        let stages = Stages::new(computation, options)?;
        watcher.map_or(Ok(()), |watcher| watcher(&stages)).map(|()| stages)
    })
}

fn dumping<T>(
    name: &str,
    input: &Computation,
    compile: impl FnOnce(Option<&Watcher>) -> Result<T>,
) -> Result<T> {
    match Dump::begin(name, input)? {
        Some(dump) => compile(Some(&|stages| dump.finish(name, stages))),
        None => compile(None),
    }
}

fn unwritable(path: &Path, cause: io::Error) -> Failure {
    Failure::new(ErrorKind::Io, format!("cannot write {} for {DUMP}: {cause}", path.display()))
}

/// The folder that holds the stages of one program.
struct Dump {
    folder: PathBuf,
}

impl Dump {
    /// Saves the input at once, so that it is there to report if the compiler fails on it.
    fn begin(name: &str, input: &Computation) -> Result<Option<Self>> {
        static PROGRAMS: AtomicUsize = AtomicUsize::new(0);
        let Some(root) = setting(DUMP).map(PathBuf::from) else {
            return Ok(None);
        };
        fs::create_dir_all(&root).map_err(|cause| unwritable(&root, cause))?;
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let name = String::from_iter(name.chars().take(LONGEST_NAME).map(safe));
        let dump = loop {
            let folder = root.join(format!("{:04}-{name}", PROGRAMS.fetch_add(1, Ordering::Relaxed)));
            match fs::create_dir(&folder) {
                Ok(()) => break Self { folder },
                // Another process has it, or an earlier run.
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(unwritable(&folder, cause)),
            }
        };
        dump.write("input.mlir", &crate::runnable(input))?;
        Ok(Some(dump))
    }

    fn finish(&self, name: &str, stages: &Stages) -> Result<()> {
        self.write("index.html", &crate::page(stages, name, Err("a dump is made before the program runs")))?;
        for stage in stages.list().into_iter().filter(|&stage| stage != Stage::Input) {
            self.write(&crate::file_name(stages, stage), &crate::text(stages, stage)?)?;
        }
        Ok(())
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        fs::write(&path, text).map_err(|cause| unwritable(&path, cause))
    }
}
