//! An interpreter that is ready to run, compiled for the widest vectors that the processor has.

use super::execute::execute;
use super::register::RegisterFile;
use super::{Assembly, Environment};

type Run<T> = Box<dyn FnMut(&Assembly, &mut dyn Environment<T>) + Send>;

/// The registers for one assembly and one set of constant reals.
pub struct Machine<T> {
    lanes: usize,
    run: Run<T>,
}

impl<T> Machine<T> {
    /// The size of the widest registers: enough to hide the decoding, and little enough for the cache.
    pub const MAX_REGISTER_BYTES: usize = 512;

    /// A program with this many registers and reals of memory or more always runs on the narrow registers: on the
    /// widest, its memory would leave the cache however few the instructions.
    pub const NARROW_FROM_MEMORY: usize = 1 << 14;

    /// Whether so many `items` of work, one for each lane, are worth the widest registers.
    pub fn is_wide(assembly: &Assembly, items: usize) -> bool {
        items * size_of::<T>() > 3 * Self::MAX_REGISTER_BYTES / 8
            && assembly.registers + assembly.memory < Self::NARROW_FROM_MEMORY
    }

    /// How many lanes one run has.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// Runs the assembly that the machine was made for.
    pub fn run(&mut self, assembly: &Assembly, environment: &mut dyn Environment<T>) {
        (self.run)(assembly, environment);
    }
}

macro_rules! machine {
    ($real:ty, $lanes:literal) => {
        impl Machine<$real> {
            /// A machine of one vector, or of the widest registers if there are enough `items` of work.
            pub fn new(assembly: &Assembly, data: &[$real], items: usize) -> Self {
                #[multiversion::multiversion(targets(
                    "x86_64+avx512f+avx512dq+avx512vl+avx2+fma",
                    "x86_64+avx2+fma"
                ))]
                fn run<const V: usize>(
                    registers: &mut RegisterFile<$real, $lanes, V>,
                    assembly: &Assembly,
                    environment: &mut dyn Environment<$real>,
                ) {
                    execute(registers, assembly, environment);
                }
                fn sized<const V: usize>(assembly: &Assembly, data: &[$real]) -> Machine<$real> {
                    let mut registers = RegisterFile::new(assembly, data);
                    Machine {
                        lanes: $lanes * V,
                        run: Box::new(move |assembly, environment| {
                            run::<V>(&mut registers, assembly, environment)
                        }),
                    }
                }
                if Self::is_wide(assembly, items) {
                    sized::<8>(assembly, data)
                } else {
                    sized::<1>(assembly, data)
                }
            }
        }
    };
}

machine!(f32, 16);
machine!(f64, 8);
