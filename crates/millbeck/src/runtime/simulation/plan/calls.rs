//! Calls to a service that is slow, that fails, and that sometimes never answers.

use std::collections::BTreeSet;
use std::future::{pending, poll_fn};
use std::sync::Mutex;
use std::task::Poll;

use fastrand::Rng;

use super::Draft;
use super::flow::{Amount, Events, Flow, Order, duration, mix};
use crate::committer::lock;
use crate::{BoxError, Calls};

struct Service {
    random: Rng,
    /// It lets no call down twice, so that each ends soon when the faults cease.
    let_down: BTreeSet<(i64, i64)>,
}

impl Service {
    fn call(
        &mut self,
        key: i64,
        amount: i64,
    ) -> impl Future<Output = Result<Amount, BoxError>> + use<> {
        let lets_down = self.random.u32(0..6) == 0 && self.let_down.insert((key, amount));
        let (is_silent, mut polls) = (self.random.u32(0..4) == 0, self.random.u32(0..6));
        async move {
            let answer = poll_fn(|context| {
                if polls == 0 {
                    return Poll::Ready(Amount(mix(amount, 1)));
                }
                polls -= 1;
                context.waker().wake_by_ref();
                Poll::Pending
            });
            match (answer.await, lets_down, is_silent) {
                (answer, false, _) => Ok(answer),
                (_, true, false) => Err("the service is down".into()),
                (_, true, true) => pending().await,
            }
        }
    }
}

/// No answer may be late for a step below, however long it takes.
pub(super) fn map_async(draft: &mut Draft, above: Events) -> Option<Flow> {
    let calls = Calls::new(draft.random.usize(1..=6), duration(300))
        .retries(u32::MAX, duration(draft.random.choice([0, 20])?))
        .max_waiting(draft.random.choice([0, 3, 100])?);
    let service = Mutex::new(Service {
        random: draft.random.fork(),
        let_down: BTreeSet::new(),
    });
    let (input, has_new_key) = match draft.may_hold_source {
        true => (above.stream.clone(), above.has_new_key),
        false => (above.stream.repartition(above.partitions), false),
    };
    let stream = input.map_async(calls, move |key, amount| lock(&service).call(key, amount.0));
    let mut rows = above.rows.clone();
    (rows.iter_mut()).for_each(|row| row.amount = mix(row.amount, 1));
    Some(Flow::Stream(Events {
        order: above.order.min(Order::OfEachKey),
        has_new_key,
        ..above.then(stream, rows)
    }))
}
