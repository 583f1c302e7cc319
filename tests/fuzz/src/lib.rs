//! Each reader as a function of any bytes, which must not panic, hang or allocate far beyond their size.
//!
//! `scripts/fuzz.sh` runs the fuzzer.

mod allocator;
pub mod protobuf;

use std::fs;
use std::path::Path;

use wootz_ir::{ElementType, TensorType};
use wootz_source::{Argument, Kind, Parameter, Resource, Source};
use wootz_tensorflow::{Checkpoint, Graph};

#[global_allocator]
static ALLOCATOR: allocator::Bounded = allocator::Bounded;

/// The size that an unknown dimension is given.
const UNKNOWN: usize = 3;

/// Gives `bytes` to the reader of that name, which may write files in `folder`. Says whether it accepts them.
pub fn read(reader: &str, bytes: &[u8], folder: &Path) -> bool {
    wootz_runtime::as_compiler(|| match reader {
        "text" | "bytecode" | "hlo" => stablehlo(bytes),
        "checkpoint" => checkpoint(bytes, folder),
        "graph" => graph(bytes, folder),
        _ => panic!("there is no reader `{reader}`"),
    })
    .is_some()
}

/// An error must be able to say what it is.
fn told<T>(result: Result<T, impl ToString>) -> Option<T> {
    result.map_err(|error| assert!(!error.to_string().is_empty())).ok()
}

fn stablehlo(bytes: &[u8]) -> Option<()> {
    let source = told(wootz_stablehlo::parse("fuzzed", bytes))?;
    for function in source.functions().take(2) {
        let bind = |parameter: &wootz_stablehlo::Parameter| {
            let dims = Vec::from_iter(parameter.dims.iter().flatten().map(|size| size.unwrap_or(UNKNOWN)));
            wootz_stablehlo::Binding::Parameter(TensorType::new(parameter.element, &dims))
        };
        let arguments = Vec::from_iter(told(source.signature(function))?.parameters.iter().map(bind));
        told(source.specialize(function, &arguments))?;
    }
    Some(())
}

fn checkpoint(index: &[u8], folder: &Path) -> Option<()> {
    let (path, shard) = (folder.join("variables.index"), folder.join("variables.data-00000-of-00001"));
    if !shard.exists() {
        fs::write(shard, [1; 4096]).unwrap();
    }
    fs::write(&path, index).unwrap();
    let checkpoint = Checkpoint::open(&path).ok()?;
    for key in checkpoint.keys().take(16) {
        drop(["", "4 3 1,2:-"].map(|part| checkpoint.read(key, part)));
    }
    Some(())
}

fn graph(bytes: &[u8], folder: &Path) -> Option<()> {
    let path = folder.join("graph.pb");
    fs::write(&path, bytes).unwrap();
    let program = told(told(Graph::read(&path))?.program(None))?;
    let bind = |parameter: &Parameter| {
        let dims = Vec::from_iter(parameter.dims.iter().flatten().map(|size| size.unwrap_or(UNKNOWN)));
        let ty = TensorType::new(parameter.element.unwrap_or(ElementType::F32), &dims);
        match parameter.kind {
            Kind::Constant => {
                let two = wootz_ir::Literal::from_f64(ty.element, 2.0);
                let fill = |bytes: &mut [u8]| {
                    bytes.iter_mut().zip(two.bytes().iter().cycle()).for_each(|(a, b)| *a = *b)
                };
                Some(Argument::Constant(
                    wootz_ir::Literal::build(Some(ty).filter(|ty| ty.count() < 100)?, fill).ok()?,
                ))
            }
            Kind::Parameter => Some(Argument::Parameter(ty)),
            Kind::Resource => Some(Argument::Resource(Resource::variable(Some(ty)))),
        }
    };
    let arguments = program.declaration().parameters.iter().map(bind).collect::<Option<Vec<_>>>()?;
    told(program.specialize(&arguments)).map(drop)
}

/// A fuzzer whose seeds were all refused would look at nothing but error paths.
#[test]
fn a_seed_is_accepted_and_half_of_it_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates/front/stablehlo/tests");
    for (reader, seed) in
        [("text", "jax/control.mlir"), ("bytecode", "jax/control.bc"), ("hlo", "hlo/windows.hlo")]
    {
        let bytes = fs::read(fixtures.join(seed)).unwrap();
        assert!(read(reader, &bytes, folder.path()), "{seed}");
        assert!(!read(reader, &bytes[..bytes.len() / 2], folder.path()), "half of {seed}");
    }
}
