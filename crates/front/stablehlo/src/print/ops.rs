//! Prints one node, in its op's custom form where it has one.

use std::fmt::Display;

use wootz_ir::{
    Computation, Convolution, ConvolutionAxes, CustomCall, ElementType, IndexingAxes, Node, Op, TensorType,
    Value, WindowAxis,
};

use super::{BodyPrinter, PrintedModule, assignment, collectives, constants, typed};
use crate::specialize::{GATHER_AXES, SCATTER_AXES, is_standard_bitcast};
use crate::types::join;

pub(super) struct NodePrinter<'p> {
    pub module: &'p mut PrintedModule,
    pub printer: BodyPrinter<'p>,
    pub node: &'p Node,
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", join(items))
}

fn array(items: impl IntoIterator<Item = impl Display>) -> String {
    let items = join(items);
    if items.is_empty() { "array<i64>".into() } else { format!("array<i64: {items}>") }
}

impl NodePrinter<'_> {
    pub(super) fn print(mut self) -> String {
        let operands = self.operands();
        match &self.node.op {
            Op::Constant(literal) if literal.ty().element == ElementType::Token => {
                self.call("wootz.token", "")
            }
            Op::Constant(literal) => format!("stablehlo.constant {}", self.module.listing.constant(literal)),
            Op::Iota { ty, axis } => format!("stablehlo.iota dim = {axis} : {ty}"),

            Op::Unary(op) if self.module.hides_chlo && op.name().starts_with("chlo.") => {
                self.call(op.name(), "")
            }
            Op::Unary(op) => self.elementwise(op.name()),
            Op::Binary(op) => self.elementwise(op.name()),
            Op::Fma => self.elementwise("stablehlo.fma"),
            Op::Compare { direction, total_order } => {
                // Unless it is told, XLA folds a comparison of signed constants as if they were unsigned.
                let sign = if self.ty(self.node.operands[0]).element.is_signed() { ", SIGNED" } else { "" };
                let order = if *total_order { ", TOTALORDER" } else { sign };
                format!("stablehlo.compare {}, {operands}{order} : {}", direction.name(), self.signature())
            }
            Op::Select => self.plain("select", ""),
            Op::Convert(_) => self.plain("convert", ""),
            Op::Bitcast(to) if is_standard_bitcast(self.ty(self.node.operands[0]).element, *to) => {
                self.plain("bitcast_convert", "")
            }
            Op::Bitcast(_) => self.call("wootz.bitcast", ""),
            Op::ReducePrecision { exponent_bits, mantissa_bits } => {
                self.plain("reduce_precision", &format!(", format = e{exponent_bits}m{mantissa_bits}"))
            }
            Op::Map(_) => self
                .generic("map", format!("dimensions = {}", array(0..self.ty(self.node.results[0]).rank()))),

            Op::Broadcast { axes, .. } => self.plain("broadcast_in_dim", &format!(", dims = {}", list(axes))),
            Op::Reshape { .. } => self.plain("reshape", ""),
            Op::Transpose { permutation } => {
                self.plain("transpose", &format!(", dims = {}", list(permutation)))
            }
            Op::Reverse { axes } => self.plain("reverse", &format!(", dims = {}", list(axes))),
            Op::Slice(axes) => {
                let stride = |stride| if stride == 1 { String::new() } else { format!(":{stride}") };
                let ranges =
                    axes.iter().map(|axis| format!("{}:{}{}", axis.start, axis.limit, stride(axis.stride)));
                self.plain("slice", &format!(" {}", list(ranges)))
            }
            Op::Pad(axes) => {
                let (low, high) =
                    (list(axes.iter().map(|axis| axis.low)), list(axes.iter().map(|axis| axis.high)));
                let interior = list(axes.iter().map(|axis| axis.interior));
                self.plain("pad", &format!(", low = {low}, high = {high}, interior = {interior}"))
            }
            Op::Concatenate { axis } => self.plain("concatenate", &format!(", dim = {axis}")),
            Op::DynamicSlice { sizes } => self.plain("dynamic_slice", &format!(", sizes = {}", list(sizes))),
            Op::DynamicUpdateSlice => self.plain("dynamic_update_slice", ""),
            Op::Gather { axes, slice_sizes } => {
                let (axes, sizes) = (indexing_axes(axes, GATHER_AXES), array(slice_sizes));
                self.generic(
                    "gather",
                    format!("dimension_numbers = #stablehlo.gather<{axes}>, slice_sizes = {sizes}"),
                )
            }
            Op::Scatter { axes, .. } => self.generic(
                "scatter",
                format!(
                    "scatter_dimension_numbers = #stablehlo.scatter<{}>",
                    indexing_axes(axes, SCATTER_AXES)
                ),
            ),

            Op::Reduce { axes, .. } => self.generic("reduce", format!("dimensions = {}", array(axes))),
            Op::ReduceWindow { window, .. } => {
                let base = array(window.iter().map(|axis| axis.base_dilation));
                let own = array(window.iter().map(|axis| axis.window_dilation));
                self.generic(
                    "reduce_window",
                    format!("{}, base_dilations = {base}, window_dilations = {own}", undilated(window)),
                )
            }
            Op::Scan { axis, reverse, combiner } => {
                let (configuration, combiner) =
                    (format!("{{axis = {axis}, reverse = {reverse}}}"), self.module.symbol(combiner));
                self.call(
                    "wootz.scan",
                    &format!("{}, called_computations = [{combiner}]", configured(&configuration)),
                )
            }
            Op::SelectAndScatter { window, .. } => self.generic("select_and_scatter", undilated(window)),
            Op::Sort { axis, .. } => {
                self.generic("sort", format!("dimension = {axis} : i64, is_stable = true"))
            }
            Op::TopK { .. } if self.module.hides_chlo => self.call("chlo.top_k", ""),
            Op::TopK { k } => format!("chlo.top_k({operands}, k = {k}) : {}", self.arrow_signature()),

            Op::Dot { axes, .. } => {
                let pair = |name, lhs, rhs| format!(", {name}_dims = {} x {}", list(lhs), list(rhs));
                let batch = if axes.lhs_batch.is_empty() {
                    String::new()
                } else {
                    pair("batching", &axes.lhs_batch, &axes.rhs_batch)
                };
                let precision =
                    if self.module.full_precision { ", precision = [HIGHEST, HIGHEST]" } else { "" };
                self.plain(
                    "dot_general",
                    &(batch + &pair("contracting", &axes.lhs_contracted, &axes.rhs_contracted) + precision),
                )
            }
            Op::Convolution(op) => {
                format!(
                    "stablehlo.convolution({operands}) {} : {}",
                    convolution(op, self.has_mixed_operands(), self.module.full_precision),
                    self.signature()
                )
            }
            Op::Fft { kind, lengths } => {
                self.plain("fft", &format!(", type = {}, length = {}", kind.name(), list(lengths)))
            }
            Op::Cholesky { lower } => self.plain("cholesky", &format!(", lower = {lower}")),
            Op::TriangularSolve(solve) => {
                let flags = format!(
                    "left_side = {}, lower = {}, unit_diagonal = {}",
                    solve.left_side, solve.lower, solve.unit_diagonal
                );
                self.generic(
                    "triangular_solve",
                    format!("{flags}, transpose_a = #stablehlo<transpose {}>", solve.transposition.name()),
                )
            }
            Op::Dft { axis, inverse } => {
                self.call("wootz.dft", &configured(&format!("{{axis = {axis}, inverse = {inverse}}}")))
            }
            Op::Lu => self.call("wootz.lu", ""),
            Op::Qr => self.call("Qr", ""),
            Op::HouseholderProduct => self.call("ProductOfElementaryHouseholderReflectors", ""),
            Op::HouseholderMultiply { left, adjoint } => self.call(
                "wootz.householder_multiply",
                &configured(&format!("{{left = {left}, adjoint = {adjoint}}}")),
            ),
            Op::Eigh { lower } => self.call("wootz.eigh", &configured(&format!("{{lower = {lower}}}"))),
            Op::Svd { full } => self.call("wootz.svd", &configured(&format!("{{full = {full}}}"))),
            Op::RngBits { algorithm, .. } => {
                self.plain("rng_bit_generator", &format!(", algorithm = {}", algorithm.name()))
            }

            Op::While { condition, body } => {
                self.control_flow("while", self.node.results.len(), true, &[condition, body])
            }
            Op::Case { branches } => {
                self.control_flow("case", 1, false, &branches.iter().collect::<Vec<_>>())
            }
            Op::Call(callee) => {
                format!("func.call {}({operands}) : {}", self.module.symbol(callee), self.signature())
            }
            Op::Batch(batch) => {
                let meaning = batch.in_order().expect("the op has passed its shape rule");
                format!("func.call {}({operands}) : {}", self.module.symbol(&meaning), self.signature())
            }
            Op::Barrier => self.generic("optimization_barrier", String::new()),
            Op::AfterAll => self.generic("after_all", String::new()),
            Op::Infeed { .. } => self.generic("infeed", String::new()),
            Op::Outfeed => self.generic("outfeed", String::new()),
            Op::CustomCall(call) => self.call(&call.target, &host_call(call)),
            Op::SetLength { axis } => self.generic("set_dimension_size", format!("dimension = {axis} : i64")),
            Op::Length { axis } => self.generic("get_dimension_size", format!("dimension = {axis} : i64")),
            Op::Seed => self.call("wootz.random_seed", "has_side_effect = true"),
            // Its code is left out, since no text may make a reader load code.
            Op::Prebuilt { .. } => self.call("wootz.executable", "has_side_effect = true"),
            Op::Rank => self.generic("partition_id", String::new()),
            Op::Collective(op) => {
                let (name, attributes) = collectives::collective(op);
                self.generic(name, attributes)
            }
            Op::Exchange(routes) => self.call("wootz.exchange", &collectives::routes(routes)),
            Op::Check { message } => {
                let configuration =
                    configured(&format!("{{message = {}}}", constants::string(message.as_bytes())));
                self.call("wootz.check", &format!("{configuration}, has_side_effect = true"))
            }
        }
    }

    fn ty(&self, value: Value) -> &TensorType {
        self.printer.function.ty(value)
    }

    fn has_mixed_operands(&self) -> bool {
        self.node.operands.windows(2).any(|pair| self.ty(pair[0]).element != self.ty(pair[1]).element)
    }

    fn operands(&self) -> String {
        self.printer.values(&self.node.operands)
    }

    fn result_types(&self) -> String {
        let types = self.printer.types(&self.node.results);
        if self.node.results.len() == 1 { types } else { format!("({types})") }
    }

    fn signature(&self) -> String {
        format!("({}) -> {}", self.printer.types(&self.node.operands), self.result_types())
    }

    /// CHLO puts no parentheses around the operands' types.
    fn arrow_signature(&self) -> String {
        format!("{} -> {}", self.printer.types(&self.node.operands), self.result_types())
    }

    fn elementwise(&self, name: &str) -> String {
        let result = self.ty(self.node.results[0]);
        let types = match name {
            _ if name.starts_with("chlo.") => self.arrow_signature(),
            _ if name != "stablehlo.is_finite" && self.ty(self.node.operands[0]) == result => {
                result.to_string()
            }
            _ => self.signature(),
        };
        format!("{name} {} : {types}", self.operands())
    }

    fn plain(&self, name: &str, suffix: &str) -> String {
        format!("stablehlo.{name} {}{suffix} : {}", self.operands(), self.signature())
    }

    fn call(&self, target: &str, attributes: &str) -> String {
        let (target, attributes) = (constants::name(target), braced(attributes));
        format!("stablehlo.custom_call @{target}({}){attributes} : {}", self.operands(), self.signature())
    }

    /// The generic form, with the op's functions as regions.
    fn generic(&mut self, name: &str, attributes: String) -> String {
        let mut regions = Vec::new();
        for function in self.node.op.computations() {
            let printer = BodyPrinter { function, depth: self.printer.depth + 1 };
            let body = printer.body(self.module, "stablehlo.return");
            regions.push(self.region(&printer.parameters(), &body));
        }
        let regions = if regions.is_empty() { String::new() } else { format!(" ({})", join(regions)) };
        format!(
            "\"stablehlo.{name}\"({}){regions}{} : {}",
            self.operands(),
            braced(&attributes),
            self.signature()
        )
    }

    fn region(&self, parameters: &str, body: &str) -> String {
        let indent = self.printer.indent();
        let label =
            if parameters.is_empty() { String::new() } else { format!("{indent}^bb0({parameters}):\n") };
        format!("{{\n{label}{body}{indent}}}")
    }

    /// StableHLO's op has only the first `own` operands, and its regions may take them as `state`. Each
    /// region calls its function on that state and on the other operands.
    fn control_flow(&mut self, name: &str, own: usize, state: bool, functions: &[&Computation]) -> String {
        let (printer, (own, captured)) = (self.printer, self.node.operands.split_at(own));
        let inner = BodyPrinter { depth: printer.depth + 1, ..printer };
        let state = if state { own } else { &[] };
        let names: Vec<_> =
            (0..state.len()).map(|position| format!("%s{}_{position}", inner.depth)).collect();
        let parameters =
            join(names.iter().zip(state).map(|(name, &value)| format!("{name}: {}", self.ty(value))));
        let arguments = join(names.into_iter().chain(captured.iter().map(|&value| printer.value(value))));
        let argument_types = printer.types(&[state, captured].concat());

        let mut regions = Vec::new();
        for &function in functions {
            let results =
                join((0..function.results().len()).map(|position| format!("%t{}_{position}", inner.depth)));
            let (types, indent) =
                (BodyPrinter { function, ..inner }.types(function.results()), inner.indent());
            let call = format!(
                "func.call {}({arguments}) : ({argument_types}) -> ({types})",
                self.module.symbol(function)
            );
            let body = format!(
                "{indent}{}{call}\n{indent}stablehlo.return{}\n",
                assignment(&results),
                typed(&results, &types)
            );
            regions.push(self.region(&parameters, &body));
        }
        format!(
            "\"stablehlo.{name}\"({}) ({}) : ({}) -> {}",
            printer.values(own),
            join(regions),
            printer.types(own),
            self.result_types()
        )
    }
}

pub(super) fn braced(attributes: &str) -> String {
    if attributes.is_empty() { String::new() } else { format!(" {{{attributes}}}") }
}

fn configured(dictionary: &str) -> String {
    format!("api_version = 4 : i32, backend_config = {dictionary}")
}

fn indexing_axes(axes: &IndexingAxes, names: [&str; 5]) -> String {
    let lists = [&axes.window, &axes.collapsed, &axes.operand_batch, &axes.indices_batch, &axes.indexed];
    let fields = names.iter().zip(lists).filter(|(_, axes)| !axes.is_empty());
    join(
        fields
            .map(|(name, axes)| format!("{name} = {}", list(axes)))
            .chain([format!("index_vector_dim = {}", axes.index_vector)]),
    )
}

fn padding(window: &[WindowAxis]) -> String {
    list(window.iter().map(|axis| list([axis.low, axis.high])))
}

fn undilated(window: &[WindowAxis]) -> String {
    let (sizes, strides) =
        (array(window.iter().map(|axis| axis.size)), array(window.iter().map(|axis| axis.stride)));
    let padding = if window.is_empty() { String::new() } else { padding(window) };
    format!(
        "window_dimensions = {sizes}, window_strides = {strides}, padding = dense<{padding}> : tensor<{}x2xi64>",
        window.len()
    )
}

fn convolution(op: &Convolution, is_mixed: bool, full_precision: bool) -> String {
    const HIGHEST: &str =
        ", precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]";
    let roles = |axes: &ConvolutionAxes, batch: &str, feature: &str| {
        let mut roles = vec![batch.to_owned(); axes.spatial.len() + 2];
        roles[axes.feature] = feature.into();
        axes.spatial.iter().enumerate().for_each(|(index, &axis)| roles[axis] = index.to_string());
        list(roles)
    };
    let each = |field: fn(&WindowAxis) -> usize| list(op.window.iter().map(field));
    format!(
        "dim_numbers = {}x{}->{}, window = {{stride = {}, pad = {}, lhs_dilate = {}, rhs_dilate = {}}} \
         {{batch_group_count = {} : i64, feature_group_count = {} : i64{}{}}}",
        roles(&op.input, "b", "f"),
        roles(&op.kernel, "o", "i"),
        roles(&op.output, "b", "f"),
        each(|axis| axis.stride),
        padding(&op.window),
        each(|axis| axis.base_dilation),
        each(|axis| axis.window_dilation),
        op.batch_groups,
        op.feature_groups,
        if full_precision { HIGHEST } else { "" },
        if is_mixed { ", wootz.mixed_types" } else { "" }
    )
}

fn host_call(call: &CustomCall) -> String {
    let alias = |&(operand, result): &(usize, usize)| {
        let path = list((call.results.len() > 1).then_some(result));
        format!(
            "#stablehlo.output_operand_alias<output_tuple_indices = {path}, operand_index = {operand}, operand_tuple_indices = []>"
        )
    };
    let attributes = [
        (!call.attributes.is_empty()).then(|| configured(&constants::dictionary(&call.attributes))),
        call.has_effects.then(|| "has_side_effect = true".into()),
        (!call.aliases.is_empty())
            .then(|| format!("output_operand_aliases = {}", list(call.aliases.iter().map(alias)))),
        (!call.logical_dims.is_empty())
            .then(|| format!("wootz.logical_dims = {}", list(call.logical_dims.iter().map(array)))),
    ];
    join(attributes.into_iter().flatten())
}
