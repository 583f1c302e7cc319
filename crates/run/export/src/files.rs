//! Writing a build's files, all or none.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::NamedTempFile;
use wootz_ir::Failure;
use wootz_source::ErrorKind;

use crate::Result;

/// Files that are written under temporary names, and vanish unless they are committed.
#[derive(Default)]
pub struct Files(Vec<(NamedTempFile, PathBuf)>);

impl Files {
    /// Writes `pieces` one after another. The file's folder is made if it is missing.
    pub fn add(&mut self, path: &Path, pieces: &[impl AsRef<[u8]>]) -> Result<()> {
        let write = |file: &mut dyn Write| pieces.iter().try_for_each(|piece| file.write_all(piece.as_ref()));
        let mut stage = || {
            // Renaming would replace a device such as /dev/null, or a link, and not write to it.
            if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
                return write(&mut fs::OpenOptions::new().write(true).open(path)?);
            }
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder)?;
            let mut file =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
            write(file.as_file_mut())?;
            self.0.push((file, path));
            Ok(())
        };
        stage().map_err(|cause| unwritable(path, &cause))
    }

    pub fn commit(self) -> Result<()> {
        self.0.into_iter().try_for_each(|(file, path)| {
            file.persist(&path).map(drop).map_err(|failure| unwritable(&path, &failure.error))
        })
    }
}

fn unwritable(path: &Path, cause: &io::Error) -> Failure {
    Failure::new(ErrorKind::Io, format!("cannot write {}: {cause}", path.display()))
}

/// Makes the shared library `name` of `object`, with the C compiler `linker`. `None` if there is no such program.
pub fn link_shared(linker: &Path, name: &str, object: &[u8], flags: &[&str]) -> Result<Option<Vec<u8>>> {
    let link = || {
        let folder = tempfile::tempdir()?;
        let (input, output) = (folder.path().join("model.o"), folder.path().join(name));
        fs::write(&input, object)?;
        let mut command = Command::new(linker);
        command
            .args(["-shared", "-nostdlib", &format!("-Wl,-soname,{name}"), "-o"])
            .args([&output, &input])
            .args(flags);
        match command.output() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
            Ok(run) if run.status.success() => fs::read(output).map(Some),
            Ok(run) => Err(io::Error::other(format!(
                "{}: {}",
                run.status,
                String::from_utf8_lossy(&run.stderr).trim()
            ))),
        }
    };
    link().map_err(|cause| {
        Failure::new(ErrorKind::Io, format!("cannot link {name} with {}: {cause}", linker.display()))
    })
}
