//! An origin, and how to connect to it: without a proxy, and with TLS for `https`.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use http::uri::{Authority, Scheme};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) type Connector = HttpsConnector<HttpConnector>;

/// A scheme, host and port, and the path that was given with them.
#[derive(Debug, Clone)]
pub(crate) struct Origin {
    scheme: Scheme,
    pub authority: Authority,
    /// Empty, or with a slash at the start and none at the end.
    pub base: String,
}

impl Origin {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let malformed = || Error::Url("write one like http://127.0.0.1:8000 or https://api.example.com");
        let uri: Uri = url.trim().parse().map_err(|_| malformed())?;
        let scheme = uri.scheme().filter(|scheme| matches!(scheme.as_str(), "http" | "https"));
        let scheme = scheme.ok_or_else(malformed)?;
        let authority =
            uri.authority().filter(|authority| !authority.host().is_empty()).ok_or_else(malformed)?;
        if authority.as_str().contains('@') {
            return Err(Error::Url("it contains a user name or password"));
        }
        if authority.as_str() != authority.host() && authority.port_u16().is_none() {
            return Err(Error::Url("its port is not a number up to 65535"));
        }
        if uri.query().is_some() {
            return Err(Error::Url("it has a query"));
        }
        let base = uri.path().trim_end_matches('/').into();
        Ok(Self { scheme: scheme.clone(), authority: authority.clone(), base })
    }

    /// Whatever `target` holds, the result is on this origin.
    pub fn uri(&self, target: &str) -> Result<Uri, http::Error> {
        let origin = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        origin.path_and_query(target).build()
    }

    /// The path and what follows it, if the absolute `url` is on this origin.
    pub fn target_of<'a>(&self, url: &'a str) -> Option<&'a str> {
        let (scheme, rest) = url.split_once("://")?;
        let (authority, target) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let default_port = if self.scheme == Scheme::HTTPS { ":443" } else { ":80" };
        let normalize = |authority: &str| authority.trim_end_matches(default_port).to_ascii_lowercase();
        let same = self.scheme == *scheme && normalize(authority) == normalize(self.authority.as_str());
        same.then_some(if target.is_empty() { "/" } else { target })
    }

    pub fn connector(&self, ca_file: Option<&Path>) -> Result<Connector, Error> {
        let mut roots = RootCertStore::empty();
        if self.scheme == Scheme::HTTPS {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        if let Some(path) = ca_file {
            let error = |cause| Error::Certificates(path.to_owned(), cause);
            let found =
                CertificateDer::pem_file_iter(path).map_err(|cause| error(io::Error::other(cause)))?;
            if roots.add_parsable_certificates(found.flatten()).0 == 0 {
                return Err(error(io::Error::other("it contains none in PEM format")));
            }
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        Ok(connector.wrap_connector(tcp))
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}://{}", self.scheme, self.authority)
    }
}

/// Whether the path has a `.` or `..` segment, in any spelling that a server might resolve.
pub(crate) fn has_dot_segment(path: &str) -> bool {
    if !path.contains(['.', '%']) {
        return false;
    }
    let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    decoded.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_would_be_misread_is_refused() {
        for (url, cause) in [
            ("localhost:8000", "write one like"),
            ("ftp://site.test", "write one like"),
            ("http://me:secret@site.test", "password"),
            ("http://site.test:99999", "port"),
            ("http://site.test/?a=1", "query"),
        ] {
            assert!(Origin::parse(url).unwrap_err().to_string().contains(cause), "{url}");
        }
        assert_eq!(Origin::parse("http://[::1]:8000/v1/").unwrap().base, "/v1");
    }

    #[test]
    fn only_the_same_scheme_host_and_port_are_the_origin() {
        let origin = Origin::parse("https://site.test").unwrap();
        assert_eq!(origin.target_of("https://SITE.test:443/a?b"), Some("/a?b"));
        for url in [
            "http://site.test/",
            "https://site.test:8/",
            "https://site.test.test/",
            "https://site.test@b.test/",
        ] {
            assert_eq!(origin.target_of(url), None, "{url}");
        }
    }
}
