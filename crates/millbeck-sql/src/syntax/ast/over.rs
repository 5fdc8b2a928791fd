//! Calls with `OVER`.

use std::fmt;

use super::print::listed;
use super::{Expr, SortKey};

/// `call OVER ([PARTITION BY ...] [ORDER BY ... [GRACE PERIOD d]] [ROWS ...])`.
#[derive(Debug, Clone, PartialEq)]
pub struct Over {
    /// An [`ExprKind::Call`](super::ExprKind::Call). It is not an operand, though its own are, so a
    /// search for a query's aggregates passes over it.
    pub call: Expr,
    /// What the rows that belong together share.
    pub partition_by: Vec<Expr>,
    /// Their order.
    pub order_by: Vec<SortKey>,
    /// How long a stream's row waits for earlier ones.
    pub grace_ms: Option<i64>,
    /// `ROWS`.
    pub frame: Option<Frame>,
}

/// Which rows an aggregate takes in before the current one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Frame {
    /// `n PRECEDING`.
    Preceding(u32),
    /// `UNBOUNDED PRECEDING`.
    Unbounded,
}

impl fmt::Display for Over {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if !self.partition_by.is_empty() {
            parts.push(format!("PARTITION BY {}", listed(&self.partition_by)));
        }
        if !self.order_by.is_empty() {
            parts.push(format!("ORDER BY {}", listed(&self.order_by)));
        }
        if let Some(grace_ms) = self.grace_ms {
            parts.push(format!("GRACE PERIOD {grace_ms} MILLISECONDS"));
        }
        parts.extend(self.frame.map(|frame| match frame {
            Frame::Preceding(count) => format!("ROWS {count} PRECEDING"),
            Frame::Unbounded => "ROWS UNBOUNDED PRECEDING".to_owned(),
        }));
        write!(formatter, "{} OVER ({})", self.call, parts.join(" "))
    }
}
