//! The C header.

use wootz_abi::{ALIGNMENT, Role};

use super::{
    BASICS, COMPLEX, LINKED, POOL, PlainParameter, caller, class, join, labelled, lines, quoted, shape,
};
use crate::names::Namer;
use crate::{LibraryDescription, TableEntry, types};

pub fn header(description: &LibraryDescription) -> String {
    let (name, parameters) = (&description.options.names.library, labelled(description));
    let has_complex = parameters.iter().any(|parameter| parameter.slot.ty.element.is_complex());
    let codes = types::CODES.iter().map(|(_, name, number)| format!("  WOOTZ_{name} = {number}"));
    let sections = [
        summary(description, &parameters),
        BASICS.replace("@TYPES@", &join(codes, ",\n")),
        LINKED.into(),
        if has_complex { COMPLEX.into() } else { String::new() },
        POOL.into(),
        format!("#ifndef WOOTZ_LIBRARY_{name}\n#define WOOTZ_LIBRARY_{name}\n"),
        sizes(description, &parameters),
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n".into(),
        calls(description, &parameters),
        tables(description),
        "#ifdef __cplusplus\n}\n#endif\n".into(),
        class::class(description),
        "#endif\n".into(),
    ];
    join(sections.into_iter().filter(|section| !section.is_empty()), "\n")
}

fn summary(description: &LibraryDescription, parameters: &[PlainParameter]) -> String {
    let LibraryDescription { options, signature, .. } = description;
    let (name, processor) = (&options.names.library, options.processor.name());
    let width = parameters.iter().map(|parameter| parameter.identifier.len()).max().unwrap_or(0);
    let row = |(index, parameter): (usize, &PlainParameter)| {
        let remark = match signature.variable(index).map(|variable| variable.next) {
            Some(Some(next)) => {
                format!(
                    ", a variable whose next value is {}",
                    parameters[signature.arguments.len() + next].identifier
                )
            }
            Some(None) => ", a variable".into(),
            None => String::new(),
        };
        format!(" *   {:width$}  {}{remark}", parameter.identifier, shape(&parameter.slot.ty))
    };
    let rows = lines(parameters.iter().enumerate().map(row));
    let needs = match &description.custom_calls()[..] {
        [] => String::new(),
        targets => format!(" *\n * Define each of these as a wootz_custom_call: {}.\n", targets.join(", ")),
    };
    format!(
        "/* {name}, compiled by Wootz for {processor} Linux. Do not edit.
 *
{rows}{needs} *
 * The library's own declarations come after the part that all Wootz libraries share. */
"
    )
}

fn sizes(description: &LibraryDescription, parameters: &[PlainParameter]) -> String {
    let LibraryDescription { signature, buffers, .. } = description;
    let prefix = description.options.names.library.to_uppercase();
    let room = |buffer: &TableEntry| buffer.ty.bytes().next_multiple_of(ALIGNMENT);
    let block: usize = buffers.iter().map(room).sum();
    // C has no empty arrays.
    let mut sizes = vec![
        ("SCRATCH_BYTES".into(), room(description.scratch()).max(ALIGNMENT)),
        ("BLOCK_BYTES".into(), block.max(ALIGNMENT)),
        ("STACK_BYTES".into(), description.stack_bytes),
        ("NUM_ARGS".into(), signature.arguments.len()),
        ("NUM_RESULTS".into(), signature.results.len()),
        ("NUM_VARIABLES".into(), signature.variables.len()),
        ("NUM_BUFFERS".into(), buffers.len()),
        ("NUM_COUNTERS".into(), description.kernels.len()),
    ];
    // Identifiers that differ only in case are the same in capitals.
    let mut namer = Namer::new([""]);
    for PlainParameter { slot, position, identifier, .. } in parameters {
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

fn calls(description: &LibraryDescription, parameters: &[PlainParameter]) -> String {
    let names = &description.options.names;
    let (name, prefix) = (&names.library, names.library.to_uppercase());
    let declare = |parameter: &PlainParameter| {
        let constness = if parameter.is_result { "" } else { "const " };
        format!("{constness}{} *{}", types::spellings(parameter.slot.ty.element).0, parameter.identifier)
    };
    let declared: Vec<_> = parameters.iter().map(declare).chain(["void *scratch".into()]).collect();
    let mut head = format!("int {name}({})", declared.join(", "));
    if head.len() > 110 {
        head = format!("int {name}(\n    {})", declared.join(",\n    "));
    }
    let pointers = lines(parameters.iter().map(|p| format!("    (void *)(uintptr_t){},", p.identifier)));
    let scratch = description.scratch().ty.bytes().to_string();
    let [plain_caller, full_caller] = [true, false].map(|is_plain| caller(description, &scratch, is_plain));
    let mut plain = format!(
        "static inline
{head};

static inline
{head} {{
  static const wootz_caller wootz_caller_ = {plain_caller};
  void *const wootz_table_[] = {{
{pointers}    scratch
  }};
  return {name}_wootz_call(&wootz_caller_, wootz_table_, NULL);
}}"
    );
    // In C++, a function cannot share its name with a namespace or a class beside it.
    if names.class.first() == Some(name) {
        plain = format!(
            "#ifdef __cplusplus\nnamespace wootz {{\n#endif\n{plain}\n#ifdef __cplusplus\n}}\n#endif"
        );
    }
    format!(
        "/* What the functions below use of the library. */
const wootz_facts *{name}_wootz_facts(void);
int {name}_wootz_call(const wootz_caller *caller, void *const *buffers, const wootz_run_options *options);

/* The plain call. Buffers are row-major and on 64-byte boundaries, and `scratch` has
   {prefix}_SCRATCH_BYTES. It runs on the caller's thread, and returns 0 for success. Any number of
   threads may call it at once, each with its own results and scratch. */
{plain}

/* The full call. `buffers` has a pointer for each entry of {name}_buffers, aligned for its elements, and
   for scratch to 64 bytes. Nothing that is written may overlap another buffer. `options` may be null. */
static inline int {name}_run(void *const *buffers, const wootz_run_options *options) {{
  static const wootz_caller wootz_caller_ = {full_caller};
  return {name}_wootz_call(&wootz_caller_, buffers, options);
}}
"
    )
}

fn tables(description: &LibraryDescription) -> String {
    let LibraryDescription { buffers, signature, .. } = description;
    let name = &description.options.names.library;
    let prefix = name.to_uppercase();
    let optional = |number: Option<usize>| number.map_or("WOOTZ_NONE".into(), |number| number.to_string());
    let mut dims = Vec::new();
    let entry = |buffer: &TableEntry| {
        let (role, index, next) = match buffer.role {
            Role::Parameter(index) => ("PARAMETER", index, signature.variable(index).and_then(|v| v.next)),
            Role::Result(index) => ("RESULT", index, None),
            _ => ("SCRATCH", 0, None),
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
    let entries = lines(buffers.iter().map(entry));
    let dims = lines(dims.chunks(16).map(|row| format!("  {},", join(row, ", "))));
    let is_linked = format!("{name}_wootz_facts()->signature == {:#x}u", signature.hash());
    let first_values = match description.first_values_end() {
        Some(end) => format!(
            "/* Another library has no first values in these places. */
  static char wootz_zeros_[{end}];
  return {is_linked} ? (const void *){name}_wootz_facts() : wootz_zeros_;"
        ),
        None => format!("return {name}_wootz_facts();"),
    };
    format!(
        "static const size_t {name}_dims_[] = {{
{dims}}};

static const wootz_buffer {name}_buffers[{prefix}_NUM_BUFFERS] = {{
{entries}}};

/* What a status means. */
static inline const char *{name}_message(int status) {{
  return wootz_status_text_({name}_wootz_facts(), status);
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
  return {is_linked} ? status : WOOTZ_WRONG_LIBRARY;
}}
"
    )
}
