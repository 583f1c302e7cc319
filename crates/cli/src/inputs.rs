//! Finds a value for each of a model's parameters.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use wootz_ir::{ElementType, Literal, TensorType};
use wootz_source::{Declaration, Kind, Parameter};

use crate::arrays;

/// What NumPy calls the array at a position.
pub fn positional_name(position: usize) -> String {
    format!("arr_{position}")
}

/// What the array of a variable's value is called.
pub fn variable_name(name: &str) -> String {
    format!("var.{name}")
}

/// A parameter that takes an array, which all but tokens do.
struct ArrayParameter<'a> {
    index: usize,
    parameter: &'a Parameter,
    /// Its place among the inputs. A variable has none, nor has an input that needs its name.
    position: Option<usize>,
    filled_from: Option<&'a Path>,
}

impl ArrayParameter<'_> {
    /// A parameter that has no name of its own is called by its place, with tokens counted.
    fn own_name(&self) -> Option<String> {
        let name = &self.parameter.name;
        if self.is_variable() {
            Some(variable_name(name))
        } else {
            (self.position.is_none() || *name != positional_name(self.index)).then(|| name.clone())
        }
    }

    fn is_variable(&self) -> bool {
        self.parameter.kind == Kind::Resource
    }
}

impl fmt::Display for ArrayParameter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.own_name(), self.position.map(positional_name)) {
            (Some(name), Some(place)) => write!(f, "`{name}` ({place})"),
            (name, place) => write!(f, "`{}`", name.or(place).unwrap_or_default()),
        }
    }
}

fn is_token(parameter: &Parameter) -> bool {
    parameter.element == Some(ElementType::Token)
}

/// The inputs, and then the variables.
fn slots(Declaration { parameters, needs_names, .. }: &Declaration) -> Vec<ArrayParameter<'_>> {
    let mut positions = 0..;
    let mut slots = Vec::new();
    for (index, parameter) in parameters.iter().enumerate().filter(|(_, parameter)| !is_token(parameter)) {
        let position = if *needs_names || parameter.kind == Kind::Resource { None } else { positions.next() };
        slots.push(ArrayParameter { index, parameter, position, filled_from: None });
    }
    slots.sort_by_key(ArrayParameter::is_variable);
    slots
}

/// The values that a model brings.
fn own_values(parameters: &[Parameter]) -> Vec<Option<Literal>> {
    parameters
        .iter()
        .map(|parameter| is_token(parameter).then(Literal::token).or(parameter.initial.clone()))
        .collect()
}

/// A value for every input, and for the variables that have one.
pub fn read(declaration: &Declaration, files: &[PathBuf]) -> Result<Vec<Option<Literal>>> {
    let (values, mut missing) = (read_some(declaration, files)?, slots(declaration));
    missing.retain(|slot| !slot.is_variable() && values[slot.index].is_none());
    if !missing.is_empty() {
        bail!("no --input file has an array for {}", list(missing.iter()));
    }
    Ok(values)
}

/// Each array goes to the parameter that it names, and one with no name to the first input that is left.
pub fn read_some(declaration: &Declaration, files: &[PathBuf]) -> Result<Vec<Option<Literal>>> {
    let (mut slots, parameters) = (slots(declaration), &declaration.parameters);
    let places = slots.iter().filter_map(|slot| slot.position).map(|at| (positional_name(at), at));
    let mut by_name: HashMap<_, _> = places.collect();
    by_name.extend(slots.iter().enumerate().filter_map(|(at, slot)| Some((slot.own_name()?, at))));

    let mut given = Vec::new();
    for file in files {
        given.extend(arrays::read(file)?.into_iter().map(|(name, array)| (file, name, array)));
    }
    given.sort_by_key(|(_, name, _)| name.is_none());

    let mut values = own_values(parameters);
    let is_missing = |slot: &ArrayParameter| slot.filled_from.is_none() && slot.position.is_some();
    for (file, name, array) in given {
        let shown = file.display();
        let is_by_position =
            name.as_ref().is_none_or(|name| name.starts_with("arr_") && !by_name.contains_key(name));
        if declaration.needs_names && is_by_position {
            bail!(
                "{shown} gives an array by position, but the model has no order for its inputs: name them {}",
                list(slots.iter())
            );
        }
        let position = match name {
            Some(name) => by_name.get(&name).copied().with_context(|| {
                format!("{shown} has an array `{name}`, but the program takes {}", list(slots.iter()))
            }),
            None => slots.iter().position(is_missing).with_context(|| {
                format!("{shown} is one array too many: the program takes {}", list(slots.iter()))
            }),
        };
        let slot = &mut slots[position?];
        if let Some(earlier) = slot.filled_from.replace(file) {
            bail!("input {slot} is given twice, in {} and in {shown}", earlier.display());
        }
        let literal =
            array.as_tensor(slot.parameter.element)?.filter(|literal| slot.parameter.accepts(literal.ty()));
        let wrong = || {
            format!(
                "input {slot} should be a {}, but in {shown} it is a {array}",
                slot.parameter.declared_type()
            )
        };
        values[slot.index] = Some(literal.with_context(wrong)?);
    }
    Ok(values)
}

fn list<'a>(slots: impl ExactSizeIterator<Item = &'a ArrayParameter<'a>>) -> String {
    const LISTED: usize = 8;
    let count = slots.len();
    let listed = slots.take(LISTED).map(|slot| format!("{slot}, a {}", slot.parameter.declared_type()));
    let listed = Vec::from_iter(listed).join("; ");
    match count {
        0 => "no input".into(),
        1..=LISTED => listed,
        _ => format!("{listed}; and {} more", count - LISTED),
    }
}

/// The same inputs every time: floats from 0 to 1, where most functions are defined, and integers
/// from 0 to 7, which are fit to be indices and trip counts. Variables keep the values that they bring.
pub fn draw(declaration: &Declaration) -> Result<Vec<Option<Literal>>> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut draw_one = |ty: TensorType| {
        let part = ty.element.real();
        let (format, range) = (part.float_format(), part.integer_range());
        Literal::build(ty, |bytes| {
            for element in bytes.chunks_exact_mut(part.bytes().max(1)) {
                let bits = match (format, range) {
                    (Some(format), _) => format.encode(1.0 - random.f64()),
                    (_, range) => random.u64(..=range.map_or(0, |(_, max)| max.min(7) as u64)),
                };
                element.copy_from_slice(&bits.to_le_bytes()[..part.bytes()]);
            }
        })
    };
    let mut values = own_values(&declaration.parameters);
    for slot in slots(declaration).iter().filter(|slot| slot.parameter.initial.is_none()) {
        let Parameter { name, kind, .. } = slot.parameter;
        match (kind, slot.parameter.static_type()) {
            (Kind::Constant, _) => {
                bail!("the value of input {slot} decides a shape, so it cannot be drawn: give --input")
            }
            (_, Some(ty)) => values[slot.index] = Some(draw_one(ty)?),
            (Kind::Resource, None) => {}
            (Kind::Parameter, None) => {
                bail!(
                    "input {slot} is a {}: give --input, or --shape {name}=SIZExSIZE",
                    slot.parameter.declared_type()
                )
            }
        }
    }
    Ok(values)
}
