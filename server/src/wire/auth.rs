//! The proof of the token, with which every link begins.

use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tokio::net::TcpStream;

use super::{Certificate, Connection, Done, Limits, Link, Patience};
use crate::error::Result;

const PROOF: Patience = Patience(10.0);

/// What all ranks of one start of the server share. It has no `Debug`, to keep it out of logs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub token: String,
    pub incarnation: String,
    pub certificate: Option<Certificate>,
}

impl Identity {
    pub fn random(certificate: Option<Certificate>) -> Self {
        Self {
            token: random_hex::<32>(),
            incarnation: random_hex::<8>(),
            certificate,
        }
    }

    /// It takes the same time however much of `token` is right.
    pub fn has_token(&self, token: &str) -> bool {
        let given = signed("", token).finalize().into_bytes();
        signed("", &self.token).verify(&given).is_ok()
    }

    /// What the connection file says of the certificate.
    pub fn pin(&self) -> Result<Option<String>> {
        self.certificate
            .as_ref()
            .map(Certificate::fingerprint)
            .transpose()
    }

    /// For the next start of the same server.
    pub fn reborn(&self) -> Self {
        Self {
            incarnation: random_hex::<8>(),
            ..self.clone()
        }
    }
}

fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    challenge: String,
    incarnation: String,
    version: String,
    patience: Patience,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Opening {
    Hello {
        proof: String,
    },
    #[serde(other)]
    Other,
}

fn signed(token: &str, challenge: &str) -> Hmac<Sha256> {
    let mac = Hmac::new_from_slice(token.as_bytes()).expect("HMAC takes keys of any length");
    Hmac::<Sha256>::chain_update(mac, challenge)
}

/// The server's side: succeeds once the peer has proved that it holds the token. The caller then
/// answers, or refuses for a reason of its own.
pub async fn admit(link: &mut Link, identity: &Identity, patience: Patience) -> Result<()> {
    let challenge = random_hex::<16>();
    let expected = signed(&identity.token, &challenge);
    let (incarnation, version) = (identity.incarnation.clone(), crate::VERSION.into());
    link.reply(Ok(Greeting {
        challenge,
        incarnation,
        version,
        patience,
    }))
    .await?;
    let opening = PROOF.within(link.reader.next(Limits::STRANGER)).await;
    let late = || error!(Access, "no proof of the token came within {PROOF}");
    let Some(Opening::Hello { proof }) = opening.ok_or_else(late)?? else {
        return Err(error!(
            Access,
            "a link must begin with 'hello' and a proof of the token"
        ));
    };
    ensure!(
        hex::decode(proof).is_ok_and(|proof| expected.verify_slice(&proof).is_ok()),
        Access,
        "the token is wrong; use the connection file that this server wrote when it started"
    );
    Ok(())
}

impl Connection {
    /// A link to the coordinator.
    pub async fn link(&self) -> Result<Link> {
        self.link_to(&self.host, self.port).await
    }

    /// The client's side, with any rank of this server.
    pub async fn link_to(&self, host: &str, port: u16) -> Result<Link> {
        let peer = format!("{host}:{port}");
        let open = async {
            let stream = TcpStream::connect((host, port)).await;
            let stream = stream.map_err(|cause| error!(Lost, "no server at {peer}: {cause}"))?;
            _ = stream.set_nodelay(true);
            let mut link = match &self.certificate {
                Some(pin) => Link::connect_tls(stream, pin, &peer).await?,
                None => Link::plain(stream),
            };
            let Greeting {
                challenge,
                patience,
                ..
            } = link.answer().await?;
            let proof = hex::encode(signed(&self.token, &challenge).finalize().into_bytes());
            let Done {} = link.ask(&Opening::Hello { proof }).await?;
            link.reader.expect_heartbeats(patience);
            link.probe_when_idle(patience);
            Ok(link)
        };
        let silent = || error!(Lost, "no answer from {peer} in {PROOF}");
        PROOF.within(open).await.ok_or_else(silent)?
    }
}
