//! The safetensors format.

use std::io::Write;

use anyhow::{Context, Result};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use wootz_ir::ElementType::{self, *};
use wootz_ir::{Literal, TensorType};

use super::{StoredArray, code_of, element_of};

const TYPES: &[(Dtype, ElementType)] = &[
    (Dtype::BOOL, Bool),
    (Dtype::I8, I8),
    (Dtype::I16, I16),
    (Dtype::I32, I32),
    (Dtype::I64, I64),
    (Dtype::U8, U8),
    (Dtype::U16, U16),
    (Dtype::U32, U32),
    (Dtype::U64, U64),
    (Dtype::F8_E4M3, F8E4M3Fn),
    (Dtype::F8_E4M3FNUZ, F8E4M3Fnuz),
    (Dtype::F8_E5M2, F8E5M2),
    (Dtype::F8_E5M2FNUZ, F8E5M2Fnuz),
    (Dtype::F8_E8M0, F8E8M0Fnu),
    (Dtype::BF16, Bf16),
    (Dtype::F16, F16),
    (Dtype::F32, F32),
    (Dtype::F64, F64),
    (Dtype::C64, C64),
];

pub fn read(bytes: &[u8]) -> Result<Vec<(Option<String>, StoredArray)>> {
    let mut tensors = SafeTensors::deserialize(bytes)?.tensors();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let convert = |(name, view): (String, TensorView)| {
        let element = element_of(TYPES, view.dtype())
            .with_context(|| format!("array `{name}`: its type, {}, is not supported", view.dtype()))?;
        Ok((
            Some(name),
            StoredArray::Typed(Literal::from_bytes(TensorType::new(element, view.shape()), view.data())?),
        ))
    };
    tensors.into_iter().map(convert).collect()
}

pub fn write(arrays: &[(String, Literal)], out: &mut impl Write) -> Result<()> {
    let mut views = Vec::new();
    for (name, array) in arrays {
        let TensorType { element, dims } = array.ty();
        let dtype = code_of(TYPES, *element)
            .with_context(|| format!("safetensors cannot hold `{name}`, a {}; use .npz", array.ty()))?;
        views.push((name, TensorView::new(dtype, dims.to_vec(), array.bytes())?));
    }
    Ok(out.write_all(&safetensors::serialize(views, None)?)?)
}
