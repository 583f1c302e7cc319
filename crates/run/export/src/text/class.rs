//! The C++ class with tfcompile's interface.

use super::{CLASS, FITTED, caller, join, lengths, lines};
use crate::description::{EntryDescription, LibraryDescription};
use crate::names::{Namer, Names, stem};
use crate::program::Port;
use crate::types;

/// What the accessors of one buffer are made from.
struct Accessed<'d> {
    /// `arg`, `result` or `var`.
    prefix: &'static str,
    /// Among those of its prefix.
    number: usize,
    /// In the table.
    entry: usize,
    name: Option<&'d str>,
    port: &'d Port,
    is_read_only: bool,
}

/// Nothing, unless a class is asked for.
pub fn classes(library: &LibraryDescription) -> String {
    let names = &library.options.names;
    let Some((_, spaces)) = names.class.split_last() else { return String::new() };
    let codes = types::CODES.iter().map(|(_, name, _)| format!("  {name} = WOOTZ_{name}"));
    let aliases = types::CODES.iter().map(|(_, name, _)| format!("using ::wootz::{name};"));
    let base = CLASS.replace("@TYPES@", &join(codes, ",\n")).replace("@ALIASES@", &join(aliases, "\n"));
    let open = lines(spaces.iter().map(|space| format!("namespace {space} {{")));
    let close = lines(spaces.iter().rev().map(|space| format!("}}  // namespace {space}")));
    let classes = lines(library.entries.iter().map(|entry| class(names, entry)));
    format!("{base}\n{FITTED}\n#ifdef __cplusplus\n{open}\n{classes}{close}#endif\n")
}

/// The class of an entry has what its function has after the library's name.
fn class_name(names: &Names, entry: &str) -> String {
    format!("{}{}", names.class[names.class.len() - 1], &entry[names.library.len()..])
}

/// What the classes add to the global namespace.
pub fn outermost_names(names: &Names) -> Vec<String> {
    match &names.class[..] {
        [_] => names.entries.iter().map(|(entry, _)| class_name(names, entry)).collect(),
        parts => parts.first().cloned().into_iter().collect(),
    }
}

fn class(names: &Names, entry: &EntryDescription) -> String {
    let (class, name, signature) = (class_name(names, &entry.name), &entry.name, &entry.signature);
    let is_random = signature.is_random;
    let hidden = usize::from(is_random);
    let [arguments, results, variables] =
        [signature.arguments.len(), signature.results.len(), signature.variables.len()]
            .map(|count| count - hidden);

    let accessed = accessed(entry, [arguments, results]);
    let size = |index| format!("wootz_sizes_()[{index}]");
    let sizes = Vec::from_iter((0..signature.sizes.len()).map(size));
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
        methods.extend(labels.iter().map(|label| accessors(buffer, label, &sizes)));
    }
    if is_random {
        methods += "\n  /* The key of the unseeded random ops, the two words of their counter, and a word for each\n";
        methods += "     seeded op. All start as 0. While the key is 0, each run takes a new one from the system. */\n";
        methods += &format!(
            "  uint64_t *random_state() {{ return static_cast<uint64_t *>(args()[{arguments}]); }}\n"
        );
    }
    let (mut bounds, mut private) = (String::new(), String::new());
    for (crate::Size { name, bound }, place) in signature.sizes.iter().zip(&sizes) {
        methods += &format!(
            "\n  /* It starts at its bound, {bound}. Buffers are row-major for the size that is set. */\n"
        );
        methods += &format!("  void set_size_{name}(size_t value) {{ {place} = value; }}\n");
        methods += &format!("  size_t size_{name}() const {{ return {place}; }}\n");
        bounds += &format!("    {place} = {bound};\n");
    }
    if !sizes.is_empty() {
        let place = format!("static_cast<size_t *>(const_cast<void *>(args()[{}]))", entry.arrays());
        private = format!("  size_t *wootz_sizes_() const {{ return {place}; }}\n\n");
    }
    let caller = caller(entry, &format!("::{name}_wootz_facts()->scratch_bytes"), false);
    format!(
        "class {class} final : public ::wootz::CompiledFunction {{
 public:
  static constexpr size_t kNumArgs = {arguments};
  static constexpr size_t kNumResults = {results};
  static constexpr size_t kNumVariables = {variables};
  static int64_t ArgSize(int32_t index) {{ return int64_t(::{name}_buffers[index].bytes); }}

  {class}(AllocMode mode = AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS)
      : ::wootz::CompiledFunction(wootz_fitted_(), {is_random}, mode) {{
{bounds}    wootz_in_place(wootz_fitted_(), args());
  }}

  bool Run() override {{
    wootz_in_place(wootz_fitted_(), args());
    return ::wootz::CompiledFunction::Run();
  }}

  /* A buffer that is named `data` or `size` must not hide these. */
  using ::wootz::CompiledFunction::arg_data;
  using ::wootz::CompiledFunction::arg_size;
  using ::wootz::CompiledFunction::result_data;
  using ::wootz::CompiledFunction::result_size;
{methods}
 private:
{private}  static int wootz_run_(void *const *buffers, const wootz_run_options *options) {{
    const wootz_caller caller = {caller};
    return ::{name}_wootz_call(&caller, buffers, options);
  }}

  /* It is never destroyed, since an object may outlast any static. */
  static const wootz_library *wootz_fitted_() {{
    static const ::wootz::FittedLibrary *const fitted =
        new ::wootz::FittedLibrary(::{name}_library(), size_t(::{name}_wootz_facts()->scratch_bytes), wootz_run_);
    return &fitted->library;
  }}
}};
"
    )
}

fn accessed(entry: &EntryDescription, [arguments, results]: [usize; 2]) -> Vec<Accessed<'_>> {
    let (signature, ports) = (&entry.signature, Vec::from_iter(entry.signature.ports()));
    let (inputs, first_result) = (signature.inputs(), signature.arguments.len());
    let groups =
        [("arg", 0..inputs), ("result", first_result..first_result + results), ("var", inputs..arguments)];
    let describe = |prefix, (number, entry): (usize, usize)| {
        let port = ports[entry];
        let is_read_only = signature.variable(entry).is_some_and(|variable| variable.next.is_none());
        Accessed { prefix, number, entry, name: port.name.as_deref(), port, is_read_only }
    };
    groups
        .into_iter()
        .flat_map(|(prefix, entries)| entries.enumerate().map(move |at| describe(prefix, at)))
        .collect()
}

fn accessors(
    &Accessed { prefix, entry, port, is_read_only, .. }: &Accessed,
    label: &str,
    sizes: &[String],
) -> String {
    let (ty, lengths) = (&port.ty, lengths(port, sizes));
    let element = types::spellings(ty.element).0;
    let writable = if is_read_only { format!("const {element}") } else { element.into() };
    // As in tfcompile, an array of one element needs no index. Unlike there, it may be given one.
    let indices = join((0..ty.rank()).map(|axis| format!("size_t dim{axis}")), ", ");
    let terms =
        (0..ty.rank()).map(|axis| [&[format!("dim{axis}")], &lengths[axis + 1..]].concat().join(" * "));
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
    for (ending, each) in [("size", ty.element.bytes()), ("count", 1)] {
        let integer = if i32::try_from(ty.count() * each).is_ok() { "int" } else { "int64_t" };
        let value = match port.is_sized() {
            true => format!("{integer}({} * {each})", lengths.join(" * ")),
            false => (ty.count() * each).to_string(),
        };
        methods.push(format!("  {integer} {label}_{ending}() const {{ return {value}; }}"));
    }
    lines(methods)
}
