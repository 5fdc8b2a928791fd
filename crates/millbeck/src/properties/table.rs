//! Every key that is known. `docs/settings.md` is made from this.

use super::honoured::Draft;
use super::keys::{Key, honoured, needless, passed_on, refused};

/// Honoured keys are applied in this order.
#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    honoured("application.id", Draft::application_id, "`Settings::new`. Required."),
    honoured(
        "state.dir",
        Draft::state_directory,
        "`RuntimeOptions::state_directory`, with the id appended. The log stays in the data \
         directory.",
    ),
    honoured("num.stream.threads", Draft::threads, "`RuntimeOptions::threads`. The default is one a core."),
    honoured(
        "processing.guarantee",
        Draft::guarantee,
        "`Settings::guarantee`. The default is exactly once.",
    ),
    honoured(
        "commit.interval.ms",
        Draft::commit_interval,
        "`Settings::commit_interval`. The default is 100. A commit comes sooner when the input is \
         drained.",
    ),
    honoured(
        "statestore.cache.max.bytes cache.max.bytes.buffering",
        Draft::cache_bytes,
        "`Settings::max_coalesced_bytes`. 0 emits every update; otherwise updates wait for the \
         commit, which this many bytes of them bring forward.",
    ),
    honoured("max.task.idle.ms", Draft::max_task_idle, "`Settings::max_task_idle`."),
    honoured(
        "main.consumer.auto.offset.reset consumer.auto.offset.reset auto.offset.reset",
        Draft::offset_reset,
        "`Settings::start_at`: `earliest`, `latest`, `none` or `by_duration:...`, where there is \
         no position yet.",
    ),
    honoured(
        "default.timestamp.extractor",
        Draft::timestamp_extractor,
        "`Settings::time_policy`, for the four stock classes. Port any other to \
         `Source::timestamps`.",
    ),
    honoured(
        "errors.dead.letter.queue.topic.name",
        Draft::dead_letter_topic,
        "Makes the `LogAndContinue` handlers `OnError::dead_letter`. A handler that fails writes \
         no letter.",
    ),
    honoured(
        "deserialization.exception.handler default.deserialization.exception.handler",
        Draft::decoding_handler,
        "`Settings::on_decoding_error`, for the two stock classes. Port any other to \
         `OnError::ask`.",
    ),
    honoured(
        "processing.exception.handler",
        Draft::processing_handler,
        "`Settings::on_processing_error`, likewise.",
    ),
    honoured(
        "production.exception.handler default.production.exception.handler",
        Draft::producing_handler,
        "`Settings::on_producing_error`, for the stock class.",
    ),
    honoured("num.standby.replicas", Draft::standby_replicas, "`Settings::standby_replicas`."),
    honoured("max.warmup.replicas", Draft::max_warmup_replicas, "`Settings::max_warmup_replicas`."),
    honoured("acceptable.recovery.lag", Draft::acceptable_recovery_lag, "`Settings::acceptable_recovery_lag`."),
    honoured(
        "main.consumer.session.timeout.ms consumer.session.timeout.ms session.timeout.ms",
        Draft::session_timeout,
        "`Settings::session_timeout`.",
    ),
    honoured(
        "main.consumer.heartbeat.interval.ms consumer.heartbeat.interval.ms heartbeat.interval.ms",
        Draft::heartbeat_interval,
        "`Settings::heartbeat_interval`.",
    ),
    honoured(
        "main.consumer.group.instance.id consumer.group.instance.id group.instance.id",
        Draft::instance_id,
        "`Settings::instance_id`.",
    ),
    honoured("application.server", Draft::application_server, "`Settings::application_server`."),
    honoured("client.tag.*", Draft::rack_tag, "`Settings::rack_tag`. Every tag counts."),
    honoured("state.cleanup.delay.ms", Draft::state_cleanup_delay, "`Settings::state_cleanup_delay`."),
    honoured("replication.factor", Draft::replication_factor, "`Settings::replication_factor`. -1 is the cluster's default."),
    honoured(
        "millbeck.skip.lost.input",
        Draft::skip_lost_input,
        "`Settings::skip_lost_input`. Kafka Streams applies `auto.offset.reset` there.",
    ),
    honoured("millbeck.idle.timeout.ms", Draft::idle_timeout, "`Settings::idle_timeout`."),
    honoured("millbeck.max.time.ahead.ms", Draft::max_time_ahead, "`Settings::max_time_ahead`."),
    refused(
        "topic.cleanup.policy topic.retention.bytes",
        &[],
        "Internal topics are trimmed as their records are processed or expire; any other rule \
         could lose state.",
    ),
    refused(
        "topic.retention.ms",
        &["-1"],
        "Internal topics have no time limit, so that replaying old data loses nothing.",
    ),
    refused("topic.message.timestamp.type", &["CreateTime"], "Internal topics must keep event time."),
    honoured("topic.*", Draft::topic_config, "`Settings::topic_config`, but for those that are refused."),
    refused("task.assignor.class", &[""], "There are no custom assignors."),
    refused(
        "processor.wrapper.class",
        &["", "org.apache.kafka.streams.processor.internals.NoOpProcessorWrapper"],
        "There are no processor wrappers.",
    ),
    refused("rocksdb.config.setter", &[""], "Port the class to `RuntimeOptions::rocksdb`."),
    refused("dsl.store.format", &["DEFAULT"], "Stores do not keep headers."),
    refused("allow.os.group.write.access", &["false"], "Files follow the umask; set that instead."),
    refused("partitioner.class", &[""], "Port the class to a partitioner on the `Sink`.").of_clients(),
    refused("partitioner.ignore.keys", &["false"], "Records go to the partition of their key.").of_clients(),
    refused("interceptor.classes", &[""], "There are no interceptors.").of_clients(),
    refused("enable.auto.commit", &["false"], "Positions are committed with the results.").of_clients(),
    passed_on(
        "bootstrap.servers client.id",
        "The cluster. A start on another log gives `Warning::ClusterIgnored`.",
    ),
    passed_on("security.* ssl.* sasl.* config.providers*", "Encryption and authentication."),
    passed_on(
        "request.timeout.ms default.api.timeout.ms delivery.timeout.ms transaction.timeout.ms \
         retry.backoff.* reconnect.backoff.* socket.* metadata.*",
        "Time limits and pauses.",
    ),
    passed_on(
        "compression.* max.request.size max.in.flight.requests.per.connection fetch.* \
         max.partition.fetch.bytes",
        "Requests.",
    ),
    needless(
        "client.rack client.dns.lookup retries connections.max.idle.ms receive.buffer.bytes \
         send.buffer.bytes",
        "Connections are to leaders, at any address of their names, and are kept.",
    ).of_clients(),
    needless(
        "acks enable.idempotence transactional.id isolation.level check.crcs",
        "Commits are always idempotent and durable, and only committed records are read.",
    ).of_clients(),
    needless(
        "batch.size linger.ms buffer.memory max.block.ms max.poll.records",
        "Batches are sized by the commits and the memory budget.",
    ).of_clients(),
    needless("group.id", "The group is named by `application.id`.").of_clients(),
    needless(
        "group.protocol partition.assignment.strategy max.poll.interval.ms",
        "Rebalances are cooperative, and never wait for a worker.",
    ).of_clients(),
    needless(
        "auto.offset.reset allow.auto.create.topics auto.commit.interval.ms",
        "Restoring and global tables begin at the start, and only internal topics are made.",
    ).of_clients(),
    needless(
        "metrics.recording.level metrics.sample.window.ms metrics.num.samples metric.reporters \
         enable.metrics.push",
        "All figures go to the `metrics` recorder, which does the sampling and publishing.",
    ).of_clients(),
    needless(
        "probing.rebalance.interval.ms rack.aware.assignment.* task.timeout.ms upgrade.from",
        "A task moves as soon as its warm-up has caught up, and members agree on a version by \
         themselves.",
    ),
    needless(
        "default.key.serde default.value.serde default.list.* windowed.inner.class.serde \
         window.size.ms",
        "Types and codecs say how records are written.",
    ),
    needless(
        "poll.ms buffered.records.per.partition statestore.uncommitted.max.bytes",
        "Workers are woken by new records, and `RuntimeOptions::memory_bytes` bounds all buffers.",
    ),
    needless(
        "enable.transactional.statestores default.interactive.query.isolation.level",
        "Stores are always transactional, and queries see what is committed.",
    ),
    needless(
        "dsl.store.suppliers.class default.dsl.store",
        "A store stays in memory while it fits the budget, and the disk store is chosen in \
         `RuntimeOptions`.",
    ),
    needless(
        "repartition.purge.interval.ms windowstore.changelog.additional.retention.ms",
        "Internal topics are trimmed with the commits, by event time.",
    ),
    needless(
        "state.cleanup.dir.max.age.ms",
        "Stores go with `Runtime::discard_store` and `Runtime::delete_application`.",
    ),
    needless(
        "topology.optimization ensure.explicit.internal.resource.naming",
        "Stores are made only where needed, and names do not come from a counter.",
    ),
    needless("processing.exception.handler.global.enabled", "There is no global thread."),
    needless(
        "log.summary.interval.ms topology.description.push.enabled built.in.metrics.version",
        "See `Application::metrics` and `Topology::describe`.",
    ),
];
