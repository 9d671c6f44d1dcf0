//! Sharing one scheduler among several clients.
//!
//! [`Scheduler::tenant`] gives a scheduler whose tasks count as one client's. Busy tenants share device time
//! by their weights, and no tenant can keep another out of the queue.
//!
//! ```
//! use clotilla::tenants::{Limit, TenantConfig};
//! use clotilla::{Config, Dot, Scheduler};
//!
//! # futures::executor::block_on(async {
//! let config = Config::default().tenant("lab-a", TenantConfig::default().weight(3.0).queued_tasks(1));
//! let scheduler = Scheduler::builder().config(config).start().await?;
//! let lab = scheduler.tenant("lab-a");
//! let first = lab.try_submit(Dot::new([2.0], [3.0]))?;
//! assert!(lab.try_submit(Dot::new([4.0], [5.0])).is_err());
//! assert_eq!(lab.last_refusal().unwrap().limit(), Limit::TenantQueuedTasks);
//! assert_eq!(first.await?, 6.0);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```

pub use clotilla_policies::config::TenantConfig;

use crate::Scheduler;
use crate::admission::Tenant;
pub use crate::admission::{Limit, Refusal};
pub use crate::reserve::{Reservation, Reserve};
use crate::router::Request;
pub use crate::snapshot::TenantSnapshot;

impl Scheduler {
    /// This scheduler, with its tasks counted as those of the tenant `name`.
    ///
    /// Any name will do, and handles with equal names are one tenant. It has the weight and quotas that the
    /// configuration lists for it, or else those of `default`, the tenant of a scheduler that names none. An
    /// unlisted tenant is forgotten with its last handle, task and resident data.
    #[must_use]
    pub fn tenant(&self, name: impl AsRef<str>) -> Self {
        Self { inner: self.inner.clone(), tenant: Tenant::new(&self.inner.admission, name.as_ref()) }
    }

    /// The name of this handle's tenant.
    pub fn tenant_name(&self) -> &str {
        &self.tenant.name
    }

    /// Ends every task that this handle's tenant has submitted so far with
    /// [`Error::Cancelled`](crate::Error::Cancelled), and stops their work. Later tasks run as usual.
    pub fn cancel_tasks(&self) {
        if self.inner.check_process().is_err() {
            return;
        }
        let below = self.inner.task_id();
        // A task only moves forward through these three places, and checks the first after each move that its
        // caller makes. So none slips between them.
        self.tenant.cancel_below(below);
        self.inner.planning.cancel(self.tenant.id, below);
        self.inner.send(Request::CancelTenant(self.tenant.id, below));
    }

    /// Why [`try_submit`](Self::try_submit) or [`try_stream`](Self::try_stream) last handed back a task of
    /// this handle's tenant, and about how long to wait. `None` if neither has.
    pub fn last_refusal(&self) -> Option<Refusal> {
        self.tenant.last_refusal()
    }
}
