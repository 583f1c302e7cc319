//! Meshes of devices, and groups that are written as their axes. Each is read as a dictionary.

use super::Parser;
use crate::Result;
use crate::attribute::{Attribute, Attributes};

impl Parser<'_> {
    /// `<["x"=2, "y"=4], device_ids=[...]>`, as `names`, `sizes` and `device_ids`.
    pub(super) fn mesh_attribute(&mut self) -> Result<Attribute> {
        self.expect("<")?;
        let axes = self.list("[", "]", |parser| {
            let name = Attribute::string(parser.string()?);
            parser.expect("=")?;
            Ok((name, parser.integer::<i64>()?))
        })?;
        let (names, sizes): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        let mut mesh = Attributes::default();
        mesh.insert("names", Attribute::List(names.into()));
        mesh.insert("sizes", Attribute::Integers(sizes.into()));
        if self.eat(",") {
            self.field("device_ids", &mut mesh)?;
        }
        self.expect(">")?;
        Ok(Attribute::Dictionary(mesh.into()))
    }

    /// `<mesh = @name, axes = [...]>`
    pub(super) fn mesh_groups(&mut self) -> Result<Attribute> {
        let mut groups = Attributes::default();
        self.expect("<")?;
        self.field("mesh", &mut groups)?;
        self.expect(",")?;
        self.field("axes", &mut groups)?;
        self.expect(">")?;
        Ok(Attribute::Dictionary(groups.into()))
    }

    /// `<name = "x", sub_axis_info = (2)4>`, as `name`, `before` and `size`.
    pub(super) fn mesh_axis(&mut self) -> Result<Attribute> {
        let mut axis = Attributes::default();
        self.expect("<")?;
        self.field("name", &mut axis)?;
        if self.eat(",") {
            ["sub_axis_info", "=", "("].into_iter().try_for_each(|token| self.expect(token))?;
            axis.insert("before", Attribute::Integer(self.integer()?));
            self.expect(")")?;
            axis.insert("size", Attribute::Integer(self.integer()?));
        }
        self.expect(">")?;
        Ok(Attribute::Dictionary(axis.into()))
    }

    fn field(&mut self, name: &'static str, fields: &mut Attributes) -> Result<()> {
        self.expect(name)?;
        self.expect("=")?;
        fields.insert(name, self.attribute()?);
        Ok(())
    }
}
