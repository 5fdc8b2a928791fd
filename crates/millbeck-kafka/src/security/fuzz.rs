//! A fuzz target for JKS and PEM files.

use millbeck_mutation::fuzz;

use super::stores::Wanted;
use super::{jks, pem};

fn seeds() -> Vec<Vec<u8>> {
    let certificate = b"\0\x05X.509\0\0\0\x04cert";
    let entry = |tag: u8| [&[0, 0, 0, tag], &b"\0\x05alias"[..], &[0; 8]].concat();
    let key = [
        &b"\0\0\0\x34\x30\x32\x30\0\x04\x81\x2d"[..],
        &[7; 45],
        b"\0\0\0\x01",
    ]
    .concat();
    let header = b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x02";
    let store = [
        header,
        &entry(1)[..],
        &key,
        certificate,
        &entry(2),
        certificate,
        &[0; 20],
    ];
    let section = |label| format!("-----BEGIN {label}-----\nMAMCAQE=\n-----END {label}-----\n");
    let text = |key| (section("CERTIFICATE") + &section(key)).into_bytes();
    vec![
        store.concat(),
        text("PRIVATE KEY"),
        text("ENCRYPTED PRIVATE KEY"),
    ]
}

fn run(input: &[u8]) -> bool {
    let (text, password) = (String::from_utf8_lossy(input), Some("secret"));
    let read = |wanted| jks::read(input, None, wanted).is_ok() | pem::read(&text, wanted).is_ok();
    read(Wanted::Certificates) | read(Wanted::Key { password })
}

#[test]
fn key_stores() {
    fuzz(2000, seeds(), run);
}
