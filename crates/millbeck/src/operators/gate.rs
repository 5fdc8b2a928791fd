//! Operators that have a say before the task takes its next record.
//!
//! A record that has begun its way cannot stop for a commit or for another service. So what must be
//! done or waited for first, such as deleting the rows that its time expires, comes here.

use super::Context;
use crate::Result;

impl Context {
    /// Whether the task may take a record with this timestamp now. If not, it asks again in a later turn.
    #[inline]
    pub(crate) fn admits(&mut self, timestamp: i64) -> Result<bool> {
        if self.gates.is_empty() {
            return Ok(true);
        }
        self.ask_gates(timestamp)
    }

    #[inline(never)]
    fn ask_gates(&mut self, timestamp: i64) -> Result<bool> {
        let (gates, mut is_open) = (std::mem::take(&mut self.gates), true);
        let asked = gates.iter().try_for_each(|gate| {
            gate.call(self, |gate, context| {
                is_open = is_open && gate.admits(context, timestamp)? && !context.unfinished;
                Ok(())
            })
        });
        self.gates = gates;
        asked.map(|()| is_open)
    }
}
