//! Moves checks and custom calls from the lines of installed Python packages to the user's line that led to them.
//!
//! JAX locates an op only as far out as its own jitted function, so the rest of the way is in the calls.

use rustc_hash::FxHashMap;
use wootz_ir::{Builder, Computation, Location, Op, Result};

use crate::located;

pub fn blame_callers(function: &Computation) -> Result<Computation> {
    relocate(function, &None, &mut FxHashMap::default())
}

fn is_the_users(location: &Location) -> bool {
    location.as_ref().is_some_and(|source| {
        let is_installed =
            ["/site-packages/", "/dist-packages/"].iter().any(|folder| source.file.contains(folder));
        (source.file.ends_with(".py") || source.file.starts_with('<')) && !is_installed
    })
}

fn relocate(
    function: &Computation,
    caller: &Location,
    done: &mut FxHashMap<(*const wootz_ir::Function, Location), Computation>,
) -> Result<Computation> {
    // Functions that are equal may be from different lines, so it is their addresses that tell them apart.
    let key = (std::ptr::from_ref(&**function), caller.clone());
    if let Some(known) = done.get(&key) {
        return Ok(known.clone());
    }
    if !function.all_nodes().iter().any(|node| matches!(node.op, Op::Check { .. } | Op::CustomCall(_))) {
        return Ok(function.clone());
    }
    let moved =
        Builder::try_function(function.name(), &function.types(function.parameters()), |builder, x| {
            function.replay(x.iter().copied(), |node, operands| {
                let user = if is_the_users(&node.location) { &node.location } else { caller };
                let (op, location) = match &node.op {
                    // With its line in its message, no pass takes it for an equal check elsewhere.
                    Op::Check { message } if user.is_some() => {
                        (Op::Check { message: located(user, message).into() }, &None)
                    }
                    Op::CustomCall(_) if user.is_some() => (node.op.clone(), user),
                    op => (op.map_computations(|nested| relocate(nested, user, done))?, &node.location),
                };
                builder.set_location(location.clone());
                builder.apply_many(op, operands)
            })
        })?;
    Ok(done.entry(key).or_insert(moved).clone())
}
