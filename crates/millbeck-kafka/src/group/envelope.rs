//! Reports and assignments, as they travel.
//!
//! Each is in the envelope of Kafka's consumers, so that tools show the group's members and lag, and
//! the broker keeps its positions. The envelope's user data is:
//!
//! | field | |
//! |---|---|
//! | `u8` | the header's version |
//! | `u16` | the length of the rest of the header, to which a later version may only add |
//! | `u64` | a ticket, new for each attempt to join, which the assignment repeats |
//! | the rest | the participant's data |

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::messages::consumer_protocol_assignment::TopicPartition;
use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
use kafka_protocol::protocol::Encodable;
use millbeck_log::{Assignment, Error, Report};

use crate::fault::Fault;
use crate::net::{by_topic, index, text};

/// Later envelopes only add fields after the user data.
const ENVELOPE_VERSION: i16 = 0;
const HEADER_VERSION: u8 = 1;

/// A participant's data, with the ticket that it was sent under.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Ticketed {
    pub(super) ticket: u64,
    pub(super) data: Bytes,
}

pub(super) fn seal_report(ticket: u64, report: &Report) -> Result<Bytes, Fault> {
    let envelope = ConsumerProtocolSubscription::default()
        .with_topics(report.topics.iter().map(|topic| text(topic)).collect())
        .with_user_data(Some(with_header(ticket, &report.data)));
    seal(&envelope)
}

pub(super) fn seal_assignment(ticket: u64, mut assignment: Assignment) -> Result<Bytes, Fault> {
    assignment.partitions.sort();
    let entries = assignment.partitions.iter().map(|it| (it, index(it)));
    let partitions = by_topic(entries, |name, indexes| {
        let topic = TopicPartition::default().with_topic(name);
        topic.with_partitions(indexes)
    });
    let envelope = ConsumerProtocolAssignment::default()
        .with_assigned_partitions(partitions)
        .with_user_data(Some(with_header(ticket, &assignment.data)));
    seal(&envelope)
}

pub(super) fn open_report(bytes: Bytes) -> Option<Ticketed> {
    open(bytes, skip_topic)
}

pub(super) fn open_assignment(bytes: Bytes) -> Option<Ticketed> {
    open(bytes, |bytes| {
        skip_topic(bytes)?;
        let partitions = bytes.try_get_u32().ok()? as usize;
        take(bytes, partitions.checked_mul(size_of::<i32>())?).map(drop)
    })
}

fn seal(envelope: &impl Encodable) -> Result<Bytes, Fault> {
    let mut bytes = BytesMut::new();
    bytes.put_i16(ENVELOPE_VERSION);
    let encoded = envelope.encode(&mut bytes, ENVELOPE_VERSION);
    encoded.map_err(|cause| Error::Refused {
        action: "encode a message to the group".to_owned(),
        reason: cause.to_string(),
    })?;
    Ok(bytes.freeze())
}

/// Every version starts with a list and the user data. The bytes may be those of any member, so they
/// are not given to the generated decoder, which allocates as much as a list's length claims.
fn open(mut bytes: Bytes, skip_item: fn(&mut Bytes) -> Option<()>) -> Option<Ticketed> {
    let _version = bytes.try_get_i16().ok()?;
    (0..bytes.try_get_u32().ok()?).try_for_each(|_| skip_item(&mut bytes))?;
    let length = bytes.try_get_u32().ok()? as usize;
    without_header(take(&mut bytes, length)?)
}

fn skip_topic(bytes: &mut Bytes) -> Option<()> {
    let length = bytes.try_get_u16().ok()?;
    take(bytes, length.into()).map(drop)
}

fn take(bytes: &mut Bytes, length: usize) -> Option<Bytes> {
    (length <= bytes.len()).then(|| bytes.split_to(length))
}

fn with_header(ticket: u64, data: &[u8]) -> Bytes {
    let mut bytes = BytesMut::new();
    bytes.put_u8(HEADER_VERSION);
    bytes.put_u16(size_of_val(&ticket) as u16);
    bytes.put_u64(ticket);
    bytes.put_slice(data);
    bytes.freeze()
}

fn without_header(mut data: Bytes) -> Option<Ticketed> {
    data.try_get_u8().ok()?;
    let length = usize::from(data.try_get_u16().ok()?);
    let mut header = take(&mut data, length)?;
    let ticket = header.try_get_u64().ok()?;
    Some(Ticketed { ticket, data })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_reads_back_and_no_part_of_one_does() {
        let (topics, data) = (vec!["in".to_owned()], b"data".to_vec());
        let sealed = seal_report(7, &Report { topics, data }).unwrap();
        let opened = open_report(sealed.clone()).unwrap();
        assert_eq!((opened.ticket, &opened.data[..]), (7, &b"data"[..]));
        for length in 0..sealed.len() {
            assert_eq!(open_report(sealed.slice(..length)), None);
        }
    }

    #[test]
    fn an_assignment_reads_back() {
        let partitions = [("a", 0), ("a", 1), ("b", 0)]
            .map(|(topic, index)| millbeck_log::TopicPartition::new(topic, index));
        let (partitions, data) = (partitions.to_vec(), b"data".to_vec());
        let opened =
            open_assignment(seal_assignment(7, Assignment { partitions, data }).unwrap()).unwrap();
        assert_eq!((opened.ticket, &opened.data[..]), (7, &b"data"[..]));
    }

    #[test]
    fn a_claim_of_two_billion_topics_allocates_nothing() {
        let claim = Bytes::from_static(b"\0\0\x7f\xff\xff\xff");
        assert_eq!(open_report(claim.clone()), None);
        assert_eq!(open_assignment(claim), None);
    }

    #[test]
    fn a_later_header_is_read_as_far_as_it_is_known() {
        let later = Bytes::from_static(b"\x02\x00\x0a\0\0\0\0\0\0\0\x07++data");
        let opened = without_header(later).unwrap();
        assert_eq!((opened.ticket, &opened.data[..]), (7, &b"data"[..]));
    }
}
