//! Figures that were worked out for one scrape, in Prometheus's text format, which every scraper reads.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use runfacts_model::Text;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub type Labels = Vec<(&'static str, Text)>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Counter,
    Gauge,
    /// With the upper bound of each bucket but the last.
    Histogram(&'static [f64]),
}

#[derive(Debug)]
pub struct Family {
    pub name: &'static str,
    pub help: &'static str,
    pub shape: Shape,
    /// A counter or a gauge has one value. A histogram has its sum, and then the count in each bucket.
    pub series: Vec<(Labels, Vec<f64>)>,
}

#[derive(Debug)]
struct Scrape(Vec<Family>);

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for family in self.0.iter().filter(|family| !family.series.is_empty()) {
            let kind = match family.shape {
                Shape::Counter => MetricType::Counter,
                Shape::Gauge => MetricType::Gauge,
                Shape::Histogram(_) => MetricType::Histogram,
            };
            let mut described = encoder.encode_descriptor(family.name, family.help, None, kind)?;
            for (labels, values) in &family.series {
                // To Prometheus an empty label is an absent one.
                let present = labels.iter().filter(|(_, value)| !value.is_empty());
                let labels: Vec<(&str, &str)> = present.map(|(name, value)| (*name, value.as_str())).collect();
                let mut series = described.encode_family(&labels)?;
                match family.shape {
                    Shape::Counter => series.encode_counter::<NoLabelSet, _, u64>(&values[0], None)?,
                    Shape::Gauge => series.encode_gauge(&values[0])?,
                    Shape::Histogram(bounds) => {
                        let counts = || values[1..].iter().map(|count| *count as u64);
                        let buckets: Vec<_> = bounds.iter().copied().chain([f64::INFINITY]).zip(counts()).collect();
                        series.encode_histogram::<NoLabelSet>(values[0], counts().sum(), &buckets, None)?;
                    }
                }
            }
        }
        Ok(())
    }
}

pub fn encode(families: Vec<Family>) -> String {
    let (mut registry, mut out) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Scrape(families)));
    prometheus_text::encode(&mut out, &registry).expect("a string takes any text");
    out
}
