//! A type, and the order in which memory has its axes.

use std::sync::Arc;

use wootz_ir::{Dims, TensorType};

use crate::error::{Error, Result};

/// The distance in bytes between neighbours along each axis.
pub type Strides = smallvec::SmallVec<[isize; 4]>;

/// Generated code knows only row-major arrays, so one in another layout is held as its transpose.
#[derive(Clone, PartialEq)]
pub struct Shape {
    pub ty: Arc<TensorType>,
    /// The axes, slowest first, unless that is their own order.
    order: Option<Arc<[usize]>>,
}

impl Shape {
    pub fn row_major(ty: Arc<TensorType>) -> Self {
        Self { ty, order: None }
    }

    pub fn new(ty: TensorType, minor_to_major: &[i64]) -> Result<Self> {
        let mut sorted = minor_to_major.to_vec();
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..ty.rank() as i64) {
            return Err(Error::invalid(format!(
                "the layout {minor_to_major:?} does not order the axes of a {ty}"
            )));
        }
        let order: Arc<[usize]> = minor_to_major.iter().rev().map(|&axis| axis as usize).collect();
        Ok(Self { ty: ty.into(), order: Some(order).filter(|order| !order.is_sorted()) })
    }

    pub fn tensor_type(&self) -> &TensorType {
        &self.ty
    }

    pub fn is_row_major(&self) -> bool {
        self.order.is_none()
    }

    /// The axes, slowest first.
    pub fn order(&self) -> Dims {
        self.order.as_deref().map_or_else(|| (0..self.tensor_type().rank()).collect(), Dims::from)
    }

    /// The type of the row-major array with the same bytes.
    pub fn stored_type(&self) -> TensorType {
        let ty = self.tensor_type();
        ty.with_dims(&self.order().iter().map(|&axis| ty.dims[axis]).collect::<Dims>())
    }

    pub fn strides(&self) -> Strides {
        let ty = self.tensor_type();
        let (mut strides, mut stride) = (Strides::from_elem(0, ty.rank()), ty.element.bytes() as isize);
        for axis in self.order().into_iter().rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(ty.dims[axis] as isize);
        }
        strides
    }

    /// Whether an array with these strides has its elements where this shape does.
    pub fn has_strides(&self, strides: &[isize]) -> bool {
        let ty = self.tensor_type();
        let mut axes = strides.iter().zip(self.strides()).zip(&ty.dims);
        ty.count() == 0 || axes.all(|((&given, dense), &size)| given == dense || size == 1)
    }
}
