//! Reading a dataset of HDF5 or a variable of NetCDF.

use std::path::{Path, PathBuf};

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alchemist_sdk::{Access, Job, Result};
use serde::{Deserialize, Serialize};

use super::child::{Child, Guard};
use super::children::Children;
use super::message::{self, Address, Description, KeyValues, Keys};
use crate::format::Format;
use crate::grid::{self, Flat, Gather, Grid, Source, Tiling, Wanted};
use crate::labels::{self, Labels};
use crate::request::Request;
use crate::share::{Block, Share};
use crate::sheet::Sheet;
use crate::value::Value;
use crate::{exchange, fault};

/// Keys in one message.
const KEY_ROWS: usize = 1 << 16;

/// Whether netCDF wrote the HDF5 file at `path`.
pub fn is_netcdf(job: &Job, path: &Path) -> Result<bool> {
    let request = message::Request::IsNetcdf(path.into());
    Children::new(job).lend(|child| child.ask(path, &request, Guard::Server(job, &mut Vec::new())))
}

/// Collective.
pub fn read(job: &Job, request: &Request) -> Result<()> {
    let children = Children::new(job);
    let mut as_float = false;
    loop {
        let files = exchange::map(job, &request.files, |path| {
            let (dataset, is_netcdf) = (
                request.dataset.map(Into::into),
                request.format == Format::Netcdf,
            );
            let address = Address {
                path: path.clone(),
                dataset,
                id: request.id.map(Into::into),
                is_netcdf,
                as_float,
            };
            children.lend(|child| Dataset::open(job, child, address))
        })?;
        for path in files.iter().flat_map(|file| &file.referred) {
            job.resolve(path, Access::Read)?;
        }
        let stack = Stack {
            files,
            children: &children,
            has_holes: AtomicBool::new(false),
        };
        let keys = stack.key_column()?;
        let (array, share) = grid::read(job, request, &stack)?;
        if job.all(!stack.has_holes.load(Relaxed))? || as_float {
            let read = |(name, is_text)| Ok((name, stack.keys(job, &share, is_text)?));
            return labels::output(job, &array, Some(&share), keys.map(read).transpose()?);
        }
        as_float = true;
    }
}

#[derive(Deserialize, Serialize)]
struct Dataset {
    address: Address,
    description: Description,
    /// With whether they are text.
    keys: Option<(Address, bool)>,
    /// The other files that it needs.
    referred: Vec<PathBuf>,
}

impl Dataset {
    fn open(job: &Job, child: &mut Child, address: Address) -> Result<Self> {
        let (path, mut referred, mut keys) = (&address.path, Vec::new(), None);
        let request = message::Request::Describe(address.clone());
        let description: Description =
            child.ask(path, &request, Guard::Server(job, &mut referred))?;
        if let Some(name) = address.id.as_ref().or(description.keys.as_ref()) {
            let address = Address {
                dataset: Some(name.into()),
                ..address.clone()
            };
            let request = message::Request::Keys(address.clone(), 0..0);
            let Keys { length, values } =
                child.ask(path, &request, Guard::Server(job, &mut referred))?;
            let rows = description.shape.first().copied().unwrap_or(0);
            if length != rows || description.shape.is_empty() {
                return Err(fault::at(
                    path,
                    format!("'{name}' has {length} keys for {rows} rows"),
                ));
            }
            keys = Some((address, matches!(values, KeyValues::Text(_))));
        }
        let address = Address {
            dataset: Some(description.dataset.clone()),
            ..address
        };
        let dataset = Self {
            address,
            description,
            keys,
            referred,
        };
        dataset.grid().bytes()?;
        dataset
            .flat()
            .map_or(Ok(()), |flat| flat.check(&dataset.grid()))?;
        Ok(dataset)
    }

    fn grid(&self) -> Grid<'_> {
        let Description {
            ref shape, scalar, ..
        } = self.description;
        Grid {
            path: &self.address.path,
            shape,
            scalar,
        }
    }

    fn flat(&self) -> Option<Flat> {
        let fortran_order = false;
        self.description.offset.map(|offset| Flat {
            offset,
            fortran_order,
        })
    }

    fn tiling(&self) -> Tiling {
        Tiling::new(&self.grid(), &self.description.chunk)
    }
}

struct Stack<'c> {
    files: Vec<Dataset>,
    children: &'c Children,
    /// Whether an integer was missing.
    has_holes: AtomicBool,
}

impl Stack<'_> {
    /// The name of the keys, and whether they are text.
    fn key_column(&self) -> Result<Option<(&str, bool)>> {
        let is_text = |file: &Dataset| file.keys.as_ref().map(|&(_, is_text)| is_text);
        let first = &self.files[0];
        if let Some(other) = self
            .files
            .iter()
            .find(|file| is_text(file) != is_text(first))
        {
            let first = first.address.path.display();
            return Err(fault::at(
                &other.address.path,
                format!("its keys are unlike those of {first}"),
            ));
        }
        Ok(first.keys.as_ref().and_then(|(address, is_text)| {
            Some((address.dataset.as_ref()?.rsplit('/').next()?, *is_text))
        }))
    }

    fn keys(&self, job: &Job, share: &Share, is_text: bool) -> Result<Labels> {
        let blocks = (self.files.iter()).map(|file| Block {
            rows: file.description.shape[0],
            band_rows: KEY_ROWS,
        });
        let mut labels = Labels::new(is_text);
        for band in share.bands(blocks) {
            let (address, _) = self.files[band.block]
                .keys
                .as_ref()
                .expect("all files have keys");
            let span = band.rows.get(0)..band.rows.get(band.rows.len() - 1) + 1;
            let places = band.rows.iter().map(|row| row - span.start);
            let request = message::Request::Keys(address.clone(), span.clone());
            let keys: Keys = (self.children).lend(|child| {
                child.ask(&address.path, &request, Guard::Server(job, &mut Vec::new()))
            })?;
            labels.append(match keys.values {
                KeyValues::Int(keys) => Labels::Int(places.map(|place| keys[place]).collect()),
                KeyValues::Text(keys) => Labels::Text(places.map(|place| &keys[place]).collect()),
            });
        }
        Ok(labels)
    }
}

impl Source for Stack<'_> {
    fn grid(&self, file: usize) -> Grid<'_> {
        self.files[file].grid()
    }

    fn grain(&self, file: usize) -> usize {
        let file = &self.files[file];
        file.flat()
            .map_or_else(|| file.tiling().grain(), Flat::grain)
    }

    fn fill<T: Value>(&self, file: usize, wanted: &Wanted, out: &mut Sheet<T>) -> Result<()> {
        let (grid, file) = (self.grid(file), &self.files[file]);
        if let Some(flat) = file.flat() {
            return flat.fill(&grid, wanted, out);
        }
        let tiling = file.tiling();
        self.children.lend(|child| {
            for tile in tiling.tiles(wanted) {
                let ranges = tile.0[..grid.shape.len()].to_vec();
                let request = message::Request::Read(file.address.clone(), ranges);
                let has_holes = child.ask(grid.path, &request, Guard::Noted(&file.referred))?;
                self.has_holes.fetch_or(has_holes, Relaxed);
                Gather::new(grid.path, &child.shared, 0, grid.scalar, out)
                    .take(tile.runs(&tiling.axes, wanted))?;
            }
            Ok(())
        })
    }
}
