//! Locations. An alias may be used before it is defined, so they are resolved at the end.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Parser;
use crate::Result;
use crate::tree::Origin;

/// What a location says itself, and the alias that says the rest, with the place where it is named.
#[derive(Default)]
struct UnresolvedLocation<'t> {
    origin: Origin,
    alias: Option<(&'t str, usize)>,
}

pub(super) struct Locations<'t> {
    /// The first is the unknown location.
    pending: Vec<UnresolvedLocation<'t>>,
    aliases: FxHashMap<&'t str, usize>,
}

impl Default for Locations<'_> {
    fn default() -> Self {
        Self { pending: vec![UnresolvedLocation::default()], aliases: FxHashMap::default() }
    }
}

impl<'t> Locations<'t> {
    pub(super) fn define_alias(&mut self, name: &'t str, location: usize) {
        self.aliases.insert(name, location);
    }

    /// A location that is only a name.
    pub(super) fn named(&mut self, name: &str) -> usize {
        self.pending.push(UnresolvedLocation {
            origin: Origin { name: Some(name.into()), source: None },
            alias: None,
        });
        self.pending.len() - 1
    }

    pub(super) fn resolve(mut self) -> Result<Vec<Origin>> {
        let mut chain = Vec::new();
        for mut index in 0..self.pending.len() {
            // Each alias is taken as it is followed, so the work is linear and a cycle ends.
            while let Some((name, offset)) = self.pending[index].alias.take() {
                chain.push(index);
                index =
                    *self.aliases.get(name).ok_or_else(|| invalid!("#{name} is not defined").at(offset))?;
            }
            while let Some(outer) = chain.pop() {
                let inner = self.pending[index].origin.clone();
                let origin = &mut self.pending[outer].origin;
                *origin = Origin { name: origin.name.take().or(inner.name), source: inner.source };
                index = outer;
            }
        }
        Ok(self.pending.into_iter().map(|pending| pending.origin).collect())
    }
}

impl<'t> Parser<'t> {
    /// `loc(...)`, if it is next, as an index into the tree's origins.
    pub(super) fn optional_location(&mut self) -> Result<Option<usize>> {
        if !self.eat("loc") {
            return Ok(None);
        }
        self.expect("(")?;
        let location = self.nested(Self::location)?;
        self.expect(")")?;
        self.locations.pending.push(location);
        Ok(Some(self.locations.pending.len() - 1))
    }

    /// Of a call stack, this keeps the innermost frame; of fused locations, the first.
    fn location(&mut self) -> Result<UnresolvedLocation<'t>> {
        let start = self.offset;
        if self.at("#") {
            Ok(UnresolvedLocation {
                alias: Some((self.sigil_name(b'#')?, start)),
                ..UnresolvedLocation::default()
            })
        } else if self.eat("unknown") {
            Ok(UnresolvedLocation::default())
        } else if self.eat("callsite") {
            self.expect("(")?;
            let callee = self.nested(Self::location)?;
            self.expect("at")?;
            self.nested(Self::location)?;
            self.expect(")")?;
            Ok(callee)
        } else if self.eat("fused") {
            if self.at("<") {
                self.skip_group()?;
            }
            Ok(self
                .list("[", "]", |parser| parser.nested(Self::location))?
                .into_iter()
                .next()
                .unwrap_or_default())
        } else if self.at("\"") {
            self.named_location()
        } else {
            Err(self.expected("a location"))
        }
    }

    /// `"file":1:2`, perhaps with ` to 3:4`; or `"name"`, perhaps with `(location)`.
    fn named_location(&mut self) -> Result<UnresolvedLocation<'t>> {
        let name: Arc<str> = self.utf8_string()?.into();
        let mut location = UnresolvedLocation::default();
        if self.eat(":") {
            let line = self.integer()?;
            let column = if self.eat(":") { self.integer()? } else { 0 };
            if self.eat("to") {
                self.advance(self.run_length(0, |byte| byte.is_ascii_digit() || byte == b':'));
            }
            location.origin.source = Some(wootz_ir::SourcePosition::new(name, line, column));
            return Ok(location);
        }
        if self.eat("(") {
            location = self.nested(Self::location)?;
            self.expect(")")?;
        }
        location.origin.name = Some(name);
        Ok(location)
    }
}
