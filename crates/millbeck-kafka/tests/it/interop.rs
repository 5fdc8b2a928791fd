//! Records between Millbeck, Kafka's Java clients and kcat, in every codec.

use std::io::Write;
use std::process::Stdio;
use std::task::{Poll, Waker};

use millbeck_brokers::{run, shared};
use millbeck_log::{Log, TopicPartition, TopicSpec};

use crate::peers::{java_peer, kcat, new_topic, next_lines, numbered, read, write};
use crate::scene::{connect, eventually};

/// A partition for each, as in `Peer.java`.
const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];

/// More than one block of any codec, with nulls, repeated headers and timestamps that go back.
fn lines() -> Vec<String> {
    let odd = [
        "1700000000000|k|v|a=1,b=NULL,a=2",
        "5|NULL|no key|",
        "1700000000001|no value|NULL|c=3",
    ];
    [odd.map(String::from).to_vec(), numbered(1..1000)].concat()
}

/// A client may send plain batches whatever it was told. Only the error for a batch that expands
/// too far shows the codec.
fn assert_is_stored_with(codec: &str, partition: &TopicPartition) {
    let log = connect(shared(), &[("fetch.max.decompressed.bytes", "1")]);
    match read(&log, partition) {
        Ok(_) => assert_eq!(codec, "none"),
        Err(error) => assert!(
            error.to_string().contains(&format!("the {codec} batch")),
            "{error}"
        ),
    }
}

#[test]
#[ignore = "needs Kafka"]
fn what_java_committed_is_read_and_what_it_aborted_is_not() {
    let log = connect(shared(), &[]);
    let partitions = new_topic(&log, &TopicSpec::new(5));
    java_peer(
        &["produce", shared(), &partitions[0].topic],
        &lines().join("\n"),
    );
    for (codec, partition) in CODECS.iter().zip(&partitions) {
        assert!(
            read(&log, partition).unwrap() == [lines(), lines()].concat(),
            "{codec}"
        );
        assert_is_stored_with(codec, partition);
        let inside_the_aborted = lines().len() as i64 + 500;
        let mut reader = log.reader(partition, inside_the_aborted).unwrap();
        assert!(next_lines(&mut *reader).unwrap() == lines(), "{codec}");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn what_kcat_committed_is_read_once_its_open_transaction_has_aborted() {
    let log = connect(shared(), &[]);
    let input: String = (0..1000)
        .map(|number| format!("k{number}|{number:0>90}\n"))
        .collect();
    for (codec, partition) in CODECS.iter().zip(&new_topic(&log, &TopicSpec::new(5))) {
        let producer = |id: &str| {
            let mut command = kcat(shared(), partition);
            command.args([
                "-P",
                "-K|",
                "-H",
                "from=kcat",
                "-z",
                codec,
                "-X",
                "linger.ms=100",
            ]);
            command.args(["-X", &format!("transactional.id={}-{id}", partition.topic)]);
            command
        };
        let mut open = producer("open")
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        open.stdin
            .as_ref()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        eventually(|| log.offsets(partition).unwrap().end > 0);
        run(&mut producer("whole"), &input);

        let mut reader = log.reader(partition, 0).unwrap();
        for _ in 0..5 {
            log.offsets(partition).unwrap();
            assert!(matches!(reader.poll_fetch(1, Waker::noop()), Poll::Pending));
        }
        open.kill().unwrap();
        open.wait().unwrap();
        // A successor aborts what was left open.
        run(&mut producer("open"), "");

        let ours = next_lines(&mut *reader).unwrap();
        let untimed = ours.iter().map(|line| line.split_once('|').unwrap().1);
        assert!(
            untimed.eq(input.lines().map(|line| format!("{line}|from=kcat"))),
            "{codec}"
        );
        assert!(ours == kcat_reads(partition), "{codec}");
        assert_is_stored_with(codec, partition);
    }
}

fn kcat_reads(partition: &TopicPartition) -> Vec<String> {
    let mut command = kcat(shared(), partition);
    command.args(["-C", "-e", "-Z", "-f", "%T|%k|%s|%h\n"]);
    command.args(["-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10"]);
    run(&mut command, "").lines().map(String::from).collect()
}

#[test]
#[ignore = "needs Kafka"]
fn java_and_kcat_read_ours() {
    let log = connect(shared(), &[]);
    let partitions = new_topic(&log, &TopicSpec::new(5));
    for (codec, partition) in CODECS.iter().zip(&partitions) {
        let log = connect(shared(), &[("compression.type", codec)]);
        write(&log, partition, &lines());
        assert!(read(&log, partition).unwrap() == lines(), "{codec}");
        assert!(kcat_reads(partition) == lines(), "{codec}");
        assert_is_stored_with(codec, partition);
    }
    let printed = java_peer(&["consume", shared(), &partitions[0].topic], "");
    assert!(printed.lines().eq(CODECS.iter().flat_map(|_| lines())));
}

#[test]
#[ignore = "needs Kafka"]
fn a_brokers_own_timestamps_and_compression_are_read() {
    let log = connect(shared(), &[]);
    for codec in &CODECS[1..] {
        let spec = TopicSpec::new(1).set("message.timestamp.type", "LogAppendTime");
        let partition = &new_topic(&log, &spec.set("compression.type", codec))[0];
        write(&log, partition, &numbered(0..1000));
        let ours = read(&log, partition).unwrap();
        assert!(
            ours.len() == 1000 && ours[1].find('|') == Some(13),
            "{}",
            ours[1]
        );
        assert!(ours == kcat_reads(partition), "{codec}");
        assert_is_stored_with(codec, partition);
    }
}
