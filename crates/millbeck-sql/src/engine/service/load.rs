//! Makes a stream of a file that the caller has been handed.

use std::path::Path;

use millbeck_formats::files::{self, FileOptions, RowReader, SortSpace};

use super::{Client, Result};
use crate::SqlError;
use crate::engine::{counted, session};
use crate::plan::{Plan, Transfer};
use crate::syntax::{Aliases, quote_name};

const BATCH_BYTES: usize = 4 << 20;

impl Client {
    /// Declares the stream `name`, with the columns that suit a file, and inserts the file's rows.
    /// Gives remarks for the user. If a row cannot be loaded, the stream is dropped again.
    pub fn load(&self, name: &str, file: &Path) -> Result<Vec<String>> {
        let open = || files::Source::open(file).map_err(SqlError::runtime);
        let inferred = files::infer(&mut open()?, &FileOptions::default()).map_err(unreadable)?;
        let name = quote_name(name);
        let statement = parse(&format!("CREATE STREAM {name} FROM '-'"))?;
        let planned =
            self.session()
                .plan(&statement, Some(&inferred.columns), &**self.service.log());
        let (Plan::DeclareAndLoad(transfer), found) = planned.map_err(first)? else {
            return Err(SqlError::runtime(
                "a file's stream was planned as something else",
            ));
        };
        if found.topics.contains_key(&transfer.source.topic) {
            return Err(SqlError::unplaced_mistake(format!(
                "the topic {} exists already; choose another name",
                transfer.source.topic
            )));
        }
        let columns: Vec<_> = transfer
            .source
            .declared_columns()
            .iter()
            .map(ToString::to_string)
            .collect();
        let change = |sql: String| self.change(&parse(&sql)?, &mut ()).map_err(first);
        change(format!("CREATE STREAM {name} ({})", columns.join(", ")))?;
        let rows = self.insert_file(&transfer, open()?).or_else(|error| {
            change(format!("DROP STREAM {name} DELETE TOPIC"))?;
            Err(error)
        })?;
        let warnings = inferred.warnings.iter().map(ToString::to_string);
        Ok([format!("Loaded {} into {name}.", counted(rows, "row"))]
            .into_iter()
            .chain(warnings)
            .collect())
    }

    fn insert_file(&self, transfer: &Transfer, file: files::Source) -> Result<u64> {
        let inserter = self.inserter(&transfer.source.name)?;
        let reader = RowReader::open(
            file,
            &transfer.fields,
            &transfer.options,
            &SortSpace::default(),
        );
        let (mut batch, mut rows) = (inserter.batch(), 0);
        for row in reader.map_err(unreadable)? {
            batch.add(&row.map_err(unreadable)?.values, None)?;
            rows += 1;
            if batch.len_bytes() >= BATCH_BYTES {
                std::mem::replace(&mut batch, inserter.batch()).commit()?;
            }
        }
        batch.commit().map(|()| rows)
    }
}

fn parse(sql: &str) -> Result<crate::syntax::ast::Statement> {
    session::parse_stored(sql, &Aliases::new()).map_err(first)
}

fn first(mut errors: Vec<SqlError>) -> SqlError {
    errors.remove(0)
}

fn unreadable(cause: files::FileError) -> SqlError {
    SqlError::unplaced_mistake(format!("cannot read the file: {cause}"))
}
