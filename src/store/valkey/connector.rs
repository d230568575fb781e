//! Opens connections, with the URL's credentials and the TLS files.

use std::fmt;
use std::path::PathBuf;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo,
    IntoConnectionInfo, ProtocolVersion, TlsCertificates,
};

use super::config::ValkeyConfig;
use super::error::ValkeyError;

/// A node, as it is named in logs and errors.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// A node that this one names. With no host, it is on this one's.
    pub fn resolve(&self, host: &str, port: u16) -> Self {
        Self { host: if host.is_empty() { self.host.clone() } else { host.into() }, port }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

pub struct Connector {
    pub config: ValkeyConfig,
    /// The nodes in `--valkey-url`.
    pub seeds: Vec<Address>,
    /// The first URL, whose credentials and database serve for every node.
    first: ConnectionInfo,
    uses_tls: bool,
}

impl Connector {
    pub fn new(config: &ValkeyConfig) -> Result<Self, String> {
        let urls = config.urls.iter().enumerate().map(|(at, url)| {
            parse_url(url.trim()).ok_or_else(|| {
                format!(
                    "--valkey-url: URL {} is not valkey://[USER:PASSWORD@]HOST[:PORT][/DATABASE], \
                     or the same with valkeys://, redis:// or rediss://; in a password, \
                     percent-encode any of , / ? # %",
                    at + 1
                )
            })
        });
        let urls = urls.collect::<Result<Vec<_>, _>>()?;
        let (first, _, uses_tls) = urls.first().cloned().ok_or("--valkey-url is missing")?;
        if urls.iter().any(|url| url.2 != uses_tls) {
            return Err("--valkey-url: use TLS in every URL or in none".into());
        }
        if !uses_tls && (config.tls_ca.is_some() || config.tls_cert.is_some()) {
            return Err("--valkey-tls-ca and --valkey-tls-cert need a valkeys:// URL".into());
        }
        let settings = first.redis_settings().clone();
        let first = first
            .set_redis_settings(
                settings.set_protocol(ProtocolVersion::RESP2).set_skip_set_lib_name(),
            )
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let seeds = urls.into_iter().map(|url| url.1).collect();
        Ok(Self { config: config.clone(), seeds, first, uses_tls })
    }

    /// A connection to a node that has just answered.
    pub async fn connect(&self, address: &Address) -> Result<MultiplexedConnection, ValkeyError> {
        let client = self.client(address).map_err(ValkeyError::Misconfigured)?;
        let timeout = Some(self.config.timeout);
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(timeout)
            .set_response_timeout(timeout);
        (client.get_multiplexed_async_connection_with_config(&config).await)
            .map_err(|error| ValkeyError::of_connection(address, &error))
    }

    fn client(&self, address: &Address) -> Result<Client, String> {
        let Address { host, port } = address.clone();
        let info = self.first.clone();
        if !self.uses_tls {
            return Client::open(info.set_addr(ConnectionAddr::Tcp(host, port)))
                .map_err(|error| error.to_string());
        }
        let root_cert = read_pem("--valkey-tls-ca", &self.config.tls_ca)?;
        let client_tls = read_pem("--valkey-tls-cert", &self.config.tls_cert)?
            .zip(read_pem("--valkey-tls-key", &self.config.tls_key)?)
            .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        let address = ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None };
        Client::build_with_tls(info.set_addr(address), TlsCertificates { client_tls, root_cert })
            .map_err(|error| format!("the --valkey-tls files: {error}"))
    }
}

/// Its settings, its node, and whether it asks for TLS.
fn parse_url(url: &str) -> Option<(ConnectionInfo, Address, bool)> {
    let parts = redis::parse_redis_url(url)?;
    // After a stray `/`, `?` or `#` in a password, its start would be logged as the host.
    if parts.fragment().is_some() || parts.query().is_some() || parts.path().contains('@') {
        return None;
    }
    let info = parts.into_connection_info().ok()?;
    let (host, port, uses_tls) = match info.addr().clone() {
        ConnectionAddr::Tcp(host, port) => (host, port, false),
        ConnectionAddr::TcpTls { host, port, .. } => (host, port, true),
        _ => return None,
    };
    Some((info, Address { host, port }, uses_tls))
}

fn read_pem(flag: &str, path: &Option<PathBuf>) -> Result<Option<Vec<u8>>, String> {
    let Some(path) = path else { return Ok(None) };
    let pem =
        crate::settings_file::read(path).map_err(|error| format!("{flag} {path:?}: {error}"))?;
    match String::from_utf8_lossy(&pem).contains("-----BEGIN ") {
        true => Ok(Some(pem)),
        false => Err(format!("{flag} {path:?}: the file is not PEM")),
    }
}
