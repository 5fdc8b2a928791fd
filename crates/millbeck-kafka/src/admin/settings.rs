//! A topic's settings.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::{
    DescribeConfigsRequest, DescribeConfigsResponse, IncrementalAlterConfigsRequest,
};

use crate::cluster::{Cluster, PROPAGATION};
use crate::fault::Fault;
use crate::net::text;
use crate::retry::retry;

const TOPIC_RESOURCE: i8 = 2;
const SET_ON_THE_TOPIC: i8 = 1;
const SET: i8 = 0;
const DELETE: i8 = 1;

#[derive(Default)]
pub(super) struct Settings {
    pub(super) own: BTreeMap<String, String>,
    pub(super) defaults: BTreeMap<String, String>,
}

/// Makes one attempt.
pub(super) async fn describe(cluster: &Cluster, topic: &str) -> Result<Settings, Fault> {
    match read(cluster.send_to_any(&describing(topic)).await?) {
        // Reading and writing a topic do not need this right, and few applications are given it.
        Err(Fault::Code(Code::TopicAuthorizationFailed, _)) => {
            tracing::debug!(topic, "the cluster's ACLs hide this topic's settings");
            Ok(Settings::default())
        }
        outcome => outcome,
    }
}

pub(super) async fn alter(
    cluster: &Cluster,
    topic: &str,
    changes: &BTreeMap<String, Option<String>>,
) -> Result<(), Fault> {
    let configs = changes.iter().map(|(key, value)| {
        AlterableConfig::default()
            .with_name(text(key))
            .with_config_operation(if value.is_some() { SET } else { DELETE })
            .with_value(value.as_deref().map(text))
    });
    let resource = AlterConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(text(topic))
        .with_configs(configs.collect());
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
    let altered = retry(cluster.config.api_timeout, || async {
        let response = cluster.send_to_controller(&request).await?;
        let result = response.responses.first().ok_or_else(Fault::incomplete)?;
        Fault::check_with(result.error_code, result.error_message.as_ref())
    });
    altered.await?;
    // A broker may spell a value its own way, so a difference that lasts is no failure.
    if let Err(fault) = retry(PROPAGATION, || have_spread(cluster, topic, changes)).await {
        tracing::debug!(topic, %fault, "the new settings do not read back as given");
    }
    Ok(())
}

async fn have_spread(
    cluster: &Cluster,
    topic: &str,
    changes: &BTreeMap<String, Option<String>>,
) -> Result<(), Fault> {
    let (brokers, request) = (cluster.brokers(), describing(topic));
    let asked = brokers.iter().map(|it| cluster.pool.send(it, &request));
    for response in join_all(asked).await.into_iter().flatten() {
        let own = read(response)?.own;
        if changes
            .iter()
            .any(|(key, new)| own.get(key) != new.as_ref())
        {
            return Err(Fault::not_spread());
        }
    }
    Ok(())
}

fn describing(topic: &str) -> DescribeConfigsRequest {
    let resource = DescribeConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(text(topic))
        .with_configuration_keys(None);
    DescribeConfigsRequest::default().with_resources(vec![resource])
}

fn read(response: DescribeConfigsResponse) -> Result<Settings, Fault> {
    let result = response.results.first().ok_or_else(Fault::incomplete)?;
    Fault::check_with(result.error_code, result.error_message.as_ref())?;
    let mut settings = Settings::default();
    for config in &result.configs {
        let kind = match config.config_source {
            SET_ON_THE_TOPIC => &mut settings.own,
            _ => &mut settings.defaults,
        };
        if let Some(value) = &config.value {
            kind.insert(config.name.to_string(), value.to_string());
        }
    }
    Ok(settings)
}
