//! Copies an array's values, as their own type or a floating one, in the same layout.

use crate::error::Result;
use crate::store::{Account, Array, Dtype, Panel, Panels};

pub fn cast(account: &Account, source: &Array, dtype: Dtype) -> Result<Array> {
    ensure!(
        dtype == source.dtype || matches!(dtype, Dtype::Float64 | Dtype::Float32),
        Library,
        "convert cannot turn {} into {dtype}, only into a floating type",
        source.dtype
    );
    let mut panels = Panels::default();
    for panel in source.panels.iter() {
        let (_pin, from) = (panel.pin(account)?, panel.buffer.bytes());
        let mut buffer =
            account.dirty_buffer(from.len() as u64 / source.dtype.size() * dtype.size())?;
        let to = buffer.bytes_mut();
        match source.dtype {
            same if same == dtype => to.copy_from_slice(from),
            Dtype::Float64 => write(from, f64::from_le_bytes, dtype, to),
            Dtype::Float32 => write(from, |bytes| f32::from_le_bytes(bytes).into(), dtype, to),
            Dtype::Int64 => write(from, |bytes| i64::from_le_bytes(bytes) as f64, dtype, to),
            Dtype::Bool => write(from, |[byte]| (byte != 0).into(), dtype, to),
        }
        panels.push(Panel {
            rows: panel.rows,
            buffer,
            pattern: panel.pattern.clone(),
        });
    }
    Ok(Array {
        dtype,
        panels,
        shape: source.shape.clone(),
        layout: source.layout.clone(),
        entries: source.entries,
    })
}

fn write<const N: usize>(from: &[u8], read: impl Fn([u8; N]) -> f64, dtype: Dtype, to: &mut [u8]) {
    let values = from.as_chunks().0.iter().map(|&bytes| read(bytes));
    if dtype == Dtype::Float64 {
        values
            .zip(to.as_chunks_mut().0)
            .for_each(|(value, to)| *to = value.to_le_bytes());
    } else {
        values
            .zip(to.as_chunks_mut().0)
            .for_each(|(value, to)| *to = (value as f32).to_le_bytes());
    }
}
