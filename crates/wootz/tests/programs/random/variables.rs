//! Random programs as functions whose donated parameters are variables.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use wootz::{Argument, Array, Client, Declaration, Function, FunctionOptions, Result, Variable, internal};
use wootz_ir::Literal;

use super::scope::{STEPS, generate};
use super::{RandomProgram, compare, effects, search};

/// The host call comes after every result, when an update that was made too early would show.
fn function(program: &RandomProgram, fails: Arc<AtomicBool>) -> Result<Function> {
    let mut client = Client::new()?;
    client.register(
        "last",
        move |_| if fails.load(Ordering::Relaxed) { Err("asked to".into()) } else { Ok(()) },
    );
    let (computation, donations) =
        (internal::computation(program.function.clone()), program.donations.clone());
    let names = Vec::from_iter((0..program.arguments.len()).map(|position| position.to_string()));
    let declaration = names.iter().fold(Declaration::new("random"), |all, name| all.resource(name));
    Function::build(&client, declaration, &FunctionOptions::new(), move |b, scope| {
        let read = |(name, ty): (&String, wootz::Type)| scope.resource(name)?.read(ty.element());
        let values = names.iter().zip(computation.parameter_types()).map(read).collect::<Result<Vec<_>>>()?;
        let results = b.call(&computation, &values);
        for &(parameter, result) in &donations {
            scope.resource(&names[parameter])?.assign(results[result])?;
        }
        b.custom_call("last", &results, []);
        let is_output = |&(position, _): &(usize, _)| donations.iter().all(|donation| donation.1 != position);
        Ok(results.into_iter().enumerate().filter(is_output).map(|(_, result)| result).collect())
    })
}

/// The variables after a call that fails, and then the program's results from one that does not.
fn fail_then_succeed(program: &RandomProgram) -> Result<(Vec<Literal>, Vec<Literal>)> {
    let fails = Arc::new(AtomicBool::new(true));
    let function = function(program, fails.clone())?;
    let values = program
        .arguments
        .iter()
        .map(|literal| Ok(internal::from_engine(wootz_engine::Array::from_literal(literal)?)));
    let variables =
        values.map(|value: Result<Array>| value.map(Variable::new)).collect::<Result<Vec<_>>>()?;
    let arguments = Vec::from_iter(variables.iter().map(Argument::from));
    let literal =
        |array: Result<Array>| -> Result<Literal> { Ok(internal::into_engine(array?).to_literal()?) };

    assert!(function.call(&arguments).is_err_and(|error| error.message().contains("asked to")));
    let left = variables.iter().map(|variable| literal(variable.read())).collect::<Result<_>>()?;
    fails.store(false, Ordering::Relaxed);
    let mut outputs = function.call(&arguments)?.into_iter();
    let result = |position| match program.donations.iter().find(|donation| donation.1 == position) {
        Some(&(parameter, _)) => literal(variables[parameter].read()),
        None => literal(Ok(outputs.next().expect("each other result is an output"))),
    };
    Ok((left, (0..program.function.results().len()).map(result).collect::<Result<_>>()?))
}

#[test]
fn a_call_updates_all_its_variables_or_none() {
    search(
        60,
        3_000,
        |seed| generate(seed, usize::MAX, STEPS),
        |program| {
            if program.donations.is_empty() || effects::has_any(&program.function) {
                return Ok(());
            }
            let (left, results) = fail_then_succeed(program).map_err(|error| error.to_string())?;
            if left != program.arguments {
                return Err("a failed call changed a variable".into());
            }
            compare::results(&program.function, &results, &program.interpret().results)
        },
    );
}
