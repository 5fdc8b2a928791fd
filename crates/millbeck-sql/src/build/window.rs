//! Chooses the library's windows for each of SQL's.

use std::sync::Arc;
use std::time::Duration;

use millbeck::{
    GroupedStream, SessionWindows, SlidingWindows, Table, TimeWindows, Windowed, WindowedStream,
};

use super::aggregate::{add, initial, merge};
use super::data::{Key, Values};
use super::keys::duration;
use crate::plan::steps::{Aggregation, Window};
use crate::syntax::ast::WindowShape;

pub(super) fn aggregate(
    groups: &GroupedStream<Key, Values>,
    step: &Arc<Aggregation>,
    window: Window,
) -> Table<Windowed<Key>, Values> {
    let grace = duration(window.grace_ms);
    let retention = window.retention_ms.map_or(Duration::MAX, duration);
    let (size_ms, advance_ms) = match window.shape {
        WindowShape::Tumbling { size_ms } => (size_ms, size_ms),
        WindowShape::Hopping {
            size_ms,
            advance_ms,
        } => (size_ms, advance_ms),
        WindowShape::Calendar { count, unit } => {
            let windows = window.calendar(count, unit).retention(retention);
            return windowed(groups, windows, window).aggregate(initial(step), add(step));
        }
        WindowShape::Sliding { size_ms } => {
            let windows = SlidingWindows::new(duration(size_ms), grace).retention(retention);
            return windowed(groups, windows, window).aggregate(initial(step), add(step));
        }
        WindowShape::Session { gap_ms } => {
            let sessions = SessionWindows::new(duration(gap_ms), grace).retention(retention);
            let sessions = windowed(groups, sessions, window);
            let merge = merge(step);
            return sessions.aggregate(initial(step), add(step), move |key, state, other| {
                merge(key, state, &other)
            });
        }
    };
    let windows = TimeWindows::hopping(duration(size_ms), duration(advance_ms), grace)
        .offset(duration(window.offset_ms))
        .retention(retention);
    let mut windows = windowed(groups, windows, window);
    if window.loses_expired {
        windows = windows.emit_final_if_retained();
    } else if step.is_exact_in_parts() {
        return match window.emit_final && advance_ms < size_ms {
            true => windows.aggregate_in_slices(initial(step), add(step), merge(step)),
            false => windows.aggregate_in_parts(initial(step), add(step), merge(step)),
        };
    }
    windows.aggregate(initial(step), add(step))
}

fn windowed<W>(
    groups: &GroupedStream<Key, Values>,
    windows: W,
    window: Window,
) -> WindowedStream<Key, Values, W> {
    let mut stream = groups.windowed_by(windows);
    if window.by_processing_time {
        stream = stream.by_processing_time();
    }
    if window.emit_final {
        stream = stream.emit_final();
    }
    stream
}
