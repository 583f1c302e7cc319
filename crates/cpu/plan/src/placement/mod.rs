//! Decides for each value whether it lives in registers, lives in memory, or is computed where it is read.

mod inlining;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Function, Node, Op, Value};

use self::inlining::{Demand, Expense, expenses, is_sequential, pays_to_inline, rereads};
use crate::block::Boundary;
use crate::contraction::{MatrixProduct, Output};
use crate::reduction::{Fold, Regrouping};
use crate::setting::Setting;
use crate::uses::{Stencil, Uses};
use crate::{ScalarOp, Storage};

/// A fold this short is written out, which makes it an element-wise formula.
const SHORT_FOLD: usize = 9;
/// Formulas are built by recursion, so a longer chain of them is cut.
const MAX_DEPTH: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    Inline,
    Registers,
    Memory,
}

/// What can be done with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// Each result has the bytes of the operand in its place.
    Alias,
    /// Only changes indices.
    View,
    /// Any element can be computed alone, at this cost.
    Formula(usize),
    /// Small, and can be written out element by element.
    Unrolled,
    /// A loop nest of its own, whose operands may be inlined.
    Nest,
    /// Takes whole buffers.
    Opaque,
}

pub(crate) struct Placements<'f> {
    pub function: &'f Function,
    pub fast_math: bool,
    placements: Vec<Placement>,
    /// Whether something needs the value as a whole buffer.
    stored: Vec<bool>,
    /// The value whose bytes this one shares.
    owners: Vec<Value>,
    /// By node, for each fold with a kernel of its own.
    pub outputs: FxHashMap<usize, Vec<Output>>,
    /// By node, for those of them that are nests and need not keep their order.
    pub regroupings: FxHashMap<usize, Regrouping>,
    pub products: FxHashMap<usize, MatrixProduct>,
    pub written_by_folds: FxHashSet<Value>,
    /// The slice updates that are formulas for every element, rather than writes to a few.
    pub rewritten: FxHashSet<usize>,
    /// The results of loops that need not start as their operands, since all of each is overwritten.
    pub stacked: FxHashSet<Value>,
    /// The updates of a few elements of a parameter that nothing else uses.
    pub lone_updates: FxHashSet<usize>,
}

impl<'f> Placements<'f> {
    pub fn new(function: &'f Function, boundary: &Boundary, setting: Setting) -> Self {
        let mut this = Self {
            function,
            fast_math: setting.fast_math,
            placements: vec![Placement::Memory; function.value_count()],
            stored: vec![false; function.value_count()],
            owners: function.values().collect(),
            outputs: FxHashMap::default(),
            regroupings: FxHashMap::default(),
            products: FxHashMap::default(),
            written_by_folds: FxHashSet::default(),
            rewritten: FxHashSet::default(),
            stacked: FxHashSet::default(),
            lone_updates: FxHashSet::default(),
        };
        for (parameter, _) in function.parameters().iter().zip(&boundary.parameters).filter(|pair| *pair.1) {
            this.placements[parameter.index()] = Placement::Registers;
        }
        let uses = Uses::of(function);
        let forms = this.classify(&uses, setting);
        let expenses = expenses(function, &forms, &uses, setting);
        this.decide(&forms, &expenses, &uses, boundary, setting);
        this
    }

    pub fn of(&self, value: Value) -> Placement {
        self.placements[value.index()]
    }

    pub fn is_stored(&self, value: Value) -> bool {
        self.stored[value.index()]
    }

    pub fn owner(&self, value: Value) -> Value {
        self.owners[value.index()]
    }

    pub fn storage(&self, value: Value) -> Storage {
        Storage(self.owner(value).index())
    }

    fn classify(&mut self, uses: &Uses, setting: Setting) -> Vec<Form> {
        let function = self.function;
        let mut forms = Vec::new();
        for (position, node) in function.nodes().iter().enumerate() {
            let small = node.results.iter().all(|&result| setting.is_small(function.ty(result)));
            let form = match (&node.op, Fold::of(function, node)) {
                (Op::Constant(_), _) => Form::Opaque,
                (_, Some(fold)) => self.classify_fold(position, &fold, uses, setting),
                (Op::Transpose { .. }, _) if self.written_by_folds.contains(&node.results[0]) => Form::Opaque,
                (Op::Reshape { .. } | Op::Barrier, _) => Form::Alias,
                (Op::Bitcast(_), _) if changes_width(function, node) => Form::Alias,
                (Op::Iota { .. } | Op::Broadcast { .. } | Op::Transpose { .. } | Op::Reverse { .. }, _) => {
                    Form::View
                }
                (Op::Slice(_) | Op::DynamicSlice { .. }, _) => Form::View,
                (Op::Pad(_) | Op::Gather { .. }, _) => Form::Formula(2),
                (Op::Concatenate { .. } | Op::DynamicUpdateSlice, _) if small => Form::Unrolled,
                (Op::DynamicUpdateSlice, _) if uses.stencil(position) == Some(Stencil::Whole) => {
                    self.rewritten.insert(position);
                    Form::Formula(2)
                }
                (Op::Concatenate { axis }, _) if uses.is_index_vector(function, node.results[0], *axis) => {
                    Form::Formula(0)
                }
                (Op::Concatenate { .. }, _) if is_mostly_one_view(function, node) => {
                    Form::Formula(node.operands.len())
                }
                (
                    Op::Concatenate { .. } | Op::DynamicUpdateSlice | Op::Scatter { .. } | Op::Scan { .. },
                    _,
                ) => Form::Nest,
                (op, _) => ScalarOp::of(op)
                    .map_or(Form::Opaque, |op| Form::Formula(op.cost(function.ty(node.results[0]).element))),
            };
            if form == Form::Nest
                && uses.stencil(position).is_some()
                && !setting.is_small(function.ty(node.operands[1]))
            {
                self.stored[node.operands[1].index()] = true;
            }
            if let (Op::DynamicUpdateSlice, &[tensor, update, ..]) = (&node.op, &node.operands[..])
                && form == Form::Nest
                && function.producer(tensor).is_none()
                && !uses.is_shared(tensor)
                && setting.is_small(function.ty(update))
            {
                self.lone_updates.insert(position);
            }
            let stacked = wootz_ir::analysis::stacked_outputs(function, node).into_iter();
            let in_memory = stacked.filter(|&slot| !setting.passes_in_registers(function, node, slot));
            self.stacked.extend(in_memory.map(|slot| node.results[slot]));
            if form == Form::Alias {
                node.results
                    .iter()
                    .zip(&node.operands)
                    .for_each(|(r, &o)| self.owners[r.index()] = self.owner(o));
            }
            forms.push(form);
        }
        forms
    }

    fn classify_fold(&mut self, position: usize, fold: &Fold, uses: &Uses, setting: Setting) -> Form {
        let function = self.function;
        let node = &function.nodes()[position];
        let (result, length) = (function.ty(node.results[0]), fold.length());
        let small_inputs = fold.inputs.iter().all(|input| setting.is_small(function.ty(input.value)));
        let small_results = node.results.iter().all(|&result| setting.is_small(function.ty(result)));
        if small_results
            && (length <= SHORT_FOLD || small_inputs)
            && result.count() * length <= setting.unrolled_work()
        {
            return Form::Unrolled;
        }
        let outputs: Vec<_> = match node.results[..] {
            [result] if fold.initial.is_empty() => {
                vec![Output::new(function, fold, result, uses.only_transpose(function, result))]
            }
            _ => node.results.iter().map(|&result| Output::new(function, fold, result, None)).collect(),
        };
        let form =
            match MatrixProduct::of(function, fold, &outputs[0], &self.written_by_folds, setting.machine) {
                Some(product) => {
                    self.products.insert(position, product);
                    Form::Opaque
                }
                None if length <= SHORT_FOLD && !small_results => {
                    return Form::Formula(length * node.results.len());
                }
                None => {
                    self.regroupings.extend(Regrouping::of(function, node, fold).map(|how| (position, how)));
                    Form::Nest
                }
            };
        self.written_by_folds.extend(outputs.iter().map(|output| output.value));
        self.outputs.insert(position, outputs);
        form
    }

    /// Goes from users to producers, so that each decision knows how the value is read.
    fn decide(
        &mut self,
        forms: &[Form],
        expenses: &[Expense],
        uses: &Uses,
        boundary: &Boundary,
        setting: Setting,
    ) {
        let function = self.function;
        let mut demands = vec![Demand::default(); function.value_count()];
        for (&result, &in_registers) in function.results().iter().zip(&boundary.results) {
            self.stored[result.index()] |= !in_registers;
            demands[result.index()].join(Demand { latest: usize::MAX, ..Demand::new(result) });
        }
        for (position, node) in function.nodes().iter().enumerate().rev() {
            let form = forms[position];
            let mut passed_on = Demand::default();
            for (index, &result) in node.results.iter().enumerate() {
                let (demand, ty) = (demands[result.index()], function.ty(result));
                let must_store = self.stored[result.index()] || demand.depth > MAX_DEPTH;
                let keep = if setting.is_small(ty) { Placement::Registers } else { Placement::Memory };
                let placement = match form {
                    _ if ty.bytes() == 0 => Placement::Memory,
                    Form::Alias => {
                        let opaque = changes_width(function, node);
                        self.stored[node.operands[index].index()] |= must_store || opaque;
                        if opaque { Placement::Memory } else { Placement::Inline }
                    }
                    Form::View | Form::Formula(_)
                        if must_store || self.must_precede_update(uses, node, demand) =>
                    {
                        keep
                    }
                    Form::View => Placement::Inline,
                    Form::Formula(_) if self.fast_math && uses.is_product_in_a_sum(function, node) => {
                        Placement::Inline
                    }
                    Form::Formula(_)
                        if keep == Placement::Memory
                            && pays_to_inline(
                                demand,
                                &expenses[result.index()],
                                ty,
                                uses.is_shared(result),
                            ) =>
                    {
                        Placement::Inline
                    }
                    Form::Formula(_) | Form::Unrolled => keep,
                    Form::Opaque if setting.returns_in_registers(&node.op, ty) => Placement::Registers,
                    Form::Nest | Form::Opaque => Placement::Memory,
                };
                self.placements[result.index()] = placement;
                match placement {
                    Placement::Inline if demand.access.is_none() => {}
                    Placement::Inline => passed_on.join(Demand { depth: demand.depth + 1, ..demand }),
                    _ => passed_on.join(Demand::of_kernel(position)),
                }
            }
            if node.results.is_empty() {
                passed_on = Demand::of_kernel(position);
            }
            let fold_length = matches!(form, Form::Formula(_))
                .then(|| Fold::of(function, node))
                .flatten()
                .map(|f| f.length());
            for (index, &operand) in node.operands.iter().enumerate() {
                if node.results.get(index).is_some_and(|result| self.stacked.contains(result)) {
                    continue;
                }
                if let Some(buffer) = self.buffer_for(position, form, index, setting) {
                    self.stored[buffer.index()] = true;
                } else if passed_on.access.is_some() {
                    let mut demand = passed_on;
                    if !keeps_index(function, node) {
                        demand = demand.through(position, index);
                    }
                    demand.repeated |= rereads(function, node, operand);
                    demand.scalar |= is_sequential(function, node);
                    demand.copies = demand.copies.saturating_mul(fold_length.unwrap_or(1));
                    demands[operand.index()].join(demand);
                }
            }
        }
    }

    /// Whether a node takes part of a tensor that is to be updated in place. Reading it later, inside
    /// its users, could force a copy of the whole.
    fn must_precede_update(&self, uses: &Uses, node: &Node, demand: Demand) -> bool {
        let (Op::Slice(_) | Op::DynamicSlice { .. } | Op::Gather { .. }) = node.op else { return false };
        let tensor = node.operands[0];
        let updater = uses.updater(tensor).or(uses.updater(self.owner(tensor)));
        let Some(position) = updater.filter(|&position| position <= demand.latest) else { return false };
        // `x[i] = f(x[i])` is safe as it is.
        let (function, updater) = (self.function, &self.function.nodes()[position]);
        let writes_back = updater.op == Op::DynamicUpdateSlice
            && updater.operands[0] == tensor
            && updater.operands[2..] == node.operands[1..]
            && function.ty(updater.operands[1]).dims == function.ty(node.results[0]).dims;
        !(writes_back && !demand.many && demand.access == Demand::new(position).through(position, 1).access)
    }

    /// The value whose whole buffer a node takes for one of its operands, if it does not read elements.
    fn buffer_for(&self, position: usize, form: Form, index: usize, setting: Setting) -> Option<Value> {
        let node = &self.function.nodes()[position];
        let operand = node.operands[index];
        let takes_buffer = match node.op {
            Op::Dot { .. } | Op::Convolution(_) => {
                return Some(self.products.get(&position)?.operands[index].base);
            }
            Op::DynamicUpdateSlice | Op::Scatter { .. } => form == Form::Nest && index < node.results.len(),
            Op::While { .. } | Op::Case { .. } => !setting.passes_in_registers(self.function, node, index),
            Op::Check { .. } | Op::Transpose { .. } => false,
            _ => form == Form::Opaque,
        };
        takes_buffer.then_some(operand)
    }
}

/// Whether a concatenation only adds a border to a tensor, or rolls one by a little. Beyond the first
/// cache, reading it through a choice of parts then costs less than copying it.
fn is_mostly_one_view(function: &Function, node: &Node) -> bool {
    let total = function.ty(node.results[0]).count();
    let is_main = |part: Value| function.ty(part).count() >= total - total / 8;
    let is_slice = |part: Value| function.producer(part).is_some_and(|node| matches!(node.op, Op::Slice(_)));
    function.ty(node.results[0]).bytes() > 1 << 15
        && node.operands.len() <= 3
        && node.operands.iter().any(|&part| is_main(part))
        && node.operands.iter().all(|&part| is_main(part) || is_slice(part))
}

fn changes_width(function: &Function, node: &Node) -> bool {
    let (from, to) = (function.ty(node.operands[0]).element, function.ty(node.results[0]).element);
    matches!(node.op, Op::Bitcast(_)) && (from.bits() != to.bits() || from.is_complex() || to.is_complex())
}

/// Whether a node reads its operands at the row-major position of the element that it computes.
pub(crate) fn keeps_index(function: &Function, node: &Node) -> bool {
    match node.op {
        Op::Reshape { .. } | Op::Barrier => true,
        Op::Bitcast(_) => !changes_width(function, node),
        ref op => op.is_elementwise(),
    }
}
