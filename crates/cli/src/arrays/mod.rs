//! Files of arrays: NumPy's `.npy` and `.npz`, and safetensors.

mod numpy;
mod safetensors;

use std::fmt;
use std::fs::{self, Permissions};
use std::io::{BufWriter, Cursor, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use wootz_ir::{ElementType, Literal, TensorType};

/// An array as a file holds it.
pub enum StoredArray {
    Typed(Literal),
    /// Elements of no stated type, which is how NumPy saves `bf16` and most narrower types. The literal
    /// is of bytes, and its last axis runs through one element.
    Void(Literal),
}

impl StoredArray {
    /// The array as a tensor. A void one has the type `element`, if NumPy lacks that and it is as wide.
    pub fn as_tensor(&self, element: Option<ElementType>) -> Result<Option<Literal>> {
        let bytes = match self {
            Self::Typed(literal) => return Ok(Some(literal.clone())),
            Self::Void(bytes) => bytes,
        };
        let fits = element
            .zip(bytes.ty().dims.split_last())
            .filter(|(element, (width, _))| !numpy::has(*element) && element.bytes() == **width);
        Ok(fits
            .map(|(element, (_, dims))| Literal::from_bytes(TensorType::new(element, dims), bytes.bytes()))
            .transpose()?)
    }
}

/// Prints the array's type.
impl fmt::Display for StoredArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Typed(literal) => literal.ty().fmt(f),
            Self::Void(bytes) => {
                let (dims, width) = bytes.ty().dims.split_at(bytes.ty().rank() - 1);
                write!(f, "void array of shape {dims:?} with {}-byte elements", width[0])
            }
        }
    }
}

/// The arrays of a file, with their names. That of a `.npy` file has none.
pub fn read(path: &Path) -> Result<Vec<(Option<String>, StoredArray)>> {
    let decode = || match fs::read(path)? {
        bytes if bytes.starts_with(numpy::MAGIC) => Ok(vec![(None, numpy::read_npy(&bytes)?)]),
        bytes if bytes.get(8) == Some(&b'{') => safetensors::read(&bytes),
        bytes if bytes.starts_with(b"PK") => numpy::read_npz(&bytes),
        _ => bail!("it is not a .npy, .npz or safetensors file"),
    };
    decode().with_context(|| format!("cannot read {}", path.display()))
}

/// Writes the format that the extension names, or else `.npz`. The file appears whole or not at all.
pub fn write(path: &Path, arrays: &[(String, Literal)]) -> Result<()> {
    let write_whole = || -> Result<()> {
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if target.exists() && !target.is_file() {
            // A device or a pipe can neither seek nor be replaced.
            let mut bytes = Cursor::new(Vec::new());
            encode(path, arrays, &mut bytes)?;
            return Ok(fs::write(target, bytes.into_inner())?);
        }
        let folder = target.parent().unwrap_or(&target);
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        // The error would name the temporary file, which means nothing to the user.
        let file = file.map_err(|error| std::io::Error::from(error.kind()))?;
        encode(path, arrays, &mut BufWriter::new(file.as_file()))?;
        file.persist(target).map_err(|failure| failure.error)?;
        Ok(())
    };
    write_whole().with_context(|| format!("cannot write {}", path.display()))
}

fn encode(path: &Path, arrays: &[(String, Literal)], out: &mut (impl Write + Seek)) -> Result<()> {
    match (path.extension().and_then(|extension| extension.to_str()), arrays) {
        (Some("npy"), [(_, array)]) => numpy::write_npy(array, out)?,
        (Some("npy"), _) => bail!("a .npy file holds one array, but there are {}; use .npz", arrays.len()),
        (Some("safetensors"), _) => safetensors::write(arrays, out)?,
        _ => numpy::write_npz(arrays, out)?,
    }
    Ok(out.flush()?)
}

/// The element type that a format calls `code`.
fn element_of<T: PartialEq>(table: &[(T, ElementType)], code: T) -> Option<ElementType> {
    table.iter().find(|entry| entry.0 == code).map(|entry| entry.1)
}

fn code_of<T: Copy>(table: &[(T, ElementType)], element: ElementType) -> Option<T> {
    table.iter().find(|entry| entry.1 == element).map(|entry| entry.0)
}
