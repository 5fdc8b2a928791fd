//! Reading the pieces of a date or a time.

/// The text that is still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub(crate) &'a str);

impl Cursor<'_> {
    /// Takes this text, in any case, if it is next.
    pub(crate) fn eat(&mut self, text: &str) -> bool {
        match self.0.split_at_checked(text.len()) {
            Some((head, rest)) if head.eq_ignore_ascii_case(text) => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    pub(crate) fn digits_ahead(&self) -> usize {
        // No pattern asks for more, and each of its numbers would count them all again.
        const ENOUGH: usize = 4096;
        self.0
            .bytes()
            .take(ENOUGH)
            .take_while(u8::is_ascii_digit)
            .count()
    }

    /// Takes a number of exactly this many digits.
    pub(crate) fn number(&mut self, width: usize) -> Option<i64> {
        if width > self.digits_ahead() {
            return None;
        }
        let (digits, rest) = self.0.split_at(width);
        self.0 = rest;
        digits.parse().ok()
    }

    /// Takes this many digits of a second's fraction, and gives whole milliseconds.
    pub(crate) fn fraction_ms(&mut self, width: usize) -> Option<i64> {
        let missing = 9_usize.checked_sub(width)?;
        Some(self.number(width)? * 10_i64.pow(missing as u32) / 1_000_000)
    }

    /// Takes `Z`, `+1`, `+01`, `+0130`, `+01:30` or `+01:30:15`, and gives seconds.
    pub(crate) fn offset_seconds(&mut self) -> Option<i32> {
        if self.eat("Z") {
            return Some(0);
        }
        let is_negative = self.eat("-");
        if !is_negative && !self.eat("+") {
            return None;
        }
        let mut seconds = self.number(self.digits_ahead().min(2))? * 3600;
        for unit_seconds in [60, 1] {
            let mut ahead = *self;
            ahead.eat(":");
            let Some(count @ 0..60) = ahead.number(2) else {
                break;
            };
            seconds += count * unit_seconds;
            *self = ahead;
        }
        (seconds <= 18 * 3600).then_some(if is_negative { -seconds } else { seconds } as i32)
    }
}
