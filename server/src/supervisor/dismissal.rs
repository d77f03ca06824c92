//! The ways in which a supervisor is told to stop.

use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;

use crate::launch::{supervisor_socket, termination};
use crate::wire::Connection;

#[derive(Clone, Default)]
pub struct Dismissal(Arc<watch::Sender<bool>>);

impl Dismissal {
    pub fn dismiss(&self) {
        self.0.send_replace(true);
    }

    pub async fn dismissed(&self) {
        _ = self.0.subscribe().wait_for(|&dismissed| dismissed).await;
    }

    pub fn on_signals(&self) {
        let (dismissal, signalled) = (self.clone(), termination());
        tokio::spawn(async move {
            signalled.await;
            dismissal.dismiss();
        });
    }

    pub fn on_end_of_input(&self) {
        let dismissal = self.clone();
        std::thread::spawn(move || {
            _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            dismissal.dismiss();
        });
    }

    /// Listens for [`dismiss`], which works even while there is no job to ask.
    pub fn on_request(&self, socket: &SocketAddr) -> std::io::Result<()> {
        let listener = UnixListener::bind_addr(socket)?;
        listener.set_nonblocking(true)?;
        let (listener, dismissal) = (tokio::net::UnixListener::from_std(listener)?, self.clone());
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                if is_own_user(&stream) && stream.read_u8().await.is_ok() {
                    dismissal.dismiss();
                }
            }
        });
        Ok(())
    }
}

/// Anyone on the host can reach the socket, or take its name once it is free.
fn is_own_user(stream: &tokio::net::UnixStream) -> bool {
    // SAFETY: it has no precondition.
    let own = unsafe { libc::geteuid() };
    stream.peer_cred().is_ok_and(|peer| peer.uid() == own)
}

/// Tells the server's supervisor to stop, and gives its process id. It gives nothing unless this
/// user runs it, on this host.
pub async fn dismiss(server: &Connection) -> Option<u32> {
    let socket = supervisor_socket(&server.token, server.certificate.as_deref());
    let stream = UnixStream::connect_addr(&socket).ok()?;
    stream.set_nonblocking(true).ok()?;
    let mut stream = tokio::net::UnixStream::from_std(stream)
        .ok()
        .filter(is_own_user)?;
    let pid = stream.peer_cred().ok()?.pid().filter(|&pid| pid > 0)?;
    stream.write_u8(0).await.ok().map(|()| pid as u32)
}
