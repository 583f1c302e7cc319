//! Looks through a function and those nested in it, each once.

use rustc_hash::FxHashSet;
use wootz_ir::{Computation, Function, Node};

/// The first answer that `visit` gives for a node.
pub fn find_node<T>(
    function: &Computation,
    mut visit: impl FnMut(&Function, &Node) -> Option<T>,
) -> Option<T> {
    let (mut pending, mut seen) = (vec![function], FxHashSet::default());
    while let Some(function) = pending.pop() {
        for node in function.nodes() {
            if let Some(found) = visit(function, node) {
                return Some(found);
            }
            pending.extend(node.op.computations().into_iter().filter(|&nested| seen.insert(nested)));
        }
    }
    None
}

/// Whether `test` holds for some node. A pass asks this to learn that it has nothing to do.
pub fn any_node(function: &Computation, mut test: impl FnMut(&Function, &Node) -> bool) -> bool {
    find_node(function, |function, node| test(function, node).then_some(())).is_some()
}
