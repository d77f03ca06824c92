//! The connection file, by which clients find a server.

use std::fs;
use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Identity, Sender};
use crate::error::Result;

const VERSION: u64 = 1;

/// Where rank 0 listens.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub host: String,
    pub port: u16,
    pub http: Option<SocketAddr>,
}

/// It has no `Debug`, to keep the token out of logs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    version: u64,
    pub host: String,
    pub port: u16,
    pub token: String,
    /// The SHA-256 of the certificate, if links use TLS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<String>,
    /// Whether the server comes back after a crash.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub supervised: bool,
    /// The URL of the status page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<String>,
}

impl Connection {
    pub fn new(place: &Place, identity: &Identity, supervised: bool) -> Result<Self> {
        let certificate = identity.pin()?;
        let scheme = if certificate.is_some() {
            "https"
        } else {
            "http"
        };
        Ok(Self {
            version: VERSION,
            host: place.host.clone(),
            port: place.port,
            token: identity.token.clone(),
            certificate,
            supervised,
            http: place.http.map(|address| format!("{scheme}://{address}/")),
        })
    }

    /// `source` names where the text came from. No error quotes the text.
    pub fn parse(text: &str, source: &str) -> Result<Self> {
        let invalid = |_| {
            error!(
                Input,
                "{source} is not a connection file: JSON with version, host, port and token"
            )
        };
        let json: serde_json::Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(invalid)?;
        let version = json["version"].as_u64().unwrap_or(VERSION);
        if version != VERSION {
            return Err(Sender::Server.mismatch(&format!("{source} has"), version, VERSION));
        }
        serde_json::from_value(json).map_err(invalid)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let text = fs::read_to_string(path).map_err(|cause| {
            error!(
                Lost,
                "cannot read the connection file {name}: {cause}; is the server running?"
            )
        })?;
        Self::parse(&text, &name)
    }

    /// The file appears whole, and only its owner can read it.
    pub fn write(&self, path: &Path) -> Result<()> {
        let write = || -> std::io::Result<()> {
            let path = std::path::absolute(path)?;
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            writeln!(file, "{}", serde_json::to_string(self)?)?;
            Ok(file.persist(path).map(drop)?)
        };
        write().map_err(|cause| {
            error!(
                Input,
                "cannot write the connection file {}: {}",
                path.display(),
                cause.kind()
            )
        })
    }

    /// Removes the file, unless another server has replaced it.
    pub fn remove(&self, path: &Path) {
        if Self::read(path).is_ok_and(|current| current == *self) {
            _ = fs::remove_file(path);
        }
    }
}
