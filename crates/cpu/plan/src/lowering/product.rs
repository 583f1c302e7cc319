//! Hands a sum of products to the product routine: as strides, as narrow numbers, and with the operands that it is to
//! compute for itself.

use wootz_ir::{Dims, ElementType, Value};
use wootz_routines::Routine;
use wootz_routines::product::{Axis, Contraction, pitches};
use wootz_vir::{Dot, Scalar};

use super::strided::Split;
use super::{Lowered, RoutineCall, Strided, Terms, narrow};

/// Windows larger than this many times what the caches hold would mostly be filled with what no block reads.
const MOST_WORKSPACE: usize = 4;

pub(crate) struct Product {
    pub contraction: Contraction,
    pub computed: [Option<Computed>; 2],
}

/// An operand that is a formula, of which the routine evaluates one window at a time.
pub(crate) struct Computed {
    pub value: Value,
    /// Its axes, in the order in which a window has them.
    pub order: Dims,
    /// The axis along which several elements make one word, and what they are.
    pub words: Option<(usize, Dot)>,
    /// What the formula is to start from.
    pub sources: Vec<Value>,
}

impl Computed {
    /// The extents of the axes in their `order`, in words if it has them.
    pub fn dims(&self, lowered: &Lowered) -> Vec<usize> {
        let dims = &lowered.function.ty(self.value).dims;
        let terms = |axis| self.words.filter(|words| words.0 == axis).map_or(1, |(_, dot)| dot.terms());
        self.order.iter().map(|&axis| dims[axis].div_ceil(terms(axis))).collect()
    }
}

/// One way to hand the operands over.
#[derive(Clone, Copy)]
struct Way {
    /// The axis of the terms along which the operands are in words.
    words: Option<(usize, Dot)>,
    /// Whether the routine takes over any work that would otherwise be a pass over a whole operand.
    is_eager: bool,
}

impl Lowered<'_> {
    /// `None` if a plain nest is as quick.
    pub(super) fn product(&self, terms: &Terms, result: &Strided) -> Option<RoutineCall> {
        let scalar = match self.function.ty(result.base).element {
            _ if !terms.initial.is_empty() => return None,
            ElementType::F32 => Scalar::F32,
            ElementType::F64 => Scalar::F64,
            ElementType::I32 | ElementType::U32 => Scalar::I32,
            _ => return None,
        };
        let dot =
            narrow::dot(self.function, [0, 1].map(|side| terms.inputs[side].value), self.setting.machine);
        let in_words = terms
            .longest_plain_sum(self.function)
            .zip(dot)
            .map(|words| Way { words: Some(words), is_eager: true });
        let plain = [true, false].map(|is_eager| Way { words: None, is_eager });
        in_words.into_iter().chain(plain).find_map(|way| self.product_by(way, scalar, terms, result))
    }

    fn product_by(&self, way: Way, scalar: Scalar, terms: &Terms, result: &Strided) -> Option<RoutineCall> {
        let (function, machine) = (self.function, self.setting.machine);
        let least_split = if way.is_eager { machine.vector_bytes / scalar.bytes() } else { usize::MAX };
        let values = [0, 1].map(|side| terms.inputs[side].value);
        let mut operands = values
            .map(|value| Strided::of(function, value, least_split, |view| self.is_written_transposed(view)));
        let in_memory = axes(terms, &operands, result, None).map(|axes| Contraction::new(scalar, axes));
        let is_symmetric = (operands[0].base, operands[0].offset) == (operands[1].base, operands[1].offset)
            && in_memory.is_some_and(|contraction| contraction.reads_sides_alike());

        let computed = [0, 1].map(|side| {
            let words = way.words.and_then(|(along, dot)| Some((terms.inputs[side].axis_along(along)?, dot)));
            let (sources, pays) = self.narrow_sources(operands[side].base);
            (way.is_eager && pays || words.is_some()).then(|| Computed {
                value: values[side],
                order: self.memory_order(values[side]),
                words,
                sources,
            })
        });
        let dims = computed.each_ref().map(|computed| computed.as_ref().map(|computed| computed.dims(self)));
        for ((operand, computed), dims) in operands.iter_mut().zip(&computed).zip(&dims) {
            if let Some((computed, dims)) = computed.as_ref().zip(dims.as_ref()) {
                *operand = Strided::whole(function, computed.value);
                computed
                    .order
                    .iter()
                    .zip(pitches(dims)?)
                    .for_each(|(&axis, pitch)| operand.strides[axis] = pitch);
            }
        }
        let contraction = Contraction {
            dot: way.words.map(|(_, dot)| dot),
            computed: dims,
            is_symmetric,
            ..Contraction::new(scalar, axes(terms, &operands, result, way.words)?)
        };
        let routine = Routine::of_contraction(&contraction, machine).filter(|routine| {
            !way.is_eager || routine.workspace_bytes <= MOST_WORKSPACE * machine.cached_bytes()
        })?;
        let product = Some(Product { contraction, computed });
        Some(RoutineCall { routine, operands: operands.into(), results: vec![result.clone()], product })
    }
}

/// `None` if the terms do not go straight along an axis that is split.
fn axes(
    terms: &Terms,
    operands: &[Strided; 2],
    result: &Strided,
    words: Option<(usize, Dot)>,
) -> Option<Vec<Axis>> {
    let (out, extents) = (terms.result_strides(result), terms.extents());
    let mut splits: [Option<(usize, Split)>; 2] = [None; 2];
    for side in 0..2 {
        if let Some(split) = operands[side].split {
            let along = terms.inputs[side].only_mover(split.axis, &extents)?;
            splits[side] = Some((along, extents[along].is_multiple_of(split.inner).then_some(split)?));
        }
    }
    let mut axes = Vec::new();
    for (along, &extent) in extents.iter().enumerate().filter(|&(_, &extent)| extent > 1) {
        let [lhs, rhs] = [0, 1].map(|side| terms.inputs[side].stride_along(along, &operands[side].strides));
        let extent =
            extent.div_ceil(words.filter(|words| words.0 == along).map_or(1, |(_, dot)| dot.terms()));
        let axis = Axis { extent, lhs, rhs, out: out.get(along).copied().unwrap_or(0) };
        let here = splits.map(|split| split.filter(|split| split.0 == along).map(|split| split.1));
        match here {
            [None, None] => axes.push(axis),
            [Some(one), Some(other)] if one.inner != other.inner => return None,
            [Some(Split { inner, .. }), _] | [_, Some(Split { inner, .. })] => {
                let outer = |split: Option<Split>, stride| {
                    split.map_or(stride * inner as isize, |split| split.stride)
                };
                let (lhs, rhs, out) = (outer(here[0], lhs), outer(here[1], rhs), outer(None, axis.out));
                axes.extend([Axis { extent: inner, ..axis }, Axis { extent: extent / inner, lhs, rhs, out }]);
            }
        }
    }
    Some(axes)
}
