//! What all requests share.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use millbeck_sql::service::Service;
use millbeck_sql::syntax::ast::{Statement, StatementKind};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::Limits;
use crate::error::{Code, Result};
use crate::ksql::Connect;
use crate::{Config, Stopping};

pub(crate) struct App {
    pub config: Config,
    /// The URL by which other servers reach this one.
    pub address: String,
    connect: Option<Connect>,
    pub stopping: Stopping,
    /// Probes are answered while it is being opened.
    service: OnceLock<Service>,
    push_slots: Arc<Semaphore>,
    pull_slots: Arc<Semaphore>,
    /// When the present second began, and the pull queries since.
    recent_pulls: Mutex<(Instant, u32)>,
}

impl App {
    pub(crate) fn new(config: Config, address: String, connect: Option<Connect>) -> Self {
        let Limits {
            push_queries,
            pull_queries,
            ..
        } = config.limits;
        Self {
            config,
            address,
            connect,
            stopping: Stopping::default(),
            service: OnceLock::new(),
            push_slots: Arc::new(Semaphore::new(push_queries)),
            pull_slots: Arc::new(Semaphore::new(pull_queries)),
            recent_pulls: Mutex::new((Instant::now(), 0)),
        }
    }

    pub(crate) fn open_for_business(&self, service: Service) {
        self.service.get_or_init(|| service);
    }

    pub(crate) fn service(&self) -> Result<&Service> {
        if self.stopping.has_begun() {
            return Err(Code::ShuttingDown.because("the server is shutting down"));
        }
        let service = self.service.get();
        service.ok_or_else(|| Code::Starting.because("the server is still starting"))
    }

    pub(crate) fn connect(&self) -> Result<&Connect> {
        let missing = || {
            Code::BadStatement
                .because("this server has no Kafka Connect cluster; set ksql.connect.url")
        };
        self.connect.as_ref().ok_or_else(missing)
    }

    /// This server as `host:port`.
    pub(crate) fn host(&self) -> &str {
        host_of(&self.address)
    }

    /// A place among the open queries of this one's kind, which is held for as long as it runs.
    pub(crate) fn slot_for(&self, query: &Statement) -> Result<OwnedSemaphorePermit> {
        match &query.kind {
            StatementKind::Select(select) if select.emit.is_none() => self.pull_slot(),
            StatementKind::SelectConstants(_) => self.pull_slot(),
            _ => self.push_slot(),
        }
    }

    fn push_slot(&self) -> Result<OwnedSemaphorePermit> {
        self.push_slots.clone().try_acquire_owned().map_err(|_| {
            Code::TooManyPushQueries.because(format_args!(
                "{} push queries are open, which is the limit that ksql.max.push.queries sets; end one first",
                self.config.limits.push_queries
            ))
        })
    }

    pub(crate) fn pull_slot(&self) -> Result<OwnedSemaphorePermit> {
        if let Some(most) = self.config.limits.pulls_a_second {
            let mut recent = self
                .recent_pulls
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if recent.0.elapsed() >= Duration::from_secs(1) {
                *recent = (Instant::now(), 0);
            }
            if recent.1 >= most {
                let message =
                    format!("ksql.query.pull.max.qps allows {most} pull queries a second");
                return Err(Code::RateLimited.because(message));
            }
            recent.1 += 1;
        }
        self.pull_slots.clone().try_acquire_owned().map_err(|_| {
            Code::RateLimited.because(format_args!(
                "{} pull queries are open, which is the limit that ksql.query.pull.max.concurrent.requests sets",
                self.config.limits.pull_queries
            ))
        })
    }
}

pub(crate) fn host_of(url: &str) -> &str {
    url.split_once("://").map_or(url, |(_, host)| host)
}

/// Runs work that may block. A panic ends only its own request.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|cause| Code::Internal.because(cause))?
}
