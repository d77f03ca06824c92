//! Opening HDF5's files and datasets. A file may refer to others by a link, by external storage or
//! by a virtual dataset. Each is found here as the library would find it, and the server is asked
//! before it is touched.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};

use hdf5::dataset::{DatasetAccess, Layout};
use hdf5::{Dataset, File, Group, LinkType, LocationType, h5check};
use hdf5_sys::{h5d, h5l, h5p};

use crate::dataset::LARGEST_PLAIN_CHUNK;
use crate::{Result, parent};

/// HDF5's own limit on the links in one path.
const MOST_LINKS: usize = 16;
const LONGEST_NAME: usize = 1 << 16;
/// The chunks of a virtual dataset's sources are met again in later tiles.
const CACHE_BYTES: usize = 128 << 20;
const CACHE_SLOTS: usize = 4099;
/// The bindings cut a longer name of external storage short.
const LONGEST_RAW_NAME: usize = 1023;

pub fn open_file(path: &Path) -> Result<File> {
    let mut builder = File::with_options();
    builder.with_fapl(|access| access.chunk_cache(CACHE_SLOTS, CACHE_BYTES, 1.0));
    builder.open(path).map_err(|error| {
        let stack = error.stack();
        let cause = stack
            .as_ref()
            .and_then(|stack| stack.last())
            .map_or("", |frame| frame.desc());
        let hint = match cause {
            _ if cause.contains("truncated") => "the file is cut off",
            _ if cause.contains("lock") => "a program has the file open to write; close it there",
            _ => "the file is damaged, or is not HDF5",
        };
        format!("{hint} ({cause})").into()
    })
}

/// The dataset at `name`, if there is one. All that a read of it would open has been allowed.
pub fn open_dataset(file: &File, name: &str) -> Result<Option<Dataset>> {
    open_checked(file, name, &mut HashSet::new(), 0)
}

fn open_checked(
    file: &File,
    name: &str,
    checked: &mut HashSet<(String, String)>,
    depth: usize,
) -> Result<Option<Dataset>> {
    let Some((group, name)) = follow(file, name, &mut 0)? else {
        return Ok(None);
    };
    if group.loc_type_by_name(&name)? != LocationType::Dataset {
        return Ok(None);
    }
    let (dataset, holder) = (group.dataset(&name)?, PathBuf::from(group.filename()));
    let properties = dataset.dcpl()?;
    check_storage(&dataset, &holder)?;
    if properties.get_layout()? == Layout::Virtual {
        for (file, name) in virtual_sources(&properties)? {
            let path = if file == "." {
                holder.clone()
            } else {
                locate(&holder, &file)?
            };
            let source = (path.display().to_string(), name.clone());
            if depth == MOST_LINKS {
                return Err("its virtual datasets refer to each other in a circle".into());
            }
            // The library would give fill values for a source that it cannot open.
            if !checked.contains(&source)
                && open_checked(&open_other(&path)?, &name, checked, depth + 1)?.is_none()
            {
                return Err(
                    format!("it needs '{name}' of {}, which is not there", source.0).into(),
                );
            }
            checked.insert(source);
        }
    }
    if dataset.is_chunked() {
        drop(dataset);
        return open_with_one_slot(&group, &name).map(Some);
    }
    Ok(Some(dataset))
}

/// Tiles split no chunk, so a cache would only push them out of the processor's.
fn open_with_one_slot(group: &Group, name: &str) -> Result<Dataset> {
    let access = DatasetAccess::build()
        .chunk_cache(1, LARGEST_PLAIN_CHUNK, 1.0)
        .finish()?;
    let name = CString::new(name)?;
    // SAFETY: the name is a C string, and the new id is a dataset's, which nothing else owns.
    Ok(unsafe {
        hdf5::from_id(h5check(h5d::H5Dopen2(
            group.id(),
            name.as_ptr(),
            access.id(),
        ))?)
    }?)
}

/// The group that has the object at `path` by a hard link, and that link's name.
fn follow(from: &Group, path: &str, links: &mut usize) -> Result<Option<(Group, String)>> {
    let mut group = from.group(if path.starts_with('/') { "/" } else { "." })?;
    let mut last = String::from(".");
    for name in path.split('/').filter(|name| !["", "."].contains(name)) {
        if group.loc_type_by_name(&last)? != LocationType::Group {
            return Ok(None);
        }
        group = group.group(&last)?;
        let Ok(link) = group.link_info(name) else {
            return Ok(None);
        };
        if link.link_type == LinkType::Hard {
            last = name.into();
            continue;
        }
        *links += 1;
        if *links > MOST_LINKS {
            return Err(format!("'{name}' leads through over {MOST_LINKS} links").into());
        }
        let found = match link_value(&group, name, link.link_type)? {
            (None, object) => follow(&group, &object, links)?,
            (Some(file), object) => follow(
                &*open_other(&locate(group.filename().as_ref(), &file)?)?,
                &object,
                links,
            )?,
        };
        let Some(found) = found else {
            return Ok(None);
        };
        (group, last) = found;
    }
    Ok(Some((group, last)))
}

/// The file, for an external link, and the object that a link names.
fn link_value(group: &Group, name: &str, kind: LinkType) -> Result<(Option<String>, String)> {
    let (name, mut value) = (CString::new(name)?, vec![0_u8; LONGEST_NAME + 3]);
    // SAFETY: the name is a C string, and the buffer is longer than stated.
    h5check(unsafe {
        h5l::H5Lget_val(
            group.id(),
            name.as_ptr(),
            value.as_mut_ptr().cast(),
            LONGEST_NAME,
            h5p::H5P_DEFAULT,
        )
    })?;
    let text =
        |bytes| -> Result<String> { Ok(CStr::from_bytes_until_nul(bytes)?.to_str()?.into()) };
    if kind == LinkType::Soft {
        return Ok((None, text(&value)?));
    }
    // A byte of flags comes first.
    let file = text(&value[1..])?;
    let object = text(&value[file.len() + 2..])?;
    Ok((Some(file), object))
}

/// A relative name starts at the folder of the file that holds it. So does the last part of an
/// absolute one that leads nowhere.
fn locate(holder: &Path, name: &str) -> Result<PathBuf> {
    let beside = |name: &Path| holder.parent().unwrap_or(holder).join(name);
    let name = Path::new(name);
    let fallback = name
        .file_name()
        .filter(|_| name.is_absolute())
        .map(Path::new);
    for path in std::iter::once(name).chain(fallback).map(beside) {
        parent::ask_to_open(&path)?;
        match path.metadata() {
            Ok(found) if found.is_file() => return Ok(path),
            Ok(_) => break,
            Err(_) => {}
        }
    }
    Err(format!("it needs the file {}, which is not there", name.display()).into())
}

fn open_other(path: &Path) -> Result<File> {
    open_file(path).map_err(|error| format!("it needs {}, but {error}", path.display()).into())
}

/// Raw files are sought beside `holder`. The library would give zeros past their ends.
fn check_storage(dataset: &Dataset, holder: &Path) -> Result<()> {
    let parts = dataset.dcpl()?.get_external()?;
    if parts.is_empty() {
        return Ok(());
    }
    let mut left =
        (dataset.shape().into_iter()).fold(dataset.dtype()?.size(), usize::saturating_mul);
    for part in parts {
        if part.name.len() >= LONGEST_RAW_NAME {
            return Err("the name of its external storage is too long to check".into());
        }
        let path = holder.parent().unwrap_or(holder).join(&part.name);
        parent::ask_to_open(&path)?;
        let bytes = if part.size == 0 {
            left
        } else {
            part.size.min(left)
        };
        let end = part.offset.saturating_add(bytes) as u64;
        if bytes > 0
            && !path
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() >= end)
        {
            return Err(format!(
                "it keeps values in {}, which is missing or cut off",
                path.display()
            )
            .into());
        }
        left -= bytes;
    }
    Ok(())
}

/// Each source's file and dataset.
fn virtual_sources(properties: &hdf5::plist::DatasetCreate) -> Result<Vec<(String, String)>> {
    let (mut count, mut buffer) = (0, vec![0_u8; LONGEST_NAME + 1]);
    // SAFETY: `count` is a place for the result.
    h5check(unsafe { h5p::H5Pget_virtual_count(properties.id(), &mut count) })?;
    let source = |index| {
        let [file, name] = [h5p::H5Pget_virtual_filename, h5p::H5Pget_virtual_dsetname].map(
            |get| -> Result<String> {
                // SAFETY: the buffer is longer than stated.
                let length = h5check(unsafe {
                    get(
                        properties.id(),
                        index,
                        buffer.as_mut_ptr().cast(),
                        LONGEST_NAME,
                    )
                })?;
                let text = CStr::from_bytes_until_nul(&buffer)?.to_str()?;
                if text.len() != length as usize || text.replace("%%", "").contains('%') {
                    return Err(format!(
                        "a virtual dataset's sources cannot be a pattern, as '{text:.200}' is"
                    )
                    .into());
                }
                Ok(text.replace("%%", "%"))
            },
        );
        Ok((file?, name?))
    };
    (0..count).map(source).collect()
}
