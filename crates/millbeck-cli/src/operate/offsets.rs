//! `millbeck offsets`.

use std::collections::BTreeMap;
use std::sync::Arc;

use clap::{ArgGroup, Args};
use millbeck::log::{Error, Log, Offset, TopicPartition};
use millbeck::{Admin, BoxError, InputProgress};
use millbeck_formats::{SqlType, Value};

use super::{Outcome, print, text, unknown_application};
use crate::arguments::Format;
use crate::console::say;

#[derive(Args)]
#[command(group(ArgGroup::new("move")))]
pub(crate) struct OffsetsArguments {
    /// The application's id
    application_id: String,
    /// Only this topic. A move otherwise applies to all its source topics
    #[arg(long)]
    topic: Option<String>,
    /// Only this partition of it
    #[arg(long, value_name = "N", requires = "topic")]
    partition: Option<u32>,
    /// Move to this offset
    #[arg(long, value_name = "OFFSET", group = "move", requires = "topic")]
    to_offset: Option<Offset>,
    /// Move to the first record at or after this time, such as 2026-03-01T09:00:00Z
    #[arg(long, value_name = "TIME", group = "move", value_parser = time_ms)]
    to_time: Option<i64>,
    /// Move to the first record that is kept
    #[arg(long, group = "move")]
    to_earliest: bool,
    /// Move past the last record
    #[arg(long, group = "move")]
    to_latest: bool,
    /// Pass over just the record at this offset, as named by the error that stopped the application
    #[arg(long, value_name = "OFFSET", group = "move", requires = "partition")]
    skip: Option<Offset>,
    /// Show the move, and do not make it
    #[arg(long, requires = "move", conflicts_with = "skip")]
    dry_run: bool,
    /// How to print
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    format: Format,
}

fn time_ms(text: &str) -> Result<i64, &'static str> {
    let time = text
        .parse::<jiff::Timestamp>()
        .map(|time| time.as_millisecond());
    let time_ms = text
        .parse()
        .ok()
        .or(time.ok())
        .filter(|time_ms| *time_ms >= 0);
    time_ms.ok_or(
        "expected a time with its offset, such as 2026-03-01T09:00:00Z, or milliseconds since 1970",
    )
}

impl OffsetsArguments {
    fn is_about(&self, partition: &TopicPartition) -> bool {
        self.topic.iter().all(|topic| **topic == *partition.topic)
            && self
                .partition
                .iter()
                .all(|&number| number == partition.partition)
    }

    fn is_move(&self) -> bool {
        self.to_earliest || self.to_latest || self.to_offset.or(self.to_time).is_some()
    }
}

pub(super) fn run(log: &Arc<dyn Log>, arguments: &OffsetsArguments) -> Outcome {
    let id = &arguments.application_id;
    let admin = Admin::new(log, id);
    let mut inputs = admin.inputs()?;
    // Positions may be given to one whose own have expired, but a slip must not make a new group.
    if inputs.is_empty() && admin.internal_topics()?.is_empty() {
        return Err(unknown_application(log, id));
    }
    inputs.retain(|input| arguments.is_about(&input.partition));
    if let Some(offset) = arguments.skip {
        let partition = &partitions(log, arguments, &inputs)?[0];
        admin.skip(partition, offset)?;
        say(format_args!(
            "{id} will pass over offset {offset} of {partition}"
        ));
        return Ok(());
    }
    if !arguments.is_move() {
        return show(&inputs, arguments.format);
    }
    let positions: BTreeMap<_, _> = inputs
        .iter()
        .map(|input| (&input.partition, input.position))
        .collect();
    let (mut moves, mut rows) = (BTreeMap::new(), Vec::new());
    for partition in partitions(log, arguments, &inputs)? {
        let from = positions.get(&partition).copied();
        let to = destination(log, arguments, &partition)?;
        let offsets = [from.map_or(Value::Null, Value::BigInt), Value::BigInt(to)];
        rows.push([place(&partition), offsets].concat());
        moves.insert(partition, to);
    }
    if !arguments.dry_run {
        admin.move_to(&moves)?;
    }
    print(arguments.format, &columns(&["FROM", "TO"]), rows)?;
    if arguments.dry_run {
        say("a dry run: nothing was changed");
    }
    Ok(())
}

fn place(partition: &TopicPartition) -> [Value; 2] {
    [
        text(&partition.topic),
        Value::BigInt(partition.partition.into()),
    ]
}

fn columns<'a>(numbers: &[&'a str]) -> Vec<(&'a str, SqlType)> {
    let numbers = ["PARTITION"].iter().chain(numbers);
    let numbers = numbers.map(|name| (*name, SqlType::BigInt));
    [("TOPIC", SqlType::String)]
        .into_iter()
        .chain(numbers)
        .collect()
}

fn show(inputs: &[InputProgress], format: Format) -> Outcome {
    let row = |input: &InputProgress| {
        let numbers = [
            input.kept.start,
            input.position,
            input.kept.end,
            input.lag().cast_signed(),
        ];
        let place = place(&input.partition).into_iter();
        place.chain(numbers.map(Value::BigInt)).collect()
    };
    let columns = columns(&["START", "POSITION", "END", "LAG"]);
    print(format, &columns, inputs.iter().map(row).collect())
}

/// The partitions to move in.
fn partitions(
    log: &Arc<dyn Log>,
    arguments: &OffsetsArguments,
    inputs: &[InputProgress],
) -> Result<Vec<TopicPartition>, BoxError> {
    let Some(topic) = &arguments.topic else {
        let sources = inputs.iter().filter(|input| !input.is_internal);
        let sources: Vec<_> = sources.map(|input| input.partition.clone()).collect();
        return match sources.is_empty() {
            true => Err("it has no positions, so name a topic with --topic".into()),
            false => Ok(sources),
        };
    };
    let info = log.topic(topic)?;
    let count = info
        .ok_or_else(|| Error::UnknownTopic(topic.clone()))?
        .partitions;
    let numbers = arguments
        .partition
        .map_or(0..=count - 1, |number| number..=number);
    Ok(numbers
        .map(|number| TopicPartition::new(topic.as_str(), number))
        .collect())
}

fn destination(
    log: &Arc<dyn Log>,
    arguments: &OffsetsArguments,
    partition: &TopicPartition,
) -> Result<Offset, BoxError> {
    Ok(match (arguments.to_offset, arguments.to_time) {
        (Some(offset), _) => offset,
        (_, Some(time_ms)) => log.offset_at_time(partition, time_ms)?,
        _ if arguments.to_earliest => log.offsets(partition)?.start,
        _ => log.offsets(partition)?.end,
    })
}
