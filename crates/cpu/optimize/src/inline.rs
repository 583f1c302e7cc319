//! Replaces calls with their callees' nodes. A large function that is called many times stays a call.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Builder, Computation, Error, Function, Location, Op, Result, Value, Values, located_within};

use crate::copy::declare;

/// A function of fewer ops is always inlined, since a call hides it from fusion.
const LARGE_FUNCTION: usize = 256;
/// The ops that copies of one large function may add.
const GROWTH_BUDGET: usize = 4096;
/// The ops that a program may have once it is inlined.
const MAX_OPS: usize = 1 << 21;

pub fn run(function: &Computation) -> Result<Computation> {
    let mut inliner = Inliner::default();
    inliner.survey(function, false);
    let own = inliner.size(function);
    if inliner.kept.iter().fold(own, |total, kept| total.saturating_add(inliner.sizes[kept])) > MAX_OPS {
        let message = format!("{function:?} has more than {MAX_OPS} ops once its calls are inlined");
        return Err(Error::new(message));
    }
    if inliner.call_sites.is_empty() { Ok(function.clone()) } else { inliner.function(function) }
}

#[derive(Default)]
struct Inliner {
    /// Functions seen, and whether inside a combiner or comparator, where no call may remain.
    seen: FxHashSet<(Computation, bool)>,
    call_sites: FxHashMap<Computation, usize>,
    /// Ops after inlining, with those of nested regions.
    sizes: FxHashMap<Computation, usize>,
    kept: FxHashSet<Computation>,
    done: FxHashMap<Computation, Computation>,
}

impl Inliner {
    fn survey(&mut self, function: &Computation, in_kernel: bool) {
        if !self.seen.insert((function.clone(), in_kernel)) {
            return;
        }
        for node in function.nodes() {
            if let Op::Call(callee) = &node.op {
                *self.call_sites.entry(callee.clone()).or_default() += 1;
            }
            for nested in node.op.computations() {
                self.survey(nested, in_kernel || !node.op.is_control_flow());
            }
        }
    }

    /// Measures `function`, and decides whether calls to it stay.
    fn size(&mut self, function: &Computation) -> usize {
        if let Some(&size) = self.sizes.get(function) {
            return size;
        }
        let mut size = function.nodes().len();
        for node in function.nodes() {
            for nested in node.op.computations() {
                let nested_size = self.size(nested);
                if !self.stays(&node.op) {
                    size = size.saturating_add(nested_size);
                }
            }
        }
        let copies = self.call_sites.get(function).map_or(0, |sites| sites - 1);
        let in_kernel = self.seen.contains(&(function.clone(), true));
        if size >= LARGE_FUNCTION && size.saturating_mul(copies) > GROWTH_BUDGET && !in_kernel {
            self.kept.insert(function.clone());
        }
        self.sizes.insert(function.clone(), size);
        size
    }

    fn stays(&self, op: &Op) -> bool {
        matches!(op, Op::Call(callee) if self.kept.contains(callee))
    }

    fn function(&mut self, old: &Computation) -> Result<Computation> {
        if let Some(new) = self.done.get(old) {
            return Ok(new.clone());
        }
        let builder = Builder::new(old.name());
        let parameters = declare(&builder, &old.types(old.parameters()));
        let results = self.splice(&builder, old, &parameters, &None)?;
        let new = builder.finish(&results)?;
        self.done.insert(old.clone(), new.clone());
        Ok(new)
    }

    fn splice(
        &mut self,
        builder: &Builder,
        function: &Function,
        arguments: &[Value],
        caller: &Location,
    ) -> Result<Vec<Value>> {
        function.replay(arguments.iter().copied(), |node, operands| {
            let location = located_within(&node.location, caller);
            match &node.op {
                Op::Call(callee) if !self.stays(&node.op) => {
                    self.splice(builder, callee, operands, &location).map(Values::from_vec)
                }
                op => {
                    let op = op.map_computations(|nested| self.function(nested))?;
                    builder.set_location(location);
                    builder.push(op, operands)
                }
            }
        })
    }
}
