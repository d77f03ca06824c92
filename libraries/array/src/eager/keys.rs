//! Gives selected or joined rows the keys that they had.
//!
//! The keys travel as rows of bytes, through the routines that moved the values.

use alchemist_sdk::{Array, Dtype, Error, Job, Keys, Layout, Parameter, Part, Result, Routine};

use super::index::take::take;
use super::{arguments, flat, join, place};

/// It is no part of UTF-8, so it can fill up a string's row.
const FILLER: u8 = 0xff;

pub fn routine() -> Routine {
    let help = "The array a, with the keys of some rows of the sources. It fails if one repeats.";
    let sources = "Arrays with keys of one type, whose rows count on from each to the next.";
    let rows = "For each row of a, its row among the sources'. The default is all, in order.";
    Routine::new("with_keys_of", help, run)
        .parameter(Parameter::array("a", "Any array.").sparse())
        .parameter(Parameter::array("sources", sources).sparse().list())
        .parameter(
            Parameter::array("rows", rows)
                .dtypes(&[Dtype::Int64])
                .optional(),
        )
}

fn run(job: &Job) -> Result<()> {
    let (a, sources) = (arguments::array(job, "a")?, job.list::<Array>("sources")?);
    let lacking = || Error::input("every source needs keys, and all of one type");
    let keys = sources
        .iter()
        .map(|source| source.keys()?.ok_or_else(lacking));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let (name, first) = keys.first().ok_or_else(lacking)?;
    let is_text = matches!(first, Keys::Text(_));
    let mut width = [8];
    for (_, keys) in &keys {
        match keys {
            Keys::Text(strings) if is_text => {
                width[0] = (strings.iter()).fold(width[0], |most, key| most.max(key.len() as i64));
            }
            Keys::Int(_) if !is_text => {}
            _ => return Err(lacking()),
        }
    }
    job.max(&mut width)?;

    let encoded = sources.iter().zip(&keys);
    let encoded = encoded.map(|(source, (_, keys))| encode(source, keys, width[0] as usize));
    let mut encoded = encoded.collect::<Result<Vec<_>>>()?;
    let mut bytes = match encoded.len() {
        1 => encoded.remove(0),
        _ => join::end_to_end::<u8>(&{ encoded })?,
    };
    if let Some(rows) = job.argument::<Option<Array>>("rows")? {
        arguments::require(rows.info().shape.len() == 1, || {
            "rows must be a vector".into()
        })?;
        bytes = take::<u8>(&bytes, &rows, 1)?;
    }
    let keys = decode(&*place::onto(&bytes, &a)?, is_text)?;
    job.output("keyed", &a.with_keys(name, &keys)?)
}

/// Collective.
fn encode<'j>(source: &Array<'j>, keys: &Keys, width: usize) -> Result<Array<'j>> {
    let shape = [source.info().rows, width];
    let mut bytes = source.job().zeros(&shape, Layout::rows_of(source))?;
    let all = flat::all(&bytes);
    flat::walk_mut(&mut bytes, all, &mut |at, to| {
        to.fill(FILLER);
        for (to, row) in to.chunks_exact_mut(width).zip(at / width..) {
            match keys {
                Keys::Int(integers) => to.copy_from_slice(&integers[row].to_le_bytes()),
                Keys::Text(strings) => {
                    let key = strings.get(row).as_bytes();
                    to[..key.len()].copy_from_slice(key);
                }
            }
        }
        Ok(())
    })?;
    Ok(bytes.freeze().untyped())
}

fn decode(bytes: &Part<u8>, is_text: bool) -> Result<Keys<'static>> {
    let mut keys = match is_text {
        true => Keys::Text(Default::default()),
        false => Keys::Int(Default::default()),
    };
    flat::walk(bytes, flat::all(bytes), &mut |_, rows| {
        match &mut keys {
            Keys::Int(integers) => {
                let words = rows.as_chunks().0.iter();
                (integers.to_mut()).extend(words.map(|&word| i64::from_le_bytes(word)));
            }
            Keys::Text(strings) => {
                for row in rows.chunks_exact(bytes.info().columns) {
                    strings.push(row.utf8_chunks().next().map_or("", |text| text.valid()));
                }
            }
        }
        Ok(())
    })?;
    Ok(keys)
}
