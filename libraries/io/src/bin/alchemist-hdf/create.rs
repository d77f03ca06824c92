//! Laying out a new HDF5 file, for the ranks to fill.

use hdf5::dataset::{AllocTime, FillTime};
use hdf5::file::FileBuilder;
use hdf5::types::{IntSize, TypeDescriptor, VarLenUnicode};
use hdf5::{Dataset, File};

use crate::keys::KEYS;
use crate::message::Plan;
use crate::{Result, element};

/// Gives the offset of the values and that of the keys.
pub fn file(plan: &Plan) -> Result<[u64; 2]> {
    let parts: Vec<&str> = plan
        .dataset
        .split('/')
        .filter(|part| !part.is_empty())
        .collect();
    if parts.last().is_none_or(|&name| name == ".") || plan.dataset.contains('\0') {
        return Err(format!("{:?} cannot be the name of a dataset", plan.dataset).into());
    }
    let path = format!("/{}", parts.join("/"));
    let failed = |error: hdf5::Error| {
        let stack = error.stack().unwrap_or_default();
        let cause = stack
            .last()
            .map_or_else(|| error.to_string(), |frame| frame.desc().into());
        format!("nothing was written, since HDF5 failed: {cause}")
    };
    Ok(lay_out(plan, &path).map_err(failed)?)
}

fn lay_out(plan: &Plan, path: &str) -> hdf5::Result<[u64; 2]> {
    let mut builder = FileBuilder::new();
    // The oldest format that can hold the data, which the most programs read.
    let file = builder
        .with_fapl(|access| access.libver_earliest())
        .create(&plan.path)?;
    let values = contiguous(&file, path, &plan.shape, &element::descriptor(plan.scalar))?;
    let mut offsets = [values.offset().unwrap_or(0), 0];
    if let Some(keys) = &plan.keys {
        let group = &path[..path.rfind('/').unwrap_or(0)];
        let mut name = format!("{group}/{}", keys.name.replace('/', "_"));
        if name == path || ["", "."].contains(&&*keys.name) {
            name += "_keys";
        }
        let kind = keys.text_bytes.map_or(
            TypeDescriptor::Integer(IntSize::U8),
            TypeDescriptor::FixedUnicode,
        );
        offsets[1] = contiguous(&file, &name, &plan.shape[..1], &kind)?
            .offset()
            .unwrap_or(0);
        let name: VarLenUnicode = name.parse().map_err(|_| "the keys' name has a zero byte")?;
        values
            .new_attr::<VarLenUnicode>()
            .create(KEYS)?
            .write_scalar(&name)?;
    }
    drop(values);
    // Only a flush reports a full disk.
    file.flush()?;
    file.close()?;
    Ok(offsets)
}

fn contiguous(
    file: &File,
    path: &str,
    shape: &[usize],
    kind: &TypeDescriptor,
) -> hdf5::Result<Dataset> {
    let builder = file
        .new_dataset_builder()
        .no_chunk()
        .alloc_time(Some(AllocTime::Early));
    builder
        .fill_time(FillTime::Never)
        .empty_as(kind)
        .shape(shape)
        .create(path)
}
