//! What an entry of the disk cache is found by.

use std::fmt;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashSet;
use wootz_ir::{Computation, Function};

use crate::back_end::Toolchain;
use crate::{BUILD, Options};

/// Stands for all that decides what a program is compiled to. It prints in hexadecimal.
#[derive(Debug, PartialEq)]
pub(super) struct CacheKey(pub blake3::Hash);

impl CacheKey {
    pub fn new(computation: &Computation, options: &Options, toolchain: &Toolchain) -> Self {
        let mut digest = Digest(blake3::Hasher::new());
        (BUILD, toolchain, options).hash(&mut digest);
        // An op hashes only a short hash of the functions in it, so each of those is hashed whole too.
        let (mut pending, mut seen) = (vec![computation], FxHashSet::<*const Function>::default());
        while let Some(function) = pending.pop() {
            let (parameters, nodes) = (function.parameters(), function.nodes());
            (function.types(parameters), parameters, function.results(), nodes.len()).hash(&mut digest);
            for node in nodes {
                (&node.op, &node.operands, &node.location).hash(&mut digest);
                pending.extend(node.op.computations().into_iter().filter(|nested| seen.insert(&***nested)));
            }
        }
        Self(digest.0.finalize())
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Display for CacheKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

struct Digest(blake3::Hasher);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.finalize().as_bytes()[..8].iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
}

#[cfg(test)]
mod tests {
    use wootz_ir::{Builder, ElementType, TensorType};
    use wootz_machine::Machine;

    use super::*;

    #[test]
    fn each_part_of_llvms_version_changes_the_key() {
        let types = [TensorType::new(ElementType::F32, &[4])];
        let computation = Builder::function("main", &types, |_, x| vec![x[0] * x[0]]).unwrap();
        let key =
            |toolchain: &Toolchain| CacheKey::new(&computation, &Options::new(Machine::host()), toolchain);
        let own = Toolchain::of_process();
        assert_eq!(own.llvm_version[0], 22, "it is the version of the LLVM that Wootz is built for");
        assert_eq!(key(&own), key(&Toolchain::of_process()));
        for part in 0..own.llvm_version.len() {
            let mut upgraded = own.clone();
            upgraded.llvm_version[part] += 1;
            assert_ne!(key(&upgraded), key(&own));
        }
    }
}
