//! NumPy's formats. The header is read here, since the crates for it refuse `<f1`, as which
//! `ml_dtypes` saves `float8_e5m2`, and multiply a shape out unchecked.

use std::io::{Cursor, Read, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use wootz_ir::ElementType::{self, *};
use wootz_ir::{Dims, Literal, Op, TensorType};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{StoredArray, code_of, element_of};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_RANK: usize = 64;

const TYPES: &[(&str, ElementType)] = &[
    ("b1", Bool),
    ("i1", I8),
    ("i2", I16),
    ("i4", I32),
    ("i8", I64),
    ("u1", U8),
    ("u2", U16),
    ("u4", U32),
    ("u8", U64),
    ("f2", F16),
    ("f4", F32),
    ("f8", F64),
    ("c8", C64),
    ("c16", C128),
];

pub fn has(element: ElementType) -> bool {
    code_of(TYPES, element).is_some()
}

struct NpyHeader<'a> {
    dtype: &'a str,
    is_column_major: bool,
    dims: Dims,
}

impl<'a> NpyHeader<'a> {
    /// Reads `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`, with its keys in any order.
    fn parse(text: &'a str) -> Option<Self> {
        let value = |key: &str| Some(text.split_once(key)?.1.split_once(':')?.1.trim_start());
        let dtype = match value("descr")? {
            fields if fields.starts_with('[') => "structured",
            quoted => quoted.split(['\'', '"']).nth(1)?,
        };
        let is_column_major = match value("fortran_order")?.split([',', '}', ' ']).next()? {
            "True" => true,
            "False" => false,
            _ => return None,
        };
        let sizes = value("shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
        let dims: Dims =
            sizes.filter(|size| !size.is_empty()).map(str::parse).collect::<Result<_, _>>().ok()?;
        (dims.len() <= MAX_RANK).then_some(Self { dtype, is_column_major, dims })
    }
}

/// The header and the data of a `.npy` file.
fn split(bytes: &[u8]) -> Option<(NpyHeader<'_>, &[u8])> {
    let (length, rest) = match *bytes.strip_prefix(MAGIC)? {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(length as usize)?;
    Some((NpyHeader::parse(str::from_utf8(header).ok()?)?, data))
}

pub fn read_npy(bytes: &[u8]) -> Result<StoredArray> {
    let (NpyHeader { dtype, is_column_major, mut dims }, data) =
        split(bytes).context("its .npy header is damaged")?;
    let code = dtype.trim_start_matches(['<', '>', '|', '=']);
    let void_width = code.strip_prefix('V').and_then(|width| width.parse().ok());
    let element = match element_of(TYPES, code) {
        Some(element) => element,
        None if code == "f1" => F8E5M2,
        None if void_width.is_some() => U8,
        None => bail!("its dtype, {dtype}, is not a type of tensor element"),
    };
    let mut permutation: Dims = (0..dims.len()).rev().collect();
    permutation.extend(void_width.map(|_| dims.len()));
    let ty = TensorType::new(element, &[&dims[..], void_width.as_slice()].concat());
    ensure!(
        data.len() == ty.bytes(),
        "its header promises {} bytes of data, but it has {}",
        ty.bytes(),
        data.len()
    );

    if is_column_major {
        dims.reverse();
    }
    dims.extend(void_width);
    let mut literal = Literal::build(ty.with_dims(&dims), |target| {
        target.copy_from_slice(data);
        if dtype.starts_with('>') {
            target.chunks_mut(element.real().bytes()).for_each(<[u8]>::reverse);
        }
    })?;
    if is_column_major {
        literal = wootz_interpret::evaluate_op(&Op::Transpose { permutation }, &[literal], &[ty])?.remove(0);
    }
    Ok(if void_width.is_some() { StoredArray::Void(literal) } else { StoredArray::Typed(literal) })
}

pub fn read_npz(bytes: &[u8]) -> Result<Vec<(Option<String>, StoredArray)>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let count = archive.len();
    let read_entry = |index| {
        let mut entry = archive.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw());
        let name = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
        let mut bytes = Vec::new();
        let array = entry.read_to_end(&mut bytes).map_err(Into::into).and_then(|_| read_npy(&bytes));
        let array = array.with_context(|| format!("array `{name}`"))?;
        Ok((Some(name), array))
    };
    (0..count).map(read_entry).collect()
}

pub fn write_npy(array: &Literal, out: &mut impl Write) -> Result<()> {
    let TensorType { element, dims } = array.ty();
    ensure!(dims.len() <= MAX_RANK, "NumPy's arrays have at most {MAX_RANK} axes");
    let code = code_of(TYPES, *element).map_or_else(|| format!("V{}", element.bytes()), str::to_owned);
    let shape: String = dims.iter().map(|dim| format!("{dim}, ")).collect();
    let header = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({shape})}}");
    // The header ends with a newline, just before a multiple of 64 bytes.
    let prefix = MAGIC.len() + 4;
    let length = (prefix + header.len() + 1).next_multiple_of(64) - prefix;
    out.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
    writeln!(out, "{header:0$}", length - 1)?;
    Ok(out.write_all(array.bytes())?)
}

pub fn write_npz(arrays: &[(String, Literal)], out: &mut (impl Write + Seek)) -> Result<()> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut archive = ZipWriter::new(out);
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), options)?;
        write_npy(array, &mut archive)?;
    }
    archive.finish()?;
    Ok(())
}
