//! Keeps the library's metrics, and shows them to Prometheus.
//!
//! The usual exporter cannot forget a query that has been dropped, or one of thousands of push queries.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use metrics::{
    Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};
use millbeck_sql::service::{Phase, QueryStatus, Service};

use crate::app::App;

/// In seconds.
const BOUNDS: [f64; 12] = [
    0.001,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    1.0,
    5.0,
    30.0,
    300.0,
    f64::INFINITY,
];

#[derive(Default)]
struct Buckets(Mutex<([u64; BOUNDS.len()], f64)>);

impl HistogramFn for Buckets {
    fn record(&self, value: f64) {
        let (counts, sum) = &mut *lock(&self.0);
        let reached = counts
            .iter_mut()
            .zip(BOUNDS)
            .filter(|(_, bound)| value <= *bound);
        reached.for_each(|(count, _)| *count += 1);
        *sum += value;
    }
}

type Series<T> = Mutex<BTreeMap<Key, Arc<T>>>;

struct Keeper {
    counters: Series<AtomicU64>,
    gauges: Series<AtomicU64>,
    histograms: Series<Buckets>,
}

static KEEPER: Keeper = Keeper {
    counters: Mutex::new(BTreeMap::new()),
    gauges: Mutex::new(BTreeMap::new()),
    histograms: Mutex::new(BTreeMap::new()),
};

pub(crate) fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if metrics::set_global_recorder(&KEEPER).is_err() {
            tracing::warn!(
                "the program has its own metrics recorder, so /metrics lacks the library's figures"
            );
        }
    });
}

impl Recorder for Keeper {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        find(&self.counters, key).map_or_else(Counter::noop, |it| Counter::from_arc(it))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        find(&self.gauges, key).map_or_else(Gauge::noop, |it| Gauge::from_arc(it))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        find(&self.histograms, key).map_or_else(Histogram::noop, |it| Histogram::from_arc(it))
    }
}

fn find<T: Default>(series: &Series<T>, key: &Key) -> Option<Arc<T>> {
    let is_kept = !application(key).is_some_and(Service::is_transient);
    is_kept.then(|| Arc::clone(lock(series).entry(key.clone()).or_default()))
}

fn application(key: &Key) -> Option<&str> {
    Some(
        key.labels()
            .find(|label| label.key() == "application")?
            .value(),
    )
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) async fn scrape(State(app): State<Arc<App>>) -> impl IntoResponse {
    let mut page = Page::default();
    let service = app.service().ok();
    page.sample(
        "gauge",
        "millbeck_server_started",
        "",
        "",
        u8::from(service.is_some()),
    );
    if let Some(service) = service {
        let queries = service.queries();
        page.write_service(service, &queries);
        page.write_library(&queries);
    }
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4")],
        page.text,
    )
}

#[derive(Default)]
struct Page {
    text: String,
    family: String,
}

impl Page {
    fn write_service(&mut self, service: &Service, queries: &[QueryStatus]) {
        self.sample(
            "gauge",
            "millbeck_catalog_faults",
            "",
            "",
            service.catalog_faults().len(),
        );
        let is_poisoned = u8::from(service.log().is_poisoned());
        self.sample("gauge", "millbeck_log_failed", "", "", is_poisoned);
        self.sample(
            "gauge",
            "millbeck_push_queries",
            "",
            "",
            service.pushes().len(),
        );
        for status in queries {
            let is_failed = u8::from(status.phase == Phase::Failed);
            self.sample(
                "gauge",
                "millbeck_query_failed",
                "",
                &label("query", &status.query.id),
                is_failed,
            );
        }
        for status in queries {
            self.sample(
                "counter",
                "millbeck_query_failures_total",
                "",
                &label("query", &status.query.id),
                status.failures,
            );
        }
    }

    fn write_library(&mut self, queries: &[QueryStatus]) {
        let ids: BTreeMap<_, _> = queries
            .iter()
            .map(|status| (status.application_id.as_str(), status.query.id.as_str()))
            .collect();
        for (name, labels, value) in current(&KEEPER.counters, &ids) {
            self.sample("counter", &name, "", &labels, value.load(Relaxed));
        }
        for (name, labels, value) in current(&KEEPER.gauges, &ids) {
            self.sample(
                "gauge",
                &name,
                "",
                &labels,
                f64::from_bits(value.load(Relaxed)),
            );
        }
        for (name, labels, buckets) in current(&KEEPER.histograms, &ids) {
            let (counts, sum) = *lock(&buckets.0);
            for (count, bound) in counts.into_iter().zip(BOUNDS) {
                let bound = label("le", &bound.to_string().replace("inf", "+Inf"));
                self.sample(
                    "histogram",
                    &name,
                    "_bucket",
                    format!("{labels},{bound}").trim_start_matches(','),
                    count,
                );
            }
            self.sample("histogram", &name, "_sum", &labels, sum);
            self.sample(
                "histogram",
                &name,
                "_count",
                &labels,
                counts[BOUNDS.len() - 1],
            );
        }
    }

    fn sample(
        &mut self,
        kind: &str,
        family: &str,
        suffix: &str,
        labels: &str,
        value: impl std::fmt::Display,
    ) {
        if self.family != family {
            family.clone_into(&mut self.family);
            writeln!(self.text, "# TYPE {family} {kind}").expect("a string takes any text");
        }
        writeln!(self.text, "{family}{suffix}{{{labels}}} {value}")
            .expect("a string takes any text");
    }
}

/// Forgets the series of queries that are gone, and gives the others' names, labels and values.
fn current<T>(series: &Series<T>, ids: &BTreeMap<&str, &str>) -> Vec<(String, String, Arc<T>)> {
    let mut series = lock(series);
    series.retain(|key, _| application(key).is_none_or(|id| ids.contains_key(id)));
    let labels = |key: &Key| {
        let labels = key.labels().map(|it| match ids.get(it.value()) {
            Some(query) if it.key() == "application" => label("query", query),
            _ => label(it.key(), it.value()),
        });
        labels.collect::<Vec<_>>().join(",")
    };
    let all = series
        .iter()
        .map(|(key, value)| (key.name().to_owned(), labels(key), Arc::clone(value)));
    all.collect()
}

fn label(name: &str, value: &str) -> String {
    let escaped = value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");
    format!("{name}=\"{escaped}\"")
}
