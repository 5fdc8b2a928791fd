//! Rows as keys whose bytes compare as their values do.

use millbeck_formats::Value;

use crate::expr::sortable;
use crate::plan::finish::SortColumn;

/// Makes `key` the same for two rows exactly if their values are. Nulls are the same, and NaNs too.
pub(super) fn identity(values: &[Value], key: &mut Vec<u8>) {
    key.clear();
    values.iter().for_each(|value| sortable::write(value, key));
}

pub(super) fn ordering(row: &[Value], columns: &[SortColumn], key: &mut Vec<u8>) {
    key.clear();
    for column in columns {
        let value = &row[column.index];
        sortable::write_ordered(value, column.is_descending, column.nulls_first, key);
    }
}
