//! Printing a stream, for debugging.

use std::fmt::Debug;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use super::Stream;
use crate::topology::{Node, Role};
use crate::{Error, Record, Result};

type Format<K, V> = dyn Fn(&K, &V) -> String + Send + Sync;

/// Where and how a stream is [printed](Stream::print). A line is `[label]: key, value` by default.
pub struct Printer<K, V> {
    file: Option<PathBuf>,
    prefix: String,
    format: Arc<Format<K, V>>,
}

impl<K: Debug, V: Debug> Printer<K, V> {
    /// Prints to standard output.
    pub fn stdout() -> Self {
        Self {
            file: None,
            prefix: String::new(),
            format: Arc::new(|key, value| format!("{key:?}, {value:?}")),
        }
    }

    /// Appends to a file, which is made when the application starts if it does not exist.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self {
            file: Some(path.into()),
            ..Self::stdout()
        }
    }
}

impl<K, V> Printer<K, V> {
    /// Begins each line with `[label]: `.
    pub fn label(self, label: &str) -> Self {
        Self {
            prefix: format!("[{label}]: "),
            ..self
        }
    }

    /// Sets how a record is shown.
    pub fn format(self, format: impl Fn(&K, &V) -> String + Send + Sync + 'static) -> Self {
        Self {
            format: Arc::new(format),
            ..self
        }
    }

    fn open(&self) -> Result<Box<dyn Write>> {
        let Some(path) = &self.file else {
            return Ok(Box::new(io::stdout()));
        };
        match OpenOptions::new().create(true).append(true).open(path) {
            Ok(file) => Ok(Box::new(file)),
            Err(cause) => Err(Error::Setup(format!(
                "cannot print to {}: {cause}",
                path.display()
            ))),
        }
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Stream<K, V> {
    /// Prints a line for each record. This is outside the transaction, so after a crash some come again.
    ///
    /// ```
    /// # use millbeck::*;
    /// let orders = Topic::<String, i64>::new("orders");
    /// let builder = Builder::new();
    /// builder.stream(&orders).print(Printer::stdout().label("orders"));
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&orders, "tea".into(), 2, 0)?; // [orders]: "tea", 2
    /// # Ok::<(), Error>(())
    /// ```
    pub fn print(&self, printer: Printer<K, V>) {
        let printer = Arc::new(printer);
        self.place.add(Node::new(
            "print",
            Role::Stateless,
            vec![self.place.id],
            move |wiring| {
                let (printer, mut out) = (printer.clone(), printer.open()?);
                wiring.accept(0, move |_, record: Record<K, V>| {
                    // In one write, so that the lines of several tasks do not mix.
                    let line = format!(
                        "{}{}\n",
                        printer.prefix,
                        (printer.format)(&record.key, &record.value)
                    );
                    out.write_all(line.as_bytes())
                        .map_err(|cause| Error::function("print")(cause.into()))
                });
                Ok(())
            },
        ));
    }
}
