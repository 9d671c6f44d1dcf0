//! Shared, immutable bytes in host memory, whatever container owns them.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::Block;

/// Immutable bytes in host memory. Creating, cloning and slicing a `Bytes` copies nothing.
#[derive(Clone)]
pub struct Bytes {
    contents: *const [u8],
    owner: Arc<dyn Any + Send + Sync>,
}

// SAFETY: a `Bytes` is a shared reference to plain bytes, and an owner that any thread may drop.
unsafe impl Send for Bytes {}
// SAFETY: the bytes are never written, and the owner is `Sync`.
unsafe impl Sync for Bytes {}
impl std::panic::UnwindSafe for Bytes {}
impl std::panic::RefUnwindSafe for Bytes {}

impl Bytes {
    fn owned_by<O: Any + Send + Sync, T: Pod>(owner: O, contents: fn(&O) -> &[T]) -> Self {
        let owner = Arc::new(owner);
        Self { contents: bytemuck::cast_slice::<T, u8>(contents(&owner)), owner }
    }

    /// The contents, as elements of type `T`.
    ///
    /// # Panics
    /// If the size or alignment of the bytes does not suit `T`.
    #[inline]
    pub fn as_slice<T: Pod>(&self) -> &[T] {
        // SAFETY: the contents were borrowed from the owner, which is alive, has not moved, and is never
        // accessed in any other way.
        bytemuck::cast_slice(unsafe { &*self.contents })
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.contents.len()
    }

    /// A subrange of the bytes, which shares their owner.
    pub fn slice(&self, bytes: Range<usize>) -> Self {
        Self { contents: &raw const self.as_slice::<u8>()[bytes], owner: self.owner.clone() }
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for Bytes {
    fn from(values: Vec<T>) -> Self {
        Self::owned_by(values, Vec::as_slice)
    }
}

impl<T: Pod + Send + Sync> From<Arc<[T]>> for Bytes {
    fn from(values: Arc<[T]>) -> Self {
        Self::owned_by(values, |values| &**values)
    }
}

impl From<Block> for Bytes {
    fn from(block: Block) -> Self {
        Self::owned_by(block, Block::as_slice::<u8>)
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.size())
    }
}
