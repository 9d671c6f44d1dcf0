//! A member's status and its count of steps, packed in one int.

use crate::Status;

/// What a solver has in place of a status until a member ends.
pub(crate) const RUNNING: i32 = Status::ALL.len() as i32;

/// A member's status in three bits, whether it was rescued in the next, and then its accepted steps.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct Outcome(pub(crate) u32);

impl Outcome {
    pub(crate) const STATUS_MASK: u32 = 7;
    const RESCUED: u32 = 8;
    /// What each accepted step adds.
    pub(crate) const STEP: u32 = 16;
    /// The most steps that it can count.
    pub(crate) const MAX_STEPS: u32 = i32::MAX as u32 / Self::STEP;

    #[inline]
    pub(crate) fn status(self) -> Status {
        Status::ALL.get((self.0 & Self::STATUS_MASK) as usize).copied().unwrap_or(Status::NotFinite)
    }

    #[inline]
    pub(crate) fn steps(self) -> u64 {
        (self.0 / Self::STEP).into()
    }

    pub(crate) fn was_rescued(self) -> bool {
        self.0 & Self::RESCUED != 0
    }

    /// This outcome as that of a rescue that ended with `status`.
    pub(crate) fn of_rescue(self, status: Status) -> Self {
        let rescued = if status.is_failure() { 0 } else { Self::RESCUED };
        Self(self.steps() as u32 * Self::STEP + status as u32 + rescued)
    }
}

/// The numbers of the members that failed, among `outcomes` that start at the member `first`.
pub(crate) fn failures(first: u64, outcomes: &[Outcome]) -> impl Iterator<Item = u64> {
    (first..).zip(outcomes).filter(|(_, outcome)| outcome.status().is_failure()).map(|(member, _)| member)
}
