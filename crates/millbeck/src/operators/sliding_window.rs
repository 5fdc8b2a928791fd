//! Aggregation in sliding windows.
//!
//! Picture one window sliding along a key's records. Its aggregate is a step function of its end,
//! with a step where a record enters and another where it leaves. Each step that holds a record is a
//! stored window. No records are kept: a new step starts as a copy of the step before it.
//!
//! That needs the steps to be right from the last closed end onward, even where no result may show
//! them: a closed window must not take a late record, and a null aggregate has no row. Such steps go
//! to a second, hidden store, and there override the first.

use std::ops::ControlFlow;

use millbeck_state::{BoxError, Direction, Stamped, Store, Version, Window, WindowOrder};

use super::window_results::write_stored_key;
use super::{Addition, Context, WindowResults, Windowing, fold_row};
use crate::topology::{SharedStore, Wiring};
use crate::{Data, DropReason, Result};

pub(crate) struct SlidingAggregate<A> {
    difference_ms: i64,
    hidden: SharedStore<Hidden<A>>,
    /// The steps that matter to the present record, last first.
    steps: Vec<Step>,
    stored_key: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Step {
    end: i64,
    /// The greatest timestamp in the window.
    newest: i64,
    is_hidden: bool,
}

/// What a record needs to be added to a step.
struct Update<'a, K, A> {
    results: &'a mut WindowResults<K, A>,
    context: &'a mut Context,
    key: &'a [u8],
    record: &'a Addition<'a, K, A>,
    closed: i64,
    /// Whether some step has taken it. None does if it fails in all, and that is skipped.
    is_added: bool,
}

impl<K: Clone + 'static, A: Data> Windowing<K, A> for SlidingAggregate<A> {
    fn add(
        &mut self,
        results: &mut WindowResults<K, A>,
        context: &mut Context,
        key: &[u8],
        record: &Addition<'_, K, A>,
    ) -> Result<()> {
        if record.is_null {
            return context.drop_record(DropReason::NullValue);
        }
        let closed = results.observe(context, record.timestamp);
        let enters = record.timestamp.max(self.difference_ms);
        if enters <= closed {
            record.drop_late(context, key)?;
        }
        if record.timestamp.saturating_add(self.difference_ms) > closed {
            self.add_from(
                enters.max(closed),
                &mut Update {
                    results,
                    context,
                    key,
                    record,
                    closed,
                    is_added: false,
                },
            )?;
        }
        let newest = enters - self.difference_ms;
        self.hidden
            .borrow_mut()
            .advance_clock(newest.min(results.now(context)));
        results.finish(context, newest, record.headers)
    }
}

impl<A: Data> SlidingAggregate<A> {
    pub(crate) fn new(wiring: &mut Wiring<'_>, difference_ms: i64) -> Result<Self> {
        Ok(Self {
            difference_ms,
            hidden: wiring.store(wiring.id(), wiring.node().stores.len() - 1)?,
            steps: Vec::new(),
            stored_key: Vec::new(),
        })
    }

    /// Adds the record to every step from the end `first` until it leaves.
    fn add_from<K: Clone + 'static>(
        &mut self,
        first: i64,
        update: &mut Update<'_, K, A>,
    ) -> Result<()> {
        let timestamp = update.record.timestamp;
        let last = timestamp.saturating_add(self.difference_ms);
        let leaves = self.leaves(timestamp);
        self.find_steps(update, first, leaves.unwrap_or(last))?;

        // New steps are copied before the record is in any.
        let entering = self.new_step(update, first)?;
        let leaving = match leaves {
            Some(end) => self.new_step(update, end)?.flatten().map(|row| (end, row)),
            None => None,
        };
        // Where an earlier record left the window empty, this one is now alone in it.
        let emptied = self
            .steps
            .iter()
            .filter_map(|step| self.leaves(step.newest))
            .find(|&end| first < end && end <= last && self.step_at(end).is_none());

        for index in 0..self.steps.len() {
            let step = self.steps[index];
            if (first..=last).contains(&step.end) {
                self.add_to_step(update, step)?;
            }
        }
        let fresh = emptied
            .map(|end| (end, None))
            .into_iter()
            .chain(entering.map(|row| (first, row)));
        for (end, row) in fresh {
            if let Some(row) = update.folded(row)? {
                self.put(update, end, row)?;
            }
        }
        let leaving = leaving.filter(|_| update.is_added);
        leaving.map_or(Ok(()), |(end, row)| self.put(update, end, row))
    }

    /// The first end whose window is past a timestamp.
    fn leaves(&self, timestamp: i64) -> Option<i64> {
        timestamp.checked_add(self.difference_ms)?.checked_add(1)
    }

    fn window(&self, end: i64) -> Window {
        Window {
            start: end - self.difference_ms,
            end,
        }
    }

    /// The step in force at an end, unless the window is empty there.
    fn step_at(&self, end: i64) -> Option<Step> {
        let step = self
            .steps
            .get(self.steps.partition_point(|step| step.end > end))?;
        (step.newest >= end - self.difference_ms).then_some(*step)
    }

    /// Finds the steps from the one in force at `first` to `last`.
    fn find_steps<K>(&mut self, update: &Update<'_, K, A>, first: i64, last: i64) -> Result<()> {
        self.steps.clear();
        let starts =
            self.window(first).start.saturating_sub(self.difference_ms)..=self.window(last).start;
        let range = WindowOrder::Start
            .range_of(update.key, starts)
            .going(Direction::Backward);
        let shown = &mut update.results.table.store.borrow_mut();
        scan_steps(
            &mut self.hidden.borrow_mut(),
            &range,
            (first, true),
            &mut self.steps,
        )?;
        let has_hidden = !self.steps.is_empty();
        scan_steps(shown, &range, (first, false), &mut self.steps)?;
        if has_hidden {
            // The sort is stable, so of two with the same end the hidden one stays.
            self.steps.sort_by_key(|step| std::cmp::Reverse(step.end));
            self.steps.dedup_by_key(|step| step.end);
        }
        Ok(())
    }

    /// If there is no step at this end yet, what one would start as.
    fn new_step<K>(
        &mut self,
        update: &Update<'_, K, A>,
        end: i64,
    ) -> Result<Option<Option<Row<A>>>> {
        match self.step_at(end) {
            Some(step) if step.end == end => Ok(None),
            Some(step) => self.read(update, step).map(Some),
            None => Ok(Some(None)),
        }
    }

    fn read<K>(&mut self, update: &Update<'_, K, A>, step: Step) -> Result<Option<Row<A>>> {
        let window = self.window(step.end);
        write_stored_key(
            &mut self.stored_key,
            WindowOrder::Start,
            (update.key, window),
        );
        if step.is_hidden {
            return Ok(self.hidden.borrow_mut().get(&self.stored_key)?.cloned());
        }
        let mut shown = update.results.table.store.borrow_mut();
        Ok(shown.get(&self.stored_key)?.map(|row| Stamped {
            value: Hidden(Some(row.value.clone())),
            timestamp: row.timestamp,
        }))
    }

    fn add_to_step<K: Clone + 'static>(
        &mut self,
        update: &mut Update<'_, K, A>,
        step: Step,
    ) -> Result<()> {
        let Addition {
            timestamp,
            headers,
            add,
            ..
        } = *update.record;
        if step.is_hidden || step.end <= update.closed {
            let row = self.read(update, step)?;
            let Some(row) = update.folded(row)? else {
                return Ok(());
            };
            if step.is_hidden {
                self.hide(update.key, step.end, None)?;
            }
            return self.put(update, step.end, row);
        }
        let mut is_null = false;
        update.results.write(
            update.context,
            (update.key, self.window(step.end)),
            (timestamp, headers),
            |row| {
                fold_row(row, timestamp, add)
                    .map(|()| (is_null, update.is_added) = (row.is_none(), true))
            },
        )?;
        if is_null {
            let timestamp = step.newest.max(timestamp);
            self.hide(
                update.key,
                step.end,
                Some(Stamped {
                    value: Hidden(None),
                    timestamp,
                }),
            )?;
        }
        Ok(())
    }

    /// Stores a step: as a result if it can be one, and otherwise hidden.
    fn put<K: Clone + 'static>(
        &mut self,
        update: &mut Update<'_, K, A>,
        end: i64,
        row: Row<A>,
    ) -> Result<()> {
        match row {
            Stamped {
                value: Hidden(Some(value)),
                timestamp,
            } if end > update.closed => {
                let cause = (timestamp, update.record.headers);
                update.results.write(
                    update.context,
                    (update.key, self.window(end)),
                    cause,
                    |row| {
                        *row = Some(Stamped { value, timestamp });
                        Ok(())
                    },
                )
            }
            row => self.hide(update.key, end, Some(row)),
        }
    }

    fn hide(&mut self, key: &[u8], end: i64, row: Option<Row<A>>) -> Result<()> {
        let window = self.window(end);
        write_stored_key(&mut self.stored_key, WindowOrder::Start, (key, window));
        self.hidden.borrow_mut().put(&self.stored_key, row)?;
        Ok(())
    }
}

/// A step's aggregate, and its greatest timestamp.
type Row<A> = Stamped<Hidden<A>>;

impl<K, A: Data> Update<'_, K, A> {
    /// A step with the record in it, unless that fails and is skipped.
    fn folded(&mut self, row: Option<Row<A>>) -> Result<Option<Row<A>>> {
        let record = self.record;
        let timestamp = row
            .as_ref()
            .map_or(record.timestamp, |row| row.timestamp.max(record.timestamp));
        let mut row = row
            .and_then(|row| row.value.0)
            .map(|value| Stamped { value, timestamp });
        let added = self
            .context
            .attempt_for_row(|| fold_row(&mut row, timestamp, record.add))?;
        self.is_added |= added.is_some();
        Ok(added.map(|()| Stamped {
            value: Hidden(row.map(|row| row.value)),
            timestamp,
        }))
    }
}

/// Collects steps, last first, as far as the one in force at the end `first`.
fn scan_steps<V: Clone>(
    store: &mut Store<V>,
    range: &millbeck_state::KeyRange,
    (first, is_hidden): (i64, bool),
    steps: &mut Vec<Step>,
) -> Result<()> {
    let mut damage = None;
    store.scan(range, Version::Current, |stored, row| {
        match WindowOrder::Start.decode_key(stored) {
            Ok((_, Window { end, .. })) => {
                steps.push(Step {
                    end,
                    newest: row.timestamp,
                    is_hidden,
                });
                if end > first {
                    return ControlFlow::Continue(());
                }
            }
            Err(error) => damage = Some(error),
        }
        ControlFlow::Break(())
    })?;
    damage.map_or(Ok(()), |error| Err(error.into()))
}

/// An aggregate that may be null, written after a tag that says whether it is.
#[derive(Clone)]
struct Hidden<A>(Option<A>);

impl<A: Data> Data for Hidden<A> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.push(u8::from(self.0.is_some()));
        self.0
            .as_ref()
            .map_or(Ok(()), |aggregate| aggregate.encode(out))
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        match bytes {
            [0] => Ok(Self(None)),
            [1, aggregate @ ..] => A::decode(aggregate).map(Some).map(Self),
            _ => Err("a sliding window is damaged, or was written by a newer release".into()),
        }
    }
}
