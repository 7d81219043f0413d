//! Every limit on input, each with its reason. `docs/reference/limits.md` lists them for users.

const MIB: usize = 1 << 20;

/// The size of one request, before and after decompression. The OTLP specification advises this figure.
pub const REQUEST_BYTES: usize = 64 * MIB;

/// The size of a JSON body that is not telemetry, such as a label or a query. It is parsed whole.
pub const CALL_BYTES: usize = 2 * MIB;

/// The size of all requests being read, decoded or synced at once. Past it, senders are asked to retry.
pub const BYTES_IN_FLIGHT: usize = 256 * MIB;

/// As much again, of which only a tenant with at most [`REQUEST_BYTES`] in flight can have any.
pub const RESERVE_IN_FLIGHT: usize = 256 * MIB;

/// Spans, events, links and documents in one request. An empty span is tiny on the wire and larger in memory.
pub const RECORDS_PER_REQUEST: usize = 250_000;

/// Attributes on one span or event. SDKs stop at 128; instrumentations that flatten messages raise that to thousands.
pub const ATTRIBUTES: usize = 65_536;

/// Levels of arrays and maps inside one attribute value. SDKs stop at 64.
pub const NESTING: usize = 100;

/// The size of a value that is parsed into a tree, which takes many times as much. A larger one is digested as it is.
pub const TREE_BYTES: usize = 2 * MIB;

/// Spans in one run. A run is folded whole, in memory.
pub const SPANS_PER_RUN: usize = 250_000;

/// Runs that share one task, action or paused conversation and are folded together.
pub const LINKED_RUNS: usize = 10_000;

/// Steps that one action is judged on: the first half and the last half of this many. Each is compared with the others.
pub const STEPS_PER_ACTION: usize = 1_000;

/// Documents kept for one retrieval, best rank first.
pub const DOCUMENTS_PER_RETRIEVAL: usize = 1_000;

/// Items in one field that holds a list of labels.
pub const LABELS_PER_FIELD: usize = 128;

/// Bytes in a label. The longest real model and instrumentation names are near 100.
pub const LABEL_BYTES: usize = 128;

/// Bytes in an opaque id.
pub const ID_BYTES: usize = 256;

/// Bytes of a value that the content lane scrubs. A larger one is dropped, since a cut could split a secret.
pub const CONTENT_SCRUBBED_BYTES: usize = MIB;

/// Bytes of a scrubbed value that are kept.
pub const CONTENT_KEPT_BYTES: usize = 64 << 10;

/// Values captured from one request. Its sender waits while they are scrubbed.
pub const CONTENT_VALUES_PER_REQUEST: usize = 10_000;

/// Bytes that one grant may capture in its life. Each removal writes the store of content anew.
pub const CONTENT_BYTES_PER_GRANT: u64 = 256 << 20;

/// Grants that are live at once in a tenant. Each value is tried against them all.
pub const LIVE_GRANTS: usize = 20;

/// Days that a grant may last.
pub const GRANT_DAYS: i64 = 30;

/// Groups in one answer. The smallest of the rest are summed under [`OVERFLOW`].
pub const GROUPS: usize = 1_000;

/// Sets of labels that one metric has series for. The rest are summed under [`OVERFLOW`].
pub const LABEL_SETS: usize = 200;

/// Stands for every value past a cap on distinct values. No label can look like it.
pub const OVERFLOW: &str = "(other)";

/// Steps of each run that are compared with another's. The work grows with the square of the differences.
pub const STEPS_COMPARED: usize = 2_000;

/// Spans that are read to put the tools of the newest runs in order. Past it, the sample has fewer runs.
pub const SPANS_WALKED: usize = 250_000;

/// First runs and announcements of versions that a tenant keeps. A sender may put a unique id in a version.
pub const RELEASES: usize = 10_000;

/// Holds in force in one tenant. Each is a test on every summary that retention looks at.
pub const HOLDS: usize = 1_000;

/// Items in one page of a list.
pub const PAGE: usize = 1_000;

/// Seconds that a request's body may take to arrive.
pub const BODY_SECONDS: u64 = 60;

/// Active keys in one tenant. Every node holds every key in memory.
pub const KEYS_PER_TENANT: usize = 1_000;

/// Unknown keys that a node looks for in its store: this many at once, and then this many a second.
pub const UNKNOWN_KEYS_AT_ONCE: u64 = 50;
pub const UNKNOWN_KEYS_PER_SECOND: u64 = 5;
/// The size of a SQL query's text.
pub const SQL_BYTES: usize = MIB / 4;

/// The time, the memory and the rows of one SQL query, unless the config gives others.
pub const SQL_SECONDS: u64 = 30;
pub const SQL_MEMORY_MIB: u32 = 1024;
pub const SQL_ROWS: usize = 100_000;

/// The size of a SQL query's answer. It is held whole, so that a late error still gets its own status.
pub const SQL_ANSWER_BYTES: usize = 256 * MIB;

/// SQL queries at once, and likewise exports. Each query may take all of its memory.
pub const HEAVY_READS: usize = 4;
pub const HEAVY_READS_OF_TENANT: usize = 2;

/// Calls of one tenant that a node works on at once. The rest wait, and other tenants' calls pass them.
pub const CALLS_AT_ONCE: usize = 16;

/// Seconds' worth of its rate that a tenant may use at once. Exporters send a batch every five.
pub const BURST_SECONDS: u64 = 10;

/// Connections on both ports together. More wait to be accepted.
pub const CONNECTIONS: usize = 10_000;

/// Seconds from a connection's opening, through its TLS handshake, to the end of its first request's head.
pub const FIRST_REQUEST_SECONDS: u64 = 10;

/// Seconds from a reply to the end of the next request's head. Load balancers reuse a connection for up to 60.
pub const IDLE_SECONDS: u64 = 120;

/// Bytes in the form to sign in, which anyone can send.
pub const SIGN_IN_BYTES: usize = 16 << 10;
