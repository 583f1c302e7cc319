//! Attributes.

use wootz_ir::ElementType;

use super::Parser;
use super::dense::encode;
use crate::Result;
use crate::attribute::{Attribute, Attributes};
use crate::types::{Type, join};

/// StableHLO's attributes that are lists of fields, and the fields of each.
const RECORDS: &[(&str, &str)] = &[
    (
        "gather",
        "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map index_vector_dim",
    ),
    (
        "scatter",
        "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims \
                 scatter_dims_to_operand_dims index_vector_dim",
    ),
    (
        "dot",
        "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions rhs_contracting_dimensions",
    ),
    (
        "dot_algorithm",
        "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count rhs_component_count \
                       num_primitive_operations allow_imprecise_accumulation",
    ),
    (
        "conv",
        "input_batch_dimension input_feature_dimension input_spatial_dimensions kernel_output_feature_dimension \
              kernel_input_feature_dimension kernel_spatial_dimensions output_batch_dimension output_feature_dimension \
              output_spatial_dimensions",
    ),
    ("output_operand_alias", "output_tuple_indices operand_index operand_tuple_indices"),
    ("result_accuracy", "atol rtol ulps mode"),
    ("channel_handle", "handle type"),
];

/// Attributes whose fields become their op's own.
const FLATTENED: &[&str] = &[
    "dimension_numbers",
    "scatter_dimension_numbers",
    "dot_dimension_numbers",
    "algorithm",
    "channel_handle",
];

fn fields_of(record: &str) -> Option<std::str::SplitAsciiWhitespace<'static>> {
    RECORDS.iter().find(|(name, _)| *name == record).map(|(_, fields)| fields.split_ascii_whitespace())
}

impl Parser<'_> {
    pub(super) fn attribute(&mut self) -> Result<Attribute> {
        self.nested(|parser| match parser.peek() {
            Some(b'"') => Ok(Attribute::string(parser.string()?)),
            Some(b'@') => Ok(Attribute::string(parser.symbol()?)),
            Some(b'[') => Ok(Attribute::List(parser.list("[", "]", Self::attribute)?.into())),
            Some(b'{') => Ok(Attribute::Dictionary(parser.dictionary()?.into())),
            Some(b'#') => parser.dialect_attribute(),
            Some(b'(' | b'!') => Ok(Attribute::Type(parser.ty()?)),
            Some(b'-' | b'+' | b'0'..=b'9') => parser.typed_number(),
            _ if parser.at_word() => parser.keyword_attribute(),
            _ => Err(parser.expected("an attribute")),
        })
    }

    fn keyword_attribute(&mut self) -> Result<Attribute> {
        let start = self.offset;
        Ok(match self.word("an attribute")? {
            "dense" => self.dense()?,
            "dense_resource" => self.dense_resource()?,
            "array" => self.array()?,
            "true" | "unit" => Attribute::boolean(true),
            "false" => Attribute::boolean(false),
            "none" => Attribute::Opaque,
            "loc" | "affine_map" | "strided" => self.skip_group().map(|()| Attribute::Opaque)?,
            "sparse" => return Err(unsupported!("sparse constants are not supported").at(start)),
            _ => {
                self.offset = start;
                Attribute::Type(self.ty()?)
            }
        })
    }

    fn typed_number(&mut self) -> Result<Attribute> {
        let start = self.offset;
        let text = self.number()?;
        let is_float = !text.contains('x') && text.contains(['.', 'e', 'E']);
        let default = Type::Element(if is_float { ElementType::F64 } else { ElementType::I64 });
        match if self.eat(":") { self.ty()? } else { default } {
            Type::Element(element) => {
                Ok(Attribute::number(element, encode(text, element).map_err(|error| error.at(start))?))
            }
            Type::Unsupported(what) => {
                Ok(Attribute::Unreadable(unsupported!("{what} are not supported").into()))
            }
            other => Err(invalid!("a number cannot be a {other}").at(start)),
        }
    }

    pub(super) fn entry_name(&mut self) -> Result<String> {
        if self.at("\"") { self.utf8_string() } else { Ok(self.word("a name")?.into()) }
    }

    pub(super) fn dictionary(&mut self) -> Result<Attributes> {
        let (start, mut entries) = (self.offset, Attributes::default());
        self.entries(&mut entries, &[])?;
        entries.check_distinct().map_err(|error| error.at(start))?;
        Ok(entries)
    }

    /// Adds `{name = value, ...}` to an op's attributes, if it is next.
    pub(super) fn op_attributes(&mut self, attributes: &mut Attributes) -> Result<()> {
        if self.at("{") { self.entries(attributes, FLATTENED) } else { Ok(()) }
    }

    fn entries(&mut self, entries: &mut Attributes, flattened: &[&str]) -> Result<()> {
        let entry = |parser: &mut Self| {
            let name = parser.entry_name()?;
            match if parser.eat("=") { parser.attribute()? } else { Attribute::boolean(true) } {
                Attribute::Dictionary(fields) if flattened.contains(&name.as_str()) => {
                    entries.extend(&fields)
                }
                value => entries.insert(name, value),
            }
            Ok(())
        };
        self.list("{", "}", entry).map(drop)
    }

    fn dialect_attribute(&mut self) -> Result<Attribute> {
        let start = self.offset;
        let name = self.sigil_name(b'#')?;
        if !self.at("<") && !name.contains('.') {
            return self
                .attribute_aliases
                .get(name)
                .cloned()
                .ok_or_else(|| invalid!("#{name} is not defined").at(start));
        }
        let record = name.strip_prefix("stablehlo.").unwrap_or_default();
        if matches!(name, "stablehlo" | "chlo") || record == "result_accuracy_mode" {
            // `<enumeration CASE>` or `<CASE>`
            self.expect("<")?;
            let first = self.word("a name")?;
            let case = if self.at(">") { first } else { self.word("a name")? };
            self.expect(">")?;
            Ok(Attribute::string(case))
        } else if matches!(record, "bounds" | "type_extensions") {
            self.bounds()
        } else if name == "sdy.mesh" {
            self.mesh_attribute()
        } else if record == "replica_group_mesh_axes" {
            self.mesh_groups()
        } else if record == "axis_ref" {
            self.mesh_axis()
        } else if fields_of(record).is_some() {
            self.expect("<")?;
            if record == "conv" && !self.eat("raw") {
                let fields = self.convolution_axes()?;
                self.expect(">")?;
                return Ok(Attribute::Dictionary(fields.into()));
            }
            Ok(Attribute::Dictionary(self.fields(record)?.into()))
        } else {
            if self.at("<") {
                self.skip_group()?;
            }
            Ok(Attribute::Opaque)
        }
    }

    /// `<4, ?>` or `<bounds = [4, ?]>`
    fn bounds(&mut self) -> Result<Attribute> {
        let bound = |parser: &mut Self| if parser.eat("?") { Ok(-1) } else { parser.integer::<i64>() };
        self.expect("<")?;
        if !self.eat("bounds") {
            return Ok(Attribute::Integers(self.list_until(">", bound)?.into()));
        }
        self.expect("=")?;
        let bounds = self.list("[", "]", bound)?;
        self.expect(">")?;
        Ok(Attribute::Integers(bounds.into()))
    }

    /// `name = value, ...>`
    pub(super) fn fields(&mut self, record: &str) -> Result<Attributes> {
        let (start, mut fields) = (self.offset, Attributes::default());
        let known = || fields_of(record).into_iter().flatten();
        self.list_until(">", |parser| {
            let name = known().find(|name| parser.eat(name));
            let name = name.ok_or_else(|| parser.expected(&format!("one of {}", join(known()))))?;
            parser.expect("=")?;
            fields.insert(name, parser.attribute()?);
            Ok(())
        })?;
        fields.check_distinct().map_err(|error| error.at(start))?;
        Ok(fields)
    }

    /// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`
    pub(super) fn convolution_axes(&mut self) -> Result<Attributes> {
        let mut fields = Attributes::default();
        for (tensor, before) in ["", "x", "->"].into_iter().enumerate() {
            self.expect(before)?;
            let start = self.offset;
            let role =
                |parser: &mut Self| if parser.at_word() { parser.word("an axis") } else { parser.number() };
            convolution_roles(tensor, &self.list("[", "]", role)?, &mut fields)
                .map_err(|error| error.at(start))?;
        }
        Ok(fields)
    }
}

/// Adds the fields that say what each axis is of a convolution's input (0), kernel (1) or output (2).
pub(super) fn convolution_roles(tensor: usize, roles: &[&str], fields: &mut Attributes) -> Result<()> {
    let names: Vec<_> = fields_of("conv").into_iter().flatten().skip(3 * tensor).collect();
    let letters = if tensor == 1 { ["o", "i"] } else { ["b", "f"] };
    let axis_of = |role: &str| {
        let axis = roles.iter().position(|listed| *listed == role).map(|axis| axis as i64);
        axis.ok_or_else(|| invalid!("no axis has the role `{role}`"))
    };
    fields.insert(names[0], Attribute::Integer(axis_of(letters[0])?));
    fields.insert(names[1], Attribute::Integer(axis_of(letters[1])?));
    let spatial = (0..roles.len() - 2).map(|index| axis_of(&index.to_string()));
    fields.insert(names[2], Attribute::Integers(spatial.collect::<Result<_>>()?));
    Ok(())
}
