//! `COPY`, and `CREATE ... FROM 'file'`.

use std::sync::Arc;

use millbeck_formats::files::{FileOptions, OptionError};
use millbeck_formats::{Field, SqlType};

use super::declare::check_has_values;
use super::formats::check_key_type;
use super::outline::column_name;
use super::properties::{self, Properties};
use super::{Checked, Plan, Planner, Transfer, in_order, insert};
use crate::SqlError;
use crate::catalog::{Column, Source};
use crate::syntax::ast::{
    Clause, CopyDirection, CopyFile, Create, CreateBody, Ident, Property, SourceKind, Statement,
    StatementKind,
};
use crate::syntax::quote_name;

/// Checks all that can be checked before the file is read.
pub(super) fn infer_first(create: &Create, path: &Clause<String>) -> Checked<Plan> {
    let properties = file_properties(create)?;
    if create.kind.value == SourceKind::Table && properties.text("KEY").is_none() {
        return Err(SqlError::mistake(
            format!("the table {} has no key", create.name),
            create.name.span,
        )
        .with_help("name the column that tells its rows apart: WITH (KEY='column')")
        .into());
    }
    // A pattern says how to read the time column, so its values cannot be ambiguous.
    let text_time = properties
        .text("TIMESTAMP_FORMAT")
        .and(properties.text("TIMESTAMP"));
    Ok(Plan::Infer {
        path: path.clone(),
        options: file_options(properties)?
            .with_text_column(text_time.map(|text| header_name(&text).name)),
    })
}

fn file_properties(create: &Create) -> Checked<Properties<'_>> {
    Properties::check(
        &create.properties,
        &[&["KEY"], FileOptions::NAMES, properties::SOURCE],
    )
}

fn file_options(properties: Properties<'_>) -> Result<FileOptions, SqlError> {
    let given = FileOptions::NAMES
        .iter()
        .filter_map(|name| Some((name, properties.text(name)?.value)));
    FileOptions::parse(given).map_err(|error| option_error(&error, properties))
}

/// Points at the value of the option that is at fault.
fn option_error(error: &OptionError, properties: Properties<'_>) -> SqlError {
    let value = match error {
        OptionError::BadValue { name, .. } | OptionError::ReadingOnly { name } => {
            properties.text(name)
        }
        _ => None,
    };
    SqlError::mistake(
        error.to_string(),
        value.map(|value| value.span).unwrap_or_default(),
    )
}

impl Planner<'_> {
    pub(super) fn copy(&self, copy: &CopyFile) -> Checked<Plan> {
        let properties = Properties::check(&copy.properties, &[FileOptions::NAMES])?;
        let path = copy.path.clone();
        if copy.direction == CopyDirection::To {
            let options = file_options(properties)?;
            check_extension(&path, properties)?;
            options
                .check_for_writing()
                .map_err(|error| option_error(&error, properties))?;
            return Ok(Plan::Export {
                rows: self.all_rows(&copy.source)?,
                path,
                options,
            });
        }
        let source = Arc::clone(insert::loadable(self.catalog, &copy.source)?);
        let fields: Vec<Field> = source.fields().cloned().collect();
        Ok(Plan::Load(Transfer::new(source, fields, path, properties)?))
    }

    /// Finishes planning a statement that gave [`Plan::Infer`], now that its file is known to have
    /// these columns. Any other statement is planned as usual.
    pub fn plan_inferred(
        &self,
        statement: &Statement,
        columns: &[Field],
    ) -> Result<Plan, Vec<SqlError>> {
        match (&statement.kind, self.plan(statement)?) {
            (
                StatementKind::Create(
                    create @ Create {
                        body: CreateBody::File(_),
                        ..
                    },
                ),
                Plan::Infer { path, .. },
            ) => self
                .declare_file(create, path, columns)
                .map(Plan::DeclareAndLoad)
                .map_err(in_order),
            (_, plan) => Ok(plan),
        }
    }

    fn declare_file(
        &self,
        create: &Create,
        path: Clause<String>,
        inferred: &[Field],
    ) -> Checked<Transfer> {
        let properties = file_properties(create)?;
        let mut values = name_columns(inferred);
        retype_time_column(&mut values, properties);
        let mut keys = Vec::new();
        if let Some(list) = properties.text("KEY") {
            let is_one = values
                .iter()
                .any(|column| column.name == header_name(&list).name);
            for text in list.value.splitn(if is_one { 1 } else { usize::MAX }, ',') {
                let name = header_name(&Clause {
                    value: text.to_owned(),
                    span: list.span,
                });
                let position = values
                    .iter()
                    .position(|column| column.name == name.name)
                    .ok_or_else(|| {
                        SqlError::mistake(format!("the file has no column {name}"), name.span)
                            .suggest(
                                &name.name,
                                values.iter().map(|column| quote_name(&column.name)),
                            )
                    })?;
                check_key_type(&values[position].in_file.sql_type, name.span)?;
                keys.push(values.remove(position));
            }
        }
        // Here FORMAT is the file's, not the topic's.
        let of_topic: Vec<Property> = create
            .properties
            .iter()
            .filter(|property| property.name.name != "FORMAT")
            .cloned()
            .collect();
        let of_topic = Properties::check(
            &of_topic,
            &[&["KEY"], FileOptions::NAMES, properties::SOURCE],
        )?;
        let fields = |columns: &[FileColumn]| {
            columns
                .iter()
                .map(|column| Field::new(&column.name, column.in_file.sql_type.clone()))
                .collect()
        };
        let source = self.declared(create, of_topic, fields(&keys), fields(&values))?;
        check_has_values(&source, &create.name)?;
        let in_file: Vec<Field> = keys
            .into_iter()
            .chain(values)
            .map(|column| column.in_file)
            .collect();
        Ok(Transfer::new(Arc::new(source), in_file, path, properties)?)
    }
}

/// The name of the column that a property's value means, however its header is spelt there.
fn header_name(text: &Clause<String>) -> Ident {
    let mut name = column_name(text);
    name.name = name.name.to_uppercase();
    name
}

/// The properties may say more of the `TIMESTAMP` column than its values could.
fn retype_time_column(columns: &mut [FileColumn], properties: Properties<'_>) {
    let name = properties.text("TIMESTAMP").as_ref().map(header_name);
    let column = name.and_then(|name| columns.iter_mut().find(|column| column.name == name.name));
    let Some(FileColumn { in_file, .. }) = column else {
        return;
    };
    if properties.text("TIMESTAMP_FORMAT").is_some() {
        in_file.sql_type = SqlType::String;
    } else if properties.text("EPOCH").is_some()
        && matches!(in_file.sql_type, SqlType::BigInt | SqlType::Double)
    {
        in_file.sql_type = SqlType::Timestamp;
    }
}

/// Refuses a name that promises a format which would not be written.
fn check_extension(path: &Clause<String>, properties: Properties<'_>) -> Result<(), SqlError> {
    const FOREIGN: [&str; 12] = [
        "parquet", "avro", "orc", "arrow", "xlsx", "xls", "ods", "xml", "zip", "zst", "bz2", "xz",
    ];
    let name = path.value.to_lowercase();
    match name.trim_end_matches(".gz").rsplit_once('.') {
        Some((_, extension))
            if FOREIGN.contains(&extension) && properties.text("FORMAT").is_none() =>
        {
            Err(
                SqlError::mistake(format!("COPY cannot write .{extension} files"), path.span)
                    .with_help("it writes .csv, .tsv, .json and .jsonl, each with or without .gz"),
            )
        }
        _ => Ok(()),
    }
}

struct FileColumn {
    /// Its name in SQL.
    name: String,
    in_file: Field,
}

/// Folds headers to upper case, so that most can be written bare, and keeps them distinct.
fn name_columns(inferred: &[Field]) -> Vec<FileColumn> {
    let folded: Vec<String> = inferred
        .iter()
        .map(|field| field.name.trim().to_uppercase())
        .collect();
    let mut columns: Vec<FileColumn> = Vec::new();
    for (field, plain) in inferred.iter().zip(&folded) {
        let (mut name, mut suffix) = (plain.clone(), 0);
        while Column::pseudo(&name).is_some()
            || columns.iter().any(|earlier| earlier.name == name)
            || suffix > 0 && folded.contains(&name)
        {
            suffix += 1;
            name = format!("{plain}_{suffix}");
        }
        let in_file = Field::new(&field.name, fold_fields(&field.sql_type));
        columns.push(FileColumn { name, in_file });
    }
    columns
}

/// Folds the names of a struct's fields likewise, unless that would make two of them one.
fn fold_fields(sql_type: &SqlType) -> SqlType {
    match sql_type {
        SqlType::Array(item) => SqlType::Array(fold_fields(item).into()),
        SqlType::Map(key, value) => SqlType::Map(Arc::clone(key), fold_fields(value).into()),
        SqlType::Struct(fields) => {
            let fold = |field: &Field| {
                let name = field.name.to_uppercase();
                let is_shared = fields
                    .iter()
                    .filter(|other| other.name.to_uppercase() == name)
                    .count()
                    > 1;
                Field::new(
                    if is_shared { field.name.clone() } else { name },
                    fold_fields(&field.sql_type),
                )
            };
            SqlType::Struct(fields.iter().map(fold).collect())
        }
        other => other.clone(),
    }
}

impl Transfer {
    /// `fields` are the source's columns, under their names in the file.
    fn new(
        source: Arc<Source>,
        fields: Vec<Field>,
        path: Clause<String>,
        properties: Properties<'_>,
    ) -> Result<Self, SqlError> {
        let sorted = properties
            .text("SORT")
            .map(|name| sort_column(&name, &source, &fields))
            .transpose()?;
        // Text that gives the rows their time must sort as that time, or SORT would not cure lateness.
        let time = source.time_column.as_ref();
        let pattern = time
            .filter(|time| Some(time.column) == sorted)
            .and_then(|time| time.pattern.clone());
        Ok(Self {
            options: file_options(properties)?.with_sort_pattern(pattern),
            source,
            fields,
            path,
        })
    }
}

fn sort_column(
    text: &Clause<String>,
    source: &Source,
    fields: &[Field],
) -> Result<Column, SqlError> {
    let wanted = text.value.trim().trim_matches('`').to_uppercase();
    let mut columns = source.columns().zip(fields);
    let found = columns.find(|(_, field)| field.name.trim().to_uppercase() == wanted);
    found.map(|(column, _)| column).ok_or_else(|| {
        let message = format!(
            "{} has no column {wanted} to sort by",
            quote_name(&source.name)
        );
        SqlError::mistake(message, text.span)
            .suggest(&wanted, fields.iter().map(|field| &field.name))
    })
}
