//! The greatest amounts of each group, and records put in the order of their times.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Draft;
use super::flow::{Amount, Events, Flow, Order, Rows, duration, one_more_hold};
use crate::{Ranked, Table, Top};

/// Rows that are equal in its order are equal altogether, so it is all one which came first.
#[derive(Clone, Copy)]
pub(super) struct Ranking {
    pub(super) count: u32,
    pub(super) keeps_ties: bool,
}

impl Ranking {
    fn draw(draft: &mut Draft) -> Self {
        Self {
            count: draft.random.u32(1..=3),
            keeps_ties: draft.random.bool(),
        }
    }

    pub(super) fn top(self) -> Top<i64, Amount> {
        let top = Top::rows(self.count, |amount: &Amount| Reverse(amount.0));
        if self.keeps_ties {
            top.with_ties()
        } else {
            top
        }
    }

    /// Each row that is kept, as its group, its rank and its amount.
    pub(super) fn model<G: Ord + Copy>(
        self,
        rows: impl Iterator<Item = (G, i64)>,
    ) -> Vec<(G, u32, i64)> {
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|&(group, amount)| (group, Reverse(amount)));
        let mut kept = Vec::new();
        for group in rows.chunk_by(|one, next| one.0 == next.0) {
            let last = group[group.len().min(self.count as usize) - 1].1;
            for (rank, &(group, amount)) in (1..).zip(group) {
                if rank <= self.count || self.keeps_ties && amount == last {
                    kept.push((group, rank, amount));
                }
            }
        }
        kept
    }

    /// The table and its model, with a plain key for each rank.
    fn results(
        self,
        table: &Table<Ranked<i64>, Amount>,
        rows: impl Iterator<Item = (i64, i64)>,
    ) -> (Table<i64, Amount>, BTreeMap<i64, i64>) {
        let key_of = |group: i64, rank: u32| match group {
            ..0 => group,
            _ => group << 10 | i64::from(rank),
        };
        let updates = (table.to_stream()).select_key(move |it, _| key_of(it.key, it.rank));
        let row = |(group, rank, amount)| (key_of(group, rank), amount);
        (
            updates.to_table(),
            self.model(rows).into_iter().map(row).collect(),
        )
    }
}

pub(super) fn of_stream(draft: &mut Draft, above: Events) -> Option<Flow> {
    let ranking = Ranking::draw(draft);
    let table = above.stream.group_by_key().top(ranking.top());
    let (table, rows) = ranking.results(&table, above.rows.iter().map(|row| (row.key, row.amount)));
    Some(above.into_table(table, rows))
}

/// Rows move between groups as their amounts change.
pub(super) fn of_table(draft: &mut Draft, above: Rows) -> Option<Flow> {
    let (ranking, groups) = (Ranking::draw(draft), draft.random.i64(1..5));
    let group = move |key: i64, amount: i64| if key < 0 { key } else { amount % groups };
    let select = move |key: &i64, amount: Amount| (group(*key, amount.0), amount);
    let rows = (above.rows.iter()).map(|(&key, &amount)| (group(key, amount), amount));
    let (table, rows) = ranking.results(&above.table.top(select, ranking.top()), rows);
    Some(above.then(table, rows))
}

pub(super) fn in_time_order(draft: &mut Draft, above: Events) -> Option<Flow> {
    let holds = one_more_hold(above.holds).filter(|_| above.is_punctual)?;
    let stream = above.stream.in_time_order(duration(draft.disorder_ms));
    let mut rows = above.rows.clone();
    rows.sort();
    let has_ties = (rows
        .chunk_by(|one, next| (one.key, one.timestamp) == (next.key, next.timestamp)))
    .any(|ties| ties.first() != ties.last());
    Some(Flow::Stream(Events {
        order: if has_ties {
            Order::Unknown
        } else {
            Order::OfEachKey
        },
        has_new_key: false,
        holds,
        ..above.scrambled(stream, rows)
    }))
}
