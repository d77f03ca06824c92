//! Joins a client that reaches only the coordinator to a worker.

use tokio::io::{BufReader, copy_buf};

use super::Services;
use crate::coordinator::Coordinator;
use crate::error::Result;
use crate::wire::{Done, Link};

/// For each direction. Nothing more is held, so the slower side sets the pace.
const BUFFER: usize = 256 << 10;

pub async fn reach(services: &Services, coordinator: &Coordinator, rank: usize) -> Result<Link> {
    let (pool, size) = (&coordinator.pool, coordinator.pool.size());
    ensure!(
        rank < size,
        Input,
        "there is no worker {rank}: the server has {size}"
    );
    pool.complete().await;
    let worker = &pool.member(rank).address;
    services
        .connection
        .link_to(&worker.address, worker.port)
        .await
}

/// Copies bytes both ways, until either side ends.
pub async fn carry(mut client: Link, mut worker: Link) {
    if client.reply(Ok(Done {})).await.is_err() {
        return;
    }
    let mut requests = BufReader::with_capacity(BUFFER, client.reader.raw());
    let mut answers = BufReader::with_capacity(BUFFER, worker.reader.raw());
    tokio::select! {
        _ = copy_buf(&mut requests, &mut worker.writer.0) => {}
        _ = copy_buf(&mut answers, &mut client.writer.0) => {}
    }
    drop(worker);
    client.close().await;
}
