//! Opens a model in any of the formats that Wootz reads.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wootz_runtime::as_compiler;
use wootz_source::{self as source, Declaration, Kind, Source, Specialized};
use wootz_tensorflow::{Graph, Program, SavedModel};

use crate::device::Prebuilt;
use crate::function::stablehlo;
use crate::{Client, Error, ErrorKind, Function, FunctionOptions, Library, Result};

/// Which part of a model's file to run, and with which shapes.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LoadOptions {
    config: Option<PathBuf>,
    signature: Option<String>,
    tags: Vec<String>,
    function: Option<String>,
    shapes: BTreeMap<String, Vec<usize>>,
}

impl LoadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tfcompile config, binary or text, that gives a GraphDef its feeds, fetches and variables. Without
    /// one, the placeholders are fed and the nodes that no other uses are fetched.
    pub fn config(self, path: impl Into<PathBuf>) -> Self {
        Self { config: Some(path.into()), ..self }
    }

    /// A SavedModel's signature. The default is `serving_default`, or else the only one.
    pub fn signature(self, name: impl Into<String>) -> Self {
        Self { signature: Some(name.into()), ..self }
    }

    /// The tags of a SavedModel's graph. The default is the only graph, or else `serve`.
    pub fn tags(self, tags: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { tags: tags.into_iter().map(|tag| tag.as_ref().into()).collect(), ..self }
    }

    /// A function of a function library, by default the only one that no other calls; or of a StableHLO
    /// program, by default `main`.
    pub fn function(self, name: impl Into<String>) -> Self {
        Self { function: Some(name.into()), ..self }
    }

    /// Fixes the shape of an input, which must agree with what the model says of it. Without this, each call
    /// settles the dimensions that are unknown.
    pub fn shape(mut self, input: impl Into<String>, dims: &[usize]) -> Self {
        self.shapes.insert(input.into(), dims.into());
        self
    }

    pub(crate) fn config_path(&self) -> Option<&Path> {
        self.config.as_deref()
    }
}

impl Function {
    /// Reads a model: a SavedModel's folder, a GraphDef or a function library (`.pb` or `.pbtxt`), or else a
    /// StableHLO program or HLO text. Its [variables](Self::variables) start with the values that the model brings.
    pub fn load(
        client: &Client,
        path: impl AsRef<Path>,
        load: &LoadOptions,
        options: &FunctionOptions,
    ) -> Result<Self> {
        Ok(Self::from_source(client, open(path.as_ref(), load)?, options))
    }
}

impl Library {
    /// Reads a `FunctionDefLibrary` in the binary or the text format.
    pub fn load(client: &Client, path: impl AsRef<Path>, options: &FunctionOptions) -> Result<Self> {
        let functions =
            as_compiler(|| wootz_tensorflow::Library::read(path.as_ref())).map_err(Error::from_source)?;
        Ok(Self::from_source(client, Arc::new(functions), options))
    }
}

/// Reads a model, and gives the entry that the options choose.
pub fn open(path: &Path, options: &LoadOptions) -> Result<Arc<dyn Source>> {
    as_compiler(|| Model::read(path, options)?.open())
}

/// A model that has been read.
pub struct Model<'a> {
    path: &'a Path,
    options: &'a LoadOptions,
    contents: Contents,
}

enum Contents {
    /// Or HLO, which the same reader takes.
    StableHlo(Vec<u8>),
    Graph(Graph),
    Library(wootz_tensorflow::Library),
    Saved(SavedModel),
    Prebuilt(Arc<Prebuilt>),
}

/// Something in a model that can be called, though perhaps not compiled.
pub struct Entry {
    /// What it takes and gives.
    pub source: Arc<dyn Source>,
    /// The type of each output, where the model states them.
    pub output_types: Vec<String>,
    /// Each op that it needs and Wootz lacks, and where.
    pub unsupported: Vec<String>,
}

impl<'a> Model<'a> {
    /// An option that is not for the model's format is an error.
    pub fn read(path: &'a Path, options: &'a LoadOptions) -> Result<Self> {
        let model =
            Self { path, options, contents: Contents::read(path, options).map_err(Error::from_source)? };
        let LoadOptions { config, signature, tags, function, .. } = options;
        let is_saved = model.is_saved_model();
        let misplaced = [
            (config.is_some() && !matches!(model.contents, Contents::Graph(_)), "a config is for a GraphDef"),
            (signature.is_some() && !is_saved, "a signature is for a SavedModel"),
            (!tags.is_empty() && !is_saved, "tags are for a SavedModel"),
            (
                function.is_some()
                    && !matches!(model.contents, Contents::Library(_) | Contents::StableHlo(_)),
                "a function is for a function library or StableHLO",
            ),
        ];
        match misplaced.into_iter().find(|&(is_misplaced, _)| is_misplaced) {
            Some((_, rule)) => {
                Err(Error::invalid_argument(format!("{rule}, but {} is {}", path.display(), model.format())))
            }
            None => Ok(model),
        }
    }

    /// Any other model is TensorFlow's.
    pub fn is_stablehlo(&self) -> bool {
        matches!(self.contents, Contents::StableHlo(_))
    }

    pub(crate) fn is_saved_model(&self) -> bool {
        matches!(self.contents, Contents::Saved(_))
    }

    /// What it is, for a message.
    pub fn format(&self) -> String {
        match &self.contents {
            Contents::StableHlo(bytes) if wootz_stablehlo::is_hlo(bytes) => "an HLO module".into(),
            Contents::StableHlo(_) => "a StableHLO program".into(),
            Contents::Graph(_) => "a GraphDef".into(),
            Contents::Library(_) => "a function library".into(),
            Contents::Prebuilt(prebuilt) => format!("an executable for {}", prebuilt.target()),
            Contents::Saved(model) => format!("a SavedModel with the tags `{}`", model.tags().join(",")),
        }
    }

    /// The entry that the options choose, if Wootz has all its ops.
    pub fn open(&self) -> Result<Arc<dyn Source>> {
        let name = self.options.function.as_deref().or(self.options.signature.as_deref());
        let source = self.entry(name, Program::supported)?.source;
        self.check_shape_names([&source])?;
        self.shaped(source)
    }

    /// Every entry that the options allow, with a heading. One that is faulty does not hide the others.
    pub fn entries(&self) -> Result<Vec<(String, Result<Entry>)>> {
        let chosen = |chosen: &Option<String>, all: Vec<String>| match chosen {
            Some(_) => vec![chosen.clone()],
            None => all.into_iter().map(Some).collect(),
        };
        let (kind, names) = match &self.contents {
            Contents::StableHlo(_) => ("function", vec![self.options.function.clone()]),
            Contents::Graph(_) => ("graph", vec![None]),
            Contents::Prebuilt(_) => ("function", vec![None]),
            Contents::Library(library) => ("function", chosen(&self.options.function, library.roots())),
            Contents::Saved(model) => ("signature", chosen(&self.options.signature, model.signatures())),
        };
        let mut entries = Vec::from_iter(names.iter().map(|name| self.entry(name.as_deref(), Ok)));
        if !entries.is_empty() && entries.iter().all(Result::is_err) {
            return entries.swap_remove(0).map(|_| Vec::new());
        }
        self.check_shape_names(entries.iter().flatten().map(|entry| &entry.source))?;
        for entry in entries.iter_mut().flatten() {
            entry.source = self.shaped(entry.source.clone())?;
        }
        let headed = |(name, entry): (Option<String>, Result<Entry>)| {
            let own_name = || entry.as_ref().ok().map(|entry| entry.source.declaration().name.clone());
            (format!("{kind} {}", name.or_else(own_name).unwrap_or_default()), entry)
        };
        Ok(names.into_iter().zip(entries).map(headed).collect())
    }

    fn entry(&self, name: Option<&str>, admit: fn(Program) -> source::Result<Program>) -> Result<Entry> {
        let plain = |source| Entry { source, output_types: Vec::new(), unsupported: Vec::new() };
        let program = match &self.contents {
            Contents::StableHlo(bytes) => {
                return stablehlo::source(&self.path.to_string_lossy(), bytes, name).map(plain);
            }
            Contents::Prebuilt(prebuilt) => return Ok(plain(prebuilt.clone())),
            Contents::Graph(graph) => graph.program(self.options.config.as_deref()),
            Contents::Library(library) => library.program(name),
            Contents::Saved(model) => model.program(name),
        };
        let program = program.and_then(admit).map_err(Error::from_source)?;
        Ok(Entry {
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
        let Some((name, dims)) = self.options.shapes.iter().find(|(name, _)| is_stray(name)) else {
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
        if self.options.shapes.is_empty() {
            return Ok(source);
        }
        let mut declaration = source.declaration().clone();
        for parameter in &mut declaration.parameters {
            let Some(dims) = self.options.shapes.get(&parameter.name) else { continue };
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

fn wrong_shape(name: &str, dims: &[usize], why: &str) -> Error {
    Error::invalid_argument(format!("cannot give `{name}` the shape {dims:?}: {why}"))
}

impl Contents {
    fn read(path: &Path, options: &LoadOptions) -> source::Result<Self> {
        let is_protobuf = path.extension().is_some_and(|extension| extension == "pb" || extension == "pbtxt");
        let read_library = || wootz_tensorflow::Library::read(path).map(Self::Library);
        if path.is_dir() {
            SavedModel::open(path, &options.tags).map(Self::Saved)
        } else if is_protobuf && path.is_file() && path.file_stem().is_some_and(|stem| stem == "saved_model")
        {
            SavedModel::open(path.parent().unwrap_or(path), &options.tags).map(Self::Saved)
        } else if options.config.is_some() {
            Graph::read(path).map(Self::Graph)
        } else if is_protobuf && options.function.is_some() {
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
                Error::new(kind, format!("cannot read {}: {why}", path.display())).into_source()
            };
            let bytes = fs::read(path).map_err(|error| unreadable(ErrorKind::Io, error.to_string()))?;
            if !Prebuilt::recognises(&bytes) {
                return Ok(Self::StableHlo(bytes));
            }
            let prebuilt =
                Prebuilt::read(&bytes).map_err(|error| unreadable(error.kind(), error.to_string()))?;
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
}
