//! The buffers and arguments of a solver's program. `run/kernel.cl` and `run/host.rs` implement them.

use clotilla_codegen::ir::{self, Interface, Type};

/// Columns with an entry for each member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Buffer {
    /// The values of the varied names, which are computed from a member's number as they are loaded.
    Varied,
    RealResults,
    IntResults,
    /// The real variables of a member that has to continue in another launch.
    RealCheckpoint,
    /// The int variables of a member that has to continue in another launch.
    IntCheckpoint,
    /// The status at the end of a launch. Storing `RUNNING` lists the member for the next launch.
    Status,
    /// The work that a member did in a launch, in attempts at a step. Storing it adds to a total.
    Work,
    /// The tracks of a member's own dose records. Their columns may be negative.
    Records,
    /// The rows of the event log, one after another.
    Log,
    /// The low and the high word of the member's number.
    Member,
}

impl Buffer {
    /// In the order of their numbers.
    pub(crate) const ALL: [Self; 10] = [
        Self::Varied,
        Self::RealResults,
        Self::IntResults,
        Self::RealCheckpoint,
        Self::IntCheckpoint,
        Self::Status,
        Self::Work,
        Self::Records,
        Self::Log,
        Self::Member,
    ];

    fn describe(self, columns: usize) -> ir::Buffer {
        let (name, element) = match self {
            Self::Varied => ("varied", Type::Real),
            Self::RealResults => ("real_results", Type::Real),
            Self::IntResults => ("int_results", Type::Int),
            Self::RealCheckpoint => ("real_checkpoint", Type::Real),
            Self::IntCheckpoint => ("int_checkpoint", Type::Int),
            Self::Status => ("status", Type::Int),
            Self::Work => ("work", Type::Int),
            Self::Records => ("records", Type::Real),
            Self::Log => ("log", Type::Real),
            Self::Member => ("member", Type::Int),
        };
        ir::Buffer { name, element, columns }
    }

    /// The interface with this many constant reals, and the number of `columns` of each buffer.
    pub(crate) fn interface(data: usize, columns: impl Fn(Self) -> usize) -> Interface {
        let buffers = Self::ALL.map(|buffer| buffer.describe(columns(buffer))).into();
        Interface { arguments: &Argument::NAMES, buffers, data }
    }
}

/// A number that is the same for every member of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Argument {
    /// How much work the launch may do for each member, in attempts at a step.
    Budget,
    /// 1 if the launch continues members that an earlier one began, and otherwise 0.
    Resumed,
}

impl Argument {
    const NAMES: [&str; 2] = ["budget", "resumed"];
}
