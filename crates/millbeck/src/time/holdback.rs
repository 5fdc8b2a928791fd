//! The reading side: how far a task's clocks may go.
//!
//! Marks are replayed in step with the data, and the bound is the least frontier among the writers.
//! An idle writer is left out, once the log confirms that it still has nothing to read. None of this
//! is stored: after a restart the marks are read again from the start of their compacted topic.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use millbeck_log::{Log, Offset, RecordRef, TopicPartition};

use super::mark::{self, Mark};
use super::{Holding, Leeway, Origin, Progress, marks_topic};
use crate::Result;
use crate::cursor::Cursor;
use crate::runtime::{Environment, Errand, Survey};

const FETCH_BYTES: usize = 32 << 10;

/// The writers of one input that belong to one application.
struct Writers {
    application: Arc<str>,
    /// How many there are, as the newest mark that has been fetched says.
    count: Option<u32>,
    disordered: bool,
    /// The last mark of each that the data has caught up with.
    heard: BTreeMap<u32, Arc<Progress>>,
}

/// The marks of one input.
struct Feed {
    input: usize,
    cursor: Cursor,
    applications: Vec<Writers>,
    /// Fetched marks that are ahead of the data, each with its application and writer.
    waiting: VecDeque<(usize, u32, Mark)>,
}

/// The writers as they were when some of them were found idle.
struct Probe {
    due_ms: i64,
    reached: i64,
    writers: Vec<Arc<Progress>>,
    /// Which of their origins have not grown, from when it is due.
    unchanged: Option<Errand<Vec<Origin>>>,
}

/// How far a task has come in its own inputs.
pub(crate) trait Reached {
    /// The offset of the next record of an input.
    fn position(&self, input: usize) -> Offset;

    /// How far in time an input has come, with the record that waits, unless it is the only one.
    fn time_beside_others(&self, input: usize) -> Option<i64>;

    /// Whether an input's timestamps count towards the task's time.
    fn moves_time(&self, input: usize) -> bool;

    /// The greatest timestamp that has been processed.
    fn time(&self) -> i64;
}

pub(crate) struct Holdback {
    feeds: Vec<Feed>,
    idle_delay_ms: i64,
    /// It never goes back.
    bound: i64,
    reached: i64,
    /// Something has moved since the last probe began.
    stale: bool,
    probe: Option<Probe>,
    /// Set while every writer is confirmed idle.
    idle_until: Option<Vec<Origin>>,
    /// What they held then.
    holding: Holding,
}

impl Holdback {
    pub(crate) fn new(idle_delay_ms: i64) -> Self {
        let (bound, reached) = (i64::MIN, i64::MIN);
        Self {
            feeds: Vec::new(),
            idle_delay_ms,
            bound,
            reached,
            stale: true,
            probe: None,
            idle_until: None,
            holding: Holding::NOTHING,
        }
    }

    /// Follows the marks that these applications leave for an input.
    pub(crate) fn follow(
        &mut self,
        log: &dyn Log,
        survey: &Survey,
        input: usize,
        data: &TopicPartition,
        applications: &[Arc<str>],
    ) -> Result<()> {
        let partition = TopicPartition::new(marks_topic(&data.topic), data.partition);
        let start = survey.offsets(&partition).start;
        let writers = |application: &Arc<str>| Writers {
            application: application.clone(),
            count: None,
            disordered: false,
            heard: BTreeMap::new(),
        };
        self.feeds.push(Feed {
            input,
            cursor: Cursor::open(log, partition, start)?,
            applications: applications.iter().map(writers).collect(),
            waiting: VecDeque::new(),
        });
        Ok(())
    }

    /// Whether some input has several writers, or one whose own input had.
    pub(crate) fn is_disordered(&self) -> bool {
        self.feeds.iter().any(|feed| {
            !matches!(
                feed.applications[..],
                [Writers {
                    count: Some(1),
                    disordered: false,
                    ..
                }]
            )
        })
    }

    /// How far all writers have come, if there are any.
    pub(crate) fn bound(&self) -> Option<i64> {
        (!self.feeds.is_empty()).then_some(self.bound)
    }

    /// No clock may pass this. With one writer nothing is held, and results are Kafka Streams' own.
    pub(crate) fn time_limit(&self) -> i64 {
        if self.is_disordered() {
            self.bound
        } else {
            i64::MAX
        }
    }

    /// No clock of a join may pass this. A lone writer holds it where its records have come to, unless
    /// it has nothing to read, so that another input cannot run ahead and expire their partners.
    pub(crate) fn join_limit(&self, log: &dyn Log, inputs: &dyn Reached) -> Result<i64> {
        if self.is_disordered() {
            return Ok(self.bound);
        }
        let mut limit = i64::MAX;
        for feed in &self.feeds {
            let Some(time) = inputs.time_beside_others(feed.input) else {
                continue;
            };
            let writer = feed.applications[0].heard.get(&0);
            let reached = writer.map_or(time, |writer| writer.frontier.max(time));
            if log.is_remote() {
                // It cannot be asked at each turn, so an idle writer lets go as one of several does.
                limit = limit.min(reached.max(self.bound));
            } else if !(feed.waiting.is_empty() && is_still_idle(writer, log)?) {
                limit = limit.min(reached);
            } else if let Some(writer) = writer {
                limit = limit.min(reached.max(writer.holding.promised));
            }
        }
        Ok(limit)
    }

    /// Whether each writer of an input has passed on all that it had to preload.
    pub(crate) fn has_loaded(&self, log: &dyn Log, input: usize) -> Result<bool> {
        let feeds = self.feeds.iter().filter(|feed| feed.input == input);
        for writers in feeds.flat_map(|feed| &feed.applications) {
            for writer in (0..writers.count.unwrap_or(1)).map(|it| writers.heard.get(&it)) {
                let is_done = match writer {
                    Some(writer) if writer.frontier > i64::MIN => true,
                    // It had nothing to load. A remote log cannot be asked here if that is still so.
                    Some(writer) if log.is_remote() => writer.idle_until.is_some(),
                    _ => is_still_idle(writer, log)?,
                };
                if !is_done {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// What all writers are waiting for and what they hold, if all are idle.
    pub(crate) fn idle_until(&self) -> Option<(&[Origin], Holding)> {
        if self.feeds.is_empty() {
            Some((&[], Holding::NOTHING))
        } else {
            Some((self.idle_until.as_deref()?, self.holding))
        }
    }

    pub(crate) fn leeway(&self) -> Leeway {
        let (reached, idle) = (self.bound().unwrap_or(i64::MAX), self.idle_until());
        Leeway {
            reached,
            while_idle: idle.map_or(reached, |(_, holding)| holding.any.max(reached)),
            origins: idle.map_or(Vec::new(), |(origins, _)| origins.to_vec()),
        }
    }

    pub(crate) fn deadline_ms(&self) -> Option<i64> {
        let probe = self.probe.as_ref()?;
        probe.unchanged.is_none().then_some(probe.due_ms)
    }

    /// Whether it has yet to learn if some writers are idle.
    pub(crate) fn is_probing(&self) -> bool {
        self.probe.is_some()
    }

    /// Where each marks partition has been read to. Committing that keeps unread marks from compaction.
    pub(crate) fn positions(&self) -> impl Iterator<Item = (&TopicPartition, Offset)> {
        self.feeds
            .iter()
            .map(|feed| (&feed.cursor.partition, feed.cursor.position()))
    }

    /// The writer that is furthest behind, while that keeps a clock from the task's greatest timestamp.
    pub(crate) fn held_by(&self, time: i64) -> Option<String> {
        let frontier =
            |progress: Option<&Arc<Progress>>| progress.map(|progress| progress.frontier);
        // The search ends at the first gap, so a damaged count of writers cannot make it long.
        let unheard = self.writers().find(|(_, _, progress)| progress.is_none());
        let slowest = unheard.or_else(|| self.writers().min_by_key(|(_, _, it)| frontier(*it)));
        let (application, writer, _) = slowest.filter(|_| self.time_limit() < time)?;
        Some(format!("writer {writer} of {application}"))
    }

    fn writers(&self) -> impl Iterator<Item = (&str, u32, Option<&Arc<Progress>>)> {
        self.feeds.iter().flat_map(Feed::writers)
    }

    /// Applies the marks that the data has reached. Returns whether anything happened.
    pub(crate) fn advance(
        &mut self,
        environment: &Environment,
        inputs: &dyn Reached,
        now_ms: i64,
        waker: &Waker,
    ) -> Result<bool> {
        if self.feeds.is_empty() {
            return Ok(false);
        }
        let mut moved = inputs.time() > self.reached;
        for feed in &mut self.feeds {
            moved |= feed.advance(inputs.position(feed.input), waker)?;
        }
        if moved {
            (self.stale, self.idle_until) = (true, None);
            self.reached = self.reached.max(inputs.time());
        }
        if self.stale {
            self.take_stock(inputs, now_ms);
        }
        let Some(probe) = self.probe.as_mut().filter(|probe| probe.due_ms <= now_ms) else {
            return Ok(moved);
        };
        let errand = probe.unchanged.get_or_insert_with(|| {
            let (log, writers) = (environment.log.clone(), probe.writers.clone());
            environment.errand(waker, move || unchanged_origins(&*log, &writers))
        });
        let Some(unchanged) = errand.poll() else {
            return Ok(moved);
        };
        if let Err(cause) = &unchanged
            && cause.is_outage()
        {
            // The log has spent its own time limit on this, so asking again at once is no busy loop.
            tracing::warn!(%cause, "cannot tell yet whether writers are idle");
            probe.unchanged = None;
            return Ok(true);
        }
        let probe = self.probe.take().expect("it has just been answered");
        self.let_idle_writers_go(&probe, unchanged?);
        Ok(true)
    }

    fn take_stock(&mut self, inputs: &dyn Reached, now_ms: i64) {
        // A writer not yet heard from holds everything.
        let Some(writers) = self
            .writers()
            .map(|(_, _, progress)| progress.cloned())
            .collect::<Option<Vec<_>>>()
        else {
            return;
        };
        let frontiers = writers.iter().map(|writer| writer.frontier);
        self.bound = self.bound.max(frontiers.min().unwrap_or(i64::MIN));
        // Idle writers let time go as far as this, which must not be a preloaded table's time.
        let timed = (self.feeds.iter()).filter(|feed| inputs.moves_time(feed.input));
        let heard = timed.flat_map(Feed::writers).filter_map(|(.., it)| it);
        self.reached = heard.fold(self.reached, |reached, it| reached.max(it.frontier));
        if self.probe.is_none() && writers.iter().any(|writer| writer.idle_until.is_some()) {
            // The wait gives producers that are not atomic the time to reach the idle writers too.
            let due_ms = now_ms.saturating_add(self.idle_delay_ms);
            (self.probe, self.stale) = (
                Some(Probe {
                    due_ms,
                    reached: self.reached,
                    writers,
                    unchanged: None,
                }),
                false,
            );
        }
    }

    fn let_idle_writers_go(&mut self, probe: &Probe, unchanged: Vec<Origin>) {
        let (mut bound, mut all_idle) = (probe.reached, true);
        self.holding = Holding::NOTHING;
        for writer in &probe.writers {
            self.holding = self.holding.and(writer.holding);
            let origins = writer.idle_until.as_ref();
            if !origins.is_some_and(|all| all.iter().all(|origin| unchanged.contains(origin))) {
                (bound, all_idle) = (bound.min(writer.frontier), false);
            }
        }
        self.bound = self.bound.max(bound.min(self.holding.promised));
        self.idle_until = (all_idle && !self.stale).then(|| Origin::condense(unchanged));
    }
}

fn unchanged_origins(log: &dyn Log, writers: &[Arc<Progress>]) -> Result<Vec<Origin>> {
    let mut unchanged = Vec::new();
    for origins in writers.iter().flat_map(|writer| &writer.idle_until) {
        for origin in origins {
            if unchanged.contains(origin) {
                continue;
            }
            if !origin.is_unchanged(log)? {
                break;
            }
            unchanged.push(origin.clone());
        }
    }
    Ok(unchanged)
}

fn is_still_idle(writer: Option<&Arc<Progress>>, log: &dyn Log) -> Result<bool> {
    let origins = writer.and_then(|writer| writer.idle_until.as_ref());
    origins.map_or(Ok(false), |origins| Origin::are_unchanged(origins, log))
}

impl Feed {
    fn writers(&self) -> impl Iterator<Item = (&str, u32, Option<&Arc<Progress>>)> {
        self.applications.iter().flat_map(|writers| {
            (0..writers.count.unwrap_or(1))
                .map(|writer| (&*writers.application, writer, writers.heard.get(&writer)))
        })
    }

    fn advance(&mut self, position: Offset, waker: &Waker) -> Result<bool> {
        let mut moved = false;
        loop {
            while let Some((application, writer, mark)) =
                self.waiting.pop_front_if(|next| next.2.written <= position)
            {
                self.applications[application]
                    .heard
                    .insert(writer, Arc::new(mark.progress));
                moved = true;
            }
            if !self.waiting.is_empty() || !self.cursor.fetch(FETCH_BYTES, waker)? {
                return Ok(moved);
            }
            while let Some(read) = self
                .cursor
                .next(|raw| read_mark(&mut self.applications, raw))?
            {
                self.waiting.extend(read?);
            }
        }
    }
}

/// Decodes a mark, unless it is from an application that is not followed.
fn read_mark(
    applications: &mut [Writers],
    raw: RecordRef<'_>,
) -> Result<Option<(usize, u32, Mark)>> {
    let (application, writer) = mark::decode_key(raw.key.unwrap_or_default())?;
    let Some(index) = applications
        .iter()
        .position(|writers| writers.application.as_bytes() == application)
    else {
        return Ok(None);
    };
    let mark = Mark::decode(raw.value.unwrap_or_default())?;
    // Taken at once, so that a lone writer's first records are not held while its mark waits for them.
    applications[index].count = Some(mark.writers);
    applications[index].disordered = mark.progress.disordered;
    Ok(Some((index, writer, mark)))
}
