//! Native code as bytes, for a later process to load.
//!
//! The bytes are [`MAGIC`], a checksum of all that follows it, [`BUILD`], and then fields that only that
//! build need understand. The checksum catches damage, not malice: to load code is to trust its source.

pub(crate) mod field;

use wootz_abi::Allocation;
use wootz_ir::{Literal, TensorType};
use wootz_plan::{Check, HostCall, KernelInfo};
use wootz_runtime::Buffer;
use wootz_vir::Isa;

use self::field::{Field, Reader, fields, write_bytes};
use crate::internal::BUILD;
use crate::{Error, ErrorKind, Result};

const MAGIC: &[u8] = b"wootz code\n";

/// All that running an image takes, but for its bytes.
#[derive(Clone)]
pub(crate) struct Manifest {
    pub isa: Isa,
    /// The offset of the entry function.
    pub entry: usize,
    pub allocations: Vec<Allocation>,
    pub constants: Vec<Buffer>,
    pub host_calls: Vec<HostCall>,
    pub checks: Vec<Check>,
    pub kernels: Vec<KernelInfo>,
    pub is_profiled: bool,
    pub cancelling_may_spoil: bool,
}

fields!(Manifest {
    isa,
    entry,
    allocations,
    constants,
    host_calls,
    checks,
    kernels,
    is_profiled,
    cancelling_may_spoil
});

/// The copies start on cache lines, as literals do not.
pub(crate) fn buffers(constants: Vec<Literal>) -> Result<Vec<Buffer>> {
    let copy = |literal: Literal| Buffer::copy_of(literal.bytes()).map_err(Error::out_of_memory);
    constants.into_iter().map(copy).collect()
}

/// The types of the parameters and of the results.
pub(crate) type Signature = (Vec<TensorType>, Vec<TensorType>);

pub(crate) struct Saved<'a> {
    pub signature: Signature,
    pub manifest: Manifest,
    pub image: &'a [u8],
    pub note: &'a [u8],
}

/// `magic`, and then what `body` writes, after its checksum.
pub(crate) fn seal(magic: &[u8], body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = [magic, &[0; 4]].concat();
    let header = bytes.len();
    body(&mut bytes);
    let checksum = crc32fast::hash(&bytes[header..]);
    bytes[magic.len()..header].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// The body of what [`seal`] gave.
pub(crate) fn unseal<'a>(magic: &[u8], bytes: &'a [u8]) -> Result<Reader<'a>> {
    let foreign = || Error::invalid_argument("these bytes are not an executable that Wootz saved");
    let (checksum, body) =
        bytes.strip_prefix(magic).and_then(<[u8]>::split_first_chunk).ok_or_else(foreign)?;
    if u32::from_le_bytes(*checksum) != crc32fast::hash(body) {
        return Err(field::damaged());
    }
    Ok(Reader(body))
}

pub(crate) fn write(signature: &Signature, manifest: &Manifest, image: &[u8], note: &[u8]) -> Vec<u8> {
    seal(MAGIC, |out| {
        write_bytes(BUILD.as_bytes(), out);
        signature.write(out);
        manifest.write(out);
        write_bytes(image, out);
        write_bytes(note, out);
    })
}

pub(crate) fn read(bytes: &[u8]) -> Result<Saved<'_>> {
    let unusable = |why| Error::new(ErrorKind::Unsupported, format!("the saved executable is {why}"));
    let reader = &mut unseal(MAGIC, bytes)?;
    let build = String::read(reader)?;
    if build != BUILD {
        return Err(unusable(format!("from Wootz {build}, and this is {BUILD}")));
    }
    let (signature, manifest) = <(Signature, Manifest)>::read(reader)?;
    if !Isa::available().contains(&manifest.isa) {
        return Err(unusable(format!("for {:?}, which this processor does not run", manifest.isa)));
    }
    Ok(Saved { signature, manifest, image: reader.bytes()?, note: reader.bytes()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved_for(isa: Isa) -> Vec<u8> {
        let manifest = Manifest {
            isa,
            entry: 0,
            allocations: vec![],
            constants: vec![],
            host_calls: vec![],
            checks: vec![],
            kernels: vec![],
            is_profiled: false,
            cancelling_may_spoil: false,
        };
        write(&Signature::default(), &manifest, b"code", b"")
    }

    fn refusal(bytes: &[u8]) -> String {
        read(bytes).err().expect("the bytes are refused").to_string()
    }

    #[test]
    fn code_for_another_processor_is_refused() {
        let foreign = if Isa::available().contains(&Isa::Neon) { Isa::Sse2 } else { Isa::Neon };
        assert!(refusal(&saved_for(foreign)).contains("which this processor does not run"));
    }

    #[test]
    fn code_from_another_build_is_refused() {
        let (mut bytes, header) = (saved_for(Isa::available()[0]), MAGIC.len() + 4);
        assert_eq!(read(&bytes).unwrap().image, b"code");
        bytes[header + size_of::<u64>()] = b'9';
        let checksum = crc32fast::hash(&bytes[header..]);
        bytes[MAGIC.len()..header].copy_from_slice(&checksum.to_le_bytes());
        assert!(refusal(&bytes).contains("is from Wootz 9."));
    }
}
