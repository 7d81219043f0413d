//! What a sender's SDK says of itself in its `otel.sdk.*` metrics. Every other metric is skipped unread.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use runfacts_model::privacy::{self, TenantKey};
use runfacts_model::{Class, Nanos, Text};
use serde::{Deserialize, Serialize};

use super::{HEADER, ITEMS};
use crate::wire::protobuf::{Fields, Malformed, Wire};
use crate::wire::value::{Any, key_value};

/// Points kept of one resource. An SDK has a few components, each with a few kinds of error.
const POINTS: usize = 256;

const DELTA: u64 = 1;

/// What an SDK counts that tells of missing telemetry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Counted {
    /// A processor dropped them, most often because its queue was full.
    DroppedSpans,
    DroppedLogs,
    /// An exporter gave up on them.
    UnexportedSpans,
    UnexportedLogs,
    FailedExports,
    /// The sampler chose not to export them.
    UnsampledSpans,
}

/// One point of a counter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SdkCount {
    /// The same for points that count from the same start, so that a resend or a later total adds only what is new.
    pub series: u64,
    pub counted: Counted,
    /// The `error.type`, filtered as a label.
    pub reason: Option<Text>,
    pub time: Nanos,
    pub value: u64,
}

/// A batching processor's queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Queue {
    pub size: u64,
    pub capacity: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SdkMetrics {
    pub counts: Vec<SdkCount>,
    /// The fullest.
    pub queue: Option<Queue>,
}

#[derive(Clone, Copy)]
enum Instrument {
    Count(Counted),
    /// With the signal whose queue it is.
    QueueSize(&'static str),
    QueueCapacity(&'static str),
}

fn instrument(name: &[u8]) -> Option<Instrument> {
    let name = name.strip_prefix(b"otel.sdk.")?;
    // Earlier versions of the conventions ended the counters' names so.
    Some(match name.strip_suffix(b".count").unwrap_or(name) {
        b"processor.span.processed" => Instrument::Count(Counted::DroppedSpans),
        b"processor.log.processed" => Instrument::Count(Counted::DroppedLogs),
        b"exporter.span.exported" => Instrument::Count(Counted::UnexportedSpans),
        b"exporter.log.exported" => Instrument::Count(Counted::UnexportedLogs),
        b"exporter.operation.duration" => Instrument::Count(Counted::FailedExports),
        b"span.started" => Instrument::Count(Counted::UnsampledSpans),
        b"processor.span.queue.size" => Instrument::QueueSize("span"),
        b"processor.log.queue.size" => Instrument::QueueSize("log"),
        b"processor.span.queue.capacity" => Instrument::QueueCapacity("span"),
        b"processor.log.queue.capacity" => Instrument::QueueCapacity("log"),
        _ => return None,
    })
}

#[derive(Default)]
struct Point<'a> {
    /// A hash of them all, in any order.
    attributes: u64,
    error: Option<&'a str>,
    is_unsampled: bool,
    is_delta: bool,
    start: u64,
    time: u64,
    /// A sum's or a gauge's value, or a histogram's count.
    value: u64,
}

/// Adds what one `ResourceMetrics` says.
pub fn read(message: &[u8], key: &TenantKey, found: &mut SdkMetrics) -> Result<(), Malformed> {
    let mut resource = 0u64;
    let mut attributes = Fields(Fields(message).read_bytes(HEADER)?.unwrap_or_default());
    while let Some(attribute) = attributes.read_bytes(1)? {
        resource = resource.wrapping_add(FixedState::default().hash_one(attribute));
    }
    let (mut queues, mut room) = (HashMap::<_, Queue>::default(), POINTS);
    let mut scopes = Fields(message);
    while let Some(scope) = scopes.read_bytes(ITEMS)? {
        let mut metrics = Fields(scope);
        while let Some(metric) = metrics.read_bytes(ITEMS)? {
            let Some(instrument) = Fields(metric).read_bytes(1)?.and_then(instrument) else { continue };
            for point in points(metric, room)? {
                room -= 1;
                match instrument {
                    Instrument::Count(counted) => found.counts.extend(count(counted, &point, resource, key)),
                    Instrument::QueueSize(of) => queues.entry((of, point.attributes)).or_default().size = point.value,
                    Instrument::QueueCapacity(of) => {
                        queues.entry((of, point.attributes)).or_default().capacity = point.value;
                    }
                }
            }
        }
    }
    let share = |queue: &Queue| queue.size as f64 / queue.capacity as f64;
    let queues = queues.into_values().filter(|queue| queue.capacity > 0).chain(found.queue);
    found.queue = queues.max_by(|a, b| share(a).total_cmp(&share(b)).then(a.capacity.cmp(&b.capacity)));
    Ok(())
}

/// `None` for a point that counts successes.
fn count(counted: Counted, point: &Point<'_>, resource: u64, key: &TenantKey) -> Option<SdkCount> {
    let is_missing = if counted == Counted::UnsampledSpans { point.is_unsampled } else { point.error.is_some() };
    let period = (point.start, point.is_delta.then_some(point.time));
    (is_missing && point.value > 0).then(|| SdkCount {
        series: FixedState::default().hash_one((resource, counted, point.attributes, period)),
        counted,
        reason: point.error.map(|error| privacy::filtered(Class::Label, error.as_bytes(), key)),
        time: super::time(point.time),
        value: point.value,
    })
}

/// The first `most` points of a gauge, a sum, or either kind of histogram.
fn points(metric: &[u8], most: usize) -> Result<Vec<Point<'_>>, Malformed> {
    let (mut points, mut is_delta, mut fields) = (Vec::new(), false, Fields(metric));
    while let Some(field) = fields.read()? {
        let (kind @ (5 | 7 | 9 | 10), Wire::Bytes(data)) = field else { continue };
        let mut data = Fields(data);
        while let Some(field) = data.read()? {
            match field {
                (1, Wire::Bytes(point)) if points.len() < most => points.push(read_point(point, kind)?),
                (2, Wire::Varint(temporality)) => is_delta = temporality == DELTA,
                _ => {}
            }
        }
    }
    points.iter_mut().for_each(|point| point.is_delta = is_delta);
    Ok(points)
}

/// `kind` is the number of the metric's field that holds the point. Each kind numbers its attributes differently.
fn read_point(message: &[u8], kind: u32) -> Result<Point<'_>, Malformed> {
    let (attributes, is_histogram) = match kind {
        9 => (9, true),
        10 => (1, true),
        _ => (7, false),
    };
    let (mut point, mut fields) = (Point::default(), Fields(message));
    while let Some(field) = fields.read()? {
        match field {
            (2, Wire::Fixed64(start)) => point.start = start,
            (3, Wire::Fixed64(time)) => point.time = time,
            (4, Wire::Fixed64(count)) if is_histogram => point.value = count,
            (4, Wire::Fixed64(bits)) => point.value = f64::from_bits(bits) as u64,
            (6, Wire::Fixed64(int)) if !is_histogram => point.value = (int as i64).max(0) as u64,
            (number, Wire::Bytes(attribute)) if number == attributes => {
                point.attributes = point.attributes.wrapping_add(FixedState::default().hash_one(attribute));
                match key_value(attribute)? {
                    (b"error.type", value) => point.error = Any::decode(value)?.text().filter(|text| !text.is_empty()),
                    (b"otel.span.sampling_result", value) => {
                        point.is_unsampled = matches!(Any::decode(value)?.text(), Some("DROP" | "RECORD_ONLY"));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    // No real count comes near this, and sums of such counts cannot overflow.
    point.value = point.value.min(1 << 40);
    Ok(point)
}
