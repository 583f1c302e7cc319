//! `wootz tfcompile`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgAction, Args};
use wootz_export::{Files, Recipe};
use wootz_model::{Model, Selection};

/// Build rules pass an empty value for a flag that they leave unset, and write `--switch=true`.
#[derive(Args)]
#[command(rename_all = "snake_case", args_override_self = true)]
pub struct Options {
    /// The GraphDef, binary or text
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// The feeds, fetches and variables, binary or text
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The name of the class
    #[arg(long, value_name = "ns::Name")]
    cpp_class: Option<String>,
    /// The name of the C function, which must differ between models that are linked together
    #[arg(long, value_name = "NAME", default_value = "entry")]
    entry_point: String,
    /// x86_64-pc-linux or aarch64-none-linux-gnu [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target_triple: Option<String>,
    /// A level or a processor's name [default: x86-64-v3, or AArch64's baseline]
    #[arg(long, value_name = "CPU")]
    target_cpu: Option<String>,
    /// Such as +avx2,+fma. They count only where they add or take away a whole level
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    target_features: Option<String>,
    /// The header
    #[arg(long, value_name = "FILE", default_value = "out.h")]
    out_header: PathBuf,
    /// The object file, which is all that a program must link
    #[arg(long, value_name = "FILE", default_value = "out_model.o")]
    out_function_object: PathBuf,
    /// An empty object file, for rules that link it
    #[arg(long, value_name = "FILE", default_value = "out_helper.o")]
    out_metadata_object: Option<String>,
    /// Likewise
    #[arg(long, value_name = "FILE")]
    out_constant_buffers_object: Option<String>,
    /// The program, as StableHLO text
    #[arg(long, value_name = "FILE")]
    out_session_module: Option<String>,
    /// Only print the fetches' nodes, between commas
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    dump_fetch_nodes: Option<bool>,
    /// Accepted: the class always has names
    #[arg(long, value_name = "BOOL", num_args = 0..=1)]
    gen_name_to_index: Option<Option<bool>>,
    /// Accepted: the class always has shapes
    #[arg(long, value_name = "BOOL", num_args = 0..=1)]
    gen_program_shape: Option<Option<bool>>,
    /// Count and time each kernel
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    xla_hlo_profile: Option<bool>,
    /// Allow rewrites that change rounding or special values
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    xla_cpu_enable_fast_math: Option<bool>,
    /// The flags that choose among XLA's own ways of compiling.
    #[arg(long = "mlir_components", hide = true, num_args = 0..=1, aliases = [
        "debug_info", "debug_info_path_begin_marker", "xla_cpu_multi_thread_eigen", "xla_cpu_use_thunk_runtime",
        "use_xla_nanort_runtime",
    ])]
    ignored: Vec<String>,
}

pub fn tfcompile(options: &Options, out: &mut dyn Write) -> Result<()> {
    if options.dump_fetch_nodes == Some(true) {
        return Ok(write!(out, "{}", wootz_tensorflow::fetch_nodes(&options.config)?.join(","))?);
    }
    let graph = options.graph.as_ref().context("--graph is needed")?;
    let recipe = Recipe {
        name: options.entry_point.clone(),
        fed: vec!["all".into()],
        target: given(&options.target_triple).map(String::from),
        cpu: given(&options.target_cpu).map(String::from),
        features: given(&options.target_features).unwrap_or_default().into(),
        cpp_class: Some(given(&options.cpp_class).context("--cpp_class is needed")?.into()),
        profile: options.xla_hlo_profile == Some(true),
        fast_math: options.xla_cpu_enable_fast_math == Some(true),
        ..Recipe::default()
    };
    let selection = Selection { config: Some(options.config.clone()), ..Selection::default() };
    let function = [Model::read(graph, &selection)?.open()?.into()];
    let (library, mut files) = (recipe.library(&function, wootz_explain::generate)?, Files::default());

    files.add(&options.out_header, &[library.header()])?;
    // Build rules go on to link these, though the function's object has everything.
    for path in
        [&options.out_metadata_object, &options.out_constant_buffers_object].into_iter().filter_map(given)
    {
        files.add(path.as_ref(), &[library.empty_object()?])?;
    }
    files.add(&options.out_function_object, &[library.object()])?;
    if let Some(path) = given(&options.out_session_module) {
        files.add(path.as_ref(), &[wootz_stablehlo::print(&recipe.computation(&function[0])?)])?;
    }
    Ok(files.commit()?)
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}
