//! Complex tensors held as two real ones.

use std::ops::{Add, Mul, Sub};

use wootz_ir::Tensor;

#[derive(Clone, Copy)]
pub struct Signal<'b> {
    pub re: Tensor<'b>,
    pub im: Tensor<'b>,
}

impl<'b> Signal<'b> {
    pub fn split(x: Tensor<'b>) -> Self {
        Self { re: x.real(), im: x.imag() }
    }

    pub fn join(self) -> Tensor<'b> {
        self.re.with_imag(self.im)
    }

    pub fn map(self, change: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Self {
        Self { re: change(self.re), im: change(self.im) }
    }

    /// Makes one signal of several, by doing the same with their real and their imaginary parts.
    pub fn merge(signals: &[Self], merge: impl Fn(&[Tensor<'b>]) -> Tensor<'b>) -> Self {
        let (re, im): (Vec<_>, Vec<_>) = signals.iter().map(|signal| (signal.re, signal.im)).unzip();
        Self { re: merge(&re), im: merge(&im) }
    }

    pub fn reshape(self, dims: &[usize]) -> Self {
        self.map(|part| part.reshape(dims))
    }

    /// This vector, repeated to the shape of `partner`, along whose `axis` it runs.
    pub fn along(self, partner: Self, axis: usize) -> Self {
        self.map(|part| part.broadcast(&partner.re.dims(), &[axis]))
    }

    pub fn swap_parts(self) -> Self {
        Self { re: self.im, im: self.re }
    }

    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    /// `self + i other` and `self - i other`
    pub fn plus_minus_i(self, other: Self) -> [Self; 2] {
        [
            Self { re: self.re - other.im, im: self.im + other.re },
            Self { re: self.re + other.im, im: self.im - other.re },
        ]
    }
}

impl Add for Signal<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Signal<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Signal<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

impl Mul<f64> for Signal<'_> {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.map(|part| part * factor)
    }
}
