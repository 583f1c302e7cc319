//! Numbers from Threefry. TensorFlow's own kernels lack it, so these are XLA's.

use std::f64::consts::{SQRT_2, TAU};

use wootz_ir::ElementType::{self, Bf16, F16, F32, U64};
use wootz_ir::{Dims, Literal, Op, RngAlgorithm, Tensor, TensorType, UnaryOp, spliced};

use crate::Result;

/// A key and a counter, in a `u64[2]`.
#[derive(Clone, Copy)]
pub(super) struct Threefry<'b>(Tensor<'b>);

impl<'b> Threefry<'b> {
    pub(super) fn new(key: Tensor<'b>, counter: Tensor<'b>) -> Result<Self> {
        ensure!(key.ty() == TensorType::new(U64, &[1]), "the key must be one ui64, but is a {}", key.ty());
        let is_valid = counter.element() == U64 && counter.rank() == 1 && counter.size(0) > 0;
        ensure!(is_valid, "the counter must be a vector of ui64, but is a {}", counter.ty());
        Ok(Self(key.builder().concatenate(&[key, counter.slice_axis(0, 0..1)], 0)))
    }

    /// Unsigned integers as wide as `element`.
    pub(super) fn words(self, dims: &[usize], element: ElementType) -> Result<Tensor<'b>> {
        let ty = TensorType::new(ElementType::unsigned_bytes(element.bits()), dims);
        Ok(self.0.builder().apply_many(Op::RngBits { algorithm: RngAlgorithm::ThreeFry, ty }, &[self.0])?[1])
    }

    /// Floats in `[0, 1)`, in `f32` if `element` is `bf16`.
    fn fractions(self, dims: &[usize], element: ElementType) -> Result<Tensor<'b>> {
        let element = if element == Bf16 { F32 } else { element };
        let (words, bits) =
            (self.words(dims, element)?, element.float_format().map_or(0, |format| format.mantissa_bits));
        let mantissas = match element {
            F16 => words & ((1i64 << bits) - 1),
            _ => words.shift_right_logical(i64::from(element.bits() - bits)),
        };
        Ok(mantissas.convert(element) * 0.5f64.powi(bits as i32))
    }

    pub(super) fn uniform(self, dims: &[usize], element: ElementType) -> Result<Tensor<'b>> {
        Ok(narrowed(self.fractions(dims, element)?, element))
    }

    /// Box and Muller's pairs are neighbours along the first even axis, or else the first of the longest.
    pub(super) fn normal(self, dims: &[usize], element: ElementType) -> Result<Tensor<'b>> {
        let whole = if dims.is_empty() { Dims::from_elem(1, 1) } else { dims.into() };
        let longest = (0..whole.len()).rev().max_by_key(|&axis| whole[axis]);
        let axis = whole.iter().position(|size| size % 2 == 0).or(longest).unwrap_or(0);
        let half = whole[axis].div_ceil(2);
        let pairs = self.fractions(&spliced(&whole, axis..axis + 1, &[half, 2]), element)?;
        let (radius, angle) =
            ((-2.0 * pairs.at(axis + 1, 0).max(1e-7).log()).sqrt(), pairs.at(axis + 1, 1) * TAU);
        let both = Tensor::stack(&[angle.sin() * radius, angle.cos() * radius], axis + 1);
        Ok(narrowed(both.regroup(axis..axis + 2, &[2 * half]).resize(&whole).reshape(dims), element))
    }

    /// Normal numbers within two deviations, by the inverse of their distribution.
    pub(super) fn truncated_normal(self, dims: &[usize], element: ElementType) -> Result<Tensor<'b>> {
        /// erf(√2)
        const MASS: f64 = 0.954_499_736_103_641_6;
        let fractions = self.fractions(dims, element)?;
        let numbers = ((fractions.promoted() * 2.0 - 1.0) * MASS).unary(UnaryOp::ErfInv) * SQRT_2;
        Ok(narrowed(numbers.max(-2.0).min(2.0), element))
    }
}

/// XLA cuts `f32` short to make `bf16`, so that nothing rounds up to 1.
fn narrowed(x: Tensor<'_>, element: ElementType) -> Tensor<'_> {
    let kept = || x.builder().constant(Literal::scalar(0xFFFF_0000u32));
    if element == Bf16 { (x.bitcast(ElementType::U32) & kept()).bitcast(F32) } else { x }.convert(element)
}
