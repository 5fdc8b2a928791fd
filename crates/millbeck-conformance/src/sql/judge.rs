//! Runs one case, and says what came of it.

use millbeck_sql::syntax::{self, Variables};
use millbeck_sql::{Engine, EngineOptions, ErrorKind, SqlError};

use super::case::Case;
use super::json::Json;
use super::records::Topics;
use super::{lifted, post, set_up};
use crate::suite::Result;

/// What a case that has not failed came to.
pub(super) enum Verdict {
    Passed,
    /// It passed, by the error that it expects.
    Refused {
        expected: String,
        ours: String,
    },
    Excluded,
    Lifted {
        test: &'static str,
    },
}

/// Why the statements did not all run.
struct Refusal<'a> {
    errors: Vec<SqlError>,
    /// What they point into.
    text: &'a str,
    /// Whether it is the last statement, or a syntax error, which may be anywhere.
    is_final: bool,
}

pub(super) fn judge(case: &Case, options: &EngineOptions) -> Result<Verdict> {
    if case.is_excluded() {
        return Ok(Verdict::Excluded);
    }
    let (mut engine, schemas) = set_up::open(case, options)?;
    let refusal = run_statements(&mut engine, case)?;
    let exception = case.json.get("expectedException");
    let stops = exception.get("type").text().ends_with("StreamsException");
    if !exception.is_null() && !stops {
        return judge_refusal(case, refusal, exception);
    }
    if let Some(Refusal { errors, .. }) = refusal {
        return Err(format!("refused: {}", errors[0]).into());
    }
    if engine.catalog().queries().is_empty() {
        return Err("it leaves no persistent query".into());
    }
    let mut topics = Topics::new(case, engine.catalog(), &schemas);
    match (topics.run_queries(&engine)?, stops) {
        (Ok(()), true) => return Err("no query stops with an error".into()),
        (Ok(()), false) => {}
        (Err(error), true) if !error.to_string().contains("panicked") => {
            return Ok(Verdict::Refused {
                expected: expected_text(exception),
                ours: error.to_string(),
            });
        }
        (Err(error), _) => return Err(error.into()),
    }
    topics.check_outputs()?;
    post::check(case.json.get("post"), engine.catalog(), &schemas)?;
    Ok(Verdict::Passed)
}

fn run_statements<'a>(engine: &mut Engine, case: &'a Case) -> Result<Option<Refusal<'a>>> {
    let parsed = syntax::parse(&case.script, &mut Variables::default());
    let first_error = parsed.errors.first().and_then(SqlError::span);
    for (index, statement) in parsed.statements.iter().enumerate() {
        if first_error.is_some_and(|error| error.start < statement.span.start) {
            break;
        }
        if let Err(errors) = set_up::execute(engine, case, statement)? {
            return Ok(Some(Refusal {
                errors,
                text: &case.script[statement.span.start..statement.span.end],
                is_final: first_error.is_none() && index + 1 == parsed.statements.len(),
            }));
        }
    }
    Ok((!parsed.errors.is_empty()).then(|| Refusal {
        errors: parsed.errors,
        text: &case.script,
        is_final: true,
    }))
}

fn judge_refusal(case: &Case, refusal: Option<Refusal<'_>>, exception: &Json) -> Result<Verdict> {
    let expected = expected_text(exception);
    let Some(refusal) = refusal else {
        let test = lifted::test_for(&case.name);
        let test = test.ok_or_else(|| format!("accepted, but expected: {expected}"))?;
        return Ok(Verdict::Lifted { test });
    };
    let errors = &refusal.errors;
    if !refusal.is_final {
        return Err(format!("an earlier statement is refused: {}", errors[0]).into());
    }
    if let Some(error) = errors
        .iter()
        .find(|error| error.kind() != ErrorKind::Mistake)
    {
        return Err(format!("refused, but not as the user's mistake: {error}").into());
    }
    let rendered = errors
        .iter()
        .map(|error| error.render(refusal.text, None, false));
    let ours = rendered.collect::<Vec<_>>().join("\n");
    Ok(Verdict::Refused { expected, ours })
}

/// On one line.
fn expected_text(exception: &Json) -> String {
    let texts = ["message", "causeMessage"].map(|name| exception.get(name).as_str());
    let texts: Vec<&str> = texts.into_iter().flatten().collect();
    texts.join(" / ").replace('\n', " ")
}
