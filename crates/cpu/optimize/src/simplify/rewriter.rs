//! A builder that simplifies each node as it is added.

use std::cell::Ref;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wootz_ir::analysis::Range;
use wootz_ir::{
    BinaryOp, Builder, Computation, Dims, Direction, ElementType, Function, Literal, Location, Op, Result,
    SliceAxis, TensorType, UnaryOp, Value, Values,
};

use super::facts::Facts;
use super::{Shared, control_flow, fold};

/// How deeply rewrites may set off one another, which keeps the stack short on long chains.
const MAX_NESTING: usize = 32;

/// A node without its results.
#[derive(PartialEq, Eq)]
pub struct Expr {
    pub op: Op,
    pub operands: Values,
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.op.hash_briefly(state);
        self.operands.hash(state);
    }
}

struct Entry {
    ty: TensorType,
    /// For the only result of a node.
    producer: Option<Rc<Expr>>,
    facts: Facts,
    /// The uses of the old values that this one has stood for so far.
    uses: usize,
}

pub struct Rewriter<'a> {
    pub(super) pass: &'a Shared<'a>,
    builder: Builder,
    entries: Vec<Entry>,
    /// What each node without effects has turned into.
    known: FxHashMap<Rc<Expr>, Values>,
    nesting: usize,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(pass: &'a Shared<'a>, old: &Function) -> Self {
        let size = old.nodes().len();
        Self {
            pass,
            builder: Builder::with_capacity(old.name(), size),
            entries: Vec::with_capacity(size + old.parameters().len()),
            known: FxHashMap::with_capacity_and_hasher(size, Default::default()),
            nesting: 0,
        }
    }

    pub fn parameter(&mut self, ty: TensorType, range: Option<Range>) -> Value {
        let unknown = Facts::unknown(&ty);
        let facts = Facts { range: range.or(unknown.range), ..unknown };
        self.entries.push(Entry { ty: ty.clone(), producer: None, facts, uses: 0 });
        self.builder.parameter(ty).value()
    }

    pub fn finish(self, results: &[Value]) -> Result<Computation> {
        self.builder.finish(results)
    }

    pub fn set_location(&self, location: &Location) {
        self.builder.set_location(location.clone());
    }

    /// Adds the nodes of `function`, applied to `arguments`, and returns its results.
    pub fn inline(&mut self, function: &Function, arguments: &[Value]) -> Result<Values> {
        let mut uses = vec![0; function.value_count()];
        let operands = function.nodes().iter().flat_map(|node| &node.operands);
        operands.chain(function.results()).for_each(|value| uses[value.index()] += 1);

        let results = function.replay(arguments.iter().copied(), |node, operands| -> Result<Values> {
            self.set_location(&node.location);
            let results = match &node.op {
                Op::While { condition, body } => {
                    control_flow::emit_loop(self, condition, body, operands, &node.location)?
                }
                Op::Case { branches } => control_flow::emit_case(self, branches, operands, &node.location)?,
                Op::Check { .. } if self.integer(operands[0]) == Some(1) => Values::new(),
                op => self.emit_many(op.map_computations(|nested| self.pass.function(nested))?, operands)?,
            };
            for (old, new) in node.results.iter().zip(&results) {
                self.entries[new.index()].uses += uses[old.index()];
            }
            Ok(results)
        })?;
        self.builder.status()?;
        Ok(results.into())
    }

    /// Adds a node whose functions are already simplified, and returns values equal to its results.
    pub fn emit_many(&mut self, op: Op, operands: &[Value]) -> Result<Values> {
        let expr = Expr { op, operands: operands.into() };
        if let Some(results) = self.known.get(&expr) {
            return Ok(results.clone());
        }
        let expr = Rc::new(expr);
        let mut results = self.push(&expr)?;
        if !expr.op.has_effects() {
            if self.nesting < MAX_NESTING {
                self.nesting += 1;
                let simpler = self.rewrite(&expr, &results).or_else(|| fold::fold(self, &expr, &results));
                results = simpler.unwrap_or(results);
                self.nesting -= 1;
            }
            self.known.insert(expr, results.clone());
        }
        Ok(results)
    }

    fn push(&mut self, expr: &Rc<Expr>) -> Result<Values> {
        let results = self.builder.push(expr.op.clone(), &expr.operands)?;
        for &result in &results {
            let ty = self.builder.so_far().ty(result).clone();
            let (producer, facts) = if results.len() == 1 {
                let operands: SmallVec<[_; 4]> =
                    expr.operands.iter().map(|&operand| self.facts(operand)).collect();
                (Some(expr.clone()), Facts::of_result(&expr.op, &operands, &ty))
            } else {
                (None, Facts::unknown(&ty))
            };
            self.entries.push(Entry { ty, producer, facts, uses: 0 });
        }
        Ok(results)
    }

    fn rewrite(&mut self, expr: &Expr, results: &[Value]) -> Option<Values> {
        let &[result] = results else { return None };
        if expr.operands.iter().chain(results).any(|&value| self.ty(value).count() == 0) {
            return None;
        }
        let ty = self.ty(result).clone();
        if let Some(value) = self.integer(result).filter(|_| !fold::is_cheap_constant(self, expr)) {
            return Some([self.full(&ty, Literal::from_integer(ty.element, value))][..].into());
        }
        let pass = self.pass;
        let simpler = pass.rules.iter().find_map(|rule| {
            let simpler = (rule.rewrite)(self, expr, &ty)?;
            assert_eq!(self.ty(simpler), &ty, "the rule {} changed a type", rule.name);
            (pass.allow)(rule).then_some(simpler)
        })?;
        Some([simpler][..].into())
    }

    /// Adds a node with one result, which the caller knows to obey its shape rule.
    pub fn emit(&mut self, op: Op, operands: &[Value]) -> Value {
        self.emit_many(op, operands).expect("rewrites build valid nodes")[0]
    }
}

/// Questions about values.
impl Rewriter<'_> {
    pub fn so_far(&self) -> Ref<'_, Function> {
        self.builder.so_far()
    }

    pub fn ty(&self, value: Value) -> &TensorType {
        &self.entries[value.index()].ty
    }

    pub fn dims(&self, value: Value) -> Dims {
        self.ty(value).dims.clone()
    }

    pub fn facts(&self, value: Value) -> Facts {
        self.entries[value.index()].facts
    }

    pub fn producer(&self, value: Value) -> Option<Rc<Expr>> {
        self.entries[value.index()].producer.clone()
    }

    /// The operands of `value`'s producer, if its op is `op`.
    pub fn operands_of(&self, value: Value, op: &Op) -> Option<Values> {
        let producer = self.entries[value.index()].producer.as_ref()?;
        (producer.op == *op).then(|| producer.operands.clone())
    }

    pub fn as_unary(&self, value: Value, op: UnaryOp) -> Option<Value> {
        self.operands_of(value, &Op::Unary(op)).map(|operands| operands[0])
    }

    /// A guess, which may decide whether a rewrite pays but not whether it is right.
    pub fn is_used_once(&self, value: Value) -> bool {
        self.entries[value.index()].uses <= 1
    }

    /// The scalar that every element of `value` is a copy of.
    pub fn as_splat(&self, value: Value) -> Option<Value> {
        let source = match self.entries[value.index()].producer.as_deref() {
            _ if self.ty(value).rank() == 0 => value,
            Some(Expr { op: Op::Broadcast { .. } | Op::Reshape { .. }, operands }) => operands[0],
            _ => return None,
        };
        (self.ty(source).rank() == 0).then_some(source)
    }

    /// The constant that every element of `value` equals.
    pub fn as_scalar_constant(&self, value: Value) -> Option<&Literal> {
        match &self.entries[self.as_splat(value)?.index()].producer.as_ref()?.op {
            Op::Constant(literal) => Some(literal),
            _ => None,
        }
    }

    /// The integer or boolean that every element of `value` equals.
    pub fn integer(&self, value: Value) -> Option<i128> {
        self.facts(value).range?.as_point()
    }

    /// The real float that every element of `value` equals.
    pub fn float(&self, value: Value) -> Option<f64> {
        self.as_scalar_constant(value)?.float_at(0)
    }
}

/// Shorthands for `emit`.
impl Rewriter<'_> {
    pub fn constant(&mut self, literal: Literal) -> Value {
        self.emit(Op::Constant(literal), &[])
    }

    /// A tensor of type `ty` that repeats a scalar.
    pub fn full(&mut self, ty: &TensorType, scalar: Literal) -> Value {
        let scalar = self.constant(scalar);
        self.splat(scalar, &ty.dims)
    }

    pub fn number(&mut self, ty: &TensorType, value: f64) -> Value {
        self.full(ty, Literal::from_f64(ty.element, value))
    }

    pub fn splat(&mut self, scalar: Value, dims: &[usize]) -> Value {
        if dims.is_empty() { scalar } else { self.broadcast(scalar, dims, &[]) }
    }

    pub fn broadcast(&mut self, x: Value, dims: &[usize], axes: &[usize]) -> Value {
        self.emit(Op::Broadcast { dims: dims.into(), axes: axes.into() }, &[x])
    }

    pub fn reshape(&mut self, x: Value, dims: &[usize]) -> Value {
        if self.ty(x).dims[..] == *dims { x } else { self.emit(Op::Reshape { dims: dims.into() }, &[x]) }
    }

    pub fn transpose(&mut self, x: Value, permutation: Dims) -> Value {
        if permutation.is_sorted() { x } else { self.emit(Op::Transpose { permutation }, &[x]) }
    }

    pub fn slice(&mut self, x: Value, axes: impl IntoIterator<Item = SliceAxis>) -> Value {
        self.emit(Op::Slice(axes.into_iter().collect()), &[x])
    }

    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        self.emit(Op::Unary(op), &[x])
    }

    pub fn binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Value {
        self.emit(Op::Binary(op), &[x, y])
    }

    pub fn compare(&mut self, direction: Direction, x: Value, y: Value) -> Value {
        self.emit(Op::Compare { direction, total_order: false }, &[x, y])
    }

    pub fn convert(&mut self, x: Value, element: ElementType) -> Value {
        if self.ty(x).element == element { x } else { self.emit(Op::Convert(element), &[x]) }
    }
}
