//! Getting all that a run needs into a device's memory, and keeping what it makes there.
//!
//! A run takes its whole working set at once or not at all, and waits holding nothing. Runs that
//! must wait take turns, so two large ones cannot evict each other for ever, and data that several
//! of them want goes up once.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::session::Device;
use super::{Buffer, Session};
use crate::memory::{Block, Bytes};
use crate::{Data, JobError, Operand};

/// An only copy is spilled in pieces of this size, each of which shows the device to be alive.
const SPILL_PIECE: usize = 64 << 20;

/// One buffer of a working set.
#[derive(Clone, Copy)]
pub enum Need<'a> {
    /// With these contents. Only a shared one may be written.
    Read(&'a Operand),
    /// With these contents, and the run's own to write.
    Update(&'a Operand),
    /// Of this many bytes, with arbitrary contents.
    Fresh(usize),
}

impl<'a> Need<'a> {
    fn operand(self) -> Option<&'a Operand> {
        match self {
            Self::Read(operand) | Self::Update(operand) => Some(operand),
            Self::Fresh(_) => None,
        }
    }

    fn data(self) -> Option<&'a Data> {
        if let Some(Operand::Resident(data)) = self.operand() { Some(data) } else { None }
    }

    /// The size of the buffer that it needs beside any resident or shared one.
    fn own_size(self) -> Option<usize> {
        match self {
            Self::Read(operand) => operand.as_host().map(Bytes::size),
            // Nobody else can see the old values, so their storage is used again.
            Self::Update(Operand::Resident(data)) if data.is_unique() => None,
            Self::Update(operand) => Some(operand.size()),
            Self::Fresh(size) => Some(size),
        }
    }
}

/// The runs of one device that are getting their working sets.
#[derive(Default)]
pub(super) struct Waiters {
    count: Cell<usize>,
    /// Held by the one that waits for memory, or is uploading resident data.
    turn: futures::lock::Mutex<()>,
}

/// Runs its closure when it is dropped, as it is when a run is cancelled.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// A working set whose new buffers are still empty.
struct Allocation {
    /// For each resident operand, its buffer and whether that is new.
    resident: Vec<(Buffer, bool)>,
    own: Vec<Option<Buffer>>,
}

impl Device {
    /// Evicts until there is room for `bytes`, if it can. Returns whether room may yet appear with
    /// no run ending, because another thread is freeing some.
    pub(super) fn make_room(&self, bytes: usize) -> Result<bool, JobError> {
        let (mut shelf, mut freeing) = (self.link.shelf.oldest_first(), false);
        while self.buffers.room() < bytes
            && let Some(data) = shelf.next()
        {
            freeing |= data.is_none();
            data.map_or(Ok(false), |data| self.evict(&data))?;
        }
        Ok(freeing)
    }

    /// Returns whether there was an idle copy to evict.
    fn evict(&self, data: &Data) -> Result<bool, JobError> {
        let Some(buffer) = data.idle_copy_on(&self.link) else { return Ok(false) };
        if data.host().is_none() {
            let mut block = Block::unpooled(data.size())?;
            for (index, piece) in block.as_mut_slice().chunks_mut(SPILL_PIECE).enumerate() {
                self.context.read_now(&buffer, index * SPILL_PIECE, piece)?;
                self.link.tick();
            }
            self.link.totals.downloaded_bytes.fetch_add(data.size() as u64, Relaxed);
            data.set_host(block.into());
        }
        data.remove_copy(&self.link);
        self.link.totals.evictions.fetch_add(1, Relaxed);
        Ok(true)
    }

    /// Takes every buffer, or none if that must wait for memory to be freed.
    fn allocate(&self, resident: &[&Data], own: &[Option<usize>]) -> Result<Option<Allocation>, JobError> {
        let present: Vec<_> = resident.iter().map(|data| data.copy_on(&self.link)).collect();
        let absent = resident.iter().zip(&present).filter(|(_, copy)| copy.is_none());
        let needed =
            self.buffers.total(absent.map(|(data, _)| data.size()).chain(own.iter().flatten().copied()))?;
        let freeing = self.make_room(needed)?;
        let Some(spare) = self.buffers.room().checked_sub(needed) else {
            let runs: usize = self.users.iter().map(Cell::get).sum();
            if freeing || runs > self.waiters.count.get() {
                return Ok(None);
            }
            // Nothing will be freed. Its own operands may be in buffers that are larger than need be.
            drop(present);
            let evicted = resident.iter().try_fold(false, |any, data| Ok(self.evict(data)? || any))?;
            return if evicted { self.allocate(resident, own) } else { Err(JobError::OutOfMemory) };
        };
        let take = |size| self.buffers.take(size, spare / (4 * (resident.len() + own.len())));
        let resident = resident.iter().zip(present).map(|(data, copy)| match copy {
            Some(buffer) => Ok((buffer, false)),
            None => Ok((take(data.size())?, true)),
        });
        Ok(Some(Allocation {
            resident: resident.collect::<Result<_, JobError>>()?,
            own: own.iter().map(|size| size.map(take).transpose()).collect::<Result<_, _>>()?,
        }))
    }
}

impl Session {
    /// As [`reserve_all`](Self::reserve_all), for a fixed number of buffers.
    pub async fn reserve<const N: usize>(&self, needs: [Need<'_>; N]) -> Result<[Buffer; N], JobError> {
        let buffers = self.reserve_all(&needs).await?;
        Ok(std::array::from_fn(|index| buffers[index].clone()))
    }

    /// A buffer for each need. It waits for other runs' memory, and evicts what no run is using.
    pub async fn reserve_all(&self, needs: &[Need<'_>]) -> Result<Vec<Buffer>, JobError> {
        let (device, link) = (&self.commands.device, &self.commands.device.link);
        let mut resident: Vec<&Data> = needs.iter().filter_map(|need| need.data()).collect();
        resident.sort_unstable_by_key(|data| data.id());
        resident.dedup_by_key(|data| data.id());
        let own: Vec<_> = needs.iter().map(|need| need.own_size()).collect();
        device.buffers.total(resident.iter().map(|data| data.size()).chain(own.iter().flatten().copied()))?;

        let Allocation { resident: copies, own } = self.wait_for(needs, &resident, &own).await?;
        let mut buffers = Vec::with_capacity(needs.len());
        for (need, own) in needs.iter().zip(own) {
            let existing = match need.operand() {
                Some(Operand::Shared(memory)) => Some(Buffer::shared(memory.clone())),
                Some(Operand::Resident(data)) => {
                    let position = resident.partition_point(|other| other.id() < data.id());
                    if matches!(need, Need::Update(_)) && own.is_none() {
                        data.remove_copy(link);
                    }
                    Some(copies[position].0.clone())
                }
                _ => None,
            };
            match (&own, &existing, need.operand()) {
                (Some(own), Some(existing), _) => self.copy(existing, own)?,
                (Some(own), _, Some(Operand::Host(bytes))) => self.write(own, &[bytes.as_slice()]).await?,
                _ => {}
            }
            buffers.extend(own.or(existing));
        }
        Ok(buffers)
    }

    /// Waits for the operands and for room, and uploads the resident data that is not here.
    async fn wait_for(
        &self,
        needs: &[Need<'_>],
        resident: &[&Data],
        own: &[Option<usize>],
    ) -> Result<Allocation, JobError> {
        let (device, link) = (&self.commands.device, &self.commands.device.link);
        device.waiters.count.update(|count| count + 1);
        let waiting = Finally(|| device.waiters.count.update(|count| count - 1));
        for need in needs {
            if let Some(Operand::Shared(memory)) = need.operand() {
                self.wait_for_application(memory).await?;
            }
        }
        let is_absent = |data: &&Data| data.copy_on(link).is_none();
        for data in resident.iter().copied().filter(is_absent) {
            data.fetch(link).await?;
        }
        if !link.starved.load(SeqCst)
            && !resident.iter().any(is_absent)
            && let Some(allocation) = device.allocate(resident, own)?
            && allocation.resident.iter().all(|(_, is_new)| !is_new)
        {
            return Ok(allocation);
        }

        let _turn = device.waiters.turn.lock().await;
        link.starved.store(true, SeqCst);
        let starved = Finally(|| link.starved.store(false, SeqCst));
        let allocation = loop {
            match device.allocate(resident, own)? {
                Some(allocation) => break allocation,
                // The worker polls again after anything that could have freed memory.
                None => futures::pending!(),
            }
        };
        drop((starved, waiting));
        for (data, (buffer, _)) in resident.iter().zip(&allocation.resident).filter(|(_, copy)| copy.1) {
            self.write(buffer, &[data.host().ok_or_else(|| data.lost())?.as_slice()]).await?;
            self.finish().await;
            data.add_copy(link, buffer.clone());
        }
        Ok(allocation)
    }

    /// Makes resident data of a buffer that the run has written, once its commands have ended.
    pub async fn keep(&self, buffer: Buffer) -> Data {
        self.finish().await;
        let link = &self.commands.device.link;
        let data = Data::new(link, buffer.bytes());
        data.add_copy(link, buffer);
        data
    }

    /// Makes resident data of host memory. It has no copy on this device until it is reserved.
    pub fn keep_host(&self, bytes: Bytes) -> Data {
        Data::from_host(&self.commands.device.link, bytes)
    }

    /// The data in host memory, from wherever it is.
    pub async fn on_host(&self, data: &Data) -> Result<Bytes, JobError> {
        let device = &self.commands.device;
        if data.host().is_none() && data.copy_on(&device.link).is_some() {
            self.bring_home(data).await?;
        }
        // It holds no memory while it waits, so nobody should wait for it to free some.
        device.waiters.count.update(|count| count + 1);
        let _waiting = Finally(|| device.waiters.count.update(|count| count - 1));
        data.fetch(&device.link).await.cloned()
    }

    /// Gives data that this device made a host copy.
    pub(super) async fn bring_home(&self, data: &Data) -> Result<(), JobError> {
        let _only_download = data.downloading().await;
        if data.host().is_none() {
            let buffer = data.copy_on(&self.commands.device.link).ok_or_else(|| data.lost())?;
            data.set_host(self.download(&buffer, 0..data.size()).await?.into());
        }
        Ok(())
    }
}
