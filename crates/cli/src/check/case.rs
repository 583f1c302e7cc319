//! Turns a self-checking program inside out: its inputs become parameters, so that no constant folder
//! can answer for generated code, and what it checks becomes its results.

use anyhow::{Context, Result};
use wootz_ir::{Builder, Computation, Definition, Function, Literal, Location, Op, Value};

use super::compare::Demand;
use super::host::DevicePrograms;

/// The function that gives the inputs of a program that JAX produced.
const INPUTS: &str = "inputs";

pub struct Case {
    pub computation: Computation,
    pub arguments: Vec<Literal>,
    pub checks: Vec<Expectation>,
    /// What it runs on several devices.
    pub parallel: Vec<DevicePrograms>,
}

/// A demand on the result at the same position as the check.
pub struct Expectation {
    pub demand: Demand,
    pub expected: Expected,
    pub location: Location,
}

pub enum Expected {
    /// Known without running, so a fault cannot spoil both sides alike.
    Argument(usize),
    Result(usize),
}

impl Case {
    pub fn new(program: &Function) -> Result<Self> {
        let names_inputs =
            program.nodes().iter().any(|node| matches!(&node.op, Op::Call(f) if f.name() == INPUTS));
        let mut lifter =
            Lifter { builder: Builder::new(program.name()), arguments: Vec::new(), checks: Vec::new() };
        let returned = lifter.inline(program, &[], !names_inputs)?;

        let mut results: Vec<Value> = lifter.checks.iter().map(|&(_, [actual, _], _)| actual).collect();
        let mut checks = Vec::new();
        for (demand, [_, expected], location) in lifter.checks {
            let expected = match lifter.builder.so_far().definition(expected) {
                Definition::Parameter(index) => Expected::Argument(index),
                Definition::Result { .. } => {
                    results.push(expected);
                    Expected::Result(results.len() - 1)
                }
            };
            checks.push(Expectation { demand, expected, location });
        }
        if checks.is_empty() {
            results = returned;
        }
        Ok(Self {
            computation: lifter.builder.finish(&results)?,
            arguments: lifter.arguments,
            checks,
            parallel: Vec::new(),
        })
    }

    pub fn expected<'a>(&'a self, check: &Expectation, results: &'a [Literal]) -> &'a Literal {
        match check.expected {
            Expected::Argument(index) => &self.arguments[index],
            Expected::Result(index) => &results[index],
        }
    }

    pub fn verify(&self, results: &[Literal]) -> Result<()> {
        self.checks.iter().zip(results).try_for_each(|(check, actual)| {
            let place = || check.location.as_ref().map_or("a check".into(), |source| source.to_string());
            check.demand.verify(actual, self.expected(check, results)).with_context(place)
        })
    }
}

struct Lifter {
    builder: Builder,
    arguments: Vec<Literal>,
    checks: Vec<(Demand, [Value; 2], Location)>,
}

impl Lifter {
    /// Copies `function` in. A program that names its inputs keeps its other scalar constants, as a real
    /// program would, so that rewrites that look for them are tested too.
    fn inline(
        &mut self,
        function: &Function,
        arguments: &[Value],
        lifts_scalars: bool,
    ) -> Result<Vec<Value>> {
        let mut copies = vec![None; function.value_count()];
        let copy = |copies: &[Option<Value>], values: &[Value]| -> Vec<Value> {
            values.iter().filter_map(|value| copies[value.index()]).collect()
        };
        for (parameter, &argument) in function.parameters().iter().zip(arguments) {
            copies[parameter.index()] = Some(argument);
        }
        for node in function.nodes() {
            let operands = copy(&copies, &node.operands);
            self.builder.set_location(node.location.clone());
            let results = match (&node.op, &operands[..]) {
                (Op::Constant(literal), _) if lifts_scalars || literal.ty().rank() > 0 => {
                    self.arguments.push(literal.clone());
                    vec![self.builder.parameter(literal.ty().clone()).value()]
                }
                (Op::Call(callee), _) => {
                    self.inline(callee, &operands, lifts_scalars || callee.name() == INPUTS)?
                }
                (Op::CustomCall(call), &[actual, expected])
                    if node.results.is_empty()
                        && let Some(demand) = Demand::of(call) =>
                {
                    self.checks.push((demand, [actual, expected], node.location.clone()));
                    Vec::new()
                }
                (op, _) => self.builder.push(op.clone(), &operands)?.to_vec(),
            };
            for (result, value) in node.results.iter().zip(results) {
                copies[result.index()] = Some(value);
            }
        }
        Ok(copy(&copies, function.results()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_become_arguments() {
        let text = "
            func.func @main() {
              %x = call @inputs() : () -> tensor<f32>
              %two = stablehlo.constant dense<2.0> : tensor<f32>
              %y = stablehlo.multiply %x, %two : tensor<f32>
              check.expect_eq %y, %y : tensor<f32>
              return
            }
            func.func private @inputs() -> tensor<f32> {
              %x = stablehlo.constant dense<3.0> : tensor<f32>
              return %x : tensor<f32>
            }";
        let arguments = |text: &str| {
            let source = wootz_stablehlo::parse("test", text.as_bytes()).unwrap();
            Case::new(&source.specialize("main", &[]).unwrap()).unwrap().arguments
        };
        assert_eq!(arguments(text), [Literal::scalar(3f32)]);
        assert_eq!(arguments(&text.replace("@inputs", "@samples")), [3f32, 2.0].map(Literal::scalar));
    }
}
