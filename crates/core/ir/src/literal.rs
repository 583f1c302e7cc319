//! Tensors whose values are known.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use half::{bf16, f16};
use num_complex::Complex;

use crate::{ElementKind, ElementType, Error, Result, TensorType};

/// A Rust type that stands for an element type.
pub trait Element: bytemuck::NoUninit + bytemuck::CheckedBitPattern + Send + Sync {
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($rust:ty => $variant:ident),*) => {
        $(impl Element for $rust { const TYPE: ElementType = ElementType::$variant; })*
    };
}

elements!(bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
elements!(f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64, Complex<f32> => C64, Complex<f64> => C128);

/// An immutable tensor, row-major and little-endian. Clones share their bytes, and equality is of bits.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Literal {
    ty: TensorType,
    /// Words rather than bytes, so that every element type is aligned.
    words: Arc<Vec<u64>>,
}

impl Literal {
    /// Makes a literal whose bytes, zero at first, are written by `fill`.
    pub fn build(ty: TensorType, fill: impl FnOnce(&mut [u8])) -> Result<Self> {
        let mut words = Vec::new();
        let length = ty.bytes().div_ceil(8);
        words.try_reserve_exact(length).map_err(|_| Error::new(format!("out of memory for a {ty}")))?;
        words.resize(length, 0);
        Self { ty, words: Arc::new(words) }.modified(fill)
    }

    /// This literal after `edit` has changed its bytes. They are copied first only if they are shared.
    pub fn modified(mut self, edit: impl FnOnce(&mut [u8])) -> Result<Self> {
        if Arc::get_mut(&mut self.words).is_none() {
            self = Self::from_bytes(self.ty.clone(), self.bytes())?;
        }
        let words = Arc::make_mut(&mut self.words);
        let bytes = &mut bytemuck::cast_slice_mut(words)[..self.ty.bytes()];
        edit(bytes);
        match self.ty.element.bits() {
            1 => bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
            bits @ 2..8 => bytes.iter_mut().for_each(|byte| *byte &= (1 << bits) - 1),
            _ => {}
        }
        Ok(self)
    }

    pub fn from_bytes(ty: TensorType, bytes: &[u8]) -> Result<Self> {
        if bytes.len() != ty.bytes() {
            return Err(Error::new(format!(
                "a {ty} has {} bytes, but {} were given",
                ty.bytes(),
                bytes.len()
            )));
        }
        Self::build(ty, |target| target.copy_from_slice(bytes))
    }

    pub fn from_slice<T: Element>(dims: &[usize], elements: &[T]) -> Result<Self> {
        Self::from_bytes(TensorType::new(T::TYPE, dims), bytemuck::cast_slice(elements))
    }

    pub fn scalar<T: Element>(value: T) -> Self {
        let mut words = vec![0; T::TYPE.bytes().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..T::TYPE.bytes()].copy_from_slice(bytemuck::bytes_of(&value));
        Self { ty: TensorType::scalar(T::TYPE), words: Arc::new(words) }
    }

    /// The scalar whose encoding is the low bits of `bits`.
    pub fn from_bits(element: ElementType, bits: u128) -> Self {
        let bits = bits & u128::MAX.checked_shr(128 - element.bits()).unwrap_or(0);
        let words = [bits as u64, (bits >> 64) as u64][..element.bytes().div_ceil(8)].to_vec();
        Self { ty: TensorType::scalar(element), words: Arc::new(words) }
    }

    /// The scalar of type `element` nearest to `value`. Integer types truncate and saturate.
    pub fn from_f64(element: ElementType, value: f64) -> Self {
        let bits = match (element.real().float_format(), element.integer_range()) {
            (Some(format), _) => format.encode(value).into(),
            (_, Some((min, max))) => (value as i128).clamp(min, max) as u128,
            _ => 0,
        };
        Self::from_bits(element, bits)
    }

    /// The scalar of type `element` for `value`. Integer types wrap.
    pub fn from_integer(element: ElementType, value: i128) -> Self {
        match element.integer_range() {
            Some(_) => Self::from_bits(element, value as u128),
            None => Self::from_f64(element, value as f64),
        }
    }

    pub fn token() -> Self {
        Self::from_bits(ElementType::Token, 0)
    }

    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.ty.bytes()]
    }

    /// The elements, if they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        bytemuck::checked::try_cast_slice(self.bytes()).ok().filter(|_| self.ty.element == T::TYPE)
    }

    /// The same elements in another shape, if it holds as many.
    pub fn reshaped(&self, dims: &[usize]) -> Option<Self> {
        let ty = self.ty.with_dims(dims);
        (ty.count() == self.ty.count()).then(|| Self { ty, words: self.words.clone() })
    }

    /// The encoding of the element at a row-major position.
    pub fn bits_at(&self, position: usize) -> u128 {
        let size = self.ty.element.bytes();
        let mut bytes = [0; 16];
        bytes[..size].copy_from_slice(&self.bytes()[position * size..][..size]);
        u128::from_le_bytes(bytes)
    }

    /// The element at a row-major position, if the type is an integer or `Bool`.
    pub fn integer_at(&self, position: usize) -> Option<i128> {
        let element = self.ty.element;
        let unused = if element.kind() == ElementKind::Signed { 128 - element.bits() } else { 0 };
        element.integer_range().map(|_| (self.bits_at(position) as i128) << unused >> unused)
    }

    /// The element at a row-major position, if the type is a real float.
    pub fn float_at(&self, position: usize) -> Option<f64> {
        self.ty.element.float_format().map(|format| format.decode(self.bits_at(position) as u64))
    }

    /// Hashes only samples of a large literal.
    pub fn hash_briefly(&self, state: &mut impl Hasher) {
        const WHOLE_BYTES: usize = 4 << 10;
        let bytes = self.bytes();
        if bytes.len() <= WHOLE_BYTES {
            return self.hash(state);
        }
        self.ty.hash(state);
        bytes.chunks(bytes.len() / 64).for_each(|part| state.write(&part[..part.len().min(64)]));
    }

    /// The scalar that every element equals, if there is an element.
    pub fn splat_value(&self) -> Option<Self> {
        let (bytes, size) = (self.bytes(), self.ty.element.bytes());
        (self.ty.count() > 0 && bytes[size..] == bytes[..bytes.len() - size])
            .then(|| Self::from_bits(self.ty.element, self.bits_at(0)))
    }
}

impl fmt::Debug for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        write!(f, "{} ", self.ty)?;
        let mut list = f.debug_list();
        for position in 0..self.ty.count().min(SHOWN) {
            match (self.integer_at(position), self.float_at(position)) {
                (Some(integer), _) => list.entry(&integer),
                (_, Some(float)) => list.entry(&float),
                _ => list.entry(&format_args!("{:#x}", self.bits_at(position))),
            };
        }
        if self.ty.count() > SHOWN { list.finish_non_exhaustive() } else { list.finish() }
    }
}
