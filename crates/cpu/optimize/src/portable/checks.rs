//! Turns checks into a result, for a device that cannot end a run early.
//!
//! A *status* is 0, or the number of the first check that has failed. The run goes on after that with
//! values that nobody will see, which is safe since every op is total. Only a loop could fail to end on
//! such values, so each loop also ends when the status is not 0.

use rustc_hash::FxHashMap;
use wootz_ir::analysis::trip_count;
use wootz_ir::{Builder, Check, Computation, ElementType, Function, Node, Op, Result, TensorType, Value};

use crate::copy::declare;
use crate::search::any_node;

/// `function` with its status as one more result, if it has checks, and the checks that the status counts.
pub fn into_result(
    function: &Computation,
    donations: &[(usize, usize)],
) -> Result<(Computation, Vec<Check>)> {
    if !function.has_effects() {
        return Ok((function.clone(), Vec::new()));
    }
    let (mut threader, builder) = (Threader::default(), Builder::new(function.name()));
    let parameters = declare(&builder, &function.types(function.parameters()));
    let (mut results, status) = threader.splice(&builder, function, &parameters, number(&builder, 0))?;
    for &(parameter, result) in donations {
        let [new, old] = [results[result], parameters[parameter]].map(|value| builder.tensor(value));
        results[result] = builder.tensor(status).eq(0).select(new, old).value();
    }
    results.push(status);
    Ok((builder.finish(&results)?, threader.checks))
}

fn number(builder: &Builder, number: usize) -> Value {
    builder.index(ElementType::I32, number).value()
}

/// Whether control flow may change the status, or must heed it.
fn needs_status(function: &Function, node: &Node) -> bool {
    let may_not_end = |function: &Function, node: &Node| {
        matches!(node.op, Op::While { .. }) && trip_count(function, node).is_none()
    };
    node.op.is_control_flow()
        && (node.op.has_effects()
            || may_not_end(function, node)
            || node.op.computations().into_iter().any(|nested| any_node(nested, may_not_end)))
}

#[derive(Default)]
struct Threader {
    checks: Vec<Check>,
    threaded: FxHashMap<Computation, Computation>,
}

impl Threader {
    /// Copies `function` into `builder`, and gives its results and the status after it.
    fn splice(
        &mut self,
        builder: &Builder,
        function: &Function,
        arguments: &[Value],
        mut status: Value,
    ) -> Result<(Vec<Value>, Value)> {
        let results = function.replay(arguments.iter().copied(), |node, operands| {
            builder.set_location(node.location.clone());
            let mut results = match &node.op {
                Op::Check { message } => {
                    self.checks.push(Check { message: message.clone(), location: node.location.clone() });
                    let [holds, before, own] =
                        [operands[0], status, number(builder, self.checks.len())].map(|x| builder.tensor(x));
                    vec![(holds | before.ne(0)).select(before, own).value()]
                }
                _ if !needs_status(function, node) => return builder.push(node.op.clone(), operands),
                Op::While { condition, body } => {
                    let is_counted = trip_count(function, node).is_some();
                    self.repeat(builder, [condition, body], is_counted, operands, status)?
                }
                op => {
                    let op = op.map_computations(|nested| self.thread(nested))?;
                    builder.push(op, &[operands, &[status]].concat())?.into_vec()
                }
            };
            status = results.pop().expect("the status is the last result");
            Ok(results.into())
        })?;
        Ok((results, status))
    }

    /// `function` with the status as its last parameter and its last result.
    fn thread(&mut self, function: &Computation) -> Result<Computation> {
        if let Some(threaded) = self.threaded.get(function) {
            return Ok(threaded.clone());
        }
        let builder = Builder::new(function.name());
        let parameters = declare(&builder, &function.types(function.parameters()));
        let status = builder.parameter(TensorType::scalar(ElementType::I32)).value();
        let (results, status) = self.splice(&builder, function, &parameters, status)?;
        let threaded = builder.finish(&[results, vec![status]].concat())?;
        self.threaded.insert(function.clone(), threaded.clone());
        Ok(threaded)
    }

    /// The loop's results, and then the status.
    ///
    /// A condition cannot return a status, so it moves to before the loop and to the end of the body, and
    /// its answer becomes state. But a counted loop ends anyway, and devices run it faster as it is.
    fn repeat(
        &mut self,
        builder: &Builder,
        [condition, body]: [&Computation; 2],
        is_counted: bool,
        operands: &[Value],
        status: Value,
    ) -> Result<Vec<Value>> {
        let (state, invariants) = operands.split_at(body.results().len());
        let moved = (!is_counted || condition.has_effects()).then(|| self.thread(condition)).transpose()?;
        // What joins the state: the status, and whether to go on if the condition has moved.
        let added =
            |builder: &Builder, state: &[Value], invariants: &[Value], status| -> Result<Vec<Value>> {
                let Some(condition) = &moved else { return Ok(vec![status]) };
                let answer = builder.inline(condition, &[state, invariants, &[status]].concat())?;
                Ok(vec![answer[1], (builder.tensor(answer[0]) & builder.tensor(answer[1]).eq(0)).value()])
            };
        let first = added(builder, state, invariants, status)?;
        let types = [state, &first, invariants].map(|values| builder.so_far().types(values));

        let test = Builder::new(condition.name());
        let [state_now, added_now, fixed] = types.each_ref().map(|types| declare(&test, types));
        let goes_on = match moved {
            Some(_) => vec![added_now[1]],
            None => test.inline(condition, &[state_now, fixed].concat())?,
        };

        let step = Builder::new(body.name());
        let [state_now, added_now, fixed] = types.each_ref().map(|types| declare(&step, types));
        let (next, status) = self.splice(&step, body, &[&state_now[..], &fixed].concat(), added_now[0])?;
        let next = [&next[..], &added(&step, &next, &fixed, status)?].concat();

        let op = Op::While { condition: test.finish(&goes_on)?, body: step.finish(&next)? };
        Ok(builder.push(op, &[state, &first, invariants].concat())?[..=state.len()].to_vec())
    }
}
