//! Routines that use the SDK's sparse arrays.

use alchemist_sdk::{Array, Csr, Grid, Indices, Job, Layout, Result};

/// Twice `a`, or its transpose, made in a writable copy of the layout and storage given.
pub fn twice(job: &Job) -> Result<()> {
    let (a, like): (Array, Option<Array>) = (job.argument("a")?, job.argument("like")?);
    let layout = match job.argument("layout")? {
        "rows" => like.as_deref().map_or(Layout::rows(), Layout::rows_of),
        "blocks" => Layout::row_blocks(0),
        "cyclic" => Layout::block_cyclic(Grid::default()),
        _ => Layout::replicated(),
    };
    let conversion = a.convert(layout).transposed(job.argument("transpose")?);
    let mut copy = conversion
        .sparse(job.argument("sparse")?)
        .writable::<f64>()?;
    if copy.is_sparse() {
        for panel in copy.sparse_panels_mut() {
            panel?.values_mut().iter_mut().for_each(|x| *x *= 2.0);
        }
    } else {
        for panel in copy.panels_mut() {
            panel?.view_mut().map_inplace(|x| *x *= 2.0);
        }
    }
    job.output("twice", &copy.freeze())
}

/// A row (row, column, value) for each entry, read a row at a time; the total of the entries; and
/// the most that a rank holds.
pub fn listed(job: &Job) -> Result<()> {
    let a: Array = job.argument("a")?;
    let a = a.convert(Layout::rows()).sparse(true).shared::<f64>()?;
    let mut flat = Vec::new();
    for row in 0..a.info().local_rows {
        let (panel, i) = (a.sparse_panel(row)?, a.positions(row)?.start);
        flat.extend(
            panel
                .view()
                .row(0)
                .flat_map(|(j, x)| [i as f64, j as f64, x]),
        );
    }
    let mut list = job.appender::<f64>(&[3])?;
    let mut panel = list.append(a.info().local_entries)?;
    let values = panel.view_mut().into_slice();
    values.expect("a panel has no gaps").copy_from_slice(&flat);
    drop(panel);
    let mut most = [a.info().local_entries as i64];
    job.max(&mut most)?;
    job.output("list", &list.freeze()?)?;
    job.output("entries", a.info().entries.map_or(-1, |n| n as i64))?;
    job.output("most", most[0])
}

/// `a` with `columns` columns, built twice by rank 0: from its rows and from its entries. Each row
/// is given backwards and then forwards, with half its values.
pub fn rebuilt(job: &Job) -> Result<()> {
    let (a, columns): (Array, i64) = (job.argument("a")?, job.argument("columns")?);
    let a = a
        .convert(Layout::replicated())
        .sparse(true)
        .shared::<f64>()?;
    let (mut by_rows, mut by_entries) = (job.sparse_appender()?, job.entries()?);
    let panel = a.sparse_panel(0)?;
    let csr = panel.view();
    for i in (0..csr.rows()).filter(|_| job.rank() == 0) {
        let row: Vec<_> = csr.row(i).map(|(j, x)| (j as u64, x / 2.0)).collect();
        let (indices, values): (Vec<_>, Vec<_>) = row.iter().rev().chain(&row).copied().unzip();
        by_rows.append(Csr {
            starts: &[0, values.len()],
            indices: Indices::Wide(&indices),
            values: &values,
        })?;
        let indices: Vec<_> = indices.iter().map(|&j| j as i64).collect();
        by_entries.extend(&vec![i as i64; values.len()], &indices, &values)?;
    }
    job.output("by_rows", &by_rows.finish(columns as usize)?)?;
    job.output(
        "by_entries",
        &by_entries.finish([csr.rows(), columns as usize])?,
    )
}

/// `a` in another shape, by the server.
pub fn reshape(job: &Job) -> Result<()> {
    let (a, shape): (Array, Vec<i64>) = (job.argument("a")?, job.list("shape")?);
    let shape: Vec<usize> = shape.into_iter().map(|length| length as usize).collect();
    job.output("reshaped", &a.reshape(&shape)?)
}
