//! NumPy's `.npy`: a header, and then a flat grid.

use std::fs::File;
use std::path::{Path, PathBuf};

use alchemist_formats::binary::Scalar;
use alchemist_formats::npy::Header;
use alchemist_sdk::{Array, Job, Layout, Result};
use serde::{Deserialize, Serialize};

use crate::grid::{self, Flat, Grid, Source, Wanted};
use crate::request::Request;
use crate::sheet::Sheet;
use crate::target::Target;
use crate::value::{Value, in_type};
use crate::{exchange, fault};

#[derive(Deserialize, Serialize)]
struct Npy {
    path: PathBuf,
    shape: Vec<usize>,
    scalar: Scalar,
    flat: Flat,
}

impl Npy {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| fault::system(path, error))?;
        let (
            Header {
                scalar,
                fortran_order,
                shape,
            },
            offset,
        ) = Header::read(file).map_err(|error| fault::at(path, error))?;
        let npy = Self {
            path: path.into(),
            shape,
            scalar,
            flat: Flat {
                offset,
                fortran_order,
            },
        };
        npy.flat.check(&npy.grid())?;
        Ok(npy)
    }

    fn grid(&self) -> Grid<'_> {
        Grid {
            path: &self.path,
            shape: &self.shape,
            scalar: self.scalar,
        }
    }
}

impl Source for Vec<Npy> {
    fn grid(&self, file: usize) -> Grid<'_> {
        self[file].grid()
    }

    fn grain(&self, file: usize) -> usize {
        self[file].flat.grain()
    }

    fn fill<T: Value>(&self, file: usize, wanted: &Wanted, out: &mut Sheet<T>) -> Result<()> {
        self[file].flat.fill(&self.grid(file), wanted, out)
    }
}

/// Collective.
pub fn read(job: &Job, request: &Request) -> Result<()> {
    let files = exchange::map(job, &request.files, |path| Npy::open(path))?;
    job.output("array", &grid::read(job, request, &files)?.0)
}

/// Collective. The format has no place for keys.
pub fn write(job: &Job, array: &Array, target: &Target) -> Result<()> {
    in_type!(array.info().dtype => write_as(job, array, target))
}

fn write_as<T: Value>(job: &Job, array: &Array, target: &Target) -> Result<()> {
    let array = array.convert(Layout::rows()).shared::<T>()?;
    let shape = &array.info().shape;
    let bytes = Grid {
        path: &target.path,
        shape,
        scalar: T::SCALAR,
    }
    .bytes()?;
    let header = Header {
        scalar: T::SCALAR,
        fortran_order: false,
        shape: shape.clone(),
    }
    .to_bytes();
    if job.rank() == 0 {
        target.write_at(&header, 0)?;
        target.set_length(header.len() as u64 + bytes)?;
    }
    grid::store::values(job, &array, target, header.len() as u64)
}
