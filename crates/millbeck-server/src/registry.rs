//! The built-in Schema Registry, under the routes that its clients know.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{RequestPartsExt, Router};
use millbeck_registry::{
    Compatibility, Language, LocalRegistry, RegistryError, Schema, SchemaRegistry, Schemas,
    SubjectVersion, Version, protobuf,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::app::{App, blocking};
use crate::error::{ApiError, Code};
use crate::guard::Caller;
use crate::request::JsonBody;

type Answer = Result<Value, RegistryError>;

pub(crate) fn routes() -> Router<Arc<App>> {
    let plain = |answer: fn(&Call) -> Answer| move |call: Call| call.reply(answer);
    let with_schema = |answer: fn(&Call, &Schema) -> Answer| {
        move |call: Call, JsonBody(schema): JsonBody<Schema>| {
            call.reply(move |call| answer(call, &schema))
        }
    };
    let config = || {
        let set = |call: Call, JsonBody(rule): JsonBody<Rule>| {
            call.reply(move |call| call.set_rule(&rule))
        };
        get(plain(Call::rule))
            .put(set)
            .delete(plain(Call::unset_rule))
    };
    Router::new()
        .route(
            "/schemas/types",
            get(plain(|_| Ok(json!(["AVRO", "JSON", "PROTOBUF"])))),
        )
        .route(
            "/schemas/ids/{id}",
            get(plain(|call| call.spelt(call.schema()?, |schema| schema))),
        )
        .route("/schemas/ids/{id}/versions", get(plain(Call::uses)))
        .route("/schemas/ids/{id}/subjects", get(plain(Call::users)))
        .route(
            "/subjects",
            get(plain(|call| {
                Ok(json!(call.registry.subjects(call.flag("deleted"))))
            })),
        )
        .route(
            "/subjects/{subject}",
            post(with_schema(Call::look_up)).delete(plain(Call::delete)),
        )
        .route(
            "/subjects/{subject}/versions",
            get(plain(Call::versions)).post(with_schema(Call::register)),
        )
        .route(
            "/subjects/{subject}/versions/{version}",
            get(plain(|call| {
                call.spelt(call.found()?, |found| &mut found.schema)
            }))
            .delete(plain(Call::delete)),
        )
        .route(
            "/subjects/{subject}/versions/{version}/referencedby",
            get(plain(Call::referrers)),
        )
        .route(
            "/compatibility/subjects/{subject}/versions",
            post(with_schema(Call::check)),
        )
        .route(
            "/compatibility/subjects/{subject}/versions/{version}",
            post(with_schema(Call::check)),
        )
        .route("/config", config())
        .route("/config/{subject}", config())
        .route("/mode", get(plain(|_| Ok(json!({ "mode": "READWRITE" })))))
}

#[derive(Deserialize)]
struct Rule {
    compatibility: Compatibility,
}

struct Call {
    registry: Arc<LocalRegistry>,
    path: HashMap<String, String>,
    query: HashMap<String, String>,
}

impl FromRequestParts<Arc<App>> for Call {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let registry = app.service()?.built_in_registry().ok_or_else(|| {
            Code::NotFound.because("there is a built-in registry only on the embedded log, and without ksql.schema.registry.url")
        })?;
        let route: Vec<&str> = parts.uri.path().split('/').collect();
        let registers = parts.method == Method::POST && matches!(route[..], [_, "subjects", _, _]);
        if registers || [Method::PUT, Method::DELETE].contains(&parts.method) {
            let caller = parts.extensions.get::<Caller>();
            caller
                .ok_or_else(|| Code::Internal.because("the request has no caller"))?
                .must_be_writer()?;
        }
        let Path(path) = parts
            .extract()
            .await
            .map_err(|cause| Code::BadRequest.because(cause))?;
        let Query(query) = parts
            .extract()
            .await
            .map_err(|cause| Code::BadRequest.because(cause))?;
        Ok(Self {
            registry,
            path,
            query,
        })
    }
}

impl Call {
    async fn reply(
        self,
        answer: impl FnOnce(&Self) -> Answer + Send + 'static,
    ) -> Result<Response, ApiError> {
        let (status, body) = match blocking(move || Ok(answer(&self))).await? {
            Ok(body) => (200, body),
            Err(error) => {
                let (code, message) = (error.code(), error.to_string());
                (
                    if code < 1000 { code } else { code / 100 },
                    json!({ "error_code": code, "message": message }),
                )
            }
        };
        let status =
            StatusCode::from_u16(status as u16).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let content_type = [(
            header::CONTENT_TYPE,
            "application/vnd.schemaregistry.v1+json",
        )];
        Ok((status, content_type, body.to_string()).into_response())
    }

    fn flag(&self, name: &str) -> bool {
        self.query
            .get(name)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn named_subject(&self) -> Option<&str> {
        self.path.get("subject").map(String::as_str)
    }

    fn subject(&self) -> &str {
        self.named_subject().unwrap_or_default()
    }

    fn version(&self) -> Result<Option<Version>, RegistryError> {
        let parse = |text: &String| match text.parse() {
            _ if text == "latest" => Ok(Version::Latest),
            Ok(number @ (-1 | 1..)) => Ok(Version::numbered(number)),
            _ => Err(refused(
                42202,
                format!("a version is a number from 1, or `latest`, and not {text:?}"),
            )),
        };
        self.path.get("version").map(parse).transpose()
    }

    fn id(&self) -> i32 {
        self.path
            .get("id")
            .and_then(|id| id.parse().ok())
            .unwrap_or(-1)
    }

    fn schema(&self) -> Result<Schema, RegistryError> {
        self.registry
            .schema(self.id())?
            .ok_or(RegistryError::UnknownId(self.id()))
    }

    /// Clients with no Protobuf compiler ask for a schema as a descriptor.
    fn spelt<T: Serialize>(&self, mut answer: T, schema: fn(&mut T) -> &mut Schema) -> Answer {
        let schema = schema(&mut answer);
        let is_asked = self
            .query
            .get("format")
            .is_some_and(|it| it == "serialized");
        if is_asked && schema.language == Language::Protobuf {
            let resolved = Schemas::new(self.registry.clone()).resolve(schema)?;
            schema.text = protobuf::Schema::parse(&resolved)?.serialized();
        }
        Ok(json!(answer))
    }

    fn uses(&self) -> Answer {
        let uses = self.schema().map(|_| self.registry.uses(self.id()))?;
        Ok(uses
            .iter()
            .map(|it| json!({ "subject": it.subject, "version": it.version }))
            .collect())
    }

    fn users(&self) -> Answer {
        let uses = self.schema().map(|_| self.registry.uses(self.id()))?;
        Ok(uses.into_iter().map(|it| it.subject).collect())
    }

    fn found(&self) -> Result<SubjectVersion, RegistryError> {
        let mut all = self
            .registry
            .versions(self.subject(), self.flag("deleted"))?;
        let (subject, version) = (
            self.subject().to_owned(),
            self.version()?.unwrap_or(Version::Latest),
        );
        all.retain(|it| [Version::Latest, Version::Number(it.version)].contains(&version));
        all.pop()
            .ok_or(RegistryError::UnknownVersion { subject, version })
    }

    fn versions(&self) -> Answer {
        let all = self
            .registry
            .versions(self.subject(), self.flag("deleted"))?;
        Ok(all.iter().map(|it| it.version).collect())
    }

    fn referrers(&self) -> Answer {
        Ok(json!(
            self.registry
                .referrers(self.subject(), self.found()?.version)
        ))
    }

    fn look_up(&self, schema: &Schema) -> Answer {
        self.registry.versions(self.subject(), false)?;
        let found = self.registry.find(self.subject(), schema);
        let missing = || refused(40403, format!("{} has no such schema", self.subject()));
        self.spelt(found.ok_or_else(missing)?, |found| &mut found.schema)
    }

    fn register(&self, schema: &Schema) -> Answer {
        let id = self.registry.register(self.subject(), schema)?;
        Ok(self
            .registry
            .find(self.subject(), schema)
            .map_or(json!({ "id": id }), |found| json!(found)))
    }

    fn delete(&self) -> Answer {
        let only = self.version()?;
        let deleted = self
            .registry
            .delete(self.subject(), only, self.flag("permanent"))?;
        Ok(if only.is_some() {
            json!(deleted.first())
        } else {
            json!(deleted)
        })
    }

    fn check(&self, schema: &Schema) -> Answer {
        let checked = match self.version()? {
            Some(version) => self.registry.check_against(self.subject(), version, schema),
            None => self.registry.check(self.subject(), schema),
        };
        match checked {
            Err(RegistryError::Incompatible { reason, .. }) => {
                Ok(json!({ "is_compatible": false, "messages": [reason] }))
            }
            other => other.map(|()| json!({ "is_compatible": true })),
        }
    }

    fn rule(&self) -> Answer {
        let own = self.registry.compatibility(self.named_subject());
        if own.is_none() && self.named_subject().is_some() && !self.flag("defaultToGlobal") {
            return Err(refused(
                40408,
                format!("{} has no rule of its own", self.subject()),
            ));
        }
        let rule = own
            .or_else(|| self.registry.compatibility(None))
            .unwrap_or_default();
        Ok(json!({ "compatibilityLevel": rule }))
    }

    fn set_rule(&self, Rule { compatibility }: &Rule) -> Answer {
        self.registry
            .set_compatibility(self.named_subject(), Some(*compatibility))?;
        Ok(json!({ "compatibility": compatibility }))
    }

    fn unset_rule(&self) -> Answer {
        let old = self.rule()?;
        self.registry
            .set_compatibility(self.named_subject(), None)
            .map(|()| old)
    }
}

fn refused(code: u32, message: String) -> RegistryError {
    RegistryError::Refused { code, message }
}
