//! Writers: the queue before a producer, and what follows a commit.

mod client;
mod queue;
mod trimmer;

use std::sync::{Arc, Mutex};

use millbeck_log::{Error, Result};

pub(crate) use client::Client;
pub(crate) use queue::{KafkaWriter, Queue};

use crate::io::Io;
use crate::produce::{Failure, Producer, Standing, ids};

/// Opens a writer that takes no part in rebalances.
pub(crate) async fn open_writer(
    io: Arc<Io>,
    client: Arc<Client>,
    group: Option<String>,
) -> Result<KafkaWriter> {
    let cluster = &client.cluster;
    let id = match &group {
        Some(group) => ids::of_writer(group),
        None => ids::unique(&cluster.config.client_id),
    };
    let standing = group.as_deref().map(Standing::outside);
    let opened = Producer::open(cluster, Some(&id), standing.map(Mutex::new).map(Arc::new)).await;
    let mut producer = opened.map_err(Failure::into_error)?;
    let (writer, mut queue) = Queue::new(io, client, group.clone());
    tokio::spawn(async move {
        let Err(failure) = queue.serve(&mut producer).await else {
            return;
        };
        producer.abort().await;
        queue.fail(match group {
            Some(group) if failure.is_fenced() => Error::Fenced { group },
            _ => failure.into_error(),
        });
    });
    Ok(writer)
}
