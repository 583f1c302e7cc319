//! A `@main` with a calling convention that the IR cannot express.

use rustc_hash::FxHashMap;
use wootz_ir::Computation;

use super::ops::braced;
use super::{BodyPrinter, PrintedModule, assignment, functions, typed, whole};
use crate::types::join;

/// How a program's caller sees it. The default is as [`print`](super::print) has it.
#[derive(Clone, Debug, Default)]
pub struct CallingConvention {
    /// Whether the parameters are the parts of one tuple.
    pub is_tuple: bool,
    /// The core that holds each parameter. Those past the end have none.
    pub parameter_cores: Vec<Option<usize>>,
    /// Likewise for each result.
    pub result_cores: Vec<Option<usize>>,
    /// `(parameter, result)` pairs of one type that may be one buffer. A tuple has none.
    pub donations: Vec<(usize, usize)>,
    /// Whether contractions ask for all their operands' bits, which an accelerator drops by default.
    pub full_precision: bool,
}

impl CallingConvention {
    /// A module whose `@main` calls `computation`.
    pub fn print(&self, computation: &Computation) -> String {
        let mut module = PrintedModule { full_precision: self.full_precision, ..PrintedModule::default() };
        let has_cores = self.parameter_cores.iter().chain(&self.result_cores).any(Option::is_some);
        if !self.is_tuple && !has_cores && self.donations.is_empty() {
            return whole(module, computation);
        }
        module.taken.insert("main".into());
        let callee = module.name(computation, "body");
        let printer = BodyPrinter { function: computation, depth: 0 };
        let (parameters, results) = (computation.parameters(), computation.results());
        let (parameter_types, result_types) = (printer.types(parameters), printer.types(results));
        let placed =
            |cores: &[Option<usize>], position: usize| cores.get(position).copied().flatten().map(sharding);
        let heirs = FxHashMap::from_iter(self.donations.iter().copied());

        let mut body = String::new();
        let declared = if self.is_tuple {
            let tuple = format!("tuple<{parameter_types}>");
            for (position, &parameter) in parameters.iter().enumerate() {
                let (name, ty) = (printer.value(parameter), computation.ty(parameter));
                body += &format!(
                    "    {name} = stablehlo.get_tuple_element %arguments[{position}] : ({tuple}) -> {ty}\n"
                );
            }
            format!("%arguments: {tuple}{}", annotation(self.tuple_sharding(parameters.len()), None))
        } else {
            join(parameters.iter().enumerate().map(|(position, &parameter)| {
                let notes = annotation(placed(&self.parameter_cores, position), heirs.get(&position));
                format!("{}: {}{notes}", printer.value(parameter), computation.ty(parameter))
            }))
        };
        let returned = join(results.iter().enumerate().map(|(position, &result)| {
            format!("{}{}", computation.ty(result), annotation(placed(&self.result_cores, position), None))
        }));
        let names = join((0..results.len()).map(|position| format!("%result{position}")));
        body += &format!(
            "    {}func.call @{callee}({}) : ({parameter_types}) -> ({result_types})\n    return{}\n",
            assignment(&names),
            printer.values(parameters),
            typed(&names, &result_types),
        );
        format!(
            "module {{\n  func.func public @main({declared}) -> ({returned}) {{\n{body}  }}\n{}}}\n",
            functions(module)
        )
    }

    fn tuple_sharding(&self, parts: usize) -> Option<String> {
        let core = |part| self.parameter_cores.get(part).copied().flatten();
        let shardings = (0..parts).map(|part| core(part).map_or("{replicated}".into(), sharding));
        (0..parts).any(|part| core(part).is_some()).then(|| format!("{{{}}}", join(shardings)))
    }
}

fn sharding(core: usize) -> String {
    format!("{{maximal device={core}}}")
}

fn annotation(sharding: Option<String>, heir: Option<&usize>) -> String {
    let sharding = sharding.map(|sharding| format!("mhlo.sharding = \"{sharding}\""));
    let alias = heir.map(|result| format!("tf.aliasing_output = {result} : i32"));
    braced(&join(sharding.into_iter().chain(alias)))
}
