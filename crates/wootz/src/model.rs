//! Opens a model in any of the formats that Wootz reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wootz_model::{Model, Selection};
use wootz_runtime::as_compiler;
use wootz_source::Opened;

use crate::{Client, Error, Function, FunctionOptions, Library, Result};

/// Which part of a model's file to run, and with which shapes.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LoadOptions(Selection);

impl LoadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tfcompile config, binary or text, that gives a GraphDef its feeds, fetches and variables. Without
    /// one, the placeholders are fed and the nodes that no other uses are fetched.
    pub fn config(self, path: impl Into<PathBuf>) -> Self {
        Self(Selection { config: Some(path.into()), ..self.0 })
    }

    /// A SavedModel's signature. The default is `serving_default`, or else the only one.
    pub fn signature(self, name: impl Into<String>) -> Self {
        Self(Selection { signature: Some(name.into()), ..self.0 })
    }

    /// The tags of a SavedModel's graph. The default is the only graph, or else `serve`.
    pub fn tags(self, tags: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(Selection { tags: tags.into_iter().map(|tag| tag.as_ref().into()).collect(), ..self.0 })
    }

    /// A function of a function library, by default the only one that no other calls; or of a StableHLO
    /// program, by default `main`.
    pub fn function(self, name: impl Into<String>) -> Self {
        Self(Selection { function: Some(name.into()), ..self.0 })
    }

    /// Fixes the shape of an input, which must agree with what the model says of it. Without this, each call
    /// settles the dimensions that are unknown.
    pub fn shape(mut self, input: impl Into<String>, dims: &[usize]) -> Self {
        self.0.shapes.insert(input.into(), dims.into());
        self
    }

    /// Reads a model, and gives the function that these options choose.
    pub(crate) fn open(&self, path: &Path) -> Result<Opened> {
        Ok(as_compiler(|| Model::read(path, &self.0)?.open())?)
    }

    /// Like [`open`](Self::open), for the signatures or functions of these names.
    pub(crate) fn open_several(&self, path: &Path, names: &[String]) -> Result<Vec<Opened>> {
        Ok(as_compiler(|| Model::read(path, &self.0)?.open_several(names))?)
    }

    pub(crate) fn config_path(&self) -> Option<&Path> {
        self.0.config.as_deref()
    }
}

impl Function {
    /// Reads a model: a SavedModel's folder, a GraphDef or a function library (`.pb` or `.pbtxt`), or else a
    /// StableHLO program or HLO text. Its [variables](Self::variables) start with the values that the model brings.
    ///
    /// It also reads a `.wootz` file. That holds code, as a plugin's library does, so load only one that you trust.
    pub fn load(
        client: &Client,
        path: impl AsRef<Path>,
        load: &LoadOptions,
        options: &FunctionOptions,
    ) -> Result<Self> {
        Ok(Self::from_source(client, load.open(path.as_ref())?.source, options))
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
