//! Settles a library's entries: the variables that they share, and each one's signature and programs for all sizes.

use std::collections::BTreeMap;

use wootz_ir::{Dims, ErrorKind, Failure};
use wootz_source::{Declaration, Kind, Opened, Parameter};

use crate::Result;
use crate::ladder::{Choice, Instance, Ladder};
use crate::program::{CSignature, Exportable, Port, Variables, check_fed};
use crate::sizes::{Axis, Formula, Size, parse_shape};

/// One function of a library.
pub struct Entry {
    /// What follows the library's name in its own. The only entry may have none.
    pub name: Option<String>,
    pub function: Opened,
    /// Shapes such as `Nx3`, by the name of their input. Some may be for other entries.
    pub shapes: BTreeMap<String, String>,
}

impl From<Opened> for Entry {
    fn from(function: Opened) -> Self {
        Self { name: None, function, shapes: BTreeMap::new() }
    }
}

pub(crate) struct SettledEntry {
    /// Its types are those at the bounds.
    pub signature: CSignature,
    pub ladder: Ladder,
}

pub(crate) fn settle(entries: &[Entry], bounds: &[Size], fed: &[String]) -> Result<Vec<SettledEntry>> {
    let declared = || entries.iter().flat_map(|entry| &entry.function.declaration.parameters);
    check_fed(declared(), fed)?;
    let is_stray = |name: &&String| declared().all(|each| each.name != **name || each.kind == Kind::Resource);
    if let Some(name) = entries.iter().flat_map(|entry| entry.shapes.keys()).find(is_stray) {
        return Err(Failure::invalid_argument(format!("there is no input `{name}` to give a shape")));
    }
    let families = entries.iter().map(|entry| about(entry, Family::new(entry, bounds, entries.len() > 1)));
    let families = families.collect::<Result<Vec<_>>>()?;
    if let Some(Size { name, .. }) =
        bounds.iter().find(|size| families.iter().all(|f| !f.sizes.contains(size)))
    {
        return Err(Failure::invalid_argument(format!(
            "`{name}` has a bound, but no input has that size: use it in a shape, as in `--shape x={name}x3`"
        )));
    }

    let alone = Variables { fed, ..Variables::default() };
    let firsts = families.iter().map(|family| about(family.entry, family.at(&family.bounds(), alone)));
    let firsts = firsts.collect::<Result<Vec<_>>>()?;
    let written = |(family, first): (&Family, &Exportable)| {
        let parameters = &family.entry.function.declaration.parameters;
        Vec::from_iter(first.written.iter().map(|&position| parameters[position].name.clone()))
    };
    // An entry that only reads a variable must see what another has written.
    let shared = Vec::from_iter(families.iter().zip(&firsts).filter(|_| entries.len() > 1).flat_map(written));
    let finish = |(family, mut first): (Family, Exportable)| {
        let written = std::mem::take(&mut first.written);
        let variables = Variables { fed, shared: &shared, written: &written };
        let is_final = shared.is_empty() && family.sizes.is_empty();
        let largest = if is_final { Ok(first) } else { family.at(&family.bounds(), variables) };
        about(family.entry, largest.and_then(|largest| family.climb(largest, variables)))
    };
    families.into_iter().zip(firsts).map(finish).collect()
}

fn about<T>(entry: &Entry, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|mut failure| {
        entry
            .name
            .iter()
            .for_each(|name| failure.message = format!("in the entry `{name}`: {}", failure.message));
        failure
    })
}

/// An entry's function, for any of its sizes.
struct Family<'e> {
    entry: &'e Entry,
    /// Those that it uses.
    sizes: Vec<Size>,
    /// By the position of the parameter.
    shapes: BTreeMap<usize, Vec<Axis>>,
}

impl<'e> Family<'e> {
    fn new(entry: &'e Entry, bounds: &[Size], has_siblings: bool) -> Result<Self> {
        let mut shapes = BTreeMap::new();
        for (position, parameter) in entry.function.declaration.parameters.iter().enumerate() {
            // Another entry may have an input of the same name, whose sizes are open.
            let is_exempt = has_siblings && parameter.static_type().is_some();
            if parameter.kind != Kind::Resource && parameter.initial.is_none() && !is_exempt {
                shapes.extend(shape_of(parameter, &entry.shapes, bounds)?.map(|axes| (position, axes)));
            }
        }
        let mut formulas = Vec::from_iter(shapes.values_mut().flatten().filter_map(|axis| match axis {
            Axis::Chosen(formula) => Some(formula),
            Axis::Fixed(_) => None,
        }));
        let used =
            Vec::from_iter((0..bounds.len() as u32).filter(|&size| formulas.iter().any(|f| f.size == size)));
        for formula in &mut formulas {
            formula.size = used.partition_point(|&size| size < formula.size) as u32;
        }
        Ok(Self { entry, sizes: used.iter().map(|&size| bounds[size as usize].clone()).collect(), shapes })
    }

    fn bounds(&self) -> Vec<usize> {
        self.sizes.iter().map(|size| size.bound).collect()
    }

    /// `N=7, T=2`.
    fn spelt(&self, values: &[usize]) -> String {
        Vec::from_iter(self.sizes.iter().zip(values).map(|(size, value)| format!("{}={value}", size.name)))
            .join(", ")
    }

    fn at(&self, sizes: &[usize], variables: Variables) -> Result<Exportable> {
        let mut declaration: Declaration = self.entry.function.declaration.clone();
        for (&position, axes) in &self.shapes {
            let parameter = &mut declaration.parameters[position];
            let length = |axis: &Axis| match *axis {
                Axis::Fixed(length) => Some(Some(length)),
                Axis::Chosen(formula) => formula.at(sizes).map(Some),
            };
            parameter.dims = Some(axes.iter().map(length).collect::<Option<_>>().ok_or_else(|| {
                Failure::invalid_argument(format!(
                    "`{}` has no shape for {}",
                    parameter.name,
                    self.spelt(sizes)
                ))
            })?);
        }
        Exportable::new(&*self.entry.function.source, &declaration, variables)
    }

    /// `largest` is the function at the bounds.
    fn climb(&self, largest: Exportable, variables: Variables) -> Result<SettledEntry> {
        let Exportable { computation, mut signature, origins, .. } = largest;
        let (mut ladder, mut shapes, mut refusal) = (Ladder::new(&self.sizes)?, Vec::new(), None);
        for (port, origin) in signature.arguments.iter_mut().zip(origins) {
            let formula = |axis: &Axis| if let Axis::Chosen(formula) = *axis { Some(formula) } else { None };
            if let Some(axes) = origin.and_then(|origin| self.shapes.get(&origin)) {
                port.formulas = axes.iter().map(formula).collect();
            }
        }
        let result_shapes = |signature: &CSignature| {
            Vec::from_iter(signature.results.iter().map(|port| port.ty.dims.clone()))
        };

        // A size of 0 says little of the results' shapes, and many programs refuse it, so those come last.
        let (empty, filled): (Vec<_>, Vec<_>) =
            ladder.groups().into_iter().partition(|group| group[0].contains(&0));
        for group in filled {
            let mut instances = Vec::new();
            for sizes in group {
                if sizes == self.bounds() {
                    shapes.push((sizes.clone(), result_shapes(&signature)));
                    instances.push(Instance { sizes, computation: computation.clone() });
                    continue;
                }
                match self.at(&sizes, variables) {
                    Ok(found) if signature.is_like(&found.signature, &sizes) => {
                        shapes.push((sizes.clone(), result_shapes(&found.signature)));
                        instances.push(Instance { sizes, computation: found.computation });
                    }
                    Ok(_) => {
                        return Err(Failure::unsupported(format!(
                            "with {}, the function has results of other ranks or types, or writes other variables, than with {}",
                            self.spelt(&sizes),
                            self.spelt(&self.bounds())
                        )));
                    }
                    Err(mut failure) => {
                        failure.message = format!("with {}: {}", self.spelt(&sizes), failure.message);
                        // A size that the program itself rules out, as a reshape may, only gets a status.
                        if !matches!(failure.kind, ErrorKind::InvalidProgram | ErrorKind::InvalidArgument) {
                            return Err(failure);
                        }
                        refusal = Some(failure);
                    }
                }
            }
            ladder.add(&Vec::from_iter(&instances))?;
        }
        if let Some(refusal) = refusal.filter(|_| shapes.len() == 1) {
            return Err(refusal);
        }
        fit_results(&mut signature.results, &shapes)?;
        signature.sizes.clone_from(&self.sizes);
        signature.keep_pairs_of_one_shape();

        for group in empty {
            let mut instances = Vec::new();
            for sizes in group {
                let dims = |ports: &[Port]| {
                    ports.iter().map(|port| port.dims_at(&sizes)).collect::<Option<Vec<_>>>()
                };
                let Some((_, expected)) = dims(&signature.arguments).zip(dims(&signature.results)) else {
                    continue;
                };
                if !computation.has_effects() && expected.iter().all(|dims| dims.contains(&0)) {
                    ladder.choose(&sizes, Choice::Skip);
                } else if let Ok(found) = self.at(&sizes, variables)
                    && signature.is_like(&found.signature, &sizes)
                    && result_shapes(&found.signature) == expected
                {
                    instances.push(Instance { sizes, computation: found.computation });
                }
            }
            ladder.add(&Vec::from_iter(&instances))?;
        }
        Ok(SettledEntry { signature, ladder })
    }
}

/// The shape that is given for an input. If there is only one size, an input with one unknown axis needs none.
fn shape_of(
    parameter: &Parameter,
    shapes: &BTreeMap<String, String>,
    bounds: &[Size],
) -> Result<Option<Vec<Axis>>> {
    let Some(text) = shapes.get(&parameter.name) else {
        let chosen = Axis::Chosen(Formula { size: 0, scale: 1, offset: 0, divisor: 1 });
        let is_plain = |dims: &&Vec<Option<usize>>| {
            bounds.len() == 1 && dims.iter().filter(|size| size.is_none()).count() == 1
        };
        let dims = parameter.dims.as_ref().filter(is_plain);
        return Ok(dims.map(|dims| dims.iter().map(|size| size.map_or(chosen, Axis::Fixed)).collect()));
    };
    let axes = parse_shape(text, bounds)?;
    let suits =
        |(declared, &axis): (&Option<usize>, &Axis)| declared.is_none_or(|size| axis == Axis::Fixed(size));
    match &parameter.dims {
        Some(dims) if dims.len() != axes.len() || !dims.iter().zip(&axes).all(suits) => {
            let (name, ty) = (&parameter.name, parameter.declared_type());
            Err(Failure::invalid_argument(format!("cannot give `{name}` the shape {text}: it is a {ty}")))
        }
        _ => Ok(Some(axes)),
    }
}

/// Finds how each axis of the results follows from the sizes, given their `shapes` for each.
fn fit_results(results: &mut [Port], shapes: &[(Vec<usize>, Vec<Dims>)]) -> Result<()> {
    for (result, port) in results.iter_mut().enumerate() {
        for (axis, &bound) in port.ty.dims.iter().enumerate() {
            let points = Vec::from_iter(shapes.iter().map(|(sizes, all)| (&sizes[..], all[result][axis])));
            if points.iter().any(|point| point.1 != bound) {
                port.formulas[axis] = Some(Formula::fit(&points).ok_or_else(|| {
                    Failure::unsupported(format!(
                        "a caller could not tell the length of axis {axis} of result {result}: it must be fixed, or \
                         follow from one size as `2*N+1` or `(N-1)/2` does"
                    ))
                })?);
            }
        }
    }
    Ok(())
}
