//! Clients, bad networks, certificates and a captured log.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use dedup_oracle::client::{Claim, Client, ClientBuilder, Items, Verdict, WriteError};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;
use tracing::{Dispatch, subscriber::DefaultGuard, subscriber::NoSubscriber};

use crate::harness::{PATIENCE, TestServer};

pub const USER: &str = "alice";
pub const HOUR: Duration = Duration::from_secs(60 * 60);

/// With a timeout that a busy machine cannot reach.
pub fn builder(address: SocketAddr) -> ClientBuilder {
    Client::builder().address(address.to_string()).token("").timeout(PATIENCE)
}

pub fn start(flags: &[&str]) -> (TestServer, Client) {
    let server = TestServer::start(flags);
    let client = builder(server.address()).build().unwrap();
    (server, client)
}

pub fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("text {number}")).collect()
}

pub async fn verdicts(client: &Client, texts: &[impl AsRef<str>]) -> Vec<Verdict> {
    let found = client.check(USER, &Items::texts(texts)).await.unwrap();
    found.decisions.iter().map(|decision| decision.verdict).collect()
}

pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// What guarded writes write to. A row's receipt is its number, from 1.
#[derive(Default)]
pub struct Store(Mutex<Vec<String>>);

impl Store {
    pub async fn write<T: AsRef<str>>(&self, claims: Vec<Claim<'_, T>>) -> Result<(), WriteError> {
        let mut rows = self.0.lock().unwrap();
        for claim in claims {
            rows.push(claim.item().as_ref().to_owned());
            claim.commit(rows.len().to_string());
        }
        Ok(())
    }

    pub fn rows(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// A port that refuses connections, and that no other test can take while the socket lives.
pub fn refusing_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// A port that accepts connections and never answers.
pub fn silent_port() -> (std::net::TcpListener, SocketAddr) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A proxy whose first connection carries requests and loses replies, until the token cuts it.
pub async fn reply_losing_proxy(server: SocketAddr) -> (SocketAddr, CancellationToken) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, cut) = (listener.local_addr().unwrap(), CancellationToken::new());
    let was_cut = cut.clone();
    tokio::spawn(async move {
        let accept = async || {
            (listener.accept().await.unwrap().0, TcpStream::connect(server).await.unwrap())
        };
        let (mut near, mut far) = accept().await;
        was_cut.run_until_cancelled(tokio::io::copy(&mut near, &mut far)).await;
        drop((near, far));
        let (mut near, mut far) = accept().await;
        let _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
    });
    (address, cut)
}

/// `ca.crt`, and `server` and `client` with `.crt` and `.key`, for 127.0.0.1.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        let files = Self(TempDir::new().unwrap());
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        std::fs::write(files.path("ca.crt"), authority.pem()).unwrap();
        for name in ["server", "client"] {
            let key = KeyPair::generate().unwrap();
            let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
            let certificate = params.signed_by(&key, &authority).unwrap();
            std::fs::write(files.path(&format!("{name}.crt")), certificate.pem()).unwrap();
            std::fs::write(files.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
        }
        files
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn serve(&self, flags: &[&str]) -> TestServer {
        let (cert, key) = (self.path("server.crt"), self.path("server.key"));
        TestServer::start(&[&["--tls-cert", &cert, "--tls-key", &key], flags].concat())
    }
}

/// The warnings of this thread, while it lives.
pub struct Log {
    bytes: Buffer,
    _default: DefaultGuard,
    /// With a single dispatcher, tracing lets another thread's lack of one disable a line for all.
    _second: Dispatch,
}

#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

impl io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    pub fn capture() -> Self {
        let (bytes, _second) = (Buffer::default(), Dispatch::new(NoSubscriber::new()));
        let writer = bytes.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::WARN)
            .with_writer(move || writer.clone());
        Self { bytes, _default: tracing::subscriber::set_default(subscriber.finish()), _second }
    }

    pub fn count(&self, phrase: &str) -> usize {
        String::from_utf8_lossy(&self.bytes.0.lock().unwrap()).matches(phrase).count()
    }
}
