//! Brings a rank the parts of its loads that it does not hold, and nothing more.
//!
//! Every rank announces the windows that it lacks, and each answers with what it has of them.

use std::collections::HashMap;
use std::ops::Range;

use alchemist_sdk::{Buffer, Job, Result};

use super::batch::Loads;
use super::value::Access;
use super::window::{self, Holder};
use crate::plan::Area;
use crate::program::Slice;

/// A piece of a window that was asked for.
struct Patch {
    window: Vec<Slice>,
    /// Those of one request do not overlap.
    offsets: Range<usize>,
    data: *mut u8,
}

#[derive(Default)]
pub struct Fetched<'j> {
    /// The request of an area and a load.
    requests: HashMap<(usize, usize), usize>,
    /// For each request, ascending.
    patches: Vec<Vec<Patch>>,
    _messages: Vec<Buffer<'j, i64>>,
}

// SAFETY: a shared `Fetched` only reads the memory that it owns, and never calls the job.
unsafe impl Sync for Fetched<'_> {}

fn encode(number: usize, window: &[Slice], message: &mut Vec<i64>) {
    message.extend([number as i64, window.len() as i64]);
    for slice in window {
        message.extend([slice.start as i64, slice.step as i64, slice.count as i64]);
    }
}

fn decode(message: &mut &[i64]) -> Option<(usize, Vec<Slice>)> {
    let head = message.split_off(..2)?;
    let slices = message.split_off(..3 * head[1] as usize)?.chunks(3);
    let window = slices.map(|words| Slice {
        start: words[0] as usize,
        step: words[1] as isize,
        count: words[2] as usize,
    });
    Some((head[0] as usize, window.collect()))
}

impl<'j> Fetched<'j> {
    /// Collective. With `own_too` this rank's rows are copied as well, a panel at a time.
    pub fn new(job: &'j Job, loads: &Loads, areas: &[Area], own_too: bool) -> Result<Self> {
        let (mut fetched, mut asked) = (Self::default(), Vec::new());
        let (mut numbers, mut of_request) = (HashMap::new(), Vec::new());
        for (at, area) in areas.iter().enumerate() {
            loads.each_window(area, |load, window| {
                if own_too || loads.elsewhere(load, window) > 0 {
                    let number = numbers.entry((load, window.to_vec())).or_insert_with(|| {
                        encode(load, window, &mut asked);
                        of_request.push(load);
                        of_request.len() - 1
                    });
                    fetched.requests.insert((at, load), *number);
                }
            });
        }
        let mut requests = vec![&asked[..]; job.ranks()];
        if !own_too {
            requests[job.rank()] = &[];
        }
        let requests = job.exchange(&requests)?;
        let answers = requests.iter().map(|requests| answer(loads, requests));
        fetched._messages = job.exchange(&answers.collect::<Result<Vec<_>>>()?)?;

        fetched.patches.resize_with(of_request.len(), Vec::new);
        for mut rest in fetched._messages.iter().map(|message| &message[..]) {
            while let Some((request, window)) = decode(&mut rest) {
                let load = of_request[request];
                let words = (window::count(&window) * loads.bytes(load)).div_ceil(8);
                let values = rest.split_off(..words).expect("they were sent");
                fetched.patches[request].push(Patch {
                    offsets: window::bounds(&window, loads.shape(load)),
                    data: values.as_ptr().cast_mut().cast(),
                    window,
                });
            }
        }
        for patches in &mut fetched.patches {
            patches.sort_unstable_by_key(|patch| patch.offsets.start);
        }
        Ok(fetched)
    }

    /// Copies to `to` what was fetched of its window, which is a block's for this area and load.
    ///
    /// # Safety
    /// `to` must hold its whole window.
    pub unsafe fn read(&self, of: (usize, usize), to: Holder, shape: &[usize], bytes: usize) {
        let Some(&request) = self.requests.get(&of) else {
            return;
        };
        let (patches, offsets) = (&self.patches[request], window::bounds(to.window, shape));
        let skipped = patches.partition_point(|patch| patch.offsets.end <= offsets.start);
        let mut part = Vec::new();
        for patch in (patches[skipped..].iter()).take_while(|own| own.offsets.start < offsets.end) {
            // Both are parts of one window, so they share whatever lies within both their bounds.
            let axes = to.window.iter().zip(&patch.window);
            part.clear();
            part.extend(axes.map(|(own, other)| own.part(own.within(&other.bounds()))));
            if window::count(&part) > 0 {
                let (window, data) = (&patch.window, patch.data);
                // SAFETY: both hold the part, and the patch is only read.
                unsafe { window::transfer(&part, Holder { window, data }, to, bytes) }
            }
        }
    }
}

/// This rank's pieces of the windows that a rank asks for.
fn answer(loads: &Loads, mut requests: &[i64]) -> Result<Vec<i64>> {
    let mut message = Vec::new();
    for (request, (load, window)) in std::iter::from_fn(|| decode(&mut requests)).enumerate() {
        let (shape, bytes) = (loads.shape(load), loads.bytes(load));
        let (all, mut offsets) = (window::all_of(shape), window::bounds(&window, shape));
        while !offsets.is_empty() {
            let pinned = loads.sources[load].pin(&offsets, Access::ReadOne)?;
            let spans = pinned.spans(&offsets);
            for span in spans {
                window::each_piece(&window, shape, &span.offsets, &mut |window| {
                    encode(request, window, &mut message);
                    let start = message.len();
                    message.resize(start + (window::count(window) * bytes).div_ceil(8), 0);
                    let data = message[start..].as_mut_ptr().cast();
                    // SAFETY: the message has room for the piece, and no block is running.
                    unsafe { pinned.read(Holder { window, data }, shape, &all) };
                });
            }
            offsets.start = spans.last().map_or(offsets.end, |span| span.offsets.end);
        }
    }
    Ok(message)
}
