//! Instances in processes of their own, on three brokers, under steady input and every kind of fault.
//!
//! `MILLBECK_CHAOS_ROUNDS` repeats the faults. The broker that is killed is the group's coordinator in
//! the first round, and in every other one after it.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use millbeck::{
    Admin, Builder, Emission, Producer, Record, Runtime, RuntimeOptions, Settings, State, Topic,
};
use millbeck_brokers::{Cluster, run};
use millbeck_log::{Log, TopicSpec};

use crate::scene::{connect, eventually};

const TEST: &str = "chaos::every_input_is_counted_once_whatever_is_killed";
/// Set in an instance's process, which runs this test too: its brokers, directory and version.
const ROLE: &str = "MILLBECK_CHAOS_INSTANCE";
const ID: &str = "chaos";

/// Runs until its standard input ends.
fn be_an_instance(role: &str) {
    let [bootstrap, directory, version] = role.split('\n').collect::<Vec<_>>()[..] else {
        panic!("{role}");
    };
    let builder = Builder::new();
    let mut words = builder.stream::<String, String>("in");
    if version == "2" {
        words = words.filter(|_, word| !word.is_empty());
    }
    let counts = words.group_by(|_, word| word.clone()).count().to_stream();
    (counts.map(|word, count| (word, count.unwrap().to_string()))).to("out");
    let settings = Settings::new(ID)
        .emission(Emission::EveryUpdate)
        .standby_replicas(1)
        .acceptable_recovery_lag(100)
        .replication_factor(3)
        .session_timeout(Duration::from_secs(6))
        .on_state_change(|_, new| eprintln!("{}: {new}", std::process::id()));
    let options = RuntimeOptions::default().threads(1.try_into().unwrap());
    let runtime = Runtime::on(Arc::new(connect(bootstrap, &[])), directory, &options).unwrap();
    let application = runtime.start(&builder.build().unwrap(), settings).unwrap();
    let input = std::thread::spawn(|| std::io::stdin().read_to_end(&mut Vec::new()));
    while !input.is_finished() && application.state() != State::Failed {
        std::thread::sleep(Duration::from_millis(50));
    }
    application.close().unwrap();
}

/// Dropping it is `kill -9`.
struct Process(Child);

impl Process {
    fn signal(&self, signal: &str) {
        let command = format!("kill -{signal} {}", self.0.id());
        run(Command::new("sh").args(["-c", &command]), "");
    }

    fn close(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

struct Fleet<'a> {
    log: &'a Arc<dyn Log>,
    bootstrap: String,
    directory: tempfile::TempDir,
    processes: BTreeMap<u32, Process>,
}

impl Fleet<'_> {
    fn start(&mut self, name: u32, version: u32) {
        let directory = self.directory.path().join(name.to_string());
        let role = format!("{}\n{}\n{version}", self.bootstrap, directory.display());
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "--nocapture", TEST]);
        let command = command.env(ROLE, role).stdin(Stdio::piped());
        let child = command.stdout(Stdio::null()).spawn().unwrap();
        self.processes.insert(name, Process(child));
    }

    fn take(&mut self, name: u32) -> Process {
        self.processes.remove(&name).unwrap()
    }

    /// Waits until the group has this many members, and has then got through all that it had to read.
    fn recover(&mut self, after: &str, members: usize) {
        eprintln!("recovering from {after}");
        let mut ends = None;
        eventually(|| {
            for (name, process) in &mut self.processes {
                assert_eq!(process.0.try_wait().unwrap(), None, "instance {name}");
            }
            std::thread::sleep(Duration::from_millis(200));
            let count = self.log.member_count(ID);
            let inputs = Admin::new(self.log, ID).inputs();
            let (Ok(count), Ok(inputs)) = (count, inputs) else {
                return false;
            };
            count == members && inputs.len() == 8 && {
                let now = || inputs.iter().map(|it| it.kept.end).collect::<Vec<_>>();
                let mut pairs = inputs.iter().zip(ends.get_or_insert_with(now));
                pairs.all(|(input, end)| input.position >= *end)
            }
        });
    }

    fn suffer(&mut self, cluster: &Cluster, round: u16) {
        drop(self.take(0));
        self.start(0, 1);
        self.recover("a crash and a restart", 3);
        drop(self.take(1));
        self.recover("a crash", 2);
        self.start(1, 1);
        self.recover("a start", 3);
        self.processes[&2].signal("STOP");
        self.recover("a freeze", 2);
        self.processes[&2].signal("CONT");
        self.recover("a thaw", 3);
        self.start(3, 2);
        self.recover("a newcomer", 4);
        for name in 0..3 {
            self.take(name).close();
            self.start(name, 2);
            self.recover("an upgrade", 4);
        }
        self.take(3).close();
        let broker = (coordinator(&self.bootstrap) - 1 + round % 2) % 3 + 1;
        cluster.kill(broker);
        self.recover("a broker's crash", 3);
        cluster.restart(broker);
    }
}

/// The leader of the partition of `__consumer_offsets` that Java's hash of the group's name picks.
fn coordinator(bootstrap: &str) -> u16 {
    let step = |hash: i32, byte: u8| hash.wrapping_mul(31).wrapping_add(byte.into());
    let hash = ID.bytes().fold(0, step).unsigned_abs() as usize;
    let mut leader = None;
    eventually(|| {
        let mut kcat = Command::new("kcat");
        kcat.args(["-L", "-J", "-b", bootstrap, "-t", "__consumer_offsets"]);
        let listing: serde_json::Value = serde_json::from_str(&run(&mut kcat, "")).unwrap();
        let partitions = listing["topics"][0]["partitions"].as_array().unwrap();
        let own = (partitions.iter()).find(|it| it["partition"] == hash % partitions.len());
        // It is -1 during an election.
        leader = own.and_then(|it| it["leader"].as_u64());
        leader.is_some()
    });
    leader.unwrap().try_into().unwrap()
}

/// What became of a commit that fails is left for the reading of the input to say.
fn feed(log: &Arc<dyn Log>, is_done: &AtomicBool) {
    let (topic, mut sent) = (Topic::new("in"), 0);
    while !is_done.load(SeqCst) {
        let outcome = Producer::new(log, "feeder").and_then(|mut producer| {
            while !is_done.load(SeqCst) {
                for _ in 0..20 {
                    sent += 1;
                    let record = Record::new(sent.to_string(), format!("w{}", sent % 97), sent);
                    producer.send(&topic, &record)?;
                }
                producer.commit()?;
                std::thread::sleep(Duration::from_millis(100));
            }
            Ok(())
        });
        outcome.unwrap_or_else(|error| eprintln!("the feeder starts again: {error}"));
    }
}

/// Stops the input, even if the test is failing.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn committed(bootstrap: &str, topic: &str, format: &str) -> String {
    let mut kcat = Command::new("kcat");
    kcat.args(["-C", "-e", "-q", "-b", bootstrap, "-t", topic, "-f", format]);
    run(kcat.args(["-X", "isolation.level=read_committed"]), "")
}

#[test]
#[ignore = "needs Kafka"]
fn every_input_is_counted_once_whatever_is_killed() {
    if let Ok(role) = std::env::var(ROLE) {
        return be_an_instance(&role);
    }
    let cluster = Cluster::builder().brokers(3).start();
    let bootstrap = cluster.bootstrap();
    let log: Arc<dyn Log> = Arc::new(connect(&bootstrap, &[]));
    let mut spec = TopicSpec::new(4);
    spec.replication_factor = Some(3);
    for topic in ["in", "out"] {
        log.create_topic(topic, &spec).unwrap();
    }
    let mut fleet = Fleet {
        log: &log,
        bootstrap: bootstrap.clone(),
        directory: tempfile::tempdir().unwrap(),
        processes: BTreeMap::new(),
    };
    let rounds = std::env::var("MILLBECK_CHAOS_ROUNDS").map_or(1, |it| it.parse().unwrap());
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(&is_done);
        scope.spawn(|| feed(&log, &is_done));
        (0..3).for_each(|name| fleet.start(name, 1));
        fleet.recover("nothing", 3);
        (0..rounds).for_each(|round| fleet.suffer(&cluster, round));
    });
    fleet.recover("the end of the input", 3);

    eventually(|| {
        let (input, mut expected) = (committed(&bootstrap, "in", "%s\n"), BTreeMap::new());
        input
            .lines()
            .for_each(|word| *expected.entry(word).or_insert(0) += 1);
        let (output, mut counts) = (committed(&bootstrap, "out", "%k %s\n"), BTreeMap::new());
        for (word, count) in output.lines().filter_map(|line| line.split_once(' ')) {
            let count: i64 = count.parse().unwrap();
            assert_eq!(count, counts.insert(word, count).unwrap_or(0) + 1, "{word}");
        }
        eprintln!(
            "{} records in, {} out",
            input.lines().count(),
            output.lines().count()
        );
        counts == expected && expected.len() == 97
    });
    (0..3).for_each(|name| fleet.take(name).close());
}
