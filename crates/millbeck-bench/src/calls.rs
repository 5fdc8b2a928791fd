//! An async map beside blocking calls, each to a service on this machine that is slow to answer.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use clap::Args;
use millbeck::log::TopicSpec;
use millbeck::{
    BoxError, Builder, Calls, Consumer, Producer, Record, Runtime, RuntimeOptions, Stream, Topic,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

type Numbers = Stream<i64, i64>;

#[derive(Args)]
pub(crate) struct Comparison {
    /// How long the service takes over each call
    #[arg(long, default_value_t = 10)]
    service_ms: u64,
    /// The async map's bound on calls in flight
    #[arg(long, default_value = "100")]
    in_flight: NonZero<usize>,
    /// Records for the async map
    #[arg(long, default_value = "50000")]
    records: NonZero<u32>,
    /// Records for the blocking calls
    #[arg(long, default_value = "500")]
    blocking_records: NonZero<u32>,
    /// Distinct keys, each of which has one call at a time
    #[arg(long, default_value = "1000")]
    keys: NonZero<u32>,
}

impl Comparison {
    pub(crate) fn run(&self) -> Result<(), BoxError> {
        let service = serve(Duration::from_millis(self.service_ms))?;
        println!(
            "{:<9} {:>8} {:>8} {:>11}",
            "calls", "records", "seconds", "per second"
        );

        let connection = TcpStream::connect(service)?;
        connection.set_nodelay(true)?;
        let blocking = self.rate("blocking", self.blocking_records, |numbers| {
            numbers.try_map_values(move |_, number| {
                let mut answer = [0; 8];
                (&connection).write_all(&number.to_be_bytes())?;
                (&connection).read_exact(&mut answer)?;
                Ok(i64::from_be_bytes(answer))
            })
        })?;

        let mut tokio = tokio::runtime::Builder::new_multi_thread();
        let tokio = tokio.worker_threads(1).enable_io().build()?;
        let (handle, pool) = (tokio.handle().clone(), Arc::new(Pool::default()));
        let calls = Calls::new(self.in_flight.get(), Duration::from_secs(30));
        let calls = calls.run_on(move |job| handle.spawn(job));
        let concurrent = self.rate("async", self.records, |numbers| {
            numbers.map_async(calls, move |_, number| pool.clone().ask(service, number))
        })?;
        println!("async is {:.1} times as fast", concurrent / blocking);
        Ok(())
    }

    /// Records a second, for one partition on one worker, from the start until all results are durable.
    fn rate(
        &self,
        name: &str,
        records: NonZero<u32>,
        map: impl FnOnce(Numbers) -> Numbers,
    ) -> Result<f64, BoxError> {
        let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
        let runtime =
            Runtime::temporary(&RuntimeOptions::default().threads(NonZero::<usize>::MIN))?;
        for topic in ["input", "output"] {
            runtime.log().create_topic(topic, &TopicSpec::new(1))?;
        }
        let mut producer = Producer::new(runtime.log(), "bench")?;
        let mut wanted = BTreeMap::<i64, Vec<i64>>::new();
        for number in 0..i64::from(records.get()) {
            let key = number % i64::from(self.keys.get());
            producer.send(&input, &Record::new(key, number, number))?;
            wanted.entry(key).or_default().push(answer_to(number));
        }
        producer.commit()?;
        let builder = Builder::new();
        map(builder.stream(&input)).to(&output);
        let topology = builder.build()?;

        let started = Instant::now();
        let application = runtime.start(&topology, name)?;
        runtime.settle()?;
        let seconds = started.elapsed().as_secs_f64();
        application.close()?;

        let mut consumer = Consumer::new(runtime.log(), &output)?;
        let mut found = BTreeMap::<i64, Vec<i64>>::new();
        while let Some(result) = consumer.poll()? {
            found.entry(result.key).or_default().push(result.value);
        }
        if found != wanted {
            return Err(format!("the {name} results are not each key's answers in order").into());
        }
        let rate = f64::from(records.get()) / seconds;
        println!("{name:<9} {records:>8} {seconds:>8.2} {rate:>11.0}");
        Ok(rate)
    }
}

fn answer_to(number: i64) -> i64 {
    number.wrapping_mul(3)
}

/// Starts the service, which has a thread for each connection and ends with the process.
fn serve(delay: Duration) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    // A connection that fails is closed, which its client reports.
    let talk = move |connection: io::Result<TcpStream>| -> io::Result<()> {
        let (mut connection, mut number) = (connection?, [0; 8]);
        connection.set_nodelay(true)?;
        loop {
            connection.read_exact(&mut number)?;
            std::thread::sleep(delay);
            connection.write_all(&answer_to(i64::from_be_bytes(number)).to_be_bytes())?;
        }
    };
    std::thread::spawn(move || {
        for connection in listener.incoming() {
            std::thread::spawn(move || talk(connection));
        }
    });
    Ok(address)
}

/// The connections that have no call on them.
#[derive(Default)]
struct Pool(Mutex<Vec<tokio::net::TcpStream>>);

impl Pool {
    async fn ask(self: Arc<Self>, service: SocketAddr, number: i64) -> Result<i64, BoxError> {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let mut connection = match reused {
            Some(connection) => connection,
            None => {
                let connection = tokio::net::TcpStream::connect(service).await?;
                connection.set_nodelay(true)?;
                connection
            }
        };
        connection.write_i64(number).await?;
        let answer = connection.read_i64().await?;
        idle().push(connection);
        Ok(answer)
    }
}
