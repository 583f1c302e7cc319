//! Compiles all the programs of a library's entries as one, so that they share their weights and their routines.

use wootz_compile::{Machine, Stages};
use wootz_ir::{Computation, ErrorKind};
use wootz_optimize::weights;
use wootz_plan::{Interface, Plan};

use crate::blame::blame_callers;
use crate::code::Code;
use crate::entry::SettledEntry;
use crate::program::CSignature;
use crate::{Generate, Processor, Result};

pub struct Compiled {
    pub code: Code,
    /// That of the joint entry.
    pub joint: Interface,
    /// For each entry, those of its programs.
    pub interfaces: Vec<Vec<Interface>>,
}

pub fn compile(
    entries: &[SettledEntry],
    options: &wootz_compile::Options,
    processor: Processor,
    generate: Generate,
) -> Result<Compiled> {
    let mut computations =
        prepared(entries, options).map_err(|error| error.of_kind(ErrorKind::Unsupported))?.into_iter();
    let (mut plans, mut counts) = (Vec::<Plan>::new(), Vec::new());
    for SettledEntry { signature, ladder } in entries {
        let ways = donations(signature, options.machine);
        for computation in computations.by_ref().take(ladder.rungs.len()) {
            for donations in ways.iter().cloned() {
                let Stages { plan, .. } =
                    generate(&computation, &wootz_compile::Options { donations, ..options.clone() })?;
                plans.push(plan);
            }
        }
        counts.push(ladder.rungs.len() * ways.len());
    }
    let (module, entry) = wootz_kernel::lower_jointly(&plans, options.profile);
    let mut joint = Interface { allocations: wootz_kernel::joint_allocations(), ..Interface::default() };
    let code = Code::new(module, entry, &mut joint, processor)?;
    let mut interfaces = plans.into_iter().map(|plan| plan.interface);
    let interfaces = counts.into_iter().map(|count| interfaces.by_ref().take(count).collect()).collect();
    Ok(Compiled { code, joint, interfaces })
}

/// Each rung of each entry, as the compiler is to have it.
fn prepared(
    entries: &[SettledEntry],
    options: &wootz_compile::Options,
) -> wootz_ir::Result<Vec<Computation>> {
    let rungs = entries.iter().flat_map(|entry| &entry.ladder.rungs);
    let all = rungs.map(|rung| blame_callers(&rung.computation)).collect::<wootz_ir::Result<Vec<_>>>()?;
    if all.len() == 1 { Ok(all) } else { weights::share(&all, &options.for_optimizer()) }
}

/// Those of each program of a rung. A call that keeps results apart from their arguments could copy the arguments over
/// and go on in place, and does unless they are large enough to be worth a second program.
fn donations(signature: &CSignature, machine: Machine) -> Vec<Vec<(usize, usize)>> {
    let bytes: usize = signature.pairs.iter().map(|pair| signature.arguments[pair.0].ty.bytes()).sum();
    [signature.pairs.clone()]
        .into_iter()
        .chain((bytes > machine.first_cache_bytes / 8 && !machine.is_small).then(Vec::new))
        .collect()
}
