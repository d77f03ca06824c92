use std::fs::File;
use std::io::Write;

use super::buffer::{ALIGNMENT, MAPPED};
use super::*;
use crate::error::Kind;

#[test]
fn buffers_are_zeroed_aligned_and_given_back() {
    let budget = Budget::new(0, 64 << 20);
    for bytes in [0, 1, MAPPED - 1, MAPPED + 1, (4 << 20) - 800, 5 << 20] {
        let mut buffer = budget.account("a test").buffer(bytes).unwrap();
        assert_eq!(buffer.bytes(), vec![0; bytes as usize]);
        assert_eq!(buffer.pointer().addr() % ALIGNMENT, 0);
        buffer.bytes_mut().fill(7);
        assert!((bytes..=bytes + bytes / 16).contains(&budget.used()));
    }
    assert_eq!((budget.used(), budget.peak()), (0, 5 << 20));
}

#[test]
fn freed_pages_are_used_again_and_give_way() {
    let budget = Budget::new(0, 20 << 20);
    let (account, spare) = (budget.account("a test"), || budget.spares().bytes() >> 20);
    account.buffer(8 << 20).unwrap().bytes_mut().fill(7);
    assert_eq!((budget.used(), spare()), (0, 8));
    let again = account.dirty_buffer(4 << 20).unwrap();
    assert_eq!((again.bytes()[0], spare()), (7, 4));
    drop(again);
    assert!(
        account
            .buffer(4 << 20)
            .unwrap()
            .bytes()
            .iter()
            .all(|&byte| byte == 0)
    );
    let _all = account.reserve(20 << 20).unwrap();
    assert_eq!(spare(), 0);
}

#[test]
fn a_refusal_gives_the_numbers_and_takes_nothing() {
    let budget = Budget::new(2, 8 << 20);
    let account = budget.account("svd");
    let _held = account.buffer(6 << 20).unwrap();
    let refusal = account.buffer(4 << 20).unwrap_err();
    assert_eq!(refusal.kind, Kind::Memory);
    assert!(
        refusal
            .message
            .starts_with("svd needs 4.0 MiB more on worker 2, which has 2.0")
    );
    assert!(account.buffer(u64::MAX).is_err());
    assert_eq!(budget.used(), 6 << 20);
}

const MIB: u64 = 1 << 20;

fn filled(account: &Account, value: u8) -> Result<Buffer> {
    let mut buffer = account.buffer(MIB)?;
    buffer.bytes_mut().fill(value);
    buffer.let_go();
    Ok(buffer)
}

fn holds(account: &Account, buffer: &Buffer, value: u8) -> bool {
    let _pin = buffer.pin(account, 0..MIB as usize, Intent::Read).unwrap();
    buffer.bytes() == vec![value; MIB as usize]
}

#[test]
fn threads_write_and_read_more_than_the_budget() {
    let folder = tempfile::tempdir().unwrap();
    let budget = Budget::spilling(0, 6 * MIB, folder.path().into());
    let work = |first: u8| {
        let account = &budget.account("a test");
        let buffers: Vec<_> = (0..8).map(|_| account.blank_buffer(MIB).unwrap()).collect();
        for round in 0..3 {
            for (value, buffer) in (first + round..).zip(&buffers) {
                let _pin = buffer.pin(account, 0..0, Intent::Write).unwrap();
                // SAFETY: the buffer is this thread's, has so many bytes, and is pinned for writing.
                unsafe { buffer.pointer().write_bytes(value, MIB as usize) };
            }
            assert!(
                (first + round..)
                    .zip(&buffers)
                    .all(|(v, b)| holds(account, b, v))
            );
        }
        assert!(budget.spilled() >= 2 * MIB);
    };
    std::thread::scope(|scope| _ = [10, 50, 90].map(|first| scope.spawn(move || work(first))));
    assert_eq!(
        (budget.used(), budget.spilled(), budget.peak()),
        (0, 0, 6 * MIB)
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn all_stays_readable_when_nothing_can_be_written() {
    let folder = tempfile::tempdir().unwrap();
    let account = &Budget::spilling(0, 2 * MIB, folder.path().into()).account("a test");
    let buffers: Vec<_> = (0..5).map(|i| filled(account, i).unwrap()).collect();
    drop(folder);
    let refusal = filled(account, 9).unwrap_err();
    assert!(refusal.kind == Kind::Memory && refusal.message.contains("cannot spill to"));
    assert!((0..).zip(&buffers).all(|(i, b)| holds(account, b, i)));
}

impl Origin for File {
    fn file(&self) -> &File {
        self
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_mapped_region_is_charged_when_pinned_and_never_written() {
    let (folder, mut file) = (tempfile::tempdir().unwrap(), tempfile::tempfile().unwrap());
    let budget = Budget::spilling(0, 2 * MIB, folder.path().into());
    let account = &budget.account("a test");
    file.write_all(&[0; 24]).unwrap();
    (0..5).for_each(|i| file.write_all(&vec![i; MIB as usize]).unwrap());
    let file = Arc::new(file);
    let region = |i| account.mapped(file.clone(), 24 + i * MIB, MIB);
    let buffers: Vec<_> = (0..5).map(|i| region(i).unwrap()).collect();
    assert!(region(5).is_err() && budget.used() == 0);
    assert!((0..4).zip(&buffers).all(|(i, b)| holds(account, b, i)));
    assert!(budget.used() > 0 && budget.spilled() == 0);
    file.set_len(MIB).unwrap();
    assert!(buffers[4].pin(account, 0..8, Intent::Read).is_err());
}
