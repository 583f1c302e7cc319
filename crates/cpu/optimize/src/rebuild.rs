//! The driver of passes that replace nodes one at a time.

use rustc_hash::FxHashMap;
use wootz_ir::{Builder, Computation, Error, Op, Result, Tensor};

use crate::search::any_node;

/// What a node turns into: new values for its results, or `None` to keep it.
pub type Replacement<'b> = Result<Option<Vec<Tensor<'b>>>>;

/// Copies `function`, and the functions nested in it, offering each node to `replace`.
///
/// `replace` sees an op whose nested functions are already rebuilt. The nodes that it adds are not
/// offered again.
pub fn rebuild(
    function: &Computation,
    replace: impl for<'b> FnMut(&'b Builder, &Op, &[Tensor<'b>]) -> Replacement<'b>,
) -> Result<Computation> {
    Rebuilder { replace, done: FxHashMap::default() }.function(function)
}

/// Like [`rebuild`], but copies nothing unless there is an op that `has_work` holds for.
pub(crate) fn rebuild_if(
    function: &Computation,
    has_work: fn(&Op) -> bool,
    replace: impl for<'b> FnMut(&'b Builder, &Op, &[Tensor<'b>]) -> Replacement<'b>,
) -> Result<Computation> {
    if any_node(function, |_, node| has_work(&node.op)) {
        rebuild(function, replace)
    } else {
        Ok(function.clone())
    }
}

struct Rebuilder<F> {
    replace: F,
    done: FxHashMap<Computation, Computation>,
}

impl<F: for<'b> FnMut(&'b Builder, &Op, &[Tensor<'b>]) -> Replacement<'b>> Rebuilder<F> {
    fn function(&mut self, old: &Computation) -> Result<Computation> {
        if let Some(new) = self.done.get(old) {
            return Ok(new.clone());
        }
        let new = Builder::try_function(old.name(), &old.types(old.parameters()), |builder, parameters| {
            old.replay(parameters.iter().copied(), |node, operands| {
                let op = node.op.map_computations(|nested| self.function(nested))?;
                builder.set_location(node.location.clone());
                let results =
                    match (self.replace)(builder, &op, operands).map_err(|e| e.at(&node.location))? {
                        Some(results) => results,
                        None => builder.apply_many(op, operands)?,
                    };
                builder.status()?;
                if !results.iter().map(|result| result.ty()).eq(old.types(&node.results)) {
                    return Err(
                        Error::new(format!("a pass changed the type of {:?}", node.op)).at(&node.location)
                    );
                }
                Ok(results)
            })
        })?;
        self.done.insert(old.clone(), new.clone());
        Ok(new)
    }
}
