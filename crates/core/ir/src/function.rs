//! Functions: lists of nodes in SSA form.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use crate::{BinaryOp, Location, Op, TensorType};

/// A parameter or a node's result. Values count from 0 in the order of their definition, so a `Vec`
/// makes a side table.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

pub type Values = SmallVec<[Value; 4]>;

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Parameter(usize),
    /// Result `index` of the node at position `node`.
    Result {
        node: usize,
        index: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub operands: Values,
    pub results: Values,
    pub location: Location,
}

#[derive(Clone, Debug)]
pub(crate) struct ValueInfo {
    pub ty: TensorType,
    pub definition: Definition,
}

/// Equality is of structure: names and locations take no part in it.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub(crate) name: String,
    pub(crate) parameters: Vec<Value>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) results: Vec<Value>,
    pub(crate) values: Vec<ValueInfo>,
    pub(crate) has_effects: bool,
    pub(crate) depth: usize,
}

impl Function {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn parameters(&self) -> &[Value] {
        &self.parameters
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Every node, those of each nested function once.
    pub fn all_nodes(&self) -> Vec<&Node> {
        let (mut nodes, mut seen, mut unread) = (Vec::new(), rustc_hash::FxHashSet::default(), vec![self]);
        while let Some(function) = unread.pop() {
            nodes.extend(function.nodes());
            let nested = function.nodes().iter().flat_map(|node| node.op.computations());
            unread.extend(nested.filter(|&nested| seen.insert(nested)).map(|nested| &**nested));
        }
        nodes
    }

    pub fn results(&self) -> &[Value] {
        &self.results
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.values.len() as u32).map(Value)
    }

    pub fn ty(&self, value: Value) -> &TensorType {
        &self.values[value.index()].ty
    }

    pub fn types(&self, values: &[Value]) -> Vec<TensorType> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    pub fn definition(&self, value: Value) -> Definition {
        self.values[value.index()].definition
    }

    /// The node that computes `value`, unless it is a parameter.
    pub fn producer(&self, value: Value) -> Option<&Node> {
        match self.definition(value) {
            Definition::Parameter(_) => None,
            Definition::Result { node, .. } => Some(&self.nodes[node]),
        }
    }

    /// For each value, how many operands and results of the function it is.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.value_count()];
        let operands = self.nodes.iter().flat_map(|node| &node.operands);
        operands.chain(&self.results).for_each(|value| counts[value.index()] += 1);
        counts
    }

    /// Walks through the nodes with a `T` for each value: from `arguments`, `visit` makes those of each node's
    /// results from those of its operands. Gives those of the function's results.
    pub fn replay<T: Clone, R: IntoIterator<Item = T>, E>(
        &self,
        arguments: impl IntoIterator<Item = T>,
        visit: impl FnMut(&Node, &[T]) -> Result<R, E>,
    ) -> Result<Vec<T>, E> {
        self.replay_for(&self.results, arguments, visit)
    }

    /// Like [`replay`](Self::replay), but gives what stands for each of `wanted`.
    pub fn replay_for<T: Clone, R: IntoIterator<Item = T>, E>(
        &self,
        wanted: &[Value],
        arguments: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(&Node, &[T]) -> Result<R, E>,
    ) -> Result<Vec<T>, E> {
        let get =
            |table: &[Option<T>], value: &Value| table[value.index()].clone().expect("each value has a T");
        let mut table = vec![None; self.values.len()];
        self.parameters.iter().zip(arguments).for_each(|(value, new)| table[value.index()] = Some(new));
        for node in &self.nodes {
            let operands: SmallVec<[T; 4]> = node.operands.iter().map(|value| get(&table, value)).collect();
            let results = visit(node, &operands)?;
            node.results.iter().zip(results).for_each(|(value, new)| table[value.index()] = Some(new));
        }
        Ok(wanted.iter().map(|value| get(&table, value)).collect())
    }

    /// The op of a combiner that is just `op(accumulator, element)`.
    pub fn as_binary(&self) -> Option<BinaryOp> {
        let &[result] = self.results() else { return None };
        let node = self.producer(result).filter(|node| node.operands[..] == self.parameters)?;
        let Op::Binary(op) = node.op else { return None };
        (self.ty(result) == self.ty(node.operands[0]) && !self.has_effects).then_some(op)
    }

    pub fn has_effects(&self) -> bool {
        self.has_effects
    }

    /// Whether it does arithmetic on floats, so that as a combiner it errs more in a chain than in a tree.
    pub fn rounds(&self) -> bool {
        use BinaryOp::{Add, Atan2, Divide, Multiply, Power, Subtract};
        self.nodes.iter().any(|node| match &node.op {
            Op::Fma | Op::Binary(Add | Subtract | Multiply | Divide | Power | Atan2) => {
                self.ty(node.results[0]).element.real().is_float()
            }
            op => op.computations().iter().any(|nested| nested.rounds()),
        })
    }

    /// How deeply functions nest inside this one.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Each value's position among the parameters followed by the nodes' results, which does not
    /// depend on when the parameters were declared.
    fn canonical_numbers(&self) -> Vec<u32> {
        let mut numbers = vec![0; self.values.len()];
        let in_order = self.parameters.iter().chain(self.nodes.iter().flat_map(|node| &node.results));
        for (number, value) in in_order.enumerate() {
            numbers[value.index()] = number as u32;
        }
        numbers
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.canonical_numbers(), other.canonical_numbers());
        let same = |a: &[Value], b: &[Value]| {
            a.iter().map(|v| ours[v.index()]).eq(b.iter().map(|v| theirs[v.index()]))
        };
        self.types(&self.parameters) == other.types(&other.parameters)
            && self.nodes.len() == other.nodes.len()
            && self
                .nodes
                .iter()
                .zip(&other.nodes)
                .all(|(a, b)| a.op == b.op && same(&a.operands, &b.operands))
            && same(&self.results, &other.results)
    }
}

impl Eq for Function {}

/// A finished function, shared. It is cheap to clone and to hash.
#[derive(Clone)]
pub struct Computation {
    function: Arc<Function>,
    hash: u64,
}

impl Computation {
    pub(crate) fn new(function: Function) -> Self {
        let numbers = function.canonical_numbers();
        let mut hasher = FxHasher::default();
        function.parameters.iter().for_each(|&parameter| function.ty(parameter).hash(&mut hasher));
        for node in &function.nodes {
            node.op.hash_briefly(&mut hasher);
            node.operands.iter().for_each(|operand| numbers[operand.index()].hash(&mut hasher));
        }
        function.results.iter().for_each(|result| numbers[result.index()].hash(&mut hasher));
        Self { function: Arc::new(function), hash: hasher.finish() }
    }
}

impl Drop for Computation {
    /// Any thread may drop the deepest function, so this takes it apart without recursion.
    fn drop(&mut self) {
        const SHALLOW: usize = 16;
        let take_nodes = |computation: &mut Self| {
            let is_deep = computation.depth > SHALLOW;
            let function = is_deep.then(|| Arc::get_mut(&mut computation.function)).flatten();
            function.map(|function| std::mem::take(&mut function.nodes)).unwrap_or_default()
        };
        let mut nodes = take_nodes(self);
        while let Some(node) = nodes.pop() {
            let nested = Vec::from_iter(node.op.computations().into_iter().cloned());
            drop(node);
            nested.into_iter().for_each(|mut nested| nodes.extend(take_nodes(&mut nested)));
        }
    }
}

impl Deref for Computation {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.function
    }
}

impl PartialEq for Computation {
    fn eq(&self, other: &Self) -> bool {
        // `Arc` compares addresses before contents.
        self.hash == other.hash && self.function == other.function
    }
}

impl Eq for Computation {}

impl Hash for Computation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl fmt::Debug for Computation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.name)
    }
}
