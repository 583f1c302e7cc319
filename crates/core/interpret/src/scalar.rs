//! One element of any type, and conversion between types.

use num_complex::Complex64;
use wootz_ir::{ElementKind, ElementType, Literal, Specials};

#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    pub element: ElementType,
    /// The encoding, with zeros above it.
    pub bits: u128,
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self { element: ElementType::Bool, bits: value.into() }
    }
}

impl Scalar {
    pub fn at(literal: &Literal, position: usize) -> Self {
        let element = literal.ty().element;
        Self::load(element, literal.bytes(), position)
    }

    /// The elements at one position of several tensors.
    pub fn across(literals: &[Literal], position: usize) -> impl Iterator<Item = Self> {
        literals.iter().map(move |literal| Self::at(literal, position))
    }

    pub fn all(literal: &Literal) -> impl Iterator<Item = Self> {
        let (element, bytes) = (literal.ty().element, literal.bytes());
        (0..literal.ty().count()).map(move |position| Self::load(element, bytes, position))
    }

    pub fn load(element: ElementType, bytes: &[u8], position: usize) -> Self {
        let bits = match element.bytes() {
            0 => 0,
            1 => bytes[position].into(),
            2 => u16::from_le_bytes(bytes.as_chunks().0[position]).into(),
            4 => u32::from_le_bytes(bytes.as_chunks().0[position]).into(),
            8 => u64::from_le_bytes(bytes.as_chunks().0[position]).into(),
            _ => u128::from_le_bytes(bytes.as_chunks().0[position]),
        };
        Self { element, bits }
    }

    pub fn store(self, bytes: &mut [u8], position: usize) {
        let size = self.element.bytes();
        bytes[position * size..][..size].copy_from_slice(&self.bits.to_le_bytes()[..size]);
    }

    pub fn literal(self) -> Literal {
        Literal::from_bits(self.element, self.bits)
    }

    /// The scalar whose encoding is the low bits of `bits`.
    pub fn from_bits(element: ElementType, bits: u128) -> Self {
        Self { element, bits: bits & u128::MAX.checked_shr(128 - element.bits()).unwrap_or(0) }
    }

    /// Converts an integer. Integer types wrap.
    pub fn from_integer(element: ElementType, value: i128) -> Self {
        match element.kind() {
            ElementKind::Bool => Self::from(value != 0),
            ElementKind::Float | ElementKind::Complex => {
                let nearest = value as f64;
                Self::from_inexact(element, nearest, (value - nearest as i128) as f64)
            }
            _ => Self::from_bits(element, value as u128),
        }
    }

    /// Converts a float. Integer types truncate and saturate, with NaN as 0.
    pub fn from_float(element: ElementType, value: f64) -> Self {
        let bits = match element.real() {
            ElementType::F64 => value.to_bits().into(),
            ElementType::F32 => (value as f32).to_bits().into(),
            ElementType::Bool => (value != 0.0).into(),
            _ => match (element.float_format(), element.integer_range()) {
                (Some(format), _) => format.encode(value).into(),
                (_, Some((min, max))) => (value as i128).clamp(min, max) as u128,
                _ => 0,
            },
        };
        Self::from_bits(element, bits)
    }

    /// Rounds the exact sum `nearest + residual` once. Going by way of the odd one of the two `f64`s
    /// around it keeps a narrower type from seeing a tie that is not there.
    pub fn from_inexact(element: ElementType, nearest: f64, residual: f64) -> Self {
        let stays = element.real() == ElementType::F64 || nearest.to_bits() & 1 == 1;
        let odd = match residual {
            _ if stays => nearest,
            _ if residual > 0.0 => nearest.next_up(),
            _ if residual < 0.0 => nearest.next_down(),
            _ => nearest,
        };
        Self::from_float(element, odd)
    }

    /// Converts a complex number. Other types ignore the imaginary part.
    pub fn from_complex(element: ElementType, value: Complex64) -> Self {
        if !element.is_complex() {
            return Self::from_float(element, value.re);
        }
        Self::from_parts(element, [value.re, value.im].map(|part| Self::from_float(element.real(), part)))
    }

    pub fn from_parts(element: ElementType, [re, im]: [Self; 2]) -> Self {
        Self { element, bits: re.bits | im.bits << re.element.bits() }
    }

    /// The real and imaginary parts of a complex number or a float.
    pub fn parts(self) -> [Self; 2] {
        let part = self.element.real();
        [Self::from_bits(part, self.bits), Self::from_bits(part, self.bits >> part.bits())]
    }

    pub fn is_true(self) -> bool {
        self.bits != 0
    }

    /// The value of an integer or a `Bool`.
    pub fn integer(self) -> i128 {
        if self.element.is_signed() { self.sign_extended() } else { self.bits as i128 }
    }

    pub fn sign_extended(self) -> i128 {
        let unused = 128 - self.element.bits();
        (self.bits as i128) << unused >> unused
    }

    /// The value of a float, which is exact.
    pub fn float(self) -> f64 {
        match self.element {
            ElementType::F64 => f64::from_bits(self.bits as u64),
            ElementType::F32 => f32::from_bits(self.bits as u32).into(),
            narrow => narrow.float_format().map_or(f64::NAN, |format| format.decode(self.bits as u64)),
        }
    }

    /// The value of a complex number or a float.
    pub fn complex(self) -> Complex64 {
        let [re, im] = self.parts();
        Complex64::new(re.float(), if self.element.is_complex() { im.float() } else { 0.0 })
    }

    pub fn convert(self, element: ElementType) -> Self {
        match self.element.kind() {
            _ if element == self.element => self,
            ElementKind::Float => Self::from_float(element, self.float()),
            ElementKind::Complex => Self::from_complex(element, self.complex()),
            _ => Self::from_integer(element, self.integer()),
        }
    }

    /// A key that orders integers by value, and floats as IEEE 754's `totalOrder` does.
    pub fn total_order_key(self) -> i128 {
        let Some(format) = self.element.float_format() else { return self.integer() };
        let sign = u128::from(format.sign_bit());
        match self.bits {
            // The one NaN of these formats has its sign bit set, so it comes first.
            bits if bits == sign && format.specials == Specials::NanIsNegativeZero => i128::MIN,
            bits if bits & sign != 0 => -1 - (bits ^ sign) as i128,
            bits => bits as i128,
        }
    }
}
