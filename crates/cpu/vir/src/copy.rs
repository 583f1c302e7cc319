//! The routine behind `Op::Copy`, so that generated code needs no C library.

use crate::{Body, Builder, Function, Instruction, Machine, ModuleBuilder, Op, Scalar, V, Value};

/// The size of a copy that is short and known, and so is made in place.
pub(crate) fn inline_size(function: &Function, bytes: Value) -> Option<u64> {
    function.values[bytes.0 as usize].constant.as_ref().map(|bits| bits[0]).filter(|&bytes| bytes <= 256)
}

pub fn calls_routine(function: &Function, op: &Op, operands: &[Value]) -> bool {
    *op == Op::Copy && inline_size(function, operands[2]).is_none()
}

/// Whether anything in this body of the function calls the routine.
pub(crate) fn is_in(function: &Function, body: &Body) -> bool {
    body.instructions.iter().any(|Instruction { op, operands, .. }| {
        calls_routine(function, op, operands) || op.bodies().any(|inner| is_in(function, inner))
    })
}

/// Writes out a copy of a known size. The last piece may overlap the one before it.
pub fn in_place<'b>(target: V<'b>, source: V<'b>, bytes: usize) {
    let width = target.builder().machine().vector_bytes.min(1 << bytes.max(1).ilog2());
    for offset in (0..bytes).step_by(width).map(|offset| offset.min(bytes - width) as i64) {
        target.offset(offset).store(source.offset(offset).load(Scalar::I8.lanes(width)));
    }
}

/// A function of the target, the source and a count of bytes.
pub fn routine(machine: Machine) -> Function {
    let module = ModuleBuilder::new(machine);
    module.shared("copy", &[Scalar::Ptr, Scalar::Ptr, Scalar::I64].map(Into::into), |b, arguments| {
        copy_in_pieces(b, arguments, &[2 * machine.vector_bytes, 8, 1]);
        Vec::new()
    });
    module.finish().functions.remove(0).1
}

/// Uses the first of `widths` that fits. The last piece may overlap the one before it.
fn copy_in_pieces<'b>(b: &'b Builder<'b>, arguments: &[V<'b>], widths: &[usize]) {
    let (&[target, source, bytes], Some((&width, narrower))) = (arguments, widths.split_first()) else {
        return;
    };
    let piece = if width < 8 { Scalar::I8.lanes(width) } else { Scalar::I64.lanes(width / 8) };
    let with_this_width = || {
        let last = bytes - width as i64;
        b.counted(b.index(0)..bytes, width as i64, &[], |position, _| {
            let position = position.min(last);
            target.offset(position).store(source.offset(position).load(piece));
            Vec::new()
        })
    };
    b.branch(bytes.ge(width as i64), with_this_width, || {
        copy_in_pieces(b, arguments, narrower);
        Vec::new()
    });
}
