//! Draws once what a query uses several times: a source, or an aggregate.
//!
//! The library names a store after what is above it, so two uses of one thing would give their stores
//! one name. Each use but the first therefore gets a name of its own: the topic's, and a number that
//! follows the order of the query's text.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use millbeck::{GlobalTable, Table};
use millbeck_formats::Row;

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::flow::{Flow, Rows};
use crate::plan::steps::{Aggregation, Node, Scan, Step};

#[derive(Default)]
pub(super) struct Shared {
    /// Streams and tables, by a text that says all about them.
    drawn: RefCell<HashMap<String, Box<dyn Any>>>,
    /// How many further uses have been named after each topic.
    uses: RefCell<HashMap<String, usize>>,
}

/// Where one use's columns are, in a row that has those of all.
pub(super) struct Picks(Vec<usize>);

impl Picks {
    fn of(scan: &Scan, widest: &Scan) -> Self {
        let position = |column| widest.columns.binary_search(column).ok();
        Self(scan.columns.iter().filter_map(position).collect())
    }

    pub(super) fn pick(&self, Values(row): &Values) -> Values {
        Values(self.0.iter().map(|at| row[*at].clone()).collect::<Row>())
    }
}

impl Shared {
    /// What `draw` gave the first time that it was asked for under this text, and whether that was now.
    fn once<T: Clone + 'static>(
        &self,
        text: &str,
        draw: impl FnOnce() -> Result<T>,
    ) -> Result<(T, bool)> {
        let known = self
            .drawn
            .borrow()
            .get(text)
            .and_then(|it| it.downcast_ref().cloned());
        if let Some(known) = known {
            return Ok((known, false));
        }
        let drawn = draw()?;
        let copy = Box::new(drawn.clone());
        self.drawn.borrow_mut().insert(text.to_owned(), copy);
        Ok((drawn, true))
    }

    fn next_name(&self, scan: &Scan) -> String {
        let (mut uses, topic) = (self.uses.borrow_mut(), &scan.source.topic);
        let count = uses.entry(topic.clone()).or_default();
        *count += 1;
        format!("{topic}-use-{}", *count + 1)
    }
}

impl Flow<'_> {
    pub(super) fn scan_stream<K: RecordKey>(&self, scan: &Scan) -> Result<Rows<K>> {
        match self.widest(scan) {
            Some(widest) => self.use_of(scan, &widest, || self.read_stream(&widest)),
            None => self.read_stream(scan),
        }
    }

    /// Each use has a store of its own. One that they shared would merge a key's updates within a
    /// commit, and a use that keeps versions needs them all.
    pub(super) fn scan_table<K: RecordKey>(&self, scan: &Scan) -> Result<Table<K, Values>> {
        let Some(widest) = self.widest(scan) else {
            return self.read_table(scan);
        };
        let updates = || Ok(self.read_table::<K>(&widest)?.to_stream());
        Ok(self.use_of(scan, &widest, updates)?.to_table())
    }

    /// The whole table, and which of its columns this use takes.
    pub(super) fn scan_global(&self, scan: &Scan) -> Result<(GlobalTable<Key, Values>, Picks)> {
        let widest = self.widest(scan).unwrap_or_else(|| scan.clone());
        let draw = || Ok(self.builder.global_table(self.source::<Key>(&widest)?));
        let (table, _) = self.shared.once(&scan.source.name, draw)?;
        Ok((table, Picks::of(scan, &widest)))
    }

    /// The table of an aggregate's states, which all that are planned alike share.
    pub(super) fn shared_aggregate<K: RecordKey>(
        &self,
        step: &Arc<Aggregation>,
        node: &Node,
    ) -> Result<Table<K, Values>> {
        let text = format!("{}{:?}", node.explain(), node.key);
        Ok(
            match self
                .shared
                .once(&text, || self.aggregate::<K>(step, node))?
            {
                (table, true) => table,
                (table, false) => table
                    .map_values(|_, state| state)
                    .named(&self.shared.next_name(node.leftmost())),
            },
        )
    }

    fn use_of<K: RecordKey>(
        &self,
        scan: &Scan,
        widest: &Scan,
        read: impl FnOnce() -> Result<Rows<K>>,
    ) -> Result<Rows<K>> {
        let (rows, is_first) = self.shared.once(&scan.source.name, read)?;
        let picks = Picks::of(scan, widest);
        let rows = rows.map_values(move |_, row| row.map(|row| picks.pick(&row)));
        Ok(match is_first {
            true => rows,
            false => rows.named(&self.shared.next_name(scan)),
        })
    }

    /// A scan with the columns of all uses of this source, if it has several.
    fn widest(&self, scan: &Scan) -> Option<Scan> {
        let nodes = self.plan.root.nodes();
        let uses: Vec<&Scan> = nodes
            .iter()
            .filter_map(|node| match &node.step {
                Step::Scan(other) if other.source.name == scan.source.name => Some(other),
                _ => None,
            })
            .collect();
        let mut columns: Vec<_> = uses.iter().flat_map(|it| it.columns.clone()).collect();
        columns.sort();
        columns.dedup();
        let source = Arc::clone(&scan.source);
        (uses.len() > 1).then_some(Scan { source, columns })
    }
}
