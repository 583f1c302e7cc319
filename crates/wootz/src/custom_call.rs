//! What a host function is given.

use std::sync::Arc;
use std::{fmt, ptr};

use rustc_hash::FxHashMap;
use wootz_engine::Invocation;
use wootz_ir::{self as ir, Attribute};

use crate::array::{check_element, elements};
use crate::{Element, Error, HostError, Result, Type};

type HostFunction = dyn Fn(&mut CustomCall<'_, '_>) -> Result<(), HostError> + Send + Sync;

pub(crate) type Registry = FxHashMap<String, Arc<HostFunction>>;

/// What every client starts with.
pub(crate) fn built_in() -> Registry {
    let print: Arc<HostFunction> =
        Arc::new(|call| wootz_tensorflow::print(call.op, call.operand_types, call.operands));
    Registry::from_iter([(wootz_tensorflow::PRINT.into(), print)])
}

/// Hands a call to its function, which was found to be registered when the program was compiled.
pub(crate) fn serve(registry: &Registry, call: &mut Invocation<'_, '_>) -> Result<(), HostError> {
    let Invocation { op, operand_types, operands, results } = call;
    registry[&op.target](&mut CustomCall { op, operand_types, operands, results })
}

/// One call of a [registered](crate::Client::register) function: operands to read, and results to write.
///
/// Buffers are row-major. A result is zero at first, or a copy of the operand that the program says it
/// aliases. Asking for a buffer that is not there, or for the wrong element type, is an error.
pub struct CustomCall<'a, 'r> {
    op: &'a ir::CustomCall,
    operand_types: &'a [ir::TensorType],
    operands: &'a [&'a [u8]],
    results: &'a mut [&'r mut [u8]],
}

impl<'a> CustomCall<'a, '_> {
    /// The name that the program called.
    pub fn target(&self) -> &'a str {
        &self.op.target
    }

    /// The types of the operands.
    pub fn operand_types(&self) -> Vec<Type> {
        self.operand_types.iter().cloned().map(Type::from_ir).collect()
    }

    /// The types of the results.
    pub fn result_types(&self) -> Vec<Type> {
        self.op.results.iter().cloned().map(Type::from_ir).collect()
    }

    /// The elements of an operand.
    pub fn operand<T: Element>(&self, index: usize) -> Result<&'a [T]> {
        let bytes = self.operand_bytes(index)?;
        elements(&self.operand_types[index], bytes)
    }

    /// The bytes of an operand of any type.
    pub fn operand_bytes(&self, index: usize) -> Result<&'a [u8]> {
        self.operands.get(index).copied().ok_or_else(|| missing("operand", index, self.operands.len()))
    }

    /// The pointer that was passed as an [`Array::opaque`](crate::Array::opaque).
    pub fn opaque<T>(&self, index: usize) -> Result<*mut T> {
        match self.operand::<u64>(index)? {
            &[address] => Ok(ptr::with_exposed_provenance_mut(address as usize)),
            _ => Err(Error::invalid_argument(format!("a {} is not one pointer", self.operand_types[index]))),
        }
    }

    /// The elements of a result.
    pub fn result<T: Element>(&mut self, index: usize) -> Result<&mut [T]> {
        let op = self.op;
        let bytes = self.result_bytes(index)?;
        check_element::<T>(&op.results[index])?;
        if bytes.is_empty() {
            return Ok(&mut []);
        }
        bytemuck::checked::try_cast_slice_mut(bytes).map_err(Error::invalid_argument)
    }

    /// The bytes of a result of any type.
    pub fn result_bytes(&mut self, index: usize) -> Result<&mut [u8]> {
        let count = self.results.len();
        self.results.get_mut(index).map(|bytes| &mut **bytes).ok_or_else(|| missing("result", index, count))
    }

    /// A numeric attribute of the op: a scalar's one element, or an array's. A string's are `u8`.
    pub fn attribute<T: Element>(&self, name: &str) -> Result<&'a [T]> {
        match self.op.attributes.get(name) {
            Some(Attribute::Literal(literal)) => elements(literal.ty(), literal.bytes()),
            Some(Attribute::Bytes(bytes)) => {
                elements(&ir::TensorType::new(ir::ElementType::U8, &[bytes.len()]), bytes)
            }
            Some(Attribute::Dictionary(_)) => {
                Err(Error::invalid_argument(format!("attribute `{name}` is a dictionary")))
            }
            None => Err(Error::invalid_argument(format!("there is no attribute `{name}`"))),
        }
    }
}

impl fmt::Debug for CustomCall<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?} -> {:?}", self.target(), self.operand_types(), self.result_types())
    }
}

fn missing(noun: &str, index: usize, count: usize) -> Error {
    Error::invalid_argument(format!("there is no {noun} {index}: the call has {count}"))
}
