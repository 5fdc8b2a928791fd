//! One connection's loop of fetches.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::FetchRequest;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::Fetcher;
use super::session::{Answer, Plan, Session};
use super::table::Lane;
use crate::fault::Fault;
use crate::net::{Address, Api, Pool};
use crate::retry::Backoff;

/// The last version that names topics. Clusters from before topic ids need it.
const BY_NAME: i16 = 12;
/// The least time between fetches for readers that have caught up. A broker answers at each append and
/// each marker, and would otherwise spend more on fetches than on commits.
const PACE: Duration = Duration::from_millis(5);

/// Runs for as long as the log does. `bell` rings when there may be something to fetch.
pub(super) async fn run(fetcher: Fetcher, broker: Address, lane: Lane, bell: Arc<Notify>) {
    let pool = fetcher.cluster.new_pool();
    let (mut session, mut backoff) = (Session::new(lane == Lane::Main), Backoff::new());
    let mut asked = Instant::now();
    loop {
        let Some(plan) = fetcher.change(|table| table.plan(&broker, lane)) else {
            bell.notified().await;
            continue;
        };
        if plan.is_held && asked.elapsed() < PACE {
            sleep_until(asked + PACE).await;
        }
        asked = Instant::now();
        let answers = match fetch(&pool, &broker, &mut session, &plan).await {
            Ok(answers) => {
                backoff = Backoff::new();
                answers
            }
            Err(fault) => {
                session.restart();
                let answer = match is_of_session(&fault) {
                    true => {
                        backoff.pause().await;
                        Answer::Silent
                    }
                    false => Answer::Failed(fault),
                };
                vec![answer; plan.wanted.len()]
            }
        };
        fetcher.change(|table| table.settle(&broker, lane, &plan, answers));
    }
}

async fn fetch(
    pool: &Pool,
    broker: &Address,
    session: &mut Session,
    plan: &Plan,
) -> Result<Vec<Answer>, Fault> {
    let connection = pool.get(broker).await?;
    let versions = match plan.wanted.iter().all(|wanted| wanted.ask.topic_id != 0) {
        true => FetchRequest::SPOKEN,
        false => BY_NAME..=BY_NAME,
    };
    let response = connection
        .send_with(&session.request(plan), versions, plan.wait)
        .await?;
    Fault::check(response.error_code)?;
    Ok(session.answers(plan, &response))
}

fn is_of_session(fault: &Fault) -> bool {
    matches!(
        fault.code(),
        Some(
            Code::FetchSessionIdNotFound
                | Code::InvalidFetchSessionEpoch
                | Code::FetchSessionTopicIdError
        )
    )
}
