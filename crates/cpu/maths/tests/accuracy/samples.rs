//! Seeded arguments: special values, every magnitude, and crowds around the hard points.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, SQRT_2};

use wootz_maths::Function::{self, *};
use wootz_vir::Scalar;

use crate::Arguments;

pub fn is_long() -> bool {
    std::env::var_os("WOOTZ_LONG").is_some_and(|value| value == "1")
}

pub struct Sampler {
    scalar: Scalar,
    state: u64,
}

impl Sampler {
    pub fn new(scalar: Scalar) -> Self {
        Self { scalar, state: 1 }
    }

    /// SplitMix64.
    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn pick<T>(&self, single: T, double: T) -> T {
        if self.scalar == Scalar::F32 { single } else { double }
    }

    pub fn round(&self, x: f64) -> f64 {
        self.pick((x as f32).into(), x)
    }

    /// Uniform between `-limit` and `limit`.
    pub fn within(&mut self, limit: f64) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64 * limit
    }

    /// Any bit pattern.
    pub fn any(&mut self) -> f64 {
        let bits = self.bits();
        self.pick(f32::from_bits(bits as u32).into(), f64::from_bits(bits))
    }

    /// Of either sign, with a logarithm that is uniform from `2^low` to `2^high`.
    pub fn spread(&mut self, low: f64, high: f64) -> f64 {
        let magnitude = ((low + high + self.within(high - low)) / 2.0).exp2();
        (magnitude * (1.0 + self.within(1e-9))).copysign(self.within(1.0))
    }

    /// At any distance from `center`, from a last place up.
    pub fn near(&mut self, center: f64) -> f64 {
        center * (1.0 + self.spread(self.pick(-25.0, -54.0), -2.0))
    }

    pub fn one_of(&mut self, choices: &[f64]) -> f64 {
        choices[self.bits() as usize % choices.len()]
    }

    pub fn special(&self) -> Vec<f64> {
        let single =
            [f32::from_bits(1), f32::MIN_POSITIVE, 0.5f32.next_down(), 8388607.5, 16777215.0, f32::MAX];
        let double =
            [5e-324, f64::MIN_POSITIVE, 0.5f64.next_down(), 4503599627370495.5, 9007199254740991.0, f64::MAX];
        let odd_nan = f64::from_bits(0x7ffd_5555_6000_0fff);
        let common = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, f64::INFINITY, f64::NAN, odd_nan];
        common.into_iter().chain(self.pick(single.map(f64::from), double)).flat_map(|x| [x, -x]).collect()
    }

    pub fn special_pairs(&self) -> Vec<Arguments> {
        let special = self.special();
        special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y, 0.0])).collect()
    }

    /// `count` rows, or more in a long run, rounded to the format.
    pub fn rows(&mut self, count: usize, mut row: impl FnMut(&mut Self) -> Arguments) -> Vec<Arguments> {
        let count = if is_long() { 100 * count } else { count };
        (0..count).map(|_| row(self).map(|x| self.round(x))).collect()
    }

    /// The logarithms of the largest, the least normal and the least number.
    fn ends(&self) -> [f64; 3] {
        self.pick([128.0, 126.0, 149.0], [1024.0, 1022.0, 1074.0]).map(|power| power * LN_2)
    }

    /// Where `function` changes its method or its nature.
    fn hard_point(&mut self, function: Function) -> f64 {
        let [overflow, subnormal, underflow] = self.ends();
        let step = (self.within(40.0).round() + 0.5) * LN_2;
        let tiny = 2f64.powi(self.pick(-12, -27));
        match function {
            Exp | Expm1 | Logistic | Sinh | Cosh => {
                self.one_of(&[overflow, overflow + LN_2, subnormal, underflow, step, step, LN_2 / 2.0, tiny])
            }
            Exp2 => self.one_of(&[overflow, subnormal, underflow, step]) / LN_2,
            Log | Log2 | Cbrt | Rsqrt => self.one_of(&[1.0, SQRT_2, FRAC_1_SQRT_2, 8.0, (-subnormal).exp()]),
            Log1p => self.one_of(&[1.0, SQRT_2 - 1.0, 1.0 - FRAC_1_SQRT_2, tiny * tiny, 1.0 / (tiny * tiny)]),
            Sin | Cos | Tan => {
                self.spread(0.0, self.pick(22.0, 32.0)).round() * self.one_of(&[FRAC_PI_2, FRAC_PI_4])
            }
            Erf | Erfc => self.one_of(&[0.5, 1.0, 3.9, 5.9, subnormal.sqrt(), underflow.sqrt()]),
            _ => self.one_of(&[0.5, 0.55, 1.0, 1.0 / 0.55, 9.0, 19.0, tiny, 1.0 / tiny]),
        }
    }

    fn unary(&mut self, function: Function) -> f64 {
        let hard = self.hard_point(function).copysign(self.within(1.0));
        match self.bits() % 8 {
            0 => self.any(),
            1 => self.spread(-60.0, 60.0),
            2 => self.within(1.0),
            3 => self.within(6.0),
            4 => self.spread(-3.0, 10.0),
            5 => hard,
            _ => self.near(hard),
        }
    }

    fn power(&mut self) -> [f64; 2] {
        let bases = [
            self.any().abs(),
            self.near(1.0),
            self.near(SQRT_2),
            self.near(FRAC_1_SQRT_2),
            self.within(10.0),
        ];
        let x = self.one_of(&bases);
        // Exponents that take the result anywhere in the range.
        let y = self.within(1.02 * self.ends()[2]) / self.round(x).abs().ln();
        let exponents = [y, y, y.round(), self.within(4.0), self.any()];
        [x, self.one_of(&exponents)]
    }

    fn point(&mut self) -> [f64; 2] {
        let lengths = [
            self.any(),
            self.within(2.0),
            self.near(self.pick(3e38, 1.7e308)),
            self.near(self.pick(1e-42, 1e-320)),
        ];
        let x = self.one_of(&lengths);
        let rises = [self.any(), x * self.unary(Atan), x * self.within(2.0)];
        [self.one_of(&rises), x]
    }
}

pub fn for_function(function: Function, scalar: Scalar, count: usize) -> Vec<Arguments> {
    let mut sampler = Sampler::new(scalar);
    let (special, random) = match function {
        Pow | Atan2 => {
            let pair = if function == Pow { Sampler::power } else { Sampler::point };
            let row = |sampler: &mut Sampler| {
                let [x, y] = pair(sampler);
                [x, y, 0.0]
            };
            (sampler.special_pairs(), sampler.rows(count, row))
        }
        _ => {
            // The numbers of each format that are closest to a multiple of π/2.
            let closest = sampler.pick(16367173.0 * 2f64.powi(72), 6381956970095103.0 * 2f64.powi(797));
            let special = sampler.special().into_iter().chain([closest]).map(|x| [x, 0.0, 0.0]).collect();
            (special, sampler.rows(count, |sampler| [sampler.unary(function), 0.0, 0.0]))
        }
    };
    [special, random].concat()
}
