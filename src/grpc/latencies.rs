//! A histogram of seconds. Unlike the library's, it takes no lock, and counts a group at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::{MetricType, TypedMetric};

#[rustfmt::skip]
const BOUNDS_SECS: [f64; 15] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0,
    f64::INFINITY,
];

/// Clones are the same histogram.
#[derive(Clone, Debug, Default)]
pub struct Latencies(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    buckets: [AtomicU64; BOUNDS_SECS.len()],
    sum_secs: Counter<f64>,
}

impl Latencies {
    pub fn observe(&self, latency: Duration, count: u64) {
        let bucket = BOUNDS_SECS.partition_point(|&bound| bound < latency.as_secs_f64());
        self.0.buckets[bucket].fetch_add(count, Relaxed);
        self.0.sum_secs.inc_by(latency.as_secs_f64() * count as f64);
    }
}

impl TypedMetric for Latencies {
    const TYPE: MetricType = MetricType::Histogram;
}

impl EncodeMetric for Latencies {
    fn encode(&self, mut encoder: MetricEncoder) -> std::fmt::Result {
        let counts = self.0.buckets.each_ref().map(|count| count.load(Relaxed));
        let buckets: Vec<(f64, u64)> = BOUNDS_SECS.into_iter().zip(counts).collect();
        let sum = self.0.sum_secs.get();
        encoder.encode_histogram::<NoLabelSet>(sum, counts.iter().sum(), &buckets, None)
    }

    fn metric_type(&self) -> MetricType {
        Self::TYPE
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::metrics::histogram::Histogram;
    use prometheus_client::registry::{Metric, Registry};

    use super::*;

    fn text_of(metric: impl Metric) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register("latency", "", metric);
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        text
    }

    #[test]
    fn it_reads_as_the_librarys_histogram_does() {
        let (ours, theirs) = (Latencies::default(), Histogram::new(BOUNDS_SECS));
        for (millis, count) in [(0, 1), (250, 3), (375, 2), (5000, 1), (9000, 4), (125, 0)] {
            let latency = Duration::from_millis(millis);
            ours.observe(latency, count);
            (0..count).for_each(|_| theirs.observe(latency.as_secs_f64()));
        }
        assert_eq!(text_of(ours), text_of(theirs));
    }
}
