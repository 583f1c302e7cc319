//! The C++ class with tfcompile's interface.

use wootz_ir::{TensorType, row_major_strides};

use super::{CLASS, FITTED, caller, join, lines};
use crate::names::{Namer, stem};
use crate::{LibraryDescription, types};

/// What the accessors of one buffer are made from.
struct Accessed<'d> {
    /// `arg`, `result` or `var`.
    prefix: &'static str,
    /// Among those of its prefix.
    number: usize,
    /// In the table.
    entry: usize,
    name: Option<&'d str>,
    ty: &'d TensorType,
    is_read_only: bool,
}

/// Nothing, unless a class is asked for.
pub fn class(description: &LibraryDescription) -> String {
    let (names, signature) = (&description.options.names, &description.signature);
    let Some((class, spaces)) = names.class.split_last() else { return String::new() };
    let (library, is_random) = (&names.library, signature.is_random);
    let hidden = usize::from(is_random);
    let [arguments, results, variables] =
        [signature.arguments.len(), signature.results.len(), signature.variables.len()]
            .map(|count| count - hidden);

    let accessed = accessed(description, [arguments, results]);
    let mut namer = Namer::new(["", "_data", "_size", "_count"]);
    let mut labels: Vec<_> = accessed.iter().map(|a| vec![format!("{}{}", a.prefix, a.number)]).collect();
    for (buffer, labels) in accessed.iter().zip(&mut labels) {
        labels
            .extend(buffer.name.and_then(stem).map(|stem| namer.claim(&format!("{}_{stem}", buffer.prefix))));
    }
    for (buffer, labels) in accessed.iter().zip(&mut labels).filter(|_| names.has_prefixed_accessors) {
        let word = [("arg", "feed"), ("result", "fetch"), ("var", "param")]
            .into_iter()
            .find(|w| w.0 == buffer.prefix);
        let label = word
            .zip(buffer.name.and_then(stem))
            .map(|((prefix, word), stem)| format!("{prefix}_{word}_{stem}"));
        labels.extend(label.filter(|label| namer.try_claim(label)));
    }
    let mut methods = String::new();
    for (buffer, labels) in accessed.iter().zip(&labels) {
        methods.extend(labels.iter().map(|label| accessors(buffer, label)));
    }
    if is_random {
        methods += "\n  /* The key of the unseeded random ops, the two words of their counter, and a word for each\n";
        methods += "     seeded op. All start as 0. While the key is 0, each run takes a new one from the system. */\n";
        methods += &format!(
            "  uint64_t *random_state() {{ return static_cast<uint64_t *>(args()[{arguments}]); }}\n"
        );
    }

    let codes = types::CODES.iter().map(|(_, name, _)| format!("  {name} = WOOTZ_{name}"));
    let aliases = types::CODES.iter().map(|(_, name, _)| format!("using ::wootz::{name};"));
    let base = CLASS.replace("@TYPES@", &join(codes, ",\n")).replace("@ALIASES@", &join(aliases, "\n"));
    let open = lines(spaces.iter().map(|space| format!("namespace {space} {{")));
    let close = lines(spaces.iter().rev().map(|space| format!("}}  // namespace {space}")));
    let caller = caller(description, &format!("::{library}_wootz_facts()->scratch_bytes"), false);
    format!(
        "{base}
{FITTED}
#ifdef __cplusplus
{open}
class {class} final : public ::wootz::CompiledFunction {{
 public:
  static constexpr size_t kNumArgs = {arguments};
  static constexpr size_t kNumResults = {results};
  static constexpr size_t kNumVariables = {variables};
  static int64_t ArgSize(int32_t index) {{ return int64_t(::{library}_buffers[index].bytes); }}

  {class}(AllocMode mode = AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS)
      : ::wootz::CompiledFunction(wootz_fitted_(), {is_random}, mode) {{}}

  /* A buffer that is named `data` or `size` must not hide these. */
  using ::wootz::CompiledFunction::arg_data;
  using ::wootz::CompiledFunction::arg_size;
  using ::wootz::CompiledFunction::result_data;
  using ::wootz::CompiledFunction::result_size;
{methods}
 private:
  static int wootz_run_(void *const *buffers, const wootz_run_options *options) {{
    const wootz_caller caller = {caller};
    return ::{library}_wootz_call(&caller, buffers, options);
  }}

  /* It is never destroyed, since an object may outlast any static. */
  static const wootz_library *wootz_fitted_() {{
    static const ::wootz::FittedLibrary *const fitted =
        new ::wootz::FittedLibrary(::{library}_library(), size_t(::{library}_wootz_facts()->scratch_bytes), wootz_run_);
    return &fitted->library;
  }}
}};

{close}#endif
"
    )
}

fn accessed(description: &LibraryDescription, [arguments, results]: [usize; 2]) -> Vec<Accessed<'_>> {
    let signature = &description.signature;
    let (inputs, first_result) = (signature.inputs(), signature.arguments.len());
    let groups =
        [("arg", 0..inputs), ("result", first_result..first_result + results), ("var", inputs..arguments)];
    let describe = |prefix, (number, entry): (usize, usize)| {
        let buffer = &description.buffers[entry];
        let is_read_only = signature.variable(entry).is_some_and(|variable| variable.next.is_none());
        Accessed { prefix, number, entry, name: buffer.name.as_deref(), ty: &buffer.ty, is_read_only }
    };
    groups
        .into_iter()
        .flat_map(|(prefix, entries)| entries.enumerate().map(move |at| describe(prefix, at)))
        .collect()
}

fn accessors(&Accessed { prefix, entry, ty, is_read_only, .. }: &Accessed, label: &str) -> String {
    let element = types::spellings(ty.element).0;
    let writable = if is_read_only { format!("const {element}") } else { element.into() };
    // As in tfcompile, an array of one element needs no index. Unlike there, it may be given one.
    let indices = join((0..ty.rank()).map(|axis| format!("size_t dim{axis}")), ", ");
    let terms = row_major_strides(&ty.dims).into_iter().enumerate().map(|(axis, stride)| match stride {
        1 => format!("dim{axis}"),
        _ => format!("dim{axis} * {stride}"),
    });
    let mut indexings = Vec::from_iter((ty.rank() > 0).then(|| (indices, join(terms, " + "))));
    indexings.extend((ty.count() == 1).then(|| (String::new(), "0".into())));

    let setter = |pointee: &str| {
        format!("  void set_{label}_data({pointee} *data) {{ set_arg_data({entry}, data); }}")
    };
    let mut methods = vec![String::new()];
    match prefix {
        "arg" => methods.push(setter("const void")),
        "var" => methods.push(setter(&writable)),
        _ => {}
    }
    for (pointee, constness) in [(writable, ""), (format!("const {element}"), " const")] {
        methods.push(format!(
            "  {pointee} *{label}_data(){constness} {{ return static_cast<{pointee} *>(args()[{entry}]); }}"
        ));
        methods.extend(indexings.iter().map(|(indices, position)| {
            format!("  {pointee} &{label}({indices}){constness} {{ return {label}_data()[{position}]; }}")
        }));
    }
    for (ending, value) in [("size", ty.bytes()), ("count", ty.count())] {
        let integer = if i32::try_from(value).is_ok() { "int" } else { "int64_t" };
        methods.push(format!("  {integer} {label}_{ending}() const {{ return {value}; }}"));
    }
    lines(methods)
}
