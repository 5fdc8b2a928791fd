//! A change as it is stored: JSON, with a version.

use serde::{Deserialize, Serialize};

use super::state::Change;
use crate::{RegistryError, Result};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    change: T,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

pub(super) fn encode(change: &Change) -> serde_json::Result<String> {
    serde_json::to_string(&Stored {
        version: VERSION,
        change,
    })
}

pub(super) fn decode(text: &str) -> Result<Change> {
    let damaged =
        |error| RegistryError::Unavailable(format!("a stored change is damaged: {error}"));
    let Versioned { version } = serde_json::from_str(text).map_err(damaged)?;
    if version != VERSION {
        return Err(RegistryError::Unavailable(format!(
            "a stored change has format version {version}, and this release reads up to {VERSION}"
        )));
    }
    let Stored { change, .. } = serde_json::from_str(text).map_err(damaged)?;
    Ok(change)
}
