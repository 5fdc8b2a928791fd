//! Putting a stream in the order of its timestamps.

use std::time::Duration;

use millbeck_state::Layout;

use super::Stream;
use super::sink::NullKeys;
use crate::Data;
use crate::operators::GraceBuffer;
use crate::time::millis;
use crate::topology::{Node, Role, StoreSpec};

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Holds each record until time is `grace` past it, and lets each task's records go in the order of
    /// their timestamps, and then of their keys. Shuffles first if the key has changed.
    ///
    /// Time waits for the slowest writer of a shuffle. So with no grace at all, records that were in
    /// order in each input partition are in order here, however far one task ran ahead. A record that is
    /// later than the grace passes at once, as do null keys and values. Waiting records are in a store.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// builder.stream(&input).in_time_order(Duration::from_secs(1)).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// for timestamp in [300, 100, 2_000] {
    ///     driver.send(&input, 1, 0, timestamp)?;
    /// }
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 0, 100), Record::new(1, 0, 300)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn in_time_order(&self, grace: Duration) -> Self {
        let (keys, grace_ms) = (self.keys.clone(), millis(grace));
        let place = self.add_keyed(keys.clone(), NullKeys::Keep, |parent| {
            let mut node = Node::new("order", Role::Stateful, vec![parent], move |wiring| {
                let next = wiring.next::<K, V>();
                GraceBuffer::wire(wiring, keys.clone(), grace_ms, next)
            });
            node.stores.push(StoreSpec {
                suffix: "",
                layout: Layout::KeyValue,
            });
            node
        });
        place.note_encodings(self.keys.encoding(), V::ENCODING);
        Stream::new(place, self.keys.clone(), false)
    }
}
