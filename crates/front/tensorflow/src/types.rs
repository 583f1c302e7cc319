//! TensorFlow's element types, shapes and tensors, as ours.

use std::fmt;

use wootz_ir::{Dims, ElementType, Literal, TensorType};

use crate::Result;
use crate::proto::{DataType, TensorProto, TensorShapeProto};

/// Each `DataType` in the order of its number: its name, and our type if there is one.
pub(crate) const DATA_TYPES: &[(&str, Option<ElementType>)] = {
    use ElementType::*;
    &[
        ("invalid", None),
        ("float", Some(F32)),
        ("double", Some(F64)),
        ("int32", Some(I32)),
        ("uint8", Some(U8)),
        ("int16", Some(I16)),
        ("int8", Some(I8)),
        ("string", None),
        ("complex64", Some(C64)),
        ("int64", Some(I64)),
        ("bool", Some(Bool)),
        ("qint8", None),
        ("quint8", None),
        ("qint32", None),
        ("bfloat16", Some(Bf16)),
        ("qint16", None),
        ("quint16", None),
        ("uint16", Some(U16)),
        ("complex128", Some(C128)),
        ("half", Some(F16)),
        ("resource", None),
        ("variant", None),
        ("uint32", Some(U32)),
        ("uint64", Some(U64)),
        ("float8_e5m2", Some(F8E5M2)),
        ("float8_e4m3fn", Some(F8E4M3Fn)),
        ("float8_e4m3fnuz", Some(F8E4M3Fnuz)),
        ("float8_e4m3b11fnuz", Some(F8E4M3B11Fnuz)),
        ("float8_e5m2fnuz", Some(F8E5M2Fnuz)),
        ("int4", Some(I4)),
        ("uint4", Some(U4)),
        ("int2", Some(I2)),
        ("uint2", Some(U2)),
        ("float4_e2m1fn", Some(F4E2M1Fn)),
    ]
};

pub(crate) const STRING: DataType = 7;
pub(crate) const RESOURCE: DataType = 20;
pub(crate) const VARIANT: DataType = 21;

/// A reference to a type is numbered 100 above it.
fn entry(data_type: DataType) -> (&'static str, Option<ElementType>) {
    let entry = usize::try_from(data_type % 100).ok().and_then(|number| DATA_TYPES.get(number));
    entry.copied().unwrap_or(("unknown", None))
}

/// Our type for the `DataType` with this number, if there is one.
pub fn element_numbered(data_type: i32) -> Option<ElementType> {
    entry(data_type).1
}

pub(crate) fn type_name(data_type: DataType) -> &'static str {
    entry(data_type).0
}

pub(crate) fn element_type(data_type: DataType) -> Result<ElementType> {
    let (name, element) = entry(data_type);
    element.ok_or_else(|| unsupported!("tensors of type {name} are not supported"))
}

pub(crate) fn data_type(element: ElementType) -> Result<DataType> {
    let number = DATA_TYPES.iter().position(|&(_, ours)| ours == Some(element));
    number
        .map(|number| number as DataType)
        .ok_or_else(|| invalid_argument!("TensorFlow has no type {element}"))
}

/// A shape whose rank or sizes may be unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PartialShape(pub Option<Vec<Option<usize>>>);

impl PartialShape {
    /// Negative sizes are unknown.
    pub(crate) fn from_sizes(sizes: impl IntoIterator<Item = i64>) -> Self {
        Self(Some(sizes.into_iter().map(|size| size.try_into().ok()).collect()))
    }

    pub(crate) fn exactly(dims: &[usize]) -> Self {
        Self(Some(dims.iter().copied().map(Some).collect()))
    }

    pub(crate) fn known(&self) -> Option<Dims> {
        self.0.as_ref()?.iter().copied().collect()
    }

    pub(crate) fn accepts(&self, dims: &[usize]) -> bool {
        self.refined(&Self::exactly(dims)).is_ok()
    }

    /// All that either shape says.
    pub(crate) fn refined(&self, other: &Self) -> Result<Self> {
        let (Some(ours), Some(theirs)) = (&self.0, &other.0) else {
            return Ok(Self(self.0.clone().or_else(|| other.0.clone())));
        };
        let agree = ours.iter().zip(theirs).all(|(a, b)| a.is_none() || b.is_none() || a == b);
        ensure!(ours.len() == theirs.len() && agree, "shapes {self} and {other} do not agree");
        Ok(Self(Some(ours.iter().zip(theirs).map(|(a, b)| a.or(*b)).collect())))
    }

    /// What both shapes say.
    pub(crate) fn common(&self, other: &Self) -> Self {
        let both = self.0.as_ref().zip(other.0.as_ref()).filter(|(ours, theirs)| ours.len() == theirs.len());
        Self(both.map(|(ours, theirs)| ours.iter().zip(theirs).map(|(a, b)| a.filter(|_| a == b)).collect()))
    }
}

impl From<&TensorShapeProto> for PartialShape {
    fn from(shape: &TensorShapeProto) -> Self {
        if shape.unknown_rank { Self(None) } else { Self::from_sizes(shape.dim.iter().map(|dim| dim.size)) }
    }
}

impl fmt::Display for PartialShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(sizes) = &self.0 else { return f.write_str("[...]") };
        let sizes = sizes.iter().map(|size| size.map_or("?".into(), |size| size.to_string()));
        write!(f, "[{}]", Vec::from_iter(sizes).join(", "))
    }
}

pub(crate) fn known_dims(shape: &TensorShapeProto) -> Result<Dims> {
    let shape = PartialShape::from(shape);
    shape.known().ok_or_else(|| invalid!("the shape {shape} must be fully known"))
}

pub(crate) fn tensor_type(data_type: DataType, shape: &TensorShapeProto) -> Result<TensorType> {
    Ok(TensorType { element: element_type(data_type)?, dims: known_dims(shape)? })
}

/// The elements that a tensor spells out, as bytes. There may be fewer than it has.
fn listed_elements(tensor: &TensorProto, element: ElementType) -> Vec<u8> {
    use ElementType::*;
    fn bytes<T: Copy, const N: usize>(values: &[T], encode: fn(T) -> [u8; N], size: usize) -> Vec<u8> {
        values.iter().flat_map(|&value| encode(value).into_iter().take(size)).collect()
    }
    let size = element.bytes();
    match element {
        Bool => tensor.bool_val.iter().copied().map(u8::from).collect(),
        F32 => bytes(&tensor.float_val, f32::to_le_bytes, size),
        F64 => bytes(&tensor.double_val, f64::to_le_bytes, size),
        C64 => bytes(&tensor.scomplex_val, f32::to_le_bytes, size),
        C128 => bytes(&tensor.dcomplex_val, f64::to_le_bytes, size),
        F16 | Bf16 => bytes(&tensor.half_val, i32::to_le_bytes, size),
        I64 => bytes(&tensor.int64_val, i64::to_le_bytes, size),
        U32 => bytes(&tensor.uint32_val, u32::to_le_bytes, size),
        U64 => bytes(&tensor.uint64_val, u64::to_le_bytes, size),
        _ if element.is_float() => tensor.float8_val.clone(),
        _ => bytes(&tensor.int_val, i32::to_le_bytes, size),
    }
}

/// A tensor's type, the elements at its start as a vector, and the scalar that the rest of them repeat.
pub(crate) fn abridged(tensor: &TensorProto) -> Result<(TensorType, Literal, Literal)> {
    let ty = tensor_type(tensor.dtype, &tensor.tensor_shape)?;
    let (listed, size) = (listed_elements(tensor, ty.element), ty.element.bytes());
    let fits = listed.len() <= ty.bytes().max(size) && listed.len().is_multiple_of(size);
    ensure!(fits, "a {ty} is given {} elements", listed.len() as f64 / size as f64);
    let (start, last) = listed.split_at(listed.len().saturating_sub(size));
    let start = Literal::from_bytes(ty.with_dims(&[start.len() / size]), start)?;
    let last = Literal::build(ty.with_dims(&[]), |bytes| bytes[..last.len()].copy_from_slice(last))?;
    Ok((ty, start, last))
}

pub(crate) fn literal(tensor: &TensorProto) -> Result<Literal> {
    if !tensor.tensor_content.is_empty() {
        let ty = tensor_type(tensor.dtype, &tensor.tensor_shape)?;
        return Ok(Literal::from_bytes(ty, &tensor.tensor_content)?);
    }
    let (ty, start, last) = abridged(tensor)?;
    Ok(Literal::build(ty, |bytes| {
        let (given, rest) = bytes.split_at_mut(start.bytes().len());
        given.copy_from_slice(start.bytes());
        rest.chunks_mut(last.bytes().len()).for_each(|element| element.copy_from_slice(last.bytes()));
    })?)
}
