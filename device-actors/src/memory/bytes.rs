use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::Block;

/// Immutable bytes in host memory. Making, cloning and slicing them copies nothing.
#[derive(Clone)]
pub struct Bytes {
    contents: *const [u8],
    owner: Arc<dyn Any + Send + Sync>,
}

// SAFETY: it is a shared reference to plain bytes, and an owner that any thread may drop.
unsafe impl Send for Bytes {}
// SAFETY: as above.
unsafe impl Sync for Bytes {}
impl std::panic::UnwindSafe for Bytes {}
impl std::panic::RefUnwindSafe for Bytes {}

impl Bytes {
    fn of<O: Any + Send + Sync, T: Pod>(owner: O, contents: fn(&O) -> &[T]) -> Self {
        let owner = Arc::new(owner);
        Self { contents: bytemuck::cast_slice::<T, u8>(contents(&owner)), owner }
    }

    /// The contents.
    ///
    /// # Panics
    /// If they were made of a type of another size or alignment.
    #[inline]
    pub fn as_slice<T: Pod>(&self) -> &[T] {
        // SAFETY: they were borrowed from the owner, which is alive, has not moved, and is never
        // reached again.
        bytemuck::cast_slice(unsafe { &*self.contents })
    }

    /// How many there are.
    pub fn size(&self) -> usize {
        self.contents.len()
    }

    /// Some of them.
    pub fn slice(&self, bytes: Range<usize>) -> Self {
        Self { contents: &raw const self.as_slice::<u8>()[bytes], owner: self.owner.clone() }
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for Bytes {
    fn from(values: Vec<T>) -> Self {
        Self::of(values, Vec::as_slice)
    }
}

impl<T: Pod + Send + Sync> From<Arc<[T]>> for Bytes {
    fn from(values: Arc<[T]>) -> Self {
        Self::of(values, |values| &**values)
    }
}

impl From<Block> for Bytes {
    fn from(block: Block) -> Self {
        Self::of(block, Block::as_slice::<u8>)
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.size())
    }
}
