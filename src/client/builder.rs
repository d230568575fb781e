//! The client's settings, and where their defaults come from.

use std::{
    env, fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use http::Uri;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tonic::{
    metadata::AsciiMetadataValue,
    transport::{Certificate, ClientTlsConfig, Endpoint, Identity},
};

use super::{Client, Error, ErrorKind, connection::Connection, request::validate_window};
use crate::settings_file;

const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
/// A connection that is silent for this long is given up, so that a later call dials afresh.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

impl Client {
    /// A client of the server at this [address](ClientBuilder::address), with default settings.
    pub fn new(address: impl Into<String>) -> Result<Self, Error> {
        Self::builder().address(address).build()
    }

    /// A client of the server at `DEDUP_ORACLE_SERVER`, or else at `127.0.0.1:50051`.
    pub fn from_env() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Starts from the default settings.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }
}

/// Settings for a [`Client`]. An empty environment variable counts as unset.
#[derive(Clone, Default)]
#[must_use]
pub struct ClientBuilder {
    address: Option<String>,
    token: Option<String>,
    ca_cert: Option<PathBuf>,
    client_cert: Option<PathBuf>,
    client_key: Option<PathBuf>,
    namespace: String,
    window: Option<Duration>,
    timeout: Option<Duration>,
    strict: bool,
}

impl ClientBuilder {
    /// `host:port` or `http://host:port` for plaintext, `https://host:port` for TLS.
    /// Default: `DEDUP_ORACLE_SERVER`, then `127.0.0.1:50051`.
    pub fn address(self, address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    /// The bearer token; an empty one sends none. Default: `DEDUP_ORACLE_TOKEN`.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// A PEM file of the authorities to trust in place of the system's. Implies TLS.
    /// Default: `DEDUP_ORACLE_CA_CERT`.
    pub fn ca_cert(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_cert: Some(path.into()), ..self }
    }

    /// A PEM file of this client's certificate. Implies TLS. Default: `DEDUP_ORACLE_CLIENT_CERT`.
    pub fn client_cert(self, path: impl Into<PathBuf>) -> Self {
        Self { client_cert: Some(path.into()), ..self }
    }

    /// A PEM file of that certificate's private key. Default: `DEDUP_ORACLE_CLIENT_KEY`.
    pub fn client_key(self, path: impl Into<PathBuf>) -> Self {
        Self { client_key: Some(path.into()), ..self }
    }

    /// Keeps destinations and purposes apart. Default: empty.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Shortens the server's window. It must be at least 1 s.
    pub fn window(self, window: Duration) -> Self {
        Self { window: Some(window), ..self }
    }

    /// The time allowed for one request, its retries included, from when it is first sent.
    /// Default: 1 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Makes `filter` and `guard` return the oracle's failures instead of keeping the items.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Checks the settings and reads the TLS files. It does not connect, and needs no runtime.
    pub fn build(self) -> Result<Client, Error> {
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        if timeout.is_zero() || timeout > MAX_TIMEOUT {
            let message =
                format!("the timeout is {timeout:?}; it must be above 0 and at most 24 h");
            return Err(config_error(message));
        }
        self.window.map_or(Ok(()), validate_window).map_err(Error::into_config)?;
        let address = text_or_variable(self.address, "DEDUP_ORACLE_SERVER")?
            .unwrap_or_else(|| DEFAULT_ADDRESS.to_owned());
        let token = text_or_variable(self.token, "DEDUP_ORACLE_TOKEN")?;
        let tls = TlsFiles {
            ca_cert: path_or_variable(self.ca_cert, "DEDUP_ORACLE_CA_CERT"),
            client_cert: path_or_variable(self.client_cert, "DEDUP_ORACLE_CLIENT_CERT"),
            client_key: path_or_variable(self.client_key, "DEDUP_ORACLE_CLIENT_KEY"),
        };
        let endpoint = endpoint(&address, &tls)?;
        let authorization = authorization(token.as_deref().unwrap_or_default())?;
        Ok(Client {
            connection: Arc::new(Connection::new(address, endpoint, authorization, timeout)),
            queues: Arc::default(),
            reporter: Arc::default(),
            namespace: self.namespace,
            window: self.window,
            strict: self.strict,
        })
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Leaves out the token, and the address, which is not yet known to hold no password.
        formatter
            .debug_struct("ClientBuilder")
            .field("namespace", &self.namespace)
            .field("strict", &self.strict)
            .finish_non_exhaustive()
    }
}

struct TlsFiles {
    ca_cert: Option<PathBuf>,
    client_cert: Option<PathBuf>,
    client_key: Option<PathBuf>,
}

impl TlsFiles {
    fn any_given(&self) -> bool {
        self.ca_cert.is_some() || self.client_cert.is_some() || self.client_key.is_some()
    }

    fn load(&self) -> Result<ClientTlsConfig, Error> {
        let config = ClientTlsConfig::new().timeout(CONNECTION_TIMEOUT);
        let read_certificates = |path| read_pem::<CertificateDer>(path, "certificate");
        let config = match &self.ca_cert {
            Some(path) => config.ca_certificate(Certificate::from_pem(read_certificates(path)?)),
            None => config.with_native_roots(),
        };
        match (&self.client_cert, &self.client_key) {
            (None, None) => Ok(config),
            (Some(cert), Some(key)) => {
                let key = read_pem::<PrivateKeyDer>(key, "private key that is not encrypted")?;
                Ok(config.identity(Identity::from_pem(read_certificates(cert)?, key)))
            }
            _ => Err(config_error("a client certificate and its key must be given together")),
        }
    }
}

fn endpoint(address: &str, tls: &TlsFiles) -> Result<Endpoint, Error> {
    let uri = parse_address(address, tls.any_given())?;
    let uses_tls = uri.scheme_str() == Some("https");
    let endpoint = Endpoint::from(uri)
        .connect_timeout(CONNECTION_TIMEOUT)
        .http2_keep_alive_interval(CONNECTION_TIMEOUT)
        .keep_alive_timeout(CONNECTION_TIMEOUT);
    match (uses_tls, tls.any_given()) {
        (false, false) => Ok(endpoint),
        (false, true) => Err(config_error(format!(
            "TLS files were given, but {address} is plaintext; use https:// or no scheme"
        ))),
        (true, _) => endpoint.tls_config(tls.load()?).map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            config_error(format!("cannot set up TLS: {cause}"))
        }),
    }
}

fn parse_address(address: &str, tls_by_default: bool) -> Result<Uri, Error> {
    if address.contains('@') {
        return Err(config_error("the server's address must not contain a user or password"));
    }
    let has_scheme = address.contains("://");
    let url = match (has_scheme, tls_by_default) {
        (true, _) => address.to_owned(),
        (false, true) => format!("https://{address}"),
        (false, false) => format!("http://{address}"),
    };
    let is_usable = |uri: &Uri| {
        let host = uri.host().unwrap_or_default();
        // `Uri` takes a port that is not a number for no port at all.
        let omits_port = uri.authority().is_some_and(|authority| authority.as_str() == host);
        matches!(uri.scheme_str(), Some("http" | "https"))
            && !host.is_empty()
            && (uri.port().is_some() || (has_scheme && omits_port))
            && uri.path_and_query().is_none_or(|path| path == "/")
    };
    url.parse().ok().filter(is_usable).ok_or_else(|| {
        config_error(format!(
            "the server's address is {address:?}; it must be host:port, http://host:port or \
             https://host:port"
        ))
    })
}

fn authorization(token: &str) -> Result<Option<AsciiMetadataValue>, Error> {
    // A token that was read from a file often ends in a newline.
    let token = token.trim();
    if token.is_empty() {
        return Ok(None);
    }
    let mut value = AsciiMetadataValue::try_from(format!("Bearer {token}"))
        .ok()
        .filter(|_| token.is_ascii())
        .ok_or_else(|| config_error("the token must contain only printable ASCII characters"))?;
    value.set_sensitive(true);
    Ok(Some(value))
}

fn text_or_variable(given: Option<String>, name: &str) -> Result<Option<String>, Error> {
    if given.is_some() {
        return Ok(given);
    }
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value
        .map(|value| value.into_string().map_err(|_| config_error(format!("{name} is not UTF-8"))))
        .transpose()
}

fn path_or_variable(given: Option<PathBuf>, name: &str) -> Option<PathBuf> {
    given.or_else(|| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from))
}

/// Left to itself, tonic takes a file with no certificate for an empty list of them, and does not
/// name a bad key's file.
fn read_pem<T: PemObject>(path: &Path, what: &str) -> Result<Vec<u8>, Error> {
    let name = path.to_string_lossy();
    // The messages below would print a private key that was given in place of its path.
    if name.contains("-----BEGIN") {
        return Err(config_error("a TLS setting must be the path of a PEM file, not its contents"));
    }
    let pem = settings_file::read(path)
        .map_err(|error| config_error(format!("cannot read {name}: {error}")))?;
    T::from_pem_slice(&pem).map_err(|_| config_error(format!("{name} holds no PEM {what}")))?;
    Ok(pem)
}

fn config_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}
