//! A fuzzer that runs as an ordinary test: it feeds a reader seeded mutations of valid inputs.
//!
//! | variable | |
//! |---|---|
//! | `MILLBECK_FUZZ_SECONDS` | each test goes on for this long |
//! | `MILLBECK_FUZZ_SEED` | gives other mutations |
//! | `MILLBECK_FUZZ_SHOW` | prints each input first, to find one that aborts the process |

mod corpus;
mod mutate;

use std::cell::Cell;
use std::panic::{self, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use corpus::Corpus;

/// Reads an input, and says whether it was accepted.
pub type Reader = fn(&[u8]) -> bool;

/// What Rust gives a thread by default.
const STACK_BYTES: usize = 2 << 20;
/// One input takes milliseconds. This only turns a hang into a failure that shows it.
const PATIENCE: Duration = Duration::from_secs(30);

thread_local! {
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// Gives a reader this many mutations of the seeds.
///
/// # Panics
///
/// With the input, if the reader hangs or panics, even if it catches the panic itself. Also if it
/// accepts all of the mutations or none, as the test then shows little.
#[track_caller]
pub fn fuzz(rounds: u64, seeds: Vec<Vec<u8>>, read: Reader) {
    if let Err(fault) = run(rounds, seeds, read, PATIENCE) {
        panic!("{fault}");
    }
}

/// Does work on a thread whose stack has the default size, whatever the environment says.
pub fn on_default_stack<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    spawn(work)
        .join()
        .unwrap_or_else(|cause| panic::resume_unwind(cause))
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    builder.spawn(work).expect("a thread can be started")
}

/// How far a run has come.
#[derive(Default)]
struct Progress {
    tried: u64,
    accepted: u64,
    input: Vec<u8>,
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(rounds: u64, seeds: Vec<Vec<u8>>, read: Reader, patience: Duration) -> Result<(), String> {
    note_panics();
    let (progress, (sender, outcome)) = (Arc::<Mutex<Progress>>::default(), mpsc::channel());
    let shared = Arc::clone(&progress);
    spawn(move || sender.send(survives(rounds, seeds, read, &shared)));
    let fault = loop {
        let tried = lock(&progress).tried;
        match outcome.recv_timeout(patience) {
            Ok(true) => break None,
            Ok(false) | Err(RecvTimeoutError::Disconnected) => break Some("a panic"),
            Err(_) if lock(&progress).tried == tried => break Some("a hang"),
            Err(RecvTimeoutError::Timeout) => {}
        }
    };
    let last = lock(&progress);
    if let Some(fault) = fault {
        return Err(format!("{fault} on b\"{}\"", last.input.escape_ascii()));
    }
    let summary = format!("accepted {} of {} inputs", last.accepted, last.tried);
    println!("{summary}");
    let is_mixed = (1..last.tried).contains(&last.accepted);
    is_mixed.then_some(()).ok_or(summary)
}

fn survives(rounds: u64, seeds: Vec<Vec<u8>>, read: Reader, progress: &Mutex<Progress>) -> bool {
    let mut corpus = Corpus::new(seeds, number("MILLBECK_FUZZ_SEED"));
    let end = Instant::now() + Duration::from_secs(number("MILLBECK_FUZZ_SECONDS"));
    let is_shown = env::var_os("MILLBECK_FUZZ_SHOW").is_some();
    while lock(progress).tried < rounds || Instant::now() < end {
        let input = corpus.mutation();
        if is_shown {
            eprintln!("b\"{}\"", input.escape_ascii());
        }
        lock(progress).input.clone_from(&input);
        let outcome = catch_unwind(|| read(&input)).ok();
        let Some(is_accepted) = outcome.filter(|_| !HAS_PANICKED.get()) else {
            return false;
        };
        lock(progress).tried += 1;
        if is_accepted {
            lock(progress).accepted += 1;
            corpus.keep(input);
        }
    }
    true
}

fn number(variable: &str) -> u64 {
    env::var(variable).map_or(0, |text| text.parse().expect("a whole number"))
}

/// The runtime turns an operator's panic into an error, which a reader would take for a refusal.
fn note_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            HAS_PANICKED.set(true);
            earlier(info);
        }));
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(read: Reader, patience: Duration) -> Option<String> {
        run(2000, vec![b"size 12".to_vec()], read, patience).err()
    }

    fn size(input: &[u8]) -> Option<i64> {
        let text = str::from_utf8(input).ok()?;
        text.strip_prefix("size ")?.parse().ok()
    }

    #[test]
    fn an_overflow_is_found_even_if_it_is_caught() {
        assert_eq!(fault(|input| size(input).is_some(), PATIENCE), None);
        let adds = |input: &[u8]| {
            catch_unwind(|| size(input).map(|size| size.strict_add(1))).is_ok_and(|it| it.is_some())
        };
        let found = fault(adds, PATIENCE).unwrap();
        assert_eq!(found, "a panic on b\"size 9223372036854775807\"");
    }

    #[test]
    fn a_hang_is_found() {
        let waits = |_: &[u8]| loop {
            thread::park();
        };
        let found = fault(waits, Duration::from_millis(10)).unwrap();
        assert!(found.starts_with("a hang on"), "{found}");
    }

    #[test]
    fn a_reader_that_accepts_nothing_fails() {
        let found = fault(|_| false, PATIENCE).unwrap();
        assert!(found.starts_with("accepted 0 of"), "{found}");
    }
}
