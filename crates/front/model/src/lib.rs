//! Opens a model in any of the formats that Wootz reads, and gives its functions as [`Source`]s.
//!
//! The readers recurse, so callers come through the runtime's `as_compiler`.

#![forbid(unsafe_code)]

mod foreign;
pub mod prebuilt;
mod stablehlo;
mod traced;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wootz_ir::{ErrorKind, Failure};
use wootz_source::{self as source, Declaration, Kind, Opened, Source, Specialized};
use wootz_tensorflow::{Graph, GraphFunction, SavedModel};

use crate::prebuilt::PrebuiltSource;
pub use crate::stablehlo::stablehlo_source;
pub use crate::traced::{Described, traced};

pub type Result<T> = std::result::Result<T, Failure>;

/// Which part of a model's file to run, and with which shapes. `wootz::LoadOptions` documents each choice.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub config: Option<PathBuf>,
    pub signature: Option<String>,
    pub tags: Vec<String>,
    pub function: Option<String>,
    pub shapes: BTreeMap<String, Vec<usize>>,
}

/// A model that has been read.
pub struct Model<'a> {
    path: &'a Path,
    selection: &'a Selection,
    contents: ModelContents,
}

enum ModelContents {
    /// Or HLO, which the same reader takes.
    StableHlo(Vec<u8>),
    Graph(Graph),
    Library(wootz_tensorflow::Library),
    Saved(SavedModel),
    Prebuilt(Arc<PrebuiltSource>),
}

/// Something in a model that can be called, though perhaps not compiled.
pub struct ListedFunction {
    /// What it takes and gives.
    pub source: Arc<dyn Source>,
    /// The type of each output, where the model states them.
    pub output_types: Vec<String>,
    /// Each op that it needs and Wootz lacks, and where.
    pub unsupported: Vec<String>,
}

impl<'a> Model<'a> {
    /// An option that is not for the model's format is an error.
    pub fn read(path: &'a Path, selection: &'a Selection) -> Result<Self> {
        foreign::refusal(path).map_or(Ok(()), Err)?;
        let model = Self { path, selection, contents: ModelContents::read(path, selection)? };
        let Selection { config, signature, tags, function, .. } = selection;
        let is_saved = model.is_saved_model();
        let misplaced = [
            (
                config.is_some() && !matches!(model.contents, ModelContents::Graph(_)),
                "a config is for a GraphDef",
            ),
            (signature.is_some() && !is_saved, "a signature is for a SavedModel"),
            (!tags.is_empty() && !is_saved, "tags are for a SavedModel"),
            (
                function.is_some()
                    && !matches!(model.contents, ModelContents::Library(_) | ModelContents::StableHlo(_)),
                "a function is for a function library or StableHLO",
            ),
        ];
        match misplaced.into_iter().find(|&(is_misplaced, _)| is_misplaced) {
            Some((_, rule)) => Err(Failure::invalid_argument(format!(
                "{rule}, but {} is {}",
                path.display(),
                model.format()
            ))),
            None => Ok(model),
        }
    }

    /// Any other model is TensorFlow's.
    pub fn is_stablehlo(&self) -> bool {
        matches!(self.contents, ModelContents::StableHlo(_))
    }

    fn is_saved_model(&self) -> bool {
        matches!(self.contents, ModelContents::Saved(_))
    }

    /// What it is, for a message.
    pub fn format(&self) -> String {
        match &self.contents {
            ModelContents::StableHlo(bytes) if wootz_stablehlo::is_hlo(bytes) => "an HLO module".into(),
            ModelContents::StableHlo(_) => "a StableHLO program".into(),
            ModelContents::Graph(_) => "a GraphDef".into(),
            ModelContents::Library(_) => "a function library".into(),
            ModelContents::Prebuilt(prebuilt) => format!("an executable for {}", prebuilt.target()),
            ModelContents::Saved(model) => format!("a SavedModel with the tags `{}`", model.tags().join(",")),
        }
    }

    /// The entry that the selection chooses, if Wootz has all its ops.
    pub fn open(&self) -> Result<Opened> {
        let name = self.selection.function.as_deref().or(self.selection.signature.as_deref());
        let source = self.entry(name, GraphFunction::supported)?.source;
        self.check_shape_names([&source])?;
        Ok(Opened { is_saved_model: self.is_saved_model(), ..Opened::new(self.shaped(source)?) })
    }

    /// The signatures or functions of these names. A shape is for those whose input of its name leaves a size open.
    pub fn open_several(&self, names: &[String]) -> Result<Vec<Opened>> {
        if matches!(self.contents, ModelContents::Graph(_) | ModelContents::Prebuilt(_)) {
            let (path, format) = (self.path.display(), self.format());
            return Err(Failure::invalid_argument(format!(
                "{path} is {format}, which has only one function"
            )));
        }
        let source = |name: &String| Ok(self.entry(Some(name), GraphFunction::supported)?.source);
        let sources = names.iter().map(source).collect::<Result<Vec<_>>>()?;
        self.check_shape_names(&sources)?;
        let open = |source| {
            let shaped = self.shaped_where(source, |parameter| parameter.static_type().is_none())?;
            Ok(Opened { is_saved_model: self.is_saved_model(), ..Opened::new(shaped) })
        };
        sources.into_iter().map(open).collect()
    }

    /// Every entry that the selection allows, with a heading. One that is faulty does not hide the others.
    pub fn entries(&self) -> Result<Vec<(String, Result<ListedFunction>)>> {
        let chosen = |chosen: &Option<String>, all: Vec<String>| match chosen {
            Some(_) => vec![chosen.clone()],
            None => all.into_iter().map(Some).collect(),
        };
        let (kind, names) = match &self.contents {
            ModelContents::StableHlo(_) => ("function", vec![self.selection.function.clone()]),
            ModelContents::Graph(_) => ("graph", vec![None]),
            ModelContents::Prebuilt(_) => ("function", vec![None]),
            ModelContents::Library(library) => {
                ("function", chosen(&self.selection.function, library.roots()))
            }
            ModelContents::Saved(model) => {
                ("signature", chosen(&self.selection.signature, model.signatures()))
            }
        };
        let mut entries = Vec::from_iter(names.iter().map(|name| self.entry(name.as_deref(), Ok)));
        if !entries.is_empty() && entries.iter().all(Result::is_err) {
            return entries.swap_remove(0).map(|_| Vec::new());
        }
        self.check_shape_names(entries.iter().flatten().map(|entry| &entry.source))?;
        for entry in entries.iter_mut().flatten() {
            entry.source = self.shaped(entry.source.clone())?;
        }
        let headed = |(name, entry): (Option<String>, Result<ListedFunction>)| {
            let own_name = || entry.as_ref().ok().map(|entry| entry.source.declaration().name.clone());
            (format!("{kind} {}", name.or_else(own_name).unwrap_or_default()), entry)
        };
        Ok(names.into_iter().zip(entries).map(headed).collect())
    }

    fn entry(
        &self,
        name: Option<&str>,
        admit: fn(GraphFunction) -> source::Result<GraphFunction>,
    ) -> Result<ListedFunction> {
        let plain = |source| ListedFunction { source, output_types: Vec::new(), unsupported: Vec::new() };
        let program = match &self.contents {
            ModelContents::StableHlo(bytes) => {
                return stablehlo_source(&self.path.to_string_lossy(), bytes, name).map(plain);
            }
            ModelContents::Prebuilt(prebuilt) => return Ok(plain(prebuilt.clone())),
            ModelContents::Graph(graph) => graph.program(self.selection.config.as_deref()),
            ModelContents::Library(library) => library.program(name),
            ModelContents::Saved(model) => model.program(name),
        };
        let program = program.and_then(admit)?;
        Ok(ListedFunction {
            output_types: program.stated_output_types().into(),
            unsupported: program.unsupported_ops().iter().map(ToString::to_string).collect(),
            source: Arc::new(program),
        })
    }

    /// Each shape must be for a parameter of one of `sources`.
    fn check_shape_names<'s>(&self, sources: impl IntoIterator<Item = &'s Arc<dyn Source>>) -> Result<()> {
        let parameters =
            Vec::from_iter(sources.into_iter().flat_map(|source| &source.declaration().parameters));
        let is_stray = |name: &String| parameters.iter().all(|parameter| parameter.name != *name);
        let Some((name, dims)) = self.selection.shapes.iter().find(|(name, _)| is_stray(name)) else {
            return Ok(());
        };
        let inputs = parameters.iter().filter(|parameter| parameter.kind != Kind::Resource);
        let names = Vec::from_iter(inputs.map(|parameter| format!("`{}`", parameter.name))).join(", ");
        Err(wrong_shape(
            name,
            dims,
            &if names.is_empty() { "there is no input".into() } else { format!("the inputs are {names}") },
        ))
    }

    fn shaped(&self, source: Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        self.shaped_where(source, |_| true)
    }

    fn shaped_where(
        &self,
        source: Arc<dyn Source>,
        applies: fn(&source::Parameter) -> bool,
    ) -> Result<Arc<dyn Source>> {
        if self.selection.shapes.is_empty() {
            return Ok(source);
        }
        let mut declaration = source.declaration().clone();
        for parameter in declaration.parameters.iter_mut().filter(|parameter| applies(parameter)) {
            let Some(dims) = self.selection.shapes.get(&parameter.name) else { continue };
            let ty = wootz_ir::TensorType::new(parameter.element.unwrap_or(wootz_ir::ElementType::F32), dims);
            if !parameter.accepts(&ty) {
                return Err(wrong_shape(
                    &parameter.name,
                    dims,
                    &format!("it is a {}", parameter.declared_type()),
                ));
            }
            parameter.dims = Some(dims.iter().copied().map(Some).collect());
        }
        Ok(Arc::new(Shaped { source, declaration }))
    }
}

fn wrong_shape(name: &str, dims: &[usize], why: &str) -> Failure {
    Failure::invalid_argument(format!("cannot give `{name}` the shape {dims:?}: {why}"))
}

impl ModelContents {
    fn read(path: &Path, selection: &Selection) -> source::Result<Self> {
        let is_protobuf = path.extension().is_some_and(|extension| extension == "pb" || extension == "pbtxt");
        let read_library = || wootz_tensorflow::Library::read(path).map(Self::Library);
        if path.is_dir() {
            SavedModel::open(path, &selection.tags).map(Self::Saved)
        } else if is_protobuf && path.is_file() && path.file_stem().is_some_and(|stem| stem == "saved_model")
        {
            SavedModel::open(path.parent().unwrap_or(path), &selection.tags).map(Self::Saved)
        } else if selection.config.is_some() {
            Graph::read(path).map(Self::Graph)
        } else if is_protobuf && selection.function.is_some() {
            read_library().or_else(|error| Graph::read(path).map(Self::Graph).map_err(|_| error))
        } else if is_protobuf {
            // Protobuf does not say which message it holds.
            let is_filled =
                |contents: &Self| matches!(contents, Self::Library(library) if !library.roots().is_empty());
            Graph::read(path)
                .map(Self::Graph)
                .or_else(|error| read_library().ok().filter(is_filled).ok_or(error))
        } else {
            let unreadable = |kind, why: String| {
                source::Error::new(kind, format!("cannot read {}: {why}", path.display()))
            };
            let bytes = fs::read(path).map_err(|error| unreadable(ErrorKind::Io, error.to_string()))?;
            if !prebuilt::recognises(&bytes) {
                return Ok(Self::StableHlo(bytes));
            }
            let prebuilt =
                PrebuiltSource::read(&bytes).map_err(|error| unreadable(error.kind, error.message))?;
            Ok(Self::Prebuilt(Arc::new(prebuilt)))
        }
    }
}

/// A source with more of its shapes declared.
struct Shaped {
    source: Arc<dyn Source>,
    declaration: Declaration,
}

impl Source for Shaped {
    fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    fn kind(&self, position: usize) -> Kind {
        self.source.kind(position)
    }

    fn specialize(&self, arguments: &[source::Argument]) -> source::Result<Specialized> {
        self.source.specialize(arguments)
    }

    fn specialize_to_fixed_shapes(&self, arguments: &[source::Argument]) -> source::Result<Specialized> {
        self.source.specialize_to_fixed_shapes(arguments)
    }
}
