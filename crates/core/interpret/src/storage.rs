//! Making tensors and working arrays, with failed allocation as an error.

use wootz_ir::{Error, Literal, Result, TensorType};

use crate::scalar::Scalar;

/// An empty vector with room for `count` items.
pub fn reserve<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let bytes = count as u128 * size_of::<T>() as u128;
    items.try_reserve_exact(count).map_err(|_| Error::new(format!("out of memory for {bytes} bytes")))?;
    Ok(items)
}

/// The first `count` of `items`.
pub fn array<T>(count: usize, items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut array = reserve(count)?;
    array.extend(items.into_iter().take(count));
    Ok(array)
}

pub fn filled<T: Clone>(count: usize, item: T) -> Result<Vec<T>> {
    array(count, std::iter::repeat(item))
}

/// The tensor with these elements, in row-major order.
pub fn collect(ty: &TensorType, elements: impl IntoIterator<Item = Scalar>) -> Result<Literal> {
    Literal::build(ty.clone(), |bytes| {
        elements.into_iter().enumerate().for_each(|(position, element)| element.store(bytes, position));
    })
}

/// The tensor whose element at each row-major position is `element(position)`.
pub fn generate(ty: &TensorType, mut element: impl FnMut(usize) -> Result<Scalar>) -> Result<Literal> {
    let mut status = Ok(());
    let literal = Literal::build(ty.clone(), |bytes| {
        status = (0..ty.count()).try_for_each(|at| element(at).map(|element| element.store(bytes, at)));
    })?;
    status.map(|()| literal)
}

/// Tensors of one shape that are being written together.
pub struct Cells {
    drafts: Vec<Draft>,
}

struct Draft {
    ty: TensorType,
    bytes: Vec<u8>,
}

impl Cells {
    pub fn zeroed(types: &[TensorType]) -> Result<Self> {
        let zeroed = |ty: &TensorType| Ok(Draft { ty: ty.clone(), bytes: filled(ty.bytes(), 0)? });
        Ok(Self { drafts: types.iter().map(zeroed).collect::<Result<_>>()? })
    }

    pub fn copy_of(literals: &[Literal]) -> Result<Self> {
        let copy = |x: &Literal| {
            Ok(Draft { ty: x.ty().clone(), bytes: array(x.bytes().len(), x.bytes().iter().copied())? })
        };
        Ok(Self { drafts: literals.iter().map(copy).collect::<Result<_>>()? })
    }

    pub fn get(&self, position: usize) -> impl Iterator<Item = Scalar> {
        self.drafts.iter().map(move |draft| Scalar::load(draft.ty.element, &draft.bytes, position))
    }

    pub fn set(&mut self, position: usize, elements: &[Scalar]) {
        self.drafts
            .iter_mut()
            .zip(elements)
            .for_each(|(draft, element)| element.store(&mut draft.bytes, position));
    }

    pub fn finish(self) -> Result<Vec<Literal>> {
        self.drafts.into_iter().map(|draft| Literal::from_bytes(draft.ty, &draft.bytes)).collect()
    }
}
