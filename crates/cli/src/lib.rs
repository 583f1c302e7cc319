//! The `wootz` command, as a library so that other launchers can offer it too.

#![forbid(unsafe_code)]

mod arrays;
mod bench;
mod build;
mod check;
mod device;
mod explain;
mod info;
mod inputs;
mod model;
mod run;
mod show;
mod speed_up;
mod tfcompile;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{Args, Parser};
use wootz::{CompileOptions, Engine};

/// Compiles tensor programs to native code, and runs them.
#[derive(Parser)]
#[command(name = "wootz", bin_name = "wootz", version, arg_required_else_help = true)]
#[command(after_help = "Set WOOTZ_THREADS to choose how many threads compile and run a program.")]
enum Command {
    /// Run a program, and print or save its results
    Run(run::Options),
    /// Run StableHLO's self-checking programs
    Check(check::Options),
    /// Time how long a program takes to compile and to run
    Bench(bench::Options),
    /// Show what the compiler makes of a program, at any stage
    Explain(explain::Options),
    /// List a model's signatures, inputs, outputs, variables and unsupported ops
    Info(info::Options),
    /// List the devices that a PJRT plugin offers
    Devices(device::Options),
    /// Compile a program to a C library that needs nothing, or to an executable for a device
    Build(build::Options),
    /// Print the CMake module whose wootz_add_library compiles a model as part of a build
    Cmake,
    /// Compile a graph to an object file and a C++ class, with tfcompile's flags
    Tfcompile(tfcompile::Options),
}

#[derive(Args, Clone, Copy)]
struct EngineChoice {
    /// Use the slow reference interpreter instead of compiling
    #[arg(long)]
    interpret: bool,
}

impl EngineChoice {
    fn options(self) -> CompileOptions {
        CompileOptions::new().engine(if self.interpret { Engine::Interpreter } else { Engine::Native })
    }
}

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const WRONG_CALL: u8 = 2;

/// Runs the command and returns its exit status. The first argument is the command's own name.
pub fn main(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let command = match Command::try_parse_from(arguments.into_iter().map(Into::into)) {
        Ok(command) => command,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { WRONG_CALL } else { SUCCESS };
        }
    };
    let out = &mut StandardOutput(io::stdout());
    let outcome = wootz_runtime::as_compiler(|| match command {
        Command::Run(options) => run::run(&options, out).map(|()| SUCCESS),
        Command::Check(options) => {
            check::check(&options, out).map(|passed| if passed { SUCCESS } else { FAILURE })
        }
        Command::Explain(options) => explain::explain(&options, out).map(|()| SUCCESS),
        Command::Info(options) => info::info(&options, out).map(|()| SUCCESS),
        Command::Devices(options) => device::devices(&options, out).map(|()| SUCCESS),
        Command::Bench(options) => bench::bench(&options, out).map(|()| SUCCESS),
        Command::Build(options) => build::build(&options, out).map(|()| SUCCESS),
        Command::Cmake => Ok(out.write_all(wootz_export::CMAKE_FUNCTION.as_bytes()).map(|()| SUCCESS)?),
        Command::Tfcompile(options) => tfcompile::tfcompile(&options, out).map(|()| SUCCESS),
    });
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error:#}");
        FAILURE
    })
}

/// Standard output, whose reader may leave early, as `head` does, without that being a failure.
struct StandardOutput(io::Stdout);

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
