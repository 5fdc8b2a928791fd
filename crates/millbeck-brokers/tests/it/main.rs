//! The harness, on a real broker.

use std::net::TcpStream;

use millbeck_brokers::Cluster;

#[test]
#[ignore = "needs Kafka"]
fn a_broker_can_be_killed_and_restarted_and_leaves_nothing_behind() {
    let cluster = Cluster::builder().listener("OTHER", "PLAINTEXT").start();
    let (addresses, directory) = (
        [cluster.bootstrap(), cluster.listener("OTHER")],
        cluster.directory(1),
    );
    let listening = || {
        addresses
            .each_ref()
            .map(|to| TcpStream::connect(to).is_ok())
    };
    assert_eq!(listening(), [true; 2]);
    cluster.kill(1);
    assert_eq!(listening(), [false; 2]);
    cluster.restart(1);
    assert_eq!(listening(), [true; 2]);
    drop(cluster);
    assert_eq!(listening(), [false; 2]);
    assert!(!directory.exists());
}
