//! Types.

use wootz_ir::{Dims, ElementType, TensorType};

use super::Parser;
use crate::Result;
use crate::types::{Type, UNKNOWN};

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        self.nested(|parser| match parser.peek() {
            Some(b'(') => {
                let (inputs, results) = parser.function_type()?;
                Ok(Type::Function { inputs: inputs.into(), results: results.into() })
            }
            Some(b'!') => parser.dialect_type(),
            _ => parser.builtin_type(),
        })
    }

    pub(super) fn function_type(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        let inputs = self.list("(", ")", Self::ty)?;
        self.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    pub(super) fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.at("(") { self.list("(", ")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    fn builtin_type(&mut self) -> Result<Type> {
        let start = self.offset;
        Ok(match self.word("a type")? {
            "tensor" => self.tensor_type()?,
            "f32" => Type::Element(ElementType::F32),
            "index" => Type::Element(ElementType::I64),
            "tuple" => Type::Tuple(self.list("<", ">", Self::ty)?.into()),
            "complex" => {
                self.expect("<")?;
                let part = self.ty()?;
                self.expect(">")?;
                Type::complex(part)
            }
            name @ ("memref" | "vector") => {
                self.skip_group()?;
                Type::unsupported(format!("{name} types"))
            }
            name => match ElementType::ALL.iter().find(|element| element.name() == name) {
                Some(&element) => Type::Element(element),
                None if is_other_number_type(name) => Type::unsupported(format!("elements of type {name}")),
                None => return Err(invalid!("`{name}` is not a type").at(start)),
            },
        })
    }

    fn tensor_type(&mut self) -> Result<Type> {
        self.expect("<")?;
        let is_ranked = !self.at("*x");
        if !is_ranked {
            self.advance(2);
        }
        let mut dims = Dims::new();
        while let Some(next @ (b'?' | b'0'..=b'9')) = self.peek().filter(|_| is_ranked) {
            let start = self.offset;
            let text = self.advance(self.run_length(0, |byte| byte.is_ascii_digit()).max(1));
            let size = if next == b'?' { Ok(UNKNOWN) } else { text.parse::<i64>().map(|size| size as usize) };
            dims.push(size.map_err(|_| invalid!("the size {text} is too large").at(start))?);
            if !self.at("x") {
                return Err(self.expected("`x`"));
            }
            self.advance(1);
        }
        let mut ty = Type::tensor(self.ty()?, is_ranked.then_some(&dims))?;
        if self.eat(",") {
            let start = self.offset;
            ty = ty.encoded(&self.attribute()?).map_err(|error| error.at(start))?;
        }
        self.expect(">")?;
        Ok(ty)
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let start = self.offset;
        let name = self.sigil_name(b'!')?;
        if self.at("<") {
            self.skip_group()?;
        }
        match name.split_once('.') {
            None => self
                .type_aliases
                .get(name)
                .cloned()
                .ok_or_else(|| invalid!("!{name} is not defined").at(start)),
            Some(("stablehlo", "token")) => Ok(Type::Tensor(TensorType::token())),
            Some(("stablehlo", "future")) => Ok(Type::unsupported("futures")),
            Some(("stablehlo", _)) => Err(invalid!("`!{name}` is not a type").at(start)),
            Some(("quant", _)) => Ok(Type::unsupported("quantised types")),
            Some(_) => Ok(Type::unsupported(format!("values of type !{name}"))),
        }
    }
}

/// Whether MLIR has a number type of this name.
pub(super) fn is_other_number_type(name: &str) -> bool {
    let width = ["i", "si", "ui", "f", "tf"].iter().find_map(|prefix| name.strip_prefix(prefix));
    width.is_some_and(|width| width.parse::<u32>().is_ok())
}
