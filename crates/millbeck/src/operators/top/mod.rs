//! Top-N: the first rows of each group, in a table with a row for each rank.
//!
//! A stream's records never leave, so those that fall out of the ranking are forgotten, and the result
//! is all the state there is. A table's rows can leave, and then the next in line must be found.

mod of_stream;
mod of_table;

use std::sync::Arc;

use millbeck_log::Headers;
use millbeck_state::Stamped;
pub(crate) use of_stream::StreamTop;
pub(crate) use of_table::{TableTop, WindowOf};

use super::{Context, TableWriter};
use crate::codec::encode_key;
use crate::topology::Wiring;
use crate::{Codec, Data, Error, Result};

pub(crate) type WriteOrder<V> = dyn Fn(&V, &mut Vec<u8>) + Send + Sync;
pub(crate) type KeyOfRank<K, R> = dyn Fn(&K, u32) -> R + Send + Sync;

/// How the rows of the groups `K` are ranked, under keys of `R`.
pub(crate) struct TopRules<K, V, R> {
    pub(crate) count: u32,
    /// Rows that equal the one at the rank `count` are ranked too.
    pub(crate) keeps_ties: bool,
    pub(crate) latest_first: bool,
    pub(crate) order: Arc<WriteOrder<V>>,
    pub(crate) key: Arc<KeyOfRank<K, R>>,
}

impl<K, V, R> TopRules<K, V, R> {
    /// The same rules under other keys.
    pub(crate) fn keyed<L, S>(&self, key: Arc<KeyOfRank<L, S>>) -> TopRules<L, V, S> {
        TopRules {
            count: self.count,
            keeps_ties: self.keeps_ties,
            latest_first: self.latest_first,
            order: self.order.clone(),
            key,
        }
    }
}

/// The result's rows, by group and rank.
struct Ranks<K, V, R> {
    rules: Arc<TopRules<K, V, R>>,
    table: TableWriter<R, V>,
    stored_key: Vec<u8>,
}

impl<K, V: Data, R: Clone + 'static> Ranks<K, V, R> {
    fn new(
        wiring: &mut Wiring<'_>,
        rules: Arc<TopRules<K, V, R>>,
        keys: Arc<dyn Codec<R>>,
    ) -> Result<Self> {
        Ok(Self {
            rules,
            table: TableWriter::new(wiring, keys)?,
            stored_key: Vec::new(),
        })
    }

    /// Leaves a rank's key in `stored_key`, and says whether it has one that is not null.
    fn locate(&mut self, group: &K, rank: u32) -> Result<bool> {
        let key = (self.rules.key)(group, rank);
        Ok(encode_key(&*self.table.store_keys, &key, &mut self.stored_key)?.is_some())
    }

    /// As [`locate`](Self::locate), for a group of which some rank has a key.
    fn find(&mut self, group: &K, rank: u32) -> Result<()> {
        match self.locate(group, rank)? {
            true => Ok(()),
            false => Err(Error::encode(
                format_args!("rank {rank}"),
                "its key is null",
            )),
        }
    }

    /// Sets the row of a rank, and returns the one that it had.
    fn replace(
        &mut self,
        context: &mut Context,
        (group, rank): (&K, u32),
        (timestamp, headers): (i64, &Headers),
        value: Option<V>,
    ) -> Result<Option<V>> {
        self.find(group, rank)?;
        let mut old = None;
        self.table
            .write(context, &self.stored_key, (timestamp, headers), |row| {
                old = std::mem::replace(row, value.map(|value| Stamped { value, timestamp }));
                Ok(())
            })?;
        Ok(old.map(|row| row.value))
    }
}
