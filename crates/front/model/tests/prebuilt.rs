//! `.wootz` files that releases really wrote, which must open whole for ever.
//!
//! `python/tests/device/test_build.py` says how each was made, and runs them.

use std::fs;
use std::path::Path;

use wootz_ir::ElementType::{self, *};
use wootz_ir::{ErrorKind, Literal, TensorType};
use wootz_model::prebuilt::{Assigned, PrebuiltFunction};
use wootz_source::{Argument, Resource};

const FILES: [&str; 4] = ["format_1", "format_1_dice", "format_1_element_types", "format_1_variables"];

fn bytes(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../python/tests/device");
    fs::read(folder.join(name)).unwrap()
}

fn open(name: &str) -> PrebuiltFunction {
    PrebuiltFunction::read(&bytes(&format!("{name}.wootz"))).unwrap()
}

#[test]
fn format_1_has_every_element_type() {
    let source = wootz_stablehlo::parse("element_types.mlir", &bytes("element_types.mlir")).unwrap();
    let main = source.specialize("main", &[]).unwrap();
    let (declared, function) = (main.types(main.parameters()), open("format_1_element_types"));
    let arguments = Vec::from_iter(function.parameters.iter().map(|parameter| parameter.argument.clone()));
    assert_eq!(arguments, Vec::from_iter(declared.iter().cloned().map(Argument::Parameter)));
    assert_eq!(function.outputs, main.types(main.results()));

    let mut elements = Vec::from_iter(declared.iter().map(|ty| ty.element));
    elements.sort();
    elements.dedup();
    assert_eq!(elements.len(), 31, "the program has each of the types that the release had");
}

#[test]
fn format_1_has_the_first_values_of_variables() {
    const ELEMENTS: [ElementType; 14] =
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, C64, C128];
    let function = open("format_1_variables");
    assert_eq!(function.parameters.len(), ELEMENTS.len());
    for (parameter, element) in function.parameters.iter().zip(ELEMENTS) {
        let ty = TensorType::new(element, &[3]);
        let elements = [1.0, 0.0, 100.0].map(|number| Literal::from_f64(element, number).bytes().to_vec());
        assert_eq!(parameter.initial, Some(Literal::from_bytes(ty.clone(), &elements.concat()).unwrap()));
        assert_eq!(parameter.argument, Argument::Resource(Resource::variable(Some(ty))));
    }
}

#[test]
fn format_1_has_constants_updates_checks_and_code() {
    let (function, pair) = (open("format_1"), TensorType::new(F32, &[2]));
    let names = Vec::from_iter(function.parameters.iter().map(|parameter| &*parameter.name));
    assert_eq!((&*function.name, names), ("accumulate", vec!["x", "shape", "scale", "total"]));
    assert_eq!(
        function.parameters[1].argument,
        Argument::Constant(Literal::from_slice(&[2], &[2, 1]).unwrap())
    );
    assert_eq!(function.parameters[3].initial, Some(Literal::from_slice(&[2], &[100f32, 200.0]).unwrap()));
    assert_eq!(function.output_names, ["sums"]);
    assert_eq!(function.outputs, [TensorType::new(F32, &[2, 1])]);
    assert_eq!(function.assignments, [Assigned { parameter: 3, ty: pair }]);
    assert_eq!((function.seeded_ops, open("format_1_dice").seeded_ops), (None, Some(0)));

    let executable = &function.executable;
    assert_eq!((&*executable.target, &*executable.donations), ("the topology `mock:2x2`", &[(2, 1)][..]));
    assert!(matches!(&executable.checks[..], [check] if check.message.contains("node `fit`")));
    // The mock plugin's executables are their programs' text.
    assert!(executable.code.starts_with(b"module {") && executable.code.ends_with(b"}\n"));
}

#[test]
fn format_2_keeps_all_that_it_is_given() {
    for name in FILES {
        let function = open(name);
        assert_eq!(PrebuiltFunction::read(&function.write()).unwrap(), function, "{name}");
    }
    let later = PrebuiltFunction { seeded_ops: Some(2), needs_names: true, ..open("format_1_dice") };
    assert_eq!(PrebuiltFunction::read(&later.write()).unwrap(), later);
}

/// So no tag has moved, and no element type has another name.
#[test]
fn format_2_opens_as_it_was_first_written() {
    assert_eq!(open("format_2"), open("format_1"));
    assert_eq!(open("format_2_element_types"), open("format_1_element_types"));
}

/// A checksum does not keep out a file that a faulty writer made, so the readers must refuse by themselves.
#[test]
fn no_contents_make_a_reader_panic() {
    let after_heading = |bytes: &[u8]| bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    for whole in [bytes("format_1.wootz"), bytes("format_2.wootz")] {
        let (heading, body) = (&whole[..after_heading(&whole)], &whole[after_heading(&whole) + 4..]);
        let read = |body: &[u8]| {
            PrebuiltFunction::read(&[heading, &crc32fast::hash(body).to_le_bytes(), body].concat())
        };
        assert!(read(body).is_ok());
        assert_eq!(read(&body[..body.len() - 1]).unwrap_err().kind, ErrorKind::InvalidArgument);
        for (position, byte) in
            (0..body.len()).flat_map(|position| [0, 1, 0x7f, 0xff].map(|byte| (position, byte)))
        {
            let mut changed = body.to_vec();
            changed[position] = byte;
            if let Err(error) = read(&changed) {
                assert!(matches!(error.kind, ErrorKind::InvalidArgument | ErrorKind::Unsupported), "{error}");
            }
        }
    }
}
