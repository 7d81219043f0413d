//! Head sampling, as a span's `tracestate` reports it.

/// The share of traces that `ot=th:…` keeps, if it is less than all.
pub fn sample_rate(trace_state: &[u8]) -> Option<f64> {
    let is_threshold = |text: &&str| text.len() <= 14 && text.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
    let members = str::from_utf8(trace_state).ok()?.split(',');
    let values = members.map(str::trim).find_map(|member| member.strip_prefix("ot="))?;
    let digits = values.split(';').find_map(|value| value.strip_prefix("th:")).filter(is_threshold)?;
    // The threshold is the leading digits of a 14-digit number.
    let threshold = u64::from_str_radix(digits, 16).ok()? << (4 * (14 - digits.len()));
    (threshold > 0).then(|| 1.0 - threshold as f64 / (1u64 << 56) as f64)
}

#[cfg(test)]
mod tests {
    use super::sample_rate;

    #[test]
    fn the_threshold_is_padded_on_the_right() {
        assert_eq!(sample_rate(b"ot=th:8"), Some(0.5));
        assert_eq!(sample_rate(b"a=b, ot=rv:0123456789abcd;th:c"), Some(0.25));
        for all_or_unknown in ["ot=th:0", "ot=th:", "ot=th:+8", "ot=th:123456789abcdef", "other=th:8", ""] {
            assert_eq!(sample_rate(all_or_unknown.as_bytes()), None);
        }
    }
}
