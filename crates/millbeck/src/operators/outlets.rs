//! The little of the outside world that a task's [`Context`] reaches on its operators' behalf.

use super::Context;
use crate::output::TopicWriter;
use crate::runtime::Environment;
use crate::{Error, Result};

impl Context {
    fn environment(&self) -> &Environment {
        self.environment
            .as_ref()
            .expect("a task lends it when it opens")
    }

    pub(crate) fn wall_clock_ms(&self) -> i64 {
        self.environment().clock.now_ms()
    }

    /// The place in [`Context::writers`] of a topic that was not known when the task was wired.
    pub(crate) fn writer_for(&mut self, topic: &str) -> Result<usize> {
        if let Some(index) = self
            .writers
            .iter()
            .position(|writer| *writer.name == *topic)
        {
            return Ok(index);
        }
        let found = self.environment().log.topic(topic)?;
        let found = found
            .ok_or_else(|| Error::Undeliverable(format!("the topic `{topic}` does not exist")))?;
        self.writers
            .push(TopicWriter::new(topic.into(), found.partitions));
        Ok(self.writers.len() - 1)
    }
}
