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

    /// Makes one signal of several, by doing the same with their real and their imaginary parts.
    pub fn merge(signals: &[Self], merge: impl Fn(&[Tensor<'b>]) -> Tensor<'b>) -> Self {
        let (re, im): (Vec<_>, Vec<_>) = signals.iter().map(|signal| (signal.re, signal.im)).unzip();
        Self::new(merge(&re), merge(&im))
    }

    pub fn reshape(self, dims: &[usize]) -> Self {
        self.map(|part| part.reshape(dims))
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
