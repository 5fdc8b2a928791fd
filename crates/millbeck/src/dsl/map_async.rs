//! Mapping a stream's values through another service.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use millbeck_state::{BoxError, Layout};

use super::Stream;
use crate::operators::{AsyncMap, Attempt, CallRules, Recover, Service, Spawn, caught, hand_over};
use crate::time::millis;
use crate::topology::{Node, Role, StoreSpec};
use crate::{Data, Error};

/// How many inputs may wait for each call in flight, unless that is set.
const WAITING_PER_CALL: usize = 16;

/// How an [async map](Stream::map_async) makes its calls. The bounds are for each task.
#[derive(Clone)]
pub struct Calls {
    rules: CallRules,
    spawn: Option<Arc<Spawn>>,
}

/// Why the last attempt at a call gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// It was given up after this long.
    #[error("there was no answer within {0:?}")]
    TimedOut(Duration),
    /// It returned this error.
    #[error("{0}")]
    Failed(BoxError),
}

impl Calls {
    /// At most `max_in_flight` calls at a time. An attempt that has not ended after `timeout`, by the
    /// wall clock, is dropped and has failed. None is tried again, unless there are [retries](Self::retries).
    pub fn new(max_in_flight: usize, timeout: Duration) -> Self {
        let rules = CallRules {
            max_in_flight,
            max_waiting: max_in_flight.saturating_mul(WAITING_PER_CALL),
            timeout,
            retries: 0,
            backoff: Duration::ZERO,
        };
        Self { rules, spawn: None }
    }

    /// Tries a call that has failed or timed out up to `count` more times. The first wait is `backoff`,
    /// and each is twice the last, up to 64 times that. A call that waits keeps its place among those
    /// in flight, so a service in trouble gets fewer.
    pub fn retries(mut self, count: u32, backoff: Duration) -> Self {
        (self.rules.retries, self.rules.backoff) = (count, backoff);
        self
    }

    /// Stops the task from reading while it has this many inputs besides the calls that may be in
    /// flight. The default is 16 for each of those. More let other keys get past one that is busy.
    pub fn max_waiting(mut self, inputs: usize) -> Self {
        self.rules.max_waiting = inputs;
        self
    }

    /// Runs each attempt, from the making of its future on, as a job of an executor. That is what
    /// tokio's futures need: `calls.run_on(move |job| handle.spawn(job))`.
    ///
    /// What `spawn` returns is dropped. A job ends by itself if its attempt times out or its task closes.
    /// If the executor drops one, the application stops.
    pub fn run_on<H>(
        mut self,
        spawn: impl Fn(Pin<Box<dyn Future<Output = ()> + Send>>) -> H + Send + Sync + 'static,
    ) -> Self {
        self.spawn = Some(Arc::new(move |job| drop(spawn(job))));
        self
    }
}

impl<K: Clone + Send + 'static, V: Data> Stream<K, V> {
    /// Replaces each value with the answer to a call, and goes on with other records meanwhile.
    ///
    /// A key's calls are made one at a time and in order; records with a null key have no order. Results
    /// keep their input's timestamp and headers. Inputs wait in a store, and hold the task's clocks back,
    /// so a slow answer is never late for a window. **A call may be repeated after a crash**, but its
    /// result appears once. Nothing is shuffled.
    ///
    /// The worker polls the futures, which must not block it, unless they [run on](Calls::run_on) an
    /// executor. A panic, or a failure of the last attempt, is a
    /// [processing failure](crate::Settings::on_processing_error) with no input record.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// async fn rate_of(currency: &str) -> Result<i64, BoxError> {
    ///     Ok(if currency == "EUR" { 3 } else { 1 })
    /// }
    ///
    /// let [sales, priced] = ["sales", "priced"].map(Topic::<String, i64>::new);
    /// let builder = Builder::new();
    /// let calls = Calls::new(100, Duration::from_secs(2)).retries(3, Duration::from_millis(50));
    /// let convert = |currency: String, amount| async move { Ok(amount * rate_of(&currency).await?) };
    /// builder.stream(&sales).map_async(calls, convert).to(&priced);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&sales, "EUR".into(), 10, 0)?;
    /// assert_eq!(driver.read(&priced)?[0].value, 30);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn map_async<W, F>(
        &self,
        calls: Calls,
        call: impl Fn(K, V) -> F + Send + Sync + 'static,
    ) -> Stream<K, W>
    where
        W: Clone + Send + 'static,
        F: Future<Output = Result<W, BoxError>> + Send + 'static,
    {
        let fail = |_: &K, _, error: CallError| Err(Error::function("map_async")(error.into()));
        self.calling(calls, call, Box::new(fail))
    }

    /// As [`map_async`](Self::map_async), but if the last attempt fails, `otherwise` makes the result from
    /// the input. So such records can be kept, and branched off to a topic of their own.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, String>::new);
    /// # let builder = Builder::new();
    /// let translate = |_, _| async { Err("the service is down".into()) };
    /// let as_it_is = |_: &i64, text, error| format!("{text} ({error})");
    /// let calls = Calls::new(8, Duration::from_secs(1));
    /// builder.stream(&input).map_async_or_else(calls, translate, as_it_is).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, "hej".into(), 0)?;
    /// assert_eq!(driver.read(&output)?[0].value, "hej (the service is down)");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn map_async_or_else<W, F>(
        &self,
        calls: Calls,
        call: impl Fn(K, V) -> F + Send + Sync + 'static,
        otherwise: impl Fn(&K, V, CallError) -> W + Send + Sync + 'static,
    ) -> Stream<K, W>
    where
        W: Clone + Send + 'static,
        F: Future<Output = Result<W, BoxError>> + Send + 'static,
    {
        let recover = move |key: &K, value, error| Ok(otherwise(key, value, error));
        self.calling(calls, call, Box::new(recover))
    }

    fn calling<W, F>(
        &self,
        Calls { rules, spawn }: Calls,
        call: impl Fn(K, V) -> F + Send + Sync + 'static,
        recover: Box<Recover<K, V, W>>,
    ) -> Stream<K, W>
    where
        W: Clone + Send + 'static,
        F: Future<Output = Result<W, BoxError>> + Send + 'static,
    {
        if rules.max_in_flight == 0 || millis(rules.timeout) == 0 {
            self.place.refuse(
                "an async map needs room for a call in flight, and a timeout of at least a millisecond",
            );
        }
        let call = Arc::new(call);
        let start = move |key, value| {
            let call = call.clone();
            let attempt: Attempt<W> = Box::pin(caught(async move { call(key, value).await }));
            match &spawn {
                Some(spawn) => hand_over(attempt, &**spawn),
                None => attempt,
            }
        };
        let service = Arc::new(Service {
            rules,
            keys: self.keys.clone(),
            start: Box::new(start),
            recover,
        });
        let parents = vec![self.place.id];
        let mut node = Node::new("map-async", Role::Stateful, parents, move |wiring| {
            AsyncMap::wire(wiring, service.clone())
        });
        node.stores.push(StoreSpec {
            suffix: "-pending",
            layout: Layout::KeyValue,
        });
        let place = self.place.add(node);
        place.note_encodings(self.keys.encoding(), V::ENCODING);
        self.with_same_keys(place)
    }
}
