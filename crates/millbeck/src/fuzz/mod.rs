//! Fuzzes properties files and the library's encodings.

mod internal;

use millbeck_mutation::fuzz;
use millbeck_state::{PastVersion, WindowOrder};

use crate::codec::{Held, Numbered, Pending, Subscription, Waiting};
use crate::record::Change;
use crate::{Data, Headers, Properties, Uuid, Window, Windowed};

/// Each key of the manual, with values of each kind.
fn properties_seeds() -> Vec<Vec<u8>> {
    let manual = include_str!("../../docs/settings.md");
    let is_key = |text: &&str| text.contains('.') && !text.contains([' ', '*', '/']);
    let keys = manual.split('`').skip(1).step_by(2).filter(is_key);
    let seed = |key| {
        ["100", "true"]
            .map(|value| format!("application.id = a\\u0061\\\r\n  b\n# note\n{key}:{value}"))
    };
    keys.flat_map(seed).map(Vec::from).collect()
}

fn properties(input: &[u8]) -> bool {
    let read = String::from_utf8_lossy(input).parse::<Properties>();
    read.map(|properties| (properties.settings(), properties.runtime_options()))
        .is_ok()
}

fn encoded(value: &impl Data) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes).expect("it has an encoding");
    bytes
}

fn codec_seeds() -> Vec<Vec<u8>> {
    let (text, headers) = (
        "text".to_owned(),
        Headers::from_iter([("name", Some("value"))]),
    );
    let (value, window) = (Some(text.clone()), Window { start: 1, end: 2 });
    let mut stored_key = b"a\0key".to_vec();
    WindowOrder::End.encode_key(&mut stored_key, 0, window);
    vec![
        encoded(&vec![Some(1_i64), None]),
        encoded(&vec![vec![value.clone(), None]]),
        encoded(&vec![Uuid::max()]),
        encoded(&Change::between(value.clone(), value.clone())),
        encoded(&Windowed {
            key: text.clone(),
            window,
        }),
        encoded(&PastVersion(value.clone())),
        encoded(&Numbered {
            number: 1,
            value: value.clone(),
        }),
        encoded(&Held {
            since: 1,
            bytes: 4,
            value,
            headers: headers.clone(),
        }),
        encoded(&Pending {
            key: Some(vec![1]),
            value: text.clone(),
            headers: headers.clone(),
        }),
        encoded(&Waiting {
            value: text,
            headers,
        }),
        stored_key,
    ]
}

/// Whatever is read must come back the same once it has been written.
fn is_read<T: Data>(input: &[u8]) -> bool {
    T::partitioning_bytes(input);
    let Ok(written) = T::decode(input).map(|value| encoded(&value)) else {
        return false;
    };
    assert_eq!(
        T::decode(&written).ok().map(|value| encoded(&value)),
        Some(written)
    );
    true
}

fn codecs(input: &[u8]) -> bool {
    let outcomes = [
        is_read::<Vec<Option<i64>>>(input),
        is_read::<Vec<Vec<Option<String>>>>(input),
        is_read::<Vec<Uuid>>(input),
        is_read::<Change<String>>(input),
        is_read::<Windowed<Option<String>>>(input),
        is_read::<PastVersion<String>>(input),
        is_read::<Numbered<String>>(input),
        is_read::<Held<String>>(input),
        is_read::<Pending<String>>(input),
        is_read::<Waiting<String>>(input),
        Subscription::decode(input).is_ok(),
        WindowOrder::End.decode_key(input).is_ok(),
    ];
    outcomes.contains(&true)
}

#[test]
fn properties_files() {
    fuzz(200, properties_seeds(), properties);
}

#[test]
fn encodings() {
    fuzz(5000, codec_seeds(), codecs);
}

#[test]
fn internal_topics() {
    fuzz(30, internal::seeds(), internal::run);
}

#[test]
fn a_mark_that_claims_billions_of_writers_is_no_hang() {
    let mark = b"\x02\x08\0\0\0\0\xff\0\0\0\0\0\0\0test\x02\xff\xff\xff\xff\xff\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\0\0\
        \x7f\xff\xff\xff\xff\xff\xff\xff\x7f\xff\xff\xff\xff\xff\xff\xff\0";
    assert!(internal::run(mark));
}
