//! Runs the calls that look back over a stream's earlier rows.

use std::sync::Arc;

use millbeck::{
    BoxError, Codec, DataCodec, Encoded, FixedKey, KeyValueStore, Processor, ProcessorContext,
    Record, StoreOptions, Stream,
};
use millbeck_formats::{Row, Value};

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::evaluate::ExpressionErrors;
use super::flow::{Flow, Rows, with_row};
use super::keys::duration;
use crate::expr::{EvalError, sortable};
use crate::plan::steps::{Node, Running, RunningCall};

impl Flow<'_> {
    pub(super) fn running<K: RecordKey>(
        &self,
        step: &Arc<Running>,
        node: &Node,
    ) -> Result<Rows<K>> {
        let rows = self
            .stream::<K>(node.input())?
            .transform_values(|record, forward| {
                with_row(record, forward, |key, row| (key, Values(row)))
            });
        if !step.shuffles {
            return Ok(self
                .look_back(rows, step, node)
                .map_values(|_, row| Some(row)));
        }
        // A row's own key crosses the shuffle as its last column.
        let (keys, errors) = (Arc::clone(step), Arc::clone(&self.errors));
        let away = rows.try_map(move |key, Values(mut row)| {
            let mut bytes = Vec::new();
            let own = match DataCodec::default().encode(&key, &mut bytes)? {
                Encoded::Bytes => Value::Bytes(bytes.as_slice().into()),
                Encoded::Null => Value::Null,
            };
            // A null is a partition like any other, and so is the absence of columns.
            bytes.clear();
            bytes.push(0);
            for key in &keys.keys {
                sortable::write(&errors.value(key, &row), &mut bytes);
            }
            sortable::shorten(&mut bytes, 0);
            row.push(own);
            Ok((Key::new(Some(&bytes)), Values(row)))
        });
        let width = node.input().width;
        Ok(self
            .look_back(away, step, node)
            .try_map(move |_, Values(mut row)| {
                let key = DataCodec::default().decode(match &row.remove(width) {
                    Value::Bytes(bytes) => Some(bytes),
                    _ => None,
                })?;
                Ok((key, Some(Values(row))))
            }))
    }

    /// Appends the calls' results to rows whose key is their partition.
    fn look_back<K: RecordKey>(
        &self,
        rows: Stream<K, Values>,
        step: &Arc<Running>,
        node: &Node,
    ) -> Stream<K, Values> {
        let rows = match step.grace_ms {
            Some(grace_ms) => rows.in_time_order(duration(grace_ms)),
            None if step.shuffles => rows.repartition(None),
            None => rows,
        };
        let name = self.store_name("earlier", node);
        let store = self.builder.key_value_store(&name, StoreOptions::default());
        let (step, errors) = (Arc::clone(step), Arc::clone(&self.errors));
        rows.process_values(&store, move |earlier| LookBack {
            step: Arc::clone(&step),
            errors: Arc::clone(&errors),
            earlier,
            partition: Vec::new(),
        })
    }
}

struct LookBack {
    step: Arc<Running>,
    errors: Arc<ExpressionErrors>,
    /// For each partition, what each call remembers.
    earlier: KeyValueStore<Vec<u8>, Vec<Values>>,
    partition: Vec<u8>,
}

impl<K: RecordKey> Processor<FixedKey<K>, Values> for LookBack {
    type Key = FixedKey<K>;
    type Value = Values;

    fn process(
        &mut self,
        mut record: Record<Self::Key, Values>,
        context: &mut ProcessorContext<'_, Self::Key, Values>,
    ) -> std::result::Result<(), BoxError> {
        let (calls, key) = (&self.step.calls, record.key.key().bytes());
        self.partition.clear();
        self.partition.push(key.is_some().into());
        self.partition.extend_from_slice(key.unwrap_or_default());
        let Values(row) = &mut record.value;
        self.earlier.update(&self.partition, |memories| {
            let memories = memories.get_or_insert_with(|| vec![Values(Row::new()); calls.len()]);
            for (call, Values(memory)) in calls.iter().zip(memories) {
                row.push(result(call, memory, row, &self.errors)?);
            }
            Ok::<_, EvalError>(())
        })??;
        context.forward(record);
        Ok(())
    }
}

/// A call's result for a row, which it then remembers. A memory starts empty.
fn result(
    call: &RunningCall,
    memory: &mut Row,
    row: &[Value],
    errors: &ExpressionErrors,
) -> std::result::Result<Value, EvalError> {
    match call {
        RunningCall::Number => {
            let number = match memory.pop() {
                Some(Value::BigInt(last)) => last + 1,
                _ => 1,
            };
            memory.push(Value::BigInt(number));
            Ok(Value::BigInt(number))
        }
        RunningCall::Lag {
            value,
            offset,
            default,
        } => {
            memory.push(errors.value(value, row));
            Ok(match memory.len() > *offset {
                true => memory.remove(0),
                false => default.clone(),
            })
        }
        RunningCall::Aggregate {
            function,
            arguments,
            preceding: None,
        } => {
            if memory.is_empty() {
                function.init(memory);
            }
            function.add(memory, &errors.values(arguments, row))?;
            Ok(function.result(memory))
        }
        // Folding the frame anew suits every function, and lets no rounding error build up.
        RunningCall::Aggregate {
            function,
            arguments,
            preceding: Some(preceding),
        } => {
            // A row without arguments still takes a place.
            let stride = arguments.len().max(1);
            let length = memory.len() + stride;
            memory.extend(errors.values(arguments, row));
            memory.resize(length, Value::Null);
            let mut state = Row::new();
            function.init(&mut state);
            let mut frame = memory.chunks(stride);
            let folded = frame.try_for_each(|it| function.add(&mut state, &it[..arguments.len()]));
            memory.drain(..length.saturating_sub(preceding * stride));
            folded.map(|()| function.result(&state))
        }
    }
}
