//! Which instances hold a task's stores.

use millbeck_log::TaskId;

use super::{Duty, Roster};

/// Where one partition of a store is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The partition.
    pub partition: u32,
    /// The instance that runs its task. There is none while the task is changing hands, and none is
    /// known while this instance is joining its group.
    pub active: Option<Holder>,
    /// The instances that keep copies, warm-ups included. The one with the least lag is first.
    pub standbys: Vec<Holder>,
}

/// An instance that has one partition of a store.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// Its [`application_server`](crate::Settings::application_server).
    pub server: Option<String>,
    /// Whether it is the instance that was asked.
    pub is_local: bool,
    /// The changelog records that its task has yet to apply, unless its stores are still being opened.
    /// That of the instance which was asked is current. Another's is as of the last rebalance.
    pub lag: Option<u64>,
}

impl Location {
    /// What to do about a partition that is not here.
    pub(crate) fn advice(&self) -> String {
        match self.active.as_ref().filter(|holder| !holder.is_local) {
            Some(Holder {
                server: Some(server),
                ..
            }) => format!("ask the one at {server}"),
            Some(_) => "another has it, which has no `application.server`".to_owned(),
            None => "it is changing hands, so try again".to_owned(),
        }
    }
}

impl Roster {
    pub(crate) fn locate(&self, task: TaskId) -> Location {
        let books = self.books();
        let (mut active, mut standbys) = (None, Vec::new());
        let mut add = |is_active, holder| match is_active {
            true => active = Some(holder),
            false => standbys.push(holder),
        };
        if let Some(slot) = books.slots.get(&task)
            && let Some(duty) = slot.duty
        {
            let holder = Holder {
                server: self.profile.server.clone(),
                is_local: true,
                lag: slot.lag,
            };
            add(duty == Duty::Run, holder);
        }
        let elsewhere = books.orders.elsewhere.iter();
        for copy in elsewhere.filter(|copy| copy.task == task.into()) {
            let holder = Holder {
                server: books.orders.servers.get(copy.member).cloned().flatten(),
                is_local: false,
                lag: Some(copy.lag),
            };
            add(copy.is_active, holder);
        }
        standbys.sort_by_key(|holder| holder.lag.unwrap_or(u64::MAX));
        Location {
            partition: task.partition,
            active,
            standbys,
        }
    }
}
