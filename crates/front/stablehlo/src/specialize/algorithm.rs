//! The algorithm of a product: what its operands are rounded to, and what their products are summed in.

use wootz_ir::ElementType::{self, Bf16, F16, F32, F64};
use wootz_ir::{Op, Tensor};

use super::site::{Outputs, Site};
use crate::Result;
use crate::attribute::Attribute;
use crate::types::{TF32, Type};

#[derive(Clone, Copy, PartialEq)]
enum Precision {
    Element(ElementType),
    /// The range of `f32` with the digits of `f16`.
    Tf32,
}

struct Algorithm {
    operands: [Precision; 2],
    accumulation: ElementType,
    /// Whether it splits the operands into parts, and adds several products of those.
    is_split: bool,
}

/// The op that `product` makes for a result's element type, applied as the site's algorithm says.
pub(super) fn multiply<'b>(
    site: &Site<'b>,
    operands: [Tensor<'b>; 2],
    product: impl FnOnce(ElementType) -> Op,
) -> Outputs<'b> {
    let result = site.result_element()?;
    let Some(algorithm) = Algorithm::of(site, operands.map(Tensor::element))? else {
        return site.emit_on(product(result), &operands);
    };
    if let Some(element) = operands.map(Tensor::element).into_iter().chain([result]).find(|e| e.is_complex())
    {
        return Err(unsupported!("an algorithm for a product of {element} is not supported"));
    }
    let precisions = algorithm.precisions()?;
    let rounded = [0, 1].map(|side| precisions[side].round(operands[side]).convert(algorithm.accumulation));
    Ok(vec![site.emit_on(product(algorithm.accumulation), &rounded)?[0].convert(result)])
}

impl Algorithm {
    fn of(site: &Site, operands: [ElementType; 2]) -> Result<Option<Self>> {
        // A precision only permits less accuracy than the operands have, so it is checked and no more.
        let precisions: Vec<&str> = site.list("precision_config")?;
        ensure!(
            precisions.len() <= 2,
            "expected a precision for each of two operands, found {}",
            precisions.len()
        );
        for precision in &precisions {
            ensure!(matches!(*precision, "DEFAULT" | "HIGH" | "HIGHEST"), "{precision} is not a precision");
        }
        if let Some(name) = site.optional::<&str>("hlo.algorithm")?.filter(|&name| name != "unset") {
            let unknown = || unsupported!("the algorithm `{name}` is not supported for these operands");
            return Self::named(name, operands).map(Some).ok_or_else(unknown);
        }
        if site.optional::<&Attribute>("accumulation_type")?.is_none() {
            return Ok(None);
        }
        ensure!(
            precisions.iter().all(|&precision| precision == "DEFAULT"),
            "a product takes an algorithm or a precision, not both"
        );
        let precision = |name: &str| match site.get::<&Type>(name)? {
            Type::Element(element) if element.is_float() => Ok(Precision::Element(*element)),
            Type::Unsupported(what) if **what == *TF32 => Ok(Precision::Tf32),
            ty => Err(invalid!("`{name}` must be a float, but is {ty}")),
        };
        let operands = [precision("lhs_precision_type")?, precision("rhs_precision_type")?];
        let Precision::Element(accumulation) = precision("accumulation_type")? else {
            return Err(unsupported!("an algorithm that sums in tf32 is not supported"));
        };
        let mut is_split = false;
        for name in ["lhs_component_count", "rhs_component_count", "num_primitive_operations"] {
            let count: i64 = site.get(name)?;
            ensure!(count > 0, "`{name}` must be positive");
            is_split |= count > 1;
        }
        Ok(Some(Self { operands, accumulation, is_split }))
    }

    /// From HLO's name for it, such as `dot_bf16_bf16_f32_x3`.
    fn named(name: &str, given: [ElementType; 2]) -> Option<Self> {
        if matches!(name, "dot_any_f8_any_f8_f32" | "dot_any_f8_any_f8_f32_fast_accum") {
            let are_f8 = given.iter().all(|element| element.is_float() && element.bits() == 8);
            return are_f8.then(|| Self {
                operands: given.map(Precision::Element),
                accumulation: F32,
                is_split: false,
            });
        }
        let element =
            |word: &str| [F16, Bf16, F32, F64].into_iter().find(|element| element.to_string() == word);
        let precision =
            |word| if word == "tf32" { Some(Precision::Tf32) } else { element(word).map(Precision::Element) };
        let words = Vec::from_iter(name.split('_'));
        let ["dot", lhs, rhs, accumulation, ref passes @ ..] = words[..] else { return None };
        matches!(passes, [] | ["x3" | "x6" | "x9"]).then_some(Self {
            operands: [precision(lhs)?, precision(rhs)?],
            accumulation: element(accumulation)?,
            is_split: !passes.is_empty(),
        })
    }

    /// What to round each operand to.
    fn precisions(&self) -> Result<[Precision; 2]> {
        let accumulation = self.accumulation;
        if self.is_split {
            // These splits exist to come near a product of `f32`, which a CPU does outright, as under XLA.
            let stands_for_f32 =
                |precision: &Precision| matches!(precision, Precision::Element(Bf16) | Precision::Tf32);
            if accumulation != F32 || !self.operands.iter().all(stands_for_f32) {
                return Err(unsupported!(
                    "an algorithm of several products is supported only for bf16 or tf32, summed in f32"
                ));
            }
            return Ok([Precision::Element(F32); 2]);
        }
        let fits = |precision: &Precision| match *precision {
            Precision::Element(element) => element == accumulation || element.bits() < accumulation.bits(),
            Precision::Tf32 => accumulation.bits() >= 32,
        };
        if accumulation.bits() < 16 || !self.operands.iter().all(fits) {
            return Err(unsupported!(
                "an algorithm that sums in {accumulation} is not supported for operands of this precision"
            ));
        }
        Ok(self.operands)
    }
}

impl Precision {
    fn round(self, x: Tensor<'_>) -> Tensor<'_> {
        match self {
            Self::Element(element) => x.convert(element),
            Self::Tf32 => {
                let wide = if x.element() == F64 { x } else { x.convert(F32) };
                x.builder().apply(Op::ReducePrecision { exponent_bits: 8, mantissa_bits: 10 }, &[wide])
            }
        }
    }
}
