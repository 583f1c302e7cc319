//! `wootz bench`.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use serde_json::json;
use wootz::{Array, CompileOptions, Device, Executable, KernelProfile, RunOptions, internal};
use wootz_runtime::ThreadPool;

use crate::model::{ModelChoice, PreparedCall};
use crate::speed_up::SpeedUp;
use crate::{inputs, show};

const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 1_000_000;
/// The arithmetic per byte from which a kernel's speed is better told in GFLOP/s than in GB/s.
const COMPUTE_BOUND: u64 = 4;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelChoice,
    /// List the kernels by the time that they take, and model the speed-up on many cores
    #[arg(long)]
    profile: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// How long to keep running
    #[arg(long, value_name = "S", default_value = "1", value_parser = seconds)]
    seconds: Duration,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn bench(options: &Options, out: &mut dyn Write) -> Result<()> {
    let client = options.model.client()?;
    let start = Instant::now();
    let model = options.model.load()?;
    let loading = start.elapsed();

    let (declaration, files) = (&model.function.declaration, &options.model.input);
    let values =
        if files.is_empty() { inputs::draw(declaration)? } else { inputs::read(declaration, files)? };
    let mut call = model.call(values)?;
    let uncached = internal::without_disk_cache(CompileOptions::new());
    let start = Instant::now();
    if *client.device() == Device::cpu() {
        call.pack_weights()?;
    }
    let executable = call.compile(&client, uncached.clone())?;
    let compile = (loading + call.specializing + start.elapsed()).as_secs_f64();

    let mut runner = Runner::new(&mut call, RunOptions::new());
    runner.staged = internal::staged(&executable, &runner.arguments)?.map(|step| Box::new(step) as _);
    let first = runner.once(&executable)?;
    let times = runner.repeat(&executable, options.seconds)?;
    let (median, fastest, runs) = (times[times.len() / 2], times[0], times.len());

    let (mut kernels, mut speed_up) = (Vec::new(), None);
    if options.profile {
        // Counters cost time, so the figures above are of code without them.
        let counted = call.compile(&client, uncached.clone().profile(true))?;
        runner.once(&counted)?;
        counted.reset_profile();
        let runs = runner.repeat(&counted, options.seconds)?.len();
        kernels.extend(
            counted
                .profile()
                .into_iter()
                .filter(|k| k.calls > 0)
                .map(|profile| TimedKernel { profile, runs }),
        );
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.profile.time));
    }
    if options.profile && runner.staged.is_none() {
        let pool = Arc::new(ThreadPool::stopwatch());
        let timed = call.compile(&internal::with_pool(&client, pool.clone()), uncached)?;
        runner.once(&timed)?;
        pool.take_job_times();
        let times = runner.repeat(&timed, options.seconds)?;
        speed_up = Some(SpeedUp::new(pool.take_job_times(), &times));
    }

    let threads = client.threads();
    if options.json {
        let mut report = json!({
            "compile_s": compile, "first_run_s": first, "run_s": median, "fastest_run_s": fastest,
            "runs": runs, "threads": threads,
        });
        if options.profile {
            report["kernels"] = kernels.iter().map(TimedKernel::json).collect();
        }
        speed_up.inspect(|speed_up| speed_up.add_to(&mut report));
        return Ok(writeln!(out, "{report}")?);
    }
    let [compile, first, median, fastest] = [compile, first, median, fastest].map(show::duration);
    writeln!(out, "compile    {compile}\nfirst run  {first}")?;
    writeln!(out, "run        {median} (median of {runs}; fastest {fastest}; threads: {threads})")?;
    if let Some(speed_up) = speed_up {
        speed_up.write(out)?;
    }
    if options.profile {
        write_table(&kernels, out)?;
    }
    Ok(())
}

/// Calls a program as a training loop would: a result that took over a donated argument is the next one.
pub struct Runner<'e> {
    options: RunOptions,
    arguments: Vec<Array>,
    donations: Vec<(usize, usize)>,
    /// On a plugin's device, the arguments stay there and no copy is timed.
    staged: Option<Box<dyn FnMut() -> wootz::Result<()> + 'e>>,
}

impl Runner<'_> {
    /// Takes the call's operands.
    pub fn new(call: &mut PreparedCall, options: RunOptions) -> Self {
        Self { options, arguments: call.take_operands(), donations: call.donations.clone(), staged: None }
    }

    /// The seconds that one call takes.
    pub fn once(&mut self, executable: &Executable) -> Result<f64> {
        if let Some(step) = &mut self.staged {
            let start = Instant::now();
            return Ok(step().map(|()| start.elapsed().as_secs_f64())?);
        }
        let mut next: Vec<_> = self.arguments.iter().cloned().map(Some).collect();
        self.donations.iter().for_each(|&(parameter, _)| next[parameter] = None);
        let arguments = std::mem::take(&mut self.arguments);

        let start = Instant::now();
        let results = executable.run_with(arguments, &self.options)?;
        let seconds = start.elapsed().as_secs_f64();

        self.donations
            .iter()
            .for_each(|&(parameter, result)| next[parameter] = Some(results[result].clone()));
        self.arguments.extend(next.into_iter().flatten());
        Ok(seconds)
    }

    /// The seconds of each call, least first.
    pub fn repeat(&mut self, executable: &Executable, period: Duration) -> Result<Vec<f64>> {
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < MIN_RUNS || times.len() < MAX_RUNS && start.elapsed() < period {
            times.push(self.once(executable)?);
        }
        times.sort_by(f64::total_cmp);
        Ok(times)
    }
}

struct TimedKernel {
    profile: KernelProfile,
    runs: usize,
}

impl TimedKernel {
    fn per_run(&self, total: f64) -> f64 {
        total / self.runs as f64
    }

    fn seconds(&self) -> f64 {
        self.per_run(self.profile.time.as_secs_f64())
    }

    fn billions_per_second(&self, total: u64) -> f64 {
        total as f64 / self.profile.time.as_nanos().max(1) as f64
    }

    fn json(&self) -> serde_json::Value {
        let KernelProfile { name, location, calls, chunks, flops, bytes, .. } = &self.profile;
        json!({
            "name": name, "location": location.as_ref().map(ToString::to_string),
            "time_s": self.seconds(), "calls": self.per_run(*calls as f64), "chunks": chunks,
            "gflop_per_s": self.billions_per_second(*flops), "gb_per_s": self.billions_per_second(*bytes),
        })
    }
}

fn write_table(kernels: &[TimedKernel], out: &mut dyn Write) -> Result<()> {
    let total: f64 = kernels.iter().map(TimedKernel::seconds).sum();
    let width =
        kernels.iter().map(|kernel| kernel.profile.name.chars().count()).fold("kernel".len(), usize::max);
    writeln!(
        out,
        "\n{:>9} {:>6} {:>7} {:>6} {:>15}  {:width$}  source",
        "time", "share", "calls", "chunks", "speed", "kernel"
    )?;
    for kernel in kernels {
        let KernelProfile { name, location, calls, chunks, flops, bytes, .. } = &kernel.profile;
        let (work, unit) = if flops / COMPUTE_BOUND > *bytes { (flops, "GFLOP/s") } else { (bytes, "GB/s") };
        writeln!(
            out,
            "{:>9} {:>5.1}% {:>7.0} {chunks:>6} {:>7.1} {unit:7}  {name:width$}  {}",
            show::duration(kernel.seconds()),
            100.0 * kernel.seconds() / total.max(f64::MIN_POSITIVE),
            kernel.per_run(*calls as f64),
            kernel.billions_per_second(*work),
            location.as_ref().map_or("unknown".into(), ToString::to_string),
        )?;
    }
    Ok(())
}
