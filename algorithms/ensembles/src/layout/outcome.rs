//! A member's status and its count of steps, packed in one int.

use crate::Status;

/// What a solver has in place of a status until a member ends.
pub(crate) const RUNNING: i32 = Outcome::RESCUED as i32;
const _: () = assert!(Status::ALL.len() <= RUNNING as usize);

/// A member's status in four bits, and then its accepted steps.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct Outcome(pub(crate) u32);

impl Outcome {
    pub(crate) const STATUS_MASK: u32 = 15;
    /// What a rescue that succeeds adds to its status, which is `ok` or `stopped`.
    const RESCUED: u32 = 14;
    /// What each accepted step adds.
    pub(crate) const STEP: u32 = 16;
    /// The most steps that it can count.
    pub(crate) const MAX_STEPS: u32 = i32::MAX as u32 / Self::STEP;

    #[inline]
    pub(crate) fn status(self) -> Status {
        let code = (self.0 & Self::STATUS_MASK) - if self.was_rescued() { Self::RESCUED } else { 0 };
        Status::ALL.get(code as usize).copied().unwrap_or(Status::NotFinite)
    }

    #[inline]
    pub(crate) fn steps(self) -> u64 {
        (self.0 / Self::STEP).into()
    }

    #[inline]
    pub(crate) fn was_rescued(self) -> bool {
        self.0 & Self::STATUS_MASK >= Self::RESCUED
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
