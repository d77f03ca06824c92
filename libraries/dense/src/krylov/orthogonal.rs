//! Makes distributed vectors orthonormal in place, whatever their rank.
//!
//! It is block Gram–Schmidt with Cholesky QR inside, repeated until a round starts from nearly
//! orthonormal vectors. A round takes one sum over the ranks, of the inner products. All ranks
//! decide from the same bits by scalar arithmetic, and so decide alike.

use std::ops::Range;

use alchemist_sdk::ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, s};
use alchemist_sdk::{ArrayMut, Error, Part, Result};

use super::{Random, Space};
use crate::long_sum::LongSum;
use crate::matrix::Matrix;
use crate::native::{Scalar, blas};
use crate::operand::{Operand, magnitude, overflow, safe_range, unit_scale};
use crate::qr::{self, Qr};
use crate::{ranges, rows};

/// A round is the last if it starts this close to orthonormal, in the Frobenius norm of cosines.
const MOST_COSINES: f64 = 0.5;
/// A squared pivot of fewer ε than this, for unit vectors, is too inexact to divide by.
const LEAST_PIVOT: f64 = 1000.0;
/// Each failed round shortens a lone vector a hundredfold or more. After so many it is nothing.
const VANISHING_ROUNDS: usize = 4;
/// Two rounds are usual, and a vector that vanishes takes eight.
const MOST_ROUNDS: usize = 20;
/// The most vectors that are taken together, which bounds the scalar work.
const WIDEST_BLOCK: usize = 64;

/// Collective. Replaces the columns of `x` from `first` on by vectors that are orthonormal, and
/// orthogonal to those before, which must be orthonormal too. Gives the old in terms of all the new.
pub fn orthonormalise<'j, T: Scalar>(
    space: &Space<'j, T>,
    x: &mut ArrayMut<'j, T>,
    first: usize,
    random: &mut Random,
) -> Result<Array2<f64>> {
    let count = x.info().columns;
    if first == 0 && must_stream(x)? {
        let old = Operand::computed(std::mem::replace(x, space.zeros(0)?).freeze());
        let Qr { q, r } = qr::tall(&old, true)?;
        *x = q.expect("Q was asked for");
        return Ok(r.panel(0)?.view().mapv(T::into));
    }
    let mut r = Array2::zeros((count, count - first));
    with_pieces(x, |pieces| {
        for block in ranges(count - first, WIDEST_BLOCK) {
            let columns = first + block.start..first + block.end;
            let place = r.slice_mut(s![..columns.end, block]);
            extend(space, pieces, columns, 0, random)?.assign_to(place);
        }
        Ok(())
    })?;
    Ok(r)
}

/// Collective. Replaces the columns of `x` from `first` on by random orthonormal vectors.
pub fn complete<'j, T: Scalar>(
    space: &Space<'j, T>,
    x: &mut ArrayMut<'j, T>,
    first: usize,
    random: &mut Random,
) -> Result<()> {
    let columns = first..x.info().columns;
    with_pieces(x, |pieces| {
        space.randomise(pieces, columns, random);
        Ok(())
    })?;
    orthonormalise(space, x, first, random).map(drop)
}

/// Collective. Whether `x` is too large to be pinned whole, and a copy of it can spill.
fn must_stream<T>(x: &Part<T>) -> Result<bool> {
    let (job, info) = (x.job(), x.info());
    if info.rows * info.columns * size_of::<T>() <= job.panel_bytes() {
        return Ok(false);
    }
    let bytes = (info.local_rows * info.columns * size_of::<T>()) as u64;
    let fits = bytes <= job.memory_free() / 2 || job.array_room() <= job.memory_free();
    Ok(!job.all(fits)?)
}

fn with_pieces<T: Scalar>(
    x: &mut ArrayMut<T>,
    work: impl FnOnce(&mut [ArrayViewMut2<T>]) -> Result<()>,
) -> Result<()> {
    let mut panels = x.panels_mut().collect::<Result<Vec<_>>>()?;
    work(&mut panels.iter_mut().map(|p| p.view_mut()).collect::<Vec<_>>())
}

/// Collective. As `orthonormalise`, for the columns `block` of local rows that are given in
/// `pieces`. A column that adds nothing new gets a random direction. If the block is known to be
/// nearly orthogonal to the columns before `recent`, the first round leaves those out.
pub(super) fn extend<T: Scalar>(
    space: &Space<T>,
    pieces: &mut [ArrayViewMut2<T>],
    block: Range<usize>,
    recent: usize,
    random: &mut Random,
) -> Result<Array2<f64>> {
    let (at, width) = (block.start, block.len());
    // The block as it came is always the present columns times these weights.
    let mut weights = Array2::zeros((block.end, width));
    weights.slice_mut(s![at.., ..]).diag_mut().fill(1.0);
    let mut failures = 0;
    for round in 0..MOST_ROUNDS {
        let from = if round == 0 { recent } else { 0 };
        let products = inner_products(space, pieces, from, &block)?;
        let (overlaps, gram) = products.view().split_at(Axis(0), at - from);
        if !gram.diag().iter().all(|x| safe_range().contains(&x.sqrt())) {
            let scales = normalise(space, pieces, &block, random)?;
            (weights.outer_iter_mut().skip(at).zip(scales)).for_each(|(mut row, by)| row *= by);
            continue;
        }
        let factor = Factor::of(overlaps, gram);
        for piece in pieces.iter_mut() {
            for rows in piece.axis_chunks_iter_mut(Axis(0), rows::STRIDE) {
                space.job().check_cancelled()?;
                let (basis, own) = rows
                    .slice_move(s![.., from..block.end])
                    .split_at(Axis(1), at - from);
                update(basis.view(), overlaps, own, factor.as_ref())?;
            }
        }
        let (mut above, mut own) = weights.view_mut().split_at(Axis(0), at);
        let mut above = above.slice_mut(s![from.., ..]);
        above += &overlaps.mapv(T::into).dot(&own);
        let Some(Factor { r, is_close }) = factor else {
            failures += 1;
            if width > 1 && failures == 2 {
                return in_halves(space, pieces, block, weights, random);
            }
            if failures == VANISHING_ROUNDS {
                space.randomise(pieces, block.clone(), random);
                own.fill(0.0);
                failures = 0;
            }
            continue;
        };
        r.mapv(T::into).dot(&own).assign_to(own);
        if is_close && from == 0 {
            return Ok(weights);
        }
    }
    Err(Error::numerical(
        "the iteration's vectors could not be made orthogonal; try another seed",
    ))
}

/// Collective. Finishes `extend` for a block whose vectors are too nearly dependent for Cholesky.
fn in_halves<T: Scalar>(
    space: &Space<T>,
    pieces: &mut [ArrayViewMut2<T>],
    block: Range<usize>,
    mut weights: Array2<f64>,
    random: &mut Random,
) -> Result<Array2<f64>> {
    let own = weights.slice(s![block.clone(), ..]).to_owned();
    weights.slice_mut(s![block.clone(), ..]).fill(0.0);
    for half in ranges(block.len(), block.len().div_ceil(2)) {
        let columns = block.start + half.start..block.start + half.end;
        let mut place = weights.slice_mut(s![..columns.end, ..]);
        place += &extend(space, pieces, columns, 0, random)?.dot(&own.slice(s![half, ..]));
    }
    Ok(weights)
}

/// Collective. Those of the columns from `from` to the end of `block`, with the block.
fn inner_products<'j, T: Scalar>(
    space: &Space<'j, T>,
    pieces: &[ArrayViewMut2<T>],
    from: usize,
    block: &Range<usize>,
) -> Result<Matrix<'j, T>> {
    let mut sum = LongSum::new(space.job(), (block.end - from, block.len()))?;
    for rows in pieces
        .iter()
        .flat_map(|piece| piece.axis_chunks_iter(Axis(0), rows::STRIDE))
    {
        let (all, own) = (s![.., from..block.end], s![.., block.clone()]);
        let term = sum.term(rows.nrows())?;
        blas::gemm(
            T::one(),
            rows.slice(all).t(),
            rows.slice(own),
            T::one(),
            term,
        )?;
    }
    sum.finish()
}

/// Collective. Brings each column's largest element near 1, or gives a zero column random values.
/// Gives the old columns as multiples of the new.
fn normalise<T: Scalar>(
    space: &Space<T>,
    pieces: &mut [ArrayViewMut2<T>],
    block: &Range<usize>,
    random: &mut Random,
) -> Result<Vec<f64>> {
    let of_column = |j| {
        let values = pieces.iter().flat_map(|piece| piece.column(j));
        values.copied().map(magnitude).fold(T::zero(), T::max)
    };
    let mut largest: Vec<T> = block.clone().map(of_column).collect();
    space.job().max(&mut largest)?;
    let multiples = block.clone().zip(largest).map(|(j, largest)| {
        if largest.is_infinite() {
            return Err(overflow::<T>());
        }
        if largest.is_zero() {
            space.randomise(pieces, j..j + 1, random);
            return Ok(0.0);
        }
        let scale = unit_scale(largest);
        (pieces.iter_mut()).for_each(|piece| piece.column_mut(j).map_inplace(|x| *x *= scale));
        Ok(scale.into().recip())
    });
    multiples.collect()
}

/// The Cholesky factor of the Gram matrix that a block has once its overlaps are taken away.
struct Factor<T> {
    r: Array2<T>,
    /// Whether the block was so nearly orthogonal, in itself and to the basis, that this is exact.
    is_close: bool,
}

impl<T: Scalar> Factor<T> {
    fn of(overlaps: ArrayView2<T>, gram: ArrayView2<T>) -> Option<Self> {
        let lengths: Vec<f64> = gram.diag().iter().map(|&x| x.into().sqrt()).collect();
        let mut r = Array2::<f64>::zeros(gram.dim());
        let mut distance = 0.0;
        for j in 0..lengths.len() {
            for i in 0..=j {
                let pairs = overlaps.column(i).into_iter().zip(overlaps.column(j));
                let lost: f64 = pairs.map(|(&x, &y)| x.into() * y.into()).sum();
                let cosine = (gram[(i, j)].into() - lost) / lengths[i] / lengths[j];
                let rest = cosine - (0..i).map(|k| r[(k, i)] * r[(k, j)]).sum::<f64>();
                if i < j {
                    distance += 2.0 * cosine * cosine;
                    r[(i, j)] = rest / r[(i, i)];
                } else if rest >= LEAST_PIVOT * T::epsilon().into() {
                    distance += (1.0 - cosine) * (1.0 - cosine);
                    r[(j, j)] = rest.sqrt();
                } else {
                    return None;
                }
            }
        }
        let scaled = |(i, j)| T::of(r[(i, j)] * lengths[j]);
        Some(Self {
            r: Array2::from_shape_fn(gram.dim().f(), scaled),
            is_close: distance.sqrt() <= MOST_COSINES,
        })
    }
}

/// Block ← (block − basis · overlaps) R⁻¹, or without a factor just the difference.
fn update<T: Scalar>(
    basis: ArrayView2<T>,
    overlaps: ArrayView2<T>,
    mut block: ArrayViewMut2<T>,
    factor: Option<&Factor<T>>,
) -> Result<()> {
    if !basis.is_empty() {
        blas::gemm(-T::one(), basis, overlaps, T::one(), block.view_mut())?;
    }
    factor.map_or(Ok(()), |factor| {
        blas::divide_by_upper(block, factor.r.view())
    })
}
