//! One keyspace, as a [`Tree`].

use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::health::Health;
use super::keyspaces::Claim;
use crate::{Direction, Error, Result, Tree, TreeRows};

pub(super) struct FjallTree {
    pub(super) claim: Arc<Claim>,
    pub(super) health: Arc<Health>,
}

/// Each key gets a leading byte, since fjall panics on an empty one and the first row is the tree's name.
fn tagged(key: &[u8]) -> SmallVec<[u8; 64]> {
    let mut tagged = SmallVec::with_capacity(key.len() + 1);
    tagged.push(1);
    tagged.extend_from_slice(key);
    tagged
}

impl FjallTree {
    fn failed_to_read(&self, error: fjall::Error) -> Error {
        self.health.failed_to_read(&self.claim, error)
    }
}

impl Tree for FjallTree {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let value = self.claim.keyspace.get(tagged(key));
        let value = value.map_err(|error| self.failed_to_read(error))?;
        Ok(value.map(|value| value.to_vec()))
    }

    fn range(&self, bounds: (Bound<&[u8]>, Bound<&[u8]>), direction: Direction) -> TreeRows<'_> {
        let from = match bounds.0 {
            Bound::Unbounded => Bound::Included(tagged(&[])),
            bound => bound.map(tagged),
        };
        let rows = self.claim.keyspace.range((from, bounds.1.map(tagged)));
        direction.order(rows.map(|row| {
            let (key, value) = (row.into_inner()).map_err(|error| self.failed_to_read(error))?;
            Ok((key.get(1..).unwrap_or_default().to_vec(), value.to_vec()))
        }))
    }

    fn disk_bytes(&self) -> u64 {
        self.claim.keyspace.disk_space()
    }

    fn is_damaged(&self) -> bool {
        self.claim.is_damaged.load(Relaxed)
    }

    fn write_sorted(
        &self,
        rows: &mut dyn Iterator<Item = Result<(&[u8], Option<Vec<u8>>)>>,
    ) -> Result<()> {
        let failed = |error| self.health.failed(error);
        let mut ingestion = self.claim.keyspace.start_ingestion().map_err(failed)?;
        for row in rows {
            match row? {
                (key, Some(value)) => ingestion.write(&*tagged(key), value.as_slice()),
                (key, None) => ingestion.write_tombstone(&*tagged(key)),
            }
            .map_err(failed)?;
        }
        ingestion.finish().map_err(failed)
    }
}
