//! Taking runs of numbers from a file into memory, with few reads and little that is not wanted.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use alchemist_formats::binary::{Kind, Scalar};
use alchemist_sdk::Result;
use half::f16;

use crate::pick::Run;
use crate::sheet::Sheet;
use crate::value::{self, Value};
use crate::{crew, fault};

/// Numbers that must be converted or sorted out pass through this much, which stays in cache.
const WINDOW_BYTES: usize = 256 << 10;
/// To read through a gap of up to this costs less than another call.
const GAP_BYTES: usize = 8 << 10;

pub struct Gather<'a, 's, T> {
    path: &'a Path,
    file: &'a File,
    /// Where the number that runs call 0 is in the file.
    offset: u64,
    scalar: Scalar,
    out: &'a mut Sheet<'s, T>,
    /// From one number of a run to the next, in `out`.
    stride: usize,
    /// Runs that one read will serve. They start in order, and the last to end does so at `end`.
    pending: Vec<Run>,
    end: usize,
    window: Vec<u8>,
}

impl<'a, 's, T: Value> Gather<'a, 's, T> {
    pub fn new(
        path: &'a Path,
        file: &'a File,
        offset: u64,
        scalar: Scalar,
        out: &'a mut Sheet<'s, T>,
    ) -> Self {
        let (pending, window) = Default::default();
        Self {
            path,
            file,
            offset,
            scalar,
            out,
            stride: 1,
            pending,
            end: 0,
            window,
        }
    }

    pub fn with_stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// Copies `runs`, which should mostly ascend.
    pub fn take(mut self, runs: impl IntoIterator<Item = Run>) -> Result<()> {
        let size = self.scalar.size;
        let (window, gap) = (WINDOW_BYTES / size, GAP_BYTES / size);
        let is_verbatim =
            self.scalar == T::SCALAR && self.scalar.kind != Kind::Bool && self.stride == 1;
        for mut run in runs {
            while run.length > 0 {
                let (place, out) = (self.place(run.source), self.out.at(run.target));
                let mut length = match self.stride {
                    1 => run.length.min(out.len()),
                    stride => run.length.min(out.len().div_ceil(stride)),
                };
                if is_verbatim && length >= gap {
                    read(
                        self.path,
                        self.file,
                        value::bytes_mut(&mut out[..length]),
                        place,
                    )?;
                } else {
                    length = length.min(window);
                    if let Some(first) = self.pending.first()
                        && !((first.source..=self.end + gap).contains(&run.source)
                            && run.source + length <= first.source + window)
                    {
                        self.flush()?;
                    }
                    self.pending.push(Run { length, ..run });
                    self.end = self.end.max(run.source + length);
                }
                run.source += length;
                run.target += length * self.stride;
                run.length -= length;
            }
        }
        self.flush()
    }

    fn place(&self, index: usize) -> u64 {
        self.offset + (index * self.scalar.size) as u64
    }

    fn flush(&mut self) -> Result<()> {
        let Some(&Run { source: start, .. }) = self.pending.first() else {
            return Ok(());
        };
        let (place, bytes) = (self.place(start), (self.end - start) * self.scalar.size);
        self.window.resize(bytes.max(self.window.len()), 0);
        read(self.path, self.file, &mut self.window[..bytes], place)?;
        let mut too_large = None;
        let integer = |number: i64| T::of_integer(number);
        match (self.scalar.kind, self.scalar.size) {
            (Kind::Bool, _) => self.decode(|[byte]| integer((byte != 0).into())),
            (Kind::Signed, 1) => self.decode(|b| integer(i8::from_le_bytes(b).into())),
            (Kind::Signed, 2) => self.decode(|b| integer(i16::from_le_bytes(b).into())),
            (Kind::Signed, 4) => self.decode(|b| integer(i32::from_le_bytes(b).into())),
            (Kind::Signed, _) => self.decode(|b| integer(i64::from_le_bytes(b))),
            (Kind::Unsigned, 1) => self.decode(|[byte]| integer(byte.into())),
            (Kind::Unsigned, 2) => self.decode(|b| integer(u16::from_le_bytes(b).into())),
            (Kind::Unsigned, 4) => self.decode(|b| integer(u32::from_le_bytes(b).into())),
            (Kind::Unsigned, _) => self.decode(|b| {
                value::of_unsigned(u64::from_le_bytes(b)).unwrap_or_else(|| {
                    too_large.get_or_insert(u64::from_le_bytes(b));
                    T::default()
                })
            }),
            (Kind::Float, 2) => self.decode(|b| T::of_float(f16::from_le_bytes(b).to_f32().into())),
            (Kind::Float, 4) => self.decode(|b| T::of_float(f32::from_le_bytes(b).into())),
            (Kind::Float, _) => self.decode(|b| T::of_float(f64::from_le_bytes(b))),
        }
        self.pending.clear();
        self.end = 0;
        match too_large {
            None => Ok(()),
            Some(number) => Err(fault::at(
                self.path,
                format!("it holds {number}, which int64 cannot"),
            )),
        }
    }

    /// Converts the pending runs. `number` takes little-endian bytes.
    fn decode<const N: usize>(&mut self, mut number: impl FnMut([u8; N]) -> T) {
        let (window, start) = (self.window.as_chunks::<N>().0, self.pending[0].source);
        for run in &self.pending {
            let (from, out) = (
                &window[run.source - start..][..run.length],
                self.out.at(run.target),
            );
            if self.stride == 1 && !self.scalar.big_endian {
                out.iter_mut()
                    .zip(from)
                    .for_each(|(to, &bytes)| *to = number(bytes));
                continue;
            }
            for (i, mut bytes) in from.iter().copied().enumerate() {
                if self.scalar.big_endian {
                    bytes.reverse();
                }
                out[i * self.stride] = number(bytes);
            }
        }
    }
}

fn read(path: &Path, file: &File, into: &mut [u8], place: u64) -> Result<()> {
    crew::check_cancelled()?;
    file.read_exact_at(into, place)
        .map_err(|error| fault::system(path, error))
}
