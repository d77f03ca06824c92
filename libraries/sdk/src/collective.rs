//! Messages among the ranks of a call.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::buffer::Buffer;
use crate::element::Element;
use crate::error::{Error, Result, signed};
use crate::job::Job;
use crate::mpi::{Combine, Communicator};

/// Elements in one message. It keeps counts within 32 bits, and a reduction's copy within 1 MiB.
const MESSAGE_LENGTH: usize = 1 << 17;

#[derive(Clone, Copy)]
enum Operation {
    Sum,
    Max,
    Min,
    Broadcast,
    Gather,
    Split,
    Exchange,
}

impl Job {
    /// Collective. Replaces each of `values` by its sum over the ranks, the same bits on all.
    pub fn sum<T: Element>(&self, values: &mut [T]) -> Result<()> {
        self.reduce(Operation::Sum, Combine::Sum, values)
    }

    /// Collective. Replaces each of `values` by its maximum over the ranks. None may be NaN.
    pub fn max<T: Element>(&self, values: &mut [T]) -> Result<()> {
        self.reduce(Operation::Max, Combine::Max, values)
    }

    /// Collective. Replaces each of `values` by its minimum over the ranks. None may be NaN.
    pub fn min<T: Element>(&self, values: &mut [T]) -> Result<()> {
        self.reduce(Operation::Min, Combine::Min, values)
    }

    /// Collective. Whether `condition` holds on every rank.
    pub fn all(&self, condition: bool) -> Result<bool> {
        let mut flag = [u8::from(condition)];
        self.min(&mut flag)?;
        Ok(flag == [1])
    }

    /// Collective. Replaces `values` by those of rank `root`.
    pub fn broadcast<T: Element>(&self, root: usize, values: &mut [T]) -> Result<()> {
        self.broadcast_among(&self.everyone, root, values)
    }

    /// Collective. Sends one message, of any length, to each rank, and gives the one from each.
    pub fn exchange<T: Element>(&self, messages: &[impl AsRef<[T]>]) -> Result<Vec<Buffer<'_, T>>> {
        let lengths = self.announce(messages)?;
        let buffers = lengths.iter().map(|&length| self.buffer(length));
        let mut received = buffers.collect::<Result<Vec<_>>>()?;
        self.deliver(messages, received.iter_mut().map(|buffer| &mut **buffer))?;
        Ok(received)
    }

    /// Collective. As [`Job::exchange`], into a buffer that many rounds can use, and that grows if
    /// it must. Gives the lengths of the messages, which lie end to end there in rank order.
    pub fn exchange_into<T: Element>(
        &self,
        messages: &[impl AsRef<[T]>],
        received: &mut Buffer<T>,
    ) -> Result<Vec<usize>> {
        let lengths = self.announce(messages)?;
        received.grow(lengths.iter().sum())?;
        let mut rest = &mut received[..];
        let places = (lengths.iter()).map(|&n| rest.split_off_mut(..n).expect("it has grown"));
        self.deliver(messages, places)?;
        Ok(lengths)
    }

    /// Collective. The length of the message from each rank.
    fn announce<T: Element>(&self, messages: &[impl AsRef<[T]>]) -> Result<Vec<usize>> {
        if messages.len() != self.ranks() {
            return Err(Error::library("exchange needs a message for each rank"));
        }
        let sent: Vec<usize> = messages.iter().map(|sent| sent.as_ref().len()).collect();
        self.agree()?;
        require_match(&self.everyone, Operation::Exchange, [T::DTYPE as i64, 0, 0])?;
        Ok(self.everyone.all_to_all(&sent))
    }

    /// Collective. Puts the message from each rank in its place, which has the announced length.
    fn deliver<'a, T: Element>(
        &self,
        messages: &[impl AsRef<[T]>],
        places: impl Iterator<Item = &'a mut [T]>,
    ) -> Result<()> {
        self.agree()?;
        let (mut receives, mut sends) = (Vec::new(), Vec::new());
        for (rank, (outgoing, incoming)) in messages.iter().zip(places).enumerate() {
            if rank == self.rank() {
                incoming.copy_from_slice(outgoing.as_ref());
                continue;
            }
            receives.extend(incoming.chunks_mut(MESSAGE_LENGTH).map(|part| (rank, part)));
            sends.extend((outgoing.as_ref().chunks(MESSAGE_LENGTH)).map(|part| (rank, part)));
        }
        self.everyone.transfer(receives, sends);
        Ok(())
    }

    /// Collective. Every rank's `values`, in rank order. They may differ in length.
    pub fn gather<T: Element>(&self, values: &[T]) -> Result<Vec<Buffer<'_, T>>> {
        self.exchange(&vec![values; self.ranks()])
    }

    /// Collective. Joins the ranks that give the same `colour` in a team, in their order.
    pub fn split(&self, colour: usize) -> Result<Team<'_>> {
        let colour = i32::try_from(colour)
            .map_err(|_| Error::library(format!("a colour of {colour} is too large")))?;
        self.agree()?;
        require_match(&self.everyone, Operation::Split, [0; 3])?;
        let mut teams = self.teams.borrow_mut();
        teams.push(self.everyone.split(colour));
        Ok(Team {
            job: self,
            index: teams.len() - 1,
        })
    }

    fn reduce<T: Element>(
        &self,
        operation: Operation,
        combine: Combine,
        values: &mut [T],
    ) -> Result<()> {
        let shape = [T::DTYPE as i64, signed(values.len())?, 0];
        self.agree()?;
        if self.ranks() > 1 {
            require_match(&self.everyone, operation, shape)?;
            for message in values.chunks_mut(MESSAGE_LENGTH) {
                // MPI's all-reduce may add in the order of arrival, which differs by rank and run.
                self.everyone.reduce_to_first(combine, message);
                self.everyone.broadcast(0, message);
            }
        }
        Ok(())
    }

    fn broadcast_among<T: Element>(
        &self,
        ranks: &Communicator,
        root: usize,
        values: &mut [T],
    ) -> Result<()> {
        let size = ranks.size();
        if root >= size {
            return Err(Error::library(format!(
                "there is no rank {root} among {size}"
            )));
        }
        let shape = [T::DTYPE as i64, signed(values.len())?, signed(root)?];
        self.agree()?;
        require_match(ranks, Operation::Broadcast, shape)?;
        for message in values.chunks_mut(MESSAGE_LENGTH) {
            ranks.broadcast(root, message);
        }
        Ok(())
    }
}

/// Fails on all of `ranks` unless they are about to do the same. MPI would abort or hang.
fn require_match(ranks: &Communicator, operation: Operation, shape: [i64; 3]) -> Result<()> {
    let call = [operation as i64, shape[0], shape[1], shape[2]];
    let mine = [call, call.map(|field| -field)];
    if ranks.all_max(mine) == mine {
        return Ok(());
    }
    Err(Error::library(
        "the ranks differ in a collective's operation, element type, length or root",
    ))
}

/// Some of a job's ranks, such as a row of a grid. See [`Job::split`].
pub struct Team<'j> {
    job: &'j Job,
    index: usize,
}

impl Team<'_> {
    /// Collective over the whole job. Replaces `values` by those of member `root` of this team.
    /// Teams may differ in `root` and in length.
    pub fn broadcast<T: Element>(&self, root: usize, values: &mut [T]) -> Result<()> {
        let teams = self.job.teams.borrow();
        self.job.broadcast_among(&teams[self.index], root, values)
    }

    /// Collective over the whole job. `values` is a part for each member in turn, of these
    /// `lengths` and below 2³¹ in all. Replaces each part by that member's.
    pub fn gather_all<T: Element>(&self, lengths: &[usize], values: &mut [T]) -> Result<()> {
        let ranks = &self.job.teams.borrow()[self.index];
        let total = lengths
            .iter()
            .try_fold(0usize, |sum, &n| sum.checked_add(n));
        let fits = total == Some(values.len()) && i32::try_from(values.len()).is_ok();
        if !fits || lengths.len() != ranks.size() {
            return Err(Error::library(
                "gather_all needs a length for each member, and they must add up to that of the \
                 values, which is below 2³¹",
            ));
        }
        let mut hasher = DefaultHasher::new();
        lengths.hash(&mut hasher);
        let shape = [T::DTYPE as i64, (hasher.finish() >> 1) as i64, 0];
        self.job.agree()?;
        require_match(ranks, Operation::Gather, shape)?;
        ranks.gather_all(lengths, values);
        Ok(())
    }
}
