//! `WINDOW`.

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::ast::{CalendarUnit, WindowClause, WindowShape, ZoneName};

/// Each word, with what it counts and how many of that.
const CALENDAR_UNITS: [(&str, CalendarUnit, u32); 6] = [
    ("WEEK", CalendarUnit::Week, 1),
    ("WEEKS", CalendarUnit::Week, 1),
    ("MONTH", CalendarUnit::Month, 1),
    ("MONTHS", CalendarUnit::Month, 1),
    ("YEAR", CalendarUnit::Month, 12),
    ("YEARS", CalendarUnit::Month, 12),
];

impl Parser<'_> {
    pub(super) fn window(&mut self) -> Result<WindowClause> {
        if !self.ahead(1, "(") && self.at_name() {
            self.advance();
        }
        let mut window = WindowClause {
            shape: self.window_shape()?,
            offset_ms: None,
            zone: None,
            by_processing_time: false,
            retention_ms: None,
            grace_ms: None,
        };
        while self.eat(",") {
            self.window_option(&mut window)?;
        }
        self.expect(")")?;
        Ok(window)
    }

    fn window_shape(&mut self) -> Result<WindowShape> {
        if self.eat_phrase("TUMBLING", &["(", "SIZE"])? {
            self.tumbling()
        } else if self.eat_phrase("HOPPING", &["(", "SIZE"])? {
            let size_ms = self.duration_ms()?;
            [",", "ADVANCE", "BY"]
                .into_iter()
                .try_for_each(|text| self.expect(text))?;
            Ok(WindowShape::Hopping {
                size_ms,
                advance_ms: self.duration_ms()?,
            })
        } else if self.eat_phrase("SLIDING", &["(", "SIZE"])? {
            let size_ms = self.duration_ms()?;
            Ok(WindowShape::Sliding { size_ms })
        } else if self.eat_phrase("SESSION", &["("])? {
            let gap_ms = self.duration_ms()?;
            Ok(WindowShape::Session { gap_ms })
        } else {
            Err(self.none_fits())
        }
    }

    fn tumbling(&mut self) -> Result<WindowShape> {
        let mut units = CALENDAR_UNITS.into_iter();
        let Some((_, unit, each)) = units.find(|(word, ..)| self.ahead(1, word)) else {
            let size_ms = self.duration_ms()?;
            return Ok(WindowShape::Tumbling { size_ms });
        };
        let count = self.whole_number::<u32>()?.saturating_mul(each);
        self.advance();
        Ok(WindowShape::Calendar { count, unit })
    }

    /// Takes one that the window does not have yet.
    fn window_option(&mut self, window: &mut WindowClause) -> Result<()> {
        if window.retention_ms.is_none() && self.eat("RETENTION") {
            window.retention_ms = Some(self.duration_ms()?);
        } else if window.grace_ms.is_none()
            && let Some(grace_ms) = self.grace_ms()?
        {
            window.grace_ms = Some(grace_ms);
        } else if window.offset_ms.is_none() && self.eat("OFFSET") {
            let sign = if self.eat_quietly("-") { -1 } else { 1 };
            window.offset_ms = Some(sign * self.duration_ms()?);
        } else if window.zone.is_none() && self.eat_phrase("TIME", &["ZONE"])? {
            let name = self.string("a time zone")?;
            let too_long = || SqlError::mistake("no time zone has so long a name", name.span);
            window.zone = Some(ZoneName::new(&name.value).ok_or_else(too_long)?);
        } else if !window.by_processing_time && self.eat_phrase("PROCESSING", &["TIME"])? {
            window.by_processing_time = true;
        } else {
            return Err(self.none_fits());
        }
        Ok(())
    }
}
