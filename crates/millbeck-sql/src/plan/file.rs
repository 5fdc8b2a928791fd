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
    Clause, CopyDirection, CopyFile, Create, CreateBody, Property, SourceKind, Statement,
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
    Ok(Plan::Infer {
        path: path.clone(),
        options: file_options(properties)?,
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
        let (path, options) = (copy.path.clone(), file_options(properties)?);
        if copy.direction == CopyDirection::To {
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
        check_sort(properties, &source, &fields)?;
        Ok(Plan::Load(Transfer {
            source,
            fields,
            path,
            options,
        }))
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
                Plan::Infer { path, options },
            ) => {
                let (source, fields) = self.declare_file(create, columns).map_err(in_order)?;
                Ok(Plan::DeclareAndLoad(Transfer {
                    source: Arc::new(source),
                    fields,
                    path,
                    options,
                }))
            }
            (_, plan) => Ok(plan),
        }
    }

    /// The source, and its columns under their names in the file.
    fn declare_file(&self, create: &Create, inferred: &[Field]) -> Checked<(Source, Vec<Field>)> {
        let properties = file_properties(create)?;
        let mut values = name_columns(inferred);
        let text_time = properties
            .text("TIMESTAMP_FORMAT")
            .and(properties.text("TIMESTAMP"))
            .as_ref()
            .map(column_name);
        if let Some(column) = values.iter_mut().find(|column| {
            text_time
                .as_ref()
                .is_some_and(|name| name.name == column.name)
        }) {
            column.in_file.sql_type = SqlType::String;
        }
        let mut keys = Vec::new();
        if let Some(list) = properties.text("KEY") {
            let is_one = values
                .iter()
                .any(|column| column.name == column_name(&list).name);
            for text in list.value.splitn(if is_one { 1 } else { usize::MAX }, ',') {
                let name = column_name(&Clause {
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
        check_sort(properties, &source, &in_file)?;
        Ok((source, in_file))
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

fn check_sort(
    properties: Properties<'_>,
    source: &Source,
    fields: &[Field],
) -> Result<(), SqlError> {
    let Some(Clause { value, span }) = properties.text("SORT") else {
        return Ok(());
    };
    let wanted = value.trim().to_uppercase();
    if fields
        .iter()
        .any(|field| field.name.trim().to_uppercase() == wanted)
    {
        return Ok(());
    }
    Err(SqlError::mistake(
        format!(
            "{} has no column {wanted} to sort by",
            quote_name(&source.name)
        ),
        span,
    )
    .suggest(&wanted, fields.iter().map(|field| &field.name)))
}
