//! `GROUP BY` and aggregates.
//!
//! Groups are built in a hash table. Whenever that is full, and at the end, its groups are filed by
//! key, and the parts of each are then merged as a key's sessions would be.

use std::collections::HashMap;

use millbeck_formats::files::SortSpace;
use millbeck_formats::{Row, Value, heap_bytes};

use super::distinct::Distinct;
use super::spill::{ENTRY_BYTES, Filed, Spill};
use super::{ExpressionErrors, Result, keys, part_of};
use crate::SqlError;
use crate::plan::finish::{GroupCall, Groups};

pub(super) struct Grouper<'a> {
    table: GroupTable<'a>,
    /// For each call with `DISTINCT`, the rows of a group's keys and the call's arguments.
    distinct: Vec<(&'a GroupCall, Distinct)>,
    /// Once the input has ended, the first part of the next group, if there is one.
    ahead: Option<Option<Row>>,
    /// What one group may take.
    most_bytes: usize,
}

struct GroupTable<'a> {
    plan: &'a Groups,
    errors: &'a ExpressionErrors,
    held: HashMap<Vec<u8>, Group>,
    bytes: usize,
    most_bytes: usize,
    filed: Spill,
    key: Vec<u8>,
}

struct Group {
    /// The keys, and then the calls' states.
    values: Row,
    rows: u64,
    heap_bytes: usize,
    /// Measuring a collection takes as long as it is, so that is done less and less often.
    measured_next: u64,
}

impl<'a> Grouper<'a> {
    pub(super) fn new(plan: &'a Groups, errors: &'a ExpressionErrors, space: &SortSpace) -> Self {
        let distinct = || plan.calls.iter().filter(|call| call.is_distinct);
        let part = part_of(space, 2 + distinct().count());
        Self {
            table: GroupTable {
                plan,
                errors,
                held: HashMap::new(),
                bytes: 0,
                most_bytes: part.memory_bytes,
                filed: Spill::new(&part),
                key: Vec::new(),
            },
            distinct: distinct()
                .map(|call| (call, Distinct::new(&part)))
                .collect(),
            ahead: None,
            most_bytes: space.memory_bytes,
        }
    }

    pub(super) fn add(&mut self, row: &[Value]) -> Result<()> {
        let plan = self.table.plan;
        let keys = &row[..plan.key_count];
        let plain = plan.calls.iter().filter(|call| !call.is_distinct);
        let plain = plain.map(|call| (call, &row[call.arguments.clone()]));
        self.table.add(keys, plain)?;
        for (call, seen) in &mut self.distinct {
            let arguments = &row[call.arguments.clone()];
            if call.function.taken(arguments).is_some()
                && seen.admits(&keys.iter().chain(arguments).cloned().collect::<Row>())?
            {
                self.table.add(keys, [(*call, arguments)])?;
            }
        }
        Ok(())
    }

    /// The next group that passes `HAVING`, as a row of the select list. No row may be added afterwards.
    pub(super) fn next_row(&mut self) -> Result<Option<Row>> {
        let GroupTable { plan, errors, .. } = self.table;
        while let Some(group) = self.next_group()? {
            let result = |call: &GroupCall| call.function.result(&group[call.state.clone()]);
            let keys = group[..plan.key_count].iter().cloned();
            let row: Row = keys.chain(plan.calls.iter().map(result)).collect();
            if (plan.having.as_ref()).is_none_or(|having| errors.holds(having, &row)) {
                return Ok(Some(errors.values(&plan.projection, &row)));
            }
        }
        Ok(None)
    }

    fn next_group(&mut self) -> Result<Option<Row>> {
        let first = match self.ahead.replace(None) {
            Some(ahead) => ahead,
            None => {
                self.end_input()?;
                self.table.filed.read()?.map(|filed| filed.row)
            }
        };
        let Some(mut group) = first else {
            return Ok(None);
        };
        while let Some(Filed { row, is_first }) = self.table.filed.read()? {
            if is_first {
                self.ahead = Some(Some(row));
                break;
            }
            for GroupCall {
                function, state, ..
            } in &self.table.plan.calls
            {
                let merged = function.merge(&mut group[state.clone()], &row[state.clone()]);
                self.table.errors.recover(merged);
            }
            if heap_bytes(&group) > self.most_bytes {
                let message = format!(
                    "the aggregates of one group need more than the {} bytes that this query has for them",
                    self.most_bytes
                );
                return Err(SqlError::runtime(message)
                    .with_help("make the groups smaller, or raise the memory budget"));
            }
        }
        Ok(Some(group))
    }

    fn end_input(&mut self) -> Result<()> {
        let key_count = self.table.plan.key_count;
        // Without GROUP BY there is one group, even of no rows.
        if key_count == 0 {
            self.table.add(&[], [])?;
        }
        for (call, mut seen) in self.distinct.drain(..) {
            while let Some(row) = seen.next_deferred()? {
                let (keys, arguments) = row.split_at(key_count);
                self.table.add(keys, [(call, arguments)])?;
            }
        }
        self.table.file_all()
    }
}

impl GroupTable<'_> {
    /// Makes the group of `keys` if it is missing, and gives some calls their arguments.
    fn add<'r>(
        &mut self,
        keys: &[Value],
        calls: impl IntoIterator<Item = (&'r GroupCall, &'r [Value])>,
    ) -> Result<()> {
        keys::identity(keys, &mut self.key);
        let group = match self.held.get_mut(&self.key) {
            Some(group) => group,
            None => {
                let mut values: Row = keys.iter().cloned().collect();
                for call in &self.plan.calls {
                    call.function.init(&mut values);
                }
                let row_bytes = values.capacity() * size_of::<Value>();
                self.bytes += self.key.len() + ENTRY_BYTES + 2 * size_of::<Group>() + row_bytes;
                self.held.entry(self.key.clone()).or_insert(Group {
                    values,
                    rows: 0,
                    heap_bytes: 0,
                    measured_next: 0,
                })
            }
        };
        for (call, arguments) in calls {
            let state = &mut group.values[call.state.clone()];
            self.errors.recover(call.function.add(state, arguments));
        }
        group.rows += 1;
        if group.rows >= group.measured_next {
            group.measured_next = group.rows + group.rows / 8;
            self.bytes -= group.heap_bytes;
            group.heap_bytes = heap_bytes(&group.values);
            self.bytes += group.heap_bytes;
        }
        if self.bytes > self.most_bytes {
            self.file_all()?;
        }
        Ok(())
    }

    fn file_all(&mut self) -> Result<()> {
        self.bytes = 0;
        (self.held.drain()).try_for_each(|(key, group)| self.filed.push(&key, &group.values))
    }
}
