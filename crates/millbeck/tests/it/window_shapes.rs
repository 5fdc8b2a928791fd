//! Unlimited windows, users' own, and the edges at which windows close.

use std::time::Duration;

use millbeck::*;

use crate::support::ms;
use crate::windowing::{drive, input, list, refusal, send, write};

/// From each power of ten to the next, up to 1,000.
#[derive(Clone)]
struct Decades {
    size_varies: bool,
}

impl Windows for Decades {
    fn windows_of(&self, timestamp: i64) -> impl Iterator<Item = Window> {
        let start = timestamp
            .checked_ilog10()
            .map(|power| 10_i64.pow(power.min(2)));
        start
            .map(|start| Window {
                start,
                end: start * 10,
            })
            .into_iter()
    }

    fn size(&self) -> Duration {
        ms(900)
    }

    fn grace(&self) -> Duration {
        ms(5)
    }

    fn size_varies(&self) -> bool {
        self.size_varies
    }
}

#[test]
fn windows_of_varying_size_close_at_their_own_ends_and_survive_a_shuffle() {
    let mut driver = drive(|grouped| {
        let counts = grouped
            .windowed_by(Decades { size_varies: true })
            .emit_final()
            .count();
        let shuffled = counts.to_stream().repartition(None).to_table();
        write(&shuffled);
    });
    for timestamp in [0, 3, 14, 9] {
        assert!(send(&mut driver, 1, timestamp).is_empty());
    }
    assert_eq!(send(&mut driver, 1, 105), ["1@1/10=2", "1@10/100=1"]);
    send(&mut driver, 1, 99);
    assert_eq!(
        driver.metrics().dropped,
        [(DropReason::Late, 1), (DropReason::NoWindow, 1)].into()
    );
}

#[test]
fn a_window_that_breaks_its_contract_is_an_error() {
    let failure = |timestamp| {
        let mut driver =
            drive(|grouped| write(&grouped.windowed_by(Decades { size_varies: false }).count()));
        driver
            .send(&input(), 1, 1, timestamp)
            .unwrap_err()
            .to_string()
    };
    assert!(failure(20).contains("the window from 10 to 100 does not have the size 900 ms"));
    assert!(
        failure(1000).contains("the window from 100 to 1000 does not contain the timestamp 1000")
    );
}

#[test]
fn an_unlimited_window_takes_all_from_its_start_and_never_closes() {
    let windows = UnlimitedWindows::starting_at(50);
    let mut driver = drive(|grouped| write(&grouped.windowed_by(windows).count()));
    assert!(send(&mut driver, 1, 49).is_empty());
    send(&mut driver, 1, i64::MAX);
    driver.lose_state_and_recover().unwrap();
    assert_eq!(send(&mut driver, 1, 50), [format!("1@50/{}=2", i64::MAX)]);
    assert!(
        refusal(|grouped| grouped.windowed_by(windows).emit_final().count())
            .contains("never close")
    );
}

#[test]
fn a_jump_in_time_loses_no_final_result() {
    let jump = |draw: fn(GroupedStream<i64, i64>) -> Table<Windowed<i64>, i64>| {
        let mut driver = drive(|grouped| write(&draw(grouped)));
        send(&mut driver, 1, 25);
        send(&mut driver, 1, 10_000_000)
    };
    let tumbling = jump(|grouped| {
        grouped
            .windowed_by(TimeWindows::tumbling(ms(10), ms(2)))
            .emit_final()
            .count()
    });
    let sliding = jump(|grouped| {
        grouped
            .windowed_by(SlidingWindows::new(ms(10), ms(2)))
            .emit_final()
            .count()
    });
    let session = jump(|grouped| {
        grouped
            .windowed_by(SessionWindows::new(ms(10), ms(2)))
            .emit_final()
            .count()
    });
    assert_eq!(
        [tumbling, sliding, session],
        [["1@20/30=1"], ["1@15/25=1"], ["1@25/25=1"]]
    );
}

#[test]
fn a_session_merges_until_it_closes_and_no_longer_whatever_its_retention() {
    for retention in [ms(20), Duration::MAX] {
        let after = |time| {
            let windows = SessionWindows::new(ms(20), ms(0)).retention(retention);
            let merge = |_: &i64, list: &mut String, other: String| *list += &other;
            let mut driver = drive(|grouped| {
                write(
                    &grouped
                        .windowed_by(windows)
                        .aggregate(String::new, list, merge),
                )
            });
            send(&mut driver, 1, 100);
            send(&mut driver, 2, time);
            send(&mut driver, 1, 120)
        };
        assert_eq!(after(120), ["1@100/100=", "1@100/120=100,120,"]);
        assert_eq!(after(121), ["1@120/120=120,"]);
    }
}
