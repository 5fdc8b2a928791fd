//! Stands between a client and the shared broker, and makes chosen requests go wrong.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use millbeck_kafka::KafkaLog;

use crate::scene::{connect, eventually};

/// Each ends the client's connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mishap {
    LostRequest,
    /// The broker gets the request, and those that are right behind it.
    LostAnswers,
    /// The broker gets the request at `deliver_strays`.
    Stray,
}

#[derive(Default)]
struct State {
    /// What befalls the next requests of a kind. `None` lets one through.
    script: Vec<(ApiKey, Option<Mishap>)>,
    holds: Vec<ApiKey>,
    held: Vec<ApiKey>,
    strays: Vec<Vec<u8>>,
    seen: BTreeSet<(i16, i16)>,
    /// Where clients are sent, if not here.
    advertised: Option<SocketAddr>,
    throttle_ms: i32,
    is_closed: bool,
}

struct Shared {
    broker: SocketAddr,
    address: SocketAddr,
    hides_v2: bool,
    state: Mutex<State>,
    changed: Condvar,
}

pub(crate) struct Proxy(Arc<Shared>);

impl Proxy {
    pub(crate) fn new() -> Self {
        Self::start(false)
    }

    /// Hides the broker's `transaction.version`, so that clients use the first protocol.
    pub(crate) fn with_transactions_v1() -> Self {
        Self::start(true)
    }

    fn start(hides_v2: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            broker: millbeck_brokers::shared().parse().unwrap(),
            address: listener.local_addr().unwrap(),
            hides_v2,
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let proxy = Self(shared.clone());
        std::thread::spawn(move || {
            let is_open = |_: &TcpStream| !shared.state.lock().unwrap().is_closed;
            for client in listener.incoming().flatten().take_while(is_open) {
                let shared = shared.clone();
                std::thread::spawn(move || shared.serve(client));
            }
        });
        proxy
    }

    pub(crate) fn connect(&self, settings: &[(&str, &str)]) -> KafkaLog {
        connect(&self.0.address.to_string(), settings)
    }

    pub(crate) fn after(&self, spared: usize, api: ApiKey, mishap: Mishap) {
        self.0.change(|state| {
            state.script.extend(vec![(api, None); spared]);
            state.script.push((api, Some(mishap)));
        });
    }

    pub(crate) fn has_played_its_script(&self) -> bool {
        self.0.state.lock().unwrap().script.is_empty()
    }

    /// Keeps all requests of a kind waiting, until `release`.
    pub(crate) fn hold(&self, api: ApiKey) {
        self.0.change(|state| state.holds.push(api));
    }

    pub(crate) fn wait_until_held(&self, api: ApiKey) {
        eventually(|| self.held_count(api) > 0);
    }

    pub(crate) fn held_count(&self, api: ApiKey) -> usize {
        let state = self.0.state.lock().unwrap();
        state.held.iter().filter(|&&held| held == api).count()
    }

    pub(crate) fn release(&self, api: ApiKey) {
        self.0.change(|state| {
            state.holds.retain(|&held| held != api);
            state.held.retain(|&held| held != api);
        });
    }

    pub(crate) fn advertise(&self, other: &Self) {
        self.0
            .change(|state| state.advertised = Some(other.0.address));
    }

    /// Has the next answer about metadata say that a quota is exceeded.
    pub(crate) fn throttle(&self, throttle_ms: i32) {
        self.0.change(|state| state.throttle_ms = throttle_ms);
    }

    pub(crate) fn deliver_strays(&self) {
        let strays = std::mem::take(&mut self.0.state.lock().unwrap().strays);
        assert!(!strays.is_empty());
        let mut broker = TcpStream::connect(self.0.broker).unwrap();
        for request in strays {
            exchange(&mut broker, &request).unwrap();
        }
    }

    /// The versions in which a request has been seen.
    pub(crate) fn versions(&self, api: ApiKey) -> Vec<i16> {
        let seen = self.0.state.lock().unwrap().seen.clone().into_iter();
        Vec::from_iter(seen.filter_map(|(key, version)| (key == api as i16).then_some(version)))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.change(|state| state.is_closed = true);
        // Wakes the listener.
        drop(TcpStream::connect(self.0.address));
    }
}

impl Shared {
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
        self.changed.notify_all();
    }

    /// One request at a time, as a broker takes them.
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let mut broker = TcpStream::connect(self.broker)?;
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        loop {
            let request = read_frame(&mut client)?;
            let field = |at: usize| i16::from_be_bytes([request[at], request[at + 1]]);
            let api = ApiKey::try_from(field(4)).unwrap();
            match self.fate(api, field(6)) {
                None => {
                    let answer = exchange(&mut broker, &request)?;
                    client.write_all(&self.disguise(api, answer))?;
                    continue;
                }
                Some(Mishap::LostRequest) => {}
                Some(Mishap::Stray) => self.change(|state| state.strays.push(request)),
                Some(Mishap::LostAnswers) => {
                    exchange(&mut broker, &request)?;
                    client.set_read_timeout(Some(Duration::from_millis(100)))?;
                    while let Ok(request) = read_frame(&mut client) {
                        exchange(&mut broker, &request)?;
                    }
                }
            }
            return client.shutdown(Shutdown::Both);
        }
    }

    fn fate(&self, api: ApiKey, version: i16) -> Option<Mishap> {
        let mut state = self.state.lock().unwrap();
        state.seen.insert((api as i16, version));
        if state.holds.contains(&api) {
            state.held.push(api);
        }
        while state.holds.contains(&api) && !state.is_closed {
            state = self.changed.wait(state).unwrap();
        }
        if state.is_closed {
            return Some(Mishap::LostRequest);
        }
        let next = state
            .script
            .iter()
            .position(|&(scripted, _)| scripted == api)?;
        state.script.remove(next).1
    }

    fn disguise(&self, api: ApiKey, mut answer: Vec<u8>) -> Vec<u8> {
        let advertised = |address: SocketAddr| {
            let port = i32::from(address.port()).to_be_bytes();
            [address.ip().to_string().as_bytes(), &port].concat()
        };
        let mut state = self.state.lock().unwrap();
        if api == ApiKey::Metadata {
            answer[9..13].copy_from_slice(&std::mem::take(&mut state.throttle_ms).to_be_bytes());
        }
        let (old, new) = match api {
            ApiKey::Metadata | ApiKey::FindCoordinator => (
                advertised(self.broker),
                advertised(state.advertised.unwrap_or(self.address)),
            ),
            ApiKey::ApiVersions if self.hides_v2 => {
                (b"transaction.v".to_vec(), b"-------------".to_vec())
            }
            _ => return answer,
        };
        while let Some(at) = answer.windows(old.len()).position(|bytes| bytes == old) {
            answer[at..at + new.len()].copy_from_slice(&new);
        }
        answer
    }
}

fn exchange(broker: &mut TcpStream, request: &[u8]) -> io::Result<Vec<u8>> {
    broker.write_all(request)?;
    read_frame(broker)
}

fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = length.to_vec();
    frame.resize(4 + u32::from_be_bytes(length) as usize, 0);
    stream.read_exact(&mut frame[4..]).map(|()| frame)
}
