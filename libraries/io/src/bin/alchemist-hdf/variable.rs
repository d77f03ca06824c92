//! Reading a variable of NetCDF.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

use alchemist_formats::listed;
use alchemist_formats::netcdf::promised_length;
use hdf5::LinkType;
use netcdf::types::NcVariableType;

use crate::conventions::Conventions;
use crate::message::{Address, Description};
use crate::parent::Shared;
use crate::references;
use crate::tree::{self, Entry};
use crate::{Result, attribute, limits, only};

/// Attributes by which a variable names those that only describe it.
const DESCRIBERS: [&str; 7] = [
    "coordinates",
    "bounds",
    "climatology",
    "grid_mapping",
    "cell_measures",
    "ancillary_variables",
    "formula_terms",
];

pub struct Variable {
    file: netcdf::File,
    name: String,
    conventions: Conventions,
}

impl Variable {
    pub fn open(address: &Address) -> Result<Self> {
        let held = File::open(&address.path)?;
        check(&address.path, &held)?;
        // The library takes some names for URLs, and rewrites others. This is never one of them.
        let file = netcdf::open(format!("/proc/self/fd/{}", held.as_raw_fd()))
            .map_err(|error| format!("the file is damaged, or is not NetCDF ({error})"))?;
        let name = match &address.dataset {
            Some(name) => name.trim_start_matches('/').into(),
            None => only(candidates(&file)?, "variable")?,
        };
        let variables = all(&file)?;
        let Some((_, variable)) = variables.iter().find(|(path, _)| *path == name) else {
            let names: Vec<String> = variables.into_iter().map(|(path, _)| path).collect();
            return Err(format!("it has no variable '{name}'; it has {}", listed(&names)).into());
        };
        let conventions = Conventions::of(variable, address.as_float)
            .map_err(|error| format!("'{name}' {error}"))?;
        Ok(Self {
            file,
            name,
            conventions,
        })
    }

    fn variable(&self) -> Result<netcdf::Variable<'_>> {
        Ok(self
            .file
            .variable(&self.name)
            .ok_or("the variable has gone")?)
    }

    pub fn describe(&self) -> Result<Description> {
        let variable = self.variable()?;
        Ok(Description {
            dataset: self.name.clone(),
            shape: variable
                .dimensions()
                .iter()
                .map(netcdf::Dimension::len)
                .collect(),
            scalar: self.conventions.result,
            offset: None,
            chunk: variable.chunking()?.unwrap_or_default(),
            keys: None,
        })
    }

    /// Gives whether an integer was missing.
    pub fn read(&self, ranges: &[Range<usize>], shared: &mut Shared) -> Result<bool> {
        let (variable, out) = (
            self.variable()?,
            shared.room_for(ranges, self.conventions.result.size)?,
        );
        let chunk = variable
            .chunking()?
            .and_then(|chunk| self.conventions.result.bytes_for(&chunk));
        limits::allow_time(out.len().max(chunk.unwrap_or(0) as usize));
        let extents: Vec<netcdf::Extent> = ranges.iter().cloned().map(Into::into).collect();
        let stored = variable
            .get_raw_values(extents)
            .map_err(|error| format!("the file is damaged ({error})"))?;
        Ok(self.conventions.unpack(&stored, out))
    }
}

/// Fails if the file is cut off, or if the library would open another file for it.
fn check(path: &Path, file: &File) -> Result<()> {
    let length = file.metadata()?.len();
    match promised_length(BufReader::new(file))? {
        Some(promised) if promised > length => Err(format!(
            "the file is cut off at byte {length}, or its header is damaged: it promises {promised} bytes"
        )
        .into()),
        Some(_) => Ok(()),
        None => refuse_references(path),
 }
}

fn refuse_references(path: &Path) -> Result<()> {
    let file = references::open_file(path)
        .map_err(|error| error.to_string().replace("not HDF5", "not NetCDF"))?;
    tree::visit(&file, |name, entry| {
        let is_foreign = match entry {
            Entry::Link(kind) => kind == LinkType::External,
            Entry::Dataset(dataset) => {
                let properties = dataset.dcpl()?;
                properties.get_layout()? == hdf5::dataset::Layout::Virtual
                    || !properties.get_external()?.is_empty()
            }
        };
        if !is_foreign {
            return Ok(());
        }
        // A file outside the data folders is refused as such.
        references::open_dataset(&file, &name)?;
        let fault = "refers to another file, as NetCDF never does; pass the format hdf5";
        Err(format!("'{name}' {fault}").into())
    })
}

pub fn is_netcdf(path: &Path) -> Result<bool> {
    let file = references::open_file(path)?;
    let mut is_marked = file.attr("_NCProperties").is_ok() || file.attr("_nc3_strict").is_ok();
    tree::visit(&file, |_, entry| {
        is_marked |=
            matches!(entry, Entry::Dataset(dataset) if dataset.attr("_Netcdf4Dimid").is_ok());
        Ok(())
    })?;
    Ok(is_marked)
}

/// Every variable, with its path.
fn all(file: &netcdf::File) -> Result<Vec<(String, netcdf::Variable<'_>)>> {
    fn paths(prefix: &str, group: &netcdf::Group, found: &mut Vec<String>) {
        found.extend(
            group
                .variables()
                .map(|variable| format!("{prefix}{}", variable.name())),
        );
        for inner in group.groups() {
            paths(&format!("{prefix}{}/", inner.name()), &inner, found);
        }
    }
    let mut found = Vec::new();
    match file.root() {
        Some(root) => paths("", &root, &mut found),
        None => found.extend(file.variables().map(|variable| variable.name())),
    }
    let opened = |path: String| {
        let variable = file.variable(&path).ok_or("the file is damaged")?;
        Ok((path, variable))
    };
    found.into_iter().map(opened).collect()
}

/// The variables that a user may mean. Coordinates, their bounds and text only describe others.
fn candidates(file: &netcdf::File) -> Result<Vec<String>> {
    let variables = all(file)?;
    let named: Vec<String> = (variables.iter())
        .flat_map(|(_, variable)| DESCRIBERS.map(|name| attribute::text(variable, name)))
        .flatten()
        .collect();
    let describes = |variable: &netcdf::Variable| {
        let name = variable.name();
        variable
            .dimensions()
            .first()
            .is_none_or(|first| first.name() == name)
            || named
                .iter()
                .flat_map(|names| names.split_whitespace())
                .any(|other| other == name)
    };
    let (describers, data): (Vec<_>, Vec<_>) = (variables.into_iter())
        .filter(|(_, variable)| {
            matches!(
                variable.vartype(),
                NcVariableType::Int(_) | NcVariableType::Float(_)
            )
        })
        .partition(|(_, variable)| describes(variable));
    Ok(if data.is_empty() { describers } else { data }
        .into_iter()
        .map(|(path, _)| path)
        .collect())
}
