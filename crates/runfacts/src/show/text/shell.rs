//! Commands that a reader may paste, in which a sender's names stay text.

use percent_encoding::percent_decode_str;

/// As one word of a shell command.
pub fn quoted(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "._-+/:@=,".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The command for one of the API's lists, with these filters.
pub fn listing(list: &str, filters: impl IntoIterator<Item = (String, String)>) -> String {
    let flag = |(name, value): (String, String)| match name.as_str() {
        "from" | "to" => format!(" --{name} {}", quoted(&value)),
        _ => format!(" -w {}", quoted(&format!("{name}={value}"))),
    };
    format!("runfacts {list}{}", String::from_iter(filters.into_iter().map(flag)))
}

/// The command that lists what a path of the API does.
pub fn command_for(path: &str) -> String {
    let (list, query) = path.split_once('?').unwrap_or((path, ""));
    let decoded = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let filters = query.split('&').filter_map(|pair| pair.split_once('='));
    let list = list.trim_start_matches("/api/v1").trim_start_matches('/');
    listing(list, filters.map(|(name, value)| (decoded(name), decoded(value))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_safe_to_paste() {
        let shown = command_for("/runs?status!=continued&agent=Bob%27s+agent&model=(none)&from=2027-01-01T00:00:00Z");
        let words = r"-w 'status!=continued' -w 'agent=Bob'\''s agent' -w 'model=(none)' --from 2027-01-01T00:00:00Z";
        assert_eq!(shown, format!("runfacts runs {words}"));
        assert_eq!(command_for("/api/v1/actions"), "runfacts actions");
    }
}
