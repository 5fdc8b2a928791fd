//! How large a pattern is once compiled.
//!
//! The engine bounds each automaton that it builds, but builds one for every part between look-arounds.

use fancy_regex::Expr;

use super::reason_of;
use super::translate::translate;

const MAX_BYTES: usize = 64 << 10;
const MAX_STATES: usize = 1_000_000;

#[derive(Debug)]
pub(super) struct Size {
    /// What compiling it costs.
    pub(super) states: usize,
    /// How many places in it a search may be at, which is what a byte of text may cost.
    pub(super) places: usize,
}

pub(super) fn of(pattern: &str) -> Result<Size, String> {
    if pattern.len() > MAX_BYTES {
        return Err(format!("it is longer than the limit of {MAX_BYTES} bytes"));
    }
    let tree = Expr::parse_tree(&translate(pattern, true)?).map_err(|error| reason_of(&error))?;
    let weight =
        |of_class| weigh(&tree.expr, of_class).ok_or("a group cannot be called as a subroutine");
    let (states, places) = (weight(states_of_class)?, weight(|_| 1)?);
    if states > MAX_STATES {
        return Err(format!(
            "with its repeats written out, it has more than the limit of {MAX_STATES} states"
        ));
    }
    Ok(Size { states, places })
}

fn states_of_class(class: &str) -> usize {
    let of_unicode = [r"\p", r"\P", r"\w", r"\W"].map(|mark| class.matches(mark).count());
    class.len() + 1000 * of_unicode.iter().sum::<usize>()
}

/// `None` if it has a call, which Java lacks too. Calls are compiled in place, and so multiply.
fn weigh(expression: &Expr, of_class: fn(&str) -> usize) -> Option<usize> {
    let mut inner = expression.children_iter();
    let inner = inner.try_fold(1_usize, |sum, child| {
        Some(sum.saturating_add(weigh(child, of_class)?))
    })?;
    Some(match expression {
        Expr::SubroutineCall(_) => return None,
        Expr::Literal { val, .. } => val.len(),
        Expr::Delegate { inner: class, .. } => of_class(class),
        Expr::Any { .. } => of_class(r"[^\r\n]"),
        Expr::Repeat {
            lo, hi: usize::MAX, ..
        } => inner.saturating_mul(lo.saturating_add(1)),
        Expr::Repeat { hi, .. } => inner.saturating_mul((*hi).max(1)),
        _ => inner,
    })
}
