//! What an OTLP/HTTP receiver's answer means for the sender.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use crate::wire::protobuf::{Fields, Wire};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// The request must not be sent again, even if some of it was rejected. A message alone is a warning.
    Taken {
        rejected: u64,
        message: String,
    },
    /// Worth sending again, after `seconds` if the receiver named a delay.
    Later {
        seconds: Option<u64>,
        message: String,
    },
    Refused {
        status: u16,
        message: String,
    },
}

/// Reads the answer to a protobuf request.
pub fn read(status: u16, retry_after: Option<&str>, body: &[u8]) -> Verdict {
    if (200..300).contains(&status) {
        let (rejected, message) = count_and_message(Fields(body).read_bytes(1).ok().flatten().unwrap_or_default());
        return Verdict::Taken { rejected, message: message.unwrap_or_default() };
    }
    let in_json = || {
        let json: serde_json::Value = serde_json::from_slice(body).ok()?;
        json["message"].as_str().or(json["error"]["message"].as_str()).map(String::from)
    };
    let message = in_json().or_else(|| count_and_message(body).1).unwrap_or_else(|| format!("HTTP status {status}"));
    match status {
        429 | 502..=504 => Verdict::Later { seconds: retry_after.and_then(seconds_to_wait), message },
        _ => Verdict::Refused { status, message },
    }
}

/// `Retry-After` holds a number of seconds, or a date.
fn seconds_to_wait(retry_after: &str) -> Option<u64> {
    let until = |date: Timestamp| date.duration_since(Timestamp::now()).as_secs().max(0) as u64;
    retry_after
        .trim()
        .parse()
        .ok()
        .or_else(|| DateTimeParser::new().parse_timestamp(retry_after.trim()).ok().map(until))
}

/// A partial success and a `google.rpc.Status` both have a number first and a message second.
fn count_and_message(message: &[u8]) -> (u64, Option<String>) {
    let (mut fields, mut found) = (Fields(message), (0, None));
    loop {
        match fields.read() {
            Ok(Some((1, Wire::Varint(count)))) => found.0 = count,
            Ok(Some((2, Wire::Bytes(text)))) => found.1 = Some(String::from_utf8_lossy(text).into()),
            Ok(Some(_)) => {}
            Ok(None) => return found,
            // A proxy's page, for instance.
            Err(_) => return (0, None),
        }
    }
}
