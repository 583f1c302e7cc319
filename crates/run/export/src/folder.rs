//! The files of a library, which depend on its target.

use std::path::{Path, PathBuf};
use std::{fs, io};

use wootz_ir::{ErrorKind, Failure};
use wootz_vir::Isa;

use crate::files::link_shared;
use crate::text::JavaScript;
use crate::{CLibrary, Files, Result, package};

/// The files of a library that has been written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// `NAME.h`.
    pub header: PathBuf,
    /// `libNAME.a`, or for Windows `NAME.lib`.
    pub archive: PathBuf,
    /// `libNAME.so`, if the target is Linux and there is such a program as `linker`.
    pub shared: Option<PathBuf>,
    /// The C compiler that was asked to link it. It is empty if the target has no shared library.
    pub linker: PathBuf,
    /// The CMake package, the pkg-config file, and WebAssembly's module with its JavaScript.
    pub others: Vec<PathBuf>,
    /// The C functions that the library calls, and that you must define.
    pub custom_calls: Vec<String>,
}

impl Exported {
    /// Whether a shared library is missing only because its linker is.
    pub fn lacks_linker(&self) -> bool {
        self.shared.is_none() && !self.linker.as_os_str().is_empty()
    }
}

impl CLibrary {
    /// A failure leaves what was in `folder`.
    pub(crate) fn write(&self, folder: &Path, linker: Option<&Path>) -> Result<Exported> {
        let (name, processor) = (&self.description.options.names.library, self.description.options.processor);
        let (shared_name, linker) = (format!("lib{name}.so"), processor.linker(linker)?);
        let link = |linker| link_shared(linker, &shared_name, self.object(), processor.link_flags());
        let linked = linker.as_deref().map_or(Ok(None), link)?;

        let cmake = package::cmake(name, processor, linked.as_ref().map(|_| &*shared_name));
        let mut others = vec![
            (format!("{name}Config.cmake"), cmake.into_bytes()),
            (format!("{name}.pc"), package::pkg_config(name, processor).into()),
        ];
        if processor.machine.isa == Isa::Wasm {
            let module = wootz_link::wasm_module(self.object(), self.description.stack_bytes);
            let script = JavaScript::new(&self.description);
            others.extend([
                (format!("{name}.wasm"), module.map_err(Failure::internal)?),
                (format!("{name}.mjs"), script.module().into()),
                (format!("{name}.d.mts"), script.declarations().into()),
            ]);
        }

        let [header, archive, shared] =
            [format!("{name}.h"), package::archive_name(name, processor), shared_name]
                .map(|file| folder.join(file));
        let mut files = Files::default();
        files.add(&header, &[self.header()])?;
        files.add(&archive, &self.archive())?;
        others.iter().try_for_each(|(file, bytes)| files.add(&folder.join(file), &[bytes]))?;
        match &linked {
            Some(bytes) => files.add(&shared, &[bytes])?,
            // Linkers would prefer an earlier build's to the new archive.
            None => remove(&shared)?,
        }
        files.commit()?;
        Ok(Exported {
            header,
            archive,
            shared: linked.map(|_| shared),
            linker: linker.unwrap_or_default(),
            others: others.iter().map(|(file, _)| folder.join(file)).collect(),
            custom_calls: self.needed_functions().map(String::from).collect(),
        })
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
