//! `FOR SYSTEM_TIME AS OF`.

use super::{Parser, Result};
use crate::syntax::ast::{AsOf, Clause, Relation};

impl Parser<'_> {
    pub(super) fn at_as_of(&self) -> bool {
        self.at("FOR") && self.ahead(1, "SYSTEM_TIME")
    }

    /// The clause, if it is next. The table's alias may stand before it, or after its time.
    pub(super) fn as_of(&mut self, table: &mut Relation) -> Result<Option<Clause<AsOf>>> {
        if !self.at_as_of() {
            return Ok(None);
        }
        let start = self.span();
        ["FOR", "SYSTEM_TIME", "AS", "OF"]
            .into_iter()
            .try_for_each(|word| self.expect(word))?;
        let time = self.expr()?;
        let span = self.since(start);
        if table.alias.is_none() && !(self.at("GRACE") && self.ahead(1, "PERIOD")) {
            table.alias = self.alias(&["ON", "RETENTION", "GRACE"])?;
        }
        let retention = self.clause("RETENTION", Self::duration_ms)?;
        let value = AsOf {
            time,
            retention_ms: retention.map(|retention| retention.value),
            grace_ms: self.grace_ms()?,
        };
        Ok(Some(Clause { value, span }))
    }
}
