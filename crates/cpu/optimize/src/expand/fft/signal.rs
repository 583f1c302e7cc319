//! What transforms do with complex tensors, beyond arithmetic.

use wootz_ir::Tensor;

use crate::expand::complex::Complex;

impl<'b> Complex<'b> {
    pub fn split(x: Tensor<'b>) -> Self {
        Self::new(x.real(), x.imag())
    }

    pub fn join(self) -> Tensor<'b> {
        self.re.with_imag(self.im)
    }

    /// From a real tensor whose last axis holds each number's parts.
    pub fn from_pairs(pairs: Tensor<'b>) -> Self {
        let last = pairs.rank().saturating_sub(1);
        Self::new(pairs.at(last, 0), pairs.at(last, 1))
    }

    pub fn pairs(self) -> Tensor<'b> {
        Tensor::stack(&[self.re, self.im], self.re.rank())
    }

    /// Makes one signal of several, by doing the same with their real and their imaginary parts.
    pub fn merge(signals: &[Self], merge: impl Fn(&[Tensor<'b>]) -> Tensor<'b>) -> Self {
        let (re, im): (Vec<_>, Vec<_>) = signals.iter().map(|signal| (signal.re, signal.im)).unzip();
        Self::new(merge(&re), merge(&im))
    }

    /// This vector, repeated to the shape of `partner`, along whose `axis` it runs.
    pub fn along(self, partner: Self, axis: usize) -> Self {
        self.map(|part| part.broadcast(&partner.re.dims(), &[axis]))
    }

    pub fn swap_parts(self) -> Self {
        Self::new(self.im, self.re)
    }

    /// `self + i other` and `self - i other`
    pub fn plus_minus_i(self, other: Self) -> [Self; 2] {
        [Self::new(self.re - other.im, self.im + other.re), Self::new(self.re + other.im, self.im - other.re)]
    }
}
