//! From a trace's nodes to calls of the DSL.

use std::collections::{BTreeMap, BTreeSet};

use millbeck::{
    Builder, Data, GlobalTable, JoinWindows, StoreRef, Stream, Suppress, Table, TestDriver,
    Topology, Windowed,
};

use super::functions::{fan, rendered, shown};
use super::topic;
use super::trace::{Node, Op, Row, Suppression, Text, WindowedKey};
use crate::suite::Result;

pub(super) type Events = Stream<Text, Text>;
pub(super) type Rows = Table<Text, String>;

type ReadStore = Box<dyn Fn(&TestDriver) -> millbeck::Result<Vec<Row>>>;

/// What a node gives to those below it.
pub(super) enum Flow {
    Stream(Events),
    Table(Rows),
    Windowed(Table<Windowed<Text>, String>),
    Global(GlobalTable<Text, String>),
    Nothing,
}

/// The keys that tables can have.
pub(super) trait Key: Clone + 'static {
    fn text(&self) -> String;

    fn flow(table: Table<Self, String>) -> Flow;
}

impl Key for Text {
    fn text(&self) -> String {
        shown(self).to_owned()
    }

    fn flow(table: Rows) -> Flow {
        Flow::Table(table)
    }
}

impl Key for Windowed<Text> {
    fn text(&self) -> String {
        rendered(self)
    }

    fn flow(table: Table<Self, String>) -> Flow {
        Flow::Windowed(table)
    }
}

/// What has been built of a trace's topology.
#[derive(Default)]
pub(super) struct Case {
    flows: BTreeMap<String, Flow>,
    pub(super) sinks: BTreeSet<String>,
    pub(super) stores: BTreeMap<String, ReadStore>,
}

impl Case {
    pub(super) fn build(nodes: &[Node]) -> Result<(Topology, Self)> {
        let (builder, mut case) = (Builder::new(), Self::default());
        for node in nodes {
            let flow = case
                .add(&builder, node)
                .map_err(|cause| format!("node `{}`: {cause}", node.id))?;
            case.flows.insert(node.id.clone(), flow);
        }
        Ok((builder.build()?, case))
    }

    fn add(&mut self, builder: &Builder, node: &Node) -> Result<Flow> {
        Ok(match node.op {
            Op::Stream { topic: ref name } => Flow::Stream(builder.stream(topic(name))),
            Op::Table { topic: ref name } => self.keep(node, builder.table(topic(name))),
            Op::ToTable => self.keep(node, self.stream(node, 0)?.to_table()),
            Op::ToStream { windowed_key } => Flow::Stream(self.updates(node, windowed_key)?),
            Op::TableFilter { predicate } => {
                let test = move |key: &Text, value: &String| predicate.test(key, Some(value));
                self.keep(node, self.table(node, 0)?.filter(test))
            }
            Op::TableFilterNot { predicate } => {
                let test = move |key: &Text, value: &String| predicate.test(key, Some(value));
                self.keep(node, self.table(node, 0)?.filter_not(test))
            }
            Op::TableMapValues { mapper } => {
                let map = move |key: &Text, value| mapper.map(key, Some(value));
                self.keep(node, self.table(node, 0)?.filter_map_values(map))
            }
            Op::StreamJoin {
                r#type,
                before,
                after,
                grace,
            } => {
                let windows = JoinWindows::new(before.0, grace.0).after(after.0);
                self.join_streams(node, r#type, windows)?
            }
            Op::StreamTableJoin { r#type, grace } => {
                self.join_stream_to_table(node, r#type, grace)?
            }
            Op::TableJoin { r#type } => self.join_tables(node, r#type)?,
            Op::ForeignKeyJoin { r#type, selector } => {
                self.join_by_foreign_key(node, r#type, selector)?
            }
            Op::GlobalTable { topic: ref name } => {
                let table = builder.global_table(topic(name));
                self.check_at_end(node, table.queryable(), String::clone);
                Flow::Global(table)
            }
            Op::GlobalJoin { r#type, selector } => self.join_globally(node, r#type, selector)?,
            Op::Process {
                stream_time_interval,
                wall_clock_interval,
            } => self.process(builder, node, (stream_time_interval, wall_clock_interval))?,
            Op::Suppress(suppression) => self.suppress(node, suppression)?,
            Op::Aggregate(ref aggregation) => self.aggregate(node, aggregation)?,
            Op::TableAggregate { function, group_by } => {
                self.aggregate_table(node, function, group_by)?
            }
            Op::Cogroup { window, retention } => self.cogroup(node, window, retention)?,
            _ => self.add_stateless(node, &self.stream(node, 0)?)?,
        })
    }

    fn add_stateless(&mut self, node: &Node, input: &Events) -> Result<Flow> {
        Ok(Flow::Stream(match node.op {
            Op::Filter { predicate } => {
                input.filter(move |key, value| predicate.test(key, value.as_deref()))
            }
            Op::FilterNot { predicate } => {
                input.filter_not(move |key, value| predicate.test(key, value.as_deref()))
            }
            Op::MapValues { mapper } => input.map_values(move |key, value| mapper.map(key, value)),
            Op::SelectKey { selector } => {
                input.select_key(move |key, value| selector.select(key, value.as_deref()))
            }
            Op::Map { selector, mapper } => input.map(move |key, value| {
                (
                    selector.select(&key, value.as_deref()),
                    mapper.map(&key, value),
                )
            }),
            Op::FlatMap => input.flat_map(|key, value| fan(&key, &value)),
            Op::FlatMapValues => input
                .flat_map_values(|key, value| fan(key, &value).into_iter().map(|(_, value)| value)),
            Op::Merge => input.merge(&self.stream(node, 1)?),
            Op::Repartition => input.repartition(None).named(&node.id),
            Op::Branch { ref predicates } => {
                let mut split = input.split();
                let mut branches: Vec<_> = predicates
                    .iter()
                    .map(|&predicate| {
                        split.branch(move |key, value| predicate.test(key, value.as_deref()))
                    })
                    .collect();
                branches.push(split.default_branch());
                for (index, branch) in branches.into_iter().enumerate() {
                    self.flows
                        .insert(format!("{}.{index}", node.id), Flow::Stream(branch));
                }
                return Ok(Flow::Nothing);
            }
            Op::To { topic: ref name } => {
                input.to(topic(name));
                self.sinks.insert(name.clone());
                return Ok(Flow::Nothing);
            }
            _ => unreachable!("the other operators are not stateless"),
        }))
    }

    fn updates(&self, node: &Node, form: Option<WindowedKey>) -> Result<Events> {
        let (Flow::Windowed(table), Some(form)) = (self.input(node, 0)?, form) else {
            return Ok(self.table(node, 0)?.to_stream());
        };
        Ok(table.to_stream().select_key(move |key, _| match form {
            WindowedKey::Render => Some(rendered(key)),
            WindowedKey::Strip => key.key.clone(),
        }))
    }

    fn suppress(&mut self, node: &Node, suppression: Suppression) -> Result<Flow> {
        fn limited<K>(limit: std::time::Duration, max_records: Option<u64>) -> Suppress<K> {
            let suppress = Suppress::until_time_limit(limit);
            match max_records {
                Some(records) => suppress.max_records(records).emit_early_when_full(),
                None => suppress,
            }
        }
        Ok(match (self.input(node, 0)?, suppression) {
            (Flow::Windowed(table), Suppression::WindowCloses) => {
                self.keep(node, table.suppress(Suppress::until_window_closes()))
            }
            (_, Suppression::WindowCloses) => {
                return Err("its input is not a windowed table".into());
            }
            (Flow::Windowed(table), Suppression::TimeLimit { limit, max_records }) => {
                self.keep(node, table.suppress(limited(limit.0, max_records)))
            }
            (_, Suppression::TimeLimit { limit, max_records }) => self.keep(
                node,
                self.table(node, 0)?.suppress(limited(limit.0, max_records)),
            ),
        })
    }

    /// Names a table after its node, and stores it if the trace does.
    pub(super) fn keep<K: Key>(&mut self, node: &Node, table: Table<K, String>) -> Flow {
        K::flow(self.keep_as(node, table, String::clone))
    }

    /// As [`keep`](Self::keep), for a table of other values. Those below it see them as text.
    pub(super) fn keep_shown<K: Key, V: Data>(
        &mut self,
        node: &Node,
        table: Table<K, V>,
        show: fn(&V) -> String,
    ) -> Flow {
        K::flow(
            self.keep_as(node, table, show)
                .map_values(move |_, value| show(&value)),
        )
    }

    fn keep_as<K: Key, V: Data>(
        &mut self,
        node: &Node,
        table: Table<K, V>,
        show: fn(&V) -> String,
    ) -> Table<K, V> {
        let table = table.named(&node.id);
        let table = match (&node.store, node.history) {
            (None, _) => return table,
            (Some(_), None) => table.stored(),
            (Some(_), Some(history)) => table.versioned(history.0),
        };
        // In Kafka Streams, the store behind final results shows the open windows too.
        self.check_at_end(node, table.queryable().with_open_windows(), show);
        table
    }

    /// Notes how to read a node's store, to compare it with the trace's.
    pub(super) fn check_at_end<K: Key, V: Data>(
        &mut self,
        node: &Node,
        store: StoreRef<K, V>,
        show: fn(&V) -> String,
    ) {
        let row = move |row: millbeck::Record<K, V>| Row {
            key: row.key.text(),
            value: show(&row.value),
            timestamp: Some(row.timestamp),
        };
        let read = move |driver: &TestDriver| {
            driver
                .store(&store)
                .scan()
                .map(|found| found.map(row))
                .collect()
        };
        self.stores.extend(
            node.store
                .clone()
                .map(|name| (name, Box::new(read) as ReadStore)),
        );
    }

    pub(super) fn input(&self, node: &Node, index: usize) -> Result<&Flow> {
        let flow = node.inputs.get(index).and_then(|id| self.flows.get(id));
        flow.ok_or_else(|| format!("input {index} is not an earlier node").into())
    }

    pub(super) fn stream(&self, node: &Node, index: usize) -> Result<Events> {
        match self.input(node, index)? {
            Flow::Stream(stream) => Ok(stream.clone()),
            _ => Err(format!("input {index} is not a stream").into()),
        }
    }

    pub(super) fn table(&self, node: &Node, index: usize) -> Result<Rows> {
        match self.input(node, index)? {
            Flow::Table(table) => Ok(table.clone()),
            _ => Err(format!("input {index} is not a table without windows").into()),
        }
    }
}
