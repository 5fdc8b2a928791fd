//! Pairing each of a task's stores with what it is rebuilt from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use millbeck_log::TopicPartition;

use super::global_store::GlobalStore;
use super::inputs::Inputs;
use super::kept::{Kept, KeptStore};
use super::logged_store::LoggedStore;
use super::open::Positions;
use super::standby::Followers;
use super::unlogged_store::{SourceStore, UnloggedStore};
use crate::operators::CellId;
use crate::runtime::{Deployment, Environment, Survey};
use crate::stores::Backing;
use crate::topology::{NodeId, Parts};
use crate::{Error, Result};

/// A task's stores while it is being opened. Some need its inputs and cells, and the other way round.
#[derive(Default)]
pub(super) struct OpeningStores {
    open: Vec<Box<dyn KeptStore>>,
    unlogged: Vec<(NodeId, Kept, CellId)>,
    from_source: Vec<(NodeId, Kept)>,
    /// Where the task begins, if it keeps a global store.
    pub(super) global_start: Option<Positions>,
}

impl OpeningStores {
    pub(super) fn before_inputs(
        environment: &Arc<Environment>,
        deployment: &Deployment,
        parts: &mut Parts,
        mut followers: Followers,
        survey: &Survey,
    ) -> Result<Self> {
        let (graph, partition) = (&deployment.topology.0, parts.context.partition);
        let mut stores = Self::default();
        for (&(node, index), store) in &parts.stores {
            let kept = Kept::new(deployment, (node, index), partition, store);
            match graph.nodes[node].store_settings.backing {
                Backing::Changelog => {
                    let topic = &deployment.changelogs[&(node, index)];
                    let changelog = TopicPartition::new(topic.name.clone(), partition);
                    let held = survey.positions.get(&changelog).map_or(0, |it| it.offset);
                    let mut store = match followers.remove(&(node, index)) {
                        Some(follower) => follower,
                        None => {
                            LoggedStore::open(environment, kept, (topic, partition), survey, held)?
                        }
                    };
                    store.activate(survey, held, deployment.settings.guarantee)?;
                    stores.open.push(Box::new(store));
                }
                Backing::Nothing => {
                    let name = graph.store_name((node, index));
                    let commits = parts.context.cells.add(&format!("{name}/commits"));
                    stores.unlogged.push((node, kept, commits));
                }
                Backing::Source => stores.from_source.push((node, kept)),
                Backing::Global => {
                    let store = GlobalStore::open(environment, deployment, (node, kept), survey)?;
                    stores.global_start = Some(store.start());
                    stores.open.push(Box::new(store));
                }
            }
        }
        Ok(stores)
    }

    pub(super) fn finish(
        mut self,
        environment: &Environment,
        deployment: &Deployment,
        parts: &mut Parts,
        inputs: &Inputs,
        survey: &Survey,
    ) -> Result<Vec<Box<dyn KeptStore>>> {
        // The stores of one node refer to one another's rows, so they are kept or lost together.
        let stale = self.unlogged.iter();
        let stale: BTreeSet<NodeId> = stale
            .filter(|(_, kept, commits)| UnloggedStore::is_stale(kept, &parts.context, *commits))
            .map(|(node, ..)| *node)
            .collect();
        for (node, kept, commits) in self.unlogged {
            let store = UnloggedStore::open(kept, &parts.context, commits, stale.contains(&node))?;
            self.open.push(Box::new(store));
        }

        let mut replays: BTreeMap<_, _> = std::mem::take(&mut parts.replays);
        for (node, kept) in self.from_source {
            let graph = &deployment.topology.0;
            let [topic] = deployment.topics_of(graph.nodes[node].parents[0]) else {
                return Err(Error::Setup(format!(
                    "the read-only store `{}` must be read from a single topic",
                    graph.names[node]
                )));
            };
            let mut read = inputs.0.iter().map(|input| &input.cursor.partition.topic);
            // A task may have a higher number than the topic has partitions, and then has no rows.
            if let Some((input, replay)) = read
                .position(|name| *name == topic.name)
                .zip(replays.remove(&node))
            {
                let store =
                    SourceStore::open(&*environment.log, survey, kept, (inputs, input), replay)?;
                self.open.push(Box::new(store));
            }
        }
        Ok(self.open)
    }
}
