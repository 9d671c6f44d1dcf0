//! The scheduler's methods that move resident data to and from devices.

use clotilla_core::data::{self, Download, Export, Upload};

use crate::{Element, IntoStorable, Resident, Scheduler, Storable, Submit, Vector};

impl Scheduler {
    /// Makes a vector or matrix [`Resident`], on a GPU if there is one with room for it.
    ///
    /// The handle keeps the host's values too, without copying them, so it outlives a failed device.
    pub fn upload<V: IntoStorable>(&self, value: V) -> Submit<Upload<V::Stored>> {
        self.submit(data::upload(value.into_storable()))
    }

    /// The values of a [`Resident`], in host memory. They are transferred from the device only the first
    /// time.
    pub fn download<V: Storable>(&self, resident: &Resident<V>) -> Submit<Download<V>> {
        self.submit(data::download(resident.clone()))
    }

    /// Turns a resident vector into a [`SharedBuffer`](crate::SharedBuffer) on an
    /// [adopted](crate::SchedulerBuilder::adopt) queue, which the application may use at once.
    ///
    /// Given the last handle of the vector, this hands over the device's own memory. Otherwise the buffer
    /// is a copy made on the device, since the other handles' values must not change.
    pub fn export<T: Element>(&self, vector: Resident<Vector<T>>) -> Submit<Export<T>> {
        self.submit(data::export(vector))
    }
}
