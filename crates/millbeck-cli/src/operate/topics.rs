//! `millbeck topics`.

use std::sync::Arc;

use clap::{ArgGroup, Args, Subcommand};
use millbeck::log::{Error, Log, TopicChange, TopicPartition, TopicSpec};
use millbeck_formats::{SqlType, Value};

use super::{Outcome, print, text};
use crate::arguments::{Format, pair};
use crate::console::say;

#[derive(Args)]
pub(crate) struct TopicsArguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// How to print a list
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table, global = true)]
    format: Format,
}

#[derive(Subcommand)]
enum Action {
    /// Show topics, with their settings [the default]
    List {
        /// Only these
        names: Vec<String>,
        /// Also those whose names begin with _
        #[arg(long)]
        all: bool,
    },
    /// Make a topic
    Create {
        name: String,
        #[arg(long, value_name = "N", default_value_t = 1)]
        partitions: u32,
        /// How many brokers keep it [default: the cluster's]
        #[arg(long, value_name = "N")]
        replication_factor: Option<u16>,
        /// A setting, such as cleanup.policy=compact
        #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
        config: Vec<(String, String)>,
    },
    /// Change a topic's settings, or give it more partitions
    #[command(group(ArgGroup::new("change").required(true).multiple(true)))]
    Alter {
        name: String,
        /// Keys then go to other partitions, so applications with state must be reset
        #[arg(long, value_name = "N", group = "change")]
        partitions: Option<u32>,
        /// A setting, such as retention.ms=-1
        #[arg(long, value_name = "KEY=VALUE", value_parser = pair, group = "change")]
        config: Vec<(String, String)>,
        /// Put a setting back to its default
        #[arg(long, value_name = "KEY", group = "change")]
        unset: Vec<String>,
    },
    /// Delete a topic and its records
    Delete { name: String },
}

pub(super) fn run(log: &Arc<dyn Log>, arguments: &TopicsArguments) -> Outcome {
    match &arguments.action {
        None => list(log, &[], false, arguments.format)?,
        Some(Action::List { names, all }) => list(log, names, *all, arguments.format)?,
        Some(Action::Create {
            name,
            partitions,
            replication_factor,
            config,
        }) => {
            let mut spec = TopicSpec::new(*partitions);
            spec.replication_factor = *replication_factor;
            spec.config.extend(config.iter().cloned());
            log.create_topic(name, &spec)?;
            say(format_args!("created {name}"));
        }
        Some(Action::Alter {
            name,
            partitions,
            config,
            unset,
        }) => {
            let set = config
                .iter()
                .cloned()
                .map(|(key, value)| (key, Some(value)));
            let unset = unset.iter().map(|key| (key.clone(), None));
            let change = TopicChange {
                partitions: *partitions,
                config: unset.chain(set).collect(),
            };
            log.alter_topic(name, &change)?;
            say(format_args!("altered {name}"));
        }
        Some(Action::Delete { name }) => {
            log.delete_topic(name)?;
            say(format_args!("deleted {name}"));
        }
    }
    Ok(())
}

fn list(log: &Arc<dyn Log>, named: &[String], all: bool, format: Format) -> Outcome {
    let mut names = named.to_vec();
    if named.is_empty() {
        names = log.topic_names()?;
        names.retain(|name| all || !name.starts_with('_'));
    }
    let mut rows = Vec::new();
    for name in names {
        let info = match log.topic(&name)? {
            Some(info) => info,
            None if named.is_empty() => continue,
            None => return Err(Error::UnknownTopic(name).into()),
        };
        let mut offsets = 0;
        for partition in 0..info.partitions {
            let kept = log.offsets(&TopicPartition::new(name.as_str(), partition))?;
            offsets += kept.end - kept.start;
        }
        let settings = info
            .config
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        rows.push(vec![
            text(&name),
            Value::BigInt(info.partitions.into()),
            Value::BigInt(info.replication_factor.into()),
            Value::BigInt(offsets),
            text(&Vec::from_iter(settings).join(" ")),
        ]);
    }
    let columns = [
        ("TOPIC", SqlType::String),
        ("PARTITIONS", SqlType::BigInt),
        ("REPLICAS", SqlType::BigInt),
        ("OFFSETS", SqlType::BigInt),
        ("SETTINGS", SqlType::String),
    ];
    print(format, &columns, rows)
}
