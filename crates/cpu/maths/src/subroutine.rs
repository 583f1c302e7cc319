//! Code that a module has once: shared functions and the paths for rare arguments.

use wootz_vir::{Effort, FunctionId, Scalar, V};

use crate::float::Float;

/// The function called `name` for arguments of these types.
pub fn define(
    name: &str,
    effort: Effort,
    arguments: &[V<'_>],
    body: impl for<'c> FnOnce(&[V<'c>]) -> Vec<V<'c>>,
) -> FunctionId {
    let first = arguments[0];
    let name = format!("{name}_{}x{}", first.pick("f32", "f64"), first.lanes());
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    first.builder().module().shared_with_effort(&name, effort, &types, |_, parameters| body(parameters))
}

/// `usual`, unless a lane `is_rare`. Then the subroutine `general` gives all lanes, and must give the
/// others the same bits as `usual` has.
pub fn unless_rare<'b>(
    name: &str,
    is_rare: V<'b>,
    usual: &[V<'b>],
    arguments: &[V<'b>],
    general: impl for<'c> FnOnce(&[V<'c>]) -> Vec<V<'c>>,
) -> Vec<V<'b>> {
    let b = is_rare.builder();
    b.rarely(is_rare.any(), || b.call(define(name, Effort::Quick, arguments, general), arguments), usual)
}

/// Applies `function`, which takes `F64` scalars, to one lane after another.
pub fn lane_by_lane<'b>(arguments: &[V<'b>], function: impl FnOnce(&[V<'b>]) -> V<'b>) -> V<'b> {
    let (b, ty) = (arguments[0].builder(), arguments[0].ty());
    let (step, bytes) = (ty.scalar.bytes(), ty.scalar.bytes() * ty.lanes);
    let slots: Vec<_> = arguments.iter().map(|_| b.stack_slot(bytes)).collect();
    slots.iter().zip(arguments).for_each(|(slot, &argument)| slot.store(argument));
    b.counted(b.index(0)..b.index(bytes as i64), step as i64, &[], |offset, _| {
        let lane: Vec<_> =
            slots.iter().map(|slot| slot.offset(offset).load(ty.scalar).convert(Scalar::F64)).collect();
        slots[0].offset(offset).store(function(&lane).convert(ty.scalar));
        Vec::new()
    });
    slots[0].load(ty)
}
