//! Finding a time in a partition that has no index of times.

use std::ops::Range;
use std::task::Poll;

use crate::{Batch, Offset, Reader, Result, wake};

const FETCH_BYTES: usize = 1 << 20;

/// `reader` stands at the start of `offsets`.
pub(crate) fn first_at_time(
    mut reader: Box<dyn Reader>,
    offsets: Range<Offset>,
    timestamp_ms: i64,
) -> Result<Offset> {
    let waker = wake::current_thread();
    loop {
        let Poll::Ready(fetched) = reader.poll_fetch(FETCH_BYTES, &waker)? else {
            std::thread::park();
            continue;
        };
        for record in fetched.batches.iter().flat_map(Batch::records) {
            let record = record?;
            if offsets.contains(&record.offset) && record.timestamp >= timestamp_ms {
                return Ok(record.offset);
            }
        }
        if fetched.batches.is_empty() || fetched.next >= offsets.end {
            return Ok(fetched.next.min(offsets.end));
        }
    }
}
