//! Batch normalisation, by the specification's formulas.

use wootz_ir::{Dims, ElementType, Tensor};

use super::site::{Outputs, Site};
use crate::Result;

/// Moves values between an operand's shape and its feature axis.
struct Features {
    dims: Dims,
    axis: usize,
    element: ElementType,
    epsilon: f64,
}

impl Features {
    /// Checks that each of `vectors` has a value for each feature of `x`.
    fn new(site: &Site, x: Tensor, vectors: &[Tensor]) -> Result<Self> {
        let (ty, axis) = (x.ty(), site.get::<usize>("feature_index")?);
        ensure!(ty.element.is_float(), "the operand must have floating-point elements, but is a {ty}");
        let count = ty.dims.get(axis).ok_or_else(|| invalid!("a {ty} has no feature axis {axis}"))?;
        let expected = ty.with_dims(&[*count]);
        for vector in vectors {
            ensure!(
                vector.ty() == expected,
                "expected a {expected}, one for each feature, found a {}",
                vector.ty()
            );
        }
        Ok(Self { dims: ty.dims, axis, element: ty.element, epsilon: site.get("epsilon")? })
    }

    /// Narrow floats are widened, since they could hold neither a batch's size nor its sums.
    fn widen<'b, const N: usize>(&self, operands: [Tensor<'b>; N]) -> [Tensor<'b>; N] {
        operands.map(|x| if self.element.bits() < 32 { x.convert(ElementType::F32) } else { x })
    }

    fn finish<'b>(&self, results: &[Tensor<'b>]) -> Outputs<'b> {
        Ok(results.iter().map(|x| x.convert(self.element)).collect())
    }

    fn spread<'b>(&self, vector: Tensor<'b>) -> Tensor<'b> {
        vector.broadcast(&self.dims, &[self.axis])
    }

    fn batch_axes(&self) -> Dims {
        (0..self.dims.len()).filter(|&axis| axis != self.axis).collect()
    }

    fn batch_size(&self) -> f64 {
        self.batch_axes().iter().map(|&axis| self.dims[axis] as f64).product()
    }

    fn sum<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        x.sum(&self.batch_axes())
    }

    fn normalize<'b>(&self, centred: Tensor<'b>, variance: Tensor<'b>) -> Tensor<'b> {
        centred / self.spread((variance + self.epsilon).sqrt())
    }
}

pub(super) fn inference<'b>(site: &Site<'b>) -> Outputs<'b> {
    let operands @ [x, ..]: [_; 5] = site.operands()?;
    let features = Features::new(site, x, &operands[1..])?;
    let [x, scale, offset, mean, variance] = features.widen(operands);
    let normal = features.normalize(x - features.spread(mean), variance);
    features.finish(&[features.spread(scale) * normal + features.spread(offset)])
}

pub(super) fn training<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x, scale, offset] = site.operands()?;
    let features = Features::new(site, x, &[scale, offset])?;
    let [x, scale, offset] = features.widen([x, scale, offset]);
    let mean = features.sum(x) / features.batch_size();
    let centred = x - features.spread(mean);
    let variance = features.sum(centred * centred) / features.batch_size();
    let output = features.spread(scale) * features.normalize(centred, variance) + features.spread(offset);
    features.finish(&[output, mean, variance])
}

pub(super) fn gradient<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x, scale, mean, variance, gradient] = site.operands()?;
    let features = Features::new(site, x, &[scale, mean, variance])?;
    ensure!(gradient.ty() == x.ty(), "the gradient must be a {}, but is a {}", x.ty(), gradient.ty());
    let [x, scale, mean, variance, gradient] = features.widen([x, scale, mean, variance, gradient]);
    let normal = features.normalize(x - features.spread(mean), variance);
    let (by_scale, by_offset) = (features.sum(gradient * normal), features.sum(gradient));
    let through_statistics =
        (features.spread(by_offset) + normal * features.spread(by_scale)) / features.batch_size();
    let by_operand =
        features.spread(scale / (variance + features.epsilon).sqrt()) * (gradient - through_statistics);
    features.finish(&[by_operand, by_scale, by_offset])
}
