//! Bytecode and the text that it was made from give the same tree.

use std::path::Path;

use wootz_ir::Literal;

use crate::attribute::{Attribute, FromAttribute, Pairs};
use crate::parse;
use crate::tree::Operation;

/// A list of integers has several spellings, and so has a number.
fn is_same(text: &Attribute, bytecode: &Attribute) -> bool {
    fn same<'a, T: FromAttribute<'a>, U: PartialEq>(pair: [&'a Attribute; 2], key: fn(T) -> U) -> bool {
        matches!(pair.map(|attribute| T::read(attribute).map(key)), [Some(a), Some(b)] if a == b)
    }
    let pair = [text, bytecode];
    match pair {
        [Attribute::List(a), Attribute::List(b)] if !b.is_empty() => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_same(a, b))
        }
        [Attribute::Dictionary(a), Attribute::Dictionary(b)] => {
            a.iter().all(|(name, a)| b.iter().any(|(key, b)| key == name && is_same(a, b)))
        }
        _ => {
            text == bytecode
                || same(pair, |number: f64| number)
                || same(pair, |list: Vec<i64>| list)
                || same(pair, |pairs: Pairs| pairs.0)
                || same(pair, |literal: Literal| literal)
        }
    }
}

/// Whether an attribute that only one side has says no more than its absence does.
fn is_default(name: &str, attribute: &Attribute) -> bool {
    let all = |value| Vec::<i64>::read(attribute).is_some_and(|list| list.iter().all(|&item| item == value));
    match attribute {
        Attribute::Opaque => true,
        Attribute::String(text) => matches!(&text[..], b"" | b"DEFAULT" | b"NOTYPE"),
        Attribute::List(items) => items.iter().all(|item| is_default(name, item)),
        Attribute::Dictionary(entries) => entries.iter().all(|(name, item)| is_default(name, item)),
        _ if name.contains("strides") || name.contains("dilation") => all(1),
        _ if name == "api_version" => i64::read(attribute) == Some(1),
        _ if name == "dimension" => i64::read(attribute) == Some(-1),
        _ => {
            all(0)
                || bool::read(attribute) == Some(false)
                || f64::read(attribute) == Some(0.0)
                || Pairs::read(attribute).is_some_and(|pairs| pairs.0.iter().all(|&pair| pair == (0, 0)))
        }
    }
}

fn compare(text: &[Operation], bytecode: &[Operation], faults: &mut Vec<String>) {
    assert_eq!(text.len(), bytecode.len());
    for (text, bytecode) in text.iter().zip(bytecode) {
        let shape = |op: &Operation| {
            let arguments: Vec<_> = op.regions.iter().map(|region| region.arguments.clone()).collect();
            (op.name.clone(), op.operands.clone(), op.results.clone(), arguments)
        };
        assert_eq!(shape(text), shape(bytecode));
        // Text packs a channel's number and kind into a record.
        let entries = |op: &Operation| -> Vec<(String, Attribute)> {
            let renamed = |name| match name {
                "handle" => "channel_id",
                "type" => "channel_type",
                name => name,
            };
            let has_kind = op.name.ends_with("send") || op.name.ends_with("recv");
            let entries = op.attributes.iter().filter(|(name, _)| has_kind || *name != "type");
            entries.map(|(name, value)| (renamed(name).into(), value.clone())).collect()
        };
        let (ours, theirs) = (entries(text), entries(bytecode));
        for (name, value) in ours.iter().chain(&theirs) {
            let agrees = match [&ours, &theirs].map(|side| side.iter().find(|entry| entry.0 == *name)) {
                // Groups along a mesh's axes matter only to a partitioned program, which comes as text.
                [Some((_, Attribute::Dictionary(_))), Some((_, Attribute::Opaque))]
                    if name == "replica_groups" =>
                {
                    true
                }
                [Some((_, a)), Some((_, b))] => is_same(a, b) || is_default(name, a) && is_default(name, b),
                _ => is_default(name, value),
            };
            if !agrees {
                faults.push(format!("{} at byte {}: {name} = {value:?}", text.name, text.offset));
            }
        }
        for (text, bytecode) in text.regions.iter().zip(&bytecode.regions) {
            compare(&text.operations, &bytecode.operations, faults);
        }
    }
}

#[test]
#[ignore = "it needs StableHLO's test suites in ../shared"]
fn bytecode_gives_the_tree_of_its_text_if_suites() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/stablehlo/bytecode");
    assert!(folder.is_dir(), "{} is missing", folder.display());
    for version in ["0_9_0", "1_0_0", "1_20_0"] {
        let [text, bytecode] = ["mlir", "mlir.bc"].map(|extension| {
            let name = format!("stablehlo_legalize_to_vhlo.{version}.{extension}");
            parse(&name, &std::fs::read(folder.join(&name)).unwrap())
                .unwrap_or_else(|error| panic!("{error}"))
                .tree
        });
        let mut faults = Vec::new();
        compare(&text.top_level, &bytecode.top_level, &mut faults);
        assert!(faults.is_empty(), "{version}:\n{}", faults.join("\n"));
        assert_eq!(text.types, bytecode.types);
    }
}
