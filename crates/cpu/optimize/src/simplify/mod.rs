//! Rewrites a function by named rules, folds constants, and shares equal nodes.
//!
//! Nodes are visited once, in order, so a rule sees operands that are already simplified. What a rule
//! builds is simplified in turn. No rule turns core ops into others.

mod algebra;
mod control_flow;
mod facts;
mod fold;
mod guarded;
mod indexing;
mod joins;
mod reductions;
mod rewriter;
mod views;

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use wootz_interpret::fold::Budget;
use wootz_ir::{Computation, Result, TensorType, Value};

use self::rewriter::{Expr, Rewriter};
use crate::{Options, dead_code};

/// Simplifying a loop's body can show that more of its state is idle, which takes another round.
const MAX_ROUNDS: usize = 4;

/// From a node with one result, and that result's type, an equal value. Neither the result nor any
/// operand is empty.
type Rewrite = fn(&mut Rewriter, &Expr, &TensorType) -> Option<Value>;

pub struct Rule {
    pub name: &'static str,
    /// Whether the rule keeps to the default numerics. If not, it needs [`Options::fast_math`].
    pub is_exact: bool,
    rewrite: Rewrite,
}

impl Rule {
    const fn exact(name: &'static str, rewrite: Rewrite) -> Self {
        Self { name, is_exact: true, rewrite }
    }

    const fn inexact(name: &'static str, rewrite: Rewrite) -> Self {
        Self { name, is_exact: false, rewrite }
    }
}

/// Every rule, in the order in which they are tried.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [views::RULES, joins::RULES, indexing::RULES, algebra::RULES, guarded::RULES, reductions::RULES]
        .into_iter()
        .flatten()
}

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    simplify_with(function, options, &|_| true)
}

/// The `simplify` pass. It asks `allow` about each rewrite that it finds, so that a caller can count
/// them, or refuse some in search of a faulty one.
pub fn simplify_with(
    function: &Computation,
    options: &Options,
    allow: &dyn Fn(&Rule) -> bool,
) -> Result<Computation> {
    simplify(function, options, allow, false)
}

/// The pass, but for folding the transposes and reversals of weights, each of which would be one more copy to store.
pub(crate) fn keeping_weights(function: &Computation, options: &Options) -> Result<Computation> {
    simplify(function, options, &|_| true, true)
}

/// Whether a constant is large enough for its copies to count.
pub(crate) fn is_weights(ty: &TensorType) -> bool {
    ty.count() > fold::SMALL_ELEMENTS
}

fn simplify(
    function: &Computation,
    options: &Options,
    allow: &dyn Fn(&Rule) -> bool,
    keeps_weights: bool,
) -> Result<Computation> {
    let pass = Shared {
        keeps_weights,
        rules: rules().filter(|rule| rule.is_exact || options.fast_math).collect(),
        allow,
        fold_budget: RefCell::new(fold::BUDGET),
        done: RefCell::default(),
        again: Cell::new(false),
    };
    let mut function = function.clone();
    for _ in 0..MAX_ROUNDS {
        function = dead_code::run(&pass.function(&function)?)?;
        if !pass.again.take() {
            break;
        }
    }
    Ok(function)
}

/// What the rewriters of a function and of its regions have in common.
struct Shared<'a> {
    rules: Vec<&'static Rule>,
    allow: &'a dyn Fn(&Rule) -> bool,
    keeps_weights: bool,
    fold_budget: RefCell<Budget>,
    done: RefCell<FxHashMap<Computation, Computation>>,
    again: Cell<bool>,
}

impl Shared<'_> {
    /// Simplifies a function of whose arguments nothing is known.
    fn function(&self, old: &Computation) -> Result<Computation> {
        if let Some(new) = self.done.borrow().get(old) {
            return Ok(new.clone());
        }
        let mut cx = Rewriter::new(self, old);
        let parameters: Vec<_> =
            old.parameters().iter().map(|&p| cx.parameter(old.ty(p).clone(), None)).collect();
        let results = cx.inline(old, &parameters)?;
        let new = cx.finish(&results)?;
        self.done.borrow_mut().insert(old.clone(), new.clone());
        Ok(new)
    }
}
