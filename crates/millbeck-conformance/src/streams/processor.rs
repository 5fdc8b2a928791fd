//! The one processor that traces use. It collects each key's values, and reports them on a schedule.

use millbeck::{
    BoxError, Builder, KeyValueStore, Processor, ProcessorContext, Record, Schedule, StoreOptions,
};

use super::functions::append;
use super::topology::{Case, Flow};
use super::trace::{Millis, Node, Text};
use crate::suite::Result;

const REPORT: &str = "report";
const DRAIN: &str = "drain";

type Context<'a> = ProcessorContext<'a, Text, Text>;

struct Collector {
    store: KeyValueStore<Text, String>,
    schedules: [(&'static str, Option<Schedule>); 2],
}

impl Processor<Text, Text> for Collector {
    type Key = Text;
    type Value = Text;

    fn init(&mut self, context: &mut Context) -> std::result::Result<(), BoxError> {
        for (name, schedule) in self.schedules {
            if let Some(schedule) = schedule {
                context.schedule(name, schedule)?;
            }
        }
        Ok(())
    }

    fn process(
        &mut self,
        mut record: Record<Text, Text>,
        context: &mut Context,
    ) -> std::result::Result<(), BoxError> {
        record.value = match (&record.key, record.value) {
            (None, value) => value,
            (key, None) => self.store.delete(key)?,
            (key, Some(value)) => self.store.update(key, |stored| {
                match stored {
                    Some(stored) => append(stored, "+", &value),
                    None => *stored = Some(value),
                }
                stored.clone()
            })?,
        };
        context.forward(record);
        Ok(())
    }

    fn punctuate(
        &mut self,
        name: &str,
        time: i64,
        context: &mut Context,
    ) -> std::result::Result<(), BoxError> {
        for row in self.store.scan() {
            let Record { key, value, .. } = row?;
            let mut label = "S";
            if name == DRAIN {
                self.store.delete(&key)?;
                label = "W";
            }
            context.forward(Record::new(key, Some(format!("{label}:{value}")), time));
        }
        Ok(())
    }
}

impl Case {
    pub(super) fn process(
        &mut self,
        builder: &Builder,
        node: &Node,
        (stream_time, wall_clock): (Option<Millis>, Option<Millis>),
    ) -> Result<Flow> {
        let name = node.store.as_ref().ok_or("a processor needs a store")?;
        let store = builder.key_value_store(name, StoreOptions::default());
        self.check_at_end(node, store.queryable(), String::clone);
        let schedules = [
            (
                REPORT,
                stream_time.map(|every| Schedule::stream_time(every.0)),
            ),
            (DRAIN, wall_clock.map(|every| Schedule::wall_clock(every.0))),
        ];
        let make = move |store| Collector { store, schedules };
        Ok(Flow::Stream(self.stream(node, 0)?.process(&store, make)))
    }
}
