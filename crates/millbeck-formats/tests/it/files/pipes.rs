//! Input that arrives a little at a time.

use std::io::{self, Read, Write};

use millbeck_formats::Value;
use millbeck_formats::files::{Source, infer};

use super::{city_and_price, file, open, options, source, transcript};

/// Gives its pieces one read at a time, then fails where a real pipe would keep the reader waiting.
struct Stalling(std::vec::IntoIter<&'static str>);

impl Read for Stalling {
    fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
        buffer.write(self.0.next().ok_or(io::ErrorKind::TimedOut)?.as_bytes())
    }
}

#[test]
fn a_row_comes_out_without_waiting_for_the_next() {
    for pieces in [
        vec!["city;price\n", "Bern;1,5\n"],
        vec!["Report\n", "city,price\r", "\nBern,1.5\r"],
        vec!["city,other\n", "Bern,1\n"],
        vec!["{\"city\":", "\"Bern\"}\n"],
        vec!["[\n", "{\"city\": \"Bern\"}"],
    ] {
        let pipe = Source::pipe(Stalling(pieces.into_iter()));
        let mut reader = open(pipe, &city_and_price(), "").unwrap();
        assert_eq!(
            reader.next().unwrap().unwrap().values[0],
            Value::String("Bern".into())
        );
    }
}

#[test]
fn inference_samples_an_open_pipe_and_loses_no_row() {
    let (output, mut input) = io::pipe().unwrap();
    input
        .write_all(b"day,n\n03/04/2024,1\n13/04/2024,2\n14/0")
        .unwrap();
    let mut pipe = Source::pipe(output);
    let columns = infer(&mut pipe, &options("")).unwrap().columns;
    input.write_all(b"4/2024,3\n").unwrap();
    drop(input);
    assert_eq!(
        transcript(pipe, &columns, ""),
        ["2: 2024-04-03 1", "3: 2024-04-13 2", "4: 2024-04-14 3"]
    );
}

struct Trickle(io::Cursor<Vec<u8>>, fastrand::Rng);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(&mut buffer[..self.1.usize(1..4)])
    }
}

#[test]
fn where_reads_end_changes_nothing() {
    #[rustfmt::skip]
    let pieces: [&[u8]; 18] = [
        b",", b",", b"\"", b"\n", b"\r\n", b"\r", b" ", b"12", b"a", b"\xc3\xa9", b"\xe9", b"{", b"}", b"[", b"]", b"\\",
        b"{\"city\":", b"{\"price\":1}\n",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..600 {
        let starts = ["city,price\n", "{\"city\":\"a\"}\n", "[{\"city\":\"a\"},"];
        let mut content = starts[round % 3].as_bytes().to_vec();
        (0..random.usize(..30)).for_each(|_| content.extend(pieces[random.usize(..pieces.len())]));
        let rows = |source| {
            let mut lines = transcript(source, &city_and_price(), "DECIMAL=point");
            // A fatal error quotes only as much as has arrived.
            lines
                .iter_mut()
                .filter(|line| line.starts_with("fatal"))
                .for_each(|line| line.truncate(20));
            lines.retain(|line| !line.contains("Windows-1252"));
            lines
        };
        let trickled = rows(Source::pipe(Trickle(
            io::Cursor::new(content.clone()),
            random.fork(),
        )));
        assert_eq!(
            trickled,
            rows(source(&file(&content))),
            "{}",
            content.escape_ascii()
        );
    }
}
