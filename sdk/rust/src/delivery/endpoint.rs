//! Where and how to send one signal, as the OTLP exporter specification's variables say.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

use crate::SetupError;

const DEFAULT_BASE: &str = "http://127.0.0.1:4318";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Endpoint {
    pub url: Uri,
    pub headers: HeaderMap,
    pub is_json: bool,
    pub timeout: Duration,
    pub tls: TlsConfig,
}

impl Endpoint {
    /// `signal` is `logs` or `traces`. An address given in code takes no `OTEL_*` setting, so that headers that are
    /// meant for another backend never reach it.
    pub fn of(signal: &str, base: Option<&str>, api_key: Option<&str>) -> Result<Self, SetupError> {
        Self::read(signal, base, api_key, |name| {
            std::env::var(name).ok().filter(|_| base.is_none() || !name.starts_with("OTEL_"))
        })
    }

    fn read(
        signal: &str,
        base: Option<&str>,
        api_key: Option<&str>,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let variable = |name: &str| environment(name).map(|value| value.trim().to_owned()).filter(|v| !v.is_empty());
        let own = |setting: &str| variable(&format!("OTEL_EXPORTER_OTLP_{}_{setting}", signal.to_uppercase()));
        let shared = |setting: &str| variable(&format!("OTEL_EXPORTER_OTLP_{setting}"));
        let either = |setting: &str| own(setting).or_else(|| shared(setting));

        let under = |base: &str| format!("{}/v1/{signal}", base.trim().trim_end_matches('/'));
        let url = base.map(under).or_else(|| own("ENDPOINT")).or_else(|| shared("ENDPOINT").as_deref().map(under));
        let mut headers = parse_headers(&either("HEADERS").unwrap_or_default()).ok_or(SetupError::Headers)?;
        if let Some(key) = api_key.map(str::to_owned).or_else(|| variable("RUNFACTS_API_KEY")) {
            headers.insert(AUTHORIZATION, format!("Bearer {}", key.trim()).parse().map_err(|_| SetupError::ApiKey)?);
        }
        let is_json = match either("PROTOCOL").map(|protocol| protocol.to_lowercase()).as_deref() {
            None | Some("http/protobuf") => false,
            Some("http/json") => true,
            Some(other) => return Err(SetupError::Protocol(other.into())),
        };
        let timeout = either("TIMEOUT").map(|text| text.parse().map_err(|_| SetupError::Timeout)).transpose()?;
        Ok(Self {
            url: parse_url(url.unwrap_or_else(|| under(DEFAULT_BASE))).ok_or(SetupError::Endpoint)?,
            headers,
            is_json,
            timeout: timeout.filter(|millis| *millis > 0).map_or(DEFAULT_TIMEOUT, Duration::from_millis),
            tls: tls(either)?,
        })
    }

    /// For messages: without any user name, password or query.
    pub fn address(&self) -> &str {
        self.url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default()
    }
}

fn tls(setting: impl Fn(&str) -> Option<String>) -> Result<TlsConfig, SetupError> {
    let certificates =
        |name| setting(name).map(|path| read_certificates(&path).ok_or(SetupError::Pem(name))).transpose();
    let roots = certificates("CERTIFICATE")?.map_or(RootCerts::WebPki, RootCerts::from);
    let with_key = |chain: Vec<Certificate<'static>>| {
        let key = setting("CLIENT_KEY").and_then(|path| PrivateKey::from_pem(&read_pem(&path)?).ok());
        Ok::<_, SetupError>(ClientCert::new_with_certs(&chain, key.ok_or(SetupError::Pem("CLIENT_KEY"))?))
    };
    let own = certificates("CLIENT_CERTIFICATE")?.map(with_key).transpose()?;
    Ok(TlsConfig::builder().root_certs(roots).client_cert(own).build())
}

fn read_pem(path: &str) -> Option<Vec<u8>> {
    Some(std::fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}').into())
}

fn read_certificates(path: &str) -> Option<Vec<Certificate<'static>>> {
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    Some(Vec::from_iter(parse_pem(&read_pem(path)?).filter_map(certificate))).filter(|all| !all.is_empty())
}

fn parse_url(text: String) -> Option<Uri> {
    let url: Uri = if text.contains("://") { text } else { format!("http://{text}") }.parse().ok()?;
    (matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some()).then_some(url)
}

fn parse_headers(list: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value: Vec<u8> = percent_decode_str(value.trim()).collect();
        Some((name.trim().parse::<HeaderName>().ok()?, HeaderValue::from_bytes(&value).ok()?))
    };
    list.split(',').filter(|pair| !pair.trim().is_empty()).map(header).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logs(variables: &[(&str, &str)]) -> Result<Endpoint, SetupError> {
        let find = |name: &str| variables.iter().find(|(known, _)| name.ends_with(known));
        Endpoint::read("logs", None, None, |name| find(name).map(|(_, value)| value.to_string()))
    }

    #[test]
    fn the_address_follows_the_standard_variables() {
        let url = |variables| logs(variables).unwrap().url.to_string();
        assert_eq!(url(&[]), "http://127.0.0.1:4318/v1/logs");
        assert_eq!(url(&[("OTLP_ENDPOINT", " ")]), "http://127.0.0.1:4318/v1/logs");
        assert_eq!(url(&[("OTLP_ENDPOINT", "https://a.test/otlp/ ")]), "https://a.test/otlp/v1/logs");
        assert_eq!(url(&[("OTLP_ENDPOINT", "a.test:4318")]), "http://a.test:4318/v1/logs");
        assert_eq!(url(&[("OTLP_ENDPOINT", "a.test"), ("LOGS_ENDPOINT", "http://b.test/in")]), "http://b.test/in");
    }

    #[test]
    fn headers_are_decoded_and_the_key_is_a_bearer() {
        let endpoint = logs(&[("OTLP_HEADERS", "x-team = a%20b,x-pad=YQ==,"), ("API_KEY", "rfk_1\n")]).unwrap();
        let values = ["x-team", "x-pad", "authorization"].map(|name| endpoint.headers[name].to_str().unwrap());
        assert_eq!(values, ["a b", "YQ==", "Bearer rfk_1"]);
    }

    #[test]
    fn a_private_authority_is_trusted_and_a_client_shows_its_certificate() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let block = |kind| format!("-----BEGIN {kind}-----\r\nAAEC\r\n-----END {kind}-----\r\n");
        std::fs::write(&file, format!("\u{feff}{}{}", block("CERTIFICATE"), block("PRIVATE KEY"))).unwrap();
        let names = ["OTLP_CERTIFICATE", "LOGS_CLIENT_CERTIFICATE", "OTLP_CLIENT_KEY"];
        let variables = names.map(|name| (name, file.path().to_str().unwrap()));
        let tls = logs(&variables).unwrap().tls;
        assert!(matches!(tls.root_certs(), RootCerts::Specific(roots) if roots[0].der() == [0, 1, 2]));
        assert_eq!(tls.client_cert().unwrap().certs().len(), 1);
        assert!(matches!(logs(&variables[..2]), Err(SetupError::Pem("CLIENT_KEY"))));
    }

    #[test]
    fn a_wrong_setting_is_named() {
        let problem = |name, value| logs(&[(name, value)]).err().unwrap().to_string();
        assert!(problem("OTLP_PROTOCOL", "grpc").contains("http/protobuf"));
        assert!(problem("OTLP_HEADERS", "Authorization: Bearer 1").contains("name=value"));
        assert!(problem("OTLP_ENDPOINT", "ftp://a.test").contains("http://"));
        assert!(problem("OTLP_TIMEOUT", "10s").contains("milliseconds"));
    }
}
