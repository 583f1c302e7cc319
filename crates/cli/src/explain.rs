//! `wootz explain`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use clap::Args;
use wootz::{CancelToken, Client, CompileOptions, RunOptions};
use wootz_compile::Stages;
use wootz_explain::Profile;

use crate::bench::Runner;
use crate::inputs;
use crate::model::{ModelFile, PreparedCall};

const PROFILING: Duration = Duration::from_millis(300);
/// A loop may never end on inputs that were not made for it.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ModelFile,
    /// Arrays for the inputs and variables, as for `run` [default: drawn at random]
    #[arg(long, short, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// summary, input, passes, a pass's name, optimized, fusion, buffers, vir, legal, llvm or asm [default: summary]
    #[arg(long, value_name = "S")]
    stage: Option<String>,
    /// Run the program, and write a page with its kernel graph, profile and buffer lifetimes
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn explain(options: &Options, out: &mut dyn Write) -> Result<()> {
    let model = options.file.load()?;
    let (declaration, is_drawn) = (&model.function.declaration, options.input.is_empty());
    let mut call = model.call(if is_drawn {
        inputs::draw(declaration)?
    } else {
        inputs::read(declaration, &options.input)?
    })?;
    let stages = Stages::new(&call.computation, &call.compiler_options()?)?;

    if let Some(name) = options.stage.as_deref().or(options.html.is_none().then_some("summary")) {
        let Some(chosen) = stages.named(name) else {
            let names = Vec::from_iter(stages.list().into_iter().map(|stage| stages.name(stage)));
            bail!("there is no stage `{name}`; this program has passes, {}", names.join(", "));
        };
        for stage in chosen {
            out.write_all(wootz_explain::text(&stages, stage)?.as_bytes())?;
        }
    }
    if let Some(path) = &options.html {
        let profile = profile(&Client::new()?, &mut call, is_drawn).map_err(|error| format!("{error:#}"));
        let page = wootz_explain::page(
            &stages,
            &options.file.path.to_string_lossy(),
            profile.as_ref().map_err(String::as_str),
        );
        fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn profile(client: &Client, call: &mut PreparedCall, is_drawn: bool) -> Result<Profile> {
    let (executable, token) =
        (call.compile(client, CompileOptions::new().profile(true))?, CancelToken::new());
    let mut runner = Runner::new(call, RunOptions::new().cancel_token(&token));
    let (_running, ended) = mpsc::channel::<()>();
    if is_drawn {
        thread::Builder::new().spawn(move || {
            let _ = ended.recv_timeout(PATIENCE);
            token.cancel();
        })?;
    }
    let inputs = if is_drawn { "random inputs" } else { "the given inputs" };
    let failure = || format!("the program did not run on {inputs}");
    runner.once(&executable).with_context(failure)?;
    executable.reset_profile();
    let times = runner.repeat(&executable, PROFILING).with_context(failure)?;

    let (runs, threads) = (times.len() as f64, client.threads());
    let kernels = executable
        .profile()
        .into_iter()
        .map(|kernel| (kernel.calls as f64 / runs, kernel.time.div_f64(runs)));
    Ok(Profile {
        method: format!(
            "The mean of {runs} runs on {inputs}, with counters in the code. Threads: {threads}."
        ),
        run: Duration::from_secs_f64(times.iter().sum::<f64>() / runs),
        kernels: kernels.collect(),
    })
}
