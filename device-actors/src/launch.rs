//! Launch planning: from a problem's size and the limits to one valid launch, or to an error.
//!
//! Nothing here retries with smaller sizes, and nothing calls the driver.

/// The limits of one kernel on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most work-items in a work-group of this kernel, which can be far below the device's limit.
    pub group: usize,
    /// The most work-items of a work-group in each dimension.
    pub group_sizes: [usize; 3],
}

/// The size of work-group that a launch asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// About this many work-items in a work-group, or as many as the limits allow.
    About(usize),
    /// Exactly this size in each dimension. Planning fails if the limits do not allow it.
    Exactly([usize; 3]),
}

/// The work-items that a caller wants launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// Work-items in each dimension; 1 in those that are not used.
    pub items: [usize; 3],
    /// The number of dimensions that are used, 1 to 3.
    pub dimensions: usize,
    /// The size of the work-groups.
    pub group: Group,
    /// Whether the kernel ignores work-items beyond `items`, so that the launch may be padded.
    pub guards_tail: bool,
}

impl Request {
    /// A one-dimensional request, for a kernel that ignores work-items beyond `items`.
    pub fn guarded(items: usize, group: usize) -> Self {
        Self { items: [items, 1, 1], dimensions: 1, group: Group::About(group), guards_tail: true }
    }
}

/// The global and local sizes of a launch that is within the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The global work size: a multiple of `local` in each dimension.
    pub global: [usize; 3],
    /// The size of a work-group in each dimension.
    pub local: [usize; 3],
}

/// Why no launch fits a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum LaunchError {
    #[error("a group of {size} work-items is above this kernel's limit of {limit}")]
    GroupTooLarge { size: usize, limit: usize },
    #[error("a group size of {size} in dimension {dimension} is outside the device's range of 1 to {limit}")]
    DimensionOutOfRange { dimension: usize, size: usize, limit: usize },
    #[error("the group size {local} does not divide the {global} work-items of dimension {dimension}")]
    NotDividing { dimension: usize, local: usize, global: usize },
    #[error("{items} work-items in dimension {dimension} are above the limit of {MAX_ITEMS}")]
    TooManyItems { dimension: usize, items: usize },
}

/// The most work-items in one dimension. Drivers are not reliable past 32-bit indices.
pub const MAX_ITEMS: usize = 1 << 31;

/// Chooses the sizes of a launch. An empty request gives `None`: it needs no launch, and OpenCL 1.2 would
/// refuse one.
pub fn plan(request: &Request, limits: &Limits) -> Result<Option<Launch>, LaunchError> {
    let mut launch = Launch { global: request.items, local: [1; 3] };
    let mut group_budget = match request.group {
        Group::About(size) => size.min(limits.group).max(1),
        Group::Exactly(sizes) => match sizes.into_iter().fold(1, usize::saturating_mul) {
            size if size > limits.group => {
                return Err(LaunchError::GroupTooLarge { size, limit: limits.group });
            }
            size => size,
        },
    };
    for (dimension, &items) in request.items.iter().enumerate() {
        if items > MAX_ITEMS {
            return Err(LaunchError::TooManyItems { dimension, items });
        }
        let limit = limits.group_sizes[dimension];
        let max_local = group_budget.min(limit).max(1);
        let local = match request.group {
            Group::Exactly(sizes) if !(1..=limit).contains(&sizes[dimension]) => {
                return Err(LaunchError::DimensionOutOfRange { dimension, size: sizes[dimension], limit });
            }
            Group::Exactly(sizes) => sizes[dimension],
            Group::About(_) if dimension >= request.dimensions => 1,
            // One work-group size for every problem size, since some drivers compile again for each
            // work-group size.
            Group::About(_) if request.guards_tail && request.dimensions == 1 => max_local,
            Group::About(_) if request.guards_tail => max_local.min(items.next_power_of_two()).min(16),
            Group::About(_) => (1..=max_local).rev().find(|&size| items.is_multiple_of(size)).unwrap_or(1),
        };
        if !request.guards_tail && !items.is_multiple_of(local) {
            return Err(LaunchError::NotDividing { dimension, local, global: items });
        }
        (launch.global[dimension], launch.local[dimension]) = (items.next_multiple_of(local), local);
        group_budget /= local;
    }
    Ok((!request.items.contains(&0)).then_some(launch))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LIMITS: Limits = Limits { group: 128, group_sizes: [1024, 1024, 64] };

    fn exactly(items: usize, local: [usize; 3]) -> Result<Option<Launch>, LaunchError> {
        plan(
            &Request {
                items: [items, 1, 1],
                dimensions: 3,
                group: Group::Exactly(local),
                guards_tail: false,
            },
            &LIMITS,
        )
    }

    #[test]
    fn the_kernels_limit_binds_below_the_devices() {
        let launch = plan(&Request::guarded(5, 1024), &LIMITS);
        assert_eq!(launch, Ok(Some(Launch { global: [128, 1, 1], local: [128, 1, 1] })));
    }

    #[test]
    fn a_fixed_size_is_used_exactly_or_refused_with_the_limit() {
        assert_eq!(exactly(14, [7, 1, 1]), Ok(Some(Launch { global: [14, 1, 1], local: [7, 1, 1] })));
        assert_eq!(exactly(512, [256, 1, 1]), Err(LaunchError::GroupTooLarge { size: 256, limit: 128 }));
        assert_eq!(
            exactly(15, [7, 1, 1]),
            Err(LaunchError::NotDividing { dimension: 0, local: 7, global: 15 })
        );
        let too_deep = LaunchError::DimensionOutOfRange { dimension: 2, size: 128, limit: 64 };
        assert_eq!(exactly(1, [1, 1, 128]), Err(too_deep));
        assert!(matches!(exactly(1, [0, 1, 1]), Err(LaunchError::DimensionOutOfRange { size: 0, .. })));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_size_alone_always_gives_a_valid_launch(
            sizes in prop::collection::vec(0..3000usize, 1..=3),
            group in 1..=1024usize,
            group_sizes in prop::array::uniform3(1..=1024usize),
            wanted in 0..2048usize,
            guards_tail: bool,
        ) {
            let items = std::array::from_fn(|dimension| sizes.get(dimension).copied().unwrap_or(1));
            let request = Request { items, dimensions: sizes.len(), group: Group::About(wanted), guards_tail };
            let launch = plan(&request, &Limits { group, group_sizes }).unwrap();
            prop_assert_eq!(launch.is_none(), items.contains(&0));
            if let Some(Launch { global, local }) = launch {
                prop_assert!(local.iter().product::<usize>() <= group);
                prop_assert!(guards_tail || global == items);
                for d in 0..3 {
                    prop_assert!(local[d] <= group_sizes[d] && global[d] % local[d] == 0);
                    prop_assert!((items[d]..items[d] + local[d]).contains(&global[d]));
                    prop_assert!(d < sizes.len() || global[d] == 1);
                }
            }
        }
    }
}
