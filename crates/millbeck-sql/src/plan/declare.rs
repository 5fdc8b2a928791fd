//! `CREATE STREAM|TABLE` with a list of columns.

use millbeck_formats::Field;

use super::formats::{Formats, check_key_type};
use super::outline::Outline;
use super::properties::{self, Properties};
use super::{Checked, Planner, both, gather};
use crate::SqlError;
use crate::catalog::{Column, HeaderColumn, KeyWindow, RecordPart, Source};
use crate::syntax::ast::{Clause, ColumnDefinition, ColumnRole, Create, Ident, SourceKind};

impl Planner<'_> {
    pub(super) fn declare(&self, create: &Create, columns: &[ColumnDefinition]) -> Checked<Source> {
        let properties = Properties::check(
            &create.properties,
            &[properties::SOURCE, properties::DECLARATION],
        );
        let checked = gather(
            columns
                .iter()
                .enumerate()
                .map(|(index, column)| check_column(column, &columns[..index], create.kind.value)),
        );
        let (properties, _) = both(properties, checked)?;
        let field = |column: &ColumnDefinition| {
            Field::new(column.name.name.clone(), column.sql_type.clone())
        };
        let (mut keys, mut values, mut headers) = (Vec::new(), Vec::new(), Vec::new());
        for column in columns {
            match &column.role {
                ColumnRole::Key | ColumnRole::PrimaryKey => keys.push(field(column)),
                ColumnRole::Value => values.push(field(column)),
                ColumnRole::Header(header) => headers.push(HeaderColumn {
                    field: field(column),
                    header: header.clone(),
                }),
            }
        }
        let name = &create.name;
        // The formats come first, since a schema may supply columns.
        let source = Source {
            headers,
            ..self.declared(create, properties, keys, values)?
        };
        for (index, HeaderColumn { field, .. }) in source.headers.iter().enumerate() {
            if source.column(&field.name) != Some(Column::Header(index)) {
                let message = format!("the schema of {name} has a column {} too", field.name);
                return Err(SqlError::mistake(message, name.span).into());
            }
        }
        if source.declared_columns().is_empty() {
            return Err(
                SqlError::mistake(format!("{name} has no columns"), name.span)
                    .with_help(
                        "list them after its name, or take them from a file with FROM 'path'",
                    )
                    .into(),
            );
        }
        if create.kind.value == SourceKind::Table && source.key.columns.is_empty() {
            return Err(
                SqlError::mistake(format!("the table {name} has no key"), name.span)
                    .with_help(
                        "write PRIMARY KEY after the type of the column that tells its rows apart",
                    )
                    .into(),
            );
        }
        Ok(source)
    }

    /// The source that a declaration with these columns makes.
    pub(super) fn declared(
        &self,
        create: &Create,
        properties: Properties<'_>,
        keys: Vec<Field>,
        values: Vec<Field>,
    ) -> Checked<Source> {
        let (name, settings) = (&create.name, self.settings);
        let formats = Formats {
            properties,
            settings,
            span: name.span,
        };
        let key = formats
            .key(keys, settings.default_key_format)
            .map_err(Vec::from);
        let (key, value) = both(
            key,
            formats
                .value(values, settings.default_value_format)
                .map_err(Vec::from),
        )?;
        let outline = Outline {
            window: declared_window(properties, &key)?,
            key,
            value,
            topic: settings.names_topics.then(|| name.name.clone()),
            partitions: settings.default_partitions,
            retention_ms: None,
        };
        Ok(self.source(create, properties, outline)?)
    }
}

/// Refuses a source whose rows, once written, would all be null values.
pub(super) fn check_has_values(source: &Source, name: &Ident) -> Result<(), SqlError> {
    if source.value.columns.is_empty() {
        return Err(SqlError::mistake(
            format!("{name} needs a column besides its key to hold rows"),
            name.span,
        ));
    }
    Ok(())
}

/// Refuses a column that has the name of a pseudocolumn.
pub(super) fn check_not_pseudo(name: &Ident) -> Result<(), SqlError> {
    match Column::pseudo(&name.name) {
        Some(_) => Err(SqlError::mistake(
            format!("{name} is a pseudocolumn, so no stored column can have that name"),
            name.span,
        )),
        None => Ok(()),
    }
}

fn check_column(
    column: &ColumnDefinition,
    earlier: &[ColumnDefinition],
    kind: SourceKind,
) -> Result<(), SqlError> {
    let ColumnDefinition { name, span, .. } = column;
    check_not_pseudo(name)?;
    if earlier.iter().any(|other| other.name == *name) {
        return Err(SqlError::mistake(
            format!("there are two columns named {name}"),
            name.span,
        ));
    }
    match (&column.role, kind) {
        (ColumnRole::Value, _) => Ok(()),
        (ColumnRole::Header(header), _) => check_header(column, header.as_deref(), earlier),
        (ColumnRole::Key, SourceKind::Table) => Err(SqlError::mistake(
            "a table's key is marked PRIMARY KEY",
            *span,
        )),
        (ColumnRole::PrimaryKey, SourceKind::Stream) => Err(SqlError::mistake(
            "a stream's key is marked KEY, without PRIMARY",
            *span,
        )),
        _ => check_key_type(&column.sql_type, *span),
    }
}

fn check_header(
    column: &ColumnDefinition,
    header: Option<&str>,
    earlier: &[ColumnDefinition],
) -> Result<(), SqlError> {
    let refuse = |message: String| Err(SqlError::mistake(message, column.span));
    let wanted = HeaderColumn::type_for(header);
    if column.sql_type != wanted {
        let role = column.role.to_sql().unwrap_or_default();
        return refuse(format!("the type of a {role} column is {wanted}"));
    }
    for ColumnDefinition { name, role, .. } in earlier {
        match (role, header) {
            (ColumnRole::Header(None), _) => {
                return refuse(format!("{name} already holds all the headers"));
            }
            (ColumnRole::Header(Some(_)), None) => {
                return refuse(format!(
                    "HEADERS cannot go with a column for one header, as {name} is"
                ));
            }
            (ColumnRole::Header(Some(other)), Some(header)) if other == header => {
                return refuse(format!("{name} already holds this header"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn declared_window(
    properties: Properties<'_>,
    key: &RecordPart,
) -> Result<Option<KeyWindow>, SqlError> {
    // `None` stands for windows of a fixed size.
    let kind = properties.parsed(
        "WINDOW_TYPE",
        "TUMBLING, HOPPING, SESSION or CALENDAR",
        |text| match text.to_uppercase().as_str() {
            "TUMBLING" | "HOPPING" => Some(None),
            "SESSION" => Some(Some(KeyWindow::Session)),
            "CALENDAR" => Some(Some(KeyWindow::Calendar)),
            _ => None,
        },
    )?;
    let size = properties.duration("WINDOW_SIZE")?;
    match (kind, size) {
        (None, None) => Ok(None),
        (Some(Clause { span, .. }), _) if key.columns.is_empty() && !key.format.uses_registry() => {
            Err(SqlError::mistake(
                "a windowed source needs a key column",
                span,
            ))
        }
        (
            Some(Clause {
                value: Some(kind), ..
            }),
            None,
        ) => Ok(Some(kind)),
        (Some(Clause { value: None, .. }), Some(size)) => Ok(Some(KeyWindow::Time {
            size_ms: size.value,
            hops: properties
                .text("WINDOW_TYPE")
                .is_some_and(|kind| kind.value.eq_ignore_ascii_case("HOPPING")),
        })),
        (Some(Clause { span, .. }), None) => Err(SqlError::mistake(
            "this WINDOW_TYPE needs a WINDOW_SIZE",
            span,
        )),
        (_, Some(size)) => Err(SqlError::mistake(
            "WINDOW_SIZE goes with a WINDOW_TYPE of TUMBLING or HOPPING",
            size.span,
        )),
    }
}
