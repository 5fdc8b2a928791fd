//! A new connection, up to the point where it can take any request.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::ApiVersionsRequest;
use kafka_protocol::protocol::StrBytes;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::api::{Versions, unsupported};
use super::{Address, Api, frame, text};
use crate::KafkaConfig;
use crate::fault::Fault;
use crate::security::Dialer;

/// A socket, encrypted or not.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A connection that takes one request at a time.
pub(crate) struct Wire {
    pub(crate) broker: Address,
    pub(super) stream: Box<dyn Stream>,
    pub(super) versions: Versions,
    pub(super) client_id: StrBytes,
    dialer: Arc<Dialer>,
}

impl Wire {
    /// Connects to the first of the host's addresses that accepts, and learns what it speaks.
    pub(crate) async fn open(
        config: &KafkaConfig,
        dialer: &Arc<Dialer>,
        broker: &Address,
    ) -> Result<Self, Fault> {
        let mut wire = Self {
            broker: broker.clone(),
            stream: dialer.dial(broker).await?,
            dialer: dialer.clone(),
            versions: Versions::default(),
            client_id: text(&config.client_id),
        };
        wire.versions = wire.negotiate().await?;
        Ok(wire)
    }

    async fn negotiate(&mut self) -> Result<Versions, Fault> {
        let version = *ApiVersionsRequest::SPOKEN.end();
        let request = ApiVersionsRequest::default()
            .with_client_software_name(text("millbeck"))
            .with_client_software_version(text(env!("CARGO_PKG_VERSION")));
        let answer = self.exchange(&request, version).await?;
        // A refusal comes in the layout of version 0, which shares only its first field.
        if answer.get(4..6) == Some(&Code::UnsupportedVersion.code().to_be_bytes()) {
            return Err(unsupported(&self.broker, "an old protocol"));
        }
        let response = frame::decode::<ApiVersionsRequest>(answer, version);
        let response = response.map_err(|cause| self.failed(&cause))?;
        Fault::check(response.error_code)?;
        Ok(Versions::new(&response))
    }

    pub(crate) async fn call<R: Api>(&mut self, request: &R) -> Result<R::Response, Fault> {
        let version = self.versions.choose::<R>(R::SPOKEN, &self.broker)?;
        let answer = self.exchange(request, version).await?;
        frame::decode::<R>(answer, version).map_err(|cause| self.failed(&cause))
    }

    async fn exchange<R: Api>(&mut self, request: &R, version: i16) -> Result<Bytes, Fault> {
        let request = frame::encode(request, version, 0, &self.client_id)?;
        let exchange = async {
            self.stream.write_all(&request).await?;
            self.stream.flush().await?;
            frame::read(&mut self.stream, 0).await
        };
        exchange.await.map_err(|cause| self.failed(&cause))
    }

    /// Nothing that changes the cluster has been sent yet.
    fn failed(&self, cause: &io::Error) -> Fault {
        self.dialer.explain(&self.broker, cause)
    }
}
