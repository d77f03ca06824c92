//! Takes numbers straight from the pages that hold them as they are, with no nulls. The library
//! would spell out a level for each, and copy it twice more. All other pages are passed on to it.

use std::sync::mpsc::{self, Receiver, Sender};

use bytes::{Buf, Bytes};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result;

use super::decoder::{Batch, Boxed, Chunk, Decoder};
use super::file::damaged;

/// A column that is no list, of numbers of `N` bytes.
pub struct Plain<T, const N: usize, F> {
    pages: Box<dyn PageReader>,
    library: Boxed<T>,
    to_library: Sender<Page>,
    /// The depth of a value.
    defined: i16,
    /// What is left of the page: its rows, and their numbers unless the library has it.
    rows: usize,
    numbers: Option<Bytes>,
    convert: F,
}

impl<T: Default + 'static, const N: usize, F: Fn([u8; N]) -> T + 'static> Plain<T, N, F> {
    /// `library` makes the decoder for everything else.
    pub fn boxed(chunk: Chunk, library: impl FnOnce(Chunk) -> Boxed<T>, convert: F) -> Boxed<T> {
        if chunk.0.max_rep_level() > 0 {
            return library(chunk);
        }
        let ((column, pages), (to_library, passed)) = (chunk, mpsc::channel());
        Box::new(Self {
            defined: column.max_def_level(),
            library: library((column, Box::new(Passed(passed)))),
            rows: 0,
            numbers: None,
            pages,
            to_library,
            convert,
        })
    }

    /// Gives whether there was another page.
    fn turn_page(&mut self) -> Result<bool> {
        let Some(page) = self.pages.get_next_page()? else {
            return Ok(false);
        };
        self.numbers = numbers(&page, self.defined, N);
        self.rows = usize::from(page.is_data_page()) * page.num_values() as usize;
        if self.numbers.is_none() {
            let dictionary = match page.encoding() {
                Encoding::PLAIN => None,
                _ => self.pages.take_deferred_dictionary()?,
            };
            (dictionary.into_iter().chain([page])).for_each(|page| _ = self.to_library.send(page));
        }
        Ok(true)
    }

    /// Adds `rows` of this page.
    fn take(&mut self, rows: usize, batch: &mut Batch<T>) -> Result<()> {
        self.rows -= rows;
        let has_levels = !batch.definitions.is_empty();
        if let Some(numbers) = &mut self.numbers {
            let taken = numbers[..rows * N].as_chunks().0.iter();
            (batch.values).extend(taken.map(|&number| (self.convert)(number)));
            numbers.advance(rows * N);
            let levels = batch.definitions.len() + usize::from(has_levels) * rows;
            batch.definitions.resize(levels, self.defined);
            return Ok(());
        }
        if !has_levels && self.defined > 0 {
            batch.definitions.resize(batch.values.len(), self.defined);
        }
        match self.library.read(rows, batch)? == rows {
            true => Ok(()),
            false => Err(damaged("a page has fewer values than it claims")),
        }
    }
}

impl<T: Default + 'static, const N: usize, F: Fn([u8; N]) -> T + 'static> Decoder<T>
    for Plain<T, N, F>
{
    fn read(&mut self, rows: usize, batch: &mut Batch<T>) -> Result<usize> {
        let mut left = rows;
        while left > 0 && (self.rows > 0 || self.turn_page()?) {
            let count = left.min(self.rows);
            self.take(count, batch)?;
            left -= count;
        }
        Ok(rows - left)
    }

    fn skip(&mut self, rows: usize) -> Result<usize> {
        let mut left = rows;
        while left > 0 {
            if self.rows == 0 {
                let Some(next) = self.pages.peek_next_page()? else {
                    break;
                };
                // A dictionary that is skipped is read later, if a page needs it.
                let whole = if next.is_dict {
                    Some(0)
                } else {
                    next.num_levels
                };
                if let Some(count) = whole.filter(|&count| count <= left) {
                    self.pages.skip_next_page()?;
                    left -= count;
                    continue;
                } else if !self.turn_page()? {
                    break;
                }
            }
            let count = left.min(self.rows);
            match &mut self.numbers {
                Some(numbers) => {
                    numbers.advance(count * N);
                    self.rows -= count;
                }
                None => self.take(count, &mut Batch::default())?,
            }
            left -= count;
        }
        Ok(rows - left)
    }
}

/// The numbers of `page`, if it holds one of `size` bytes for every row.
fn numbers(page: &Page, defined: i16, size: usize) -> Option<Bytes> {
    let start = match *page {
        _ if page.encoding() != Encoding::PLAIN => return None,
        Page::DataPage { .. } if defined == 0 => 0,
        Page::DataPage {
            ref buf,
            def_level_encoding: Encoding::RLE,
            ..
        } => 4 + u32::from_le_bytes(*buf.first_chunk()?) as usize,
        Page::DataPageV2 {
            num_nulls: 0,
            def_levels_byte_len,
            rep_levels_byte_len,
            ..
        } => def_levels_byte_len as usize + rep_levels_byte_len as usize,
        _ => return None,
    };
    // Nulls take no room, so a page with one is shorter. Some writers pad theirs, though.
    let (bytes, count) = (page.buffer(), page.num_values());
    let is_whole = bytes.len() == start + count as usize * size;
    let is_v1 = defined > 0 && matches!(page, Page::DataPage { .. });
    (is_whole && (!is_v1 || is_one_run(&bytes[4..start], count, defined)))
        .then(|| bytes.slice(start..))
}

/// Whether `levels` are `count` times `level`, as one run: its doubled length in groups of seven
/// bits, and then the level.
fn is_one_run(levels: &[u8], count: u32, level: i16) -> bool {
    let (mut run, mut length) = (Vec::new(), u64::from(count) << 1);
    while length >= 0x80 {
        run.push(length as u8 | 0x80);
        length >>= 7;
    }
    run.extend([length as u8, level as u8]);
    levels == run
}

/// The pages that the library is given. It asks for one only when it has been.
struct Passed(Receiver<Page>);

impl PageReader for Passed {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.0.try_recv().ok())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(None)
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Passed {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
