//! How long a task stalls when it moves to another instance, cleanly and after `kill -9`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millbeck::BoxError;
use millbeck::log::Log;

use crate::orders::{self, Order};
use crate::recovery::{ID, Recovery};

/// Enough to reach every partition.
const ORDERS_A_ROUND: usize = 40;
const STEADY: Duration = Duration::from_secs(3);
/// Longer than a warm-up, and than a session timeout.
const WATCHED: Duration = Duration::from_secs(20);

/// If the kill causes no stall, the second instance had no task yet, and nothing was handed over.
pub(crate) fn run(setup: &Recovery) -> Result<(), BoxError> {
    let (log, mut orders) = setup.load(1 << 20)?;
    let (first_state, second_state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let mut first = setup.start(first_state.path())?;
    first.wait_for_all(&*log)?;
    let steady = longest_stall(&log, &mut orders, STEADY)?;

    let second = setup.start(second_state.path())?;
    let joining = longest_stall(&log, &mut orders, WATCHED)?;
    drop(second);
    let after_kill = longest_stall(&log, &mut orders, WATCHED)?;
    first.wait_for_all(&*log)?;
    println!(
        r#"{{"keys":{},"steady_seconds":{steady:.2},"hand_over_seconds":{joining:.2},"take_over_seconds":{after_kill:.2}}}"#,
        setup.keys
    );
    Ok(())
}

/// Writes orders for a while. Gives the longest time in which some partition's position stood still.
fn longest_stall(
    log: &Arc<dyn Log>,
    orders: &mut impl Iterator<Item = Order>,
    period: Duration,
) -> Result<f64, BoxError> {
    let (start, mut moved, mut longest) = (Instant::now(), BTreeMap::new(), Duration::ZERO);
    while start.elapsed() < period {
        orders::append(log, orders.take(ORDERS_A_ROUND))?;
        for (partition, position) in log.positions(ID)? {
            let (offset, since) = moved.entry(partition).or_insert((position.offset, start));
            longest = longest.max(since.elapsed());
            if position.offset != *offset {
                (*offset, *since) = (position.offset, Instant::now());
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(longest.as_secs_f64())
}
