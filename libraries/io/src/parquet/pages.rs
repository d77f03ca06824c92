//! The pages of a column, from the disk.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::file::damaged;

/// Enough for nearly every page's header.
const HEADER_BYTES: usize = 256;

/// Reads by position, so that threads and columns share one descriptor.
pub struct Disk {
    pub file: Arc<File>,
    pub length: u64,
}

impl Length for Disk {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Disk {
    type T = BufReader<Onwards>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(
            HEADER_BYTES,
            Onwards(Arc::clone(&self.file), start),
        ))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.length {
            return Err(damaged(format!(
                "{length} bytes at byte {start} are past its end"
            )));
        }
        // To zero the room first would take a twentieth of a whole read.
        let mut bytes: Vec<u8> = Vec::with_capacity(length);
        while bytes.len() < length {
            let (file, done) = (self.file.as_raw_fd(), bytes.len());
            let (room, offset) = (bytes.spare_capacity_mut(), start + done as u64);
            // SAFETY: the vector has room for the bytes that are left.
            match unsafe { libc::pread(file, room.as_mut_ptr().cast(), length - done, offset as _) }
            {
                ..0 => return Err(io::Error::last_os_error().into()),
                0 => return Err(damaged("the file shrank while it was read")),
                // SAFETY: so many more have been written.
                count => unsafe { bytes.set_len(done + count as usize) },
            }
        }
        Ok(bytes.into())
    }
}

/// A file from an offset on.
pub struct Onwards(Arc<File>, u64);

impl Read for Onwards {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0
            .read_at(into, self.1)
            .inspect(|&count| self.1 += count as u64)
    }
}

/// A column's pages, none of which claims so many values that room for them would end the rank.
pub struct Pages {
    pub pages: SerializedPageReader<Disk>,
    /// In the whole column of this row group.
    pub values: i64,
}

impl Pages {
    fn checked(&self, page: Option<Page>) -> Result<Option<Page>> {
        let most = |page: &Page| match page {
            Page::DictionaryPage { buf, .. } => buf.len() as i64,
            _ => self.values,
        };
        match page {
            Some(page) if i64::from(page.num_values()) > most(&page) => Err(damaged(format!(
                "a page claims {} values",
                page.num_values()
            ))),
            _ => Ok(page),
        }
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        // The library would take an empty page, which PyArrow can write, for the column's end.
        let is_empty = |page: &Page| page.is_data_page() && page.num_values() == 0;
        let page = self
            .pages
            .find(|page| !page.as_ref().is_ok_and(is_empty))
            .transpose()?;
        self.checked(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn supports_deferred_dictionary(&self) -> bool {
        self.pages.supports_deferred_dictionary()
    }

    fn take_deferred_dictionary(&mut self) -> Result<Option<Page>> {
        self.pages
            .take_deferred_dictionary()
            .and_then(|page| self.checked(page))
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
