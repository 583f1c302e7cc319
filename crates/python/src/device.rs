//! The devices that functions run on.

use std::path::PathBuf;

use pyo3::prelude::*;
use wootz_pjrt::client::set_python_path;

use crate::function::failure;

#[pyclass(frozen, eq, module = "wootz._native")]
#[derive(PartialEq)]
pub struct Device(pub wootz::Device);

#[pymethods]
impl Device {
    #[new]
    fn open(py: Python<'_>, name: &str) -> PyResult<Self> {
        share_python_path(py)?;
        py.detach(|| wootz::Device::open(name)).map(Self).map_err(failure)
    }

    #[getter]
    pub fn is_cpu(&self) -> bool {
        self.0 == wootz::Device::cpu()
    }

    /// Uploads and their bytes, and downloads and theirs.
    fn transfers(&self) -> (u64, u64, u64, u64) {
        let totals = self.0.transfers();
        (totals.uploads, totals.uploaded_bytes, totals.downloads, totals.downloaded_bytes)
    }
}

/// Vendors' plugins are looked for among this interpreter's packages.
pub fn share_python_path(py: Python<'_>) -> PyResult<()> {
    let entries = py.import("sys")?.getattr("path")?.try_iter()?;
    set_python_path(entries.filter_map(|entry| entry.ok()?.extract::<PathBuf>().ok()).collect());
    Ok(())
}
