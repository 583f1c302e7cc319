//! Compares the expansions of element types and special functions with the interpreter.

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{Builder, Computation, ElementType, Literal, Op, Tensor, TensorType};

use super::{complex, narrow, special};
use crate::core_ops;

/// How many points a sampled test takes.
pub fn samples(quick: usize) -> usize {
    if std::env::var_os("WOOTZ_LONG").is_some() { quick * 64 } else { quick }
}

/// A vector of encodings.
pub fn encodings(element: ElementType, bits: impl IntoIterator<Item = u128>) -> Literal {
    let bytes: Vec<_> =
        bits.into_iter().flat_map(|x| x.to_le_bytes().into_iter().take(element.bytes())).collect();
    Literal::from_bytes(TensorType::new(element, &[bytes.len() / element.bytes()]), &bytes).unwrap()
}

/// A vector of floats, or of complex numbers whose parts alternate.
pub fn floats(element: ElementType, values: impl IntoIterator<Item = f64>) -> Literal {
    let parts = encodings(
        element.real(),
        values.into_iter().map(|x| Literal::from_f64(element.real(), x).bits_at(0)),
    );
    Literal::from_bytes(TensorType::new(element, &[parts.bytes().len() / element.bytes()]), parts.bytes())
        .unwrap()
}

/// Well-mixed words, from SplitMix64.
pub fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (seed << 32..).map(|count| {
        let z = count.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    })
}

pub fn uniform(seed: u64, low: f64, high: f64) -> impl Iterator<Item = f64> {
    noise(seed).map(move |word| low + (high - low) * (word as f64 / u64::MAX as f64))
}

/// Every pair of the vector's elements, as two vectors.
pub fn pairs(x: &Literal) -> [Literal; 2] {
    let (element, count) = (x.ty().element, x.ty().count());
    let side = |step: usize| encodings(element, (0..count * count).map(|at| x.bits_at(at / step % count)));
    [side(count), side(1)]
}

pub fn function(
    arguments: &[Literal],
    body: impl for<'b> FnOnce(&'b Builder, &[Tensor<'b>]) -> Vec<Tensor<'b>>,
) -> Computation {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty().clone()).collect();
    Builder::function("main", &types, body).unwrap()
}

/// The function that applies `op`, unless the shape rule refuses it.
pub fn single(op: &Op, arguments: &[Literal]) -> Option<Computation> {
    let builder = Builder::new("main");
    let operands: Vec<_> = arguments.iter().map(|x| builder.parameter(x.ty().clone()).value()).collect();
    let results = builder.push(op.clone(), &operands).ok()?;
    builder.finish(&results).ok()
}

pub fn run_expanded(function: &Computation, arguments: &[Literal]) -> Vec<Literal> {
    let expanded = narrow::run(&special::run(&complex::run(function).unwrap()).unwrap()).unwrap();
    core_ops::run(&expanded).unwrap();
    evaluate(&expanded, arguments, &mut NoHost).unwrap()
}

#[derive(Clone, Copy)]
pub enum Tolerance {
    /// The same bits, or both NaN.
    Exact,
    /// So many representable steps, in each part of a complex number.
    Ulps(u64),
    /// So many steps, or else this absolute error.
    UlpsOrAbsolute(u64, f64),
}

impl Tolerance {
    fn admits(self, element: ElementType, actual: u64, expected: u64) -> bool {
        let Some(format) = element.float_format() else { return actual == expected };
        let (a, b) = (format.decode(actual), format.decode(expected));
        let rank = |bits: u64| {
            let magnitude = i128::from(bits & (format.sign_bit() - 1));
            if bits & format.sign_bit() == 0 { magnitude } else { -magnitude }
        };
        let within = |ulps: u64| {
            a.is_finite() && b.is_finite() && rank(actual).abs_diff(rank(expected)) <= ulps.into()
        };
        actual == expected
            || (a.is_nan() && b.is_nan())
            || match self {
                Self::Exact => false,
                Self::Ulps(ulps) => within(ulps),
                Self::UlpsOrAbsolute(ulps, error) => within(ulps) || (a - b).abs() <= error,
            }
    }
}

/// Describes the first few elements that differ.
pub fn differences(
    arguments: &[Literal],
    actual: &Literal,
    expected: &Literal,
    tolerance: Tolerance,
) -> Vec<String> {
    assert_eq!(actual.ty(), expected.ty());
    let part = actual.ty().element.real();
    let parts = |x: &Literal, at: usize| {
        let bits = x.bits_at(at);
        if x.ty().element.is_complex() {
            vec![bits, bits >> x.ty().element.real().bits()]
        } else {
            vec![bits]
        }
    };
    let show = |x: &Literal, at: usize| format!("{:?}", encodings(x.ty().element.real(), parts(x, at)));
    let mask = u64::MAX >> (64 - part.bits());
    (0..actual.ty().count())
        .filter(|&at| {
            let mut both = parts(actual, at).into_iter().zip(parts(expected, at));
            !both.all(|(a, b)| tolerance.admits(part, a as u64 & mask, b as u64 & mask))
        })
        .take(4)
        .map(|at| {
            let alongside = arguments.iter().filter(|x| x.ty().dims == actual.ty().dims);
            let inputs: Vec<_> = alongside.map(|x| show(x, at)).collect();
            format!("at {at}, {} gave {}, not {}", inputs.join(" and "), show(actual, at), show(expected, at))
        })
        .collect()
}

/// Gathers disagreements, and fails with all of them when it is dropped.
#[derive(Default)]
pub struct Judge {
    faults: Vec<String>,
}

impl Judge {
    pub fn function(&mut self, function: &Computation, arguments: &[Literal], tolerance: Tolerance) {
        let expected = evaluate(function, arguments, &mut NoHost).unwrap();
        for (actual, expected) in run_expanded(function, arguments).iter().zip(&expected) {
            let op = &function.nodes().last().unwrap().op;
            let found = differences(arguments, actual, expected, tolerance);
            self.faults.extend(found.iter().map(|difference| format!("{op:?} {difference}")));
        }
    }

    pub fn op(&mut self, op: Op, arguments: &[Literal], tolerance: Tolerance) {
        self.function(&single(&op, arguments).unwrap(), arguments, tolerance);
    }
}

impl Drop for Judge {
    fn drop(&mut self) {
        assert!(self.faults.is_empty() || std::thread::panicking(), "{}", self.faults.join("\n"));
    }
}
