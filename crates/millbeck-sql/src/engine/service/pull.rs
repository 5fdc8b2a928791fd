//! Pull queries, on whichever servers hold their partitions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use millbeck::log::{Clock, SystemClock};
use millbeck::{Holder, Location, Reach};
use millbeck_formats::Row;

use super::gather::Gatherer;
use super::keeper::Started;
use super::query::{Counted, Rows, schema_text, strict_schema};
use super::{Cancel, Forwarded, Header, Query, QueryKind, Result, Service};
use crate::SqlError;
use crate::build::{Finisher, PullReader, StoredTable};
use crate::engine::RowSink;
use crate::engine::session::{self, Session};
use crate::engine::tail::Tail;
use crate::plan::{Plan, PullFrom, PullQuery};
use crate::syntax::ast::Statement;

/// For a partition that is being restored or is changing hands.
const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(25);

pub(super) struct Pull {
    service: Service,
    query: Arc<PullQuery>,
    sql: String,
    session: Session,
}

/// Why a partition gave not all of its rows.
enum Miss {
    /// Another copy, or a later attempt, may do.
    Unanswered(SqlError),
    Final(SqlError),
}

pub(super) fn new_id() -> String {
    format!("query_{}", SystemClock.now_ms())
}

impl Pull {
    pub(super) fn open(
        service: &Service,
        query: Arc<PullQuery>,
        statement: &Statement,
        session: Session,
    ) -> Result<Query> {
        let kind = match query.from {
            PullFrom::Topic => QueryKind::StreamPull,
            PullFrom::Query(_) | PullFrom::Materialised => QueryKind::TablePull,
        };
        let header = Header {
            id: new_id(),
            kind,
            schema: match kind {
                QueryKind::TablePull if session.settings.planner.is_strict => {
                    strict_schema(&query, statement)
                }
                _ => schema_text(&query.columns, |index| {
                    kind == QueryKind::TablePull && query.is_key(index)
                }),
            },
            columns: query.columns.clone(),
            is_key: (0..query.columns.len())
                .map(|index| query.is_key(index))
                .collect(),
            identity: None,
        };
        let limit = query.limit;
        let pull = Self {
            service: service.clone(),
            query,
            sql: statement.normalised.clone(),
            session,
        };
        Ok(Query {
            header,
            limit,
            cancel: Cancel::default(),
            rows: Rows::Pull(pull.into()),
        })
    }

    pub(super) fn run(self, sink: &mut Counted<'_>) -> Result<()> {
        let reader = PullReader::new(&self.query, &self.session.catalog)?;
        if self.query.finish.is_empty() {
            return self.read(&reader, sink);
        }
        let share = self.service.0.workspace.share();
        let finisher = Finisher::new(&self.query, reader.errors(), &share.space);
        let mut gatherer = Gatherer::new(finisher, sink);
        let read = self.read(&reader, &mut Counted::new(&mut gatherer, None));
        gatherer.finish(read)
    }

    fn read(&self, reader: &PullReader<'_>, sink: &mut Counted<'_>) -> Result<()> {
        match self.query.from {
            PullFrom::Topic => self.read_stream(reader, sink),
            PullFrom::Query(_) => self.read_partitions(reader, sink),
            PullFrom::Materialised => {
                let (application, table) =
                    self.service.caught_up_copy(self.query.source(), sink)?;
                let rows = reader.read_table(&*application, &table, Reach::default())?;
                pass_on(rows, sink)
            }
        }
    }

    fn read_partitions(&self, reader: &PullReader<'_>, sink: &mut Counted<'_>) -> Result<()> {
        let partitions = |started: &Started, table: &StoredTable| {
            let count = table.locations(&started.application)?.len() as u32;
            Ok(table
                .partitions(&self.query, count)
                .unwrap_or_else(|| (0..count).collect()))
        };
        for partition in self.retrying(|| self.with_table(partitions).map_err(Miss::Unanswered))? {
            if !sink.is_full() {
                self.retrying(|| self.read_partition(partition, reader, sink))?;
            }
        }
        Ok(())
    }

    fn read_stream(&self, reader: &PullReader<'_>, mut sink: &mut Counted<'_>) -> Result<()> {
        let source = self.query.source();
        let mut tail = Tail::bounded(self.service.log(), &source.topic, None)?;
        let mut last_flush = Instant::now();
        while !sink.is_full()
            && let Some(copied) = tail.next_certain()?
        {
            match reader.read_record(copied.partition, &copied.record()) {
                Ok(row) => row
                    .map_or(Ok(()), |row| sink.row(&row))
                    .map_err(SqlError::runtime)?,
                Err(rejection) => self.service.0.processing_log.skipped(
                    "a pull query",
                    source,
                    &copied,
                    &rejection,
                ),
            }
            // So that a long search ends when its client has gone.
            if last_flush.elapsed() > Duration::from_secs(1) {
                sink.flush().map_err(SqlError::runtime)?;
                last_flush = Instant::now();
            }
        }
        Ok(())
    }

    fn retrying<T>(&self, mut attempt: impl FnMut() -> Result<T, Miss>) -> Result<T> {
        let start = Instant::now();
        loop {
            match attempt() {
                Ok(found) => return Ok(found),
                Err(Miss::Unanswered(_)) if start.elapsed() < TIMEOUT && self.may_come_back() => {
                    std::thread::sleep(RETRY_PAUSE)
                }
                Err(Miss::Unanswered(error) | Miss::Final(error)) => return Err(error),
            }
        }
    }

    fn keeper(&self) -> &str {
        match &self.query.from {
            PullFrom::Query(keeper) => &keeper.id,
            _ => "",
        }
    }

    fn may_come_back(&self) -> bool {
        let (view, id) = (self.service.view(), self.keeper());
        let has_failed = view
            .troubles
            .get(id)
            .is_some_and(|trouble| trouble.is_waiting());
        view.session.catalog.query(id).is_some()
            && !view.session.catalog.is_paused(id)
            && !has_failed
    }

    fn with_table<T>(&self, work: impl FnOnce(&Started, &StoredTable) -> Result<T>) -> Result<T> {
        let (view, id) = (self.service.view(), self.keeper());
        let started = view
            .started
            .get(id)
            .and_then(|started| Some((started, started.table.as_ref()?)));
        let state = if view.session.catalog.is_paused(id) {
            "paused"
        } else {
            "not running"
        };
        let (started, table) = started.ok_or_else(|| {
            SqlError::runtime(format_args!("{id}, which keeps this table, is {state}"))
        })?;
        work(started, table)
    }

    fn locations(&self) -> Result<Vec<Location>> {
        self.with_table(|started, table| table.locations(&started.application))
    }

    fn read_partition(
        &self,
        partition: u32,
        reader: &PullReader<'_>,
        sink: &mut Counted<'_>,
    ) -> Result<(), Miss> {
        let locations = self.locations().map_err(Miss::Unanswered)?;
        let location = locations
            .iter()
            .find(|location| location.partition == partition);
        let serving = self.session.settings.serving;
        let is_fresh = |standby: &&Holder| {
            serving.reads_standbys
                && standby
                    .lag
                    .is_some_and(|lag| lag <= serving.most_standby_lag)
        };
        let holders = location
            .iter()
            .flat_map(|it| it.active.iter().chain(it.standbys.iter().filter(is_fresh)));
        let mut miss = SqlError::runtime(format_args!(
            "no server has partition {partition} of this table just now"
        ));
        for holder in holders {
            let before = sink.count();
            let read = match (&holder.server, &self.service.0.membership) {
                (Some(server), Some(membership)) if !holder.is_local => {
                    let request = Forwarded {
                        sql: self.sql.clone(),
                        settings: self.session.settings.without_those_of_process(),
                        partition,
                    };
                    membership
                        .pull(server, &request)
                        .and_then(|rows| pass_on(rows, sink))
                }
                _ => self.read_here(partition, reader, sink),
            };
            match read {
                Ok(()) => return Ok(()),
                // Another copy would give those rows again.
                Err(error) if sink.count() > before => return Err(Miss::Final(error)),
                Err(error) => miss = error,
            }
        }
        Err(Miss::Unanswered(miss))
    }

    fn read_here(
        &self,
        partition: u32,
        reader: &PullReader<'_>,
        sink: &mut Counted<'_>,
    ) -> Result<()> {
        let reach = Reach::default().partitions([partition]);
        let reach = if self.session.settings.serving.reads_standbys {
            reach.standbys()
        } else {
            reach
        };
        self.with_table(|started, table| {
            pass_on(
                reader.read_table(&*started.application, table, reach)?,
                sink,
            )
        })
    }
}

fn pass_on(mut rows: impl Iterator<Item = Result<Row>>, mut sink: &mut Counted<'_>) -> Result<()> {
    while !sink.is_full()
        && let Some(row) = rows.next()
    {
        sink.row(&row?).map_err(SqlError::runtime)?;
    }
    Ok(())
}

impl Service {
    /// Answers another server's pull query from this one's copy of a partition.
    pub fn answer_forwarded(&self, request: &Forwarded, sink: &mut dyn RowSink) -> Result<()> {
        let first = |mut errors: Vec<SqlError>| errors.remove(0);
        let mut client = self.client();
        request
            .settings
            .iter()
            .try_for_each(|(name, value)| client.set(name, value))?;
        let statement = session::parse_stored(&request.sql, self.view().session.catalog.aliases())
            .map_err(first)?;
        let (Plan::Pull(query), session) = client.plan(&statement).map_err(first)? else {
            return Err(SqlError::unplaced_mistake(
                "only pull queries are forwarded",
            ));
        };
        let pull = Pull {
            service: self.clone(),
            query,
            sql: String::new(),
            session,
        };
        let reader = PullReader::new(&pull.query, &pull.session.catalog)?;
        // Only the asker can tell which rows are within the limit, if it sorts or groups them.
        let limit = pull.query.limit.filter(|_| pull.query.finish.is_empty());
        pull.read_here(request.partition, &reader, &mut Counted::new(sink, limit))
    }
}
