//! What each query took in, gave out and dropped.

use millbeck::DropReason;
use millbeck_sql::{QueryReport, counted, grouped};
use unicode_width::UnicodeWidthStr;

use crate::console::{say, warn};

pub(crate) fn print(reports: &[QueryReport]) {
    if reports.is_empty() {
        return;
    }
    let header = ["query", "in", "out", "dropped"].map(str::to_owned);
    let lines: Vec<[String; 4]> = std::iter::once(header)
        .chain(reports.iter().map(cells))
        .collect();
    let [name_width, in_width, out_width] = [0, 1, 2].map(|column| {
        lines
            .iter()
            .map(|line| line[column].width())
            .max()
            .unwrap_or(0)
    });
    say("");
    for [name, records_in, records_out, dropped] in &lines {
        say(format_args!(
            "{name:name_width$}  {records_in:>in_width$}  {records_out:>out_width$}  {dropped}"
        ));
    }
    reports.iter().for_each(explain);
}

fn cells(report: &QueryReport) -> [String; 4] {
    let metrics = &report.metrics;
    let dropped: Vec<String> = metrics
        .dropped
        .iter()
        .map(|(reason, count)| format!("{} {reason}", grouped(*count)))
        .collect();
    let dropped = if dropped.is_empty() {
        "0".to_owned()
    } else {
        dropped.join(", ")
    };
    [
        report.name.clone(),
        grouped(metrics.records_in),
        grouped(metrics.records_out),
        dropped,
    ]
}

fn explain(report: &QueryReport) {
    let name = &report.name;
    if let Some(&late) = report.metrics.dropped.get(&DropReason::Late) {
        let sort = report.time_column.as_ref().map(|(stream, column)| {
            format!(
                "load {stream} in time order WITH (SORT='{}'), or ",
                column.replace('\'', "''")
            )
        });
        let (late, sort) = (counted(late, "late record"), sort.unwrap_or_default());
        warn(&format!(
            "{name} dropped {late}; {sort}give the window a longer GRACE PERIOD"
        ));
    }
    if report.emits_final && report.metrics.records_in > 0 {
        say(format_args!(
            "{name} has EMIT FINAL, so it has given nothing for its last windows, which are still open; --close-windows closes them"
        ));
    }
    if let Some(first) = &report.metrics.first_skipped {
        warn(&format!("{name} skipped a record, first {first}"));
    }
    if let Some(first) = &report.first_expression_error {
        let errors = counted(report.expression_errors, "expression error");
        warn(&format!(
            "{name} had {errors}, which gave null or false; the first: {first}"
        ));
    }
}
