//! The flags of `millbeck` and of `millbeck shell`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;

use crate::arguments::{Format, pair, size_bytes, threads};
use crate::remote::ConnectionArguments;

#[derive(Args)]
pub(crate) struct SessionArguments {
    /// Run these statements, and exit
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    pub execute: Option<String>,
    /// Run this script, and exit
    #[arg(short, long, value_name = "FILE", conflicts_with = "execute")]
    pub file: Option<PathBuf>,
    /// How to print results
    #[arg(long, alias = "format", value_name = "FORMAT", value_enum, ignore_case = true, default_value_t = Format::Table)]
    pub output: Format,
    /// Give the variable ${NAME} a value
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    pub define: Vec<(String, String)>,
    /// Give a setting a value, as SET does
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub set: Vec<(String, String)>,
}

#[derive(Args)]
pub(crate) struct EmbeddedArguments {
    #[command(flatten)]
    pub session: SessionArguments,
    /// Keep the data here [default: temporary]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Worker threads [default: one a core]
    #[arg(long, value_name = "N", value_parser = threads)]
    pub threads: Option<NonZero<usize>>,
    /// Memory for caches and buffers, such as 128MiB or 1G [default: up to 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = size_bytes)]
    pub memory: Option<usize>,
}

#[derive(Args)]
pub(crate) struct ShellArguments {
    /// The server
    #[arg(default_value = "http://localhost:8088")]
    pub url: String,
    #[command(flatten)]
    pub session: SessionArguments,
    #[command(flatten)]
    pub connection: ConnectionArguments,
}
