//! Several programs behind one entry, so that whatever they have in common is compiled once.

use wootz_abi::{Allocation, Role};
use wootz_plan::Plan;
use wootz_vir::{Effort, FunctionId, Module, ModuleBuilder, Scalar, V};

use crate::block;
use crate::memory::pointer_at;

/// The buffer table of the joint entry: the position of a program as a `u64`, that program's own table, and scratch
/// that is empty unless the stack has to go there.
pub fn joint_allocations() -> Vec<Allocation> {
    [Role::Parameter(0), Role::Parameter(1), Role::Scratch].map(|role| Allocation { role, bytes: 0 }).into()
}

/// Like [`lower`](crate::lower), for one or more plans for the same machine.
pub fn lower_jointly(plans: &[Plan], profile: bool) -> (Module, FunctionId) {
    let module = ModuleBuilder::new(plans[0].machine);
    let entries = Vec::from_iter(plans.iter().map(|plan| block::entry(&module, plan, profile)));
    let entry = module.define("choose", Effort::Quick, &[Scalar::Ptr.into(); 2], |_, parameters| {
        let (options, table) = (parameters[0], parameters[1]);
        call_chosen(pointer_at(table, 0).load(Scalar::I64), 0, &entries, &[options, pointer_at(table, 1)])
    });
    (module.finish(), entry)
}

/// A search by halves among `entries`, which are numbered from `first`.
fn call_chosen<'b>(chosen: V<'b>, first: usize, entries: &[FunctionId], arguments: &[V<'b>]) -> Vec<V<'b>> {
    let (b, (low, high)) = (chosen.builder(), entries.split_at(entries.len() / 2));
    if low.is_empty() {
        return b.call(high[0], arguments);
    }
    let middle = first + low.len();
    b.branch(
        chosen.lt(middle as i64),
        || call_chosen(chosen, first, low, arguments),
        || call_chosen(chosen, middle, high, arguments),
    )
}
