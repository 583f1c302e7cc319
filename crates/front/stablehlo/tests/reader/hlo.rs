//! HLO text. The expected values follow from XLA's operation semantics; `python/tests/jax/test_hlo.py`
//! compares with XLA itself.

use std::collections::{BTreeSet, VecDeque};

use wootz_interpret::{Host, evaluate};
use wootz_ir::{Element, ElementType, Literal, Op, TensorType};
use wootz_stablehlo::ErrorKind::{Invalid, Unsupported};
use wootz_stablehlo::{Donation, parse};

use crate::{read, run};

pub const LAYOUTS: &str = include_str!("../hlo/layouts.hlo");
pub const CONTROL: &str = include_str!("../hlo/control.hlo");
pub const WINDOWS: &str = include_str!("../hlo/windows.hlo");
pub const INDEXING: &str = include_str!("../hlo/indexing.hlo");

fn tensor<T: Element>(dims: &[usize], elements: &[T]) -> Literal {
    Literal::from_slice(dims, elements).unwrap()
}

/// A module with `lines` from its third line on.
fn module(lines: &str) -> String {
    format!("ENTRY main {{\n  x = f32[2,3] parameter(0)\n  {lines}\n}}\n")
}

#[test]
fn a_bitcast_reads_the_memory_of_one_layout_in_another() {
    let tiles = [1, 2, 6, 7, 3, 4, 8, 9, 5, 0, 10, 0, 11, 12, 0, 0, 13, 14, 0, 0, 15, 0, 0, 0];
    let expected = [
        tensor(&[6], &[1, 4, 2, 5, 3, 6]),
        tensor(&[3, 2], &[1, 4, 2, 5, 3, 6]),
        // Element [i, j, k] lies at i + 2k + 8j.
        tensor(&[1, 1, 4], &[17, 19, 21, 23]),
        tensor(&[2], &[0x0100_0001u32, 0x0200_0002]),
        tensor(&[4], &[1u16, 0x100, 2, 0x200]),
        tensor(&[24], &tiles),
        tensor(&[2, 4], &[0, 2, 4, 6, 1, 3, 5, 7]),
    ];
    assert_eq!(run(&read(LAYOUTS).unwrap(), &[]), expected);
}

#[derive(Default)]
struct Feeds {
    infeed: VecDeque<Vec<Literal>>,
    outfeed: Vec<Literal>,
}

impl Host for Feeds {
    fn infeed(&mut self, _: &[TensorType]) -> wootz_ir::Result<Vec<Literal>> {
        Ok(self.infeed.pop_front().unwrap())
    }

    fn outfeed(&mut self, values: &[Literal]) -> wootz_ir::Result<()> {
        self.outfeed.extend_from_slice(values);
        Ok(())
    }
}

#[test]
fn loops_branches_maps_and_feeds() {
    let pair = |a: f32, b: f32| tensor(&[2], &[a, b]);
    for (choice, [a, b]) in [(true, [222.0, -666.0]), (false, [-111.0, -222.0])] {
        let infeed =
            [(10.0, true), (100.0, false)].map(|(x, more)| vec![pair(x, 2.0 * x), Literal::scalar(more)]);
        let mut feeds = Feeds { infeed: infeed.into(), ..Feeds::default() };
        let results =
            evaluate(&read(CONTROL).unwrap(), &[Literal::scalar(choice), pair(1.0, 2.0)], &mut feeds);
        assert_eq!(results.unwrap(), [pair(a, b), pair(-a, -b)]);
        assert_eq!(feeds.outfeed, [pair(11.0, 22.0), pair(111.0, 222.0)]);
    }
}

#[test]
fn windows_and_attributes_that_have_defaults() {
    let expected = [
        tensor(&[7], &[0f32, 2.0, 0.0, 3.0, 0.0, 4.0, 0.0]),
        tensor(&[2], &[2f32, 6.0]),
        tensor(&[1, 6, 1], &[10f32, 2.0, 20.0, 3.0, 30.0, 4.0]),
        tensor(&[2], &[1f32, 2.0]),
        tensor(&[2], &[0, 1]),
        // The matrix is Uᵀ U, so X U equals it for X = Uᵀ.
        tensor(&[2, 2], &[2f32, 0.0, 1.0, 3.0]),
        tensor(&[2, 2], &[2f32, 2.0, 1.0, 3.0]),
        Literal::scalar(0),
        tensor(&[1, 1, 4], &[1f32, 1.5, 2.0, 2.5]),
    ];
    assert_eq!(run(&read(WINDOWS).unwrap(), &[]), expected);
}

#[test]
fn ops_with_several_results_return_tuples() {
    let results = run(&read(INDEXING).unwrap(), &[]);
    let expected = [
        tensor(&[2, 2], &[5, 6, 1, 2]),
        tensor(&[3, 2], &[2, 4, 3, 4, 10, 12]),
        tensor(&[2], &[0, 2]),
        tensor(&[2], &[2, 1]),
        tensor(&[2], &[9, 12]),
        tensor(&[2], &[15, 48]),
        tensor(&[3], &[4, 10, 16]),
    ];
    assert_eq!(results[..7], expected);
    let draws = BTreeSet::from_iter(results[7].as_slice::<i32>().unwrap());
    assert_eq!(draws, [&1, &2, &3].into());
}

#[test]
fn constants_keep_their_bits() {
    for (shape, text, element, bits) in [
        ("f32", "-0", ElementType::F32, 0x8000_0000),
        ("f32", "-inf", ElementType::F32, 0xff80_0000),
        ("f32", "-nan", ElementType::F32, 0xffc0_0000),
        ("f32", "nan(0x12)", ElementType::F32, 0x7f80_0012),
        ("f32", "1.17549435e-38", ElementType::F32, 0x0080_0000),
        ("bf16", "1e+02", ElementType::Bf16, 0x42c8),
        ("f8e4m3fn", "nan", ElementType::F8E4M3Fn, 0x7f),
        ("c64", "(1, -2)", ElementType::C64, 0xc000_0000_3f80_0000),
        ("u64", "18446744073709551615", ElementType::U64, u64::MAX.into()),
        ("s4", "-8", ElementType::I4, 8),
        ("pred", "1", ElementType::Bool, 1),
    ] {
        let computation = read(&format!("ENTRY e {{ c = {shape}[] constant({text}) }}")).unwrap();
        assert_eq!(run(&computation, &[]), [Literal::from_bits(element, bits)], "{text}");
    }
}

#[test]
fn names_donations_and_source_lines() {
    let source = parse("control.hlo", CONTROL.as_bytes()).unwrap();
    assert_eq!((source.name(), source.entry()), (Some("control.9"), Ok("run")));
    let parameters = source.signature("run").unwrap().parameters;
    assert_eq!(
        Vec::from_iter(parameters.iter().map(|parameter| (parameter.name.as_deref(), parameter.donation))),
        [(Some("choice"), Donation::Buffer), (Some("start"), Donation::Aliases(1))]
    );
    let place = |text, is_wanted: fn(&Op) -> bool| {
        let computation = read(text).unwrap();
        computation
            .nodes()
            .iter()
            .find(|node| is_wanted(&node.op))
            .unwrap()
            .location
            .clone()
            .unwrap()
            .to_string()
    };
    assert_eq!(place(CONTROL, |op| matches!(op, Op::Call(_))), "modèle 1.py:12:0");
    assert_eq!(place(WINDOWS, |op| matches!(op, Op::Pad(_))), "model.py:7:4");
    assert_eq!(place(WINDOWS, |op| matches!(op, Op::ReduceWindow { .. })), "test.mlir:25:19");
}

#[test]
fn a_file_from_another_editor_reads_the_same() {
    for text in [LAYOUTS, CONTROL, WINDOWS, INDEXING] {
        let commented = text.replace('\n', " // a \"note\", {é\n/* over\ntwo lines */");
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let copied = text.replace(", ", ",\u{a0}").replace("  ", "\u{a0}\u{a0}");
        for variant in [
            commented,
            marked,
            copied,
            text.replace("  ", "\t"),
            text.replace('\n', "\r"),
            text.trim().into(),
        ] {
            assert_eq!(read(&variant).unwrap(), read(text).unwrap(), "{variant}");
        }
    }
}

#[test]
fn refusals_name_the_cause_and_the_place() {
    let elided = "3:15: `hlo.constant`: its data was elided when the module was printed; dump it with \
                  --xla_dump_to=DIR and --xla_dump_large_constants";
    for (lines, kind, expected) in [
        ("c = f32[99] constant({...})", Invalid, elided),
        (
            "c = f32[2] constant({1})",
            Invalid,
            "3:23: axis 0 of a tensor<2xf32> has size 2, but 1 items are listed",
        ),
        ("c = s8[] constant(1.5)", Invalid, "3:21: 1.5 is not a value of type i8"),
        ("y = f32[2,3] add(x, z)", Invalid, "3:23: `z` is not defined"),
        ("y = f32[2,3] abs(x#0)", Invalid, "3:20: a tensor<2x3xf32> has no element 0"),
        ("x = f32[2,3] abs(x)", Invalid, "3:3: `x` is defined twice"),
        ("y = abs(x)", Invalid, "3:7: expected a shape, found `abs`"),
        ("y = f32[2,3]{1,1} abs(x)", Invalid, "3:15: the layout [1, 1] does not order 2 axes"),
        (
            "y = f32[] parameter(2)",
            Invalid,
            "3:13: expected parameter 1 of `main`: each number from 0 is used once",
        ),
        (
            "y = f32[3,2] abs(x)",
            Invalid,
            "3:16: `hlo.abs`: the result is declared as a tensor<3x2xf32>, but is a tensor<2x3xf32>",
        ),
        (
            "y = f32[7] bitcast(x)",
            Invalid,
            "3:14: `hlo.bitcast`: cannot reshape a tensor<2x3xf32> of 6 elements to a tensor<7xf32> of 7",
        ),
        ("y = f32[2,3] call(x), to_apply=f", Invalid, "3:16: `hlo.call`: there is no function @f"),
        (
            "y = f32[2,3] call(x), to_apply=main",
            Unsupported,
            "3:16: `hlo.call`: recursion is not supported, and @main calls itself",
        ),
        ("y = f32[2,3] abs(x), rounding=up", Unsupported, "3:24: the attribute `rounding` is not supported"),
        (
            "y = f32[2,3] all-reduce(x)",
            Unsupported,
            "3:16: `hlo.all-reduce`: cross-process ops are not supported",
        ),
    ] {
        let error = read(&module(lines)).unwrap_err();
        assert_eq!(
            (error.kind, error.to_string().lines().next().unwrap()),
            (kind, &*format!("test.mlir:{expected}"))
        );
    }
    let sharded = read(&format!("HloModule m, num_partitions=8\n{}", module(""))).unwrap_err();
    assert!(sharded.message.ends_with("sharded over 8"), "{sharded}");
    let two = read(&format!("HloModule m\n{0}HloModule n\n{0}", module(""))).unwrap_err();
    assert_eq!(two.message, "several modules in one file are not supported");
}

#[test]
fn a_short_file_cannot_ask_for_much() {
    let nested = module(&format!("y = {} parameter(1)", "(".repeat(100_000)));
    assert!(read(&nested).unwrap_err().message.contains("more than 1024 deep"));
    let wide =
        module(&format!("t = ({}) parameter(1) u = () tuple({})", "f32[],".repeat(2000), "t,".repeat(2000)));
    assert_eq!(read(&wide).unwrap_err().message, "the operands of `u` hold more than 1048576 tensors");
}
