//! Topics, offsets and groups, as seen from outside. These calls retry, and name what failed.

pub(crate) mod groups;
pub(crate) mod offsets;
pub(crate) mod positions;
pub(crate) mod settings;
pub(crate) mod topics;
