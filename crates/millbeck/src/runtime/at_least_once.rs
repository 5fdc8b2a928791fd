//! Commits that are not atomic, and yet lose nothing.
//!
//! A crash may land any part of such a commit. If a changelog said that a window had been emitted, and
//! its result was not in the sink, replaying the input would not bring that result back. So results
//! land first, then the changelogs, and the log puts the positions last.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use millbeck_log::{Log, PendingCommit, Receipt, Result, Transaction, Writer};

use super::Deployment;
use crate::Guarantee;

impl Deployment {
    /// The writer through which its tasks commit.
    pub(crate) fn guarded_writer(&self, log: &dyn Log, writer: Arc<dyn Writer>) -> Arc<dyn Writer> {
        if self.settings.guarantee == Guarantee::ExactlyOnce || !log.is_remote() {
            return writer;
        }
        let changelogs = self.changelogs.values().map(|topic| topic.name.clone());
        Arc::new(ResultsFirst {
            writer,
            changelogs: changelogs.collect(),
        })
    }
}

struct ResultsFirst {
    writer: Arc<dyn Writer>,
    changelogs: BTreeSet<Arc<str>>,
}

impl Writer for ResultsFirst {
    fn commit(&self, mut rest: Transaction) -> Box<dyn PendingCommit> {
        let is_result = |topic: &str| !self.changelogs.contains(topic);
        if rest.batches.iter().all(|(to, _)| is_result(&to.topic)) {
            return self.writer.commit(rest);
        }
        let results = rest.batches.extract_if(.., |(to, _)| is_result(&to.topic));
        let results = Transaction {
            batches: results.collect(),
            ..Transaction::default()
        };
        if results.batches.is_empty() {
            return self.writer.commit(rest);
        }
        Box::new(InTwoSteps {
            pending: self.writer.commit(results),
            rest: Some((self.writer.clone(), rest)),
            receipt: Receipt::default(),
        })
    }
}

struct InTwoSteps {
    pending: Box<dyn PendingCommit>,
    rest: Option<(Arc<dyn Writer>, Transaction)>,
    receipt: Receipt,
}

impl PendingCommit for InTwoSteps {
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Receipt>> {
        loop {
            let landed = ready!(self.pending.poll(waker))?;
            self.receipt.ends.extend(landed.ends);
            match self.rest.take() {
                Some((writer, rest)) => self.pending = writer.commit(rest),
                None => return Poll::Ready(Ok(std::mem::take(&mut self.receipt))),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use millbeck_log::{MemoryLog, Position, TopicPartition, TopicSpec};

    use super::*;
    use crate::output::TopicWriter;

    #[test]
    fn nothing_else_lands_before_the_results() {
        let (log, mut transaction) = (MemoryLog::new(), Transaction::default());
        for topic in ["changelog", "sink"] {
            log.create_topic(topic, &TopicSpec::new(1)).unwrap();
            let mut writer = TopicWriter::new(topic.into(), 1);
            writer.write_raw(0, 0, b"key", None).unwrap();
            writer.drain_into(&mut transaction.batches);
        }
        let end = |topic| log.offsets(&TopicPartition::new(topic, 0)).unwrap().end;
        let landed = || {
            (
                end("sink"),
                end("changelog"),
                log.positions("app").unwrap().len(),
            )
        };
        transaction.positions = vec![(TopicPartition::new("sink", 0), Position::at(0))];
        let writer = ResultsFirst {
            writer: log.writer(Some("app")).unwrap().into(),
            changelogs: ["changelog".into()].into(),
        };
        let mut pending = writer.commit(transaction);
        assert_eq!(landed(), (1, 0, 0));
        assert_eq!(pending.wait().unwrap().ends.len(), 2);
        assert_eq!(landed(), (1, 1, 1));
    }
}
