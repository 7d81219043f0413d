//! The parts of OTLP that intake reads: each field's JSON name, number and type.

use crate::Signal;

#[derive(Clone, Copy)]
pub enum Type {
    Text,
    Hex,
    Bool,
    Varint,
    Fixed32,
    Fixed64,
    Double,
    /// The names of its values, from 0.
    Enum(&'static [&'static str]),
    One(Message),
    Many(Message),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Message {
    Request(Signal),
    ResourceSpans,
    ResourceLogs,
    ResourceMetrics,
    Resource,
    ScopeSpans,
    ScopeLogs,
    ScopeMetrics,
    Scope,
    Span,
    SpanEvent,
    SpanLink,
    Status,
    LogRecord,
    Metric,
    /// A gauge or a sum.
    Numbers,
    NumberPoint,
    Histogram,
    HistogramPoint,
    ExponentialHistogram,
    ExponentialPoint,
    KeyValue,
    AnyValue,
    Array,
    Map,
}

const SPAN_KINDS: &[&str] = &[
    "SPAN_KIND_UNSPECIFIED",
    "SPAN_KIND_INTERNAL",
    "SPAN_KIND_SERVER",
    "SPAN_KIND_CLIENT",
    "SPAN_KIND_PRODUCER",
    "SPAN_KIND_CONSUMER",
];
const STATUS_CODES: &[&str] = &["STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR"];
const TEMPORALITY: (&str, u32, Type) = (
    "aggregationTemporality",
    2,
    Type::Enum(&[
        "AGGREGATION_TEMPORALITY_UNSPECIFIED",
        "AGGREGATION_TEMPORALITY_DELTA",
        "AGGREGATION_TEMPORALITY_CUMULATIVE",
    ]),
);
const POINT_START: (&str, u32, Type) = ("startTimeUnixNano", 2, Type::Fixed64);
const POINT_TIME: (&str, u32, Type) = ("timeUnixNano", 3, Type::Fixed64);

impl Message {
    /// Those that hold text and that no record is made from.
    pub fn text_fields(self) -> &'static [(&'static str, u32, Type)] {
        use Message::*;
        use Type::*;
        match self {
            Scope => &[("attributes", 3, Many(KeyValue))],
            SpanLink => &[("attributes", 4, Many(KeyValue))],
            Status => &[("message", 2, Text)],
            LogRecord => &[("severityText", 3, Text), ("body", 5, One(AnyValue))],
            Metric => &[("description", 2, Text)],
            _ => &[],
        }
    }

    pub fn fields(self) -> &'static [(&'static str, u32, Type)] {
        use Message::*;
        use Type::*;
        match self {
            Request(Signal::Traces) => &[("resourceSpans", 1, Many(ResourceSpans))],
            Request(Signal::Logs) => &[("resourceLogs", 1, Many(ResourceLogs))],
            Request(Signal::Metrics) => &[("resourceMetrics", 1, Many(ResourceMetrics))],
            ResourceSpans => {
                &[("resource", 1, One(Resource)), ("scopeSpans", 2, Many(ScopeSpans)), ("schemaUrl", 3, Text)]
            }
            ResourceLogs => {
                &[("resource", 1, One(Resource)), ("scopeLogs", 2, Many(ScopeLogs)), ("schemaUrl", 3, Text)]
            }
            ResourceMetrics => &[("resource", 1, One(Resource)), ("scopeMetrics", 2, Many(ScopeMetrics))],
            Resource => &[("attributes", 1, Many(KeyValue))],
            ScopeSpans => &[("scope", 1, One(Scope)), ("spans", 2, Many(Span)), ("schemaUrl", 3, Text)],
            ScopeLogs => &[("scope", 1, One(Scope)), ("logRecords", 2, Many(LogRecord)), ("schemaUrl", 3, Text)],
            ScopeMetrics => &[("metrics", 2, Many(Metric))],
            Scope => &[("name", 1, Text), ("version", 2, Text)],
            Span => &[
                ("traceId", 1, Hex),
                ("spanId", 2, Hex),
                ("traceState", 3, Text),
                ("parentSpanId", 4, Hex),
                ("name", 5, Text),
                ("kind", 6, Enum(SPAN_KINDS)),
                ("startTimeUnixNano", 7, Fixed64),
                ("endTimeUnixNano", 8, Fixed64),
                ("attributes", 9, Many(KeyValue)),
                ("droppedAttributesCount", 10, Varint),
                ("events", 11, Many(SpanEvent)),
                ("droppedEventsCount", 12, Varint),
                ("links", 13, Many(SpanLink)),
                ("droppedLinksCount", 14, Varint),
                ("status", 15, One(Status)),
                ("flags", 16, Fixed32),
            ],
            SpanEvent => &[
                ("timeUnixNano", 1, Fixed64),
                ("name", 2, Text),
                ("attributes", 3, Many(KeyValue)),
                ("droppedAttributesCount", 4, Varint),
            ],
            SpanLink => &[("traceId", 1, Hex), ("spanId", 2, Hex)],
            Status => &[("code", 3, Enum(STATUS_CODES))],
            LogRecord => &[
                ("timeUnixNano", 1, Fixed64),
                ("attributes", 6, Many(KeyValue)),
                ("droppedAttributesCount", 7, Varint),
                ("traceId", 9, Hex),
                ("spanId", 10, Hex),
                ("observedTimeUnixNano", 11, Fixed64),
                ("eventName", 12, Text),
            ],
            Metric => &[
                ("name", 1, Text),
                ("gauge", 5, One(Numbers)),
                ("sum", 7, One(Numbers)),
                ("histogram", 9, One(Histogram)),
                ("exponentialHistogram", 10, One(ExponentialHistogram)),
            ],
            Numbers => &[("dataPoints", 1, Many(NumberPoint)), TEMPORALITY],
            NumberPoint => &[
                POINT_START,
                POINT_TIME,
                ("asDouble", 4, Double),
                ("asInt", 6, Fixed64),
                ("attributes", 7, Many(KeyValue)),
            ],
            Histogram => &[("dataPoints", 1, Many(HistogramPoint)), TEMPORALITY],
            HistogramPoint => &[POINT_START, POINT_TIME, ("count", 4, Fixed64), ("attributes", 9, Many(KeyValue))],
            ExponentialHistogram => &[("dataPoints", 1, Many(ExponentialPoint)), TEMPORALITY],
            ExponentialPoint => &[("attributes", 1, Many(KeyValue)), POINT_START, POINT_TIME, ("count", 4, Fixed64)],
            KeyValue => &[("key", 1, Text), ("value", 2, One(AnyValue))],
            AnyValue => &[
                ("stringValue", 1, Text),
                ("boolValue", 2, Bool),
                ("intValue", 3, Varint),
                ("doubleValue", 4, Double),
                ("arrayValue", 5, One(Array)),
                ("kvlistValue", 6, One(Map)),
            ],
            Array => &[("values", 1, Many(AnyValue))],
            Map => &[("values", 1, Many(KeyValue))],
        }
    }
}
