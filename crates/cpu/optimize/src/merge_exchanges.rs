//! Makes one exchange of several that do not depend on each other, so that devices meet less often.
//!
//! An exchange is put off, along with all that needs its results, for as long as other work can be done.
//! Those that have gathered by then become one:
//!
//! ```text
//! a = exchange(x)         y = f(x)
//! b = g(a)                a, c = exchange(x, y)
//! y = f(x)           →    b = g(a)
//! c = exchange(y)
//! ```

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use wootz_ir::{Builder, Computation, Node, Op, Result, Values};

use crate::copy::{Copies, declare};
use crate::search::any_node;

/// The results of a merged exchange are all in memory at once, so they are kept within this.
const MERGED_BYTES: usize = 16 << 20;

pub fn run(function: &Computation) -> Result<Computation> {
    if !any_node(function, |_, node| matches!(node.op, Op::Exchange(_))) {
        return Ok(function.clone());
    }
    merge(function, &mut FxHashMap::default())
}

fn merge(function: &Computation, done: &mut FxHashMap<Computation, Computation>) -> Result<Computation> {
    if !function.has_effects() {
        return Ok(function.clone());
    } else if let Some(merged) = done.get(function) {
        return Ok(merged.clone());
    }
    let builder = Builder::new(function.name());
    let mut copies =
        Copies::with_arguments(function, &declare(&builder, &function.types(function.parameters())));
    let mut is_awaited = vec![false; function.value_count()];
    let mut queue = VecDeque::from_iter(function.nodes());
    while !queue.is_empty() {
        let (mut exchanges, mut put_off, mut bytes) = (Vec::new(), Vec::new(), 0usize);
        while let Some(&node) = queue.front().filter(|_| bytes < MERGED_BYTES) {
            let must_wait = node.operands.iter().any(|operand| is_awaited[operand.index()]);
            match node.op {
                Op::Exchange(_) if !must_wait => {
                    let sizes = node.results.iter().map(|&result| function.ty(result).bytes());
                    bytes = sizes.fold(bytes, usize::saturating_add);
                    exchanges.push(node);
                }
                // Every device changes the order of its exchanges alike. Other effects keep their places.
                Op::Exchange(_) => put_off.push(node),
                _ if node.op.has_effects() && !exchanges.is_empty() => break,
                _ if must_wait => put_off.push(node),
                _ => {
                    let op = node.op.map_computations(|nested| merge(nested, done))?;
                    copies.copy(&builder, &Node { op, ..node.clone() })?;
                    queue.pop_front();
                    continue;
                }
            }
            node.results.iter().for_each(|result| is_awaited[result.index()] = true);
            queue.pop_front();
        }
        if let Some(merged) = as_one(&exchanges) {
            copies.copy(&builder, &merged)?;
        }
        let results = exchanges.iter().chain(&put_off).flat_map(|node| &node.results);
        results.for_each(|result| is_awaited[result.index()] = false);
        put_off.into_iter().rev().for_each(|node| queue.push_front(node));
    }
    let results = copies.get(function.results());
    let merged = builder.finish(&results)?;
    done.insert(function.clone(), merged.clone());
    Ok(merged)
}

fn as_one(exchanges: &[&Node]) -> Option<Node> {
    let routes = exchanges.iter().flat_map(|node| match &node.op {
        Op::Exchange(routes) => &routes[..],
        _ => &[],
    });
    let all =
        |values: fn(&Node) -> &Values| exchanges.iter().flat_map(|node| values(node)).copied().collect();
    Some(Node {
        location: exchanges.first()?.location.clone(),
        op: Op::Exchange(routes.cloned().collect()),
        operands: all(|node| &node.operands),
        results: all(|node| &node.results),
    })
}
