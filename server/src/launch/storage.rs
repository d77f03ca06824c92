//! Sets up what a rank keeps its arrays in.

use super::ServeFlags;
use crate::error::Result;
use crate::store::{Budget, DataFolders, Store};
use crate::team::Team;

/// Collective. It runs at each start, before any client comes.
pub fn open(team: &Team, flags: &ServeFlags, memory: u64) -> Result<Store> {
    let budget = match &flags.state_dir {
        Some(folder) => Budget::spilling(team.rank(), memory, folder.clone()),
        None => Budget::new(team.rank(), memory),
    };
    Ok(Store::new(budget, DataFolders::new(&flags.data_dir)?))
}
