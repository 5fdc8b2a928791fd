//! Stepping the group's tasks, and telling a failure from having been replaced.

use std::task::Waker;

use super::Station;
use crate::runtime::Errand;
use crate::{Error, Result};

/// A task has found a gap in its input. If the group's position is beyond it, then this instance is a
/// zombie and its successor has trimmed what it had read. The tasks stand still until the log has said.
pub(super) struct Suspicion {
    cause: Error,
    is_replaced: Errand<bool>,
}

impl Station {
    pub(super) fn run_tasks(&mut self, now_ms: i64, hurry: bool, waker: &Waker) -> Result<bool> {
        let Some((tenure, crew)) = &mut self.tenure else {
            return Ok(false);
        };
        let cause = match &self.suspicion {
            Some(Suspicion { cause, is_replaced }) => match is_replaced.poll() {
                None => return Ok(false),
                Some(Err(error)) if error.is_outage() => {
                    return self.suspect(cause.clone(), waker).map(|()| true);
                }
                Some(Err(error)) => return Err(error),
                Some(Ok(false)) => return Err(cause.clone()),
                Some(Ok(true)) => cause.clone(),
            },
            None => match crew.step(now_ms, hurry, waker) {
                Err(cause) if cause.is_lost_tenure() => cause,
                Err(cause) => return self.suspect(cause, waker).map(|()| true),
                worked => return worked,
            },
        };
        self.instance.roster.end_tenure(Some(*tenure), &cause);
        self.drop_tenure().map(|()| true)
    }

    /// Fails, unless being a zombie could explain `cause`.
    fn suspect(&mut self, cause: Error, waker: &Waker) -> Result<()> {
        let Error::InputLost { partition, gap } = cause.clone() else {
            return Err(cause);
        };
        let (log, group) = (self.environment.log.clone(), self.instance.id().to_owned());
        let is_replaced = self.environment.errand(waker, move || {
            let positions = log.positions_in(&group, &[partition])?;
            Ok(positions.values().any(|it| it.offset > gap.start))
        });
        self.suspicion = Some(Suspicion { cause, is_replaced });
        Ok(())
    }
}
