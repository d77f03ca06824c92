//! How long a peer may be silent.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

/// Clients are promised a heartbeat every quarter of the patience, and this leaves some slack.
const BEATS: u32 = 5;

/// In seconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Patience(pub f64);

impl Patience {
    /// The time between heartbeats.
    pub fn beat(self) -> Duration {
        self.duration() / BEATS
    }

    pub fn duration(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }

    /// Gives up on `work` after this long. It counts beats and not the clock, so a pause of this
    /// process, which its peer may have shared, costs one beat however long it was.
    pub async fn within<T>(self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        for _ in 0..BEATS {
            if let Ok(done) = timeout(self.beat(), &mut work).await {
                return Some(done);
            }
        }
        None
    }
}

impl FromStr for Patience {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let seconds = text.parse().ok().filter(|s| (1.0..=86400.0).contains(s));
        seconds.map(Self).ok_or("expected seconds, from 1 to 86400")
    }
}

impl fmt::Display for Patience {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        write!(to, "{:.0} s", self.0)
    }
}
