//! HDF5's keys, and its other text.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::{ptr, slice};

use hdf5::{Container, Datatype, h5check};
use hdf5_sys::h5;
use hdf5_sys::h5t::{self, H5T_class_t as Class};

use crate::Result;
use crate::dataset::{find, read_box};
use crate::element::{self, Element};
use crate::message::{Address, KeyValues, Keys};

/// The attribute by which a dataset names that of its keys.
pub const KEYS: &str = "alchemist_keys";

/// The name of the dataset that has its keys.
pub fn keys_of(dataset: &hdf5::Dataset) -> Option<String> {
    text_attribute(dataset, KEYS)
}

pub fn text_attribute(dataset: &hdf5::Dataset, name: &str) -> Option<String> {
    let attribute = dataset
        .attr(name)
        .ok()
        .filter(|attribute| attribute.is_scalar())?;
    let mut texts = read_texts(&attribute, 1, |in_memory, out| {
        // SAFETY: `out` has room for the one value in this type.
        h5check(unsafe {
            hdf5_sys::h5a::H5Aread(attribute.id(), in_memory.id(), out.as_mut_ptr().cast())
        })?;
        Ok(())
    })
    .ok()?;
    texts.pop()
}

/// `rows` of the dataset of keys at `address`.
pub fn read(address: &Address, rows: Range<usize>) -> Result<Keys> {
    let (name, dataset) = find(address)?;
    let (length, stored) = (dataset.size(), dataset.dtype()?);
    let (count, ranges) = (rows.len(), slice::from_ref(&rows));
    let values = match element::class(&stored) {
        _ if dataset.ndim() != 1 => {
            return Err(format!("keys need one dimension, which '{name}' has not").into());
        }
        Class::H5T_STRING => KeyValues::Text(read_texts(&dataset, count, |in_memory, out| {
            read_box(&dataset, ranges, in_memory, out)
        })?),
        Class::H5T_INTEGER => {
            let is_unsigned =
                Element::of(stored)?.scalar.kind == alchemist_formats::binary::Kind::Unsigned;
            let in_memory = if is_unsigned {
                Datatype::from_type::<u64>()
            } else {
                Datatype::from_type::<i64>()
            }?;
            let mut bytes = vec![0; count * size_of::<i64>()];
            read_box(&dataset, ranges, &in_memory, &mut bytes)?;
            let keys: Vec<i64> = bytes
                .as_chunks()
                .0
                .iter()
                .map(|&key| i64::from_ne_bytes(key))
                .collect();
            if is_unsigned && keys.iter().any(|&key| key < 0) {
                return Err(format!("'{name}' holds a key that int64 cannot").into());
            }
            KeyValues::Int(keys)
        }
        _ => return Err(format!("keys are integers or text, which '{name}' does not hold").into()),
    };
    Ok(Keys { length, values })
}

/// `count` strings of `source`, which `fill` reads in the type and to the place that it is given.
fn read_texts(
    source: &Container,
    count: usize,
    fill: impl FnOnce(&Datatype, &mut [u8]) -> Result<()>,
) -> Result<Vec<String>> {
    let stored = source.dtype()?;
    if element::class(&stored) != Class::H5T_STRING {
        return Err("it is not text".into());
    }
    // SAFETY: the type is open, and is a string.
    let (is_variable, padding) = unsafe {
        (
            h5t::H5Tis_variable_str(stored.id()) > 0,
            h5t::H5Tget_strpad(stored.id()),
        )
    };
    let size = if is_variable {
        size_of::<*mut c_char>()
    } else {
        stored.size().max(1)
    };
    let mut bytes = vec![0; count * size];
    fill(&stored, &mut bytes)?;
    let text = |slot: &[u8]| {
        let bytes = if is_variable {
            // SAFETY: the library has left null, or a C string for us to free.
            unsafe {
                let start: *mut c_char = ptr::read_unaligned(slot.as_ptr().cast());
                let bytes = (!start.is_null()).then(|| CStr::from_ptr(start).to_bytes().to_vec());
                h5::H5free_memory(start.cast());
                bytes.unwrap_or_default()
            }
        } else if padding == h5t::H5T_STR_SPACEPAD {
            slot.trim_ascii_end().to_vec()
        } else {
            slot.iter().copied().take_while(|&byte| byte != 0).collect()
        };
        String::from_utf8(bytes).map_err(|_| "a key is not UTF-8".into())
    };
    bytes.chunks(size).map(text).collect()
}
