//! Runs expressions on rows. An error never stops a query: it is counted, and gives null or false.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use millbeck_formats::{Row, Value};

use crate::expr::{Compiled, ErrorSink, EvalError, Meter};

/// The expressions that have failed in one query, since it was started in this process.
#[derive(Default)]
pub struct ExpressionErrors {
    count: AtomicU64,
    first: OnceLock<String>,
    watcher: OnceLock<Box<Watcher>>,
}

type Watcher = dyn Fn(&dyn Display) + Send + Sync;

impl ExpressionErrors {
    /// How many evaluations have failed. A table's row may be evaluated more than once.
    pub(crate) fn count(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }

    /// Why the first one failed.
    pub fn first_cause(&self) -> Option<&str> {
        self.first.get().map(String::as_str)
    }

    /// Shows the cause of each later failure to `watcher`, unless there already is one.
    pub(crate) fn watch(&self, watcher: impl Fn(&dyn Display) + Send + Sync + 'static) {
        self.watcher.get_or_init(|| Box::new(watcher));
    }

    #[cold]
    fn note(&self, cause: &dyn Display) {
        self.first.get_or_init(|| cause.to_string());
        self.count.fetch_add(1, Ordering::Relaxed);
        if let Some(watcher) = self.watcher.get() {
            watcher(cause);
        }
    }

    #[inline]
    pub(super) fn recover<T>(&self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|cause| self.note(&cause)).ok()
    }

    #[inline]
    pub(super) fn holds(&self, condition: &Compiled, row: &[Value]) -> bool {
        self.recover(condition.test(row, self)).unwrap_or(false)
    }

    #[inline]
    pub(super) fn value(&self, expr: &Compiled, row: &[Value]) -> Value {
        self.recover(expr.evaluate(row, self)).unwrap_or_default()
    }

    #[inline]
    pub(super) fn values(&self, exprs: &[Compiled], row: &[Value]) -> Row {
        let mut values = Row::with_capacity(exprs.len());
        let meter = Meter::new(self);
        for expr in exprs {
            meter.renew();
            let value = meter.keep(|| expr.value(row, &meter));
            values.push(self.recover(value).unwrap_or_default());
        }
        values
    }
}

impl ErrorSink for ExpressionErrors {
    fn report(&self, error: EvalError) {
        self.note(&error);
    }
}

/// Makes one row from another.
#[derive(Clone)]
pub(super) enum Projection {
    /// Keeps these positions, which ascend, so the row can be reused.
    Keep(Vec<usize>),
    Compute(Arc<[Compiled]>),
}

impl Projection {
    pub(super) fn new(exprs: &[Compiled]) -> Self {
        let positions: Option<Vec<usize>> = exprs.iter().map(Compiled::as_column).collect();
        match positions.filter(|positions| positions.is_sorted_by(|a, b| a < b)) {
            Some(positions) => Self::Keep(positions),
            None => Self::Compute(exprs.into()),
        }
    }

    #[inline]
    pub(super) fn apply(&self, row: &mut Row, errors: &ExpressionErrors) {
        match self {
            Self::Keep(positions) => {
                for (to, from) in positions
                    .iter()
                    .enumerate()
                    .filter(|(to, from)| to != *from)
                {
                    row.swap(to, *from);
                }
                row.truncate(positions.len());
            }
            Self::Compute(exprs) => *row = errors.values(exprs, row),
        }
    }
}
