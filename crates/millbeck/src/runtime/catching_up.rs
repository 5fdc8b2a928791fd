//! Waiting for the input that there is, while more keeps coming.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millbeck_log::{Log, TopicPartition};

use super::running::{SETTLE_POLL, has_committed};
use super::{Ends, Instance, Runtime};
use crate::Result;
use crate::failure::Policies;

/// Others may also write to an application's sink, where their records cannot be told from its own.
const LONGEST_SETTLING: Duration = Duration::from_secs(10);

/// One sub-topology of a running application.
struct Stage {
    instance: Arc<Instance>,
    inputs: Vec<TopicPartition>,
    outputs: Vec<Arc<str>>,
    /// It keeps a global store, and so commits no positions to wait for.
    is_global: bool,
}

impl Instance {
    fn stages(self: Arc<Self>) -> Vec<Stage> {
        let (deployment, tasks) = (&self.deployment, self.deployment.tasks());
        let graph = &deployment.topology.0;
        let stage = |index: usize| {
            let tasks = tasks.iter().filter(|it| it.subtopology as usize == index);
            let inputs = tasks.flat_map(|&task| deployment.inputs_of(task));
            let nodes = graph.subtopologies[index].iter();
            let writers = nodes.filter(|&&node| !graph.nodes[node].reads_topic());
            let outputs = writers.filter_map(|node| Some(&deployment.topics.get(node)?.name));
            let policies = graph.policies(&deployment.settings);
            let side_topics = policies.flat_map(Policies::dead_letter_topics);
            Stage {
                instance: self.clone(),
                inputs: inputs.map(|(_, input)| input).collect(),
                outputs: outputs.chain(side_topics).cloned().collect(),
                is_global: graph.global_of(index).is_some(),
            }
        };
        (0..graph.subtopologies.len()).map(stage).collect()
    }
}

fn outputs_of(stages: &[Stage]) -> BTreeSet<Arc<str>> {
    let outputs = stages.iter().flat_map(|stage| &stage.outputs);
    outputs.cloned().collect()
}

fn ends_of<'a>(log: &dyn Log, inputs: impl Iterator<Item = &'a TopicPartition>) -> Result<Ends> {
    let end = |input: &TopicPartition| Ok((input.clone(), log.offsets(input)?.end));
    inputs.map(end).collect()
}

impl Runtime {
    /// As [`settle`](Self::settle), unless other producers are found to be writing. Then it is enough that
    /// what they have written so far has been committed by every application in its way.
    #[doc(hidden)]
    pub fn catch_up(&self) -> Result<()> {
        let (log, running) = (&**self.log(), self.0.running().clone());
        let stages: Vec<_> = running.into_iter().flat_map(Instance::stages).collect();
        let written = outputs_of(&stages);
        let inputs = stages.iter().flat_map(|stage| &stage.inputs);
        let outside = ends_of(log, inputs.filter(|it| !written.contains(&it.topic)))?;
        let has_grown = || ends_of(log, outside.keys()).map(|ends| ends != outside);
        let settle = || {
            let began = Instant::now();
            self.settle_unless(|| Ok(began.elapsed() > LONGEST_SETTLING || has_grown()?))
        };
        if !settle()? {
            self.wait_for_each(stages)?;
            // It may only have been a long backlog.
            if !has_grown()? {
                settle()?;
            }
        }
        Ok(())
    }

    /// Those upstream go first.
    fn wait_for_each(&self, mut stages: Vec<Stage>) -> Result<()> {
        stages.retain(|stage| !stage.is_global);
        while !stages.is_empty() {
            let awaited = outputs_of(&stages);
            let is_fed = |stage: &Stage| stage.inputs.iter().any(|it| awaited.contains(&it.topic));
            // Around a cycle, none comes first.
            let first = stages.iter().position(|stage| !is_fed(stage));
            let stage = stages.swap_remove(first.unwrap_or(0));
            let outcome = self.wait_for(&stage);
            // One that has been closed meanwhile may have taken its topics with it.
            if self.is_running(&stage.instance) {
                outcome?;
            }
        }
        Ok(())
    }

    /// Waits until a stage has committed all that its inputs have now.
    fn wait_for(
        &self,
        Stage {
            instance, inputs, ..
        }: &Stage,
    ) -> Result<()> {
        let log = &**self.log();
        let mut ends = Vec::new();
        for input in inputs {
            ends.push((input, log.offsets(input)?));
        }
        while self.is_running(instance) && !instance.lifecycle.is_paused() {
            instance.check()?;
            let positions = log.positions(instance.id())?;
            if (ends.iter()).all(|(input, kept)| has_committed(positions.get(input), kept)) {
                break;
            }
            std::thread::sleep(SETTLE_POLL);
        }
        Ok(())
    }

    fn is_running(&self, instance: &Arc<Instance>) -> bool {
        (self.0.running().iter()).any(|other| Arc::ptr_eq(other, instance))
    }
}
