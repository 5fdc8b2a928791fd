//! What each honoured key does. Each function fails with the kind of value that it expects.

use std::num::NonZero;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use crate::{Guarantee, OnError, RuntimeOptions, Settings, StartAt, TimePolicy};

const HANDLERS: &str = "org.apache.kafka.streams.errors.";
const EXTRACTORS: &str = "org.apache.kafka.streams.processor.";

type Outcome = Result<(), String>;

/// Takes the key and its value.
pub(super) type Apply = fn(&mut Draft, &str, &str) -> Outcome;

#[derive(Clone)]
pub(super) struct Draft {
    pub(super) settings: Settings,
    pub(super) runtime: RuntimeOptions,
    /// What a handler that goes on does with the record.
    on_continue: OnError,
}

impl From<Settings> for Draft {
    fn from(settings: Settings) -> Self {
        Self {
            settings,
            runtime: RuntimeOptions::default(),
            on_continue: OnError::Skip,
        }
    }
}

impl Draft {
    fn set<T>(&mut self, option: fn(Settings, T) -> Settings, value: T) -> Outcome {
        self.settings = option(self.settings.clone(), value);
        Ok(())
    }

    pub(super) fn application_id(&mut self, _: &str, value: &str) -> Outcome {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !value.bytes().all(is_allowed) || ["", ".", ".."].contains(&value) {
            return Err("a name of ASCII letters, digits, `.`, `_` and `-`".to_owned());
        }
        self.settings.application_id = value.into();
        Ok(())
    }

    pub(super) fn state_directory(&mut self, _: &str, value: &str) -> Outcome {
        if value.is_empty() {
            return Err("a directory".to_owned());
        }
        let directory = Path::new(value).join(&*self.settings.application_id);
        self.runtime = self.runtime.clone().state_directory(directory);
        Ok(())
    }

    pub(super) fn threads(&mut self, _: &str, value: &str) -> Outcome {
        self.runtime = self.runtime.clone().threads(number(value, 1)?);
        Ok(())
    }

    pub(super) fn guarantee(&mut self, _: &str, value: &str) -> Outcome {
        let choices = [
            ("exactly_once_v2", Guarantee::ExactlyOnce),
            ("exactly_once", Guarantee::ExactlyOnce),
            ("exactly_once_beta", Guarantee::ExactlyOnce),
            ("at_least_once", Guarantee::AtLeastOnce),
        ];
        self.set(Settings::guarantee, one_of(value, "", choices)?)
    }

    pub(super) fn commit_interval(&mut self, _: &str, value: &str) -> Outcome {
        self.set(
            Settings::commit_interval,
            Duration::from_millis(number(value, 0)?),
        )
    }

    pub(super) fn cache_bytes(&mut self, _: &str, value: &str) -> Outcome {
        self.set(Settings::max_coalesced_bytes, number(value, 0)?)
    }

    pub(super) fn max_task_idle(&mut self, _: &str, value: &str) -> Outcome {
        let idle_ms = (value != "-1").then(|| number(value, -1)).transpose()?;
        self.set(Settings::max_task_idle, idle_ms.map(Duration::from_millis))
    }

    pub(super) fn offset_reset(&mut self, _: &str, value: &str) -> Outcome {
        let choices = [
            ("earliest", StartAt::Earliest),
            ("latest", StartAt::Latest),
            ("none", StartAt::Committed),
        ];
        let start_at = match value.strip_prefix("by_duration:").and_then(iso_duration) {
            Some(duration) => StartAt::Ago(duration),
            None => one_of(value, "", choices)
                .map_err(|choices| choices + ", or like `by_duration:P1DT12H`")?,
        };
        self.set(Settings::start_at, start_at)
    }

    pub(super) fn standby_replicas(&mut self, _: &str, value: &str) -> Outcome {
        self.set(Settings::standby_replicas, number(value, 0)?)
    }

    pub(super) fn max_warmup_replicas(&mut self, _: &str, value: &str) -> Outcome {
        self.set(Settings::max_warmup_replicas, number(value, 0)?)
    }

    pub(super) fn acceptable_recovery_lag(&mut self, _: &str, value: &str) -> Outcome {
        self.set(Settings::acceptable_recovery_lag, number(value, 0)?)
    }

    pub(super) fn session_timeout(&mut self, _: &str, value: &str) -> Outcome {
        self.set(
            Settings::session_timeout,
            Duration::from_millis(number(value, 0)?),
        )
    }

    pub(super) fn heartbeat_interval(&mut self, _: &str, value: &str) -> Outcome {
        self.set(
            Settings::heartbeat_interval,
            Duration::from_millis(number(value, 0)?),
        )
    }

    pub(super) fn state_cleanup_delay(&mut self, _: &str, value: &str) -> Outcome {
        self.set(
            Settings::state_cleanup_delay,
            Duration::from_millis(number(value, 0)?),
        )
    }

    pub(super) fn instance_id(&mut self, _: &str, value: &str) -> Outcome {
        match value {
            "" => Ok(()),
            _ => self.set(Settings::instance_id, value),
        }
    }

    pub(super) fn application_server(&mut self, _: &str, value: &str) -> Outcome {
        match value {
            "" => Ok(()),
            _ => self.set(Settings::application_server, value),
        }
    }

    pub(super) fn rack_tag(&mut self, key: &str, value: &str) -> Outcome {
        let key = key.strip_prefix("client.tag.").unwrap_or(key);
        self.set(
            |settings, (key, value)| settings.rack_tag(key, value),
            (key, value),
        )
    }

    pub(super) fn replication_factor(&mut self, _: &str, value: &str) -> Outcome {
        if value == "-1" {
            return Ok(());
        }
        let copies: NonZero<u16> = number(value, 1).map_err(|expected| expected + ", or -1")?;
        self.set(Settings::replication_factor, copies.get())
    }

    pub(super) fn skip_lost_input(&mut self, _: &str, value: &str) -> Outcome {
        let choices = [("true", true), ("false", false)];
        self.set(Settings::skip_lost_input, one_of(value, "", choices)?)
    }

    pub(super) fn idle_timeout(&mut self, _: &str, value: &str) -> Outcome {
        self.set(
            Settings::idle_timeout,
            Duration::from_millis(number(value, 0)?),
        )
    }

    pub(super) fn max_time_ahead(&mut self, _: &str, value: &str) -> Outcome {
        self.set(
            Settings::max_time_ahead,
            Duration::from_millis(number(value, 0)?),
        )
    }

    /// The log checks the value, when it makes the topic.
    pub(super) fn topic_config(&mut self, key: &str, value: &str) -> Outcome {
        let key = key.strip_prefix("topic.").unwrap_or(key);
        self.set(
            |settings, (key, value)| settings.topic_config(key, value),
            (key, value),
        )
    }

    pub(super) fn dead_letter_topic(&mut self, _: &str, value: &str) -> Outcome {
        if !value.is_empty() {
            self.on_continue = OnError::dead_letter(value);
        }
        Ok(())
    }

    pub(super) fn decoding_handler(&mut self, _: &str, value: &str) -> Outcome {
        let choices = [
            ("LogAndFailExceptionHandler", OnError::Fail),
            ("LogAndContinueExceptionHandler", self.on_continue.clone()),
        ];
        self.set(
            Settings::on_decoding_error,
            one_of(value, HANDLERS, choices)?,
        )
    }

    pub(super) fn processing_handler(&mut self, _: &str, value: &str) -> Outcome {
        let choices = [
            ("LogAndFailProcessingExceptionHandler", OnError::Fail),
            (
                "LogAndContinueProcessingExceptionHandler",
                self.on_continue.clone(),
            ),
        ];
        self.set(
            Settings::on_processing_error,
            one_of(value, HANDLERS, choices)?,
        )
    }

    pub(super) fn producing_handler(&mut self, _: &str, value: &str) -> Outcome {
        let choices = [("DefaultProductionExceptionHandler", OnError::Fail)];
        self.set(
            Settings::on_producing_error,
            one_of(value, HANDLERS, choices)?,
        )
    }

    pub(super) fn timestamp_extractor(&mut self, _: &str, value: &str) -> Outcome {
        let choices = [
            ("FailOnInvalidTimestamp", TimePolicy::Fail),
            ("LogAndSkipOnInvalidTimestamp", TimePolicy::Skip),
            (
                "UsePartitionTimeOnInvalidTimestamp",
                TimePolicy::PartitionTime,
            ),
            ("WallclockTimestampExtractor", TimePolicy::WallClock),
        ];
        self.set(Settings::time_policy, one_of(value, EXTRACTORS, choices)?)
    }
}

/// The type decides what is accepted; `least` is for the message.
fn number<T: FromStr>(value: &str, least: i8) -> Result<T, String> {
    value
        .parse()
        .map_err(|_| format!("a whole number, {least} or more"))
}

fn one_of<T, const N: usize>(
    value: &str,
    prefix: &str,
    choices: [(&str, T); N],
) -> Result<T, String> {
    let names = choices
        .each_ref()
        .map(|(name, _)| format!("`{prefix}{name}`"));
    let chosen = choices
        .into_iter()
        .find(|(name, _)| value.strip_prefix(prefix) == Some(name));
    chosen
        .map(|(_, choice)| choice)
        .ok_or_else(|| names.join(" or "))
}

/// Days, hours, minutes and seconds in ISO 8601, such as `P1DT0.5S`.
fn iso_duration(text: &str) -> Option<Duration> {
    let text = text.to_ascii_uppercase();
    let text = text
        .strip_prefix('P')
        .filter(|rest| !rest.is_empty() && !rest.ends_with('T'))?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut seconds = 0.0;
    for (mut rest, units) in [
        (date, &[('D', 86_400.0)][..]),
        (time, &[('H', 3600.0), ('M', 60.0), ('S', 1.0)]),
    ] {
        for &(letter, unit_seconds) in units {
            if let Some((count, after)) = rest.split_once(letter) {
                seconds += count.parse::<f64>().ok().filter(|count| *count >= 0.0)? * unit_seconds;
                rest = after;
            }
        }
        rest.is_empty().then_some(())?;
    }
    Duration::try_from_secs_f64(seconds).ok()
}

#[test]
fn durations_are_read_as_java_writes_them() {
    assert_eq!(
        iso_duration("P1DT2H3M4.5S"),
        Some(Duration::from_millis(93_784_500))
    );
    assert_eq!(iso_duration("pt1m"), Some(Duration::from_secs(60)));
    for bad in ["", "P", "PT", "P1M", "PT1S1M", "PT-1S", "PT1e400S", "1D"] {
        assert_eq!(iso_duration(bad), None, "{bad}");
    }
}
