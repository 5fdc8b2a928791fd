//! Each query's answer, worked out plainly from all the events at once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use nexmark::event::{Auction, Bid};

use super::events::{Events, SIDE_ROWS, side_note};

const WINDOW_MS: u64 = 10_000;
const HOP_MS: u64 = 2_000;
const GAP_MS: u64 = 10_000;

/// Values as text, with a bar between them.
macro_rules! row {
    ($($value:expr),+ $(,)?) => { [$($value.to_string()),+].join("|") };
}

/// The rows of the query of that number, in any order.
pub(super) fn answer(query: usize, events: &Events) -> Vec<String> {
    let each_bid = |row: fn(&Bid) -> Option<String>| events.bids.iter().filter_map(row).collect();
    match query {
        0 => each_bid(|bid| Some(copied(bid, bid.price))),
        1 => each_bid(|bid| Some(copied(bid, euros(bid)))),
        2 => each_bid(|bid| (bid.auction % 123 == 0).then(|| row![bid.auction, bid.price])),
        3 => local_sellers(events),
        4 => category_means(events),
        5 => hot_auctions(events),
        6 => seller_means(events),
        7 => highest_bids(events),
        8 => new_sellers(events),
        9 => winners(events).map(winner).collect(),
        10 => each_bid(|bid| Some(row![copied(bid, bid.price), day(bid), minute(bid)])),
        11 => sessions(events),
        12 => rows_of(grouped(&events.bids, |bid| bid.bidder), |bidder, bids| {
            row![bidder, bids.len()]
        }),
        13 => each_bid(|bid| {
            let note = side_note(bid.auction % SIDE_ROWS);
            Some(row![
                bid.auction,
                bid.bidder,
                bid.price,
                bid.date_time,
                note
            ])
        }),
        14 => each_bid(labelled),
        15 => rows_of(grouped(&events.bids, day), |day, bids| {
            row![day, banded_counts(&bids)]
        }),
        16 => channel_days(events),
        17 => auction_days(events),
        18 => rows_of(
            grouped(&events.bids, |bid| (bid.auction, bid.bidder)),
            |(auction, _), bids| row![auction, details(bids[bids.len() - 1])],
        ),
        19 => top_bids(events),
        20 => bids_with_auctions(events),
        21 => each_bid(|bid| {
            Some(row![
                bid.auction,
                bid.bidder,
                bid.price,
                bid.channel,
                channel_id(bid)?
            ])
        }),
        _ => each_bid(|bid| {
            let directories: Vec<&str> = bid.url.split('/').skip(3).take(3).collect();
            Some(row![
                bid.auction,
                bid.bidder,
                bid.price,
                bid.channel,
                directories.join("|")
            ])
        }),
    }
}

/// Each group keeps its items' order.
fn grouped<K: Ord, T: Copy>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    for item in items {
        groups.entry(key(item)).or_default().push(item);
    }
    groups
}

fn rows_of<K, T>(groups: BTreeMap<K, Vec<T>>, row: impl Fn(K, Vec<T>) -> String) -> Vec<String> {
    groups
        .into_iter()
        .map(|(key, items)| row(key, items))
        .collect()
}

fn copied(bid: &Bid, price: impl ToString) -> String {
    row![bid.auction, bid.bidder, price, bid.date_time, bid.extra]
}

fn details(bid: &Bid) -> String {
    row![
        bid.bidder,
        bid.price,
        bid.channel,
        bid.url,
        bid.date_time,
        bid.extra
    ]
}

fn auction_details(it: &Auction) -> String {
    let terms = row![it.item_name, it.description, it.initial_bid, it.reserve];
    row![
        terms,
        it.date_time,
        it.expires,
        it.seller,
        it.category,
        it.extra
    ]
}

fn euros(bid: &Bid) -> String {
    let thousandths = bid.price * 908;
    format!("{}.{:03}", thousandths / 1000, thousandths % 1000)
}

fn time_text(bid: &Bid, pattern: &str) -> String {
    let time = Timestamp::UNIX_EPOCH + std::time::Duration::from_millis(bid.date_time);
    time.strftime(pattern).to_string()
}

fn day(bid: &Bid) -> String {
    time_text(bid, "%Y-%m-%d")
}

fn minute(bid: &Bid) -> String {
    time_text(bid, "%H:%M")
}

fn mean_price<'a>(bids: impl ExactSizeIterator<Item = &'a Bid>) -> f64 {
    let count = bids.len();
    bids.map(|bid| bid.price).sum::<usize>() as f64 / count as f64
}

fn local_sellers(events: &Events) -> Vec<String> {
    let persons: BTreeMap<_, _> = events.persons.iter().map(|it| (it.id, it)).collect();
    let row = |auction: &Auction| {
        let seller = persons.get(&auction.seller)?;
        (auction.category == 10 && ["or", "id", "ca"].contains(&seller.state.as_str()))
            .then(|| row![auction.id, seller.name, seller.city, seller.state])
    };
    events.auctions.iter().filter_map(row).collect()
}

/// Each auction that had a bid while it was open, with the first of its highest.
fn winners(events: &Events) -> impl Iterator<Item = (&Auction, &Bid)> {
    let bids = grouped(&events.bids, |bid| bid.auction);
    events.auctions.iter().filter_map(move |auction| {
        let open = auction.date_time..=auction.expires;
        let in_time = bids
            .get(&auction.id)?
            .iter()
            .filter(|bid| open.contains(&bid.date_time));
        Some((auction, *in_time.min_by_key(|bid| Reverse(bid.price))?))
    })
}

fn winner((auction, bid): (&Auction, &Bid)) -> String {
    row![
        auction.id,
        auction_details(auction),
        bid.bidder,
        bid.price,
        bid.date_time,
        bid.extra
    ]
}

fn category_means(events: &Events) -> Vec<String> {
    let categories = grouped(winners(events), |(auction, _)| auction.category);
    rows_of(categories, |category, won| {
        row![category, mean_price(won.iter().map(|(_, bid)| *bid))]
    })
}

fn seller_means(events: &Events) -> Vec<String> {
    rows_of(
        grouped(winners(events), |(auction, _)| auction.seller),
        |seller, mut won| {
            won.sort_by_key(|(auction, _)| Reverse((auction.expires, auction.id)));
            row![seller, mean_price(won.iter().take(10).map(|(_, bid)| *bid))]
        },
    )
}

fn hot_auctions(events: &Events) -> Vec<String> {
    let mut windows: BTreeMap<u64, BTreeMap<usize, usize>> = BTreeMap::new();
    for bid in &events.bids {
        for hops in 0..WINDOW_MS / HOP_MS {
            let start = (bid.date_time / HOP_MS - hops) * HOP_MS;
            *windows
                .entry(start)
                .or_default()
                .entry(bid.auction)
                .or_default() += 1;
        }
    }
    let mut rows = Vec::new();
    for (start, counts) in &windows {
        let most = counts.values().max();
        let hot = counts.iter().filter(|(_, count)| Some(*count) == most);
        rows.extend(hot.map(|(auction, count)| row![start, auction, count]));
    }
    rows
}

fn highest_bids(events: &Events) -> Vec<String> {
    let mut rows = Vec::new();
    for bids in grouped(&events.bids, |bid| bid.date_time / WINDOW_MS).values() {
        let top = bids.iter().map(|bid| bid.price).max();
        let highest = bids.iter().filter(|bid| Some(bid.price) == top);
        rows.extend(highest.map(|bid| copied(bid, bid.price)));
    }
    rows
}

fn new_sellers(events: &Events) -> Vec<String> {
    let opened = grouped(&events.auctions, |it| (it.seller, it.date_time / WINDOW_MS));
    let rows = events.persons.iter().filter_map(|person| {
        let window = person.date_time / WINDOW_MS;
        let (start, auctions) = (window * WINDOW_MS, opened.get(&(person.id, window))?);
        Some(row![
            person.id,
            start,
            start + WINDOW_MS,
            person.name,
            auctions.len()
        ])
    });
    rows.collect()
}

fn sessions(events: &Events) -> Vec<String> {
    let mut rows = Vec::new();
    for (bidder, bids) in grouped(&events.bids, |bid| bid.bidder) {
        for session in bids.chunk_by(|earlier, later| later.date_time - earlier.date_time <= GAP_MS)
        {
            let (first, last) = (session[0], session[session.len() - 1]);
            rows.push(row![bidder, first.date_time, last.date_time, session.len()]);
        }
    }
    rows
}

fn labelled(bid: &Bid) -> Option<String> {
    let time_of_day = match bid.date_time / 3_600_000 % 24 {
        8..=18 => "day",
        7 | 19 => "other",
        _ => "night",
    };
    let is_in_range = (1_000_000_001..50_000_000_000).contains(&(bid.price * 908));
    is_in_range.then(|| {
        row![
            copied(bid, euros(bid)),
            time_of_day,
            bid.extra.matches('c').count()
        ]
    })
}

/// A figure of all the bids, and then of the low, the middle and the high ones.
fn by_band(bids: &[&Bid], figure: impl Fn(Vec<&Bid>) -> usize) -> String {
    let bands = [
        0..usize::MAX,
        0..10_000,
        10_000..1_000_000,
        1_000_000..usize::MAX,
    ];
    let figures = bands.map(|band| {
        let within = bids.iter().copied().filter(|bid| band.contains(&bid.price));
        figure(within.collect()).to_string()
    });
    figures.join("|")
}

fn banded_counts(bids: &[&Bid]) -> String {
    let distinct = |id: fn(&Bid) -> usize| {
        by_band(bids, |bids| {
            bids.into_iter().map(id).collect::<BTreeSet<_>>().len()
        })
    };
    row![
        by_band(bids, |bids| bids.len()),
        distinct(|bid| bid.bidder),
        distinct(|bid| bid.auction)
    ]
}

fn channel_days(events: &Events) -> Vec<String> {
    rows_of(
        grouped(&events.bids, |bid| (&bid.channel, day(bid))),
        |(channel, day), bids| {
            row![
                channel,
                day,
                minute(bids[bids.len() - 1]),
                banded_counts(&bids)
            ]
        },
    )
}

fn auction_days(events: &Events) -> Vec<String> {
    rows_of(
        grouped(&events.bids, |bid| (bid.auction, day(bid))),
        |(auction, day), mut bids| {
            bids.sort_by_key(|bid| bid.price);
            let (least, greatest) = (bids[0].price, bids[bids.len() - 1].price);
            let total: usize = bids.iter().map(|bid| bid.price).sum();
            let (counts, mean) = (
                by_band(&bids, |bids| bids.len()),
                mean_price(bids.into_iter()),
            );
            row![auction, day, counts, least, greatest, mean, total]
        },
    )
}

fn top_bids(events: &Events) -> Vec<String> {
    let mut rows = Vec::new();
    for (auction, mut bids) in grouped(&events.bids, |bid| bid.auction) {
        bids.sort_by_key(|bid| Reverse(bid.price));
        rows.extend(
            (1..=10)
                .zip(bids)
                .map(|(place, bid)| row![auction, place, details(bid)]),
        );
    }
    rows
}

fn bids_with_auctions(events: &Events) -> Vec<String> {
    let auctions: BTreeMap<_, _> = events.auctions.iter().map(|it| (it.id, it)).collect();
    let row = |bid: &Bid| {
        let auction = auctions.get(&bid.auction).filter(|it| it.category == 10)?;
        Some(row![bid.auction, details(bid), auction_details(auction)])
    };
    events.bids.iter().filter_map(row).collect()
}

fn channel_id(bid: &Bid) -> Option<String> {
    let named = ["apple", "google", "facebook", "baidu"];
    let position = named
        .iter()
        .position(|name| bid.channel.eq_ignore_ascii_case(name));
    position.map(|id| id.to_string()).or_else(|| {
        let mut parameters = bid.url.split('&');
        parameters.find_map(|it| Some(it.strip_prefix("channel_id=")?.to_owned()))
    })
}
