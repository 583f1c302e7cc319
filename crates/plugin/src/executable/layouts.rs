//! Parameters and results in the layouts that a program asks for, each as its `mhlo.layout_mode`.

use std::sync::Arc;

use wootz_ir::{Builder, Computation, Op, TensorType};
use wootz_pjrt::c;

use crate::error::{Error, Result};
use crate::layout;
use crate::shape::Shape;

/// Where the choice is ours, a result that is a transpose is left as its operand lies, which moves nothing.
pub fn choose_for_results(computation: &Computation, modes: &mut [String]) {
    for (&result, mode) in computation.results().iter().zip(modes).filter(|(_, mode)| *mode == "auto") {
        if let Some(Op::Transpose { permutation }) = computation.producer(result).map(|node| &node.op) {
            let axes = Vec::from_iter(inverse(permutation).iter().rev().map(usize::to_string));
            *mode = format!("{{{}}}", axes.join(","));
        }
    }
}

fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut axes = Vec::from_iter(0..permutation.len());
    axes.sort_by_key(|&axis| permutation[axis]);
    axes
}

fn shapes(types: Vec<TensorType>, layouts: &[String]) -> Result<Vec<Shape>> {
    if types.len() != layouts.len() {
        return Err(Error::new(c::Error_Code::INTERNAL, "partitioning changed the program's signature"));
    }
    types.into_iter().zip(layouts).map(|(ty, mode)| layout::from_mode(ty, mode)).collect()
}

/// The shapes of the values whose memory holds arrays of the `stored` types.
pub fn stored_shapes(stored: &[Arc<TensorType>], layouts: &[String]) -> Result<Vec<Shape>> {
    let shape = |(stored, mode): (&Arc<TensorType>, &String)| match layout::from_mode(
        TensorType::clone(stored),
        mode,
    )? {
        // Types that are shared are compared by address.
        ordered if ordered.is_row_major() => Ok(Shape::row_major(stored.clone())),
        ordered => {
            let mut ty = ordered.tensor_type().clone();
            ordered
                .order()
                .into_iter()
                .zip(&ordered.tensor_type().dims)
                .for_each(|(axis, &size)| ty.dims[axis] = size);
            layout::from_mode(ty, mode)
        }
    };
    stored.iter().zip(layouts).map(shape).collect()
}

/// The function that takes and gives what memory holds, where that is a transpose.
pub fn with_layouts(computation: Computation, [parameters, results]: [&[String]; 2]) -> Result<Computation> {
    let parameters = shapes(computation.types(computation.parameters()), parameters)?;
    let results = shapes(computation.types(computation.results()), results)?;
    if parameters.iter().chain(&results).all(Shape::is_row_major) {
        return Ok(computation);
    }
    let builder = Builder::new(computation.name());
    let load = |shape: &Shape| {
        let stored = builder.parameter(shape.stored_type());
        if shape.is_row_major() { stored } else { stored.transpose(&inverse(&shape.order())) }.value()
    };
    let arguments = Vec::from_iter(parameters.iter().map(load));
    let returned = builder.inline(&computation, &arguments).map_err(Error::invalid)?;
    let store = |(value, shape): (_, &Shape)| {
        if shape.is_row_major() { value } else { builder.tensor(value).transpose(&shape.order()).value() }
    };
    let stored = Vec::from_iter(returned.into_iter().zip(&results).map(store));
    builder.finish(&stored).map_err(Error::invalid)
}
