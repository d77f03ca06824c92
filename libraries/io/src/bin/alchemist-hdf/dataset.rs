//! Reading a dataset of HDF5.

use std::ops::Range;
use std::ptr;

use alchemist_formats::listed;
use hdf5::dataset::Layout;
use hdf5::{Dataspace, Datatype, File, LinkType, h5check};
use hdf5_sys::h5t::H5T_class_t as Class;
use hdf5_sys::{h5d, h5p, h5s};

use crate::element::{self, Element};
use crate::keys::{keys_of, text_attribute};
use crate::message::{Address, Description};
use crate::parent::Shared;
use crate::references;
use crate::tree::{self, Entry};
use crate::{Result, limits, only};

/// A larger chunk is read in parts, unless it has to be decompressed.
pub const LARGEST_PLAIN_CHUNK: usize = 16 << 20;

pub struct Dataset {
    name: String,
    dataset: hdf5::Dataset,
    element: Element,
    /// Whether no link led to another file.
    is_local: bool,
}

impl Dataset {
    pub fn open(address: &Address) -> Result<Self> {
        let (name, dataset) = find(address)?;
        let element = Element::of(dataset.dtype()?).map_err(|error| format!("'{name}' {error}"))?;
        let is_local = address.path.as_os_str() == &*dataset.filename();
        Ok(Self {
            name,
            dataset,
            element,
            is_local,
        })
    }

    pub fn describe(&self) -> Result<Description> {
        let (dataset, scalar, properties) =
            (&self.dataset, self.element.scalar, self.dataset.dcpl()?);
        if dataset.space()?.is_null() {
            return Err(format!("'{}' has no shape and no values", self.name).into());
        }
        let (shape, chunk) = (
            dataset.get_shape()?,
            properties.get_chunk()?.unwrap_or_default(),
        );
        // SAFETY: the properties are open.
        let has_filters = unsafe { h5p::H5Pget_nfilters(properties.id()) } != 0;
        let is_whole = has_filters
            || scalar
                .bytes_for(&chunk)
                .is_some_and(|bytes| bytes <= LARGEST_PLAIN_CHUNK as u64);
        let is_flat = self.is_local
            && self.element.is_verbatim
            && properties.get_layout()? == Layout::Contiguous
            && properties.get_external()?.is_empty()
            && Some(dataset.storage_size()) == scalar.bytes_for(&shape);
        Ok(Description {
            dataset: self.name.clone(),
            offset: dataset.offset().filter(|_| is_flat),
            chunk: if is_whole { chunk } else { Vec::new() },
            keys: keys_of(dataset).filter(|_| self.is_local),
            shape,
            scalar,
        })
    }

    pub fn read(&self, ranges: &[Range<usize>], shared: &mut Shared) -> Result<()> {
        let out = shared.room_for(ranges, self.element.scalar.size)?;
        // A whole chunk is decompressed for any part of it.
        let chunk = self
            .dataset
            .chunk()
            .and_then(|chunk| self.element.scalar.bytes_for(&chunk));
        limits::allow_time(out.len().max(chunk.unwrap_or(0) as usize));
        read_box(&self.dataset, ranges, &self.element.in_memory, out)
    }
}

/// The dataset that `address` names, or the only one.
pub fn find(address: &Address) -> Result<(String, hdf5::Dataset)> {
    let file = references::open_file(&address.path)?;
    let name = match &address.dataset {
        Some(name) => name.clone(),
        None => only(candidates(&file, address.id.clone())?, "dataset")?,
    };
    match references::open_dataset(&file, &name)? {
        Some(dataset) => Ok((name, dataset)),
        None => {
            let mut names = Vec::new();
            tree::visit(&file, |path, _| {
                names.push(path);
                Ok(())
            })?;
            Err(format!("it has no dataset '{name}'; it has {}", listed(&names)).into())
        }
    }
}

/// The datasets that a user may mean. Keys, the scales of axes and text only describe others.
fn candidates(file: &File, id: Option<String>) -> Result<Vec<String>> {
    let (mut numbers, mut others, mut keys) = (Vec::new(), Vec::new(), Vec::from_iter(id));
    tree::visit(file, |path, entry| {
        match entry {
            Entry::Dataset(dataset) => {
                let is_scale = text_attribute(&dataset, "CLASS")
                    .is_some_and(|class| class == "DIMENSION_SCALE");
                let is_text = element::class(&dataset.dtype()?) == Class::H5T_STRING;
                keys.extend(keys_of(&dataset));
                if is_scale || is_text {
                    &mut others
                } else {
                    &mut numbers
                }
                .push(path);
            }
            Entry::Link(LinkType::External) => numbers.push(path),
            Entry::Link(_) => {}
        }
        Ok(())
    })?;
    numbers.retain(|path| !keys.iter().any(|key| key.trim_start_matches('/') == path));
    Ok(if numbers.is_empty() { others } else { numbers })
}

pub fn read_box(
    dataset: &hdf5::Dataset,
    ranges: &[Range<usize>],
    in_memory: &Datatype,
    out: &mut [u8],
) -> Result<()> {
    let shape: Vec<usize> = ranges.iter().map(Range::len).collect();
    let (from, to) = (dataset.space()?, Dataspace::try_new(&*shape)?);
    if from.ndim() != ranges.len() || to.size() * in_memory.size() != out.len() {
        return Err("the dataset has changed".into());
    }
    if out.is_empty() {
        return Ok(());
    }
    let (start, count): (Vec<u64>, Vec<u64>) = ranges
        .iter()
        .map(|range| (range.start as u64, range.len() as u64))
        .unzip();
    // SAFETY: `start` and `count` have a number for each axis, and `out` has the selection's size.
    unsafe {
        if !ranges.is_empty() {
            let (set, none) = (h5s::H5S_SELECT_SET, ptr::null());
            h5check(h5s::H5Sselect_hyperslab(
                from.id(),
                set,
                start.as_ptr(),
                none,
                count.as_ptr(),
                none,
            ))?;
        }
        let out = out.as_mut_ptr().cast();
        let outcome = h5check(h5d::H5Dread(
            dataset.id(),
            in_memory.id(),
            to.id(),
            from.id(),
            h5p::H5P_DEFAULT,
            out,
        ));
        outcome.map(drop).map_err(|error| explain(&error).into())
    }
}

fn explain(error: &hdf5::Error) -> String {
    let stack = error.stack().unwrap_or_default();
    match stack
        .iter()
        .find(|frame| frame.desc().contains("not registered"))
    {
        Some(frame) => format!(
            "{}; give the server an HDF5_PLUGIN_PATH that has it",
            frame.desc()
        ),
        None => format!(
            "the file is damaged ({})",
            stack.last().map_or("", |frame| frame.desc())
        ),
    }
}
