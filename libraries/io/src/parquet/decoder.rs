//! Decoding a stored column's values, as the type of the result.

use alchemist_formats::binary::Kind;
use half::f16;
use parquet::basic::Type as Physical;
use parquet::column::page::PageReader;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType,
    Int32Type, Int64Type,
};
use parquet::errors::Result;
use parquet::schema::types::ColumnDescPtr;

use super::decimal::{decimal, wide_decimal};
use super::file::damaged;
use super::plain::Plain;
use super::schema::Element;
use crate::value::{self, Value};

/// The stored form of some rows.
#[derive(Default)]
pub struct Batch<T> {
    /// Those that are not null.
    pub values: Vec<T>,
    /// How deep each place is defined. It may be empty if nothing is null.
    pub definitions: Vec<i16>,
    /// 0 at each row's first place. Empty unless the column is a list.
    pub repetitions: Vec<i16>,
}

pub trait Decoder<T> {
    /// Adds up to `rows` rows to the batch, and gives how many.
    fn read(&mut self, rows: usize, batch: &mut Batch<T>) -> Result<usize>;
    fn skip(&mut self, rows: usize) -> Result<usize>;
}

struct Converting<P: DataType, F> {
    reader: ColumnReaderImpl<P>,
    stored: Vec<P::T>,
    /// `None` is a number that int64 cannot hold.
    convert: F,
}

impl<P: DataType, T: Default, F: Fn(&P::T) -> Option<T>> Decoder<T> for Converting<P, F> {
    fn read(&mut self, rows: usize, batch: &mut Batch<T>) -> Result<usize> {
        self.stored.clear();
        let (definitions, repetitions) =
            (Some(&mut batch.definitions), Some(&mut batch.repetitions));
        let (count, ..) =
            self.reader
                .read_records(rows, definitions, repetitions, &mut self.stored)?;
        let (start, mut all_fit) = (batch.values.len(), true);
        (batch.values).resize_with(start + self.stored.len(), T::default);
        for (value, stored) in batch.values[start..].iter_mut().zip(&self.stored) {
            match (self.convert)(stored) {
                Some(converted) => *value = converted,
                None => all_fit = false,
            }
        }
        (all_fit.then_some(count)).ok_or_else(|| damaged("it holds a number that int64 cannot"))
    }

    fn skip(&mut self, rows: usize) -> Result<usize> {
        self.reader.skip_records(rows)
    }
}

/// A stored column, and its pages in one row group.
pub type Chunk = (ColumnDescPtr, Box<dyn PageReader>);
pub type Boxed<T> = Box<dyn Decoder<T>>;

pub fn texts(chunk: Chunk) -> Boxed<ByteArray> {
    by_library::<ByteArrayType, _>(chunk, |text| Some(text.clone()))
}

pub fn numbers<T: Value>(chunk: Chunk, element: Element) -> Result<Boxed<T>> {
    let (integer, float) = (|n| Some(T::of_integer(n)), |n| Some(T::of_float(n)));
    if let Element::Decimal { scale } = element {
        let scaled = move |digits| float(decimal(digits, scale));
        let wide = move |bytes: &[u8]| float(wide_decimal(bytes, scale));
        return Ok(match chunk.0.physical_type() {
            Physical::INT32 => by_library::<Int32Type, _>(chunk, move |&n| scaled(n.into())),
            Physical::INT64 => by_library::<Int64Type, _>(chunk, move |&n| scaled(n.into())),
            Physical::BYTE_ARRAY => by_library::<ByteArrayType, _>(chunk, move |n| wide(n.data())),
            _ => by_library::<FixedLenByteArrayType, _>(chunk, move |n| wide(n.data())),
        });
    }
    macro_rules! fixed {
        ($stored:ty, $number:ty, $convert:expr) => {
            Plain::boxed(
                chunk,
                |chunk| by_library::<$stored, _>(chunk, |&n| Some($convert((n as $number).into()))),
                |bytes| $convert(<$number>::from_le_bytes(bytes).into()),
            )
        };
    }
    let is_unsigned = matches!(element, Element::Number(scalar) if scalar.kind == Kind::Unsigned);
    Ok(match chunk.0.physical_type() {
        Physical::BOOLEAN => by_library::<BoolType, _>(chunk, move |&flag| integer(flag.into())),
        Physical::INT32 if is_unsigned => fixed!(Int32Type, u32, T::of_integer),
        Physical::INT32 => fixed!(Int32Type, i32, T::of_integer),
        Physical::INT64 if is_unsigned => {
            by_library::<Int64Type, _>(chunk, |&bits| value::of_unsigned(bits as u64))
        }
        Physical::INT64 => fixed!(Int64Type, i64, T::of_integer),
        Physical::FLOAT => fixed!(FloatType, f32, T::of_float),
        Physical::DOUBLE => fixed!(DoubleType, f64, T::of_float),
        Physical::FIXED_LEN_BYTE_ARRAY => by_library::<FixedLenByteArrayType, _>(chunk, move |n| {
            float(
                f16::from_le_bytes(n.data().try_into().ok()?)
                    .to_f32()
                    .into(),
            )
        }),
        _ => return Err(damaged("it does not hold numbers")),
    })
}

fn by_library<P: DataType, T: Default>(
    (column, pages): Chunk,
    convert: impl Fn(&P::T) -> Option<T> + 'static,
) -> Boxed<T> {
    Box::new(Converting {
        reader: ColumnReaderImpl::<P>::new(column, pages),
        stored: Vec::new(),
        convert,
    })
}
