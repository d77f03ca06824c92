//! The flags that every way of starting a server takes.

use std::fs::{DirBuilder, File};
use std::io::Read;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::address::Listen;
use crate::error::Result;
use crate::plugins::Libraries;
use crate::size;
use crate::store::{Budget, DataFolders, Store};
use crate::wire::{Certificate, Identity, Patience};

/// Anyone who has overheard a proof of the token can test guesses at it, so it must be long.
const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 32..=256;

#[derive(Clone, Debug, clap::Args)]
pub struct ServeFlags {
    /// Where to listen [default: loopback, on a free port]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub listen: Option<Listen>,
    /// Threads for each worker [default: the host's cores, shared among its workers]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Budget for each worker's arrays and workspace, such as 512M or 8G [default: 70% of the
    /// host's or cgroup's memory, shared among its workers]
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    pub memory: Option<u64>,
    /// A folder that plugins may be loaded from, besides the bundled one; repeatable
    #[arg(long, value_name = "D")]
    pub library_dir: Vec<PathBuf>,
    /// A folder in which clients may read and write files; repeatable [default: none]
    #[arg(long, value_name = "D")]
    pub data_dir: Vec<PathBuf>,
    /// The folder for saved and spilled arrays, which is made if it is missing [default: none]
    #[arg(long, value_name = "D")]
    pub state_dir: Option<PathBuf>,
    /// Arrays of at most this many elements are kept and worked on by one worker; 0 for none
    #[arg(long, value_name = "N", default_value_t = 256)]
    pub tiny: u64,
    /// Take the token from this file [default: a new, random one]
    #[arg(long, value_name = "F")]
    pub token_file: Option<PathBuf>,
    /// Encrypt every link, with a certificate that is made at the start and pinned through the
    /// connection file
    #[arg(long)]
    pub tls: bool,
    /// Encrypt with this certificate chain instead, in PEM
    #[arg(long, value_name = "F", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "F", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Serve /healthz, and with the token a status page and /metrics
    #[arg(long, value_name = "HOST:PORT")]
    pub http: Option<Listen>,
    /// How long a worker or a client's host may be silent before it counts as dead
    #[arg(long, value_name = "SECONDS", default_value = "20")]
    pub patience: Patience,
}

impl ServeFlags {
    /// That of a new server.
    pub fn identity(&self) -> Result<Identity> {
        let mut identity = Identity::random(match (&self.tls_cert, &self.tls_key) {
            (Some(chain), Some(key)) => Some(Certificate::read(chain, key)?),
            _ if self.tls => Some(Certificate::make(super::host_name())?),
            _ => None,
        });
        if let Some(file) = &self.token_file {
            identity.token = read_token(file)?;
        }
        Ok(identity)
    }

    /// What a rank with a budget of `memory` keeps its arrays in.
    pub fn store(&self, rank: usize, memory: u64) -> Result<Store> {
        let budget = match &self.state_dir {
            Some(folder) => Budget::spilling(rank, memory, folder.clone()),
            None => Budget::new(rank, memory),
        };
        Ok(Store::new(budget, DataFolders::new(&self.data_dir)?))
    }

    /// Fails if a folder cannot be used on this host. It makes the state folder.
    pub fn check_folders(&self) -> Result<()> {
        Libraries::new(&self.library_dir)?;
        DataFolders::new(&self.data_dir)?;
        let Some(state) = &self.state_dir else {
            return Ok(());
        };
        let made = DirBuilder::new().recursive(true).mode(0o700).create(state);
        made.map_err(|cause| {
            let state = state.display();
            error!(
                Input,
                "--state-dir {state} is not a folder, and cannot be made: {cause}"
            )
        })
    }
}

/// No error quotes the file.
fn read_token(file: &Path) -> Result<String> {
    let (name, mut bytes) = (file.display(), Vec::new());
    let read = File::open(file).and_then(|file| file.take(1 << 12).read_to_end(&mut bytes));
    read.map_err(|cause| error!(Input, "cannot read --token-file {name}: {cause}"))?;
    let token = bytes.trim_ascii();
    // Letters and digits need no escape in JSON, in HTTP's header or in the status page's address.
    ensure!(
        TOKEN_LENGTHS.contains(&token.len()) && token.iter().all(u8::is_ascii_alphanumeric),
        Input,
        "--token-file {name} must hold {} to {} letters and digits; make one with \
         `openssl rand -hex 32`",
        TOKEN_LENGTHS.start(),
        TOKEN_LENGTHS.end()
    );
    Ok(String::from_utf8_lossy(token).into())
}
