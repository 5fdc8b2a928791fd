//! What happened in a run: always as counts, and line by line if that is asked for.

use std::collections::BTreeMap;
use std::fmt::Arguments;

pub(super) type Counts = BTreeMap<&'static str, u64>;

/// What some seeds must bring about, besides each step and each fault.
pub(super) const CONSEQUENCES: [&str; 13] = [
    "commit fenced",
    "commit in doubt landed",
    "commit in doubt aborted",
    "died in a call",
    "died in a disk write",
    "ended by a command",
    "ended by idle time",
    "errand unanswered",
    "fetch repeated",
    "records compacted",
    "row read from disk",
    "tombstones dropped",
    "trim",
];

#[derive(Default)]
pub(super) struct Trace {
    counts: Counts,
    lines: Option<Vec<String>>,
}

impl Trace {
    pub(super) fn new(keeps_lines: bool) -> Self {
        Self {
            counts: Counts::new(),
            lines: keeps_lines.then(Vec::new),
        }
    }

    pub(super) fn note(&mut self, tick: u64, kind: &'static str, detail: Arguments<'_>) {
        *self.counts.entry(kind).or_default() += 1;
        if let Some(lines) = &mut self.lines {
            lines.push(format!("{tick:>5} {kind}: {detail}"));
        }
    }

    pub(super) fn lines(&self) -> &[String] {
        self.lines.as_deref().unwrap_or_default()
    }

    pub(super) fn add_to(&self, totals: &mut Counts) {
        for (kind, count) in &self.counts {
            *totals.entry(kind).or_default() += count;
        }
    }
}
