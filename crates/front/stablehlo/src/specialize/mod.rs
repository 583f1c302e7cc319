//! Builds IR from the op tree, for given arguments.
//!
//! Each op has a rule, which spells it in the IR's ops. The builder infers the results' types, and they
//! are checked against the declared ones. A tuple is just the tensors in it, in order.

mod algorithm;
mod batch_norm;
mod bounded;
mod captures;
mod chlo;
mod collective;
mod contraction;
mod control;
mod custom_call;
mod difference;
mod elementwise;
mod groups;
mod hlo;
mod host_call;
mod lapack;
mod layout;
mod mhlo;
mod movement;
mod random;
mod reduction;
mod rules;
mod site;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use wootz_interpret::fold::{Effort, Folder};
use wootz_ir::{Builder, Computation, Literal, TensorType, Value, Values};

use self::captures::Captures;
pub(crate) use self::elementwise::is_standard_bitcast;
pub(crate) use self::movement::{GATHER_AXES, SCATTER_AXES};
pub use self::rules::check_supported;
use self::site::Site;
use crate::source::Function;
use crate::tree::{Operation, RETURN, Region, ValueId};
use crate::types::{Type, UNKNOWN, admits, all_compatible, join};
use crate::{Binding, Grid, MAX_NESTING, Program, Result};

#[derive(Clone)]
pub struct Built {
    pub computation: Computation,
    /// The results that shapes may depend on, where they are known.
    constants: Vec<Option<Literal>>,
}

pub struct Specializer<'s> {
    source: &'s Program,
    /// Whether any shape is computed. If none is, no constant needs to be carried into calls and regions.
    computes_shapes: bool,
    /// Whether any axis may be bounded.
    pub has_bounds: bool,
    grid: Option<Grid>,
    built: RefCell<FxHashMap<(String, Vec<Binding>), Built>>,
    /// The functions and regions that are being built, outermost first.
    active: RefCell<Vec<*const Region>>,
}

/// The values of one function of the IR, by their numbers in the tree.
struct Scope<'s> {
    program: &'s Specializer<'s>,
    builder: &'s Builder,
    values: FxHashMap<ValueId, Values>,
    folder: RefCell<Folder>,
}

impl<'s> Specializer<'s> {
    pub fn new(source: &'s Program) -> Self {
        let mut computes_shapes = false;
        // A tuple's parts have their own types where they are made or used.
        let mut has_bounds = source.tree.types.iter().any(|ty| matches!(ty, Type::Bounded { .. }));
        for body in source.tree.top_level.iter().flat_map(|function| &function.regions) {
            body.walk(&mut |op| {
                computes_shapes |= rules::needs_constants(op);
                has_bounds |= matches!(&*op.name, "stablehlo.set_dimension_size" | "hlo.set-dimension-size");
            });
        }
        Self {
            source,
            computes_shapes,
            has_bounds,
            grid: source.grid(),
            built: RefCell::default(),
            active: RefCell::default(),
        }
    }

    pub fn function(&self, function: Function, arguments: Vec<Binding>) -> Result<Built> {
        let key = (function.name.to_owned(), arguments);
        if let Some(built) = self.built.borrow().get(&key) {
            return Ok(built.clone());
        }
        let Function { name, inputs, results, .. } = function;
        let body = function.body.ok_or_else(|| invalid!("@{name} is declared, but has no body"))?;
        if self.active.borrow().contains(&(body as *const _)) {
            return Err(unsupported!("recursion is not supported, and @{name} calls itself"));
        }
        let tree = &self.source.tree;
        ensure!(
            tree.types[body.arguments.clone()] == *inputs,
            "the parameters of @{name} do not match its type"
        );
        let built = self.region(name, body, &key.1, &Captures::default())?;

        let end = terminator(body)?;
        let returned = tree.types_of(&end.operands);
        let check = || {
            ensure!(
                all_compatible(returned.clone(), results.iter()),
                "@{name} must return ({}), but returns ({})",
                join(results),
                join(returned)
            );
            check_declared("result", results, built.computation.types(built.computation.results()).iter())
        };
        check().map_err(|error| error.at(end.offset))?;
        self.built.borrow_mut().insert(key, built.clone());
        Ok(built)
    }

    /// Builds a function whose parameters are those of `arguments`, and then what `captures` passes.
    fn region(
        &self,
        name: &str,
        region: &Region,
        arguments: &[Binding],
        captures: &Captures,
    ) -> Result<Built> {
        ensure!(
            self.active.borrow().len() < MAX_NESTING,
            "calls and regions nest more than {MAX_NESTING} deep"
        );
        self.active.borrow_mut().push(region);
        let builder = Builder::with_capacity(name, region.operations.len());
        let scope = Scope {
            program: self,
            builder: &builder,
            values: FxHashMap::default(),
            folder: RefCell::default(),
        };
        let outcome = scope.build(region, arguments, captures);
        self.active.borrow_mut().pop();
        let (results, constants) = outcome?;
        Ok(Built { computation: builder.finish(&results)?, constants })
    }
}

impl Scope<'_> {
    fn build(
        mut self,
        region: &Region,
        arguments: &[Binding],
        captures: &Captures,
    ) -> Result<(Vec<Value>, Vec<Option<Literal>>)> {
        let (source, builder) = (self.program.source, self.builder);
        check_declared(
            "argument",
            &source.tree.types[region.arguments.clone()],
            arguments.iter().map(Binding::ty),
        )?;
        let bind = |argument: &Binding| match argument {
            Binding::Parameter(ty) => builder.parameter(ty.clone()).value(),
            Binding::Constant(literal) => builder.constant(literal.clone()).value(),
        };
        self.define(region.arguments.clone(), arguments.iter().map(bind).collect())?;
        self.values.extend(captures.enter(builder));
        builder.status()?;

        let end = terminator(region)?;
        for op in &region.operations[..region.operations.len() - 1] {
            builder.set_location(source.location(op));
            let results = self.apply(op).map_err(|error| error.about(&op.name).at(op.offset))?;
            self.define(op.results.clone(), results).map_err(|error| error.about(&op.name).at(op.offset))?;
        }
        let results = self.operands(end).map_err(|error| error.at(end.offset))?.into_vec();
        let constants = results.iter().map(|&result| self.size_constant(result)).collect();
        Ok((results, constants))
    }

    fn apply(&self, op: &Operation) -> Result<Values> {
        let rule = collective::find(&op.name, self.program.grid).map_or_else(|| rules::find(&op.name), Ok)?;
        rules::check_form(op, &self.program.source.tree)?;
        let inputs = self.operands(op)?.iter().map(|&value| self.builder.tensor(value)).collect();
        let results = rule(&Site { scope: self, op, name: &op.name, attributes: &op.attributes, inputs });
        // An error that a formula met came first, and may have caused the other.
        self.builder.status()?;
        let results: Values = results?.iter().map(|result| result.value()).collect();
        let function = self.builder.so_far();
        let declared = &self.program.source.tree.types[op.results.clone()];
        check_declared("result", declared, results.iter().map(|&result| function.ty(result)))?;
        Ok(results)
    }

    /// Shares `leaves`, which have been checked, among the values by their declared types.
    fn define(&mut self, values: std::ops::Range<ValueId>, mut leaves: Values) -> Result<()> {
        if self.program.has_bounds {
            let declared = &self.program.source.tree.types[values.clone()];
            let tensors = leaves.iter().map(|&leaf| self.builder.tensor(leaf)).collect();
            leaves = bounded::as_declared(declared, tensors)?.into_iter().map(|x| x.value()).collect();
        }
        let mut leaves = leaves.into_iter();
        for value in values {
            let count = self.program.source.tree.types[value].leaf_count();
            self.values.insert(value, leaves.by_ref().take(count).collect());
        }
        Ok(())
    }

    fn leaves(&self, value: ValueId) -> Result<&[Value]> {
        Ok(self.values.get(&value).ok_or_else(|| invalid!("an operand is defined outside the function"))?)
    }

    fn operands(&self, op: &Operation) -> Result<Values> {
        let mut leaves = Values::new();
        for &operand in &op.operands {
            leaves.extend_from_slice(self.leaves(operand)?);
        }
        Ok(leaves)
    }

    /// The value, if it is as small as those that shapes depend on, and cheap to know.
    fn known(&self, value: Value) -> Option<Literal> {
        const MOST_ELEMENTS: usize = 256;
        let function = self.builder.so_far();
        let is_small = function.ty(value).count() <= MOST_ELEMENTS;
        is_small.then(|| self.folder.borrow_mut().value(&function, value, Effort::Little)).flatten()
    }

    /// The value, if it may be a size that another function needs and it is known.
    fn size_constant(&self, value: Value) -> Option<Literal> {
        let function = self.builder.so_far();
        let ty = function.ty(value);
        let may_be_size =
            self.program.computes_shapes && ty.element.integer_range().is_some() && ty.rank() <= 1;
        may_be_size.then(|| self.known(value)).flatten()
    }
}

fn terminator(region: &Region) -> Result<&Operation> {
    let last = region.operations.last().filter(|last| last.name == RETURN);
    last.ok_or_else(|| invalid!("a function or a region must end with a `return`"))
}

/// Checks the types of flattened values against the types that are declared for them.
fn check_declared<'t>(
    what: &str,
    declared: &[Type],
    found: impl ExactSizeIterator<Item = &'t TensorType>,
) -> Result<()> {
    let (count, mut found, mut mismatch) = (found.len(), found.enumerate(), None);
    for ty in declared {
        ty.leaves(&mut |element, dims| {
            if let Some((position, ty)) =
                found.next().filter(|(_, ty)| !admits(element, dims, ty) || ty.dims.contains(&UNKNOWN))
            {
                let declared =
                    dims.map_or(Type::Unranked(element), |dims| Type::Tensor(TensorType::new(element, dims)));
                let which = if count == 1 { format!("the {what}") } else { format!("{what} {position}") };
                mismatch.get_or_insert(invalid!(
                    "{which} is declared as a {declared}, but is a {}",
                    Type::Tensor(ty.clone())
                ));
            }
        })?;
    }
    let expected: usize = declared.iter().map(Type::leaf_count).sum();
    ensure!(count == expected, "{expected} {what}s are declared, but there are {count}");
    mismatch.map_or(Ok(()), Err)
}
