//! A server that gives the answers that it is told to, and notes what it was asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

pub(crate) struct Mock {
    pub(crate) url: String,
    requests: Receiver<String>,
}

impl Mock {
    /// Each answer is a status and a body. The status 0 hangs up instead.
    pub(crate) fn answering(answers: &[(u16, &'static str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let ((note, requests), answers) = (channel(), answers.to_vec());
        std::thread::spawn(move || {
            for (status, body) in answers {
                let (mut stream, _) = listener.accept()?;
                note.send(read_request(&stream)?).ok();
                if status > 0 {
                    let length = body.len();
                    write!(
                        stream,
                        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
                    )?;
                }
            }
            std::io::Result::Ok(())
        });
        Self { url, requests }
    }

    /// For each request so far: its method and path, its credentials, and its body.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

fn read_request(stream: &TcpStream) -> std::io::Result<String> {
    let (mut reader, mut parts, mut length) = (BufReader::new(stream), Vec::new(), 0);
    for line in reader.by_ref().lines() {
        let line = line?;
        match line.split_once(": ") {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                length = value.parse().unwrap_or(0)
            }
            Some(("authorization" | "target-sr-cluster", value)) => parts.push(value.to_owned()),
            Some(_) => {}
            None if line.is_empty() => break,
            None => parts.push(line.replace(" HTTP/1.1", "")),
        }
    }
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body)?;
    parts.extend(Some(body).filter(|body| !body.is_empty()));
    Ok(parts.join(" | "))
}
