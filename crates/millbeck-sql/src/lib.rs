//! ksqlDB's SQL on Millbeck.
