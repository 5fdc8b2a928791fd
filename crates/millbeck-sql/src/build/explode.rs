//! Runs table functions.

use std::sync::Arc;

use millbeck::{DropReason, Record};
use millbeck_formats::{Row, Value};

use super::Result;
use super::data::{RecordKey, Values};
use super::flow::{Flow, Rows};
use crate::expr::Compiled;
use crate::plan::steps::Node;

impl Flow<'_> {
    pub(super) fn explode<K: RecordKey>(
        &self,
        arrays: &Arc<[Compiled]>,
        node: &Node,
    ) -> Result<Rows<K>> {
        let (arrays, errors, width) = (Arc::clone(arrays), Arc::clone(&self.errors), node.width);
        Ok(self
            .stream::<K>(node.input())?
            .transform_values(move |record, forward| {
                let Some(Values(row)) = &record.value else {
                    forward.count_drop(DropReason::NullValue);
                    return Ok(());
                };
                let lists = errors.values(&arrays, row);
                let longest = lists.iter().map(|list| items(list).len()).max();
                for index in 0..longest.unwrap_or(0) {
                    let mut zipped = Row::with_capacity(width);
                    zipped.extend(row.iter().cloned());
                    zipped.extend(
                        lists
                            .iter()
                            .map(|list| items(list).get(index).cloned().unwrap_or_default()),
                    );
                    forward.send(Record {
                        key: record.key.clone(),
                        value: Some(Values(zipped)),
                        timestamp: record.timestamp,
                        headers: record.headers.clone(),
                    });
                }
                Ok(())
            }))
    }
}

/// A call that failed, or gave null, has none.
fn items(list: &Value) -> &[Value] {
    match list {
        Value::Array(items) => items,
        _ => &[],
    }
}
