//! Recognising one GPU that two drivers offer, by its UUID or its PCI address.

use opencl3::device::{
    CL_DEVICE_PCI_BUS_ID_NV, CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_PCI_SLOT_ID_NV, CL_DEVICE_TOPOLOGY_AMD,
    CL_DEVICE_UUID_KHR, Device, get_device_data,
};

/// A query of `cl_nv_device_attribute_query` that the OpenCL headers lack.
const CL_DEVICE_PCI_DOMAIN_ID_NV: u32 = 0x400A;
/// The first word of AMD's topology, if the rest is a PCI address.
const CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD: u32 = 1;

/// What a driver tells of the hardware behind a device. The default matches no other device.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HardwareId {
    /// The address of the driver's `cl_platform_id`.
    platform: usize,
    uuid: Option<[u8; 16]>,
    pci: Option<PciAddress>,
}

#[derive(Clone, Copy, Debug)]
struct PciAddress {
    /// `None` if the driver does not report it, as AMD's does not.
    domain: Option<u32>,
    bus_device_function: [u32; 3],
}

impl HardwareId {
    pub(super) fn of(device: &Device) -> Self {
        let extensions = device.extensions().unwrap_or_default();
        // Some drivers answer the queries of extensions that they lack with arbitrary bytes.
        let query = |extension: &str, name: u32| {
            extensions.split(' ').find(|&offered| offered == extension)?;
            get_device_data(device.id(), name).ok()
        };
        let uuid = query("cl_khr_device_uuid", CL_DEVICE_UUID_KHR).and_then(|bytes| bytes.try_into().ok());
        let pci = pci_address(query).filter(|address| address.bus_device_function != [0; 3]);
        let platform = device.platform().map_or(0, |platform| platform.addr());
        Self { platform, uuid: uuid.filter(|uuid| *uuid != [0; 16]), pci }
    }

    /// Whether two drivers offer the same hardware. Drivers may make up UUIDs in their own ways, so either
    /// match is enough. The devices of one driver always differ: the partitions of a GPU share its address.
    pub(super) fn is_same_hardware(&self, other: &Self) -> bool {
        let same_address = self.pci.zip(other.pci).is_some_and(|(a, b)| {
            a.bus_device_function == b.bus_device_function
                && a.domain.zip(b.domain).is_none_or(|(a, b)| a == b)
        });
        self.platform != other.platform && (same_address || self.uuid.is_some() && self.uuid == other.uuid)
    }
}

/// A device's PCI address, from the standard extension or a vendor's own. `query` gives the bytes of an
/// extension's `clGetDeviceInfo` query.
fn pci_address(query: impl Fn(&str, u32) -> Option<Vec<u8>>) -> Option<PciAddress> {
    let standard = || {
        let bytes = query("cl_khr_pci_bus_info", CL_DEVICE_PCI_BUS_INFO_KHR)?;
        let [domain, rest @ ..] = bytemuck::try_pod_read_unaligned::<[u32; 4]>(&bytes).ok()?;
        Some(PciAddress { domain: Some(domain), bus_device_function: rest })
    };
    let nvidia = || {
        let word =
            |name| Some(u32::from_ne_bytes(query("cl_nv_device_attribute_query", name)?.try_into().ok()?));
        let (bus, slot) = (word(CL_DEVICE_PCI_BUS_ID_NV)?, word(CL_DEVICE_PCI_SLOT_ID_NV)?);
        let bus_device_function = [bus, slot >> 3, slot & 7];
        Some(PciAddress { domain: word(CL_DEVICE_PCI_DOMAIN_ID_NV), bus_device_function })
    };
    let amd = || {
        let bytes: [u8; 24] =
            query("cl_amd_device_attribute_query", CL_DEVICE_TOPOLOGY_AMD)?.try_into().ok()?;
        let [.., bus, device, function] = bytes.map(u32::from);
        let is_pci = bytes.starts_with(&CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD.to_ne_bytes());
        is_pci.then_some(PciAddress { domain: None, bus_device_function: [bus, device, function] })
    };
    standard().or_else(nvidia).or_else(amd)
}
