//! `COPY ... TO`: a pull query's rows, into a file here.

use millbeck_formats::files::RowWriter;
use millbeck_sql::plan::Plan;
use millbeck_sql::syntax::ast::{Ident, Statement};
use millbeck_sql::syntax::quote_name;
use millbeck_sql::{Listener, Notice, SqlError, counted};

use super::query::{Fault, Limits, Query};
use super::scratch::misplanned;
use super::{Result, Run, places, unless_closed};
use crate::console::Output;

impl Run<'_> {
    pub(super) fn export(&mut self, copy: &Statement, source: &Ident) -> Result<()> {
        let Plan::Export { path, options, .. } = self.plan_copy(copy, source)? else {
            return Err(misplanned().into());
        };
        let (name, is_standard) = (quote_name(&source.name), path.value == "-");
        let file = self.script.folder().join(&path.value);
        let sql = format!("SELECT * FROM {name};");
        let mut query = Query::start(self.remote, &sql, Limits::default())?;
        let read = query.read_rows(|columns| match is_standard {
            true => Ok(Box::new(RowWriter::new(Output, columns, &options)?)),
            false => Ok(Box::new(RowWriter::create(&file, columns, &options)?)),
        });
        // Only finishing gives the file its name, so half of one never takes the place of a whole.
        let written = match read {
            Ok(()) => query.sink.take().map_or(Ok(()), |sink| sink.finish()),
            Err(Fault::Unwritable(error)) => Err(error),
            Err(Fault::Refused(refusal)) => return Err(places::at(&refusal, source.span).into()),
            Err(Fault::Stop(stop)) => return Err(stop),
            Err(Fault::Limit(_)) => unreachable!("an export has no limits"),
        };
        if is_standard {
            return unless_closed(written);
        }
        let file = file.display();
        written.map_err(|error| {
            SqlError::runtime(format_args!("cannot write {file}: {error}")).or_at(path.span)
        })?;
        let rows = counted(query.rows, "row");
        self.console
            .notice(Notice::Note(format!("wrote {rows} of {name} to {file}")));
        Ok(())
    }
}
