//! Sparse arrays as streams of entries, and from lists of them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::convert::{Conversion, convert};
use super::scatter::scatter;
use super::settle::settle;
use super::target::{Target, granted};
use crate::error::{Error, Result};
use crate::store::plain::Words;
use crate::store::{Account, Array, Dtype, Panel, Shape};
use crate::team::Team;

#[derive(Clone, Copy)]
pub struct Entry {
    pub row: u64,
    pub column: u64,
    /// The element's bits.
    pub value: u64,
}

impl Entry {
    pub fn transposed(self) -> Self {
        Self {
            row: self.column,
            column: self.row,
            ..self
        }
    }
}

/// Reads arrays as streams, pinning a panel at a time. A stream cannot fail in the midst of a round,
/// so after a failure all of them end, and `finish` tells.
pub struct Reader<'a> {
    account: &'a Account,
    failure: OnceCell<Error>,
}

impl<'a> Reader<'a> {
    pub fn new(account: &'a Account) -> Self {
        let failure = OnceCell::new();
        Self { account, failure }
    }

    /// What `read` gives for each panel, while that is pinned.
    fn through<'s, I: Iterator + Clone>(
        &'s self,
        array: &'s Array,
        read: impl Fn(&'s Panel) -> I + Clone,
    ) -> impl Iterator<Item = I::Item> + Clone {
        let panels = array
            .panels
            .iter()
            .take_while(|_| self.failure.get().is_none());
        let pinned = panels.map_while(|panel| {
            let pin = panel
                .pin(self.account)
                .map_err(|error| self.failure.set(error));
            Some((panel, Rc::new(pin.ok()?)))
        });
        pinned.flat_map(move |(panel, pin)| read(panel).inspect(move |_| _ = &pin))
    }

    /// This rank's entries of a sparse array. Those of a replicated one count as rank 0's.
    pub fn entries<'s>(
        &'s self,
        array: &'s Array,
        rank: usize,
    ) -> impl Iterator<Item = Entry> + Clone {
        let map = array.row_map();
        let listed = map.into_iter().flat_map(|map| map.positions.iter());
        let whole = (map.is_none() && rank == 0).then_some(0..array.shape.rows());
        let positions = listed
            .map(|run| run.start..run.end())
            .chain(whole)
            .flatten();
        let rows = self.through(array, |panel| {
            let csr = panel.csr(array.dtype).expect("the array is sparse");
            (0..csr.rows()).map(move |i| csr.row(i))
        });
        (positions.zip(rows)).flat_map(|(row, entries)| {
            entries.map(move |(column, value)| Entry { row, column, value })
        })
    }

    fn elements<'s>(&'s self, array: &'s Array) -> impl Iterator<Item = u64> + Clone {
        let width = array.dtype.size() as usize;
        self.through(array, move |panel| {
            let bytes = panel.buffer.bytes();
            Words { bytes, width }.iter()
        })
    }

    /// Collective. What was `made` of its streams, if they were whole on all ranks.
    pub fn finish(&self, team: &Team, made: Result<Array>) -> Result<Array> {
        let failure = self.failure.get().cloned();
        match made {
            Ok(array) if self.account.spills() => granted(team, failure.map_or(Ok(array), Err)),
            made => made.map_err(|error| failure.unwrap_or(error)),
        }
    }
}

/// Collective. The sparse matrix whose entries are listed in three vectors.
pub fn from_entries(
    team: &Team,
    account: &Account,
    [rows, columns, values]: [Array; 3],
    shape: Shape,
) -> Result<Array> {
    let [rows, columns, values] = {
        let dense = |list, target: &Target| {
            let list = settle(team, account, list, false)?;
            let whole = list.stored_rows() == list.shape.rows();
            ensure!(
                list.shape.dimensions().len() == 1 && whole,
                Input,
                "the rows, columns and values of entries must be vectors, with no absent rows"
            );
            convert(team, account, list, target, Conversion::default())
        };
        let rows = dense(rows, &Target::Rows(None))?;
        let alike = Target::of(&rows.layout);
        [rows, dense(columns, &alike)?, dense(values, &alike)?]
    };
    ensure!(
        [rows.dtype, columns.dtype] == [Dtype::Int64; 2],
        Input,
        "the rows and columns of entries must be int64, not {} and {}",
        rows.dtype,
        columns.dtype
    );
    let reader = Reader::new(account);
    let entries = (reader.elements(&rows).zip(reader.elements(&columns)))
        .zip(reader.elements(&values))
        .map(|((row, column), value)| Entry { row, column, value });
    let (m, n) = (shape.rows(), shape.columns());
    if let Some(Entry { row, column, .. }) = entries.clone().find(|e| e.row >= m || e.column >= n) {
        return Err(error!(
            Input,
            "an entry at row {}, column {} lies outside the {m} × {n} matrix",
            row as i64,
            column as i64
        ));
    }
    let made = scatter(
        team,
        account,
        entries,
        values.dtype,
        shape,
        &Target::Rows(None),
    );
    reader.finish(team, made)
}
