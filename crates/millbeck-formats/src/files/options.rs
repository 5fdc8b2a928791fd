//! The `WITH` options of a file, and the formats they choose among.

use std::path::Path;

use encoding_rs::Encoding;

use super::dates::Epoch;
use super::error::OptionError;
use super::readings::Readings;
use crate::{DatePattern, Zone};

/// How a file lays out its rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// Delimited text: written with commas, read with whichever delimiter it has.
    Csv,
    /// Text delimited by tabs.
    Tsv,
    /// One JSON object on each line.
    JsonLines,
    /// One JSON array of objects.
    JsonArray,
}

const FORMATS: &[(&str, FileFormat)] = &[
    ("csv", FileFormat::Csv),
    ("tsv", FileFormat::Tsv),
    ("json", FileFormat::JsonArray),
    ("jsonl", FileFormat::JsonLines),
    ("ndjson", FileFormat::JsonLines),
];

impl FileFormat {
    /// The format that a file's extension suggests, looking past `.gz`.
    pub(super) fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let (_, extension) = name.trim_end_matches(".gz").rsplit_once('.')?;
        choose(extension, FORMATS).ok()
    }

    pub(super) fn is_json(self) -> bool {
        matches!(self, Self::JsonLines | Self::JsonArray)
    }
}

/// How to read or write a file. Whatever is not given is taken from the file itself.
#[derive(Debug, Clone)]
pub struct FileOptions {
    pub(super) format: Option<FileFormat>,
    pub(super) delimiter: Option<u8>,
    pub(super) quote: Option<u8>,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) header: Option<bool>,
    pub(super) skip_lines: Option<u64>,
    pub(super) null: Option<String>,
    pub(super) trims: bool,
    pub(super) pads_short_rows: bool,
    pub(super) keeps_totals: Option<bool>,
    pub(super) guards_formulas: bool,
    /// What `DECIMAL` and `DATE_ORDER` leave open.
    pub(super) readings: Readings,
    pub(super) date_pattern: Option<DatePattern>,
    pub(super) zone: Zone,
    pub(super) epoch: Option<Epoch>,
    pub(super) sort_column: Option<String>,
    pub(super) sort_pattern: Option<DatePattern>,
    pub(super) text_column: Option<String>,
    skips_bad_rows: bool,
    given: Vec<&'static str>,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self {
            format: None,
            delimiter: None,
            quote: Some(b'"'),
            encoding: None,
            header: None,
            skip_lines: None,
            null: None,
            trims: false,
            pads_short_rows: false,
            keeps_totals: None,
            guards_formulas: true,
            readings: Readings::ANY,
            date_pattern: None,
            zone: Zone::UTC,
            epoch: None,
            sort_column: None,
            text_column: None,
            sort_pattern: None,
            skips_bad_rows: false,
            given: Vec::new(),
        }
    }
}

impl FileOptions {
    /// Every option's name, in upper case.
    pub const NAMES: &[&str] = &[
        "FORMAT",
        "DELIMITER",
        "QUOTE",
        "ENCODING",
        "HEADER",
        "SKIP",
        "NULL",
        "TRIM",
        "SHORT_ROWS",
        "TOTALS",
        "FORMULA_GUARD",
        "DECIMAL",
        "DATE_ORDER",
        "DATE_FORMAT",
        "TIMEZONE",
        "EPOCH",
        "SORT",
        "ON_ERROR",
    ];

    /// Reads names, in any case, with their values as text without quotes (`true`, `3`, `;`).
    pub fn parse<N: AsRef<str>, V: AsRef<str>>(
        pairs: impl IntoIterator<Item = (N, V)>,
    ) -> Result<Self, OptionError> {
        let mut options = Self::default();
        for (name, value) in pairs {
            let (name, value) = (name.as_ref(), value.as_ref());
            let Some(known) = Self::NAMES
                .iter()
                .find(|known| known.eq_ignore_ascii_case(name))
            else {
                return Err(OptionError::Unknown { name: name.into() });
            };
            let outcome = if options.given.contains(known) {
                Err("only one value, but the option is given twice".into())
            } else {
                options.set(known, value)
            };
            outcome.map_err(|expected| OptionError::BadValue {
                name: (*known).into(),
                value: value.into(),
                expected,
            })?;
            options.given.push(*known);
        }
        Ok(options)
    }

    /// The defaults, in this format.
    pub fn with_format(format: FileFormat) -> Self {
        Self {
            format: Some(format),
            ..Self::default()
        }
    }

    /// Whether `ON_ERROR` is `'skip'`: the caller should count a bad row and go on.
    pub fn skips_bad_rows(&self) -> bool {
        self.skips_bad_rows
    }

    /// Makes `SORT` order a text column by the times that `pattern` reads in it, if there is one.
    #[must_use]
    pub fn with_sort_pattern(self, pattern: Option<DatePattern>) -> Self {
        Self {
            sort_pattern: pattern,
            ..self
        }
    }

    /// Makes [`infer`](super::infer) take the named column for text, whatever it holds.
    #[must_use]
    pub fn with_text_column(self, name: Option<String>) -> Self {
        Self {
            text_column: name,
            ..self
        }
    }

    /// Refuses options that writing would ignore. A [`RowWriter`](super::RowWriter) checks this too.
    pub fn check_for_writing(&self) -> Result<(), OptionError> {
        const USED: [&str; 6] = [
            "FORMAT",
            "DELIMITER",
            "HEADER",
            "NULL",
            "FORMULA_GUARD",
            "DECIMAL",
        ];
        match self.given.iter().find(|name| !USED.contains(name)) {
            Some(name) => Err(OptionError::ReadingOnly {
                name: (*name).into(),
            }),
            None => Ok(()),
        }
    }

    /// The error is what the option expects.
    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let flag = || choose(value, &[("true", true), ("false", false)]);
        match name {
            "FORMAT" => self.format = Some(choose(value, FORMATS)?),
            "DELIMITER" => self.delimiter = Some(character(value)?),
            "QUOTE" if value.is_empty() || value.eq_ignore_ascii_case("none") => self.quote = None,
            "QUOTE" => self.quote = Some(character(value)?),
            "ENCODING" => self.encoding = Some(encoding(value)?),
            "HEADER" => self.header = Some(flag()?),
            "SKIP" => self.skip_lines = Some(value.parse().or(Err("a number of lines"))?),
            "NULL" => self.null = Some(value.into()),
            "TRIM" => self.trims = flag()?,
            "SHORT_ROWS" => {
                self.pads_short_rows = choose(value, &[("error", false), ("pad", true)])?
            }
            "TOTALS" => {
                self.keeps_totals = Some(choose(value, &[("keep", true), ("skip", false)])?)
            }
            "FORMULA_GUARD" => self.guards_formulas = flag()?,
            "DECIMAL" => {
                let (point, comma) = (Readings::POINT, Readings::COMMA);
                let marks = [
                    ("point", point),
                    ("comma", comma),
                    (".", point),
                    (",", comma),
                ];
                self.readings
                    .narrow(Readings::MARKS, choose(value, &marks)?);
            }
            "DATE_ORDER" => {
                let orders = [
                    ("DMY", Readings::DMY),
                    ("MDY", Readings::MDY),
                    ("YMD", Readings::YMD),
                ];
                self.readings
                    .narrow(Readings::ORDERS, choose(value, &orders)?);
            }
            "DATE_FORMAT" => {
                let pattern = DatePattern::new(value);
                self.date_pattern =
                    Some(pattern.map_err(|error| {
                        format!("a pattern such as 'dd/MM/yyyy HH:mm' ({error})")
                    })?);
            }
            "TIMEZONE" => {
                self.zone = Zone::new(value).or(Err("a zone such as 'Europe/Paris' or '+05:30'"))?
            }
            "EPOCH" => self.epoch = Some(choose(value, Epoch::NAMES)?),
            "SORT" => self.sort_column = Some(value.into()),
            "ON_ERROR" => self.skips_bad_rows = choose(value, &[("stop", false), ("skip", true)])?,
            _ => unreachable!("{name} is listed as an option but not read"),
        }
        if self.delimiter.is_some() && self.delimiter == self.quote {
            return Err("different characters for DELIMITER and QUOTE".into());
        }
        Ok(())
    }
}

fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(value.trim()));
    found.map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<_> = choices
            .iter()
            .map(|(name, _)| format!("'{name}'"))
            .collect();
        format!("one of {}", names.join(", "))
    })
}

fn character(value: &str) -> Result<u8, String> {
    match value.as_bytes() {
        [byte] if !matches!(byte, b'\r' | b'\n') && !byte.is_ascii_alphanumeric() => Ok(*byte),
        _ => choose(value, &[("tab", b'\t'), ("\\t", b'\t'), ("space", b' ')])
            .map_err(|_| "one ASCII punctuation character, 'tab' or 'space'".into()),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    find(label)
        .or_else(|| find(&label.replace('-', "")))
        .ok_or("an encoding such as 'utf-8', 'utf-16le', 'windows-1252' or 'shift_jis'")
}
