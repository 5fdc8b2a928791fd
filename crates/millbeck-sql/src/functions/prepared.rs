//! Text arguments that are costly to parse: patterns, paths and zones.

use std::sync::{Arc, Mutex, PoisonError};

use millbeck_formats::Value;

use super::{Arguments, Call, EvalError};

type Parse<T> = Box<dyn Fn(&str) -> Result<T, EvalError> + Send + Sync>;

/// A `STRING` argument that is parsed once if it is constant, and otherwise whenever it differs
/// from the last row's. Either way a bad one fails the row and not the statement, as in ksqlDB.
pub struct Prepared<T> {
    index: usize,
    parse: Parse<T>,
    constant: Option<Result<T, EvalError>>,
    last: Mutex<Option<(String, Arc<T>)>>,
}

impl<T> Prepared<T> {
    /// Prepares the argument at `index` of a call.
    pub fn new(
        call: &Call,
        index: usize,
        parse: impl Fn(&str) -> Result<T, EvalError> + Send + Sync + 'static,
    ) -> Self {
        let constant = match call.constant(index) {
            Some(Value::String(text)) => Some(parse(text)),
            _ => None,
        };
        Self {
            index,
            parse: Box::new(parse),
            constant,
            last: Mutex::new(None),
        }
    }

    /// Runs `work` on what this row's argument parses to.
    pub fn with<R>(
        &self,
        arguments: &Arguments<'_>,
        work: impl FnOnce(&T) -> Result<R, EvalError>,
    ) -> Result<R, EvalError> {
        match &self.constant {
            Some(parsed) => work(parsed.as_ref().map_err(EvalError::clone)?),
            None => work(&*self.varying(arguments)?),
        }
    }

    fn varying(&self, arguments: &Arguments<'_>) -> Result<Arc<T>, EvalError> {
        let text = arguments.text(self.index)?;
        // Whether it is remembered depends on other threads, so the cost must not.
        arguments.meter.spend(16 * text.len())?;
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, parsed)) = last().as_ref().filter(|(known, _)| known == text) {
            return Ok(Arc::clone(parsed));
        }
        let parsed = Arc::new((self.parse)(text)?);
        *last() = Some((text.to_owned(), Arc::clone(&parsed)));
        Ok(parsed)
    }
}
