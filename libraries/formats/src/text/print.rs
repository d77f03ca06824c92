//! Prints values so that every common reader gets the same ones back.

use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;

use crate::text::number::Kind;

/// A type that can be written as text.
pub trait Print: Copy {
    /// The type that the text is read back as.
    const KIND: Kind;

    /// Adds the shortest text that reads back to this value.
    fn print(self, text: &mut Vec<u8>);
}

impl Print for f64 {
    const KIND: Kind = Kind::Real;

    fn print(self, text: &mut Vec<u8>) {
        let mut buffer = ryu::Buffer::new();
        // Spark takes no other spelling, and NumPy, pandas and SciPy take any.
        text.extend_from_slice(match self {
            Self::INFINITY => b"Inf",
            Self::NEG_INFINITY => b"-Inf",
            _ => buffer.format(self).as_bytes(),
        });
    }
}

impl Print for f32 {
    const KIND: Kind = Kind::Real;

    /// Readers parse text as float64, where the shortest float32 text would be another value.
    fn print(self, text: &mut Vec<u8>) {
        f64::from(self).print(text);
    }
}

impl Print for i64 {
    const KIND: Kind = Kind::Integer;

    fn print(self, text: &mut Vec<u8>) {
        text.extend_from_slice(itoa::Buffer::new().format(self).as_bytes());
    }
}

impl Print for u8 {
    const KIND: Kind = Kind::Integer;

    fn print(self, text: &mut Vec<u8>) {
        text.push(if self == 0 { b'0' } else { b'1' });
    }
}

/// `text` as a gzip member. Members that follow each other are one valid file.
pub fn gzipped(text: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    // Digits hardly repeat, so a longer search for matches gains little.
    let mut encoder = GzEncoder::new(text, Compression::new(2));
    encoder
        .read_to_end(&mut packed)
        .expect("memory can always be read");
    packed
}
