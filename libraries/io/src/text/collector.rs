//! Gathers parsed rows into a dense array.

use alchemist_sdk::{Appender, Array, Element, Job, Result};

use crate::dense::{self, Dense};
use crate::share::Share;

/// A whole number of huge pages, which are much quicker to touch than small ones.
const PANEL_BYTES: usize = 4 << 20;

pub enum Collector<'j, T> {
    /// The rows are not counted yet. They wait until they fill a panel.
    Growing {
        array: Appender<'j, T>,
        waiting: Vec<T>,
        rows: usize,
        columns: usize,
        panel_values: usize,
    },
    /// They are a known share of a selection.
    Fixed { array: Dense<'j, T>, rows: usize },
}

impl<'j, T: Element> Collector<'j, T> {
    /// Collective.
    pub fn new(job: &'j Job, row_shape: &[usize], share: Option<&Share>) -> Result<Self> {
        Ok(match share {
            None => Self::Growing {
                array: job.appender(row_shape)?,
                waiting: Vec::new(),
                rows: 0,
                columns: row_shape.iter().product(),
                panel_values: PANEL_BYTES.min(job.panel_bytes()) / size_of::<T>(),
            },
            Some(share) => Self::Fixed {
                array: Dense::new(job, &[&[share.total], row_shape].concat(), share.len())?,
                rows: 0,
            },
        })
    }

    /// Adds `count` rows, in the files' order.
    pub fn push(&mut self, count: usize, values: &[T]) -> Result<()> {
        match self {
            Self::Growing {
                array,
                waiting,
                rows,
                columns,
                panel_values,
            } => {
                waiting.extend_from_slice(values);
                *rows += count;
                let panel_rows = (*panel_values / (*columns).max(1)).max(1);
                while *rows >= panel_rows {
                    append(array, panel_rows, &waiting[..panel_rows * *columns])?;
                    waiting.drain(..panel_rows * *columns);
                    *rows -= panel_rows;
                }
            }
            Self::Fixed { array, rows } => {
                array.write(*rows, values)?;
                *rows += count;
            }
        }
        Ok(())
    }

    /// Collective. The array, with its rows in the order that the same `share` asks for.
    pub fn finish(self, share: Option<&Share>) -> Result<Array<'j, T>> {
        match self {
            Self::Growing {
                mut array,
                waiting,
                rows,
                ..
            } => {
                if rows > 0 {
                    append(&mut array, rows, &waiting)?;
                }
                array.freeze()
            }
            Self::Fixed { array, .. } => array.restored(share.expect("it was made for a share")),
        }
    }
}

fn append<T: Element>(array: &mut Appender<'_, T>, rows: usize, values: &[T]) -> Result<()> {
    dense::values(&mut array.append(rows)?).copy_from_slice(values);
    Ok(())
}
