//! Splits every complex tensor into two real ones.
//!
//! Nested functions take and return the parts. Only where the host sees a value, at the entry function's
//! boundary and at host calls, and where a routine factorises it, are they interleaved and bitcast.

mod arithmetic;
mod functions;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use wootz_ir::{
    BinaryOp, Builder, Computation, ElementType, Error, Literal, Op, Result, Tensor, TensorType, UnaryOp,
};

use crate::search::any_node;
pub use arithmetic::Complex;

pub fn run(function: &Computation) -> Result<Computation> {
    let has_work = any_node(function, |function, node| {
        matches!(node.op, Op::Unary(UnaryOp::Real | UnaryOp::Imag))
            || node.operands.iter().chain(&node.results).any(|&x| function.ty(x).element.is_complex())
    });
    if !has_work {
        return Ok(function.clone());
    }
    Splitter::default().function(function, Signature::Kept)
}

/// What a value has become.
#[derive(Clone, Copy)]
enum Split<'b> {
    Real(Tensor<'b>),
    Complex(Complex<'b>),
}

impl<'b> Split<'b> {
    /// Takes the parts of a value of type `ty` from `part`, the real one first.
    fn gather(ty: &TensorType, mut part: impl FnMut(TensorType) -> Tensor<'b>) -> Self {
        let mut next = || part(ty.with_element(ty.element.real()));
        if ty.element.is_complex() { Self::Complex(Complex::new(next(), next())) } else { Self::Real(next()) }
    }

    fn parts(self) -> Vec<Tensor<'b>> {
        match self {
            Self::Real(x) => vec![x],
            Self::Complex(z) => vec![z.re, z.im],
        }
    }

    /// The real part, or the whole of a real value.
    fn re(self) -> Tensor<'b> {
        match self {
            Self::Real(re) | Self::Complex(Complex { re, .. }) => re,
        }
    }

    /// The imaginary part, or the whole of a real value, such as the indices of a gather.
    fn im_or_whole(self) -> Tensor<'b> {
        match self {
            Self::Real(im) | Self::Complex(Complex { im, .. }) => im,
        }
    }

    fn as_complex(self) -> Complex<'b> {
        match self {
            Self::Real(x) => Complex::real(x),
            Self::Complex(z) => z,
        }
    }

    fn convert(self, element: ElementType) -> Self {
        match self {
            _ if !element.is_complex() => Self::Real(self.re().convert(element)),
            Self::Real(x) => Self::Complex(Complex::real(x.convert(element.real()))),
            Self::Complex(z) => Self::Complex(z.convert(element.real())),
        }
    }

    /// One real tensor with the value's bytes.
    fn interleaved(self) -> Tensor<'b> {
        let Self::Complex(z) = self else { return self.re() };
        Tensor::stack(&[z.re, z.im], z.re.rank())
    }

    /// The value of type `ty` that has the bytes of the real tensor `x`.
    fn from_bytes_of(x: Tensor<'b>, ty: &TensorType) -> Self {
        let element = ty.element.real();
        let mut dims = ty.dims.clone();
        dims.extend(ty.element.is_complex().then_some(2));
        let joined = (element.bits() / x.element().bits().max(1)) as usize;
        let x = if joined > 1 { x.reshape(&[&dims[..], &[joined]].concat()) } else { x };
        let x = x.bitcast(element).reshape(&dims);
        if !ty.element.is_complex() {
            return Self::Real(x);
        }
        Self::Complex(Complex::new(x.at(ty.rank(), 0), x.at(ty.rank(), 1)))
    }

    fn from_host(x: Tensor<'b>) -> Self {
        Self::from_bytes_of(x.bitcast(x.element().real()), &x.ty())
    }

    fn for_host(self) -> Tensor<'b> {
        match (self, self.re().element().complex()) {
            (Self::Complex(_), Some(element)) => self.interleaved().bitcast(element),
            _ => self.re(),
        }
    }
}

/// How a function's complex parameters and results are passed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Signature {
    Kept,
    /// The real part, then the imaginary part.
    Parts,
    /// As a comparator needs them: both real parts, then both imaginary parts.
    PairedParts,
}

#[derive(Default)]
struct Splitter {
    done: FxHashMap<(Computation, Signature), Computation>,
}

impl Splitter {
    fn function(&mut self, old: &Computation, signature: Signature) -> Result<Computation> {
        if let Some(new) = self.done.get(&(old.clone(), signature)) {
            return Ok(new.clone());
        }
        let builder = Builder::new(old.name());
        let arguments = parameters(&builder, &old.types(old.parameters()), signature);
        let results = old.replay(arguments, |node, operands| {
            builder.set_location(node.location.clone());
            let results = self.node(&builder, &node.op, operands, &old.types(&node.results));
            let results = results.map_err(|error| error.at(&node.location))?;
            builder.status().map(|()| results)
        })?;
        let results: Vec<_> = (results.into_iter())
            .flat_map(|x| if signature == Signature::Kept { vec![x.for_host()] } else { x.parts() })
            .map(Tensor::value)
            .collect();
        let new = builder.finish(&results)?;
        self.done.insert((old.clone(), signature), new.clone());
        Ok(new)
    }

    fn node<'b>(
        &mut self,
        builder: &'b Builder,
        op: &Op,
        operands: &[Split<'b>],
        types: &[TensorType],
    ) -> Result<Vec<Split<'b>>> {
        let is_complex = operands.iter().any(|x| matches!(x, Split::Complex(_)))
            || types.iter().any(|ty| ty.element.is_complex());
        let z = |index: usize| operands[index].as_complex();
        let each_part = |op: &Op| {
            let apply = |part: fn(Split<'b>) -> Tensor<'b>| {
                builder.apply(op.clone(), &operands.iter().copied().map(part).collect::<Vec<_>>())
            };
            Split::Complex(Complex::new(apply(Split::re), apply(Split::im_or_whole)))
        };
        let result = match op {
            Op::Unary(UnaryOp::Real) => Split::Real(operands[0].re()),
            Op::Unary(UnaryOp::Imag) => Split::Real(z(0).im),
            _ if !is_complex => return self.with_all_parts(builder, op, operands, types),

            Op::Constant(literal) => Split::Complex(constant(builder, literal)?),
            Op::Iota { ty, axis } => {
                Split::Complex(Complex::real(builder.iota(ty.element.real(), &ty.dims, *axis)))
            }
            Op::Unary(UnaryOp::Abs) => Split::Real(z(0).abs()),
            Op::Unary(op) => Split::Complex(functions::unary(*op, z(0))?),
            Op::Binary(BinaryOp::Complex) => Split::Complex(Complex::new(operands[0].re(), operands[1].re())),
            Op::Binary(op) => Split::Complex(functions::binary(*op, z(0), z(1))?),
            Op::Fma => Split::Complex(z(0) * z(1) + z(2)),
            Op::Compare { direction, total_order } => {
                Split::Real(z(0).compare(*direction, *total_order, z(1)))
            }
            Op::Convert(element) => operands[0].convert(*element),
            Op::Bitcast(_) => Split::from_bytes_of(operands[0].interleaved(), &types[0]),

            _ if op.is_view() => each_part(op),
            Op::Select
            | Op::Pad(_)
            | Op::Concatenate { .. }
            | Op::DynamicSlice { .. }
            | Op::DynamicUpdateSlice
            | Op::Gather { .. } => each_part(op),

            Op::Dot { .. } | Op::Convolution(_) => contraction(op, operands, types[0].element),

            Op::Scatter { combiner, .. }
            | Op::Reduce { combiner, .. }
            | Op::ReduceWindow { combiner, .. }
            | Op::Scan { combiner, .. } => match combiner_of_one_part(combiner)? {
                Some(combiner) => each_part(&op.map_computations(|_| Ok::<_, Error>(combiner.clone()))?),
                None => return self.with_all_parts(builder, op, operands, types),
            },
            Op::Sort { .. } | Op::While { .. } | Op::Case { .. } | Op::Call(_) | Op::Barrier => {
                return self.with_all_parts(builder, op, operands, types);
            }

            _ if op.is_host_call() || op.is_linear_algebra() => {
                let operands: Vec<_> = operands.iter().map(|x| x.for_host()).collect();
                let results = builder.apply_many(op.clone(), &operands)?;
                return Ok(results.into_iter().map(Split::from_host).collect());
            }
            _ => return Err(Error::new(format!("{op:?} must be expanded before complex numbers are split"))),
        };
        Ok(vec![result])
    }

    /// Applies an op that takes any number of operands to all of their parts.
    fn with_all_parts<'b>(
        &mut self,
        builder: &'b Builder,
        op: &Op,
        operands: &[Split<'b>],
        types: &[TensorType],
    ) -> Result<Vec<Split<'b>>> {
        let signature = if matches!(op, Op::Sort { .. }) { Signature::PairedParts } else { Signature::Parts };
        let op = op.map_computations(|nested| self.function(nested, signature))?;
        let operands: Vec<_> = operands.iter().flat_map(|x| x.parts()).collect();
        let mut parts = builder.apply_many(op, &operands)?.into_iter();
        let mut next = |_| parts.next().unwrap_or_else(|| builder.fail(Error::new("a result lost a part")));
        Ok(types.iter().map(|ty| Split::gather(ty, &mut next)).collect())
    }
}

fn parameters<'b>(builder: &'b Builder, types: &[TensorType], signature: Signature) -> Vec<Split<'b>> {
    let parts = |ty| Split::gather(ty, |part| builder.parameter(part));
    match signature {
        Signature::Kept => types.iter().map(|ty| Split::from_host(builder.parameter(ty.clone()))).collect(),
        Signature::Parts => types.iter().map(parts).collect(),
        Signature::PairedParts => (types.iter().step_by(2))
            .flat_map(|ty| match (parts(ty), parts(ty)) {
                (Split::Complex(reals), Split::Complex(imaginaries)) => [
                    Split::Complex(Complex::new(reals.re, imaginaries.re)),
                    Split::Complex(Complex::new(reals.im, imaginaries.im)),
                ],
                (first, second) => [first, second],
            })
            .collect(),
    }
}

fn constant<'b>(builder: &'b Builder, literal: &Literal) -> Result<Complex<'b>> {
    let ty = literal.ty().with_element(literal.ty().element.real());
    let size = ty.element.bytes();
    let part = |index: usize| {
        Literal::build(ty.clone(), |bytes| {
            let sources = literal.bytes().chunks_exact(size).skip(index).step_by(2);
            bytes
                .chunks_exact_mut(size)
                .zip(sources)
                .for_each(|(target, source)| target.copy_from_slice(source));
        })
    };
    Ok(Complex::new(builder.constant(part(0)?), builder.constant(part(1)?)))
}

/// A dot or a convolution, as four real ones.
fn contraction<'b>(op: &Op, operands: &[Split<'b>], element: ElementType) -> Split<'b> {
    let mut op = op.clone();
    match &mut op {
        Op::Dot { result, .. } => *result = element.real(),
        Op::Convolution(convolution) => convolution.result = element.real(),
        _ => {}
    }
    let product = |a: Tensor<'b>, b| a.builder().apply(op.clone(), &[a, b]);
    match (operands[0].convert(element), operands[1].convert(element)) {
        (Split::Complex(a), Split::Complex(b)) => Split::Complex(Complex::new(
            product(a.re, b.re) - product(a.im, b.im),
            product(a.re, b.im) + product(a.im, b.re),
        )),
        (a, b) => Split::Real(product(a.re(), b.re())),
    }
}

/// The combiner for either part, if `combiner` keeps the parts of its one complex value apart, as a sum or
/// an overwrite does. Two plain ops run faster than one with two results.
fn combiner_of_one_part(combiner: &Computation) -> Result<Option<Computation>> {
    let &[result] = combiner.results() else { return Ok(None) };
    let is_linear = |op: &Op| matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Subtract));
    if !combiner.nodes().iter().all(|node| is_linear(&node.op)) {
        return Ok(None);
    }
    let parts = vec![TensorType::scalar(combiner.ty(result).element.real()); 2];
    let of_part = Builder::try_function(combiner.name(), &parts, |builder, x| {
        combiner.replay(x.iter().copied(), |node, operands| builder.apply_many(node.op.clone(), operands))
    });
    of_part.map(Some)
}
