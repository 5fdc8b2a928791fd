//! A commit's way through the simulated log.
//!
//! On a cluster its records are appended, then it is decided, and then its markers, its trims and its
//! answer each arrive in their own time. Anything can happen in between. On the embedded log it lands
//! all at once, though not as soon as it is given, and its answer comes later still.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use millbeck_log::{
    Error, Offset, PendingCommit, Receipt, Result, TopicPartition, Transaction, Writer,
};

use super::world::{GROUP, Sabotage, World};
use crate::committer::lock;

/// A worker polls its commit at each step, so nobody has to be woken.
#[derive(Clone, Default)]
pub(super) struct Answer(Arc<Mutex<Option<Result<Receipt>>>>);

impl Answer {
    pub(super) fn ready(outcome: Result<Receipt>) -> Self {
        Self(Arc::new(Mutex::new(Some(outcome))))
    }
}

impl PendingCommit for Answer {
    fn poll(&mut self, _: &Waker) -> Poll<Result<Receipt>> {
        lock(&self.0).take().map_or(Poll::Pending, Poll::Ready)
    }
}

/// The commits of one writer, which take turns.
#[derive(Default)]
pub(super) struct Queue {
    /// The life that commits, and the writer by which the group knows its tenure. A producer has none.
    tenure: Option<(usize, Arc<dyn Writer>)>,
    /// It is idle without one.
    waiting: Mutex<Option<VecDeque<(Transaction, Answer)>>>,
}

impl Queue {
    pub(super) fn of_tenure(life: usize, writer: Arc<dyn Writer>) -> Self {
        Self {
            tenure: Some((life, writer)),
            waiting: Mutex::default(),
        }
    }
}

/// A transaction whose records are in the log, and cannot be read yet.
struct Open {
    number: u64,
    transaction: Transaction,
    receipt: Receipt,
}

impl World {
    pub(super) fn submit(&mut self, queue: &Arc<Queue>, transaction: Transaction) -> Answer {
        let (answer, mut waiting) = (Answer::default(), lock(&queue.waiting));
        if waiting.is_none() {
            let queue = queue.clone();
            self.later(move |world| world.begin_next(queue));
        }
        (waiting.get_or_insert_default()).push_back((transaction, answer.clone()));
        answer
    }

    /// For a caller that blocks.
    pub(super) fn commit_now(&mut self, transaction: Transaction) -> Receipt {
        let open = self.open(transaction);
        for name in open.receipt.ends.keys() {
            self.mark(name, open.number, true);
        }
        self.positions.extend(open.transaction.positions);
        open.receipt
    }

    fn begin_next(&mut self, queue: Arc<Queue>) {
        let next = {
            let mut waiting = lock(&queue.waiting);
            waiting.take_if(|waiting| waiting.is_empty());
            waiting.as_mut().and_then(VecDeque::pop_front)
        };
        let Some((transaction, mut answer)) = next else {
            return;
        };
        if !self.is_remote {
            let verdict = self.verdict(&queue);
            let open = self.open(if verdict.0 {
                transaction
            } else {
                Transaction::default()
            });
            return self.decide(queue, open, verdict, answer);
        }
        let open = self.open(transaction);
        match self.sabotage {
            Some(Sabotage::PositionsFirst) if self.check_tenure(&queue).is_ok() => {
                self.positions.extend(open.transaction.positions.clone());
            }
            Some(Sabotage::EarlyAcknowledgement) => {
                *lock(&std::mem::take(&mut answer).0) = Some(Ok(open.receipt.clone()));
            }
            _ => {}
        }
        self.later(move |world| {
            let verdict = world.verdict(&queue);
            world.decide(queue, open, verdict, answer);
        });
    }

    fn open(&mut self, transaction: Transaction) -> Open {
        let (number, mut receipt) = (self.next_number(), Receipt::default());
        for (name, batch) in &transaction.batches {
            let end = self.partition(name).append(number, batch);
            receipt.ends.insert(name.clone(), end);
        }
        let open = Open {
            number,
            transaction,
            receipt,
        };
        self.note("commit begun", format_args!("{open}"));
        open
    }

    fn check_tenure(&self, queue: &Queue) -> Result<()> {
        match &queue.tenure {
            Some((_, writer)) if self.sabotage != Some(Sabotage::NoFencing) => {
                writer.commit(Transaction::default()).wait().map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Whether a writer's next commit lands, and what the writer is told.
    fn verdict(&mut self, queue: &Queue) -> (bool, Result<()>) {
        let Some((life, _)) = queue.tenure else {
            return (true, Ok(()));
        };
        if let Err(cause) = self.check_tenure(queue) {
            self.note("commit fenced", format_args!("#{life}"));
            return (false, Err(cause));
        }
        let Some(lands) = self.lives[life].doubt.take() else {
            return (true, Ok(()));
        };
        let kind = match lands {
            true => "commit in doubt landed",
            false => "commit in doubt aborted",
        };
        self.note(kind, format_args!("#{life}"));
        self.groups.expire(GROUP, self.lives[life].process_id);
        let (group, reason) = (
            GROUP.to_owned(),
            "a commit's result is not known".to_owned(),
        );
        (lands, Err(Error::Lost { group, reason }))
    }

    fn decide(
        &mut self,
        queue: Arc<Queue>,
        open: Open,
        (lands, told): (bool, Result<()>),
        answer: Answer,
    ) {
        let (number, mut marked_by) = (open.number, self.tick);
        for name in open.receipt.ends.keys() {
            if self.is_remote {
                let name = name.clone();
                marked_by = marked_by.max(self.later(move |it| it.mark(&name, number, lands)));
            } else {
                self.mark(name, number, lands);
            }
        }
        if lands {
            let life = queue.tenure.as_ref().map(|(life, _)| life);
            self.note("commit landed", format_args!("{number} of {life:?}"));
            // Punctuations go on for as long as time passes.
            let endless = ["-schedules-changelog", "-beats-changelog"];
            let is_fruit =
                |name: &TopicPartition| !endless.iter().any(|it| name.topic.ends_with(it));
            self.fruitful_commits += u64::from(open.receipt.ends.keys().any(is_fruit));
            self.positions.extend(open.transaction.positions);
            for (name, offset) in open.transaction.trims {
                self.send_trim(name, offset);
            }
        }
        self.later(move |_| *lock(&answer.0) = Some(told.map(|()| open.receipt)));
        self.at(marked_by, move |world| world.begin_next(queue));
    }

    fn mark(&mut self, name: &TopicPartition, transaction: u64, lands: bool) {
        let has_marker = self.is_remote;
        self.partition(name).close(transaction, lands, has_marker);
        self.announce(name);
    }

    fn send_trim(&mut self, name: TopicPartition, offset: Offset) {
        let trim = move |world: &mut Self| {
            world.note("trim", format_args!("{name} to {offset}"));
            world.partition(&name).trim(offset);
            world.announce(&name);
        };
        if !self.is_remote {
            return trim(self);
        }
        if self.mishap(5) {
            self.later(trim.clone());
        }
        self.later(trim);
    }
}

impl fmt::Display for Open {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = |bytes: Option<&[u8]>| match bytes {
            Some(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
            None => "null".to_owned(),
        };
        write!(out, "{}", self.number)?;
        for (name, batch) in &self.transaction.batches {
            write!(out, "\n        {name} to {}:", self.receipt.ends[name])?;
            for record in batch.records().flatten() {
                let (key, value) = (hex(record.key), hex(record.value));
                write!(out, " {key}={value}@{}", record.timestamp)?;
            }
        }
        for (name, position) in &self.transaction.positions {
            let (offset, cells) = (position.offset, hex(Some(&position.metadata)));
            write!(out, "\n        position {offset} in {name}: {cells}")?;
        }
        Ok(())
    }
}
