//! Encrypted links. A peer knows the server by the hash of its certificate, not by a name or a CA.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Link, Patience};
use crate::error::{Error, Result};

/// With TLS the client speaks first, and without it the server. So a client that is silent for
/// this long waits for a plain greeting.
const FIRST_WORD: Patience = Patience(4.0);
const HANDSHAKE: Patience = Patience(10.0);
/// rustls would read the socket 4 KiB at a time.
const READ_AHEAD: usize = 64 << 10;

/// A chain and its key, in PEM. It has no `Debug`, to keep the key out of logs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Certificate {
    chain: String,
    key: String,
}

impl Certificate {
    pub fn make(host: String) -> Result<Self> {
        let names = [host, "localhost".into(), "127.0.0.1".into()];
        let names: Vec<_> = names.into_iter().filter(|name| name.is_ascii()).collect();
        let made = rcgen::generate_simple_self_signed(names)
            .map_err(|cause| error!(Input, "cannot make a certificate: {cause}"))?;
        Ok(Self {
            chain: made.cert.pem(),
            key: made.signing_key.serialize_pem(),
        })
    }

    pub fn read(chain: &Path, key: &Path) -> Result<Self> {
        let read = |flag, path: &Path| {
            fs::read_to_string(path).map_err(|cause| {
                error!(
                    Input,
                    "cannot read {flag} {} as PEM text: {cause}",
                    path.display()
                )
            })
        };
        let certificate = Self {
            chain: read("--tls-cert", chain)?,
            key: read("--tls-key", key)?,
        };
        certificate.acceptor().map(|_| certificate)
    }

    /// Not empty.
    fn chain(&self) -> Result<Vec<CertificateDer<'static>>> {
        let chain: std::result::Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(self.chain.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        chain.ok_or_else(|| error!(Input, "--tls-cert holds no certificate in PEM"))
    }

    pub(super) fn fingerprint(&self) -> Result<String> {
        Ok(fingerprint(&self.chain()?[0]))
    }

    pub fn acceptor(&self) -> Result<TlsAcceptor> {
        let chain = self.chain()?;
        // The parser's error could quote the key.
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(|_| {
            error!(
                Input,
                "--tls-key holds no private key in PEM, or one with a passphrase"
            )
        })?;
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring has them")
            .with_no_client_auth()
            .with_single_cert(chain, key);
        let mut config = config.map_err(|cause| match cause {
            rustls::Error::InconsistentKeys(_) => {
                error!(
                    Input,
                    "--tls-key is not the key of the first certificate in --tls-cert"
                )
            }
            _ => error!(Input, "cannot use --tls-cert with --tls-key: {cause}"),
        })?;
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in seconds"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

fn fingerprint(certificate: &CertificateDer) -> String {
    hex::encode(Sha256::digest(certificate))
}

/// Waits for the peer's first byte, and says whether it opens a TLS handshake.
pub async fn speaks_tls(stream: &TcpStream) -> bool {
    let mut first = [0];
    stream.peek(&mut first).await.is_ok() && first == [22]
}

impl Link {
    /// The server's side of the handshake. A plain client is told in plain why it fails.
    pub async fn accept_tls(stream: TcpStream, acceptor: &TlsAcceptor) -> Option<Self> {
        if FIRST_WORD.within(speaks_tls(&stream)).await != Some(true) {
            let error = error!(
                Access,
                "this server uses TLS, and the link does not; use the connection file that it \
                 wrote, with its 'certificate'"
            );
            Self::plain(stream).refuse(error).await;
            return None;
        }
        let socket = stream.as_raw_fd();
        let stream = acceptor.accept(BufReader::with_capacity(READ_AHEAD, stream));
        let stream = HANDSHAKE.within(stream).await?.ok()?;
        Some(Self::of(tokio::io::split(stream), socket))
    }

    /// The client's side. `peer` is for messages.
    pub(super) async fn connect_tls(stream: TcpStream, pin: &str, peer: &str) -> Result<Self> {
        let verifier = Pinned {
            pin: pin.into(),
            algorithms: provider().signature_verification_algorithms,
        };
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring has them")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        let name = ServerName::try_from("alchemist").expect("it is a valid name");
        let socket = stream.as_raw_fd();
        let stream = TlsConnector::from(Arc::new(config))
            .connect(name, BufReader::with_capacity(READ_AHEAD, stream))
            .await
            .map_err(|cause| refusal(&cause, peer))?;
        Ok(Self::of(tokio::io::split(stream), socket))
    }
}

fn refusal(cause: &io::Error, peer: &str) -> Error {
    let why = match cause.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "shows another certificate than the connection file's"
        }
        Some(rustls::Error::InvalidMessage(_)) => {
            "does not use TLS, but the connection file has a certificate"
        }
        _ => return error!(Lost, "the TLS handshake with {peer} failed: {cause}"),
    };
    error!(
        Access,
        "the server at {peer} {why}; use the file that it wrote when it started"
    )
}

#[derive(Debug)]
struct Pinned {
    pin: String,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let pinned = fingerprint(shown).eq_ignore_ascii_case(&self.pin);
        let verified = pinned.then(ServerCertVerified::assertion);
        verified.ok_or(CertificateError::ApplicationVerificationFailure.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, shown, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, shown, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
