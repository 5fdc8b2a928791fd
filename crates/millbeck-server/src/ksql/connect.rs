//! Passes the statements about connectors on to Kafka Connect.

use std::time::Duration;

use axum::http::{Method, Request, StatusCode, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use millbeck::Properties;
use millbeck_sql::syntax::ast::{Connector, ConnectorKind, Property};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};
use ureq::Agent;

use crate::error::{Code, Result};
use crate::{Config, Error, http_client, secrets};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Connect {
    agent: Agent,
    url: String,
    authorization: Option<String>,
}

impl Connect {
    pub(crate) fn new(config: &Config) -> Result<Option<Self>, Error> {
        let Some(url) = &config.connect else {
            return Ok(None);
        };
        let basic = |path: &std::path::Path| {
            let entries = Properties::read(path).map_err(Error::new)?;
            let pair = entries.get("username").zip(entries.get("password"));
            let missing = || {
                Error::new(format_args!(
                    "{} needs a username and a password",
                    path.display()
                ))
            };
            let (name, password) = pair.ok_or_else(missing)?;
            Ok(format!(
                "Basic {}",
                STANDARD.encode(format!("{name}:{password}"))
            ))
        };
        Ok(Some(Self {
            agent: http_client::agent(config)?,
            url: url.to_string().trim_end_matches('/').to_owned(),
            authorization: config
                .connect_credentials
                .as_deref()
                .map(basic)
                .transpose()?,
        }))
    }

    /// The statement's entity.
    pub(crate) fn execute(&self, statement: &Connector) -> Result<Value> {
        let warning = |message: String| json!({ "@type": "warning_entity", "message": message });
        let missing =
            |name| Code::BadStatement.because(format_args!("there is no connector {name}"));
        match statement {
            Connector::Create {
                name,
                if_not_exists,
                settings,
                ..
            } => {
                if *if_not_exists && self.get(&path_of(&name.name, "")?)?.is_some() {
                    return Ok(warning(format!("the connector {name} exists already")));
                }
                self.create(&name.name, settings)
            }
            Connector::Drop { name, if_exists } => {
                match self.call(Method::DELETE, &path_of(&name.name, "")?, None)? {
                    Some(_) => Ok(json!({ "@type": "drop_connector", "connectorName": name.name })),
                    None if *if_exists => Ok(warning(missing(name).message)),
                    None => Err(missing(name)),
                }
            }
            Connector::Describe(name) => self.describe(&name.name)?.ok_or_else(|| missing(name)),
            Connector::List(kind) => self.list(*kind),
            Connector::Plugins => {
                let plugins = self.get("/connector-plugins")?.unwrap_or_default();
                let described = |it: &Value| json!({ "className": it["class"], "type": it["type"], "version": it["version"] });
                let plugins: Value = plugins
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(described)
                    .collect();
                Ok(json!({ "@type": "connector_plugins_list", "connectorsPlugins": plugins }))
            }
        }
    }

    fn create(&self, name: &str, settings: &[Property]) -> Result<Value> {
        let config = |hides: bool| -> Map<_, _> {
            let entry = |Property { name, value }: &Property| {
                let is_hidden = hides && secrets::is_secret_of_connector(&name.name);
                (
                    name.name.clone(),
                    if is_hidden {
                        json!(secrets::HIDDEN)
                    } else {
                        json!(value.value.text())
                    },
                )
            };
            settings.iter().map(entry).collect()
        };
        let created = self.call(
            Method::POST,
            "/connectors",
            Some(json!({ "name": name, "config": config(false) })),
        );
        let created = created.map_err(|mut error| {
            // Connect quotes the values that it refuses.
            let values = settings
                .iter()
                .filter(|it| secrets::is_secret_of_connector(&it.name.name));
            error.message =
                secrets::hide_values(&error.message, values.map(|it| it.value.value.text()));
            error
        });
        let info = created?.ok_or_else(|| {
            Code::Internal.because("ksql.connect.url is not a Kafka Connect server")
        })?;
        let info = json!({ "name": name, "config": config(true), "tasks": info["tasks"], "type": info["type"] });
        Ok(json!({ "@type": "connector_info", "info": info }))
    }

    fn describe(&self, name: &str) -> Result<Option<Value>> {
        let (Some(info), Some(status)) = (
            self.get(&path_of(name, "")?)?,
            self.get(&path_of(name, "/status")?)?,
        ) else {
            return Ok(None);
        };
        let topics = self.get(&path_of(name, "/topics")?)?.unwrap_or_default();
        Ok(Some(json!({
            "@type": "connector_description",
            "connectorClass": info["config"]["connector.class"],
            "status": status,
            "sources": [],
            "topics": topics[name]["topics"].as_array().cloned().unwrap_or_default(),
        })))
    }

    fn list(&self, kind: Option<ConnectorKind>) -> Result<Value> {
        let all = self
            .get("/connectors?expand=status&expand=info")?
            .unwrap_or_default();
        let wanted = kind.map(|kind| {
            if kind == ConnectorKind::Source {
                "source"
            } else {
                "sink"
            }
        });
        let all = all.as_object().into_iter().flatten();
        let listed = all
            .filter(|(_, it)| wanted.is_none_or(|kind| it["info"]["type"] == kind))
            .map(|(name, it)| {
                let tasks = it["status"]["tasks"]
                    .as_array()
                    .map_or(&[][..], Vec::as_slice);
                let running = tasks
                    .iter()
                    .filter(|task| task["state"] == "RUNNING")
                    .count();
                let state = it["status"]["connector"]["state"]
                    .as_str()
                    .unwrap_or("UNKNOWN");
                json!({
                    "name": name,
                    "type": it["info"]["type"],
                    "className": it["info"]["config"]["connector.class"],
                    "state": format!("{state} ({running}/{} tasks RUNNING)", tasks.len()),
                })
            });
        Ok(json!({ "@type": "connector_list", "connectors": listed.collect::<Value>() }))
    }

    fn get(&self, path: &str) -> Result<Option<Value>> {
        self.call(Method::GET, path, None)
    }

    /// `None` means that it was not found.
    fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Option<Value>> {
        let failed = |cause: &dyn std::fmt::Display| {
            Code::Internal.because(format_args!("Kafka Connect at {}: {cause}", self.url))
        };
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request.header(header::CONTENT_TYPE, "application/json");
        let request = request
            .body(body.map_or_else(String::new, |body| body.to_string()))
            .map_err(|cause| failed(&cause))?;
        let request = self
            .agent
            .configure_request(request)
            .timeout_global(Some(TIMEOUT))
            .build();
        let mut response = self.agent.run(request).map_err(|cause| failed(&cause))?;
        let text = response
            .body_mut()
            .read_to_vec()
            .map_err(|cause| failed(&cause))?;
        let reply = if text.is_empty() {
            Ok(Value::Null)
        } else {
            serde_json::from_slice(&text)
        };
        match response.status() {
            status if status.is_success() => reply.map(Some).map_err(|cause| failed(&cause)),
            StatusCode::NOT_FOUND => Ok(None),
            status => {
                let reply = reply.unwrap_or_default();
                let mut error = failed(&format_args!(
                    "{status}: {}",
                    reply["message"].as_str().unwrap_or("no reason was given")
                ));
                error.code = if status.is_client_error() {
                    Code::BadStatement
                } else {
                    Code::Internal
                };
                Err(error)
            }
        }
    }
}

/// A name stays one segment of the path, whatever is in it.
fn path_of(name: &str, rest: &str) -> Result<String> {
    if name.chars().all(|character| character == '.') {
        return Err(Code::BadStatement.because("a connector's name cannot be empty, or only dots"));
    }
    Ok(format!(
        "/connectors/{}{rest}",
        utf8_percent_encode(name, NON_ALPHANUMERIC)
    ))
}
