//! The writing side: a task's marks for one topic.
//!
//! A mark names the offset up to which its writer has written, and that is known only once a commit
//! has landed. So a commit that carries records carries the mark of the commit before it.

use std::sync::Arc;

use millbeck_log::{Offset, Receipt, TopicPartition, Transaction};

use super::mark::{self, Mark};
use super::{Holding, Progress, marks_topic};
use crate::Result;
use crate::output::TopicWriter;
use crate::runtime::Survey;

pub(crate) struct Announcer {
    pub(crate) topic: Arc<str>,
    marks: TopicWriter,
    key: Vec<u8>,
    writers: u32,
    /// For each partition, an offset that is after all of this writer's records.
    written: Vec<Offset>,
    /// The frontier at the last seal.
    sealed_frontier: i64,
    /// What the last mark said, unless records have been written since.
    announced: Option<Progress>,
}

impl Announcer {
    /// `writer` is this task's number among the `writers` tasks of its application that write the topic.
    pub(crate) fn open(
        survey: &Survey,
        (topic, partitions): (Arc<str>, u32),
        application: &str,
        (writer, writers): (u32, u32),
    ) -> Self {
        let end = |partition| {
            survey
                .offsets(&TopicPartition::new(topic.clone(), partition))
                .end
        };
        Self {
            written: (0..partitions).map(end).collect(),
            marks: TopicWriter::new(marks_topic(&topic).into(), partitions),
            topic,
            key: mark::encode_key(application, writer),
            writers,
            sealed_frontier: i64::MIN,
            announced: None,
        }
    }

    pub(crate) fn has_news(&self, progress: &Progress) -> bool {
        self.announced.as_ref() != Some(progress)
    }

    /// Adds marks to a transaction, which may also have records for the topic.
    pub(crate) fn seal(
        &mut self,
        progress: &Progress,
        has_records: bool,
        transaction: &mut Transaction,
    ) -> Result<()> {
        let frontier = std::mem::replace(&mut self.sealed_frontier, progress.frontier);
        let progress = match has_records {
            true => Progress {
                frontier,
                disordered: progress.disordered,
                idle_until: None,
                holding: Holding::NOTHING,
            },
            false if self.has_news(progress) => progress.clone(),
            false => return Ok(()),
        };
        let mut mark = Mark {
            writers: self.writers,
            written: 0,
            progress,
        };
        for (partition, &written) in (0..).zip(&self.written) {
            mark.written = written;
            self.marks.write_raw(
                partition,
                mark.progress.frontier.max(0),
                &self.key,
                Some(&mark.encode()),
            )?;
        }
        self.marks.drain_into(&mut transaction.batches);
        self.announced = Some(mark.progress).filter(|_| !has_records);
        Ok(())
    }

    pub(crate) fn committed(&mut self, receipt: &Receipt) {
        let at = |partition| TopicPartition::new(self.topic.clone(), partition);
        for (partition, &end) in receipt.ends.range(at(0)..=at(u32::MAX)) {
            self.written[partition.partition as usize] = end;
        }
    }
}
