//! The Gregorian calendar over the whole range of a `TIMESTAMP`, which is wider than `jiff`'s.

/// The milliseconds in a day.
pub const DAY_MS: i64 = 86_400_000;

/// The calendar repeats every 400 years.
const ERA_DAYS: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. Years that start in March have their leap day last.
const EPOCH_DAYS: i64 = 719_468;

/// What a calendar and a clock show.
pub(crate) struct Civil {
    pub(crate) epoch_day: i64,
    pub(crate) year: i64,
    pub(crate) month: i64,
    pub(crate) day: i64,
    pub(crate) hour: i64,
    pub(crate) minute: i64,
    pub(crate) second: i64,
    pub(crate) millisecond: i64,
}

impl Civil {
    pub(crate) fn from_ms(local_ms: i64) -> Self {
        let epoch_day = local_ms.div_euclid(DAY_MS);
        let time_ms = local_ms.rem_euclid(DAY_MS);
        let (year, month, day) = date_from_days(epoch_day);
        Self {
            epoch_day,
            year,
            month,
            day,
            hour: time_ms / 3_600_000,
            minute: time_ms / 60_000 % 60,
            second: time_ms / 1000 % 60,
            millisecond: time_ms % 1000,
        }
    }

    /// From 1 for Monday to 7 for Sunday.
    pub(crate) fn weekday(&self) -> i64 {
        (self.epoch_day + 3).rem_euclid(7) + 1
    }

    /// From 1 for Sunday, which starts the week in American English.
    pub(crate) fn weekday_from_sunday(&self) -> i64 {
        self.weekday() % 7 + 1
    }

    /// The Saturday that ends this week. Its year is the week's.
    pub(crate) fn end_of_week(&self) -> Self {
        let days = self.epoch_day + 7 - self.weekday_from_sunday();
        Self::from_ms(days.saturating_mul(DAY_MS))
    }

    pub(crate) fn day_of_year(&self) -> i64 {
        self.epoch_day - count_days(self.year, 1, 1) + 1
    }
}

/// Days since 1970, if there is such a date.
pub(crate) fn days_from_date(year: i64, month: i64, day: i64) -> Option<i64> {
    if year.abs() > 999_999_999 || !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }
    let days = count_days(year, month, day);
    (day <= 28 || date_from_days(days) == (year, month, day)).then_some(days)
}

fn count_days(year: i64, month: i64, day: i64) -> i64 {
    let year = year - i64::from(month <= 2);
    let day_of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    year.div_euclid(400) * ERA_DAYS + days_before(year.rem_euclid(400)) + day_of_year - EPOCH_DAYS
}

fn days_before(year_of_era: i64) -> i64 {
    year_of_era * 365 + year_of_era / 4 - year_of_era / 100
}

fn date_from_days(days: i64) -> (i64, i64, i64) {
    let era = (days + EPOCH_DAYS).div_euclid(ERA_DAYS);
    let day_of_era = (days + EPOCH_DAYS).rem_euclid(ERA_DAYS);
    let leap_days = day_of_era / 1460 - day_of_era / 36_524 + day_of_era / (ERA_DAYS - 1);
    let year_of_era = (day_of_era - leap_days) / 365;
    let day_of_year = day_of_era - days_before(year_of_era);
    let from_march = (5 * day_of_year + 2) / 153;
    let month = (from_march + 2) % 12 + 1;
    (
        era * 400 + year_of_era + i64::from(month <= 2),
        month,
        day_of_year - (153 * from_march + 2) / 5 + 1,
    )
}
