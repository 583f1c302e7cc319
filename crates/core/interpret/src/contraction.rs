//! Dot products and convolutions.

use std::num::Wrapping;

use num_complex::Complex64;
use wootz_ir::{Convolution, DotAxes, ElementKind, ElementType, Literal, Result, TensorType};

use crate::index::{View, count, indices, other_axes, pick};
use crate::number::Ring;
use crate::scalar::Scalar;
use crate::storage::{array, filled, generate};

pub fn dot(lhs: &Literal, rhs: &Literal, axes: &DotAxes, ty: &TensorType) -> Result<Literal> {
    match ty.element.kind() {
        ElementKind::Float => dot_in::<f64>(lhs, rhs, axes, ty),
        ElementKind::Complex => dot_in::<Complex64>(lhs, rhs, axes, ty),
        _ => dot_in::<Wrapping<u64>>(lhs, rhs, axes, ty),
    }
}

pub fn convolve(input: &Literal, kernel: &Literal, op: &Convolution, ty: &TensorType) -> Result<Literal> {
    match ty.element.kind() {
        ElementKind::Float => convolve_in::<f64>(input, kernel, op, ty),
        ElementKind::Complex => convolve_in::<Complex64>(input, kernel, op, ty),
        _ => convolve_in::<Wrapping<u64>>(input, kernel, op, ty),
    }
}

/// The operand converted to `element`, with its axes in the given order.
fn arrange<T: Ring>(operand: &Literal, order: &[&[usize]], element: ElementType) -> Result<Vec<T>> {
    let view = View::whole(&operand.ty().dims).along(&order.concat());
    array(operand.ty().count(), view.positions().map(|at| T::widen(Scalar::at(operand, at).convert(element))))
}

fn inner_product<T: Ring>(a: &[T], b: &[T]) -> T {
    a.iter().zip(b).fold(T::default(), |sum, (&a, &b)| sum + a * b)
}

fn dot_in<T: Ring>(lhs: &Literal, rhs: &Literal, axes: &DotAxes, ty: &TensorType) -> Result<Literal> {
    let vectors = |side: &Literal, batch: &[usize], contracted: &[usize]| -> Result<(Vec<T>, usize)> {
        let free = other_axes(side.ty().rank(), &[batch, contracted]);
        Ok((arrange(side, &[batch, &free, contracted], ty.element)?, count(&pick(&side.ty().dims, &free))))
    };
    let depth = count(&pick(&lhs.ty().dims, &axes.lhs_contracted));
    let (lhs, rows) = vectors(lhs, &axes.lhs_batch, &axes.lhs_contracted)?;
    let (rhs, columns) = vectors(rhs, &axes.rhs_batch, &axes.rhs_contracted)?;
    generate(ty, |position| {
        let row = position / columns;
        let column = row / rows * columns + position % columns;
        Ok(inner_product(&lhs[row * depth..][..depth], &rhs[column * depth..][..depth]).narrow(ty.element))
    })
}

fn convolve_in<T: Ring>(
    input: &Literal,
    kernel: &Literal,
    op: &Convolution,
    ty: &TensorType,
) -> Result<Literal> {
    let output = View::whole(&ty.dims);
    let places = output.along(&op.output.spatial);
    let (batches, outputs) = (ty.dims[op.output.batch], ty.dims[op.output.feature]);
    let groups = op.feature_groups * op.batch_groups;
    let (features, group_features) = (input.ty().dims[op.input.feature], kernel.ty().dims[op.kernel.feature]);
    let image = View::whole(&pick(&input.ty().dims, &op.input.spatial));
    let depth = kernel.ty().count() / outputs;
    if depth == 0 {
        return generate(ty, |_| Ok(T::default().narrow(ty.element)));
    }

    let pixels: Vec<T> =
        arrange(input, &[&[op.input.batch], &op.input.spatial, &[op.input.feature]], ty.element)?;
    let filters: Vec<T> =
        arrange(kernel, &[&[op.kernel.batch], &op.kernel.spatial, &[op.kernel.feature]], ty.element)?;
    let mut patch = filled(depth, T::default())?;
    Literal::build(ty.clone(), |bytes| {
        for (batch, group) in (0..batches).flat_map(|batch| (0..groups).map(move |group| (batch, group))) {
            let first_pixel = (group % op.batch_groups * batches + batch) * count(&image.dims);
            let first_feature = group % op.feature_groups * group_features;
            for place in indices(&places.dims) {
                for (tap, pixel) in patch.chunks_mut(group_features).zip(image.window(&op.window, &place)) {
                    match pixel.map(|pixel| (first_pixel + pixel) * features + first_feature) {
                        Some(start) => tap.copy_from_slice(&pixels[start..][..group_features]),
                        None => tap.fill(T::default()),
                    }
                }
                let start = places.position(&place) + batch * output.strides[op.output.batch];
                for feature in group * (outputs / groups)..(group + 1) * (outputs / groups) {
                    let sum = inner_product(&patch, &filters[feature * depth..][..depth]);
                    sum.narrow(ty.element).store(bytes, start + feature * output.strides[op.output.feature]);
                }
            }
        }
    })
}
