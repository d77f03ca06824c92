//! Gives an array in the layout that a routine asks for, and copies only when it must.

use super::balance::{Weight, balance};
use super::cast::cast;
use super::entries::{Entry, Reader};
use super::redistribute::redistribute;
use super::scatter::scatter;
use super::storage::with_storage;
use super::target::{Target, create, granted};
use crate::error::Result;
use crate::store::{Account, Array, Dtype, Layout, Start};
use crate::team::Team;

#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Conversion {
    pub dtype: Option<Dtype>,
    pub transpose: bool,
    /// Whether the result's values must not share the source's memory.
    pub copy: bool,
    /// The storage of the result.
    pub sparse: bool,
}

impl Conversion {
    /// Changes only the layout of `array`.
    pub fn keeping(array: &Array) -> Self {
        Self {
            sparse: array.is_sparse(),
            ..Self::default()
        }
    }
}

/// Collective. The source is not an appended one.
pub fn convert(
    team: &Team,
    account: &Account,
    source: Array,
    target: &Target,
    how: Conversion,
) -> Result<Array> {
    ensure!(
        !matches!(target, Target::Appended),
        Library,
        "an appended array can only be created"
    );
    ensure!(
        !(how.sparse && matches!(target, Target::BlockCyclic(_))),
        Library,
        "a sparse array cannot be block-cyclic"
    );
    if how.sparse != source.is_sparse() {
        return change_storage(team, account, source, target, how);
    }
    let (source, copy) = match how.dtype.filter(|&dtype| dtype != source.dtype) {
        Some(dtype) => (cast(account, &source, dtype)?, false),
        None => (source, how.copy),
    };
    let mut target = target.clone();
    if !how.transpose {
        let in_place = match (&source.layout, &mut target) {
            (Layout::Rows(from), Target::Rows(to)) => {
                let to = to.get_or_insert_with(|| from.clone());
                from.check_paired(to)?;
                from.places_like(to).then(|| Layout::Rows(to.clone()))
            }
            (Layout::BlockCyclic(from), Target::BlockCyclic(to)) if from == to => {
                Some(source.layout.clone())
            }
            (Layout::Replicated, Target::Replicated) => Some(Layout::Replicated),
            _ => None,
        };
        match in_place {
            Some(layout) if !copy => return Ok(Array { layout, ..source }),
            Some(layout) if how.sparse => {
                let copy = cast(account, &source, source.dtype)?;
                return Ok(Array { layout, ..copy });
            }
            _ => {}
        }
    }
    let result = moved(team, account, &source, how.transpose, &target)?;
    // An array with no columns stands for its rows, so a routine can place them as it likes.
    let is_placing = matches!(target, Target::RowBlocks { .. }) && source.shape.columns() == 0;
    Ok(match is_placing && !how.transpose {
        true => result.in_order_of(&source),
        false => result,
    })
}

/// Collective. Storage changes in rows, and whatever else is asked is done on the sparse side.
fn change_storage(
    team: &Team,
    account: &Account,
    source: Array,
    target: &Target,
    how: Conversion,
) -> Result<Array> {
    let (anywhere, plain) = (Target::Rows(None), Conversion::default());
    let on_entries = Conversion {
        sparse: true,
        copy: false,
        ..how
    };
    if how.sparse {
        let rows = convert(team, account, source, &anywhere, plain)?;
        let mut sparse = with_storage(team, account, rows, true, false)?;
        if matches!(target, Target::Rows(None)) && !how.transpose {
            sparse = balance(team, account, sparse, Weight::Stored)?;
        }
        return convert(team, account, sparse, target, on_entries);
    }
    let cyclic = matches!(target, Target::BlockCyclic(_));
    let rows = if cyclic { &anywhere } else { target };
    let mut sparse = convert(team, account, source, rows, on_entries)?;
    if matches!(rows, Target::Rows(None)) {
        sparse = balance(team, account, sparse, Weight::Dense)?;
    }
    // Even where it could spill, a dense copy is made only if it fits the budget.
    account.check(sparse.panels.rows().saturating_mul(sparse.row_bytes()))?;
    let dense = with_storage(team, account, sparse, false, rows.is_contiguous())?;
    if cyclic {
        moved(team, account, &dense, false, target)
    } else {
        Ok(dense)
    }
}

/// Collective. A copy of `source`, or of its transpose, in the same storage. After a refusal of
/// memory the team can go on.
pub fn moved(
    team: &Team,
    account: &Account,
    source: &Array,
    transpose: bool,
    target: &Target,
) -> Result<Array> {
    let shape = if transpose {
        source.shape.transposed()
    } else {
        source.shape.clone()
    };
    if source.is_sparse() {
        let turned = |entry: Entry| if transpose { entry.transposed() } else { entry };
        let reader = Reader::new(account);
        let entries = reader.entries(source, team.rank()).map(turned);
        let made = scatter(team, account, entries, source.dtype, shape, target);
        return reader.finish(team, made);
    }
    let start = Start::for_copy_of(source);
    let mut result = granted(
        team,
        create(team, account, source.dtype, shape, target, start),
    )?;
    redistribute(team, account, source, transpose, &mut result)?;
    Ok(result)
}
