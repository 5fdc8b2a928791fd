//! What can be set about an application's time.

use std::time::Duration;

use crate::Settings;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct TimeSettings {
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) max_ahead: Option<Duration>,
}

impl Settings {
    /// Has time go on by the wall clock in a task that has had nothing to read for this long. By default
    /// only records move time.
    ///
    /// Each clock goes on from where the last record left it, so final results, unmatched records of
    /// joins and suppressed updates come out, and a record that is slower than that is late. A backlog,
    /// a restore and an outage of the log do not count as quiet.
    ///
    /// Those who read its shuffles and time marks wait for all that it holds back. [`Duration::MAX`] has
    /// only that effect, and suits input that ends in [`close_windows`](crate::Runtime::close_windows).
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// # let (clicks, counts) = (Topic::<i64, i64>::new("clicks"), Topic::<i64, i64>::new("counts"));
    /// # let builder = Builder::new();
    /// let minutes = TimeWindows::tumbling(Duration::from_mins(1), Duration::ZERO);
    /// let per_minute = builder.stream(&clicks).group_by_key().windowed_by(minutes).emit_final().count();
    /// per_minute.to_stream().select_key(|key, _| key.window.start).to("counts");
    ///
    /// let options = TestDriver::options(&builder.build()?);
    /// let mut driver = options.configure(|it| it.idle_timeout(Duration::from_secs(5))).start()?;
    /// driver.send(&clicks, 1, 1, 50_000)?;
    /// driver.advance_wall_clock(Duration::from_secs(10));
    /// driver.run()?;
    /// assert_eq!(driver.read(&counts)?, [Record::new(0, 1, 50_000)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.time.idle_timeout = Some(timeout);
        self
    }

    /// Makes it a [decoding failure](Self::on_decoding_error) for a record's time to be further ahead of
    /// the wall clock than this, so that one wrong clock cannot close every window. By default there is
    /// no limit.
    ///
    /// Global and read-only stores have none, since they must come out the same when they are rebuilt.
    pub fn max_time_ahead(mut self, limit: Duration) -> Self {
        self.time.max_ahead = Some(limit);
        self
    }
}
