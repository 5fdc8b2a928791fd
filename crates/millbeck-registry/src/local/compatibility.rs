//! The rules for a subject's next version.

use serde::{Deserialize, Serialize};

use crate::languages::evolution::Parsed;

/// What a new version must have in common with the earlier ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Compatibility {
    /// Nothing.
    None,
    /// It reads what the latest wrote.
    #[default]
    Backward,
    /// It reads what any of them wrote.
    BackwardTransitive,
    /// The latest reads what it writes.
    Forward,
    /// All of them read what it writes.
    ForwardTransitive,
    /// Both ways, with the latest.
    Full,
    /// Both ways, with all of them.
    FullTransitive,
}

impl Compatibility {
    /// How many of the newest versions count.
    pub(super) fn reach(self) -> usize {
        match self {
            Self::None => 0,
            Self::Backward | Self::Forward | Self::Full => 1,
            _ => usize::MAX,
        }
    }

    pub(super) fn check(self, new: &Parsed, old: &Parsed, version: i32) -> Result<(), String> {
        if !matches!(self, Self::None | Self::Forward | Self::ForwardTransitive) {
            new.can_read(old)
                .map_err(|reason| format!("it cannot read version {version}: {reason}"))?;
        }
        if !matches!(self, Self::None | Self::Backward | Self::BackwardTransitive) {
            old.can_read(new)
                .map_err(|reason| format!("version {version} cannot read it: {reason}"))?;
        }
        Ok(())
    }
}
