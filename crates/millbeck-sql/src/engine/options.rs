//! What an engine is opened with, and what it is given to run.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use millbeck::{Runtime, RuntimeOptions};
use millbeck_formats::files::SortSpace;
use millbeck_formats::registry::SchemaRegistry;

use super::Place;
use super::settings::{self, Settings};
use crate::SqlError;
use crate::functions::Registry;
use crate::syntax::{Span, Variables};

/// How to open an [`Engine`](super::Engine).
#[derive(Clone)]
#[non_exhaustive]
pub struct EngineOptions {
    /// Where the log and the stores are kept. With `None` they are temporary.
    pub data_directory: Option<PathBuf>,
    /// A runtime to use, on whatever log it has, in place of opening one in the data directory.
    pub runtime: Option<Runtime>,
    /// The Schema Registry. With `None`, one is kept in the log, unless that is Kafka.
    pub schema_registry: Option<Arc<dyn SchemaRegistry>>,
    /// The functions that statements can call.
    pub functions: Registry,
    /// Whether persistent queries run. If not, they are only planned, and a caller can run each
    /// [by itself](super::Engine::isolate).
    #[doc(hidden)]
    pub starts_queries: bool,
    /// The worker threads. The default is `num.stream.threads`, or else one a core.
    pub threads: Option<NonZero<usize>>,
    /// The budget for caches and buffers. A sort may take a quarter as much again.
    pub memory_bytes: Option<usize>,
    /// Whether a script goes on until it is interrupted. Its push queries and pipes then hold up
    /// no later statement, and new windows have their usual retention.
    pub follows: bool,
    /// Whether a script's input ends with its last load or insert. From then on, queries
    /// [close their windows](Runtime::close_windows), for good. Not if it `follows`.
    pub closes_windows: bool,
    /// The variables that are defined from the start.
    #[doc(hidden)]
    pub variables: Variables,
    /// Set this, from any thread, to make a script commit what it has done and return.
    pub interrupt: Arc<AtomicBool>,
    pub(super) settings: Settings,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self {
            data_directory: None,
            runtime: None,
            schema_registry: None,
            functions: Registry::builtin(),
            starts_queries: true,
            threads: None,
            memory_bytes: None,
            follows: false,
            closes_windows: false,
            variables: Variables::default(),
            interrupt: Arc::default(),
            settings: Settings::default(),
        }
    }
}

impl EngineOptions {
    /// Whether [`set`](Self::set) knows this name.
    #[doc(hidden)]
    pub fn has_setting(name: &str) -> bool {
        settings::is_known(name)
    }

    /// Gives a setting the value that holds until a `SET`, and again after an `UNSET`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), SqlError> {
        self.settings.set_initial(name, value)?;
        self.variables.note_setting(name, Some(value));
        Ok(())
    }

    /// Whether an engine has been opened on the data directory before.
    pub(super) fn has_data(&self) -> bool {
        let directory = self.data_directory.as_ref();
        self.runtime.is_some() || directory.is_some_and(|directory| directory.join("log").is_dir())
    }

    pub(super) fn open_runtime(&self) -> millbeck::Result<Runtime> {
        match (&self.runtime, &self.data_directory) {
            (Some(runtime), _) => Ok(runtime.clone()),
            (None, Some(directory)) => Runtime::open(directory, &self.runtime_options()),
            (None, None) => Runtime::temporary(&self.runtime_options()),
        }
    }

    /// What these options ask of threads, memory and stores, with which to open a
    /// [runtime](Self::runtime).
    pub fn runtime_options(&self) -> RuntimeOptions {
        let mut options = RuntimeOptions::default();
        if let Some(threads) = self.threads.or(self.settings.threads) {
            options = options.threads(threads);
        }
        if let Some(memory_bytes) = self.memory_bytes {
            options = options.memory_bytes(memory_bytes);
        }
        if let Some(interval) = self.settings.purge_interval {
            options = options.purge_interval(interval);
        }
        options
    }

    pub(super) fn sort_space(&self) -> SortSpace {
        let usual = SortSpace::default();
        SortSpace {
            memory_bytes: self
                .memory_bytes
                .map_or(usual.memory_bytes, |bytes| bytes / 4),
            directory: self.data_directory.clone().unwrap_or(usual.directory),
        }
    }
}

/// Statements, and the file that they came from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Script {
    pub(super) text: String,
    pub(super) path: Option<PathBuf>,
}

impl Script {
    /// Statements whose relative paths start from the working directory.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            path: None,
        }
    }

    /// Reads a script in UTF-8. Its relative paths start from its folder.
    pub fn read(path: &Path) -> std::io::Result<Self> {
        let text = std::fs::read_to_string(path)?;
        Ok(Self {
            text: text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned(),
            // A pipe's name says nothing of where the data is, or of which script this is.
            path: path.is_file().then(|| path.to_owned()),
        })
    }

    /// The text that errors point into.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where its relative paths start from.
    #[doc(hidden)]
    pub fn folder(&self) -> &Path {
        let folder = self.path.as_deref().and_then(Path::parent);
        folder.unwrap_or(Path::new(""))
    }

    /// A name that stays the same whatever the working directory.
    pub(super) fn identity(&self) -> Option<String> {
        Some(
            self.path
                .as_ref()?
                .canonicalize()
                .ok()?
                .display()
                .to_string(),
        )
    }

    pub(super) fn place(&self, path: &str) -> Place {
        match path {
            "-" => Place::Standard,
            _ => Place::Path(self.folder().join(path)),
        }
    }

    pub(super) fn line_of(&self, span: Span) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.text.as_bytes()[..span.start]).count()
    }
}
