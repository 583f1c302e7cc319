//! The JavaScript module of a WebAssembly library, and its types.
//!
//! All that is generated is a description of the entries. `include/module.mjs` does the rest.

use wootz_ir::ElementType::{self, *};

use super::{join, labelled, lengths, lines, shape};
use crate::description::{EntryDescription, LibraryDescription};
use crate::names::Namer;
use crate::program::Port;
use crate::types;

const MODULE: &str = include_str!("../../include/module.mjs");

/// An argument or a result.
struct Array<'d> {
    /// The header's, without its prefix.
    name: String,
    port: &'d Port,
}

/// Entries share one that has the same name and type.
struct Variable<'d> {
    array: Array<'d>,
    /// An entry, and how far after its facts the first value is.
    initial: Option<(usize, usize)>,
}

struct Method<'d> {
    name: String,
    entry: &'d EntryDescription,
    inputs: Vec<Array<'d>>,
    outputs: Vec<Array<'d>>,
    /// The positions among the library's of its variables, and of those that it writes, in the order of their results.
    variables: Vec<usize>,
    written: Vec<usize>,
}

pub struct JavaScript<'d> {
    description: &'d LibraryDescription,
    methods: Vec<Method<'d>>,
    variables: Vec<Variable<'d>>,
}

impl<'d> JavaScript<'d> {
    pub fn new(description: &'d LibraryDescription) -> Self {
        let (mut methods, mut variables) = (Vec::new(), Vec::<Variable>::new());
        let (mut method_names, mut variable_names) = (Namer::new([""]), Namer::new([""]));
        // A promise would take an object with `then` for another promise.
        for reserved in ["then", "variables"] {
            method_names.claim(reserved);
        }
        for (position, entry) in description.entries.iter().enumerate() {
            let (signature, shared) = (&entry.signature, variables.len());
            let mut inputs = Vec::from_iter(labelled(entry).into_iter().map(|parameter| {
                let name =
                    parameter.identifier.split_once('_').map_or(&*parameter.identifier, |split| split.1);
                Array { name: name.into(), port: parameter.slot }
            }));
            let mut outputs = inputs.split_off(signature.arguments.len());
            let mut place = |(argument, Array { name, port }): (usize, Array<'d>)| {
                let is_same = |known: &Variable| {
                    port.name.is_some()
                        && (&known.array.port.name, &known.array.port.ty) == (&port.name, &port.ty)
                };
                variables[..shared].iter().position(is_same).unwrap_or_else(|| {
                    let initial = entry.buffers[argument].initial.map(|distance| (position, distance));
                    variables
                        .push(Variable { array: Array { name: variable_names.claim(&name), port }, initial });
                    variables.len() - 1
                })
            };
            let own = Vec::from_iter(
                (signature.inputs()..).zip(inputs.split_off(signature.inputs())).map(&mut place),
            );
            let mut written = Vec::from_iter(
                signature.variables.iter().zip(&own).filter_map(|(it, &at)| Some((it.next?, at))),
            );
            written.sort_unstable();
            outputs.truncate(outputs.len() - written.len());
            let mut output_names = Namer::new([""]);
            outputs.iter_mut().for_each(|output| output.name = output_names.claim(&output.name));
            methods.push(Method {
                name: method_names.claim(entry.suffix.as_deref().unwrap_or("run")),
                entry,
                inputs,
                outputs,
                variables: own,
                written: written.into_iter().map(|pair| pair.1).collect(),
            });
        }
        Self { description, methods, variables }
    }

    /// `NAME.mjs`.
    pub fn module(&self) -> String {
        let name = &self.description.options.names.library;
        let custom_calls =
            join(self.description.custom_calls().iter().map(|call| format!("\"{call}\"")), ", ");
        let types = types::CODES.iter().filter(|code| typed_array(code.0) != typed_array(U8));
        let types = join(types.map(|&(element, _, code)| format!("{code}: {}", typed_array(element))), ", ");
        let variables = lines(self.variables.iter().map(|Variable { array, initial }| {
            let initial = initial
                .map(|(entry, distance)| format!(", initial: {{ entry: {entry}, distance: {distance} }}"));
            format!("  {{ {}{} }},", array.fields(), initial.unwrap_or_default())
        }));
        format!(
            "// {name}, compiled by Wootz for WebAssembly. Do not edit. {name}.d.mts tells how to call it.
const FILE = \"{name}.wasm\";
const CUSTOM_CALLS = [{custom_calls}];
const TYPES = {{ {types} }};
const VARIABLES = [\n{variables}];
const ENTRIES = [\n{}];

{MODULE}",
            lines(self.methods.iter().map(Method::description))
        )
    }

    /// `NAME.d.mts`.
    pub fn declarations(&self) -> String {
        let variables =
            lines(self.variables.iter().map(|Variable { array: Array { name, port }, .. }| {
                format!(
                    "    /** {} */\n    readonly \"{name}\": {};",
                    shape(port, &[]),
                    typed_array(port.ty.element)
                )
            }));
        let calls = self.description.custom_calls();
        let (optional, custom_calls) = match calls.is_empty() {
            true => ("?", String::new()),
            false => (
                "",
                format!(
                    "  /** Each fills its results, and fails by throwing. The arrays are valid until it returns. */
  customCalls: Record<{}, (operands: any[], results: any[]) => void>;\n",
                    join(calls.iter().map(|call| format!("\"{call}\"")), " | ")
                ),
            ),
        };
        format!(
            "// {}, compiled by Wootz for WebAssembly. Do not edit.

/** Arrays are flat and row-major. A call copies its arguments, and its results are the caller's to keep. */
export interface Library {{
{}  /** These are the library's own memory, which calls update. */
  readonly variables: {{\n{variables}  }};
}}

export interface Options {{
  /** By default, the .wasm file beside the module. */
  source?: URL | string | BufferSource | WebAssembly.Module;
{custom_calls}}}

/** Each library that this gives has its own memory and variables. */
export function load(options{optional}: Options): Promise<Library>;

/** A call failed, and left the variables as they were. */
export class WootzError extends Error {{
  readonly status: number;
}}
",
            self.description.options.names.library,
            lines(self.methods.iter().map(Method::declaration))
        )
    }
}

impl Method<'_> {
    fn description(&self) -> String {
        let Self { name, entry, variables, written, .. } = self;
        let sizes = entry
            .signature
            .sizes
            .iter()
            .map(|size| format!("{{ name: \"{}\", bound: {} }}", size.name, size.bound));
        let chosen = Vec::from_iter((0..entry.signature.sizes.len()).map(|size| format!("n{size}")));
        let describe = |array: &Array| {
            let (port, ty) = (array.port, &array.port.ty);
            let length = |(text, formula): (String, &Option<_>)| {
                if formula.is_some() { format!("Math.floor({text})") } else { text }
            };
            let lengths = lengths(port, &chosen).into_iter().zip(&port.formulas).map(length);
            let count = match port.is_sized() {
                true => join(lengths.chain(ty.element.is_complex().then(|| "2".into())), " * "),
                false => array.most().to_string(),
            };
            let flags = [(ty.element == Bool, ", isBool: true"), (array.is_scalar(), ", isScalar: true")];
            let flags =
                String::from_iter(flags.into_iter().filter_map(|(holds, flag)| holds.then_some(flag)));
            format!("      {{ {}, count: ({}) => {count}{flags} }},", array.fields(), chosen.join(", "))
        };
        let [inputs, outputs] =
            [&self.inputs, &self.outputs].map(|arrays| lines(arrays.iter().map(describe)));
        format!(
            "  {{
    name: \"{name}\", symbol: \"{}\", signature: {:#x}n,
    sizes: [{}], variables: {variables:?}, written: {written:?},
    inputs: [\n{inputs}    ],
    outputs: [\n{outputs}    ],
  }},",
            entry.name,
            entry.hash,
            join(sizes, ", ")
        )
    }

    fn declaration(&self) -> String {
        let sizes = &self.entry.signature.sizes;
        let number =
            |array: &Array| if matches!(array.port.ty.element, I64 | U64) { "bigint" } else { "number" };
        let chosen = sizes
            .iter()
            .map(|size| format!("    /** Up to {}. */\n    size_{}: number,", size.bound, size.name));
        // The header's names are never keywords.
        let inputs = self.inputs.iter().zip(labelled(self.entry)).map(|(array, parameter)| {
            let item = if array.port.ty.element == Bool { "number | boolean" } else { number(array) };
            let ty = if array.is_scalar() { item.into() } else { format!("ArrayLike<{item}>") };
            format!("    /** {} */\n    {}: {ty},", shape(array.port, sizes), parameter.identifier)
        });
        let outputs = self.outputs.iter().map(|array| {
            let ty = if array.is_scalar() { number(array) } else { typed_array(array.port.ty.element) };
            format!("    /** {} */\n    \"{}\": {ty};", shape(array.port, sizes), array.name)
        });
        format!("  \"{}\"(\n{}  ): {{\n{}  }};", self.name, lines(chosen.chain(inputs)), lines(outputs))
    }
}

impl Array<'_> {
    fn is_scalar(&self) -> bool {
        self.port.ty.rank() == 0 && !self.port.ty.element.is_complex()
    }

    /// The length of its typed array, at the bounds.
    fn most(&self) -> usize {
        self.port.ty.bytes() / self.port.ty.element.real().bytes()
    }

    fn fields(&self) -> String {
        format!("name: \"{}\", Type: {}, most: {}", self.name, typed_array(self.port.ty.element), self.most())
    }
}

/// As in C, a type that JavaScript lacks is carried as its bits. A complex number is its two parts.
fn typed_array(element: ElementType) -> &'static str {
    match element.real() {
        I8 => "Int8Array",
        I16 => "Int16Array",
        I32 => "Int32Array",
        I64 => "BigInt64Array",
        U16 | F16 | Bf16 => "Uint16Array",
        U32 => "Uint32Array",
        U64 => "BigUint64Array",
        F32 => "Float32Array",
        F64 => "Float64Array",
        _ => "Uint8Array",
    }
}
