//! What a policy knows about a device before it has measured anything.

/// The most devices in one scheduler.
pub const MAX_DEVICES: usize = 128;

/// The kind of hardware that a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Rust code on the machine's own cores.
    Host,
    /// An OpenCL driver on the machine's own cores.
    Cpu,
    /// An OpenCL GPU.
    Gpu,
    /// Any other OpenCL device.
    Accelerator,
}

impl Kind {
    pub(crate) const ALL: [Self; 4] = [Self::Host, Self::Cpu, Self::Gpu, Self::Accelerator];

    /// The kind's name in configuration files and device ids.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Accelerator => "accelerator",
        }
    }

    /// Whether a device of this kind has cores and memory apart from the host's.
    pub(crate) fn is_discrete(self) -> bool {
        matches!(self, Self::Gpu | Self::Accelerator)
    }

    /// The number of chunks in flight that keeps a device busy. A GPU has one computing, one downloading
    /// and one waiting.
    pub(crate) fn pipeline_depth(self) -> f64 {
        if self.is_discrete() { 3.0 } else { 2.0 }
    }

    /// Seconds that one chunk should take.
    pub(crate) fn target_chunk_seconds(self) -> f64 {
        if self.is_discrete() { 2e-3 } else { 10e-3 }
    }

    /// Seconds that one kernel launch should stay below, even when its units are far slower than expected.
    pub(crate) fn max_launch_seconds(self) -> f64 {
        if self.is_discrete() { 10e-3 } else { 40e-3 }
    }
}

/// A device, with estimates of its speed that measurements soon replace.
#[derive(Clone, Debug)]
pub struct Device {
    /// The device's id, such as `gpu:1`.
    pub id: String,
    /// The device's name, as its driver gives it.
    pub name: String,
    /// The device's kind.
    pub kind: Kind,
    /// Estimated arithmetic operations a second.
    pub rate: f64,
    /// Estimated seconds that any chunk costs, however small.
    pub launch: f64,
    /// Estimated bytes a second to and from the host.
    pub bandwidth: f64,
}

impl Device {
    /// Whether `word` names this device: its kind, its id, or else part of its name.
    pub fn answers_to(&self, word: &str) -> bool {
        let word = word.trim().to_lowercase();
        let kind = word.split(':').next().unwrap_or_default();
        if Kind::ALL.iter().any(|known| known.word() == kind) {
            word == self.kind.word() || word == self.id
        } else {
            !word.is_empty() && self.name.to_lowercase().contains(&word)
        }
    }
}

/// A set of a scheduler's devices, as one bit for each index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceSet(u128);

impl DeviceSet {
    /// The set of those `devices` that any of `words` names.
    pub fn named(devices: &[Device], words: &[String]) -> Self {
        (0..devices.len()).filter(|&index| words.iter().any(|word| devices[index].answers_to(word))).collect()
    }

    /// Whether `device` is in the set.
    pub fn contains(self, device: usize) -> bool {
        self.0 >> device & 1 == 1
    }

    /// Whether the set has no device.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The devices' indices, in ascending order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let next = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(next)
        })
    }

    pub(crate) fn insert(&mut self, device: usize) {
        self.0 |= 1 << device;
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The devices that are in either set.
    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The devices that are not in `other`.
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(crate) fn filter(self, keep: impl Fn(usize) -> bool) -> Self {
        self.iter().filter(|&device| keep(device)).collect()
    }
}

impl FromIterator<usize> for DeviceSet {
    fn from_iter<I: IntoIterator<Item = usize>>(devices: I) -> Self {
        Self(devices.into_iter().fold(0, |set, device| set | 1 << device))
    }
}
