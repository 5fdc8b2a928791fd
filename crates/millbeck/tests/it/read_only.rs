//! A store that a function keeps up from its topic.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::support::{script, stumble};

#[test]
fn an_update_counts_once_whatever_crashes_or_is_skipped() {
    let [amounts, asked] = ["amounts", "asked"].map(Topic::<String, i64>::new);
    let builder = Builder::new();
    let sums = builder.read_only_store(
        "sums",
        &amounts,
        |record, store: &KeyValueStore<String, i64>| {
            let amount = i64::from(u8::try_from(record.value)?);
            Ok(store.update(&record.key, |sum| *sum.get_or_insert(0) += amount)?)
        },
    );
    let answers = builder.stream(&asked).process(&sums, |sums| {
        script(sums, |sums, record: Record<String, i64>| {
            Ok(sums.value(&record.key)?.map(|sum| sum.to_string()))
        })
    });
    answers.to("answers");
    let topology = builder.build().unwrap();
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let mut driver = TestDriver::options(&topology)
            .partitions(random.u32(1..4))
            .configure(|settings| settings.on_processing_error(OnError::Skip))
            .start()
            .unwrap();
        let mut model = BTreeMap::<String, i64>::new();
        for time in 0..50 {
            let (key, amount) = (random.u8(0..5).to_string(), random.i64(-2..9));
            if amount >= 0 {
                *model.entry(key.clone()).or_default() += amount;
            }
            driver
                .enqueue(&amounts, &Record::new(key, amount, time))
                .unwrap();
            stumble(&mut driver, &mut random);
        }
        driver.run().unwrap();
        for key in model.keys() {
            driver.send(&asked, key.clone(), 0, 50).unwrap();
        }
        let answers = driver
            .read(&Topic::<String, String>::new("answers"))
            .unwrap();
        let sums = answers
            .into_iter()
            .map(|answer| (answer.key, answer.value.parse().unwrap()));
        assert_eq!(sums.collect::<BTreeMap<_, _>>(), model, "seed {seed}");
    }
}
