//! `WINDOW` and `EMIT FINAL`: their defaults and limits.

use std::time::Duration;

use millbeck::{CalendarWindows, Windows};
use millbeck_formats::DAY_MS;

use super::Planner;
use super::steps::{QueryPlan, Window};
use crate::SqlError;
use crate::catalog::KeyWindow;
use crate::syntax::ast::{
    CalendarUnit, Clause, Emit, Query, SourceKind, WindowClause, WindowShape,
};

/// The library's limit, checked here so that the error has a place in the text.
const MAX_OVERLAP: i64 = 100_000;

pub(super) fn key_window(window: Window) -> KeyWindow {
    match window.shape {
        WindowShape::Tumbling { size_ms } | WindowShape::Hopping { size_ms, .. } => {
            let hops = matches!(window.shape, WindowShape::Hopping { .. });
            KeyWindow::Time { size_ms, hops }
        }
        WindowShape::Sliding { size_ms } => KeyWindow::Time {
            size_ms,
            hops: true,
        },
        WindowShape::Calendar { .. } => KeyWindow::Calendar,
        WindowShape::Session { .. } => KeyWindow::Session,
    }
}

impl Window {
    pub(super) fn zone_name(&self) -> &str {
        self.zone.as_ref().map_or("UTC", |zone| zone.as_str())
    }

    /// The library's windows for a [`WindowShape::Calendar`].
    pub(crate) fn calendar(&self, count: u32, unit: CalendarUnit) -> CalendarWindows {
        let windows = match unit {
            CalendarUnit::Day => CalendarWindows::days,
            CalendarUnit::Week => CalendarWindows::weeks,
            CalendarUnit::Month => CalendarWindows::months,
        };
        let [grace, offset] =
            [self.grace_ms, self.offset_ms].map(|ms| Duration::from_millis(ms.unsigned_abs()));
        windows(count, self.zone_name(), grace).offset(offset)
    }
}

/// A window's length or gap, and the time from one start to the next. A month counts as 31 days.
fn lengths_ms(shape: WindowShape) -> (i64, i64) {
    let length_ms = match shape {
        WindowShape::Hopping {
            size_ms,
            advance_ms,
        } => return (size_ms, advance_ms),
        WindowShape::Tumbling { size_ms } | WindowShape::Sliding { size_ms } => size_ms,
        WindowShape::Session { gap_ms } => gap_ms,
        WindowShape::Calendar { count, unit } => {
            let days = match unit {
                CalendarUnit::Day => 1,
                CalendarUnit::Week => 7,
                CalendarUnit::Month => 31,
            };
            (days * i64::from(count)).saturating_mul(DAY_MS)
        }
    };
    (length_ms, length_ms)
}

/// The clause's shape, once its time zone has made days those of a calendar.
fn shape_of(clause: &WindowClause) -> Result<WindowShape, &'static str> {
    match (clause.shape, clause.zone) {
        (shape, None) | (shape @ WindowShape::Calendar { .. }, _) => Ok(shape),
        (WindowShape::Tumbling { size_ms }, _) if size_ms % DAY_MS == 0 => {
            Ok(WindowShape::Calendar {
                count: u32::try_from(size_ms / DAY_MS).unwrap_or(u32::MAX),
                unit: CalendarUnit::Day,
            })
        }
        _ => Err(
            "TIME ZONE is for TUMBLING windows of whole days, weeks or months; others can have an OFFSET",
        ),
    }
}

fn offset_ms(clause: &WindowClause, shape: WindowShape) -> Result<i64, &'static str> {
    match (clause.offset_ms, shape) {
        (None, _) => Ok(0),
        (_, WindowShape::Sliding { .. } | WindowShape::Session { .. }) => {
            Err("these windows begin with their rows, and so take no OFFSET")
        }
        (
            Some(offset_ms),
            WindowShape::Calendar {
                unit: CalendarUnit::Month,
                ..
            },
        ) => match offset_ms {
            0.. => Ok(offset_ms),
            _ => Err("months differ in length, so their OFFSET cannot be negative"),
        },
        (Some(offset_ms), _) => Ok(offset_ms.rem_euclid(lengths_ms(shape).1)),
    }
}

fn is_ksqldbs(clause: &WindowClause) -> bool {
    let is_ours = matches!(
        clause.shape,
        WindowShape::Sliding { .. } | WindowShape::Calendar { .. }
    );
    !is_ours && clause.offset_ms.is_none() && clause.zone.is_none() && !clause.by_processing_time
}

impl QueryPlan {
    /// Whether it has `EMIT FINAL`.
    pub fn is_final(&self) -> bool {
        self.window_clause().is_some_and(|window| window.emit_final)
    }

    /// The first stream time after this one at which a window closes. Sessions, sliding windows and
    /// those of processing time have no such timetable.
    pub fn next_close(&self, stream_time_ms: i64) -> Option<i64> {
        let window = self.window_clause().filter(|it| !it.by_processing_time)?;
        let (size_ms, advance_ms) = match window.shape {
            WindowShape::Sliding { .. } | WindowShape::Session { .. } => return None,
            WindowShape::Calendar { count, unit } => {
                let windows = window.calendar(count, unit);
                let open_ms = stream_time_ms.checked_sub(window.grace_ms)?.max(0);
                let oldest = windows.windows_of(open_ms).next()?;
                return oldest.end.checked_add(window.grace_ms);
            }
            shape => lengths_ms(shape),
        };
        // With an offset, the first window is the one that starts before 1970.
        let start_ms = -(-window.offset_ms).rem_euclid(advance_ms);
        let first_ms = (start_ms + size_ms).checked_add(window.grace_ms)?;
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
        self.checked_window(clause, emit_final.is_some(), &refuse)
            .map(Some)
    }

    fn checked_window(
        &self,
        clause: &WindowClause,
        emit_final: bool,
        refuse: &dyn Fn(&str) -> SqlError,
    ) -> Result<Window, SqlError> {
        if self.settings.is_strict && !is_ksqldbs(clause) {
            return Err(refuse(
                "ksqlDB has no sliding or calendar windows, OFFSET, TIME ZONE or PROCESSING TIME",
            ));
        }
        let shape = shape_of(clause).map_err(refuse)?;
        let (length_ms, advance_ms) = lengths_ms(shape);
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
        let by_processing_time = clause.by_processing_time;
        if by_processing_time && clause.grace_ms.is_some() {
            return Err(refuse(
                "no row is late by PROCESSING TIME, so it takes no GRACE PERIOD",
            ));
        }
        let default_grace_ms = if emit_final || by_processing_time {
            0
        } else {
            (DAY_MS - length_ms).max(0)
        };
        let grace_ms = clause.grace_ms.unwrap_or(default_grace_ms);
        // A new sliding window is made from one that began up to a length before it.
        let (lengths, words) = match shape {
            WindowShape::Sliding { .. } => (2, "twice the window's length"),
            _ => (1, "the window's length"),
        };
        let open_ms = length_ms.saturating_mul(lengths).saturating_add(grace_ms);
        if clause
            .retention_ms
            .is_some_and(|retention_ms| retention_ms < open_ms)
        {
            return Err(refuse(&format!("RETENTION cannot be less than {words} plus its grace"))
            .with_help("raise it, or give a shorter GRACE PERIOD; by default length and grace come to 24 hours"));
        }
        let usual_ms = open_ms.max(if by_processing_time { DAY_MS } else { 0 });
        let window = Window {
            shape,
            offset_ms: offset_ms(clause, shape).map_err(refuse)?,
            zone: clause.zone,
            by_processing_time,
            grace_ms,
            retention_ms: clause
                .retention_ms
                .or((!self.settings.keeps_windows).then_some(usual_ms)),
            emit_final,
            loses_expired: emit_final && self.settings.is_strict,
        };
        if let WindowShape::Calendar { count, unit } = shape {
            let checked = window.calendar(count, unit).check();
            checked.map_err(|message| refuse(&message))?;
        }
        Ok(window)
    }
}
