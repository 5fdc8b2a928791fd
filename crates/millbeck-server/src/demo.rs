//! A week of flights out of New York, replayed for ever as if they were leaving now.
//!
//! `examples/data/README.md` says where they come from.

use std::time::Duration;

use millbeck::BoxError;
use millbeck_formats::Row;
use millbeck_formats::files::{FileOptions, RowReader, SortSpace, Source};
use millbeck_sql::service::{Inserter, Service};

use crate::{Error, Stopping, queries_file};

const FLIGHTS: &[u8] = include_bytes!("../data/flights.csv");
const AIRLINES: &[u8] = include_bytes!("../data/airlines.csv");
const TICK: Duration = Duration::from_millis(200);
const FLIGHTS_A_TICK: usize = 8;

pub(crate) struct Replay {
    inserter: Inserter,
    flights: Vec<Row>,
}

impl Replay {
    pub(crate) fn prepare(service: &Service) -> Result<Self, Error> {
        queries_file::run_once(service, include_str!("demo.sql"), "the demo")?;
        let (inserter, airlines) = read(service, "AIRLINES", AIRLINES).map_err(Error::new)?;
        insert(&inserter, &airlines).map_err(Error::new)?;
        let (inserter, flights) = read(service, "FLIGHTS", FLIGHTS).map_err(Error::new)?;
        Ok(Self { inserter, flights })
    }

    pub(crate) fn run(self, stopping: &Stopping) {
        let ticks = self.flights.chunks(FLIGHTS_A_TICK).cycle();
        for flights in ticks.take_while(|_| !stopping.has_begun()) {
            if let Err(error) = insert(&self.inserter, flights) {
                return tracing::warn!(%error, "the demo's flights have stopped");
            }
            std::thread::sleep(TICK);
        }
    }
}

fn read(
    service: &Service,
    name: &str,
    csv: &'static [u8],
) -> Result<(Inserter, Vec<Row>), BoxError> {
    let inserter = service.client().inserter(name)?;
    let columns: Vec<_> = inserter.target().fields().cloned().collect();
    let rows = RowReader::open(
        Source::pipe(csv),
        &columns,
        &FileOptions::default(),
        &SortSpace::default(),
    )?;
    Ok((
        inserter,
        rows.map(|row| Ok(row?.values))
            .collect::<Result<_, BoxError>>()?,
    ))
}

fn insert(inserter: &Inserter, rows: &[Row]) -> Result<(), BoxError> {
    let mut batch = inserter.batch();
    rows.iter().try_for_each(|row| batch.add(row, None))?;
    Ok(batch.commit()?)
}
