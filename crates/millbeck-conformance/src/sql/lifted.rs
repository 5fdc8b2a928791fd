//! The cases that expect a limit of ksqlDB's which Millbeck lifts on purpose.

const PULLS: &str = "pull_model.rs: two_servers_give_the_models_answers";
const ANY_STATE: &str =
    "functions.sql: an aggregate's state does not depend on the source's format";
const SEVERAL_COLUMNS: &str = "general_joins.rs: streams_join_on_several_columns";
const CHAIN: &str = "general_joins.rs: foreign_keys_chain_and_have_several_columns";

/// Each case's id, without any format or setting at its end, and the test of ours that checks what
/// the statement then does.
const LIFTED: &[(&str, &str)] = &[
    ("average-udaf - average - DELIMITED", ANY_STATE),
    ("correlation-udaf - correlation - DELIMITED", ANY_STATE),
    (
        "fk-n-way-join - Should fail as second step in n-way join",
        CHAIN,
    ),
    (
        "fk-n-way-join - Should fail as second step in n-way join with fk join as first step",
        CHAIN,
    ),
    (
        "group-by - create table as select COUNT(*) with no group by",
        "analytic.sql: an aggregate with no GROUP BY has one row, under a key of its own",
    ),
    (
        "joins - self join",
        "general_joins.rs: a_stream_joins_itself_by_key",
    ),
    (
        "joins - should not allow complex join conditions",
        "general_joins.rs: streams_join_with_further_conditions_and_to_themselves",
    ),
    ("multi-col-keys - join on multi-column key", SEVERAL_COLUMNS),
    (
        "multi-joins - partition count mismatch",
        "joins.rs: joined_streams_give_the_pairs_of_a_recomputation",
    ),
    (
        "windowed-source - Should fail querying windowed table",
        "subqueries.sql: a persistent query filters a windowed table, and keeps its windows",
    ),
    ("standarddeviation - stddev_sample - DELIMITED", ANY_STATE),
    ("standarddeviation - stddev_samp - DELIMITED", ANY_STATE),
    // Over HTTP.
    (
        "pull-queries-against-ctas-materialized - pull query on `CREATE TABLE` table should fail ",
        PULLS,
    ),
    (
        "pull-queries-against-materialized-aggregates - fail on unsupported query feature: not materialized aggregate",
        PULLS,
    ),
    ("pull-queries-against-streams - error on ORDER BY", PULLS),
];

pub(super) fn test_for(case: &str) -> Option<&'static str> {
    let found = LIFTED.iter().find(|(id, _)| *id == case);
    found.map(|(_, test)| *test)
}
