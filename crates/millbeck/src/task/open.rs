//! Putting a task together, at the positions that its group last committed.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use millbeck_log::{Position, TaskId, TopicPartition};

use super::inputs::{Input, Inputs};
use super::key_check::KeyCheck;
use super::logged_store::LoggedStore;
use super::patience::Patience;
use super::{Signal, Task, metadata};
use crate::Result;
use crate::cursor::Cursor;
use crate::metrics::StoreMeter;
use crate::runtime::{Deployment, Environment};
use crate::time::{Announcer, Holdback, millis};
use crate::topology::{Parts, Role, Wiring};

type Positions = BTreeMap<TopicPartition, Position>;

impl Task {
    pub(crate) fn open(
        environment: &Arc<Environment>,
        deployment: &Deployment,
        id: TaskId,
        positions: &Positions,
    ) -> Result<Self> {
        let log = &*environment.log;
        let mut parts = Wiring::build(deployment, &environment.disk, id)?;
        let mut holdback = Holdback::new(millis(deployment.settings.idle_writer_delay));
        let inputs = open_inputs(
            environment,
            deployment,
            &mut parts,
            &mut holdback,
            positions,
        )?;

        let (mut stores, mut typed_stores) = (Vec::new(), BTreeMap::new());
        for (place, store) in parts.stores {
            let changelog =
                TopicPartition::new(deployment.changelogs[&place].name.clone(), id.partition);
            let held = positions
                .get(&changelog)
                .map_or(0, |position| position.offset);
            let meter = StoreMeter::new(
                &deployment.monitor,
                deployment.topology.0.store_name(place),
                id.partition,
            );
            stores.push(LoggedStore::open(
                log,
                store.durable,
                changelog,
                held,
                meter,
            )?);
            typed_stores.insert(place, store.typed);
        }

        let mut announcers = Vec::new();
        for writer in &parts.context.writers {
            if let Some(place) = deployment.place_among_writers(&writer.name, id) {
                let topic = (writer.name.clone(), writer.partitions());
                announcers.push(Announcer::open(
                    log,
                    topic,
                    &deployment.settings.application_id,
                    place,
                )?);
            }
        }

        let mut context = parts.context;
        context.environment = Some(environment.clone());
        context.time_limit = holdback.time_limit();
        // The last run may have stopped in the middle of a burst.
        context.unfinished = true;
        let signal = Arc::new(Signal::raised());
        Ok(Self {
            id,
            sealed_cells: context.cells.clone(),
            context,
            inputs,
            hooks: parts.hooks,
            stores,
            typed_stores,
            holdback,
            announcers,
            waker: signal.clone().into(),
            signal,
            share: environment.budget.share(),
            store_bytes: 0,
            has_changes: false,
            checkpointed_ms: environment.clock.now_ms(),
            environment: environment.clone(),
            monitor: deployment.monitor.clone(),
        })
    }
}

fn open_inputs(
    environment: &Environment,
    deployment: &Deployment,
    parts: &mut Parts,
    holdback: &mut Holdback,
    positions: &Positions,
) -> Result<Inputs> {
    let nodes = &deployment.topology.0.nodes;
    let is_table =
        |node: usize| matches!(&nodes[node].role, Role::Source(source) if source.is_table);
    let mut sources = Vec::new();
    for (node, source) in std::mem::take(&mut parts.sources) {
        let topics = deployment.topics_of(node);
        let shared = topics.iter().zip(source.share(topics.len()));
        sources.extend(shared.map(|(topic, source)| (node, topic, source)));
    }
    // A task may have a higher number than one of its topics has partitions.
    sources.retain(|(_, topic, _)| parts.context.partition < topic.partitions);
    sources.sort_by_key(|&(node, topic, _)| (!is_table(node), &topic.name));

    let mut inputs = Vec::new();
    for (node, topic, source) in sources {
        let partition = TopicPartition::new(topic.name.clone(), parts.context.partition);
        let position = positions.get(&partition).cloned().unwrap_or_default();
        let (time, cells) = metadata::decode(&position.metadata)?;
        parts.context.cells.restore(&cells);
        let writers = deployment.followed_writers(node);
        if !writers.is_empty() {
            holdback.follow(&*environment.log, inputs.len(), &partition, &writers)?;
        }
        inputs.push(Input {
            operator: deployment.topology.0.operator_name(node),
            on_failure: Rc::new((partition.clone(), deployment.policies_of(node))),
            cursor: Cursor::open(&*environment.log, partition, position.offset)?,
            source,
            is_table: is_table(node),
            is_internal: matches!(nodes[node].role, Role::ShuffleIn),
            is_marked: !writers.is_empty(),
            time,
            staged: None,
            sealed_position: position.offset,
            patience: Patience::new(deployment.settings.max_task_idle),
            key_check: KeyCheck::new(deployment, node),
        });
    }
    Ok(Inputs(inputs))
}
