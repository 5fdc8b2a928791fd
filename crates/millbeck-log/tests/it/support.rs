use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};

use millbeck_log::{
    Batch, BatchBuilder, Fetched, Log, Offset, Position, RawHeaders, Reader, Receipt, Result,
    TopicPartition, Transaction,
};

pub(crate) fn partition(number: u32) -> TopicPartition {
    TopicPartition::new("topic", number)
}

/// Records are written `key=value`, `key` for a tombstone, and `=value` for a null key.
pub(crate) fn batch(records: &str) -> Batch {
    let mut builder = BatchBuilder::new();
    for record in records.split_whitespace() {
        let (key, value) = record
            .split_once('=')
            .map_or((record, None), |(key, value)| (key, Some(value)));
        let key = (!key.is_empty()).then_some(key.as_bytes());
        builder
            .push(0, key, value.map(str::as_bytes), RawHeaders::NONE)
            .unwrap();
    }
    builder.finish()
}

pub(crate) fn writing(number: u32, records: &str) -> Transaction {
    Transaction {
        batches: vec![(partition(number), batch(records))],
        ..Transaction::default()
    }
}

pub(crate) fn moving_to(offset: Offset) -> Transaction {
    let position = Position {
        offset,
        metadata: b"notes".to_vec(),
    };
    Transaction {
        positions: vec![(partition(0), position)],
        ..Transaction::default()
    }
}

pub(crate) fn trimming_to(offset: Offset) -> Transaction {
    Transaction {
        trims: vec![(partition(0), offset)],
        ..Transaction::default()
    }
}

pub(crate) fn commit(log: &dyn Log, group: &str, transaction: Transaction) -> Result<Receipt> {
    log.writer(Some(group))?.commit(transaction).wait()
}

pub(crate) fn append(log: &dyn Log, records: &str) {
    commit(log, "writer", writing(0, records)).unwrap();
}

pub(crate) fn fetch(reader: &mut dyn Reader, max_bytes: usize, waker: &Waker) -> Result<Fetched> {
    loop {
        if let Poll::Ready(fetched) = reader.poll_fetch(max_bytes, waker) {
            return fetched;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Every record from `from` on, as `offset:key=value`.
pub(crate) fn drain(reader: &mut dyn Reader, from: Offset) -> Result<String> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut shown = Vec::new();
    loop {
        let fetched = fetch(reader, 100_000, Waker::noop())?;
        if fetched.batches.is_empty() {
            assert_eq!(fetched.next, fetched.end);
            return Ok(shown.join(" "));
        }
        for record in fetched.batches.iter().flat_map(Batch::records) {
            let record = record?;
            let key = record.key.map(text).unwrap_or_default();
            let value = record
                .value
                .map(|value| format!("={}", text(value)))
                .unwrap_or_default();
            shown
                .extend((record.offset >= from).then(|| format!("{}:{key}{value}", record.offset)));
        }
    }
}

pub(crate) fn contents(log: &dyn Log, number: u32) -> Result<String> {
    let start = log.offsets(&partition(number))?.start;
    drain(&mut *log.reader(&partition(number), start)?, start)
}

/// Like `contents`, without the offsets. On a cluster, markers and aborted records take some.
pub(crate) fn records(log: &dyn Log, number: u32) -> String {
    let contents = contents(log, number).unwrap();
    let records = contents.split(' ').filter_map(|it| it.split_once(':'));
    Vec::from_iter(records.map(|(_, record)| record)).join(" ")
}

/// Asserts what must hold at once in this process, and in the end on a cluster.
#[track_caller]
pub(crate) fn soon(log: &dyn Log, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(log.is_remote() && Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn segment_files(directory: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths
        .filter(|path| path.extension() == Some("segment".as_ref()))
        .collect();
    paths.sort();
    paths
}

#[derive(Default)]
pub(crate) struct Wakes(AtomicUsize);

impl Wakes {
    pub(crate) fn new() -> (Arc<Self>, Waker) {
        let wakes = Arc::<Self>::default();
        (wakes.clone(), wakes.into())
    }

    pub(crate) fn count(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

macro_rules! assert_fails {
    ($outcome:expr, $error:pat $(if $guard:expr)?) => {
        match $outcome.map(drop) {
            Err($error) $(if $guard)? => {}
            other => panic!("expected {}, and got {other:?}", stringify!($error)),
        }
    };
}

pub(crate) use assert_fails;
