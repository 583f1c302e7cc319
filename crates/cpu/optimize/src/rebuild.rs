//! The driver of passes that replace nodes one at a time.

use rustc_hash::FxHashMap;
use wootz_ir::{Builder, Computation, Error, Op, Result, Tensor};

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

struct Rebuilder<F> {
    replace: F,
    done: FxHashMap<Computation, Computation>,
}

impl<F: for<'b> FnMut(&'b Builder, &Op, &[Tensor<'b>]) -> Replacement<'b>> Rebuilder<F> {
    fn function(&mut self, old: &Computation) -> Result<Computation> {
        if let Some(new) = self.done.get(old) {
            return Ok(new.clone());
        }
        let builder = Builder::new(old.name());
        let mut copies = FxHashMap::default();
        for &parameter in old.parameters() {
            copies.insert(parameter, builder.parameter(old.ty(parameter).clone()));
        }
        for node in old.nodes() {
            let op = node.op.map_computations(|nested| self.function(nested))?;
            let operands: Vec<_> = node.operands.iter().map(|operand| copies[operand]).collect();
            builder.set_location(node.location.clone());
            let results = match (self.replace)(&builder, &op, &operands).map_err(|e| e.at(&node.location))? {
                Some(results) => results,
                None => builder.apply_many(op, &operands)?,
            };
            builder.status()?;
            if !results.iter().map(|result| result.ty()).eq(old.types(&node.results)) {
                return Err(
                    Error::new(format!("a pass changed the type of {:?}", node.op)).at(&node.location)
                );
            }
            copies.extend(node.results.iter().copied().zip(results));
        }
        let results: Vec<_> = old.results().iter().map(|result| copies[result].value()).collect();
        let new = builder.finish(&results)?;
        self.done.insert(old.clone(), new.clone());
        Ok(new)
    }
}
