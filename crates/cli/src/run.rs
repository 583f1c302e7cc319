//! `wootz run`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wootz::{Client, RunOptions};
use wootz_engine::Array;
use wootz_ir::{ElementType, Literal};
use wootz_runtime::ThreadPool;

use crate::model::{ModelChoice, PreparedCall, literals};
use crate::{EngineChoice, arrays, inputs, show};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelChoice,
    /// Save the results as .npz, .npy or .safetensors instead of printing them
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineChoice,
    /// Compare with the interpreter, and name the first pass or kernel that is wrong
    #[arg(long, conflicts_with_all = ["interpret", "device"])]
    verify: bool,
}

pub fn run(options: &Options, out: &mut dyn Write) -> Result<()> {
    let client = options.model.client()?;
    let model = options.model.load()?;
    let mut call = model.call(inputs::read(&model.function.declaration, &options.model.input)?)?;
    let mut results = if options.verify {
        verified(&client, &call)?
    } else {
        let executable = call.compile(&client, options.engine.options())?;
        literals(executable.run_with(call.take_operands(), &RunOptions::new())?)?
    };

    for (position, &(output, axis)) in (call.outputs..).zip(&call.lengths) {
        let length = Array::from_literal(&results[position])?;
        results[output] = Array::from_literal(&results[output])?.cropped(axis, &length)?.to_literal()?;
    }
    let (mut named, mut labels) = (Vec::new(), Vec::new());
    let names = &model.function.declaration.outputs;
    for (position, (literal, name)) in results[..call.outputs].iter().zip(names).enumerate() {
        if literal.ty().element != ElementType::Token {
            // JAX's names for results, such as `result[0]`, are only shown.
            let is_label = model.is_stablehlo && *name != inputs::positional_name(position);
            labels.push(if is_label { format!(" ({name})") } else { String::new() });
            named.push((
                if model.is_stablehlo { inputs::positional_name(named.len()) } else { name.clone() },
                literal.clone(),
            ));
        }
    }
    for (name, result) in &call.variables {
        named.push((inputs::variable_name(name), results[*result].clone()));
        labels.push(String::new());
    }
    if let Some(path) = &options.output {
        return arrays::write(path, &named);
    }
    for ((name, literal), label) in named.iter().zip(labels) {
        let separator = if literal.ty().rank() == 0 { " = " } else { " =\n" };
        writeln!(out, "{name}{label}: {}{separator}{}", literal.ty(), show::tensor(literal))?;
    }
    Ok(())
}

/// The verdict goes to standard error, so that the output is that of any other run.
fn verified(client: &Client, call: &PreparedCall) -> Result<Vec<Literal>> {
    let arguments = call.operands.iter().map(Array::to_literal).collect::<Result<Vec<_>, _>>()?;
    let (pool, options) = (ThreadPool::new(client.threads()), call.compiler_options()?);
    let verified = wootz_verify::verify(&pool, &call.computation, &arguments, &options, Default::default())?;
    writeln!(io::stderr(), "verified: {verified}")?;
    Ok(verified.results)
}
