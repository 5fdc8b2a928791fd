//! `COPY ... FROM` and `CREATE ... FROM`: a file's rows, read here and inserted there.

use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use millbeck_formats::files::{self, FileOptions, FileRow, Progress, RowReader, SortSpace};
use millbeck_formats::{Field, Value};
use millbeck_sql::catalog::Catalog;
use millbeck_sql::plan::{Plan, Transfer};
use millbeck_sql::syntax::ast::{Clause, Create, Ident, Property, Statement, StatementKind};
use millbeck_sql::syntax::quote_name;
use millbeck_sql::{Listener, LoadProgress, Notice, SqlError, counted};

use super::inserts::Inserter;
use super::scratch::{OF_TIME, misplanned, with_planner};
use super::{Result, Run, Stop, entities, places, spawn};

/// The longest that a pipe's row waits to be sent.
const PIPE_DELAY: Duration = Duration::from_millis(100);

/// What the thread that reads a file has found.
enum Found {
    Row(FileRow),
    BadRow(String),
    Warning(String),
    Opened(Progress),
    End(Result<(), String>),
}

impl Run<'_> {
    pub(super) fn copy_from(&mut self, copy: &Statement, target: &Ident) -> Result<()> {
        let Plan::Load(transfer) = self.plan_copy(copy, target)? else {
            return Err(misplanned().into());
        };
        let file = self.open(&transfer.path)?;
        self.load(&transfer, file)
    }

    pub(super) fn declare_and_load(&mut self, whole: &Statement, create: &Create) -> Result<()> {
        if create.read_only {
            let message = "a server inserts no rows into a SOURCE stream or table";
            return Err(SqlError::mistake(message, create.name.span).into());
        }
        // How the topic is laid out is for the server to judge.
        let mut of_file = create.clone();
        (of_file.properties)
            .retain(|it| is_of_file(it) || OF_TIME.contains(&it.name.name.as_str()));
        let statement = Statement {
            kind: StatementKind::Create(of_file),
            ..whole.clone()
        };
        let catalog = Catalog::default();
        let planned = with_planner(&catalog, |planner| planner.plan(&statement))?;
        let Plan::Infer { path, options } = planned else {
            return Err(misplanned().into());
        };
        let mut file = self.open(&path)?;
        let inferred = (self.remote)
            .wait_for(move || files::infer(&mut file, &options).map(|found| (file, found)))?;
        let (file, inferred) = inferred.map_err(|cause| self.cannot_read(&path, cause))?;
        let planned = with_planner(&catalog, |it| {
            it.plan_inferred(&statement, &inferred.columns)
        });
        let Plan::DeclareAndLoad(transfer) = planned? else {
            return Err(misplanned().into());
        };
        let declaration = self.declaration(create, &transfer);
        let answer = self.remote.ask(&declaration)?;
        let answer = answer.map_err(|refusal| places::at(&refusal, whole.span))?;
        if let Some(exists) = answer.iter().find(|it| it["@type"] == "warning_entity") {
            return entities::show(exists, self.console);
        }
        self.console.notice(Notice::Schema(declaration));
        for warning in &inferred.warnings {
            self.warn_of(&path, warning);
        }
        self.load(&transfer, file)
    }

    fn declaration(&self, create: &Create, Transfer { source, .. }: &Transfer) -> String {
        let columns = source.declared_columns();
        let columns: Vec<String> = columns.iter().map(|it| format!("  {it}")).collect();
        let of_topic = create.properties.iter().filter(|it| !is_of_file(it));
        let written: Vec<&str> = of_topic
            .map(|it| &self.script.text()[it.name.span.start..it.value.span.end])
            .collect();
        let when = |is_so: bool, text: &str| if is_so { text } else { "" }.to_owned();
        format!(
            "CREATE {}{} {}{} (\n{}\n){};",
            when(create.or_replace, "OR REPLACE "),
            source.kind.keyword(),
            when(create.if_not_exists, "IF NOT EXISTS "),
            quote_name(&source.name),
            columns.join(",\n"),
            when(
                !written.is_empty(),
                &format!(" WITH ({})", written.join(", "))
            ),
        )
    }

    fn load(&mut self, transfer: &Transfer, file: files::Source) -> Result<()> {
        let (target, path) = (quote_name(&transfer.source.name), &transfer.path);
        let mut inserter = Inserter::new(self.remote.connection.clone(), &transfer.source);
        let loaded = self.insert_rows(transfer, file, &mut inserter);
        self.console.progress(None);
        let rows = counted(inserter.acknowledged_rows, "row");
        let note = match &loaded {
            Ok(()) => format!("loaded {rows} from {} into {target}", self.name_of(path)),
            Err(_) => {
                format!("the load is unfinished: the server has acknowledged {rows} for {target}")
            }
        };
        self.console.notice(Notice::Note(note));
        loaded
    }

    fn insert_rows(
        &mut self,
        transfer: &Transfer,
        file: files::Source,
        inserter: &mut Inserter,
    ) -> Result<()> {
        let (path, is_pipe) = (&transfer.path, !file.is_file());
        let (fields, options) = (transfer.fields.clone(), transfer.options.clone());
        let keys = transfer.source.key.columns.len();
        let found = spawn(move |found| {
            let ended = read(file, (&fields, keys), &options, found);
            found.send(Found::End(ended)).ok();
        })?;
        let send = |inserter: &mut Inserter| -> Result<()> {
            (inserter.send()).map_err(|refusal| places::at(&refusal, path.span).into())
        };
        let (mut progress, mut sent) = (None::<Progress>, Instant::now());
        let (mut skipped_rows, mut first_skipped) = (0, None);
        let ended: Result<()> = loop {
            match self.remote.receive(&found) {
                Err(stop) => break Err(stop),
                Ok(None) => {}
                Ok(Some(Found::Row(row))) => inserter.add(row),
                Ok(Some(Found::BadRow(problem))) if transfer.options.skips_bad_rows() => {
                    skipped_rows += 1;
                    first_skipped.get_or_insert(problem);
                }
                Ok(Some(Found::BadRow(problem))) => {
                    let help = "mend the row, or pass over such rows WITH (ON_ERROR='skip')";
                    break Err(self.cannot_read(path, problem).with_help(help).into());
                }
                Ok(Some(Found::Warning(warning))) => self.warn_of(path, warning),
                Ok(Some(Found::Opened(opened))) => progress = Some(opened),
                Ok(Some(Found::End(ended))) => {
                    break ended.map_err(|cause| Stop::from(self.cannot_read(path, cause)));
                }
            }
            if inserter.is_full() || is_pipe && sent.elapsed() >= PIPE_DELAY {
                send(inserter)?;
                sent = Instant::now();
                self.console.progress(Some(LoadProgress {
                    target: &transfer.source.name,
                    rows: inserter.acknowledged_rows,
                    read_bytes: progress.as_ref().map_or(0, Progress::read_bytes),
                    total_bytes: progress.as_ref().and_then(Progress::total_bytes),
                }));
            }
        };
        // A pipe's rows may not come again. A file's will, and the fewer that are in, the better.
        if ended.is_ok() || is_pipe {
            send(inserter)?;
        }
        if let Some(first) = first_skipped {
            let skipped = counted(skipped_rows, "bad row");
            self.warn_of(path, format!("skipped {skipped}; the first is at {first}"));
        }
        ended
    }

    fn open(&mut self, path: &Clause<String>) -> Result<files::Source> {
        let file = self.script.folder().join(&path.value);
        let opened = match path.value.as_str() {
            "-" => self.console.standard_input().map(files::Source::pipe),
            // Opening a named pipe waits for its writer.
            _ => self.remote.wait_for(move || files::Source::open(file))?,
        };
        Ok(opened.map_err(|cause| self.cannot_read(path, cause))?)
    }

    fn name_of(&self, path: &Clause<String>) -> String {
        match path.value.as_str() {
            "-" => "standard input".to_owned(),
            path => self.script.folder().join(path).display().to_string(),
        }
    }

    fn cannot_read(&self, path: &Clause<String>, cause: impl std::fmt::Display) -> SqlError {
        let file = self.name_of(path);
        SqlError::runtime(format_args!("cannot read {file}: {cause}")).or_at(path.span)
    }

    fn warn_of(&mut self, path: &Clause<String>, warning: impl std::fmt::Display) {
        let warning = format!("{}: {warning}", self.name_of(path));
        self.console.notice(Notice::Warning(warning));
    }
}

fn is_of_file(property: &Property) -> bool {
    let name = property.name.name.as_str();
    name == "KEY" || FileOptions::NAMES.contains(&name)
}

/// The first `keys` of the fields are the key's. It ends early once nobody takes what it finds.
fn read(
    file: files::Source,
    (fields, keys): (&[Field], usize),
    options: &FileOptions,
    found: &SyncSender<Found>,
) -> Result<(), String> {
    let give = |item| found.send(item).map_err(|_| String::new());
    let give_warnings = |reader: &mut RowReader| {
        let mut warnings = reader.take_warnings().into_iter();
        warnings.try_for_each(|warning| give(Found::Warning(warning.to_string())))
    };
    let mut reader = RowReader::open(file, fields, options, &SortSpace::default())
        .map_err(|error| error.to_string())?;
    give(Found::Opened(reader.progress()))?;
    give_warnings(&mut reader)?;
    for row in reader.by_ref() {
        give(match row {
            // The server would end the stream at it.
            Ok(row) => match row.values[..keys].iter().position(Value::is_null) {
                Some(key) => Found::BadRow(format!(
                    "line {}, the key column {} has no value",
                    row.line, fields[key].name
                )),
                None => Found::Row(row),
            },
            Err(error) if error.is_bad_row() => Found::BadRow(error.to_string()),
            Err(error) => return Err(error.to_string()),
        })?;
    }
    give_warnings(&mut reader)
}
