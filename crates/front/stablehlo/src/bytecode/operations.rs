//! Decodes ops, regions and blocks.

use std::ops::Range;

use super::stream::ByteReader;
use super::{BytecodeReader, version, vhlo};
use crate::Result;
use crate::attribute::{Attribute, Attributes};
use crate::tree::{Operation, RETURN, Region, ValueId};
use crate::types::Type;

/// The bits that say which parts an op has.
mod has {
    pub const ATTRIBUTES: u8 = 0x01;
    pub const RESULTS: u8 = 0x02;
    pub const OPERANDS: u8 = 0x04;
    pub const SUCCESSORS: u8 = 0x08;
    pub const REGIONS: u8 = 0x10;
    pub const USE_LIST_ORDERS: u8 = 0x20;
    pub const PROPERTIES: u8 = 0x40;
}

/// The places in [`BytecodeReader::values`] that a region has yet to fill.
type Places = Range<usize>;

impl BytecodeReader<'_> {
    fn define(&mut self, types: Vec<Type>, places: &mut Places, from: ByteReader) -> Result<Range<ValueId>> {
        let values = self.tree.define(types);
        for value in values.clone() {
            self.values
                [places.next().ok_or_else(|| from.damaged("a region has more values than it declares"))?] =
                Some(value);
        }
        Ok(values)
    }

    fn region(&mut self, data: &mut ByteReader) -> Result<Region> {
        match data.varint()? {
            0 => return Ok(Region::default()),
            blocks => ensure!(blocks == 1, "a region must have only one block"),
        }
        let outer = self.values.len();
        self.values.resize(outer + data.count()?, None);
        let region = self.nested(|reader| reader.block(data, &mut (outer..reader.values.len())))?;
        self.values.truncate(outer);
        Ok(region)
    }

    pub(super) fn block(&mut self, data: &mut ByteReader, places: &mut Places) -> Result<Region> {
        let (count, has_arguments) = data.flagged()?;
        let mut types = Vec::new();
        if has_arguments {
            for _ in 0..data.count()? {
                let is_flagged = self.version >= version::OPTIONAL_ARGUMENT_LOCATIONS;
                let (ty, has_location) = if is_flagged { data.flagged()? } else { (data.index()?, true) };
                if has_location {
                    let origin = self.location(data)?;
                    self.tree.argument_origins.insert(self.tree.types.len() + types.len(), origin);
                }
                types.push(self.type_at(ty, *data)?);
            }
            if self.version >= version::USE_LIST_ORDERS && data.byte()? != 0 {
                skip_use_list_orders(data, types.len())?;
            }
        }
        let arguments = self.define(types, places, *data)?;
        let operations = (0..count).map(|_| self.operation(data, places)).collect::<Result<_>>()?;
        Ok(Region { arguments, operations })
    }

    fn operation(&mut self, data: &mut ByteReader, places: &mut Places) -> Result<Operation> {
        let mut op = Operation { offset: data.offset, ..Operation::default() };
        let (mask, types) = self.header(data, &mut op)?;
        if mask & has::REGIONS != 0 {
            let (count, is_isolated) = data.flagged()?;
            // An isolated op numbers its values afresh.
            let outer = is_isolated.then(|| std::mem::take(&mut self.values));
            let data = if is_isolated && self.version >= version::NESTED_SECTIONS {
                &mut data.section()?.1
            } else {
                &mut *data
            };
            op.regions = (0..count).map(|_| self.region(data)).collect::<Result<_>>()?;
            if let Some(outer) = outer {
                self.values = outer;
            }
        }
        op.results = self.define(types, places, *data)?;
        Ok(op)
    }

    /// Reads all of an op that comes before its regions. Returns its mask and its results' types.
    fn header(&mut self, data: &mut ByteReader, op: &mut Operation) -> Result<(u8, Vec<Type>)> {
        let (dialect, name) = *data.pick(&self.op_names)?;
        let property_names;
        (op.name, property_names) = match (dialect, name) {
            ("vhlo", _) => vhlo::op(name, &self.producer)?,
            ("sdy", "return") => (RETURN.into(), ""),
            ("builtin" | "sdy", _) => (format!("{dialect}.{name}"), ""),
            _ => {
                return Err(unsupported!(
                    "`{dialect}.{name}` is not supported in bytecode, which must be a portable artifact of StableHLO"
                ));
            }
        };
        let mask = data.byte()?;
        ensure!(mask & has::SUCCESSORS == 0, "a region must have only one block");
        op.origin = self.location(data)?;
        if mask & has::ATTRIBUTES != 0 {
            let Attribute::Dictionary(entries) = self.attribute(data)? else {
                return Err(data.damaged("an op's attributes are not a dictionary"));
            };
            op.attributes.extend(&entries);
        }
        if mask & has::PROPERTIES != 0 {
            let properties = &mut data.pick(&self.properties)?.clone();
            for name in property_names.split_ascii_whitespace() {
                op.attributes.insert(name, self.attribute(properties)?);
            }
            if op.name == "builtin.module"
                && let (index, true) = properties.flagged()?
            {
                op.attributes.insert("sym_name", self.attribute_at(index, *properties)?);
            }
        }
        if op.name == "stablehlo.custom_call" {
            drop_default_layouts(&mut op.attributes);
        }

        let types = if mask & has::RESULTS != 0 { data.list(|data| self.ty(data))? } else { Vec::new() };
        for _ in 0..if mask & has::OPERANDS != 0 { data.count()? } else { 0 } {
            op.operands.push(
                data.pick(&self.values)?
                    .ok_or_else(|| data.damaged("a value is used before its definition"))?,
            );
        }
        if mask & has::USE_LIST_ORDERS != 0 {
            skip_use_list_orders(data, types.len())?;
        }
        Ok((mask, types))
    }
}

/// VHLO has no absent attributes: two empty lists stand for no layouts.
fn drop_default_layouts(attributes: &mut Attributes) {
    const LAYOUTS: [&str; 2] = ["operand_layouts", "result_layouts"];
    if LAYOUTS.iter().all(|name| attributes.get(name).is_ok_and(<[Attribute]>::is_empty)) {
        attributes.retain(|name| !LAYOUTS.contains(&name));
    }
}

/// MLIR records the order of each value's uses, which has no bearing on meaning.
fn skip_use_list_orders(data: &mut ByteReader, values: usize) -> Result<()> {
    for _ in 0..if values > 1 { data.count()? } else { 1 } {
        if values > 1 {
            data.varint()?;
        }
        (0..data.flagged()?.0).try_for_each(|_| data.varint().map(drop))?;
    }
    Ok(())
}
