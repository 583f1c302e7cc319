//! Bounds on integers, from which a size that a run decides gets its own.
//!
//! A shape is a short vector that mixes constants with lengths, so each element of a small tensor is followed apart.
//! Only values whose bounded axes have been removed may be asked about.

use rustc_hash::FxHashMap;
use wootz_interpret::evaluate_op;
use wootz_ir::ElementType::I32;
use wootz_ir::analysis::Range;
use wootz_ir::{BinaryOp, Computation, Extent, Literal, Node, Op, Tensor, TensorType};

use super::{Executor, Id};

/// A larger tensor has one fact for all its elements.
const SMALL: usize = 32;

/// What is known of an integer.
#[derive(Clone, Copy)]
pub(crate) struct Fact {
    pub range: Range,
    /// The length of an axis that it is equal to.
    pub length: Option<Id>,
}

impl From<Range> for Fact {
    fn from(range: Range) -> Self {
        Self { range, length: None }
    }
}

#[derive(Default)]
pub(super) struct Facts {
    /// The first node that has not been looked at.
    next: usize,
    /// One for each element, or one for all.
    known: FxHashMap<Id, Vec<Fact>>,
}

fn is_small(ty: &TensorType) -> bool {
    ty.element.integer_range().is_some() && (1..=SMALL).contains(&ty.count())
}

impl Executor<'_> {
    /// What is known of the first element of a tensor, unless it is not of integers.
    pub(crate) fn fact(&self, value: Id) -> Option<Fact> {
        self.learn();
        self.element(value, 0)
    }

    /// The size of an axis, as an `i32` that is known to be that.
    pub(crate) fn size_of<'b>(&'b self, extent: Extent<'b>) -> Tensor<'b> {
        let Some(length) = extent.length else { return extent.size(&self.builder) };
        let size = length.apply(Op::Reshape { dims: Default::default() });
        let fact = Fact { range: Range { min: 0, max: extent.bound as i128 }, length: Some(length.value()) };
        self.facts.borrow_mut().known.insert(size.value(), vec![fact]);
        size
    }

    /// The range of each element of a tensor that may be a shape.
    pub(super) fn ranges(&self, value: Id) -> Option<Vec<Range>> {
        let ty = Some(self.builder.tensor(value).ty()).filter(|ty| is_small(ty) && ty.element.is_signed())?;
        if !self.has_bounds() {
            let known = self.known(value)?;
            return (0..ty.count()).map(|at| known.integer_at(at).map(Range::point)).collect();
        }
        self.learn();
        (0..ty.count()).map(|at| Some(self.element(value, at)?.range)).collect()
    }

    /// The value of a tensor that may be a shape, if its ranges leave only one.
    pub(super) fn certain(&self, value: Id) -> Option<Literal> {
        let points = self.ranges(value)?.into_iter().map(Range::as_point).collect::<Option<Vec<_>>>()?;
        literal(&self.builder.tensor(value).ty(), points)
    }

    /// `x`, in a form that shows it to lie in `ranges`, as it does.
    pub(super) fn within<'b>(&'b self, x: Tensor<'b>, ranges: &[Range]) -> Tensor<'b> {
        let end = |end: fn(&Range) -> i128| {
            literal(&x.ty(), ranges.iter().map(end)).map(|end| self.builder.constant(end))
        };
        let is_news =
            self.has_bounds() && ranges.iter().any(|&range| Some(range) != Range::of_type(x.element()));
        let ends = is_news.then(|| end(|range| range.min).zip(end(|range| range.max))).flatten();
        ends.map_or(x, |(min, max)| x.max(min).min(max))
    }

    fn learn(&self) {
        let (start, end) = (self.facts.borrow().next, self.builder.so_far().nodes().len());
        for position in start..end {
            let tape = self.builder.so_far();
            let node = &tape.nodes()[position];
            for (index, &result) in node.results.iter().enumerate() {
                let ty = tape.ty(result);
                let Some(whole) = Range::of_type(ty.element) else { continue };
                let each = is_small(ty).then(|| self.each_element(node, result, ty)).flatten();
                // A range that leaves the type means that the op may wrap.
                let all = || {
                    Some(vec![
                        self.all_elements(node, index, ty).filter(|&range| whole.contains(range))?.into(),
                    ])
                };
                if let Some(facts) = each.or_else(all) {
                    self.facts.borrow_mut().known.entry(result).or_insert(facts);
                }
            }
        }
        self.facts.borrow_mut().next = end;
    }

    fn element(&self, value: Id, position: usize) -> Option<Fact> {
        match self.facts.borrow().known.get(&value) {
            Some(facts) => facts.get(position).or(facts.first()).copied(),
            None => Range::of_type(self.builder.tensor(value).element()).map(Fact::from),
        }
    }

    fn hull(&self, value: Id) -> Option<Range> {
        let all = self
            .facts
            .borrow()
            .known
            .get(&value)
            .and_then(|facts| facts.iter().map(|fact| fact.range).reduce(Range::union));
        all.or_else(|| Range::of_type(self.builder.tensor(value).element()))
    }

    fn each_element(&self, node: &Node, result: Id, ty: &TensorType) -> Option<Vec<Fact>> {
        if let Some(known) = self.known(result) {
            return (0..ty.count()).map(|at| Some(Range::point(known.integer_at(at)?).into())).collect();
        }
        match &node.op {
            op if op.is_elementwise() => (0..ty.count()).map(|at| self.formula(node, at, ty)).collect(),
            op if op.is_view() => self.moved(node, 1, ty),
            Op::Gather { .. } => self.moved(node, 1, ty),
            Op::Concatenate { .. } | Op::Pad(_) => self.moved(node, node.operands.len(), ty),
            Op::Reduce { combiner, .. } if ty.count() == 1 => {
                let (op, input) = (Op::Binary(combiner.as_binary()?), self.builder.tensor(node.operands[0]));
                let mut terms = 0..Some(input.ty()).filter(is_small)?.count();
                let step = |sum, at| {
                    Range::of_result(&op, &[Some(sum), Some(self.element(input.value(), at)?.range)], ty)
                };
                Some(vec![terms.try_fold(self.hull(node.operands[1])?, step)?.into()])
            }
            _ => None,
        }
    }

    /// One element of the result of an element-wise op.
    fn formula(&self, node: &Node, position: usize, ty: &TensorType) -> Option<Fact> {
        let facts = Vec::from_iter(node.operands.iter().map(|&operand| self.element(operand, position)));
        let ranges = Vec::from_iter(facts.iter().map(|fact| fact.map(|fact| fact.range)));
        let point = |index: usize| ranges[index]?.as_point();
        let scalar = |index: usize| {
            Some(Literal::from_integer(self.builder.tensor(node.operands[index]).element(), point(index)?))
        };
        if let Some(scalars) = (0..facts.len())
            .map(scalar)
            .collect::<Option<Vec<_>>>()
            .filter(|_| node.op.computations().is_empty())
        {
            let value = evaluate_op(&node.op, &scalars, &[ty.with_dims(&[])]).ok()?.pop()?;
            return Some(Range::point(value.integer_at(0)?).into());
        }
        let range = Range::of_result(&node.op, &ranges, ty)?;
        let same_as = match node.op {
            Op::Select => point(0).map(|holds| 2 - holds as usize),
            Op::Convert(_) if ranges[0] == Some(range) => Some(0),
            Op::Binary(BinaryOp::Multiply) => (0..2).find(|own| point(1 - own) == Some(1)),
            Op::Binary(BinaryOp::Add) => (0..2).find(|own| point(1 - own) == Some(0)),
            _ => None,
        };
        same_as.map_or(Some(range.into()), |operand| facts[operand])
    }

    /// Runs an op that moves the elements of its first operands on the numbers of those elements.
    fn moved(&self, node: &Node, count: usize, ty: &TensorType) -> Option<Vec<Fact>> {
        let (mut facts, mut operands) = (Vec::new(), Vec::new());
        for &operand in &node.operands[..count] {
            let ty = Some(self.builder.tensor(operand).ty()).filter(|ty| ty.count() <= SMALL)?;
            operands.push(literal(
                &ty.with_element(I32),
                (facts.len()..facts.len() + ty.count()).map(|at| at as i128),
            )?);
            facts.extend((0..ty.count()).map(|at| self.element(operand, at)));
        }
        for &operand in &node.operands[count..] {
            operands.push(self.known(operand)?);
        }
        let numbers = evaluate_op(&node.op, &operands, &[ty.with_element(I32)]).ok()?.pop()?;
        (0..ty.count()).map(|at| *facts.get(numbers.integer_at(at)? as usize)?).collect()
    }

    fn all_elements(&self, node: &Node, result: usize, ty: &TensorType) -> Option<Range> {
        let hull = |index: usize| self.hull(node.operands[index]);
        let operand = |index: usize| self.builder.tensor(node.operands[index]);
        match &node.op {
            Op::Sort { .. } => hull(result),
            Op::TopK { .. } if result == 0 => hull(0),
            Op::TopK { .. } => {
                Some(Range { min: 0, max: operand(0).size(operand(0).rank() - 1).max(1) as i128 - 1 })
            }
            Op::Reduce { combiner, .. } => {
                combined(combiner, hull(1)?, hull(0)?, operand(0).ty().count() / ty.count().max(1))
            }
            Op::Scan { axis, combiner, .. } => combined(combiner, hull(1)?, hull(0)?, ty.dims[*axis]),
            Op::Scatter { combiner, .. } => combined(combiner, hull(0)?, hull(2)?, operand(2).ty().count()),
            op => Range::of_result(op, &Vec::from_iter((0..node.operands.len()).map(hull)), ty),
        }
    }
}

/// The range of `start` once up to `count` terms have been combined with it.
fn combined(combiner: &Computation, start: Range, term: Range, count: usize) -> Option<Range> {
    let count = count as i128;
    match combiner.as_binary() {
        Some(BinaryOp::Add) => {
            Some(Range { min: start.min + count * term.min.min(0), max: start.max + count * term.max.max(0) })
        }
        Some(BinaryOp::Maximum | BinaryOp::Minimum) => Some(start.union(term)),
        _ => (combiner.results() == &combiner.parameters()[1..]).then(|| start.union(term)),
    }
}

fn literal(ty: &TensorType, values: impl IntoIterator<Item = i128>) -> Option<Literal> {
    let bytes = values.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(ty.element.bytes()));
    Literal::from_bytes(ty.clone(), &Vec::from_iter(bytes)).ok()
}
