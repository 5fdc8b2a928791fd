//! ksqlDB's REST cases, each against a server of its own, over HTTP.

mod responses;
mod server;

use std::io::BufReader;

use millbeck::{Consumer, Producer, Topic};
use millbeck_sql::EngineOptions;
use millbeck_sql::catalog::Catalog;
use serde_json::json;

use self::server::{PROTOBUF, Refusal, Running, V1};
use super::case::{Case, topic_of};
use super::json::Json;
use super::judge::Verdict;
use super::lifted;
use super::records::Topics;
use crate::suite::Result;

/// ksqlDB no longer has this error, and its own runner forgets to fail the case.
const OBSOLETE_ERROR: &str = "Expected K and ID to match";

pub(super) fn judge(case: &Case, options: &EngineOptions) -> Result<Verdict> {
    let expected = case.json.get("expectedError");
    let message = expected.get("message").as_str().unwrap_or_default();
    if message.contains(OBSOLETE_ERROR) {
        return Ok(Verdict::Excluded);
    }
    let server = Running::start(case, options)?;
    let outcome = converse(case, &server);
    server.stop()?;
    match (outcome?, expected.is_null()) {
        (Ok(()), true) => Ok(Verdict::Passed),
        (Ok(()), false) => match lifted::test_for(&case.name) {
            Some(test) => Ok(Verdict::Lifted { test }),
            None => Err(format!("accepted, but expected: {message}").into()),
        },
        (Err(refusal), true) => Err(format!("refused: {}", refusal.body).into()),
        (Err(refusal), false) => {
            check_refusal(case, &refusal, expected).map(|()| Verdict::Refused {
                expected: message.replace('\n', " "),
                ours: refusal.body.get("message").text(),
            })
        }
    }
}

/// The inner error is the server's refusal.
fn converse(case: &Case, server: &Running) -> Result<std::result::Result<(), Refusal>> {
    let first_query = case
        .statements
        .iter()
        .position(|text| text.starts_with("SELECT "));
    let (admin, queries) = case
        .statements
        .split_at(first_query.unwrap_or(case.statements.len()));
    let properties: serde_json::Map<_, _> = case
        .properties
        .iter()
        .map(|(name, value)| (name.clone(), json!(value)))
        // Under `millbeck.strict` the limits that are lifted still hold.
        .chain(lifted::test_for(&case.name).map(|_| ("millbeck.strict".into(), json!(false))))
        .collect();
    let send = |path, accept, sql: &str| {
        server.post(
            path,
            accept,
            &json!({ "ksql": sql, "streamsProperties": properties }),
        )
    };
    let read = |body| Json::parse(&std::io::read_to_string(BufReader::new(body))?);

    let mut actual = match send("/ksql", V1, &admin.join("\n"))? {
        Ok(body) => read(body)?.items().to_vec(),
        Err(refusal) => return Ok(Err(refusal)),
    };
    let catalog = server.catalog()?;
    let mut topics = Topics::new(case, &catalog, &server.schemas);
    let waits_for_push = *case
        .json
        .get("inputConditions")
        .get("waitForActivePushQuery")
        != Json::Null;
    let mut has_produced = false;
    let mut produce = || match std::mem::replace(&mut has_produced, true) {
        false => produce(case, &topics, server),
        true => Ok(()),
    };
    if !waits_for_push {
        produce()?;
    }
    let wants_protobuf = *case.json.get("testPullWithProtoFormat") == Json::Boolean(true);
    let routes = [("/query", V1)]
        .into_iter()
        .chain(wants_protobuf.then_some(("/query-stream", PROTOBUF)));
    for (path, accept) in routes {
        for query in queries {
            // A push query is live once its reply has begun.
            let body = match send(path, accept, query)? {
                Ok(body) => body,
                Err(refusal) => return Ok(Err(refusal)),
            };
            produce()?;
            actual.push(read(body)?);
        }
    }
    if case.json.get("expectedError").is_null() {
        gather_outputs(case, &catalog, &mut topics, server)?;
        topics.check_outputs()?;
        responses::check(case.json.get("responses").items(), &actual)?;
    }
    Ok(Ok(()))
}

/// All at once, so that the queries take them in the order of their times.
fn produce(case: &Case, topics: &Topics<'_>, server: &Running) -> Result<()> {
    let mut producer = Producer::anonymous(server.runtime.log())?;
    for input in case.inputs() {
        producer.send(&Topic::new(topic_of(input)), &topics.encode(input)?)?;
    }
    producer.commit()?;
    Ok(server.runtime.settle()?)
}

fn gather_outputs<'a>(
    case: &Case,
    catalog: &'a Catalog,
    topics: &mut Topics<'a>,
    server: &Running,
) -> Result<()> {
    let is_expected = |topic: &&str| {
        case.outputs()
            .iter()
            .any(|output| topic_of(output) == *topic)
    };
    for topic in catalog
        .sources()
        .map(|source| source.topic.as_str())
        .filter(is_expected)
    {
        let mut consumer = Consumer::new(server.runtime.log(), topic)?;
        let records = std::iter::from_fn(|| consumer.poll().transpose());
        topics
            .written
            .insert(topic, records.collect::<millbeck::Result<_>>()?);
    }
    Ok(())
}

fn check_refusal(case: &Case, Refusal { status, body }: &Refusal, expected: &Json) -> Result<()> {
    // Whatever the case leaves open, it must be refused as the user's mistake.
    let wanted = expected.get("status").as_i64().unwrap_or(400);
    if i64::from(*status) != wanted {
        return Err(format!("refused with {status}, and not {wanted}: {body}").into());
    }
    let last = case.statements.last().map_or("", |text| text.trim());
    let names_it = body.get("@type").text() == "statement_error"
        && body.get("statementText").text().contains(last);
    if expected
        .get("type")
        .text()
        .ends_with("KsqlStatementErrorMessage")
        && !names_it
    {
        return Err(format!("the error is not that of the last statement: {body}").into());
    }
    Ok(())
}
