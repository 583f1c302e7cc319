//! Finds the plugins that vendors ship as Python packages. No package is imported.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use wootz_ir::{ErrorKind, Failure};

pub(super) struct Vendor {
    pub name: &'static str,
    /// What to install.
    package: &'static str,
    /// Where the library is among the packages, the newest first.
    libraries: &'static [&'static str],
    pub flags: &'static [(&'static str, bool)],
}

pub(super) const VENDORS: &[Vendor] = &[
    Vendor { name: "tpu", package: "libtpu", libraries: &["libtpu/libtpu.so"], flags: &[] },
    Vendor {
        name: "cuda",
        package: "jax[cuda13]",
        libraries: &[
            "jax_plugins/xla_cuda13/xla_cuda_plugin.so",
            "jax_plugins/xla_cuda12/xla_cuda_plugin.so",
        ],
        // Otherwise it claims three quarters of every GPU's memory at once.
        flags: &[("preallocate", false)],
    },
];

/// The `sys.path` of the Python that this process is, if it is one.
static OWN_PATH: Mutex<Option<Vec<PathBuf>>> = Mutex::new(None);

/// Says where this process's Python packages are.
pub fn set_python_path(folders: Vec<PathBuf>) {
    *OWN_PATH.lock().unwrap_or_else(PoisonError::into_inner) = Some(folders);
}

impl Vendor {
    pub fn find(&self) -> Result<PathBuf, Failure> {
        let Self { name, package, .. } = self;
        let missing = |why: String| {
            let message = format!(
                "the plugin for `{name}` is not installed{why}: run `pip install '{package}'`, or name its library as `pjrt:PATH`"
            );
            Failure::new(ErrorKind::Device, message)
        };
        let own = OWN_PATH.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let folders = own.map_or_else(python_path, Ok).map_err(|why| missing(format!(" ({why})")))?;
        // Python puts the current folder first, but a library that merely lies there is not installed.
        let here = env::current_dir().ok();
        let folders = folders.iter().filter(|&folder| folder.is_absolute() && Some(folder) != here.as_ref());
        let mut candidates =
            folders.flat_map(|folder| self.libraries.iter().map(|library| folder.join(library)));
        candidates.find(|path| path.is_file()).ok_or_else(|| missing(String::new()))
    }
}

/// The `sys.path` of the first `python3` on the `PATH`, which is the active environment's.
fn python_path() -> Result<Vec<PathBuf>, String> {
    const SCRIPT: &str =
        "import sys; sys.stdout.buffer.write('\\0'.join(sys.path).encode(errors='surrogateescape'))";
    let output = Command::new("python3").args(["-c", SCRIPT]).output();
    let output = output.map_err(|error| format!("cannot run python3: {error}"))?;
    Ok(output.stdout.split(|&byte| byte == 0).map(|folder| OsStr::from_bytes(folder).into()).collect())
}
