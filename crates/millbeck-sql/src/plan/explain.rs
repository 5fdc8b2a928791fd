//! A plan as text: a tree that says where rows are shuffled, what is stored, and for how long.

use super::QueryPlan;
use super::steps::{Aggregation, Join, JoinMethod, KeyOrigin, Node, Scan, Step, Window};
use crate::syntax::ast::{CalendarUnit, JoinKind, SourceKind, TimeUnit, WindowShape};
use crate::syntax::quote_name;

const UNTIL_DELETED: &str = "until it is deleted";

impl QueryPlan {
    /// The steps as a tree, with the last at the top.
    pub fn explain(&self) -> String {
        let mut text = String::new();
        let is_served = self.root.under_row_steps().serves_pull_queries();
        let keeps_result = self.kind == SourceKind::Table && !is_served;
        let note = keeps_result.then(|| format!("stores each row of the result, {UNTIL_DELETED}"));
        let expires = self.lifetime.ttl_ms.map(expiry_text);
        let deduplicates = self.lifetime.deduplicate_ms.map(|ms| {
            format!(
                "drops a row if one with its key has passed within {}",
                length(ms)
            )
        });
        let notes = [note, expires, deduplicates]
            .into_iter()
            .flatten()
            .collect();
        let has_ttl = self.lifetime.ttl_ms.is_some();
        write_tree(&mut text, &self.root, notes, has_ttl, ("", ""));
        text
    }

    /// Its window in words, such as "windows of 1 hour, with a grace of 5 minutes".
    pub fn window_text(&self) -> Option<String> {
        self.window_clause().map(window_text)
    }
}

impl Node {
    /// The steps up to this one, as a tree.
    pub(crate) fn explain(&self) -> String {
        let mut text = String::new();
        write_tree(&mut text, self, Vec::new(), false, ("", ""));
        text
    }

    /// Whether its rows are computed from those in an aggregate's store.
    fn shows_aggregate(&self) -> bool {
        matches!(
            self.under_row_steps().step,
            Step::Aggregate(_) | Step::TopN(_)
        )
    }
}

/// `first` goes before the node's own line, and `rest` before all that follow. The result's TTL
/// holds for the step that is under its row steps.
fn write_tree(
    text: &mut String,
    node: &Node,
    extra: Vec<String>,
    has_ttl: bool,
    (first, rest): (&str, &str),
) {
    let (title, notes) = describe(node, has_ttl);
    *text += &format!("{first}{title}\n");
    let stem = if node.inputs.is_empty() { ' ' } else { '│' };
    for note in notes.into_iter().chain(extra) {
        *text += &format!("{rest}{stem}   {note}\n");
    }
    for (index, input) in node.inputs.iter().enumerate() {
        let (branch, stem) = if index + 1 == node.inputs.len() {
            ('└', ' ')
        } else {
            ('├', '│')
        };
        write_tree(
            text,
            input,
            Vec::new(),
            has_ttl && node.is_row_step(),
            (&format!("{rest}{branch}─ "), &format!("{rest}{stem}  ")),
        );
    }
}

/// A step's line, and the notes under it.
fn describe(node: &Node, has_ttl: bool) -> (String, Vec<String>) {
    let text = &node.text;
    match &node.step {
        Step::Scan(scan) => describe_scan(scan),
        Step::Shuffle(_) => {
            let note = match node.key.origin {
                KeyOrigin::Topic { partitions } => {
                    let topic = crate::counted(partitions.into(), "partition");
                    format!("shuffles, into {topic} with {} keys", node.key.part.format)
                }
                _ => "shuffles".to_owned(),
            };
            (format!("Repartition by {text}"), vec![note])
        }
        Step::Join(join) => {
            let (title, mut notes) = describe_join(join, text);
            let waits = "stores each stream row until the table has come to its time";
            notes.extend(node.waits_for_table().then(|| waits.to_owned()));
            (title, notes)
        }
        Step::ReadKey => (format!("Read the key as {text}"), Vec::new()),
        Step::ReadBound(_) | Step::ReadTime => (format!("Read {text}"), Vec::new()),
        Step::Union => {
            let note = node.shuffles().then(|| "shuffles".to_owned());
            ("Union all".to_owned(), note.into_iter().collect())
        }
        Step::Filter(_) => (format!("Filter {text}"), Vec::new()),
        Step::PartitionBy(_) => (format!("Partition by {text}"), Vec::new()),
        Step::Explode(_) => (format!("Expand {text}"), Vec::new()),
        Step::Aggregate(step) => describe_aggregate(step, node, has_ttl),
        Step::TopN(step) => step.describe(node),
        Step::Running(step) => step.describe(text),
        Step::Project(_) => (format!("Select {text}"), Vec::new()),
    }
}

fn describe_scan(Scan { source, columns }: &Scan) -> (String, Vec<String>) {
    let names: Vec<String> = columns
        .iter()
        .map(|column| quote_name(source.name_of(*column)))
        .collect();
    let title = format!(
        "Read {} {} ({})",
        source.kind,
        quote_name(&source.name),
        names.join(", ")
    );
    let partitions = crate::counted(source.partitions.into(), "partition");
    let mut note = format!("topic {}, {partitions}", source.topic);
    if let Some(time) = &source.time_column {
        note += &format!(", timed by {}", quote_name(source.name_of(time.column)));
    }
    let mut notes = vec![note];
    notes
        .extend((source.lifetime.is_preloaded).then(|| "read before the other sources".to_owned()));
    notes.extend(source.lifetime.ttl_ms.map(expiry_text));
    (title, notes)
}

fn expiry_text(ttl_ms: i64) -> String {
    format!("deletes each row when it is {} old", length(ttl_ms))
}

fn describe_join(join: &Join, condition: &str) -> (String, Vec<String>) {
    let kind = match join.kind {
        JoinKind::Inner => "Join",
        JoinKind::Left => "Left join",
        JoinKind::Right => "Right join",
        JoinKind::Full => "Full join",
    };
    let both_tables = format!("stores each row of both sides, {UNTIL_DELETED}");
    let (what, notes) = match join.method {
        JoinMethod::Lookup => (
            "stream to table",
            vec![format!("stores each row of the table, {UNTIL_DELETED}")],
        ),
        JoinMethod::AsOf(history) => {
            let kept = history.retention_ms.map_or("good".to_owned(), length);
            let mut notes = vec![format!(
                "stores each row of the table, and its earlier versions for {kept}"
            )];
            notes.extend(
                history
                    .grace_ms
                    .map(|ms| format!("stores the stream's rows for {}", length(ms))),
            );
            ("stream to table as of its time", notes)
        }
        JoinMethod::Global(_) => (
            "stream to global table",
            vec!["stores the whole table in every process".to_owned()],
        ),
        JoinMethod::PrimaryKey => ("tables", vec![both_tables]),
        JoinMethod::ForeignKey(_) => {
            let exchange = "shuffles requests to the right side, and its answers back".to_owned();
            ("tables by foreign key", vec![exchange, both_tables])
        }
        JoinMethod::Within(window) => {
            let [before, after, grace] = [window.before_ms, window.after_ms, window.grace_ms];
            let kept = length(before.saturating_add(after).saturating_add(grace));
            let mut notes = vec![
                format!(
                    "within {} before and {} after, with a grace of {}",
                    length(before),
                    length(after),
                    length(grace)
                ),
                format!("stores the rows of both sides for {kept}"),
            ];
            let when = if window.is_eager {
                "at once"
            } else {
                "when its window closes"
            };
            notes.extend(
                (join.kind != JoinKind::Inner)
                    .then(|| format!("emits a row with no partner {when}")),
            );
            ("streams", notes)
        }
    };
    (format!("{kind} {what} on {condition}"), notes)
}

fn describe_aggregate(step: &Aggregation, node: &Node, has_ttl: bool) -> (String, Vec<String>) {
    let mut notes = Vec::new();
    if node.input().kind == SourceKind::Table
        && !node.input().shows_aggregate()
        && node
            .input()
            .nodes()
            .iter()
            .all(|above| !matches!(above.step, Step::Join(_)))
    {
        notes.push(format!("stores each row of its input, {UNTIL_DELETED}"));
    }
    notes.extend(step.shuffles.then(|| format!("shuffles by {}", node.text)));
    notes.extend(
        (step.keeps_members()).then(|| "stores each distinct value of each group".to_owned()),
    );
    match step.window {
        Some(window) => notes.extend(describe_window(window)),
        None if has_ttl => notes.push("stores a row for each group, until it expires".to_owned()),
        None => notes.push("stores a row for each group, for good".to_owned()),
    }
    (
        format!("Aggregate {} by {}", step.calls_text(), node.text),
        notes,
    )
}

fn describe_window(window: Window) -> [String; 2] {
    let kept = window.retention_ms.map_or("good".to_owned(), length);
    [
        format!("in {}", window_text(window)),
        format!("stores a row for each group and window, for {kept}"),
    ]
}

fn window_text(window: Window) -> String {
    let mut shape = match window.shape {
        WindowShape::Tumbling { size_ms } => format!("windows of {}", length(size_ms)),
        WindowShape::Hopping {
            size_ms,
            advance_ms,
        } => {
            format!(
                "windows of {} every {}",
                length(size_ms),
                length(advance_ms)
            )
        }
        WindowShape::Session { gap_ms } => format!("sessions with a gap of {}", length(gap_ms)),
        WindowShape::Sliding { size_ms } => format!("sliding windows of {}", length(size_ms)),
        WindowShape::Calendar { count, unit } => {
            let unit = match unit {
                CalendarUnit::Day => "day",
                CalendarUnit::Week => "week",
                CalendarUnit::Month => "month",
            };
            let size = crate::counted(count.into(), unit);
            format!("windows of {size} in {}", window.zone_name())
        }
    };
    if window.offset_ms > 0 {
        shape += &format!(", offset by {}", length(window.offset_ms));
    }
    match window.by_processing_time {
        true => shape += ", by processing time",
        false => shape += &format!(", with a grace of {}", length(window.grace_ms)),
    }
    let emission = if window.emit_final {
        ", emitted when they close"
    } else {
        ""
    };
    shape + emission
}

/// Such as "23 hours 50 minutes".
fn length(length_ms: i64) -> String {
    let units = [
        (TimeUnit::Day, "day"),
        (TimeUnit::Hour, "hour"),
        (TimeUnit::Minute, "minute"),
        (TimeUnit::Second, "second"),
        (TimeUnit::Millisecond, "millisecond"),
    ];
    let (mut rest_ms, mut parts) = (length_ms, Vec::new());
    for (unit, name) in units {
        let count = rest_ms / unit.length_ms();
        rest_ms %= unit.length_ms();
        parts.extend((count > 0).then(|| crate::counted(count.unsigned_abs(), name)));
    }
    if parts.is_empty() {
        "0".to_owned()
    } else {
        parts.join(" ")
    }
}
