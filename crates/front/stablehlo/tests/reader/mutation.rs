//! Damaged programs are refused or read, and never cause a panic.

use wootz_ir::TensorType;
use wootz_stablehlo::{Binding, parse, print};

use crate::artifacts::fixture;
use crate::{assert_round_trip, hlo, is_set, suite};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

const PIECES: &[&str] = &[
    "0",
    "1",
    "2",
    "-1",
    "9223372036854775807",
    "4611686018427387904",
    "99999999999999999999",
    "?",
    "*x",
    "0x",
    "[",
    "]",
    "[]",
    "(",
    ")",
    "{",
    "}",
    "<",
    ">",
    ",",
    ", 1",
    "\"",
    "\\",
    "%arg0",
    "%0",
    "%0#1",
    "#",
    "@main",
    "é",
    "f32",
    "i1",
    "ui4",
    "complex<f64>",
    "!stablehlo.token",
    "tuple<>",
    "true",
    ":",
    "",
];

/// Swaps one token for another, since a change of one byte would seldom get past the parser.
fn mutate_text(text: &str, random: &mut Random) -> String {
    let mut tokens: Vec<_> = text
        .as_bytes()
        .chunk_by(|a, b| {
            a.is_ascii_digit() && b.is_ascii_digit() || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
        })
        .map(<[u8]>::to_vec)
        .collect();
    let numbers: Vec<_> = (0..tokens.len()).filter(|&at| tokens[at][0].is_ascii_digit()).collect();
    let (at, other) = (random.below(tokens.len()), random.below(tokens.len()));
    match random.below(4) {
        0 => tokens[at] = tokens[other].clone(),
        1 => tokens[at] = PIECES[random.below(PIECES.len())].into(),
        _ if numbers.is_empty() => {}
        _ => tokens[numbers[random.below(numbers.len())]] = PIECES[random.below(7)].into(),
    }
    String::from_utf8_lossy(&tokens.concat()).into()
}

fn try_to_read(bytes: &[u8]) {
    let read = || {
        let source = parse("damaged", bytes).map_err(|error| assert!(!error.to_string().is_empty()))?;
        for function in source.functions().take(2) {
            let Ok(signature) = source.signature(function) else { continue };
            let bind = |parameter: &wootz_stablehlo::Parameter| {
                let dims: Vec<_> = parameter.dims.iter().flatten().map(|dim| dim.unwrap_or(4)).collect();
                Binding::Parameter(TensorType::new(parameter.element, &dims))
            };
            if let Ok(computation) =
                source.specialize(function, &signature.parameters.iter().map(bind).collect::<Vec<_>>())
            {
                assert_round_trip("a damaged program", &computation);
            }
        }
        Ok::<_, ()>(())
    };
    assert!(
        std::panic::catch_unwind(read).is_ok(),
        "this caused a panic:\n{}",
        String::from_utf8_lossy(bytes)
    );
}

fn rounds(quick: usize) -> std::ops::Range<usize> {
    0..if is_set("WOOTZ_LONG") { 40 * quick } else { quick }
}

#[test]
fn damaged_bytecode() {
    let mut random = Random(1);
    for name in ["maths.bc", "linalg.bc", "convolution.bc", "one_device.bc", "symbolic.bc"] {
        let bytes = fixture(name);
        for _ in rounds(30) {
            try_to_read(&bytes[..random.below(bytes.len())]);
            let mut damaged = bytes.clone();
            damaged[random.below(bytes.len())] = random.below(256) as u8;
            try_to_read(&damaged);
        }
    }
}

#[test]
fn damaged_text() {
    let mut random = Random(2);
    let printed = |name| print(&parse(name, &fixture(name)).unwrap().specialize("main", &[]).unwrap());
    let mut programs = vec![printed("convolution.bc"), printed("linalg.bc")];
    for path in ["verify", "interpret"].into_iter().flat_map(suite) {
        let text = std::fs::read_to_string(path).unwrap();
        let code = |case: &str| {
            case.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
        };
        programs.extend(text.split("// -----").map(code).filter(|case| case.contains("func")));
    }
    for program in programs {
        for _ in rounds(2) {
            try_to_read(mutate_text(&program, &mut random).as_bytes());
        }
        try_to_read(&program.as_bytes()[..random.below(program.len())]);
    }
}

#[test]
fn damaged_hlo() {
    let mut random = Random(3);
    for program in [hlo::LAYOUTS, hlo::CONTROL, hlo::WINDOWS, hlo::INDEXING] {
        for _ in rounds(600) {
            let once = mutate_text(program, &mut random);
            try_to_read(once.as_bytes());
            try_to_read(mutate_text(&once, &mut random).as_bytes());
            try_to_read(&program.as_bytes()[..random.below(program.len())]);
        }
    }
}
