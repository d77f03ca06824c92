//! The weighted mean of the logistic loss, with one margin a row (binomial) or one for each class.

use alchemist_dense::matrix::{self, Matrix};
use alchemist_dense::native::blas;
use alchemist_sdk::Result;
use alchemist_sdk::ndarray::s;

use super::classes::Classes;
use crate::linear::block::{Block, view, view_mut};
use crate::linear::descent::Loss;
use crate::linear::design::{Design, Margins};
use crate::linear::table::{Beside, Sizes};

pub struct Logistic<'a, 'j> {
    pub design: &'a Design<'a, 'j>,
    pub classes: &'a Classes,
    /// Of margins.
    pub count: usize,
}

/// The first of the largest.
pub fn likeliest(margins: &[f64]) -> usize {
    (1..margins.len()).fold(0, |top, k| if margins[k] > margins[top] { k } else { top })
}

/// Replaces `margins` by probabilities. Gives the likeliest class, and the odds against it, which
/// keep their digits however small they are.
pub fn softmax(margins: &mut [f64]) -> (usize, f64) {
    let (top, mut odds) = (likeliest(margins), 0.0);
    let largest = margins[top];
    for (k, x) in margins.iter_mut().enumerate() {
        *x = if k == top { 1.0 } else { (*x - largest).exp() };
        odds += if k == top { 0.0 } else { *x };
    }
    let share = (1.0 + odds).recip();
    margins.iter_mut().for_each(|x| *x *= share);
    (top, odds)
}

/// Gives a row's loss, and replaces its `margins` by its derivatives.
fn differentiate(margins: &mut [f64], class: usize) -> f64 {
    if let [margin] = margins {
        let sign = if class == 1 { 1.0 } else { -1.0 };
        let (lead, odds) = (sign * *margin, (-margin.abs()).exp());
        *margin = -sign * if lead > 0.0 { odds } else { 1.0 } / (1.0 + odds);
        return odds.ln_1p() + (-lead).max(0.0);
    }
    let behind = margins[likeliest(margins)] - margins[class];
    let (top, odds) = softmax(margins);
    margins[class] = if class == top {
        -odds / (1.0 + odds)
    } else {
        margins[class] - 1.0
    };
    odds.ln_1p() + behind
}

impl Logistic<'_, '_> {
    /// The pairs of classes.
    pub fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..count.max(2)).flat_map(|l| (0..l).map(move |k| (k, l)))
    }
}

impl<'j> Loss<'j> for Logistic<'_, 'j> {
    fn evaluate(&self, theta: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (classes, count) = (self.classes, self.count);
        let terms = |Margins {
                         beside,
                         values,
                         sum,
                     }: Margins| {
            let mut loss = 0.0;
            for (i, margins) in values.chunks_mut(count).enumerate() {
                let class = classes.number(beside.y[i]);
                let share = beside.share(i) * classes.factors[class];
                loss += share * differentiate(margins, class);
                margins.iter_mut().for_each(|x| *x *= share);
            }
            sum[0] += loss;
        };
        let products = self.design.product(count, Some(theta), 1, true, &terms)?;
        gradient.copy_from_slice(&products.transposed);
        let flops = 4.0 * self.design.table.entries() as f64 * count as f64;
        self.design.job.note("logistic loss", flops);
        Ok(products.sum[0])
    }

    /// Each pair of classes has a Gram matrix, weighted by the product of their probabilities. It
    /// is added to their own two blocks and taken from the two that they share, so no term cancels.
    fn hessian(&self, theta: &[f64]) -> Result<Matrix<'j, f64>> {
        let (design, classes, count) = (self.design, self.classes, self.count);
        let (map, width, known) = (design.map(), design.width(), classes.labels.len());
        let length = Self::pairs(count).count() * width * width;
        let sizes = Sizes {
            height: Design::GRAM_HEIGHT,
            scratch: Design::GRAM_HEIGHT * (2 * width + known),
            sum: length,
            effort: length / 2,
        };
        let terms = |block: &Block, beside: Beside, scratch: &mut [f64], sum: &mut [f64]| {
            let (z, scratch) = scratch.split_at_mut(beside.count * width);
            let (weighted, scratch) = scratch.split_at_mut(beside.count * width);
            let chances = &mut scratch[..beside.count * known];
            block.write(
                (map, 0),
                &|_| 1.0,
                view_mut(z, width).slice_move(s![.., ..width - 1]),
            );
            view_mut(z, width)
                .column_mut(width - 1)
                .fill(map.scale[width - 1]);
            // A binomial model's first class has a margin of zero.
            chances.fill(0.0);
            let margins = view_mut(chances, known).slice_move(s![.., known - count..]);
            blas::multiply(view(z, width), view(theta, width).t(), margins)?;
            for (i, row) in chances.chunks_mut(known).enumerate() {
                softmax(row);
                let root = (beside.share(i) * classes.factors[classes.number(beside.y[i])]).sqrt();
                row.iter_mut().for_each(|x| *x = (*x * root).sqrt());
            }
            for ((k, l), sum) in Self::pairs(count).zip(sum.chunks_mut(width * width)) {
                let rows = weighted.chunks_mut(width).zip(z.chunks(width));
                for ((to, from), roots) in rows.zip(chances.chunks(known)) {
                    let root = roots[k] * roots[l];
                    (to.iter_mut().zip(from)).for_each(|(to, from)| *to = root * from);
                }
                blas::add_gram(view(weighted, width), view_mut(sum, width))?;
            }
            Ok(())
        };
        let flops = design.table.shape().0 as f64 * length as f64;
        design.job.note("Hessian", flops);
        let mut grams = design.table.sum(sizes, None, &terms)?;
        let mut hessian = Matrix::zeros(design.job, (count * width, count * width))?;
        for ((k, l), gram) in Self::pairs(count).zip(grams.chunks_mut(width * width)) {
            let mut gram = view_mut(gram, width);
            matrix::mirror_upper(gram.view_mut());
            let blocks = [(k, k, 1.0), (l, l, 1.0), (k, l, -1.0), (l, k, -1.0)];
            for (k, l, sign) in blocks.into_iter().filter(|&(k, l, _)| k.max(l) < count) {
                let place = s![k * width..(k + 1) * width, l * width..(l + 1) * width];
                hessian
                    .view_mut()
                    .slice_mut(place)
                    .scaled_add(sign, &gram.t());
            }
        }
        Ok(hessian)
    }
}
