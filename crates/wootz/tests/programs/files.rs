//! Runs the `.mlir` files under `tests/` at the root of the repository.
//!
//! A file holds cases, parted by `// -----`. These comments say what to do with a case's `@main`:
//!
//! | Comment | Meaning |
//! | --- | --- |
//! | `// passes: NAME…` | Run these passes rather than the whole pipeline. |
//! | `// options: fast-math` | Allow inexact rules. |
//! | `// rules: NAME…` | `simplify` must use these rules. |
//! | `// CHECK: TEXT` | The printed result has `TEXT` on a line after the last one matched. |
//! | `// CHECK-NOT: TEXT` | It has no `TEXT` between the lines that the `CHECK`s around this one match. |
//! | `// run: @main(ARGUMENT, …) == RESULT, …` | Holds on the interpreter, before and after the passes, and on compiled code. |
//! | `// error: TEXT` | The passes refuse the case, with `TEXT` in their message. |
//!
//! Floats are compared bit for bit, except that any NaN matches `nan`. `stages` has the comments that pin a plan.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use wootz_engine::Connections;
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{Computation, Literal, TensorType};
use wootz_optimize::simplify::{rules, simplify_with};
use wootz_optimize::{Options, PIPELINE, run_passes};
use wootz_runtime::Guard;

use crate::native;

pub const SEPARATOR: &str = "// -----";

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

pub struct Case {
    /// The file and the first line.
    pub name: String,
    pub text: String,
    lines_before: usize,
}

#[test]
fn passes_do_what_the_files_say() {
    check_all(Case::check_passes);
}

#[test]
fn compiled_code_gives_what_the_files_say() {
    check_all(|case| {
        if case.directives("run").next().is_none() {
            return Ok(());
        }
        let options = native::Options { fast_math: case.options()?.fast_math, ..native::options() };
        let function = case.function()?;
        let executable = native::compile(&function, &options)?;
        case.check_runs(&function, |arguments| {
            Ok(executable
                .run_literals(arguments, Connections { guard: Some(Guard::After), ..native::threads() })?)
        })
    });
}

#[test]
fn every_rule_has_a_file_test() {
    let cases = cases();
    let named: BTreeSet<_> = cases.iter().flat_map(|case| case.words("rules")).collect();
    assert_eq!(named, rules().map(|rule| rule.name).collect());
}

pub fn check_all(check: impl Fn(&Case) -> Result) {
    let failure = |case: &Case| check(case).err().map(|error| format!("{}: {error}", case.name));
    let failures: Vec<_> = cases().iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn files() -> Vec<PathBuf> {
    let (mut pending, mut files) = (vec![root().join("tests")], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "mlir") {
            files.push(path);
        }
    }
    assert!(!files.is_empty());
    files
}

pub fn cases_of(path: &Path) -> Vec<Case> {
    let mut lines_before = 0;
    let case = |text: &str| {
        let name = format!("{}:{}", path.strip_prefix(root()).unwrap().display(), lines_before + 1);
        let case = Case { name, text: text.into(), lines_before };
        lines_before += text.matches('\n').count();
        case
    };
    fs::read_to_string(path).unwrap().split(SEPARATOR).map(case).collect()
}

fn cases() -> Vec<Case> {
    files().iter().flat_map(|path| cases_of(path)).collect()
}

impl Case {
    /// The key and the value of each `// KEY: VALUE`.
    fn comments(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.lines().filter_map(|line| line.split_once("// ")?.1.split_once(": "))
    }

    pub fn directives(&self, key: &'static str) -> impl Iterator<Item = &str> {
        self.comments().filter(move |&(own, _)| own == key).map(|(_, value)| value)
    }

    pub fn words(&self, key: &'static str) -> impl Iterator<Item = &str> {
        self.directives(key).flat_map(str::split_whitespace)
    }

    fn options(&self) -> Result<Options> {
        match self.words("options").collect::<Vec<_>>()[..] {
            [] | ["inexact"] => Ok(Options::default()),
            ["fast-math"] => Ok(Options { fast_math: true, ..Options::default() }),
            ref other => Err(format!("unknown options {other:?}").into()),
        }
    }

    pub fn function(&self) -> Result<Computation> {
        let file = self.name.split(':').next().unwrap();
        // Blank lines keep the line numbers in diagnostics right.
        let text = "\n".repeat(self.lines_before) + &self.text;
        Ok(wootz_stablehlo::parse(file, text.as_bytes())?.specialize("main", &[])?)
    }

    fn check_passes(&self) -> Result {
        let (function, options) = (self.function()?, self.options()?);
        let pass =
            |name| PIPELINE.iter().copied().find(|pass| pass.name == name).ok_or(format!("no pass {name}"));
        let passes = self.words("passes").map(pass).collect::<std::result::Result<Vec<_>, _>>()?;
        let outcome =
            run_passes(&function, if passes.is_empty() { PIPELINE } else { &passes }, &options, |_, _, _| {});
        let result = match (outcome, self.directives("error").next()) {
            (Err(error), Some(text)) if error.message.contains(text) => return Ok(()),
            (Ok(_), Some(text)) => return Err(format!("expected the error `{text}`").into()),
            (outcome, _) => outcome?,
        };

        let used = RefCell::new(BTreeSet::new());
        simplify_with(&function, &options, &|rule| {
            used.borrow_mut().insert(rule.name);
            true
        })?;
        if let Some(rule) = self.words("rules").find(|rule| !used.borrow().contains(rule)) {
            return Err(format!("the rule {rule} was not used, only {:?}", used.borrow()).into());
        }
        let printed = wootz_stablehlo::print(&result);
        self.check_text(&printed).map_err(|error| format!("{error} in\n{printed}"))?;
        [&function, &result].into_iter().try_for_each(|function| {
            self.check_runs(function, |arguments| Ok(evaluate(function, arguments, &mut NoHost)?))
        })
    }

    fn check_text(&self, printed: &str) -> Result {
        let (mut lines, mut forbidden) = (printed.lines(), Vec::new());
        let mut advance = |wanted: Option<&str>, forbidden: Vec<&str>| {
            for line in lines.by_ref() {
                if wanted.is_some_and(|text| line.contains(text)) {
                    return Ok(());
                }
                if let Some(text) = forbidden.iter().find(|&text| line.contains(text)) {
                    return Err(format!("found `{text}`"));
                }
            }
            wanted.map_or(Ok(()), |text| Err(format!("did not find `{text}`")))
        };
        for (key, text) in self.comments() {
            match key {
                "CHECK" => advance(Some(text), std::mem::take(&mut forbidden))?,
                "CHECK-NOT" => forbidden.push(text),
                _ => {}
            }
        }
        Ok(advance(None, forbidden)?)
    }

    fn check_runs(&self, function: &Computation, run: impl Fn(&[Literal]) -> Result<Vec<Literal>>) -> Result {
        for line in self.directives("run") {
            let sides = line.strip_prefix("@main(").and_then(|rest| rest.split_once(") == "));
            let (arguments, expected) = sides.ok_or("expected `@main(…) == …`")?;
            let actual = run(&literals(arguments, function.types(function.parameters()))?)?;
            let expected = literals(expected, function.types(function.results()))?;
            if let Some((got, want)) = actual.iter().zip(&expected).find(|(got, want)| !same(got, want)) {
                return Err(format!("got {got:?} for {want:?} in `{line}`").into());
            }
        }
        Ok(())
    }
}

/// Tensors of the given types, from their elements in row-major order. Brackets are only for the reader.
fn literals(text: &str, types: Vec<TensorType>) -> Result<Vec<Literal>> {
    let mut words = text.split([' ', ',', '[', ']']).filter(|word| !word.is_empty());
    let mut literals = Vec::new();
    for ty in types {
        let (element, mut bytes) = (ty.element.real(), Vec::new());
        while bytes.len() < ty.bytes() {
            let scalar = match words.next().ok_or(format!("too few elements for a {ty} in `{text}`"))? {
                word @ ("true" | "false") => Literal::from_integer(element, (word == "true").into()),
                word if element.is_float() => Literal::from_f64(element, word.parse()?),
                word => Literal::from_integer(element, word.parse()?),
            };
            bytes.extend(scalar.bytes());
        }
        literals.push(Literal::from_bytes(ty, &bytes)?);
    }
    words.next().map_or(Ok(literals), |_| Err(format!("too many elements in `{text}`").into()))
}

fn same(a: &Literal, b: &Literal) -> bool {
    let is_nan = |literal: &Literal, position| literal.float_at(position).is_some_and(f64::is_nan);
    a.ty() == b.ty()
        && (0..a.ty().count()).all(|i| a.bits_at(i) == b.bits_at(i) || is_nan(a, i) && is_nan(b, i))
}
