//! Blocks of free ports, which stay ours while a broker is down.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};

/// As in the script.
pub(crate) const PORTS_PER_BROKER: u16 = 10;
pub(crate) const MAX_BROKERS: u16 = 5;
const BLOCK: u16 = PORTS_PER_BROKER * MAX_BROKERS;

#[derive(Debug)]
pub(crate) struct Ports {
    pub(crate) first: u16,
    /// Keeps other tests off the block, in this process and in others.
    _lock: File,
}

impl Ports {
    pub(crate) fn reserve() -> Self {
        // The default lies below the ports that the system gives to outgoing connections.
        let range = std::env::var("MILLBECK_TEST_PORTS").unwrap_or_else(|_| "20000-29999".into());
        let (low, high): (u16, u16) = range
            .split_once('-')
            .and_then(|(low, high)| low.parse().ok().zip(high.parse().ok()))
            .expect("MILLBECK_TEST_PORTS should be like 20000-29999");
        (low.next_multiple_of(BLOCK)..=high.saturating_sub(BLOCK - 1))
            .step_by(BLOCK.into())
            .find_map(Self::take)
            .unwrap_or_else(|| panic!("no {BLOCK} ports in a row are free in {range}"))
    }

    fn take(first: u16) -> Option<Self> {
        let path = std::env::temp_dir().join(format!("millbeck-ports-{first}.lock"));
        let lock = File::create(path).ok()?;
        lock.try_lock().ok()?;
        (first..first + BLOCK)
            .all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
            .then_some(Self { first, _lock: lock })
    }
}
