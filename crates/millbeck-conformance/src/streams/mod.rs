//! Traces of Kafka Streams, replayed on the test driver.
//!
//! Each operator of a trace becomes the call that a user would write for it. Nothing here corrects,
//! filters or reorders what the library puts out.

mod aggregations;
mod compare;
mod functions;
mod joins;
mod processor;
mod topology;
mod trace;

use compare::{Outputs, check_store};
use millbeck::{Emission, Record, TestDriver, Topic};
use topology::Case;
use trace::{Action, Event, Text, Trace};

use crate::suite::Result;

/// Taken in turn. Closing writes a checkpoint, so the crashes after it replay only the changelog's tail.
const MISHAPS: [fn(&mut TestDriver) -> millbeck::Result<()>; 5] = [
    TestDriver::crash_and_recover,
    TestDriver::close_and_reopen,
    TestDriver::crash_and_recover,
    TestDriver::crash_and_recover,
    TestDriver::lose_state_and_recover,
];

/// Replays a trace, and fails at the first step whose results differ.
pub(crate) fn check(text: &str, crash: bool) -> Result<()> {
    let trace: Trace =
        serde_json::from_str(text).map_err(|cause| format!("not a trace: {cause}"))?;
    let (topology, case) = Case::build(&trace.topology)?;
    let mut driver = TestDriver::options(&topology)
        .emission(Emission::EveryUpdate)
        .start()?;
    let (mut expected, mut actual) = (Outputs::default(), Outputs::default());
    for (index, step) in trace.steps.iter().enumerate() {
        let mut replay = || {
            perform(&mut driver, &step.action)?;
            if crash {
                MISHAPS[index % MISHAPS.len()](&mut driver)?;
                // Whatever recovery wrongly emits again counts towards this step.
                driver.run()?;
            }
            expected.step(trace.compare, &step.outputs);
            actual.step(trace.compare, &read_outputs(&mut driver, &case)?);
            expected.check(&actual)
        };
        replay().map_err(|cause| format!("step {} ({}): {cause}", index + 1, step.action))?;
    }
    for (name, rows) in &trace.stores {
        let read = case
            .stores
            .get(name)
            .ok_or_else(|| format!("no node has the store `{name}`"))?;
        check_store(trace.compare, rows, &read(&driver)?)
            .map_err(|cause| format!("store `{name}`: {cause}"))?;
    }
    Ok(())
}

fn topic(name: &str) -> Topic<Text, Text> {
    Topic::new(name)
}

fn perform(driver: &mut TestDriver, action: &Action) -> millbeck::Result<()> {
    match action {
        Action::Send(event) => {
            let mut record = Record::new(event.key.clone(), event.value.clone(), event.timestamp);
            record.headers = event.headers.iter().cloned().collect();
            driver.enqueue(&topic(&event.topic), &record)?;
        }
        Action::Wait { advance_wall_clock } => driver.advance_wall_clock(advance_wall_clock.0),
    }
    driver.run()
}

fn read_outputs(driver: &mut TestDriver, case: &Case) -> Result<Vec<Event>> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut outputs = Vec::new();
    for sink in &case.sinks {
        outputs.extend(driver.read(&topic(sink))?.into_iter().map(|record| {
            Event {
                topic: sink.clone(),
                key: record.key,
                value: record.value,
                timestamp: record.timestamp,
                headers: record
                    .headers
                    .iter()
                    .map(|(name, value)| (name.to_owned(), value.map(text)))
                    .collect(),
            }
        }));
    }
    Ok(outputs)
}
