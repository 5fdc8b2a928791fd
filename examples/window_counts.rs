//! Counts page views in tumbling and hopping windows, with a grace period for those that come late.
//!
//! Run it with `cargo run --example window_counts`.

use std::time::Duration;

use millbeck::{Builder, DropReason, Emission, Result, TestDriver, TimeWindows, Topic, Windowed};

const SECOND_MS: i64 = 1000;

/// The second at which each view happened, in the order of arrival.
const VIEWS: [i64; 7] = [10, 40, 65, 55, 80, 50, 110];

fn describe(label: &str, key: &Windowed<String>, count: Option<i64>) -> String {
    let [start, end] = [key.window.start, key.window.end].map(|time| time / SECOND_MS);
    format!("{label} {start}..{end} s: {}", count.unwrap_or_default())
}

fn report() -> Result<Vec<String>> {
    let (views, counts) = (Topic::<String, String>::new("views"), Topic::new("counts"));
    let [minute, half_minute, grace] = [60, 30, 15].map(Duration::from_secs);

    let builder = Builder::new();
    let by_page = builder.stream(&views).group_by_key();
    // A running count, which is updated by each view.
    by_page
        .windowed_by(TimeWindows::tumbling(minute, grace))
        .count()
        .named("each-minute")
        .to_stream()
        .map(|key, count| (key.key.clone(), describe("tumbling", &key, count)))
        .to(&counts);
    // Overlapping windows, each reported once when its grace is over.
    by_page
        .windowed_by(TimeWindows::hopping(minute, half_minute, grace))
        .emit_final()
        .count()
        .named("each-half-minute")
        .to_stream()
        .map(|key, count| (key.key.clone(), describe("final hopping", &key, count)))
        .to(&counts);

    let mut driver = TestDriver::options(&builder.build()?)
        .emission(Emission::EveryUpdate)
        .start()?;
    let mut lines = Vec::new();
    for second in VIEWS {
        driver.send(
            &views,
            "/home".to_owned(),
            "visitor".to_owned(),
            second * SECOND_MS,
        )?;
        let results: Vec<_> = driver
            .read(&counts)?
            .into_iter()
            .map(|record| record.value)
            .collect();
        lines.push(format!("view at {second} s -> {results:?}"));
    }
    lines.push(format!(
        "late for a window: {}",
        driver.metrics().dropped[&DropReason::Late]
    ));
    Ok(lines)
}

fn main() -> Result<()> {
    println!("{}", report()?.join("\n"));
    Ok(())
}

#[test]
fn late_views_count_until_the_grace_is_over() -> Result<()> {
    let expected = [
        r#"view at 10 s -> ["tumbling 0..60 s: 1"]"#,
        r#"view at 40 s -> ["tumbling 0..60 s: 2"]"#,
        r#"view at 65 s -> ["tumbling 60..120 s: 1"]"#,
        r#"view at 55 s -> ["tumbling 0..60 s: 3"]"#,
        r#"view at 80 s -> ["tumbling 60..120 s: 2", "final hopping 0..60 s: 3"]"#,
        r#"view at 50 s -> []"#,
        r#"view at 110 s -> ["tumbling 60..120 s: 3", "final hopping 30..90 s: 5"]"#,
        "late for a window: 2",
    ];
    assert_eq!(report()?, expected);
    Ok(())
}
