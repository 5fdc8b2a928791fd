//! The versioned store against a map that forgets nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck_state::*;

struct NeverEncoded;

impl<V> ValueCodec<V> for NeverEncoded {
    fn encode(&self, _: &V, _: &mut Vec<u8>) -> Result<(), BoxError> {
        Err("nothing is sealed".into())
    }

    fn decode(&self, _: &[u8]) -> Result<V, BoxError> {
        Err("nothing is restored".into())
    }
}

fn open<V: Clone>(layout: Layout) -> Store<V> {
    let config = StoreConfig {
        name: "test".into(),
        layout,
        disk: Arc::new(MemoryDisk::default()),
    };
    Store::open(config, Arc::new(NeverEncoded)).unwrap()
}

type Versions = BTreeMap<i64, Option<u32>>;

fn as_of(versions: &Versions, time: i64, horizon: i64) -> Option<Stamped<u32>> {
    let (&timestamp, value) = versions.range(..=time).next_back()?;
    let is_latest = versions.keys().next_back() == Some(&timestamp);
    let value = value.filter(|_| is_latest || time >= horizon)?;
    Some(Stamped { value, timestamp })
}

#[test]
fn versions_match_a_model() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        // The larger unit spreads the history over several segments.
        let unit = [1, 20_000][random.usize(0..2)];
        let history_ms = random.i64(0..12) * unit;
        let mut store = VersionedStore {
            latest: &mut open(Layout::KeyValue),
            history: &mut open(Layout::history(history_ms)),
        };
        let (mut model, mut horizon) = (BTreeMap::<u8, Versions>::new(), i64::MIN);
        for step in 0..300 {
            let mut near = || (step / 3 + random.i64(0..14)) * unit;
            let (time, asked) = (near(), near());
            let (key, value) = (random.u8(0..3), random.bool().then(|| random.u32(..)));
            let versions = model.entry(key).or_default();
            let is_refused = time < horizon;
            let placement = match versions.range(time + 1..).next() {
                _ if is_refused => Placement::Refused,
                Some((&next, _)) => Placement::Before(next),
                None => Placement::Latest,
            };
            assert_eq!(store.put(&[key], value, time, i64::MAX).unwrap(), placement);
            if !is_refused {
                versions.insert(time, value);
                horizon = horizon.max(time - history_ms);
            }
            let found = store.get_as_of(&[key], asked, Version::Current).unwrap();
            assert_eq!(found, as_of(versions, asked, horizon), "seed {seed}");
            let latest = store.get(&[key], Version::Current).unwrap().cloned();
            assert_eq!(latest, as_of(versions, i64::MAX, horizon), "seed {seed}");
        }
    }
}

#[test]
fn the_clock_stops_at_the_limit() {
    let mut store = VersionedStore {
        latest: &mut open(Layout::KeyValue),
        history: &mut open(Layout::history(10)),
    };
    store.put(b"k", Some(1), 1000, 50).unwrap();
    let mut put_at = |time| store.put(b"k", Some(2), time, 50).unwrap();
    assert_eq!(put_at(40), Placement::Before(1000));
    assert_eq!(put_at(39), Placement::Refused);
}
