//! The C header.

use wootz_abi::ALIGNMENT;

use super::{
    BASICS, COMPLEX, LINKED, POOL, PlainParameter, STATE, caller, class, join, labelled, lines, quoted, shape,
};
use crate::description::{EntryDescription, LibraryDescription, Purpose, TableEntry};
use crate::names::Namer;
use crate::types;

pub fn header(library: &LibraryDescription) -> String {
    let (name, entries) = (&library.options.names.library, &library.entries);
    let has_complex =
        entries.iter().flat_map(|entry| entry.signature.ports()).any(|port| port.ty.element.is_complex());
    let codes = types::CODES.iter().map(|(_, name, number)| format!("  WOOTZ_{name} = {number}"));
    let for_each = |part: fn(&LibraryDescription, &EntryDescription) -> String| {
        join(entries.iter().map(|entry| part(library, entry)), "\n")
    };
    let sections = [
        summary(library),
        BASICS.replace("@TYPES@", &join(codes, ",\n")),
        LINKED.into(),
        STATE.into(),
        if has_complex { COMPLEX.into() } else { String::new() },
        POOL.into(),
        format!("#ifndef WOOTZ_LIBRARY_{name}\n#define WOOTZ_LIBRARY_{name}\n"),
        for_each(sizes),
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n".into(),
        for_each(|library, entry| calls(library, entry) + "\n" + &tables(library, entry)),
        of_all_entries(library),
        "#ifdef __cplusplus\n}\n#endif\n".into(),
        class::classes(library),
        "#endif\n".into(),
    ];
    join(sections.into_iter().filter(|section| !section.is_empty()), "\n")
}

fn summary(library: &LibraryDescription) -> String {
    let (name, processor) = (&library.options.names.library, library.options.processor.description());
    let rows = join(library.entries.iter().map(rows), " *\n");
    let needs = match &library.custom_calls()[..] {
        [] => String::new(),
        targets => format!(" *\n * Define each of these as a wootz_custom_call: {}.\n", targets.join(", ")),
    };
    format!(
        "/* {name}, compiled by Wootz for {processor}. Do not edit.
 *
{rows}{needs} *
 * The library's own declarations come after the part that all Wootz libraries share. */
"
    )
}

/// A line of the summary for each parameter of the plain call.
fn rows(entry: &EntryDescription) -> String {
    let (signature, parameters) = (&entry.signature, labelled(entry));
    let array = |(index, parameter): (usize, &PlainParameter)| {
        let pair = signature.pairs.iter().find(|pair| pair.0 == index);
        let result = pair.map(|pair| &parameters[signature.arguments.len() + pair.1].identifier);
        let remark = match (signature.variable(index), result) {
            (Some(_), Some(next)) => {
                format!(", a variable whose next value is {next}, which may be the same buffer")
            }
            (Some(_), None) => ", a variable".into(),
            (None, Some(result)) => format!(", which may be the same buffer as {result}"),
            (None, None) => String::new(),
        };
        (parameter.identifier.clone(), shape(parameter.slot, &signature.sizes) + &remark)
    };
    let sizes = signature.sizes.iter().map(|size| (size.name.clone(), format!("at most {}", size.bound)));
    let rows = Vec::from_iter(sizes.chain(parameters.iter().enumerate().map(array)));
    let width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    let heading = entry.suffix.as_ref().map(|_| format!(" * {}", entry.name));
    lines(heading.into_iter().chain(rows.iter().map(|(name, text)| format!(" *   {name:width$}  {text}"))))
}

/// C has no empty arrays.
fn scratch_bytes(library: &LibraryDescription) -> usize {
    library.scratch_bytes.next_multiple_of(ALIGNMENT).max(ALIGNMENT)
}

/// What goes by the library's own name, if no entry does.
fn of_all_entries(library: &LibraryDescription) -> String {
    let (name, first) = (&library.options.names.library, &library.entries[0].name);
    if name == first {
        return String::new();
    }
    let (prefix, scratch_bytes, stack_bytes) =
        (name.to_uppercase(), scratch_bytes(library), library.stack_bytes);
    format!(
        "/* What is enough for any entry. */
#define {prefix}_SCRATCH_BYTES {scratch_bytes}
#define {prefix}_STACK_BYTES {stack_bytes}

/* What a status of any entry means. */
static inline const char *{name}_message(int status) {{
  return {first}_message(status);
}}
"
    )
}

fn sizes(library: &LibraryDescription, entry: &EntryDescription) -> String {
    let EntryDescription { signature, buffers, .. } = entry;
    let prefix = entry.name.to_uppercase();
    let room = |buffer: &TableEntry| buffer.ty.bytes().next_multiple_of(ALIGNMENT);
    let block: usize = buffers.iter().map(room).sum();
    let mut sizes = vec![
        ("SCRATCH_BYTES".into(), scratch_bytes(library)),
        ("BLOCK_BYTES".into(), block.max(ALIGNMENT)),
        ("STACK_BYTES".into(), library.stack_bytes),
        ("NUM_ARGS".into(), signature.arguments.len()),
        ("NUM_RESULTS".into(), signature.results.len()),
        ("NUM_VARIABLES".into(), signature.variables.len()),
        ("NUM_BUFFERS".into(), buffers.len()),
        ("NUM_COUNTERS".into(), entry.kernels.len()),
    ];
    if !signature.sizes.is_empty() {
        sizes.extend([("NUM_SIZES".into(), signature.sizes.len()), ("SIZES".into(), entry.arrays())]);
        sizes.extend(
            signature.sizes.iter().map(|size| (format!("MAX_{}", size.name.to_uppercase()), size.bound)),
        );
    }
    // Identifiers that differ only in case are the same in capitals.
    let mut namer = Namer::new([""]);
    for PlainParameter { slot, position, identifier, .. } in &labelled(entry) {
        for label in [position].into_iter().chain((identifier != position).then_some(identifier)) {
            let label = namer.claim(&label.to_uppercase());
            sizes.push((format!("{label}_BYTES"), slot.ty.bytes()));
            sizes.push((format!("{label}_COUNT"), slot.ty.count()));
            sizes.extend(
                slot.ty.dims.iter().enumerate().map(|(axis, &size)| (format!("{label}_DIM{axis}"), size)),
            );
        }
    }
    lines(sizes.into_iter().map(|(name, value): (String, _)| format!("#define {prefix}_{name} {value}")))
}

fn calls(library: &LibraryDescription, entry: &EntryDescription) -> String {
    let (names, parameters) = (&library.options.names, labelled(entry));
    let (name, prefix) = (&entry.name, entry.name.to_uppercase());
    let sizes = Vec::from_iter(entry.signature.sizes.iter().map(|size| size.name.as_str()));
    let declare = |parameter: &PlainParameter| {
        let constness = if parameter.is_result { "" } else { "const " };
        format!("{constness}{} *{}", types::spellings(parameter.slot.ty.element).0, parameter.identifier)
    };
    let mut declared = Vec::from_iter(sizes.iter().map(|size| format!("size_t {size}")));
    declared.extend(parameters.iter().map(declare).chain(["void *scratch".into()]));
    let mut head = format!("int {name}({})", declared.join(", "));
    if head.len() > 110 {
        head = format!("int {name}(\n    {})", declared.join(",\n    "));
    }
    let mut pointers = lines(parameters.iter().map(|p| format!("    (void *)(uintptr_t){},", p.identifier)));
    let mut array_of_sizes = String::new();
    if !sizes.is_empty() {
        array_of_sizes = format!("  size_t wootz_sizes_[] = {{{}}};\n", sizes.join(", "));
        pointers += "    wootz_sizes_,\n";
    }
    let scratch = library.scratch_bytes.to_string();
    let [plain_caller, full_caller] = [true, false].map(|is_plain| caller(entry, &scratch, is_plain));
    let mut plain = format!(
        "static inline
{head};

static inline
{head} {{
  static const wootz_caller wootz_caller_ = {plain_caller};
{array_of_sizes}  void *const wootz_table_[] = {{
{pointers}    scratch
  }};
  return {name}_wootz_call(&wootz_caller_, wootz_table_, NULL);
}}"
    );
    // In C++, a function cannot share its name with a namespace or a class beside it.
    if class::outermost_names(names).contains(name) {
        plain = format!(
            "#ifdef __cplusplus\nnamespace wootz {{\n#endif\n{plain}\n#ifdef __cplusplus\n}}\n#endif"
        );
    }
    format!(
        "/* What the functions below use of the library. */
const wootz_facts *{name}_wootz_facts(void);
int {name}_wootz_call(const wootz_caller *caller, void *const *buffers, const wootz_run_options *options);

/* The plain call. Buffers are row-major and aligned for their elements. `scratch` is on a 64-byte
   boundary, and has {prefix}_SCRATCH_BYTES. It runs on the caller's thread, and returns 0 for success. Any
   number of threads may call it at once, each with its own results and scratch. */
{plain}

/* The full call. `buffers` has a pointer for each entry of {name}_buffers, aligned for its elements, and
   for scratch to 64 bytes. Nothing that is written may overlap another buffer, but for the pairs that this
   file's first lines list. `options` may be null. */
static inline int {name}_run(void *const *buffers, const wootz_run_options *options) {{
  static const wootz_caller wootz_caller_ = {full_caller};
  return {name}_wootz_call(&wootz_caller_, buffers, options);
}}
"
    )
}

fn tables(library: &LibraryDescription, entry: &EntryDescription) -> String {
    let EntryDescription { buffers, signature, name, .. } = entry;
    let prefix = name.to_uppercase();
    let optional = |number: Option<usize>| number.map_or("WOOTZ_NONE".into(), |number| number.to_string());
    let mut dims = Vec::new();
    let row = |buffer: &TableEntry| {
        let (role, index, next) = match buffer.purpose {
            Purpose::Argument(index) => ("PARAMETER", index, signature.variable(index).and_then(|v| v.next)),
            Purpose::Result(index) => ("RESULT", index, None),
            Purpose::Sizes => ("SIZES", 0, None),
            Purpose::Scratch => ("SCRATCH", 0, None),
        };
        let (ty, first_dim) = (&buffer.ty, dims.len());
        dims.extend(ty.dims.iter().copied());
        format!(
            "  {{WOOTZ_{role}, WOOTZ_{}, {index}, {}, {}, {}, {name}_dims_ + {first_dim}, {}, {}}},",
            types::code(ty.element).0,
            ty.bytes(),
            buffer.name.as_deref().map_or("NULL".into(), quoted),
            ty.rank(),
            optional(buffer.initial),
            optional(next),
        )
    };
    let entries = lines(buffers.iter().map(row));
    let dims = lines(dims.chunks(16).map(|row| format!("  {},", join(row, ", "))));
    let is_linked = format!("{name}_wootz_facts()->signature == {:#x}u", entry.hash);
    // With no system there is no other library to be swapped in, and no RAM to spare for its zeros.
    let can_be_swapped = library.options.processor.system != wootz_llvm::System::None;
    let first_values = match entry.first_values_end().filter(|_| can_be_swapped) {
        Some(end) => format!(
            "/* Another library has no first values in these places. */
  static char wootz_zeros_[{end}];
  return {is_linked} ? (const void *){name}_wootz_facts() : wootz_zeros_;"
        ),
        None => format!("return {name}_wootz_facts();"),
    };
    let bound = |(index, size): (usize, &crate::Size)| {
        format!("  if (status == WOOTZ_OK) ((size_t *)buffers[{prefix}_SIZES])[{index}] = {};", size.bound)
    };
    let bounds = lines(signature.sizes.iter().enumerate().map(bound));
    format!(
        "static const size_t {name}_dims_[] = {{
{dims}}};

static const wootz_buffer {name}_buffers[{prefix}_NUM_BUFFERS] = {{
{entries}}};

/* What a status means. */
static inline const char *{name}_message(int status) {{
  return wootz_status_text_2_({name}_wootz_facts(), status);
}}

/* What the `initial` of a buffer counts from. */
static inline const void *{name}_first_values_(void) {{
  {first_values}
}}

static inline const wootz_library *{name}_library(void) {{
  static const char *{name}_kernels_[{prefix}_NUM_COUNTERS + 1];
  static const wootz_library {name}_library_ = {{
    \"{name}\", {name}_buffers, {prefix}_NUM_BUFFERS,
    {prefix}_NUM_ARGS, {prefix}_NUM_RESULTS, {prefix}_NUM_VARIABLES,
    {prefix}_NUM_COUNTERS, {name}_kernels_,
    {name}_run, {name}_first_values_, {name}_message
  }};
  wootz_name_kernels_({name}_wootz_facts(), {name}_kernels_, {prefix}_NUM_COUNTERS);
  return &{name}_library_;
}}

/* Fills a table of {prefix}_NUM_BUFFERS pointers with places in a block of {prefix}_BLOCK_BYTES,
   which is on a 64-byte boundary. Returns a status. */
static inline int {name}_lay_out(void *block, void **buffers) {{
  const int status = wootz_lay_out({name}_library(), 0, block, buffers);
{bounds}  return {is_linked} ? status : WOOTZ_WRONG_LIBRARY;
}}
"
    )
}
