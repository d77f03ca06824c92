//! Sends each of many numbers to the rank that owns it, in rounds of bounded size.

use std::ops::Range;

use alchemist_sdk::{Array, ArrayMut, Buffer, Element, Job, Result};

use super::owners::Owners;
use super::{flat, place};

/// What a rank sends in a round. It is large enough to hide the round's collectives.
const ROUND_BYTES: usize = 4 << 20;

/// Items in the order of their destinations. Those for one destination stay in order.
pub struct Route<'j> {
    destinations: Buffer<'j, i64>,
    order: Buffer<'j, i64>,
    /// How many go to each.
    pub counts: Vec<usize>,
}

impl<'j> Route<'j> {
    pub fn new(job: &'j Job, destinations: usize) -> Result<Self> {
        Ok(Self {
            destinations: job.buffer(0)?,
            order: job.buffer(0)?,
            counts: vec![0; destinations],
        })
    }

    /// An item whose destination is one beyond the last goes nowhere.
    pub fn plan(&mut self, destinations: impl ExactSizeIterator<Item = usize>) -> Result<()> {
        let items = destinations.len();
        self.destinations.grow(items)?;
        self.order.grow(items)?;
        let (noted, order) = (&mut self.destinations[..items], &mut self.order[..]);
        let mut next = vec![0; self.counts.len() + 1];
        for (noted, destination) in noted.iter_mut().zip(destinations) {
            *noted = destination as i64;
            next[destination] += 1;
        }
        let known = self.counts.len();
        self.counts.copy_from_slice(&next[..known]);
        (next.iter_mut()).fold(0, |start, count| start + std::mem::replace(count, start));
        for (item, &destination) in (0..).zip(&*noted) {
            let next = &mut next[destination as usize];
            order[*next] = item;
            *next += 1;
        }
        Ok(())
    }

    /// The items' numbers.
    pub fn order(&self) -> &[i64] {
        &self.order[..self.counts.iter().sum()]
    }

    /// Collective. Sends the items, each of `width` values, to the ranks that are their
    /// destinations. Gives how many came from each rank, whose values are then in `mail.incoming`.
    pub fn send<T: Element>(
        &self,
        items: &[T],
        width: usize,
        mail: &mut Mail<'j, T>,
    ) -> Result<Vec<usize>> {
        mail.outgoing.grow(self.order().len() * width)?;
        for (to, &item) in mail.outgoing.chunks_exact_mut(width).zip(self.order()) {
            flat::copy(&items[item as usize * width..][..width], to);
        }
        mail.exchange(&self.counts, width)
    }
}

/// The buffers of an exchange, which are kept from round to round.
pub struct Mail<'j, T> {
    job: &'j Job,
    pub outgoing: Buffer<'j, T>,
    pub incoming: Buffer<'j, T>,
}

impl<'j, T: Element> Mail<'j, T> {
    pub fn new(job: &'j Job) -> Result<Self> {
        let (outgoing, incoming) = (job.buffer(0)?, job.buffer(0)?);
        Ok(Self {
            job,
            outgoing,
            incoming,
        })
    }

    /// Collective. Sends each rank so many items of `outgoing`, and gives how many came from each.
    pub fn exchange(&mut self, counts: &[usize], width: usize) -> Result<Vec<usize>> {
        let mut rest = &self.outgoing[..];
        let message = |count: &usize| rest.split_off(..count * width).expect("they were written");
        let messages: Vec<_> = counts.iter().map(message).collect();
        let came = self.job.exchange_into(&messages, &mut self.incoming)?;
        Ok(came.into_iter().map(|length| length / width).collect())
    }
}

/// The rounds in which every rank goes through its items.
pub struct Rounds {
    items: usize,
    /// The most items in a round.
    pub each: usize,
    pub count: usize,
    /// Rounds before this rank's first item.
    wait: usize,
}

impl Rounds {
    /// Collective. The most items in a round, if each has `bytes` of payload. If a round may have
    /// to read spilled panels, pass `few`: rounds are then as large as the budget allows.
    pub fn size(job: &Job, bytes: usize, few: bool) -> Result<usize> {
        // All ranks may write to the same one, which holds an item in a few buffers.
        let room = job.memory_free() as i64 / 8 / job.ranks() as i64;
        let mut room = [room, -i64::from(few)];
        job.min(&mut room)?;
        let room = match room {
            [room, 0] => ROUND_BYTES.min(room as usize),
            [room, _] => room as usize,
        };
        Ok((room / (bytes + 24)).max(1))
    }

    /// Collective. For `items` on this rank. The rest is as for `size`.
    pub fn new(job: &Job, items: usize, bytes: usize, few: bool) -> Result<Self> {
        let each = Self::size(job, bytes, few)?.min(items.max(1));
        let mut count = [items.div_ceil(each) as i64];
        job.max(&mut count)?;
        let count = count[0] as usize;
        Ok(Self {
            items,
            each,
            count,
            wait: 0,
        })
    }

    /// Collective. From now on only one rank has items in a round, the lowest first.
    pub fn take_turns(&mut self, job: &Job) -> Result<()> {
        let counts = place::gather(job, &[self.items.div_ceil(self.each) as i64])?.concat();
        let sum = |counts: &[i64]| counts.iter().sum::<i64>() as usize;
        (self.wait, self.count) = (sum(&counts[..job.rank()]), sum(&counts));
        Ok(())
    }

    /// As many on every rank, so some may be empty.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        let start = |round: usize| self.items.min(round.saturating_sub(self.wait) * self.each);
        (0..self.count).map(move |round| start(round)..start(round + 1))
    }
}

/// Gives the cells that answer some questions. The answers start as zeros.
pub type Answer<'a, T> = &'a dyn Fn(&[i64], &mut [T]) -> Result<()>;

/// A question for each cell of a result, and who answers it.
pub struct Survey<'a, T> {
    /// Gives this rank's questions, from some number on.
    pub questions: &'a dyn Fn(usize, &mut [i64]) -> Result<()>,
    /// `None` if every rank can answer all.
    pub owners: Option<&'a Owners>,
    pub answer: Answer<'a, T>,
    /// Of a cell, and not 0.
    pub width: usize,
    /// See `Rounds::size`.
    pub few_rounds: bool,
}

impl<T: Element> Survey<'_, T> {
    /// Collective. Puts the answers in `result`, which is zeros.
    pub fn run(&self, result: &mut ArrayMut<T>) -> Result<()> {
        let (job, width) = (result.job(), self.width);
        let cells = flat::all(result).len() / width;
        let rounds = Rounds::new(job, cells, width * size_of::<T>(), self.few_rounds)?;
        let (mut questions, mut route) = (job.buffer(rounds.each)?, Route::new(job, job.ranks())?);
        let (mut asked, mut answers) = (Mail::new(job)?, Mail::<T>::new(job)?);
        for round in rounds.iter() {
            let (mut questions, start) = (&mut questions[..round.len()], round.start * width);
            (self.questions)(round.start, questions)?;
            let owners = self.owners;
            if owners.is_none_or(|owners| owners.all_with(job.rank(), questions)) {
                flat::walk_mut(result, start..round.end * width, &mut |at, cells| {
                    (self.answer)(
                        &questions[(at - start) / width..][..cells.len() / width],
                        cells,
                    )
                })?;
                questions = &mut [];
            }
            let Some(owners) = owners else { continue };
            route.plan(questions.iter().map(|&question| owners.of(question)))?;
            let counts = route.send(questions, 1, &mut asked)?;
            let count = counts.iter().sum();
            answers.outgoing.grow(count * width)?;
            let cells = &mut answers.outgoing[..count * width];
            cells.fill(T::default());
            (self.answer)(&asked.incoming[..count], cells)?;
            answers.exchange(&counts, width)?;

            answers.outgoing.grow(questions.len() * width)?;
            let cells = &mut answers.outgoing[..questions.len() * width];
            for (from, &item) in answers.incoming.chunks_exact(width).zip(route.order()) {
                flat::copy(from, &mut cells[item as usize * width..][..width]);
            }
            flat::write(result, start, cells)?;
        }
        Ok(())
    }
}

/// Collective. Whether every rank should have all of `a`, to answer `questions` in all by itself.
pub fn is_worth_copying<T: Element>(a: &Array<T>, questions: usize) -> Result<bool> {
    let (job, size) = (a.job(), a.info().rows.saturating_mul(a.info().columns));
    let fits = size.saturating_mul(size_of::<T>())
        <= (job.memory_free() as usize / 8).min(8 * ROUND_BYTES);
    job.all(job.ranks() > 1 && !a.is_sparse() && fits && size <= questions / job.ranks())
}
