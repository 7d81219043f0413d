//! What `postgres_url` says.

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

pub struct Settings {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Settings {
    /// No message quotes the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (base, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        let (mut kept, mut roots) = (Vec::new(), rustls::RootCertStore::empty());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match url::form_urlencoded::parse(pair.as_bytes()).next().as_ref().map(|(name, value)| (&**name, &**value))
            {
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", path)) => {
                    let unreadable = |error: &dyn std::error::Error| format!("sslrootcert {path}: {error}");
                    for certificate in CertificateDer::pem_file_iter(path).map_err(|error| unreadable(&error))? {
                        let certificate = certificate.map_err(|error| unreadable(&error))?;
                        roots.add(certificate).map_err(|error| unreadable(&error))?;
                    }
                }
                Some(("sslmode", "verify-ca" | "verify-full")) => kept.push("sslmode=require"),
                _ => kept.push(pair),
            }
        }
        let url = if kept.is_empty() { base.to_owned() } else { format!("{base}?{}", kept.join("&")) };
        let mut config: Config = url.parse().map_err(|error| {
            format!("{}; expected postgres://USER:PASSWORD@HOST/DATABASE", super::connection::describe(&error))
        })?;
        // Falling back to plain text would let anyone on the path ask for it.
        if config.get_ssl_mode() == SslMode::Prefer {
            // `hostaddr` outranks `host`, and may stand alone.
            let is_here =
                config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(|ip| ip.is_loopback());
            config.ssl_mode(if is_here { SslMode::Disable } else { SslMode::Require });
        }
        if config.get_application_name().is_none() {
            config.application_name("runfacts");
        }
        config.target_session_attrs(TargetSessionAttrs::ReadWrite).connect_timeout(super::CONNECT_TIMEOUT / 2);
        if roots.is_empty() {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.with_root_certificates(roots).with_no_client_auth()) })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_plain_text_by_default() {
        let mode = |rest: &str| Settings::parse(&format!("postgres://user@{rest}")).unwrap().config.get_ssl_mode();
        for plain in ["localhost/db", "/db?host=/run/postgresql", "/db?hostaddr=127.0.0.1", "a.test/db?sslmode=disable"]
        {
            assert_eq!(mode(plain), SslMode::Disable, "{plain}");
        }
        for remote in ["a.test/db", "localhost,a.test/db", "/db?hostaddr=192.0.2.1", "localhost/db?hostaddr=192.0.2.1"]
        {
            assert_eq!(mode(remote), SslMode::Require, "{remote}");
        }
    }
}
