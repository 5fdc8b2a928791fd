//! Millbeck's state stores: typed caches over an LSM tree, under one memory budget.
