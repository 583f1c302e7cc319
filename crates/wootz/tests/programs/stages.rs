//! Holds the planner to its decisions: what a file's case expects of a stage is what `wootz explain` prints.
//!
//! | Comment | Meaning |
//! | --- | --- |
//! | `// stage: NAME` | The lines after it that start with `// \|` are the stage `fusion`, `schedule`, `buffers` or `vir`. |
//! | `// machine: NAME` | Plan for `sse2`, `avx512`, `neon` or the `invented` machine, rather than for AVX2. |
//! | `// donate: P R` | Parameter `P` is donated to result `R`. |
//!
//! `make bless` rewrites the expected lines. Each such case is also run on small whole numbers, and must give the
//! interpreter's very bits, unless it says `// options: inexact`.

use std::fs;

use wootz_compile::{Isa, Machine, Options, Stages};
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{Literal, TensorType};

use crate::files::{Case, Result, SEPARATOR, cases_of, check_all, files};
use crate::native;

#[test]
fn stages_are_as_the_files_say() {
    let (mut stale, is_blessing) = (Vec::new(), std::env::var_os("WOOTZ_BLESS").is_some());
    for file in files() {
        let cases = cases_of(&file);
        let texts = Vec::from_iter(cases.iter().map(|case| blessed(case).expect(&case.name)));
        for (case, text) in cases.iter().zip(&texts).filter(|(case, text)| case.text != **text) {
            stale.push(format!("{} should now be:\n{text}", case.name));
        }
        if is_blessing {
            fs::write(file, texts.join(SEPARATOR)).unwrap();
        }
    }
    assert!(is_blessing || stale.is_empty(), "{}\nIf that is right, run `make bless`.", stale.join("\n"));
}

#[test]
fn what_the_files_plan_matches_the_interpreter() {
    check_all(|case| {
        if case.directives("stage").next().is_none() || case.words("options").any(|word| word == "inexact") {
            return Ok(());
        }
        let (function, mut options) = (case.function()?, options(case)?);
        options.machine = options.machine.on_host();
        let arguments = Vec::from_iter(function.types(function.parameters()).iter().map(whole_numbers));
        let actual = native::run(&native::compile(&function, &options)?, &arguments)?;
        if actual == evaluate(&function, &arguments, &mut NoHost)? {
            Ok(())
        } else {
            Err("the results differ".into())
        }
    });
}

fn whole_numbers(ty: &TensorType) -> Literal {
    let mut rng = fastrand::Rng::with_seed(ty.count() as u64);
    let element = |_| Literal::from_f64(ty.element, rng.i8(1..6).into()).bytes().to_vec();
    Literal::from_bytes(ty.clone(), &Vec::from_iter((0..ty.count()).flat_map(element))).unwrap()
}

fn options(case: &Case) -> Result<Options> {
    let machine = match case.words("machine").next() {
        None => Machine::of(Isa::Avx2),
        Some("sse2") => Machine::of(Isa::Sse2),
        Some("avx512") => Machine::of(Isa::Avx512),
        Some("neon") => Machine::of(Isa::Neon),
        Some("invented") => Machine::invented(Isa::Avx2),
        Some(other) => return Err(format!("no machine is called {other}").into()),
    };
    let numbers = case.words("donate").map(str::parse).collect::<std::result::Result<Vec<usize>, _>>()?;
    Ok(Options {
        donations: numbers.chunks(2).map(|pair| (pair[0], pair[1])).collect(),
        ..Options::new(machine)
    })
}

/// The case's text, with what each stage is now.
fn blessed(case: &Case) -> Result<String> {
    let mut text = String::new();
    for line in case.text.split_inclusive('\n').filter(|line| !line.starts_with("// |")) {
        text += line;
        let Some(name) = line.strip_prefix("// stage: ").map(str::trim) else { continue };
        let stages = Stages::new(&case.function()?, &options(case)?)?;
        let stage = stages.named(name).ok_or(format!("no stage is called {name}"))?[0];
        // Source lines would move whenever the text above them does.
        let is_kept = |line: &&str| !line.is_empty() && !line.trim_start().starts_with("from ");
        for line in wootz_explain::text(&stages, stage)?.lines().filter(is_kept) {
            text += &format!("// | {line}\n");
        }
    }
    Ok(text)
}
