//! The shapes of windows. Each is made with its grace, since no default suits everyone.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::Window;
use crate::time::millis;

/// One record may fall into at most this many hopping windows.
const MAX_OVERLAP: i64 = 100_000;

/// Windows whose bounds follow from a timestamp alone. They include their start and exclude their end.
///
/// Implement it for shapes of your own, such as trading hours.
///
/// ```
/// # use std::time::Duration;
/// # use millbeck::*;
/// const HOUR_MS: i64 = 3_600_000;
///
/// /// From nine to five each day.
/// #[derive(Clone)]
/// struct OfficeHours;
///
/// impl Windows for OfficeHours {
///     fn windows_of(&self, timestamp: i64) -> impl Iterator<Item = Window> {
///         let start = timestamp - timestamp % (24 * HOUR_MS) + 9 * HOUR_MS;
///         let end = start + 8 * HOUR_MS;
///         (start..end).contains(&timestamp).then_some(Window { start, end }).into_iter()
///     }
///
///     fn size(&self) -> Duration {
///         Duration::from_hours(8)
///     }
///
///     fn grace(&self) -> Duration {
///         Duration::from_mins(5)
///     }
/// }
///
/// let calls = Topic::<String, i64>::new("calls");
/// let builder = Builder::new();
/// builder.stream(&calls).group_by_key().windowed_by(OfficeHours).count();
///
/// let mut driver = TestDriver::new(&builder.build()?)?;
/// driver.send(&calls, "desk".into(), 1, 3 * HOUR_MS)?;
/// assert_eq!(driver.metrics().dropped[&DropReason::NoWindow], 1);
/// # Ok::<(), Error>(())
/// ```
pub trait Windows: Clone + Send + Sync + 'static {
    /// The windows that contain a timestamp, each once, oldest first.
    ///
    /// A window that does not contain it, or has the wrong size, is an error.
    fn windows_of(&self, timestamp: i64) -> impl Iterator<Item = Window>;

    /// The length of a window, or of the longest if the [size varies](Self::size_varies).
    fn size(&self) -> Duration;

    /// How long after its end a window still takes records.
    fn grace(&self) -> Duration;

    /// Whether some windows are shorter than [`size`](Self::size). Their keys are then written to topics
    /// with both bounds, as [sessions' are](crate::WindowedCodec::session).
    fn size_varies(&self) -> bool {
        false
    }

    /// How long after its start a window can be queried, if longer than size plus grace.
    fn kept_for(&self) -> Option<Duration> {
        None
    }

    /// Says what is wrong with these windows, if anything, for [`build`](crate::Builder::build) to report.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// In lasting words, whatever decides the windows besides their size: an advance, say, or a time
    /// zone. An application does not start on windows that were made under another.
    fn alignment(&self) -> Option<String> {
        None
    }
}

/// Windows of one size, aligned to 1970. They include their start and exclude their end.
///
/// A window takes records until the greatest timestamp seen reaches its end plus the grace. Only
/// records move that time, unless there is an [idle timeout](crate::Settings::idle_timeout).
///
/// There is no default grace:
///
/// ```compile_fail,E0061
/// millbeck::TimeWindows::tumbling(std::time::Duration::from_secs(60));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeWindows {
    size_ms: i64,
    advance_ms: i64,
    offset_ms: i64,
    grace: Duration,
    retention: Option<Duration>,
}

impl TimeWindows {
    /// Windows that follow one another without overlap.
    pub fn tumbling(size: Duration, grace: Duration) -> Self {
        Self::hopping(size, size, grace)
    }

    /// Windows of which one starts every `advance`.
    pub fn hopping(size: Duration, advance: Duration, grace: Duration) -> Self {
        Self {
            size_ms: millis(size),
            advance_ms: millis(advance),
            offset_ms: 0,
            grace,
            retention: None,
        }
    }

    /// Begins each window this much later: hours at half past, say. For days that follow a time zone,
    /// use [`CalendarWindows`](crate::CalendarWindows).
    pub fn offset(self, offset: Duration) -> Self {
        Self {
            offset_ms: millis(offset).checked_rem(self.advance_ms).unwrap_or(0),
            ..self
        }
    }

    /// How long after its start a window can be queried: by default, and at least, size plus grace.
    /// [`Duration::MAX`] keeps all.
    pub fn retention(self, retention: Duration) -> Self {
        Self {
            retention: Some(retention),
            ..self
        }
    }
}

impl TimeWindows {
    /// The numbers of the windows that hold a timestamp.
    #[inline]
    fn indexes_of(&self, timestamp: i64) -> RangeInclusive<i64> {
        let since_offset = timestamp - self.offset_ms;
        let first = (since_offset.saturating_sub(self.size_ms - self.advance_ms))
            .div_euclid(self.advance_ms);
        // None starts before 1970, but the one that is needed to hold the times before the offset.
        first.max(-i64::from(self.offset_ms > 0))..=since_offset.div_euclid(self.advance_ms)
    }

    #[inline]
    fn starting_at(&self, start: i64) -> Window {
        let end = start.saturating_add(self.size_ms);
        Window { start, end }
    }

    #[inline]
    fn numbered(&self, index: i64) -> Window {
        self.starting_at(index * self.advance_ms + self.offset_ms)
    }

    #[inline]
    pub(crate) fn first_and_last(&self, timestamp: i64) -> (Window, Window) {
        let (first, last) = self.indexes_of(timestamp).into_inner();
        (self.numbered(first), self.numbered(last))
    }

    pub(crate) fn after(&self, window: Window) -> Window {
        self.starting_at(window.start.saturating_add(self.advance_ms))
    }

    /// The longest span around a timestamp in which no window starts or ends.
    #[inline]
    pub(crate) fn slice_of(&self, timestamp: i64) -> Window {
        let hop = self.numbered(*self.indexes_of(timestamp).end()).start;
        let cut = hop.saturating_add(self.size_ms % self.advance_ms);
        let (start, end) = match timestamp < cut {
            true => (hop, cut),
            false => (cut, hop.saturating_add(self.advance_ms)),
        };
        Window { start, end }
    }

    /// All that decides their slices.
    pub(super) fn shape(&self) -> String {
        let alignment = self.alignment().unwrap_or_default();
        format!("{} ms {alignment}", self.size_ms)
    }
}

impl Windows for TimeWindows {
    fn alignment(&self) -> Option<String> {
        Some(match self.offset_ms {
            0 => format!("every {} ms", self.advance_ms),
            offset_ms => format!("every {} ms from {offset_ms} ms", self.advance_ms),
        })
    }

    #[inline]
    fn windows_of(&self, timestamp: i64) -> impl Iterator<Item = Window> {
        self.indexes_of(timestamp).map(|index| self.numbered(index))
    }

    fn size(&self) -> Duration {
        Duration::from_millis(self.size_ms.unsigned_abs())
    }

    fn grace(&self) -> Duration {
        self.grace
    }

    fn kept_for(&self) -> Option<Duration> {
        self.retention
    }

    fn check(&self) -> Result<(), String> {
        let Self {
            size_ms,
            advance_ms,
            ..
        } = *self;
        if advance_ms == 0 || advance_ms > size_ms {
            return Err(format!(
                "a window of {size_ms} ms must advance by 1 to {size_ms} ms, not {advance_ms}"
            ));
        }
        if size_ms / advance_ms > MAX_OVERLAP {
            return Err(format!(
                "a record may fall into {MAX_OVERLAP} windows, not {}",
                size_ms / advance_ms
            ));
        }
        Ok(())
    }
}

/// One window for each key, which never closes and so needs no grace. Its end is `i64::MAX`.
///
/// Records from before its start are dropped and counted.
///
/// ```
/// # use millbeck::*;
/// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
/// # let builder = Builder::new();
/// let windows = UnlimitedWindows::starting_at(100);
/// let counts = builder.stream(&input).group_by_key().windowed_by(windows).count().queryable();
/// # let mut driver = TestDriver::new(&builder.build()?)?;
/// driver.send(&input, 1, 0, 99)?;
/// driver.send(&input, 1, 0, 100)?;
/// driver.send(&input, 1, 0, 5000)?;
/// let rows = driver.store(&counts).scan().collect::<Result<Vec<_>>>()?;
/// let rows: Vec<_> = rows.iter().map(|row| (row.key.window.start, row.key.window.end, row.value)).collect();
/// assert_eq!(rows, [(100, i64::MAX, 2)]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UnlimitedWindows {
    start: i64,
}

impl UnlimitedWindows {
    /// From this time on, in milliseconds since 1970.
    pub fn starting_at(start: i64) -> Self {
        Self { start }
    }
}

impl Windows for UnlimitedWindows {
    fn alignment(&self) -> Option<String> {
        Some(format!("from {} ms", self.start))
    }

    fn windows_of(&self, timestamp: i64) -> impl Iterator<Item = Window> {
        let window = Window {
            start: self.start,
            end: i64::MAX,
        };
        (timestamp >= self.start).then_some(window).into_iter()
    }

    fn size(&self) -> Duration {
        Duration::MAX
    }

    fn grace(&self) -> Duration {
        Duration::MAX
    }

    fn check(&self) -> Result<(), String> {
        if self.start < 0 {
            return Err(format!(
                "an unlimited window cannot start before 1970, at {}",
                self.start
            ));
        }
        Ok(())
    }
}

/// A window for each distinct set of a key's records that lie within a time difference of each other.
///
/// Both bounds are included. One window ends at each record, and one starts just after each record,
/// once it holds another. None starts before 1970. A window takes records until the greatest timestamp
/// seen has passed its end plus the grace.
///
/// ```
/// # use std::time::Duration;
/// # use millbeck::*;
/// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
/// # let builder = Builder::new();
/// let windows = SlidingWindows::new(Duration::from_millis(10), Duration::from_millis(5));
/// let counts = builder.stream(&input).group_by_key().windowed_by(windows).count().queryable();
/// # let mut driver = TestDriver::new(&builder.build()?)?;
/// driver.send(&input, 1, 0, 100)?;
/// driver.send(&input, 1, 0, 104)?;
/// let rows = driver.store(&counts).scan().collect::<Result<Vec<_>>>()?;
/// let rows: Vec<_> = rows.iter().map(|row| (row.key.window.start, row.key.window.end, row.value)).collect();
/// assert_eq!(rows, [(90, 100, 1), (94, 104, 2), (101, 111, 1)]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SlidingWindows {
    pub(super) difference_ms: i64,
    pub(super) grace_ms: i64,
    pub(super) retention: Option<Duration>,
}

impl SlidingWindows {
    /// Windows whose end is `difference` after their start.
    pub fn new(difference: Duration, grace: Duration) -> Self {
        Self {
            difference_ms: millis(difference),
            grace_ms: millis(grace),
            retention: None,
        }
    }

    /// How long after its start a window can be queried: by default, and at least, twice the difference
    /// plus the grace. [`Duration::MAX`] keeps all.
    pub fn retention(self, retention: Duration) -> Self {
        Self {
            retention: Some(retention),
            ..self
        }
    }
}

/// Bursts of a key's records, each at most a gap from the next. A session runs from its first record
/// to its last, both included.
///
/// It can grow until the greatest timestamp seen has passed its end plus the gap and the grace.
///
/// ```
/// # use std::time::Duration;
/// # use millbeck::*;
/// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
/// # let builder = Builder::new();
/// let windows = SessionWindows::new(Duration::from_millis(10), Duration::from_secs(1));
/// let counts = builder.stream(&input).group_by_key().windowed_by(windows).count().queryable();
/// # let mut driver = TestDriver::new(&builder.build()?)?;
/// driver.send(&input, 1, 0, 100)?;
/// driver.send(&input, 1, 0, 108)?;
/// driver.send(&input, 1, 0, 130)?;
/// let rows = driver.store(&counts).scan().collect::<Result<Vec<_>>>()?;
/// let rows: Vec<_> = rows.iter().map(|row| (row.key.window.start, row.key.window.end, row.value)).collect();
/// assert_eq!(rows, [(100, 108, 2), (130, 130, 1)]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SessionWindows {
    pub(super) gap_ms: i64,
    pub(super) grace_ms: i64,
    pub(super) retention: Option<Duration>,
}

impl SessionWindows {
    /// Sessions that end after `gap` without a record.
    pub fn new(gap: Duration, grace: Duration) -> Self {
        Self {
            gap_ms: millis(gap),
            grace_ms: millis(grace),
            retention: None,
        }
    }

    /// How long after its end a session can be queried: by default, and at least, gap plus grace.
    /// [`Duration::MAX`] keeps all.
    pub fn retention(self, retention: Duration) -> Self {
        Self {
            retention: Some(retention),
            ..self
        }
    }
}
