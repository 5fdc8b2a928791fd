//! `WINDOW` and `EMIT FINAL`: their defaults and limits.

use millbeck_formats::DAY_MS;

use super::Planner;
use super::steps::{QueryPlan, Window};
use crate::SqlError;
use crate::catalog::KeyWindow;
use crate::syntax::ast::{Clause, Emit, Query, SourceKind, WindowShape};

/// The library's limit, checked here so that the error has a place in the text.
const MAX_OVERLAP: i64 = 100_000;

pub(super) fn key_window(window: Window) -> KeyWindow {
    match window.shape {
        WindowShape::Tumbling { size_ms } | WindowShape::Hopping { size_ms, .. } => {
            let hops = matches!(window.shape, WindowShape::Hopping { .. });
            KeyWindow::Time { size_ms, hops }
        }
        WindowShape::Session { .. } => KeyWindow::Session,
    }
}

impl QueryPlan {
    /// Whether it has `EMIT FINAL`.
    pub fn is_final(&self) -> bool {
        self.window_clause().is_some_and(|window| window.emit_final)
    }

    /// The first stream time after this one at which a window closes. Sessions have no timetable.
    pub fn next_close(&self, stream_time_ms: i64) -> Option<i64> {
        let window = self.window_clause()?;
        let (size_ms, advance_ms) = match window.shape {
            WindowShape::Tumbling { size_ms } => (size_ms, size_ms),
            WindowShape::Hopping {
                size_ms,
                advance_ms,
            } => (size_ms, advance_ms),
            WindowShape::Session { .. } => return None,
        };
        let first_ms = size_ms.checked_add(window.grace_ms)?;
        let closed = stream_time_ms.checked_sub(first_ms)?.div_euclid(advance_ms) + 1;
        first_ms.checked_add(closed.max(0).checked_mul(advance_ms)?)
    }
}

impl Planner<'_> {
    /// The query's window with its defaults filled in, if it has one.
    pub(super) fn window(
        &self,
        query: &Query,
        input: SourceKind,
    ) -> Result<Option<Window>, SqlError> {
        let emit_final = query.emit.as_ref().filter(|emit| emit.value == Emit::Final);
        let Some(Clause {
            value: clause,
            span,
        }) = &query.window
        else {
            return match emit_final {
                Some(emit) => Err(SqlError::mistake(
                    "EMIT FINAL needs a WINDOW, since only a window's result is ever final",
                    emit.span,
                )),
                None => Ok(None),
            };
        };
        let refuse = |message: &str| SqlError::mistake(message, *span);
        if query.group_by.is_none() {
            return Err(refuse("WINDOW needs a GROUP BY"));
        }
        if input == SourceKind::Table {
            return Err(refuse(
                "only a stream can be windowed, and this query reads a table",
            ));
        }
        let (length_ms, advance_ms) = match clause.shape {
            WindowShape::Tumbling { size_ms: length_ms }
            | WindowShape::Session { gap_ms: length_ms } => (length_ms, length_ms),
            WindowShape::Hopping {
                size_ms,
                advance_ms,
            } => (size_ms, advance_ms),
        };
        if length_ms == 0 || advance_ms == 0 {
            return Err(refuse("a window's size, advance and gap must be above 0"));
        }
        if advance_ms > length_ms {
            return Err(refuse("a window cannot advance by more than its size"));
        }
        if length_ms / advance_ms > MAX_OVERLAP {
            return Err(refuse(&format!(
                "each row would fall into more than {MAX_OVERLAP} windows"
            )));
        }
        let default_grace_ms = if emit_final.is_some() {
            0
        } else {
            (DAY_MS - length_ms).max(0)
        };
        let grace_ms = clause.grace_ms.unwrap_or(default_grace_ms);
        let open_ms = length_ms.saturating_add(grace_ms);
        if clause
            .retention_ms
            .is_some_and(|retention_ms| retention_ms < open_ms)
        {
            return Err(refuse("RETENTION cannot be less than the window's length plus its grace")
            .with_help("raise it, or give a shorter GRACE PERIOD; by default length and grace come to 24 hours"));
        }
        Ok(Some(Window {
            shape: clause.shape,
            grace_ms,
            retention_ms: clause
                .retention_ms
                .or((!self.settings.keeps_windows).then_some(open_ms)),
            emit_final: emit_final.is_some(),
            loses_expired: emit_final.is_some() && self.settings.is_strict,
        }))
    }
}
