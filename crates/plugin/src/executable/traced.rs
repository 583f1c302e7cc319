//! What runs in a program's place while a trace is taken, so that the program itself never reads a clock.

use std::sync::Arc;

use wootz_artifact::{Artifact, Manifest};
use wootz_engine::Executable;
use wootz_runtime::as_compiler;

use super::program::PjrtExecutable;
use crate::error::Result;
use crate::trace::{self, Subject};

pub struct Traced {
    /// The same program with its kernels timed. Without one, a trace shows only whole calls.
    pub twin: Option<Executable>,
    pub subject: Arc<Subject>,
}

impl Traced {
    pub fn new(program: &PjrtExecutable, device: i32) -> Result<Self> {
        let name = &program.origin.name;
        let compiling = Subject { name: format!("compiling {name} for the trace"), kernels: Vec::new() };
        let twin = trace::record(Arc::new(compiling), device, |_| as_compiler(|| program.compile_timed()))?;
        let twin = standing_in_for(program.native().manifest(), &twin);
        let kernels = twin.as_ref().map_or_else(Vec::new, |twin| twin.manifest().kernels.clone());
        Ok(Self {
            twin: twin.as_ref().map(Executable::load).transpose()?,
            subject: Arc::new(Subject { name: name.clone(), kernels }),
        })
    }
}

/// `twin`, with the very host calls that the sites of `own` were made for. Code that was saved on another
/// processor may have been planned otherwise, and then nothing can stand in for it.
fn standing_in_for(own: &Manifest, twin: &Artifact) -> Option<Artifact> {
    let theirs = twin.manifest();
    let is_alike = theirs.instruction_set == own.instruction_set && theirs.host_calls == own.host_calls;
    let manifest = Manifest { host_calls: own.host_calls.clone(), ..Manifest::clone(theirs) };
    // SAFETY: the parts are an artifact's, but for host calls that are equal to its own.
    is_alike.then(|| unsafe {
        Artifact::new(manifest.into(), twin.image().to_vec().into(), twin.constants().into())
    })
}
