//! Record batches, and the logs that Millbeck runs on.
