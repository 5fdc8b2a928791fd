//! How a topic is written.

use std::collections::HashMap;
use std::sync::Arc;

use super::Place;
use crate::operators::Context;
use crate::topology::{Node, Role};
use crate::{Data, DropReason, Record, RecordMetadata, Result, Topic};

pub(super) type Partitioner<K, V> = dyn Fn(&str, &Record<K, V>, u32) -> Partitions + Send + Sync;

/// Writes the name of a record's topic into a buffer.
type Router<K, V> = dyn Fn(&Record<K, V>, Option<RecordMetadata<'_>>, &mut String) + Send + Sync;

/// A topic to write, with options. A [`Topic`], or a plain name, is one with the defaults.
pub struct Sink<K, V> {
    delivery: Delivery<K, V>,
    router: Option<Arc<Router<K, V>>>,
    marks_time: bool,
}

/// Where a [partitioner](Sink::partitioner) sends a record. A partition that does not exist is a
/// [producing failure](crate::Settings::on_producing_error), and the record then goes to none.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partitions {
    /// Where it would go without a partitioner.
    Default,
    /// To this partition.
    One(u32),
    /// Once to each of these. If there are none, as `None`.
    Several(Vec<u32>),
    /// Nowhere. It is dropped and counted.
    None,
}

impl<K, V> Sink<K, V> {
    /// Writes each record to the topic that `choose` names. One that does not exist is a [producing
    /// failure](crate::Settings::on_producing_error).
    ///
    /// `choose` is also told [where the input record is](crate::Forward::record_metadata), if there is one.
    /// `like` gives the encodings, and the name by which errors call this sink. It need not exist.
    ///
    /// ```
    /// use millbeck::{Builder, Sink};
    ///
    /// let builder = Builder::new();
    /// let orders = builder.stream::<String, i64>("orders");
    /// orders.to(Sink::routed("by-country", |order, _origin| format!("orders-{}", order.key)));
    /// # builder.build()?;
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn routed<N: AsRef<str>>(
        like: impl Into<Self>,
        choose: impl Fn(&Record<K, V>, Option<RecordMetadata<'_>>) -> N + Send + Sync + 'static,
    ) -> Self {
        Self {
            router: Some(Arc::new(move |record, origin, name| {
                choose(record, origin).as_ref().clone_into(name)
            })),
            ..like.into()
        }
    }

    /// Chooses each record's partitions, given the topic's name and how many it has.
    ///
    /// ```
    /// # use millbeck::*;
    /// let builder = Builder::new();
    /// let to_all = Sink::from("alerts").partitioner(|_topic, _alert, count| Partitions::Several((0..count).collect()));
    /// builder.stream::<String, i64>("alarms").to(to_all);
    /// # builder.build()?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn partitioner(
        mut self,
        partitioner: impl Fn(&str, &Record<K, V>, u32) -> Partitions + Send + Sync + 'static,
    ) -> Self {
        self.delivery.partitioner = Some(Arc::new(partitioner));
        self
    }

    /// Records in a side topic how far in time each writing task has come, so that another application
    /// can [wait for the slowest](crate::Source::written_by). The topic's own records are unchanged.
    pub fn with_time_marks(self) -> Self {
        Self {
            marks_time: true,
            ..self
        }
    }
}

impl<K: 'static, V: 'static> Sink<K, V> {
    pub(super) fn add_below(self, parent: &Place) {
        let Self {
            delivery,
            router,
            marks_time,
        } = self;
        let topic = delivery.topic.name.clone();
        let Some(router) = router else {
            parent.write_to(delivery, Role::Sink { topic, marks_time });
            return;
        };
        if marks_time {
            parent.refuse(format!(
                "the routed sink `{topic}` cannot leave time marks, since its topics are not known"
            ));
        }
        let mut node = Node::new("sink", Role::Stateless, vec![parent.id], move |wiring| {
            let (delivery, router) = (delivery.clone(), router.clone());
            let (mut name, mut writers) = (String::new(), HashMap::new());
            wiring.accept(0, move |context, record: Record<K, V>| {
                router(&record, context.record_metadata(), &mut name);
                let writer = match writers.get(&name) {
                    Some(&writer) => writer,
                    None => *writers
                        .entry(name.clone())
                        .or_insert(context.writer_for(&name)?),
                };
                context.tally.records_out += delivery.write(context, writer, &record)?;
                Ok(())
            });
            Ok(())
        });
        node.name = Some(topic.to_string());
        parent.add(node);
    }
}

impl<K, V> From<Topic<K, V>> for Sink<K, V> {
    fn from(topic: Topic<K, V>) -> Self {
        Self {
            delivery: Delivery {
                topic,
                partitioner: None,
                null_keys: NullKeys::Keep,
            },
            router: None,
            marks_time: false,
        }
    }
}

impl<K, V> From<&Topic<K, V>> for Sink<K, V> {
    fn from(topic: &Topic<K, V>) -> Self {
        topic.clone().into()
    }
}

impl<K: Data, V: Data> From<&str> for Sink<K, V> {
    fn from(name: &str) -> Self {
        Topic::new(name).into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NullKeys {
    /// They go to the partition with the task's own number, and so keep their order.
    Keep,
    Drop,
}

/// How records become bytes in partitions.
pub(super) struct Delivery<K, V> {
    pub(super) topic: Topic<K, V>,
    pub(super) partitioner: Option<Arc<Partitioner<K, V>>>,
    pub(super) null_keys: NullKeys,
}

impl<K, V> Clone for Delivery<K, V> {
    fn clone(&self) -> Self {
        Self {
            topic: self.topic.clone(),
            partitioner: self.partitioner.clone(),
            ..*self
        }
    }
}

impl<K: 'static, V: 'static> Delivery<K, V> {
    /// Returns how many copies were written. None is a drop, and has been counted.
    #[inline]
    fn write(&self, context: &mut Context, writer: usize, record: &Record<K, V>) -> Result<u64> {
        let keyless = (self.null_keys == NullKeys::Keep).then_some(context.partition.into());
        let writer = &mut context.writers[writer];
        let chosen = self
            .partitioner
            .as_ref()
            .map(|choose| choose(&writer.name, record, writer.partitions()));
        let mut write_to = |partitions: &[u32]| {
            writer.write_to(partitions, &self.topic, record, keyless.is_some())
        };
        let (copies, reason) = match chosen {
            Some(Partitions::One(partition)) => (write_to(&[partition])?, DropReason::NullKey),
            Some(Partitions::Several(mut partitions)) if !partitions.is_empty() => {
                partitions.sort_unstable();
                partitions.dedup();
                (write_to(&partitions)?, DropReason::NullKey)
            }
            Some(Partitions::Several(_) | Partitions::None) => (0, DropReason::NoPartition),
            Some(Partitions::Default) | None => (
                writer.write(&self.topic, record, keyless)?.is_some().into(),
                DropReason::NullKey,
            ),
        };
        if copies == 0 {
            context.tally.count_drop(reason);
        }
        Ok(copies)
    }
}

impl Place {
    pub(super) fn write_to<K: 'static, V: 'static>(
        &self,
        delivery: Delivery<K, V>,
        role: Role,
    ) -> Self {
        let is_result = matches!(role, Role::Sink { .. });
        self.add(Node::new("sink", role, vec![self.id], move |wiring| {
            let (delivery, writer) = (delivery.clone(), wiring.writer());
            let carries_original = !is_result && wiring.keeps_originals();
            wiring.accept(0, move |context, mut record: Record<K, V>| {
                if carries_original {
                    context.attach_original(&mut record.headers);
                }
                let copies = delivery.write(context, writer, &record)?;
                context.tally.records_out += copies * u64::from(is_result);
                Ok(())
            });
            Ok(())
        }))
    }
}
