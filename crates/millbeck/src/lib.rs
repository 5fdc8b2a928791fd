//! Stream processing in Rust, exactly once: streams, tables, windows and joins.
