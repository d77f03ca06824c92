//! Tells whether a connection file belongs to a running server.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::{Kind, Result};
use crate::wire::Connection;

/// Where the supervisor of the server with this token and pinned certificate listens, on its own
/// host. The name is in no file system, so it ends with the process.
pub fn supervisor_socket(token: &str, certificate: Option<&str>) -> SocketAddr {
    let secret = format!("supervisor {token} {}", certificate.unwrap_or_default());
    let name = format!("alchemist-{}", hex::encode(Sha256::digest(secret)));
    SocketAddr::from_abstract_name(name).expect("it is short enough")
}

/// Refuses to take the file of a server that still runs, which nothing could then reach or stop.
/// Nor does it replace other data. A dead server's file is removed, so that clients wait for the
/// new one.
pub async fn check_unclaimed(file: &Path) -> Result<()> {
    let Some(found) = file
        .metadata()
        .ok()
        .filter(|found| !found.is_file() || found.len() > 0)
    else {
        return Ok(());
    };
    let name = file.display();
    let connection = match (found.is_file() && found.len() < 1 << 16)
        .then(|| Connection::read(file))
    {
        Some(Ok(connection)) => connection,
        Some(Err(error)) if error.kind == Kind::Version => {
            return Err(error!(
                Input,
                "{name} is from another release's server; remove it if that has ended, or choose \
                 another --connection-file"
            ));
        }
        _ => {
            return Err(error!(
                Input,
                "{name} exists and is not a connection file; remove it, or choose another"
            ));
        }
    };
    let socket = supervisor_socket(&connection.token, connection.certificate.as_deref());
    let supervised = UnixStream::connect_addr(&socket).is_ok();
    // A server of another release cannot prove that the file is its own, but it may be.
    let is_dead = async {
        connection
            .link()
            .await
            .is_err_and(|error| error.kind != Kind::Version)
    };
    ensure!(
        !supervised && is_dead.await,
        Input,
        "a running server owns {name}; stop it, or choose another --connection-file"
    );
    connection.remove(file);
    Ok(())
}
