//! The few operations of MPI that the collectives need, through `mpi.c`.
//!
//! Each is collective, returns once it is complete, and takes fewer than 2³¹ elements. Callers
//! first make sure that the ranks agree on it.

use std::ffi::c_void;
use std::marker::PhantomData;

use crate::element::{Dtype, Element};

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) enum Combine {
    Sum,
    Max,
    Min,
}

#[repr(C)]
struct Transfer {
    data: *mut c_void,
    count: i32,
    peer: i32,
    request: i32,
}

unsafe extern "C" {
    fn alchemist_sdk_place(comm: i32, rank: *mut i32, size: *mut i32);
    fn alchemist_sdk_split(comm: i32, colour: i32) -> i32;
    fn alchemist_sdk_free(comm: i32);
    fn alchemist_sdk_broadcast(comm: i32, dtype: Dtype, data: *mut c_void, count: i32, root: i32);
    fn alchemist_sdk_reduce(
        comm: i32,
        dtype: Dtype,
        from: *const c_void,
        to: *mut c_void,
        count: i32,
        how: Combine,
    );
    fn alchemist_sdk_all_max(comm: i32, from: *const i64, to: *mut i64, count: i32);
    fn alchemist_sdk_all_to_all(comm: i32, from: *const usize, to: *mut usize);
    fn alchemist_sdk_gather_all(
        comm: i32,
        dtype: Dtype,
        from: *const c_void,
        count: i32,
        to: *mut c_void,
        counts: *const i32,
        starts: *const i32,
    );
    fn alchemist_sdk_transfer(
        comm: i32,
        dtype: Dtype,
        transfers: *mut Transfer,
        receives: usize,
        count: usize,
    );
}

/// A live communicator, on the thread that may call MPI.
pub(crate) struct Communicator {
    handle: i32,
    rank: usize,
    size: usize,
    thread: PhantomData<*const ()>,
}

impl Communicator {
    /// # Safety
    ///
    /// `handle` must be the `MPI_Fint` of a communicator that outlives the result, and this the
    /// thread that may call MPI.
    pub(crate) unsafe fn new(handle: i32) -> Self {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: the caller vouches for the handle, and the others are places for the results.
        unsafe { alchemist_sdk_place(handle, &mut rank, &mut size) };
        Self {
            handle,
            rank: rank as usize,
            size: size as usize,
            thread: PhantomData,
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// The ranks that give the same `colour`, in their order.
    pub(crate) fn split(&self, colour: i32) -> Self {
        // SAFETY: the new communicator lasts until `free` takes its only handle.
        unsafe { Self::new(alchemist_sdk_split(self.handle, colour)) }
    }

    /// Only for a result of `split`.
    pub(crate) fn free(self) {
        // SAFETY: the communicator is live, and this was its only handle.
        unsafe { alchemist_sdk_free(self.handle) }
    }

    pub(crate) fn broadcast<T: Element>(&self, root: usize, values: &mut [T]) {
        let (data, count) = (values.as_mut_ptr().cast(), narrow(values.len()));
        // SAFETY: `data` holds `count` elements of this type.
        unsafe { alchemist_sdk_broadcast(self.handle, T::DTYPE, data, count, narrow(root)) }
    }

    /// Only rank 0's `values` change.
    pub(crate) fn reduce_to_first<T: Element>(&self, how: Combine, values: &mut [T]) {
        let (mine, count) = (values.to_vec(), narrow(values.len()));
        let (from, to) = (mine.as_ptr().cast(), values.as_mut_ptr().cast());
        // SAFETY: each holds `count` elements of this type, and they do not overlap.
        unsafe { alchemist_sdk_reduce(self.handle, T::DTYPE, from, to, count, how) }
    }

    pub(crate) fn all_max<const N: usize>(&self, mine: [[i64; N]; 2]) -> [[i64; N]; 2] {
        let mut largest = mine;
        let (from, to) = (mine.as_ptr().cast(), largest.as_mut_ptr().cast());
        // SAFETY: each holds 2 N integers.
        unsafe { alchemist_sdk_all_max(self.handle, from, to, narrow(2 * N)) };
        largest
    }

    /// Sends a number to each rank, and gives the one from each.
    pub(crate) fn all_to_all(&self, sent: &[usize]) -> Vec<usize> {
        assert_eq!(sent.len(), self.size);
        let mut received = vec![0; self.size];
        // SAFETY: each holds a number for each rank.
        unsafe { alchemist_sdk_all_to_all(self.handle, sent.as_ptr(), received.as_mut_ptr()) };
        received
    }

    /// `values` is a part for each rank in turn, of these `lengths`. Replaces each by that rank's.
    pub(crate) fn gather_all<T: Element>(&self, lengths: &[usize], values: &mut [T]) {
        let (mut counts, mut starts, mut end) = (Vec::new(), Vec::new(), 0);
        for &length in lengths {
            counts.push(narrow(length));
            starts.push(narrow(end));
            end += length;
        }
        assert_eq!((lengths.len(), end), (self.size, values.len()));
        // An empty vector of bytes has address 1, which Open MPI would take for `MPI_IN_PLACE`.
        if values.is_empty() {
            return;
        }
        let mine = values[starts[self.rank] as usize..][..lengths[self.rank]].to_vec();
        // SAFETY: there is a count and a start for each rank, and the parts that they describe lie
        // within `values`. `mine` is a copy of this rank's.
        unsafe {
            alchemist_sdk_gather_all(
                self.handle,
                T::DTYPE,
                mine.as_ptr().cast(),
                counts[self.rank],
                values.as_mut_ptr().cast(),
                counts.as_ptr(),
                starts.as_ptr(),
            )
        }
    }

    /// Receives from some ranks while it sends to some. Messages between two keep their order.
    pub(crate) fn transfer<T: Element>(
        &self,
        receives: Vec<(usize, &mut [T])>,
        sends: Vec<(usize, &[T])>,
    ) {
        let describe = |peer, data: *mut T, length| Transfer {
            data: data.cast(),
            count: narrow(length),
            peer: narrow(peer),
            request: 0,
        };
        let incoming = receives.len();
        let receives =
            (receives.into_iter()).map(|(peer, to)| describe(peer, to.as_mut_ptr(), to.len()));
        let sends = (sends.into_iter())
            .map(|(peer, from)| describe(peer, from.as_ptr().cast_mut(), from.len()));
        let mut all: Vec<_> = receives.chain(sends).collect();
        let (transfers, count) = (all.as_mut_ptr(), all.len());
        // SAFETY: the slices stay borrowed until the call returns, by when every transfer is
        // complete. It writes only those that are received into.
        unsafe { alchemist_sdk_transfer(self.handle, T::DTYPE, transfers, incoming, count) }
    }
}

fn narrow(number: usize) -> i32 {
    i32::try_from(number).expect("callers keep messages short")
}
