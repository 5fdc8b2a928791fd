//! The calendar, time zones, and ISO 8601 text.

mod calendar;
mod cursor;
mod iso;
mod zone;

pub use calendar::DAY_MS;
pub(crate) use calendar::{Civil, days_from_date};
pub(crate) use cursor::Cursor;
pub(crate) use iso::{parse_date, parse_time, parse_timestamp};
pub use zone::{UnknownZone, Zone};
