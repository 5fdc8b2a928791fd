//! `ORDER BY`.

use super::{Parser, Result};
use crate::syntax::ast::SortKey;

impl Parser<'_> {
    /// `BY`, and one key or more.
    pub(super) fn sort_keys(&mut self) -> Result<Vec<SortKey>> {
        self.expect("BY")?;
        self.list(Self::sort_key)
    }

    fn sort_key(&mut self) -> Result<SortKey> {
        let expr = self.expr()?;
        let is_descending = !self.eat("ASC") && self.eat("DESC");
        let mut nulls_first = false;
        if self.eat("NULLS") {
            nulls_first = self.eat("FIRST");
            if !nulls_first {
                self.expect("LAST")?;
            }
        }
        Ok(SortKey {
            expr,
            is_descending,
            nulls_first,
        })
    }
}
