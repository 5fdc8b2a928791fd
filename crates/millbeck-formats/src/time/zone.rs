//! Time zones.

use compact_str::CompactString;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::Cursor;

/// A time zone: a fixed offset, or a region in the system's database (or in a built-in one, without that).
#[derive(Debug, Clone)]
pub struct Zone {
    name: CompactString,
    rules: TimeZone,
}

/// A name that is not a time zone's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "'{0}' is not a known time zone; write a name like 'Europe/London' or an offset like '+01:00'"
)]
pub struct UnknownZone(String);

impl Zone {
    /// The zone with no offset.
    pub const UTC: Self = Self {
        name: CompactString::const_new("UTC"),
        rules: TimeZone::UTC,
    };

    /// The zone of an IANA name, or of an offset such as `+05:30` or `GMT-8`.
    pub fn new(name: &str) -> Result<Self, UnknownZone> {
        let rules = fixed_offset(name)
            .map(TimeZone::fixed)
            .or_else(|| TimeZone::get(name).ok())
            .ok_or_else(|| UnknownZone(name.to_owned()))?;
        let name = name.into();
        Ok(Self { name, rules })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The short name at an instant, such as `BST`.
    pub(crate) fn abbreviation(&self, epoch_ms: i64) -> CompactString {
        if self.rules.to_fixed_offset().is_ok() {
            return self.name.clone();
        }
        let details = self.rules.to_offset_info(nearest(epoch_ms));
        details.abbreviation().into()
    }

    /// How far clocks here are ahead of UTC at an instant.
    pub fn offset_seconds(&self, epoch_ms: i64) -> i32 {
        self.rules.to_offset(nearest(epoch_ms)).seconds()
    }

    /// When clocks here show this time: the earlier of two, or as if a gap had not yet come.
    pub(crate) fn instant_ms(&self, local_ms: i64) -> Option<i64> {
        use jiff::tz::AmbiguousOffset::{Fold, Gap, Unambiguous};
        let local = Offset::UTC.to_datetime(nearest(local_ms));
        let (Unambiguous { offset } | Gap { before: offset, .. } | Fold { before: offset, .. }) =
            self.rules.to_ambiguous_timestamp(local).offset();
        local_ms.checked_sub(i64::from(offset.seconds()) * 1000)
    }
}

fn fixed_offset(name: &str) -> Option<Offset> {
    let mut cursor = Cursor(name);
    if (cursor.eat("UTC") || cursor.eat("GMT") || cursor.eat("UT")) && cursor.0.is_empty() {
        return Some(Offset::UTC);
    }
    let offset = Offset::from_seconds(cursor.offset_seconds()?).ok()?;
    cursor.0.is_empty().then_some(offset)
}

/// The nearest whole second that the database has rules for.
fn nearest(epoch_ms: i64) -> Timestamp {
    let end = if epoch_ms < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    };
    Timestamp::from_duration(SignedDuration::from_secs(epoch_ms.div_euclid(1000))).unwrap_or(end)
}
