//! The cases that expect a limit of ksqlDB's which Millbeck lifts on purpose.

/// Each case's id, without any format or setting at its end, and the test of ours that checks what
/// the statement then does.
const LIFTED: &[(&str, &str)] = &[];

pub(super) fn test_for(case: &str) -> Option<&'static str> {
    let found = LIFTED.iter().find(|(id, _)| *id == case);
    found.map(|(_, test)| *test)
}
