//! Looking now and then for [new topics](crate::runtime::late_topics) that match a pattern.

use std::task::Waker;

use super::Station;
use crate::runtime::Errand;
use crate::runtime::late_topics::SEARCH_INTERVAL_MS;

pub(super) struct Search {
    pub(super) due_ms: i64,
    last: Option<Errand<()>>,
}

impl Search {
    pub(super) fn after(now_ms: i64) -> Self {
        Self {
            due_ms: now_ms.saturating_add(SEARCH_INTERVAL_MS),
            last: None,
        }
    }
}

impl Station {
    pub(super) fn search_if_due(&mut self, now_ms: i64) {
        let Some(search) = self.search.as_mut().filter(|it| it.due_ms <= now_ms) else {
            return;
        };
        search.due_ms = now_ms.saturating_add(SEARCH_INTERVAL_MS);
        match search.last.as_ref().map(Errand::poll) {
            Some(None) => return,
            // What it reads already is not affected, and the next search may succeed.
            Some(Some(Err(cause))) => {
                tracing::warn!(application = self.instance.id(), %cause, "cannot look for new topics");
            }
            _ => {}
        }
        let (log, instance) = (self.environment.log.clone(), self.instance.clone());
        search.last = Some(self.environment.errand(Waker::noop(), move || {
            let outcome = instance.deployment.search_for_topics(&*log);
            if instance.deployment.late_topics.has_news() {
                instance.request_rebalance();
            }
            outcome
        }));
    }
}
