//! What went wrong, where in the SQL, and what to write instead.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::syntax::Span;

/// How many errors are reported at once. Each costs a search for a suggestion, and one for its line.
pub(crate) const MAX_ERRORS: usize = 100;

/// Whose fault an error is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The SQL is wrong.
    Mistake,
    /// The SQL may be right, but Millbeck cannot run it yet.
    Unsupported,
    /// The statement was accepted, and failed as it ran.
    Runtime,
}

/// An error in a statement, or in running one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SqlError(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    span: Option<Span>,
    label: Option<String>,
    help: Option<String>,
}

impl SqlError {
    fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details {
            kind,
            message,
            span: None,
            label: None,
            help: None,
        }))
    }

    /// A mistake in the SQL at `span`.
    #[doc(hidden)]
    pub fn mistake(message: impl Into<String>, span: Span) -> Self {
        Self::new(ErrorKind::Mistake, message.into()).or_at(span)
    }

    /// A mistake in the SQL, to which [`SqlError::or_at`] gives a place.
    pub(crate) fn unplaced_mistake(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Mistake, message.into())
    }

    /// The error "`feature` is not supported yet".
    pub(crate) fn unsupported(feature: impl fmt::Display, span: Span) -> Self {
        let message = format!("{feature} is not supported yet");
        Self::new(ErrorKind::Unsupported, message).or_at(span)
    }

    /// A failure while running. [`SqlError::or_at`] gives it a place.
    #[doc(hidden)]
    pub fn runtime(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Runtime, message.to_string())
    }

    /// Points at `span`, unless the error already has a place.
    #[must_use]
    #[doc(hidden)]
    pub fn or_at(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Sets the few words that stand beside the caret.
    #[must_use]
    pub(crate) fn with_label(mut self, label: impl Into<String>) -> Self {
        self.0.label = Some(label.into());
        self
    }

    /// Sets the advice that follows the line.
    #[must_use]
    #[doc(hidden)]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Labels the error "did you mean ...?", if one of `candidates` is near to `written`.
    #[must_use]
    pub(crate) fn suggest<S: AsRef<str>>(
        self,
        written: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        match nearest(written, candidates) {
            Some(name) => self.with_label(format!("did you mean {}?", name.as_ref())),
            None => self,
        }
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the script.
    #[doc(hidden)]
    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// The words beside the caret.
    pub fn label(&self) -> Option<&str> {
        self.0.label.as_deref()
    }

    /// The advice.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// Shows the error with its line of `script` and a caret. `path` names the script's file.
    pub fn render(&self, script: &str, path: Option<&str>, colour: bool) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(self.message()));
        let mut footnotes = Vec::new();
        let range = self.span().map(|span| span.start..span.end);
        // A span from some other text, such as a statement applied long ago, is left out.
        if let Some(range) = range.filter(|range| script.get(range.clone()).is_some()) {
            let caret = AnnotationKind::Primary.span(range).label(self.label());
            group = group.element(Snippet::source(script).path(path).annotation(caret));
            group = group.elements(self.help().map(|help| Level::HELP.message(help)));
        } else {
            // As elements, they would hang from the gutter of a line that is not there.
            let advice = [self.label(), self.help()].into_iter().flatten();
            footnotes.extend(advice.map(|text| Group::with_title(Level::HELP.primary_title(text))));
        }
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        let parts = std::iter::once(group).chain(footnotes);
        let parts: Vec<String> = parts.map(|part| renderer.render(&[part])).collect();
        parts.join("\n")
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())?;
        for addition in [self.label(), self.help()].into_iter().flatten() {
            write!(formatter, "; {addition}")?;
        }
        Ok(())
    }
}

impl std::error::Error for SqlError {}

impl From<SqlError> for Vec<SqlError> {
    fn from(error: SqlError) -> Self {
        vec![error]
    }
}

/// Why an expression has no value for one row.
// Boxed twice, so that a predicate's result fits in registers.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(Box<Box<str>>);

impl EvalError {
    /// An error with this message.
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        // A message may quote a value of any size, and goes to the processing log.
        const KEPT_BYTES: usize = 1000;
        let mut text = message.to_string();
        if text.len() > 2 * KEPT_BYTES {
            let end = text.ceil_char_boundary(text.len() - KEPT_BYTES);
            text.replace_range(text.floor_char_boundary(KEPT_BYTES)..end, "...");
        }
        Self(Box::new(text.into()))
    }
}

/// The candidate that `written` is most likely a slip for. Case and backticks do not count.
pub(crate) fn nearest<S: AsRef<str>>(
    written: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<S> {
    let plain = |name: &str| name.replace('`', "").to_uppercase();
    let written = plain(written);
    let length = written.chars().count();
    // One slip in three letters, but never so many that nothing of the word is left.
    let most_edits = (length / 3).max(1).min(length.saturating_sub(1));
    candidates
        .into_iter()
        // The distance takes time quadratic in the lengths.
        .filter(|name| written.len().max(name.as_ref().len()) <= 256)
        .map(|name| (strsim::osa_distance(&written, &plain(name.as_ref())), name))
        .filter(|(edits, _)| *edits <= most_edits)
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, name)| name)
}
