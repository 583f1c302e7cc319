//! Native code as bytes, for a later process to load.
//!
//! Only the build that wrote them reads more than its own name, so the other tags may change with any build.

mod host_call;
mod manifest;

use bytes::Bytes;
use prost::Message;
use wootz_artifact::wire::{self, Encodes};
use wootz_artifact::{Artifact, Manifest};
use wootz_ir::Failure;

pub(crate) use self::host_call::encoded_ops;
use crate::{BUILD, Result, options};

const HEADING: &[u8] = b"wootz code\n";

/// The part of [`SavedArtifact`] that every build understands.
#[derive(Message)]
struct Writer {
    #[prost(string, tag = "1")]
    build: String,
}

#[derive(Message)]
struct SavedArtifact {
    #[prost(string, tag = "1")]
    build: String,
    #[prost(message, optional, tag = "2")]
    manifest: Option<manifest::Manifest>,
    #[prost(bytes = "bytes", tag = "3")]
    image: Bytes,
    #[prost(bytes = "bytes", repeated, tag = "4")]
    constants: Vec<Bytes>,
    #[prost(bytes = "vec", tag = "5")]
    note: Vec<u8>,
}

/// What is saved. Unlike an artifact, it may lack parts, and nobody vouches for it.
pub(crate) struct SavedParts {
    pub manifest: Manifest,
    pub image: Bytes,
    pub constants: Vec<Bytes>,
    pub note: Vec<u8>,
}

/// An artifact as bytes, with a `note` of the caller's under the same checksum.
pub fn save(artifact: &Artifact, note: Vec<u8>) -> Vec<u8> {
    write(artifact.manifest(), artifact.image(), artifact.constants(), note)
}

/// The artifact and its note, unless the bytes are damaged, or from another [`BUILD`], or for instructions that this
/// processor lacks.
///
/// # Safety
///
/// The bytes are code that will be run. They must be what [`save`] gave, apart from accidents: the checksum does not
/// keep out anyone who means to change them.
pub unsafe fn restore(bytes: &[u8]) -> Result<(Artifact, Vec<u8>)> {
    let SavedParts { manifest, image, constants, note } = read(bytes)?;
    // SAFETY: the caller vouches that they were an artifact's, and `read` that it was this build's and runs here.
    Ok((unsafe { Artifact::new(manifest.into(), image, constants) }, note))
}

pub(crate) fn write(manifest: &Manifest, image: &Bytes, constants: &[Bytes], note: Vec<u8>) -> Vec<u8> {
    let (manifest, image, constants) = (Some(Encodes::of(manifest)), image.clone(), constants.into());
    wire::seal(HEADING, &SavedArtifact { build: BUILD.into(), manifest, image, constants, note })
}

pub(crate) fn read(bytes: &[u8]) -> Result<SavedParts> {
    let unusable = |why| Failure::unsupported(format!("the saved executable is {why}"));
    let body = wire::unseal(HEADING, bytes)?;
    // Only 0.1.0 wrote something else under this heading and a right checksum.
    let build = wire::decode(body).map_or_else(|_| "0.1.0".into(), |Writer { build }| build);
    if build != BUILD {
        return Err(unusable(format!("from Wootz {build}, and this is {BUILD}")));
    }
    let SavedArtifact { manifest, image, constants, note, .. } = wire::decode(body)?;
    let manifest: Manifest = wire::read_required(manifest)?;
    if !options::runs_named(&manifest.instruction_set) {
        return Err(unusable(format!("for {}, which this processor does not run", manifest.instruction_set)));
    }
    Ok(SavedParts { manifest, image, constants, note })
}

#[cfg(test)]
mod tests {
    use wootz_machine::{Isa, Machine};

    use super::*;

    fn saved_for(isa: Isa) -> Vec<u8> {
        let manifest = Manifest { instruction_set: options::name(Machine::of(isa)), ..Manifest::default() };
        write(&manifest, &Bytes::from_static(b"code"), &[], Vec::new())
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
        let bytes = saved_for(Isa::available()[0]);
        assert_eq!(read(&bytes).unwrap().image, b"code"[..]);
        let saved: SavedArtifact = wire::decode(wire::unseal(HEADING, &bytes).unwrap()).unwrap();
        let later = wire::seal(HEADING, &SavedArtifact { build: "9.0.0".into(), ..saved });
        assert!(refusal(&later).contains("is from Wootz 9.0.0"));

        // The first release's body starts with the length of its name, in 8 bytes.
        let body = [&22u64.to_le_bytes()[..], b"0.1.0+0123456789abcdef"].concat();
        let earlier = [HEADING, &crc32fast::hash(&body).to_le_bytes(), &body].concat();
        assert!(refusal(&earlier).contains("is from Wootz 0.1.0,"));
    }
}
