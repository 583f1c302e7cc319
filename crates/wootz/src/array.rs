//! The values that programs take and give.

use std::fmt;

use ndarray::{ArrayRef, ArrayViewD, Dimension};
use wootz_ir as ir;
use wootz_runtime::Buffer;

use crate::{Element, Error, ErrorKind, Result, Type};

/// An immutable row-major array. Clones share their memory, and equality is of types and bits.
#[derive(Clone)]
pub struct Array {
    pub(crate) ty: Type,
    pub(crate) buffer: Buffer,
}

impl Array {
    /// Copies elements that are in row-major order.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Result<Self> {
        let ty = Type::of::<T>(shape);
        let (needed, given) = (ty.0.count(), elements.len());
        if needed != given {
            return Err(Error::invalid_argument(format!(
                "a {ty} has {needed} elements, but {given} were given"
            )));
        }
        Self::from_bytes(ty, bytemuck::cast_slice(elements))
    }

    /// An array with no axes.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::new(&[], &[value]).expect("there is memory for one element")
    }

    /// A pointer as a scalar of [`Type::opaque`], for a program to hand to a custom call. Wootz never
    /// follows it.
    pub fn opaque<T>(pointer: *const T) -> Self {
        Self::scalar(pointer.expose_provenance() as u64)
    }

    /// Copies the little-endian bytes of elements of any type. Any byte but 0 is a true `Bool`.
    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Result<Self> {
        Ok(Self::from_engine(wootz_engine::Array::from_bytes(ty.0, bytes)?))
    }

    /// Copies an [`ndarray`] array or view of any layout.
    pub fn from_ndarray<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Self> {
        if let Some(elements) = array.as_slice() {
            return Self::new(array.shape(), elements);
        }
        let ty = Type::of::<T>(array.shape());
        let buffer = Buffer::build(ty.0.bytes(), |bytes| {
            let targets = bytes.chunks_exact_mut(size_of::<T>());
            targets.zip(array.iter()).for_each(|(target, x)| target.copy_from_slice(bytemuck::bytes_of(x)));
        });
        Ok(Self { ty, buffer: buffer.map_err(Error::out_of_memory)? })
    }

    pub(crate) fn from_engine(wootz_engine::Array { ty, buffer }: wootz_engine::Array) -> Self {
        Self { ty: Type(ty), buffer }
    }

    pub(crate) fn into_engine(self) -> wootz_engine::Array {
        wootz_engine::Array { ty: self.ty.0, buffer: self.buffer }
    }

    pub(crate) fn from_literal(literal: &ir::Literal) -> Result<Self> {
        Self::from_bytes(Type::from_ir(literal.ty().clone()), literal.bytes())
    }

    pub(crate) fn to_literal(&self) -> Result<ir::Literal> {
        literal(&self.ty.0, self.bytes())
    }

    /// The element type and the shape.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.ty.shape()
    }

    /// The elements, little-endian and in row-major order.
    pub fn bytes(&self) -> &[u8] {
        self.buffer.bytes()
    }

    /// The elements in row-major order. It is an error if they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        elements(&self.ty.0, self.bytes())
    }

    /// The one element of an array with no axes.
    pub fn to_scalar<T: Element>(&self) -> Result<T> {
        match self.as_slice()? {
            &[value] if self.shape().is_empty() => Ok(value),
            _ => Err(Error::invalid_argument(format!("expected a scalar, but found a {}", self.ty))),
        }
    }

    /// The elements as an [`ndarray`] view, with no copy.
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        ArrayViewD::from_shape(self.shape(), self.as_slice()?).map_err(Error::invalid_argument)
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.bytes() == other.bytes()
    }
}

impl Eq for Array {}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        let (element, count) = (self.ty.0.element, self.ty.0.count());
        let head = ir::TensorType::new(element, &[count.min(SHOWN)]);
        let head = literal(&head, &self.bytes()[..head.bytes()]).map_err(|_| fmt::Error)?;
        write!(f, "{} ", self.ty)?;
        let mut list = f.debug_list();
        for position in 0..head.ty().count() {
            match (head.integer_at(position), head.float_at(position)) {
                (Some(integer), _) => list.entry(&integer),
                (_, Some(float)) => list.entry(&float),
                _ => list.entry(&format_args!("{:#x}", head.bits_at(position))),
            };
        }
        if count > SHOWN { list.finish_non_exhaustive() } else { list.finish() }
    }
}

fn literal(ty: &ir::TensorType, bytes: &[u8]) -> Result<ir::Literal> {
    ir::Literal::from_bytes(ty.clone(), bytes).map_err(|error| Error::from_ir(ErrorKind::OutOfMemory, error))
}

pub(crate) fn check_element<T: Element>(ty: &ir::TensorType) -> Result<()> {
    if ty.element != T::TYPE {
        return Err(Error::invalid_argument(format!("expected elements of {}, but found a {ty}", T::TYPE)));
    }
    Ok(())
}

pub(crate) fn elements<'a, T: Element>(ty: &ir::TensorType, bytes: &'a [u8]) -> Result<&'a [T]> {
    check_element::<T>(ty)?;
    if bytes.is_empty() {
        return Ok(&[]);
    }
    bytemuck::checked::try_cast_slice(bytes).map_err(|error| Error::new(ErrorKind::Internal, error))
}
