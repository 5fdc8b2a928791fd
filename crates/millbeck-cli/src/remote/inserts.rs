//! Sends rows to `/inserts-stream`, a request for each batch, and checks that each is acknowledged.

use std::io::{self, BufRead};

use millbeck_formats::files::{FileFormat, FileOptions, FileRow, RowWriter};
use millbeck_formats::{Field, heap_bytes};
use millbeck_sql::catalog::Source;
use serde::Deserialize;
use serde_json::json;

use super::connection::{Connection, Refusal};

const BATCH_ROWS: usize = 8192;
const BATCH_HEAP_BYTES: usize = 2 << 20;

#[derive(Deserialize)]
struct Acknowledgement<'a> {
    status: &'a str,
    seq: Option<usize>,
    message: Option<String>,
}

pub(super) struct Inserter {
    connection: Connection,
    /// Like the columns' names, it is in backticks, or the server would fold it.
    target: String,
    columns: Vec<Field>,
    batch: Vec<FileRow>,
    batch_heap_bytes: usize,
    pub acknowledged_rows: u64,
}

impl Inserter {
    pub(super) fn new(connection: Connection, target: &Source) -> Self {
        let quoted = |it: &Field| Field::new(format!("`{}`", it.name), it.sql_type.clone());
        Self {
            connection,
            target: format!("`{}`", target.name),
            columns: target.fields().map(quoted).collect(),
            batch: Vec::new(),
            batch_heap_bytes: 0,
            acknowledged_rows: 0,
        }
    }

    pub(super) fn add(&mut self, row: FileRow) {
        self.batch_heap_bytes += heap_bytes(&row.values);
        self.batch.push(row);
    }

    pub(super) fn is_full(&self) -> bool {
        self.batch.len() >= BATCH_ROWS || self.batch_heap_bytes >= BATCH_HEAP_BYTES
    }

    /// Returns once every row that was added is durable.
    pub(super) fn send(&mut self) -> Result<(), Refusal> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_heap_bytes = 0;
        if batch.is_empty() {
            return Ok(());
        }
        let body = self.body(&batch).map_err(|cause| cause.to_string())?;
        let reply = self.connection.post_lines("/inserts-stream", &body)?;
        let unreadable = |cause: String| self.connection.unreadable(cause);
        // Answers need not come in order.
        let mut is_answered = vec![false; batch.len()];
        for line in reply.lines() {
            let line = line.map_err(|cause| unreadable(cause.to_string()))?;
            let answer: Acknowledgement<'_> =
                serde_json::from_str(&line).map_err(|cause| unreadable(cause.to_string()))?;
            let number = answer.seq.filter(|number| *number < batch.len());
            match (answer.status, number) {
                ("ok", Some(number)) if !is_answered[number] => is_answered[number] = true,
                ("ok", _) => {
                    return Err(unreadable("it acknowledges a row that is not due".into()));
                }
                _ => {
                    let row = number.map_or("the rows".to_owned(), |number| {
                        format!("line {}", batch[number].line)
                    });
                    let reason = answer.message.unwrap_or_default();
                    return Err(format!("the server refused {row}: {reason}").into());
                }
            }
            self.acknowledged_rows += 1;
        }
        match is_answered.iter().position(|is_answered| !is_answered) {
            Some(number) => Err(unreadable(format!(
                "it does not acknowledge line {}",
                batch[number].line
            ))),
            None => Ok(()),
        }
    }

    fn body(&self, batch: &[FileRow]) -> io::Result<Vec<u8>> {
        let mut body = format!("{}\n", json!({ "target": self.target })).into_bytes();
        let options = FileOptions::with_format(FileFormat::JsonLines);
        let mut writer = RowWriter::new(&mut body, &self.columns, &options)?;
        batch.iter().try_for_each(|row| writer.write(&row.values))?;
        writer.finish()?;
        Ok(body)
    }
}
