//! The joins, and what they share.

mod foreign_left;
mod foreign_right;
mod stream_table;
mod streams;
mod tables;

use std::sync::Arc;

pub(crate) use foreign_left::{ForeignKey, KeyPartitioner, Resolver, Subscriber};
pub(crate) use foreign_right::Publisher;
pub(crate) use stream_table::{GraceBuffer, TableProbe};
pub(crate) use streams::{StreamJoin, StreamJoinRules};
pub(crate) use tables::{TableJoin, joined_lookup};

/// Makes a result from whichever sides are there, or `None` if the join has no such result.
type Joiner<K, L, R, W> = Arc<dyn Fn(&K, Option<&L>, Option<&R>) -> Option<W> + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Outer,
}

impl JoinKind {
    /// Whether the left side gives a result without a partner.
    pub(crate) fn keeps_left(self) -> bool {
        self != Self::Inner
    }

    pub(crate) fn keeps_right(self) -> bool {
        self == Self::Outer
    }
}

/// A kind of join together with the user's function for it.
pub(crate) struct Join<K, L, R, W> {
    pub(crate) kind: JoinKind,
    joiner: Joiner<K, L, R, W>,
}

impl<K, L, R, W> Clone for Join<K, L, R, W> {
    fn clone(&self) -> Self {
        Self {
            kind: self.kind,
            joiner: self.joiner.clone(),
        }
    }
}

impl<K, L, R, W> Join<K, L, R, W> {
    pub(crate) fn inner(join: impl Fn(&K, &L, &R) -> W + Send + Sync + 'static) -> Self {
        Self {
            kind: JoinKind::Inner,
            joiner: Arc::new(move |key, left, right| Some(join(key, left?, right?))),
        }
    }

    pub(crate) fn left(join: impl Fn(&K, &L, Option<&R>) -> W + Send + Sync + 'static) -> Self {
        Self {
            kind: JoinKind::Left,
            joiner: Arc::new(move |key, left, right| Some(join(key, left?, right))),
        }
    }

    pub(crate) fn outer(
        join: impl Fn(&K, Option<&L>, Option<&R>) -> W + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind: JoinKind::Outer,
            joiner: Arc::new(move |key, left, right| {
                (left.is_some() || right.is_some()).then(|| join(key, left, right))
            }),
        }
    }

    /// The same join, in which two sides that fail `matches` give no result together.
    pub(crate) fn when(self, matches: impl Fn(&K, &L, &R) -> bool + Send + Sync + 'static) -> Self
    where
        K: 'static,
        L: 'static,
        R: 'static,
        W: 'static,
    {
        Self {
            kind: self.kind,
            joiner: Arc::new(move |key, left, right| match (left, right) {
                (Some(left), Some(right)) if !matches(key, left, right) => None,
                _ => self.apply(key, left, right),
            }),
        }
    }

    fn apply(&self, key: &K, left: Option<&L>, right: Option<&R>) -> Option<W> {
        (self.joiner)(key, left, right)
    }

    /// Whether [`apply`](Self::apply) gives a result for sides that are there or not.
    fn has_result(&self, left: bool, right: bool) -> bool {
        left && (right || self.kind.keeps_left()) || right && self.kind.keeps_right()
    }
}
