//! Making, changing, describing and deleting topics.

use futures_util::future::join_all;
use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest};
use millbeck_log::{Error, Result, TopicChange, TopicInfo, TopicSpec};

use super::settings;
use crate::cluster::{Cluster, metadata_request};
use crate::fault::Fault;
use crate::net::{text, topic_name};
use crate::retry::retry;

pub(crate) async fn create(cluster: &Cluster, name: &str, spec: &TopicSpec) -> Result<TopicInfo> {
    millbeck_log::check_topic_name(name)?;
    let configs = spec.config.iter().map(|(key, value)| {
        let config = CreatableTopicConfig::default().with_name(text(key));
        config.with_value(Some(text(value)))
    });
    let replicas = spec.replication_factor.map(i16::try_from);
    let topic = CreatableTopic::default()
        .with_name(topic_name(name))
        .with_num_partitions(partition_count(spec.partitions)?)
        .with_replication_factor(replicas.map_or(-1, |count| count.unwrap_or(i16::MAX)))
        .with_configs(configs.collect());
    let request = CreateTopicsRequest::default()
        .with_topics(vec![topic])
        .with_timeout_ms(cluster.broker_timeout_ms());
    let created = retry(cluster.config.api_timeout, || async {
        let response = cluster.send_to_controller(&request).await?;
        let result = response.topics.first().ok_or_else(Fault::incomplete)?;
        Fault::check_with(result.error_code, result.error_message.as_ref())
    });
    let failed = |fault: Fault| fault.into_error(format_args!("create topic '{name}'"));
    let existed = match created.await {
        Err(Fault::Code(Code::TopicAlreadyExists, _)) => true,
        outcome => outcome.map(|()| false).map_err(failed)?,
    };
    // Whoever loses a race to create a topic goes on to describe it, so waits as well.
    let known = spread(cluster, name, |topic| topic.error_code == 0).await;
    known.map_err(failed)?;
    if existed {
        return Err(Error::TopicExists(name.to_owned()));
    }
    existing(cluster, name).await
}

pub(crate) async fn alter(cluster: &Cluster, name: &str, change: &TopicChange) -> Result<()> {
    let before = existing(cluster, name).await?;
    let partitions = change.partitions.unwrap_or(before.partitions);
    let count = partition_count(partitions)?;
    if partitions < before.partitions {
        return Err(invalid_count(partitions, "a topic cannot lose partitions"));
    }
    let altered = async {
        if !change.config.is_empty() {
            settings::alter(cluster, name, &change.config).await?;
        }
        if partitions > before.partitions {
            grow(cluster, name, count).await?;
        }
        Ok(())
    };
    let failed = |fault: Fault| fault.into_error(format_args!("alter topic '{name}'"));
    altered.await.map_err(failed)
}

async fn grow(cluster: &Cluster, name: &str, count: i32) -> Result<(), Fault> {
    let topic = CreatePartitionsTopic::default()
        .with_name(topic_name(name))
        .with_count(count)
        .with_assignments(None);
    let request = CreatePartitionsRequest::default()
        .with_topics(vec![topic])
        .with_timeout_ms(cluster.broker_timeout_ms());
    let grown = retry(cluster.config.api_timeout, || async {
        let response = cluster.send_to_controller(&request).await?;
        let result = response.results.first().ok_or_else(Fault::incomplete)?;
        Fault::check_with(result.error_code, result.error_message.as_ref())
    });
    grown.await?;
    spread(cluster, name, |topic| {
        topic.partitions.len() >= count as usize
    })
    .await
}

pub(crate) async fn delete(cluster: &Cluster, name: &str) -> Result<()> {
    let limit = cluster.config.api_timeout;
    let request = DeleteTopicsRequest::default()
        .with_topic_names(vec![topic_name(name)])
        .with_timeout_ms(cluster.broker_timeout_ms());
    let deleted = async {
        let found = retry(limit, || cluster.look_up(name)).await?;
        let id = found
            .ok_or_else(|| Error::UnknownTopic(name.to_owned()))?
            .id;
        let attempt = || async {
            let response = cluster.send_to_controller(&request).await?;
            let result = response.responses.first().ok_or_else(Fault::incomplete)?;
            match Fault::check_with(result.error_code, result.error_message.as_ref()) {
                // An earlier attempt got through.
                Err(Fault::Code(Code::UnknownTopicOrPartition, _)) => Ok(()),
                outcome => outcome,
            }
        };
        retry(limit, attempt).await?;
        spread(cluster, name, |topic| topic.topic_id.as_u128() != id).await
    };
    let failed = |fault: Fault| fault.into_error(format_args!("delete topic '{name}'"));
    deleted.await.map_err(failed)
}

pub(crate) async fn describe(cluster: &Cluster, name: &str) -> Result<Option<TopicInfo>> {
    let described = retry(cluster.config.api_timeout, || async {
        let Some(topic) = cluster.look_up(name).await? else {
            return Ok(None);
        };
        let settings = settings::describe(cluster, name).await?;
        let mut info = TopicInfo::new(&TopicSpec::new(topic.leaders.len() as u32));
        (info.id, info.replication_factor) = (topic.id, topic.replication_factor);
        (info.config, info.defaults) = (settings.own, settings.defaults);
        Ok(Some(info))
    });
    let failed = |fault: Fault| fault.into_error(format_args!("describe topic '{name}'"));
    described.await.map_err(failed)
}

/// Leaves out the brokers' own topics, such as `__consumer_offsets`.
pub(crate) async fn names(cluster: &Cluster) -> Result<Vec<String>> {
    let response = retry(cluster.config.api_timeout, || cluster.metadata(None)).await;
    let response = response.map_err(|fault| fault.into_error("list the topics"))?;
    let topics = response.topics.into_iter();
    let named = topics.filter_map(|topic| topic.name.filter(|_| !topic.is_internal));
    let mut names: Vec<_> = named.map(|name| name.to_string()).collect();
    names.sort();
    Ok(names)
}

async fn existing(cluster: &Cluster, name: &str) -> Result<TopicInfo> {
    let found = describe(cluster, name).await?;
    found.ok_or_else(|| Error::UnknownTopic(name.to_owned()))
}

/// Waits until every broker that answers has heard of a change, so that no later call misses it.
async fn spread(
    cluster: &Cluster,
    name: &str,
    has_arrived: impl Fn(&MetadataResponseTopic) -> bool,
) -> Result<(), Fault> {
    let request = metadata_request(Some(&[name]));
    let arrived = retry(cluster.config.api_timeout, || async {
        let brokers = cluster.brokers();
        let asked = brokers.iter().map(|it| cluster.pool.send(it, &request));
        let responses = join_all(asked).await.into_iter().flatten();
        for topic in responses.flat_map(|response| response.topics) {
            if !has_arrived(&topic) {
                Fault::check(topic.error_code)?;
                return Err(Fault::not_spread());
            }
        }
        Ok(())
    });
    let arrived = arrived.await;
    cluster.doubt(name);
    arrived
}

fn partition_count(partitions: u32) -> Result<i32> {
    match partitions {
        1..=100_000 => Ok(partitions.cast_signed()),
        _ => Err(invalid_count(partitions, "expected 1 to 100000")),
    }
}

fn invalid_count(partitions: u32, reason: &'static str) -> Error {
    Error::InvalidSetting {
        key: "partitions".to_owned(),
        value: partitions.to_string(),
        reason,
    }
}
