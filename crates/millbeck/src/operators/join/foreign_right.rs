//! The right side of a foreign-key join: it keeps the subscriptions, and responds to them.
//!
//! One store has two kinds of entry, told apart by a tag. A subscription is under its foreign key and
//! its left key, so that one scan finds a row's subscribers. A bookmark is under a foreign key whose
//! subscribers have not all been told of a change, and holds the entry to go on from.

use std::ops::{Bound, ControlFlow};
use std::sync::Arc;

use millbeck_state::{KeyRange, Stamped, Version};

use crate::codec::{Numbered, Request, Subscription, encode_key, renumber};
use crate::operators::time_queue::BURST_ENTRIES;
use crate::operators::{Context, Hooks};
use crate::record::Change;
use crate::topology::{SharedStore, Wiring};
use crate::{Codec, Data, DropReason, Error, Record, Result};

const BOOKMARK: u8 = 0;
const SUBSCRIPTION: u8 = 1;

/// A foreign key, and the entry to go on from, with the timestamp of the change.
type Bookmark = (Vec<u8>, Stamped<Vec<u8>>);

pub(crate) struct Publisher<R> {
    subscriptions: SharedStore<Vec<u8>>,
    rows: SharedStore<R>,
    writer: usize,
    /// How many responses may still be sent before the task has a chance to commit.
    room: usize,
    may_have_bookmarks: bool,
    response: Vec<u8>,
    entry: Vec<u8>,
}

/// What the keys of all subscriptions to `target` start with.
fn write_prefix(target: &[u8], entry: &mut Vec<u8>) {
    entry.clear();
    entry.push(SUBSCRIPTION);
    entry.extend_from_slice(&(target.len() as u32).to_be_bytes());
    entry.extend_from_slice(target);
}

fn bookmark_of(target: &[u8]) -> Vec<u8> {
    [&[BOOKMARK], target].concat()
}

impl<R: Data> Publisher<R> {
    /// Its parents are the subscriptions and then the right table.
    pub(crate) fn wire<F: 'static>(wiring: &mut Wiring<'_>, keys: Arc<dyn Codec<F>>) -> Result<()> {
        let publisher = Self {
            subscriptions: wiring.store(wiring.id(), 0)?,
            rows: wiring.store(wiring.id(), 1)?,
            writer: wiring.writer(),
            room: BURST_ENTRIES,
            may_have_bookmarks: true,
            response: Vec::new(),
            entry: Vec::new(),
        };
        let publisher = wiring.add_hooks(publisher);
        let (shared, mut buffer) = (publisher.clone(), Vec::new());
        wiring.accept(1, move |context, record: Record<F, Change<R>>| {
            if !record.value.is_latest {
                return context.drop_record(DropReason::Late);
            }
            let Some(target) = encode_key(&*keys, &record.key, &mut buffer)? else {
                return context.drop_record(DropReason::NullKey);
            };
            let (row, timestamp) = (record.value.new, record.timestamp);
            shared.borrow_mut().change(context, target, row, timestamp)
        });
        wiring.accept(0, move |context, record| {
            publisher.borrow_mut().subscribe(context, record)
        });
        Ok(())
    }

    fn subscribe(&mut self, context: &mut Context, record: Record<Vec<u8>, Vec<u8>>) -> Result<()> {
        let subscription = Subscription::decode(&record.value)?;
        let entry = &mut self.entry;
        write_prefix(&record.key, entry);
        entry.extend_from_slice(subscription.key);
        if subscription.request == Request::Cancel {
            self.subscriptions.borrow_mut().put(entry, None)?;
            return Ok(());
        }
        let mut rows = self.rows.borrow_mut();
        let row = rows.get(&record.key)?;
        if row.is_some() || subscription.request == Request::RowOrNone {
            let since = row.map_or(i64::MIN, |row| row.timestamp);
            encode_response(row, &mut self.response)?;
            let to = (self.writer, since.max(record.timestamp));
            respond(context, to, &subscription, &mut self.response)?;
        }
        let (value, timestamp) = (record.value, record.timestamp);
        let mut subscriptions = self.subscriptions.borrow_mut();
        // One that has not changed need not be logged again.
        if subscriptions.get(entry)?.map(|row| &row.value) != Some(&value) {
            subscriptions.put(entry, Some(Stamped { value, timestamp }))?;
        }
        Ok(())
    }

    fn change(
        &mut self,
        context: &mut Context,
        target: &[u8],
        row: Option<R>,
        timestamp: i64,
    ) -> Result<()> {
        let row = row.filter(|row| !row.is_null());
        let row = row.map(|value| Stamped { value, timestamp });
        self.rows.borrow_mut().put(target, row)?;
        self.publish(context, target, timestamp, None)
    }

    /// Tells the subscribers of `target` of its row, from the entry `from` or else the first, while there is room.
    fn publish(
        &mut self,
        context: &mut Context,
        target: &[u8],
        timestamp: i64,
        from: Option<Vec<u8>>,
    ) -> Result<()> {
        encode_response(self.rows.borrow_mut().get(target)?, &mut self.response)?;
        write_prefix(target, &mut self.entry);
        let (prefix, mut rest, mut outcome) = (&self.entry, None, Ok(()));
        let from = from.unwrap_or_else(|| prefix.clone());
        let mut subscriptions = self.subscriptions.borrow_mut();
        let range = KeyRange::new(Bound::Included(from), Bound::Unbounded);
        subscriptions.scan(&range, Version::Current, |entry, row| {
            if !entry.starts_with(prefix) || outcome.is_err() {
                return ControlFlow::Break(());
            }
            if self.room == 0 {
                rest = Some(entry.to_vec());
                return ControlFlow::Break(());
            }
            self.room -= 1;
            outcome = Subscription::decode(&row.value).and_then(|subscription| {
                let to = (self.writer, timestamp);
                respond(context, to, &subscription, &mut self.response)
            });
            ControlFlow::Continue(())
        })?;
        if rest.is_some() {
            self.may_have_bookmarks = true;
            context.resume_later();
        }
        if self.may_have_bookmarks {
            let bookmark = rest.map(|value| Stamped { value, timestamp });
            subscriptions.put(&bookmark_of(target), bookmark)?;
        }
        outcome
    }

    fn first_bookmark(&mut self) -> Result<Option<Bookmark>> {
        let range = KeyRange::new(Bound::Unbounded, Bound::Excluded(vec![BOOKMARK + 1]));
        let (mut subscriptions, mut first) = (self.subscriptions.borrow_mut(), None);
        subscriptions.scan(&range, Version::Current, |entry, row| {
            first = Some((entry[1..].to_vec(), row.clone()));
            ControlFlow::Break(())
        })?;
        Ok(first)
    }
}

impl<R: Data> Hooks for Publisher<R> {
    fn on_time(&mut self, context: &mut Context) -> Result<()> {
        self.room = BURST_ENTRIES;
        while self.may_have_bookmarks && self.room > 0 {
            match self.first_bookmark()? {
                Some((target, bookmark)) => {
                    self.publish(context, &target, bookmark.timestamp, Some(bookmark.value))?;
                }
                None => self.may_have_bookmarks = false,
            }
        }
        if self.may_have_bookmarks {
            context.resume_later();
        }
        Ok(())
    }
}

/// Encodes a row once, for any number of subscribers.
fn encode_response<R: Data>(row: Option<&Stamped<R>>, response: &mut Vec<u8>) -> Result<()> {
    response.clear();
    Numbered::write(0, row.map(|row| &row.value), response)
        .map_err(|cause| Error::encode("a row for a foreign-key join", cause))
}

fn respond(
    context: &mut Context,
    (writer, timestamp): (usize, i64),
    subscription: &Subscription<'_>,
    response: &mut [u8],
) -> Result<()> {
    renumber(response, subscription.number);
    let (partition, key) = (subscription.partition, subscription.key);
    context.writers[writer].write_raw(partition, timestamp, key, Some(response))
}
