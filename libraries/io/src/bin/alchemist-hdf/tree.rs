//! Visiting all that an HDF5 file holds.

use hdf5::{Dataset, File, LinkType, LocationToken, LocationType};

use crate::Result;

pub enum Entry {
    Dataset(Dataset),
    /// It has not been followed.
    Link(LinkType),
}

/// Shows `see` each dataset and link of the file itself, with its path.
pub fn visit(file: &File, mut see: impl FnMut(String, Entry) -> Result<()>) -> Result<()> {
    let mut seen: Vec<LocationToken> = vec![file.loc_info()?.token];
    let mut groups = std::collections::VecDeque::from([(String::new(), file.group("/")?)]);
    while let Some((prefix, group)) = groups.pop_front() {
        for name in group.member_names()? {
            let (path, kind) = (format!("{prefix}{name}"), group.link_info(&name)?.link_type);
            if kind != LinkType::Hard {
                see(path, Entry::Link(kind))?;
                continue;
            }
            let object = group.loc_info_by_name(&name)?;
            if seen.contains(&object.token) {
                continue;
            }
            if object.num_links > 1 {
                seen.push(object.token);
            }
            match object.loc_type {
                LocationType::Group => groups.push_back((path + "/", group.group(&name)?)),
                LocationType::Dataset => see(path, Entry::Dataset(group.dataset(&name)?))?,
                _ => {}
            }
        }
    }
    Ok(())
}
