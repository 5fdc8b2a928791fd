//! The cases that expect a limit of ksqlDB's which Millbeck lifts on purpose.

const ANY_STATE: &str =
    "functions.sql: an aggregate's state does not depend on the source's format";

/// Each case's id, without any format or setting at its end, and the test of ours that checks what
/// the statement then does.
const LIFTED: &[(&str, &str)] = &[
    ("average-udaf - average - DELIMITED", ANY_STATE),
    ("correlation-udaf - correlation - DELIMITED", ANY_STATE),
    ("standarddeviation - stddev_sample - DELIMITED", ANY_STATE),
    ("standarddeviation - stddev_samp - DELIMITED", ANY_STATE),
];

pub(super) fn test_for(case: &str) -> Option<&'static str> {
    let found = LIFTED.iter().find(|(id, _)| *id == case);
    found.map(|(_, test)| *test)
}
