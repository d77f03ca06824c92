//! The text files of a request.

use std::cell::Cell;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use alchemist_formats::text::{self as formats, Head, Options, Source, Text};
use alchemist_sdk::{Array, Error, Job, Result};

use crate::format::Format;
use crate::request::Request;
use crate::{exchange, fault};

pub struct Files<'a> {
    pub job: &'a Job,
    pub request: &'a Request<'a>,
    pub options: Options,
    /// As one rank saw them, so that all agree about a file that is still growing.
    pub lengths: Vec<u64>,
    /// The bytes that this rank has read in this pass, and that it expects to.
    progress: (Cell<u64>, f64),
}

impl<'a> Files<'a> {
    /// Collective.
    pub fn new(job: &'a Job, request: &'a Request<'a>) -> Result<Self> {
        let mut options = Options::new(request.delimiter, request.decimal, request.encoding)
            .map_err(|error| Error::input(error.to_string()))?;
        options.is_tsv = request.format == Format::Tsv;
        options.header = request.header;
        options.skip_rows = request.skip_rows.unwrap_or(0) as u64;
        let lengths = exchange::map(job, &request.files, |path| {
            Ok(fs::metadata(path)
                .map_err(|error| fault::system(path, error))?
                .len())
        })?;
        let share = lengths.iter().map(|&length| length as f64).sum::<f64>() / job.ranks() as f64;
        Ok(Self {
            job,
            request,
            options,
            lengths,
            progress: (Cell::new(0), share),
        })
    }

    /// The file's text and its head. The inner error is a flaw in what the file holds.
    pub fn open(&self, file: usize) -> Result<formats::Result<(Text<'a>, Head)>> {
        let path = &self.request.files[file];
        open(self.job, path, self.lengths[file], &self.options)
    }

    /// What `read` makes of the file's head.
    pub fn head<P>(
        &self,
        file: usize,
        read: impl FnOnce(&Head) -> formats::Result<P>,
    ) -> Result<P> {
        (self.open(file)?.and_then(|(_, head)| read(&head)))
            .map_err(|error| self.fault(file, &error))
    }

    /// Reports that this rank has read `bytes` more.
    pub fn advance(&self, bytes: u64) {
        let (done, share) = &self.progress;
        done.set(done.get() + bytes);
        self.job.progress((done.get() as f64 / share).min(1.0));
    }

    /// Starts the progress of a new pass.
    pub fn rewind(&self) {
        self.progress.0.set(0);
    }

    /// Collective. Outputs `matrix`, as a vector if its one column was asked for alone.
    pub fn output_matrix(&self, name: &str, matrix: &Array) -> Result<()> {
        match self.request.squeeze {
            true => self
                .job
                .output(name, &matrix.reshape(&[matrix.info().rows])?),
            false => self.job.output(name, matrix),
        }
    }

    pub fn fault(&self, file: usize, error: &formats::Error) -> Error {
        fault::at(&self.request.files[file], error)
    }

    /// The error for files in which there is not one row.
    pub fn empty(&self) -> Error {
        let subject = match self.lengths.len() {
            1 => "the file is",
            _ => "this file and all the others are",
        };
        let rest = if self.options.skip_rows > 0 {
            " below skip_rows"
        } else {
            ""
        };
        fault::at(
            &self.request.files[0],
            format!("{subject} empty{rest}, or only comments"),
        )
    }
}

/// As [`Files::open`], for any file of this `length`.
pub fn open<'a>(
    job: &'a Job,
    path: &Path,
    length: u64,
    options: &Options,
) -> Result<formats::Result<(Text<'a>, Head)>> {
    let file = File::open(path).map_err(|error| fault::system(path, error))?;
    let text = Text::open(Cancellable { job, file }, length, options);
    let opened = text.and_then(|text| Head::read(&text, options).map(|head| (text, head)));
    job.check_cancelled().map(|()| opened)
}

/// Stops at a cancel, even while gzip data is only being passed over.
struct Cancellable<'a> {
    job: &'a Job,
    file: File,
}

impl Source for Cancellable<'_> {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.job.check_cancelled().map_err(io::Error::other)?;
        self.file.read_exact_at(buffer, offset)
    }
}
