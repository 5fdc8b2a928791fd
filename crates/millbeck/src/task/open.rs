//! Putting a task together, at the positions that its group last committed.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use millbeck_log::{Position, TaskId, TopicPartition};

use super::callers::Callers;
use super::idle::Idle;
use super::inputs::{Input, Inputs};
use super::key_check::KeyCheck;
use super::lost_input::LostInput;
use super::open_stores::OpeningStores;
use super::patience::Patience;
use super::preload::Preload;
use super::processors::Processors;
use super::standby::Followers;
use super::{Signal, Skips, Standby, Task, metadata};
use crate::failure::InputSource;
use crate::operators::{Context, SourceOperator};
use crate::output::TopicWriter;
use crate::runtime::{Deployment, Environment, Survey};
use crate::time::{Announcer, Holdback, Reached, millis};
use crate::topology::{NodeId, Parts, Role, Wiring};
use crate::{Error, Result};

pub(super) type Positions = BTreeMap<TopicPartition, Position>;

impl Task {
    pub(crate) fn open(
        environment: &Arc<Environment>,
        deployment: &Deployment,
        id: TaskId,
        survey: &Survey,
        standby: Option<Standby>,
    ) -> Result<Self> {
        let (mut parts, followers) = match standby {
            Some(standby) => standby.promote(),
            None => (
                Wiring::build(deployment, &environment.disk, id)?,
                Followers::new(),
            ),
        };
        let mut holdback = Holdback::new(millis(deployment.settings.idle_writer_delay));
        parts.context.environment = Some(environment.clone());
        let mut stores =
            OpeningStores::before_inputs(environment, deployment, &mut parts, followers, survey)?;
        check_cells(id, &parts)?;
        let global_start = stores.global_start.take();
        let start = (global_start.as_ref().unwrap_or(&survey.positions), survey);
        let inputs = open_inputs(
            environment,
            deployment,
            id,
            &mut parts,
            &mut holdback,
            start,
        )?;
        let stores = stores.finish(environment, deployment, &mut parts, &inputs, survey)?;
        let typed_stores = parts.stores.into_iter();
        let typed_stores = typed_stores.map(|(place, store)| (place, store.typed));

        let announcers = open_announcers(deployment, id, &parts.context, survey);

        let mut context = parts.context;
        context.greatest_timestamp = inputs.time();
        context.time_limit = holdback.time_limit();
        // The last run may have stopped in the middle of a burst.
        context.unfinished = true;
        let signal = Arc::new(Signal::raised());
        let waker: Waker = signal.clone().into();
        let global = deployment.topology.0.global_of(id.subtopology as usize);
        if let Some(node) = global {
            deployment.globals.set_owner(node, &waker);
        }
        let task = Self {
            id,
            is_global: global.is_some(),
            awaited_globals: global.is_none().then(|| deployment.globals.clone()),
            processors: Processors::new(parts.processors),
            callers: Callers(parts.callers),
            sealed_cells: context.cells.clone(),
            context,
            inputs,
            idle: Idle::new(
                deployment.settings.time.idle_timeout,
                &deployment.topology.0,
                &parts.clocks,
                &parts.hooks,
            ),
            hooks: parts.hooks,
            stores,
            typed_stores: typed_stores.collect(),
            holdback,
            announcers,
            waker,
            signal,
            share: environment.budget.share(),
            evictable_bytes: 0,
            has_changes: false,
            lag_errand: Default::default(),
            checkpointed_ms: environment.clock.now_ms(),
            unsaved_since_ms: None,
            environment: environment.clone(),
            monitor: deployment.monitor.clone(),
        };
        task.report_time();
        Ok(task)
    }
}

fn check_cells(task: TaskId, parts: &Parts) -> Result<()> {
    let (count, limit) = (parts.context.cells.entries.len(), metadata::MAX_CELLS);
    if count <= limit {
        return Ok(());
    }
    Err(Error::Setup(format!(
        "the operators of sub-topology {} keep {count} clocks and counters, and a task can commit \
         {limit}; split it with `repartition`",
        task.subtopology
    )))
}

fn open_announcers(
    deployment: &Deployment,
    task: TaskId,
    context: &Context,
    survey: &Survey,
) -> Vec<Announcer> {
    let open = |writer: &TopicWriter| {
        let place = deployment.place_among_writers(&writer.name, task)?;
        let topic = (writer.name.clone(), writer.partitions());
        let application = &deployment.settings.application_id;
        Some(Announcer::open(survey, topic, application, place))
    };
    context.writers.iter().filter_map(open).collect()
}

/// Gives each partition that the task reads a source operator of its own.
fn share_sources(
    task: TaskId,
    parts: &mut Parts,
    survey: &Survey,
) -> Vec<(NodeId, TopicPartition, Box<dyn SourceOperator>)> {
    let mut sources = Vec::new();
    for (node, source) in std::mem::take(&mut parts.sources) {
        let own = survey.inputs[&task]
            .iter()
            .filter(|(reader, _)| *reader == node);
        let partitions: Vec<_> = own.map(|(_, partition)| partition.clone()).collect();
        let shared = source.share(partitions.len()).into_iter().zip(partitions);
        sources.extend(shared.map(|(source, partition)| (node, partition, source)));
    }
    sources
}

fn open_inputs(
    environment: &Environment,
    deployment: &Deployment,
    task: TaskId,
    parts: &mut Parts,
    holdback: &mut Holdback,
    (positions, survey): (&Positions, &Survey),
) -> Result<Inputs> {
    let nodes = &deployment.topology.0.nodes;
    let is_table =
        |node: usize| matches!(&nodes[node].role, Role::Source(source) if source.is_table);
    let is_global = deployment
        .topology
        .0
        .global_of(task.subtopology as usize)
        .is_some();
    // A global store is outside time, so none of its partitions waits for another.
    let max_task_idle = deployment.settings.max_task_idle.filter(|_| !is_global);
    let mut sources = share_sources(task, parts, survey);
    sources.sort_by_key(|(node, partition, _)| (!is_table(*node), partition.clone()));

    // Today's copy of a table must not take a replay's time to today.
    let is_preloaded = |node| !is_global && deployment.topology.0.is_preloaded(node);
    let all_preloaded = sources.iter().all(|(node, ..)| is_preloaded(*node));
    let mut inputs = Vec::new();
    for (node, partition, source) in sources {
        parts.context.inputs.push(partition.clone());
        let committed = positions.get(&partition);
        let position = committed.unwrap_or_else(|| &survey.first_positions[&partition]);
        let mut position = position.clone();
        let end = survey.offsets(&partition).end;
        deployment.monitor.set_lag(&partition, position.offset, end);
        let skips = Skips::take_from(&mut position);
        let lost = LostInput::new(&environment.log, deployment);
        let (time, cells) = metadata::decode(&position.metadata)?;
        parts.context.cells.restore(&cells);
        let writers = deployment.followed_writers(node);
        if !writers.is_empty() {
            holdback.follow(
                &*environment.log,
                survey,
                inputs.len(),
                &partition,
                &writers,
            )?;
        }
        inputs.push(Input {
            index: inputs.len(),
            operator: deployment.topology.0.operator_name(node),
            place: Rc::new(InputSource {
                partition: partition.clone(),
                is_internal: matches!(nodes[node].role, Role::ShuffleIn),
                is_in_parts: deployment.topology.0.shuffles_parts(node),
                policies: deployment.policies_of(node),
                lettered_before: metadata::lettered_before(&position),
            }),
            cursor: lost.open(partition, position.offset)?,
            lost,
            skips,
            is_new: committed.is_none(),
            source,
            is_table: is_table(node),
            is_marked: !writers.is_empty(),
            time,
            staged: None,
            announced: 0,
            retry_at_ms: None,
            sealed_position: position.offset,
            committed_position: position.offset,
            patience: Patience::new(max_task_idle),
            preload: Preload::new(is_preloaded(node)),
            moves_time: all_preloaded || !is_preloaded(node),
            key_check: KeyCheck::new(deployment, node),
        });
    }
    Ok(Inputs(inputs))
}
