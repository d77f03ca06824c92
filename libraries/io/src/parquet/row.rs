//! One row of one column of the table.

use super::leaf::Record;

pub enum Row<'a, T> {
    Null,
    Dense(Record<'a, T>),
    Sparse {
        size: usize,
        indices: &'a [i64],
        values: &'a [T],
    },
}

impl<T> Row<'_, T> {
    pub fn width(&self) -> Option<usize> {
        match self {
            Self::Null => None,
            Self::Dense(record) => Some(record.len()),
            Self::Sparse { size, .. } => Some(*size),
        }
    }
}

/// `None` if the parts do not make a vector.
pub fn vector<'a, T>(
    form: &[i64],
    size: &[i64],
    indices: &'a [i64],
    values: Record<'a, T>,
) -> Option<Row<'a, T>> {
    match (form, size) {
        ([], _) => Some(Row::Null),
        ([1], _) => Some(Row::Dense(values)),
        ([0], &[size]) if size >= 0 => {
            let is_valid = indices.len() == values.values.len()
                && indices.is_sorted_by(|a, b| a < b)
                && indices.iter().all(|index| (0..size).contains(index));
            is_valid.then_some(Row::Sparse {
                size: size as usize,
                indices,
                values: values.values,
            })
        }
        _ => None,
    }
}
