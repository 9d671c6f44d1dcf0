//! The interpreter's loop.

use std::array::from_fn;
use std::cell::Cell;

use super::{Assembly, Code, Instruction, Lane};
use crate::ir::{Operand, Space};

/// The members in a machine's lanes, and what they read and write. Lanes beyond the members repeat
/// the last one, and are never stored.
pub trait Members<T> {
    /// Ints are in the bits of the lanes, here and below.
    fn load(&self, space: Space, real: bool, column: usize, lanes: &mut [T]);
    fn store(&mut self, space: Space, real: bool, column: usize, lanes: &[T], mask: &[T]);

    // The rest are needed only by programs with the operations of the same names.
    fn words(&self) -> &[u32] {
        &[]
    }
    fn data(&self) -> &[T] {
        &[]
    }
    fn budget(&self) -> usize {
        0
    }
    fn resumed(&self) -> bool {
        false
    }
    fn varied(&self, _name: usize, _lanes: &mut [T]) {}
    fn scatter(&mut self, _space: Space, _columns: &[T], _lanes: &[T], _mask: &[T]) {}
    fn report(&mut self, _statuses: &[T], _turns: &[T]) {}
}

/// `V` vectors of `W` lanes. Cells let an instruction write over an operand, with no `unsafe`.
#[repr(align(64))]
struct Register<T, const W: usize, const V: usize>([Cell<[T; W]>; V]);

impl<T: Lane, const W: usize, const V: usize> Register<T, W, V> {
    fn splat(value: T) -> Self {
        Self(from_fn(|_| Cell::new([value; W])))
    }

    #[inline(always)]
    fn get(&self) -> [[T; W]; V] {
        from_fn(|vector| self.0[vector].get())
    }

    #[inline(always)]
    fn set(&self, lanes: [[T; W]; V]) {
        for (cell, vector) in self.0.iter().zip(lanes) {
            cell.set(vector);
        }
    }

    #[inline(always)]
    fn assign(&self, [a, b, c]: [&Self; 3], operation: impl Fn(T, T, T) -> T) {
        for vector in 0..V {
            let (mut a, b, c) = (a.0[vector].get(), b.0[vector].get(), c.0[vector].get());
            for lane in 0..W {
                a[lane] = operation(a[lane], b[lane], c[lane]);
            }
            self.0[vector].set(a);
        }
    }
}

struct Registers<T, const W: usize, const V: usize> {
    /// Then the memory.
    lanes: Vec<Register<T, W, V>>,
    indices: Vec<usize>,
}

impl<T: Lane, const W: usize, const V: usize> Registers<T, W, V> {
    fn new(assembly: &Assembly, data: &[T]) -> Self {
        let value = |register| match assembly.constants.get(register) {
            Some(&Operand::Real(value)) => T::from_f64(value),
            Some(&Operand::Int(value)) => T::of_i32(value),
            Some(&Operand::Mask(value)) => T::of_bool(value),
            Some(&Operand::Uniform(slot)) => data[slot],
            _ => T::default(),
        };
        let lanes =
            (0..assembly.registers + assembly.memory).map(|register| Register::splat(value(register)));
        Self { lanes: lanes.collect(), indices: assembly.indices.clone() }
    }
}

type Run<T> = Box<dyn FnMut(&Assembly, &mut dyn Members<T>) + Send>;

/// Registers for one assembly and one set of data.
pub struct Machine<T> {
    lanes: usize,
    run: Run<T>,
}

impl<T> Machine<T> {
    /// The most bytes of lanes in a register. Enough to hide the decoding, few enough for the cache.
    pub const WIDEST: usize = 512;

    /// Whether so many members are worth the widest registers.
    pub fn is_wide(assembly: &Assembly, members: usize) -> bool {
        // A large memory would leave the cache however few the instructions.
        members * size_of::<T>() > 3 * Self::WIDEST / 8 && assembly.memory < 1 << 14
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }

    pub fn run(&mut self, assembly: &Assembly, members: &mut dyn Members<T>) {
        (self.run)(assembly, members);
    }
}

macro_rules! machine {
    ($real:ty, $lanes:literal) => {
        impl Machine<$real> {
            /// A machine of one vector, or of the widest registers if there are enough `members`.
            pub fn new(assembly: &Assembly, data: &[$real], members: usize) -> Self {
                #[multiversion::multiversion(targets(
                    "x86_64+avx512f+avx512dq+avx512vl+avx2+fma",
                    "x86_64+avx2+fma"
                ))]
                fn run<const V: usize>(
                    registers: &mut Registers<$real, $lanes, V>,
                    assembly: &Assembly,
                    members: &mut dyn Members<$real>,
                ) {
                    execute(registers, assembly, members);
                }
                fn sized<const V: usize>(assembly: &Assembly, data: &[$real]) -> Machine<$real> {
                    let mut registers = Registers::new(assembly, data);
                    Machine {
                        lanes: $lanes * V,
                        run: Box::new(move |assembly, members| run::<V>(&mut registers, assembly, members)),
                    }
                }
                if Self::is_wide(assembly, members) {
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

#[inline(always)]
fn execute<T: Lane, const W: usize, const V: usize>(
    registers: &mut Registers<T, W, V>,
    assembly: &Assembly,
    members: &mut dyn Members<T>,
) {
    let (lanes, indices) = (&registers.lanes[..], &mut registers.indices[..]);
    let (mut next, mut caller) = (0, None);
    loop {
        let Instruction { code, to, a, b, c } = assembly.instructions[next];
        let (to, a, b, c) = (to as usize, a as usize, b as usize, c as usize);
        next += 1;
        macro_rules! each {
            (|$x:ident| $value:expr) => {
                lanes[to].assign(
                    [&lanes[a]; 3],
                    #[inline(always)]
                    |$x, _, _| $value,
                )
            };
            (|$x:ident, $y:ident| $value:expr) => {
                lanes[to].assign(
                    [&lanes[a], &lanes[b], &lanes[b]],
                    #[inline(always)]
                    |$x, $y, _| $value,
                )
            };
            (|$x:ident, $y:ident, $z:ident| $value:expr) => {
                lanes[to].assign(
                    [&lanes[a], &lanes[b], &lanes[c]],
                    #[inline(always)]
                    |$x, $y, $z| $value,
                )
            };
        }
        match code {
            Code::Copy => each!(|x| x),
            Code::Neg => each!(|x| -x),
            Code::Add => each!(|x, y| x + y),
            Code::Sub => each!(|x, y| x - y),
            Code::Mul => each!(|x, y| x * y),
            Code::Div => each!(|x, y| x / y),
            Code::MulAdd => each!(|x, y, z| x.fused(y, z)),
            Code::MulSub => each!(|x, y, z| x.fused(y, -z)),
            Code::NegMulAdd => each!(|x, y, z| (-x).fused(y, z)),
            Code::Combine => combine(&lanes[to], &assembly.terms[a..b], lanes),
            Code::Abs => each!(|x| x.magnitude()),
            Code::MaxAbs => {
                each!(|x, y| if x.magnitude() > y.magnitude() { x.magnitude() } else { y.magnitude() })
            }
            Code::Sqrt => each!(|x| x.root()),
            Code::Rsqrt => each!(|x| T::from_f64(1.0) / x.root()),
            Code::Reciprocal => each!(|x| T::from_f64(1.0) / x),
            Code::Floor => each!(|x| x.round_down()),
            Code::RoughReciprocal => each!(|x| {
                let guess = T::of_bits(T::RECIPROCAL_SEED - x.bits());
                guess * (-x).fused(guess, T::from_f64(2.00125f32.into()))
            }),
            Code::Log2 => each!(|x| x.log2()),
            Code::Exp2 => each!(|x| x.exp2()),
            Code::Less => each!(|x, y| T::of_bool(x < y)),
            Code::LessOrEqual => each!(|x, y| T::of_bool(x <= y)),
            Code::Equal => each!(|x, y| T::of_bool(x == y)),
            Code::NotEqual => each!(|x, y| T::of_bool(x != y)),
            Code::IntAdd => each!(|x, y| T::of_bits(x.bits() + y.bits())),
            Code::IntSub => each!(|x, y| T::of_bits(x.bits() - y.bits())),
            Code::IntMul => each!(|x, y| T::of_bits(x.bits() * y.bits())),
            Code::IntLess => each!(|x, y| T::of_bool(x.bits() < y.bits())),
            Code::IntLessOrEqual => each!(|x, y| T::of_bool(x.bits() <= y.bits())),
            Code::IntEqual => each!(|x, y| T::of_bool(x.bits() == y.bits())),
            Code::IntNotEqual => each!(|x, y| T::of_bool(x.bits() != y.bits())),
            Code::And => each!(|x, y| T::of_bits(x.bits() & y.bits())),
            Code::Or => each!(|x, y| T::of_bits(x.bits() | y.bits())),
            Code::Not => each!(|x| T::of_bits(!x.bits())),
            Code::Select => each!(|mask, x, y| blend(mask, x, y)),
            Code::ToReal => each!(|x| T::from_f64(x.to_i32().into())),
            Code::Spread => lanes[to].set([[T::of_i32(indices[a] as i32); W]; V]),
            Code::Data => lanes[to].set([[members.data()[indices[a]]; W]; V]),
            Code::Read => lanes[to].assign([&lanes[assembly.registers + indices[a]]; 3], |x, _, _| x),
            Code::Write => {
                let memory = &lanes[assembly.registers + indices[a]];
                memory.assign([&lanes[c], &lanes[b], memory], blend);
            }
            Code::IndexCopy => indices[to] = indices[a],
            Code::IndexAdd => indices[to] = indices[a] + indices[b],
            Code::IndexMul => indices[to] = indices[a] * indices[b],
            Code::Word => indices[to] = members.words()[indices[a]] as usize,
            Code::Budget => indices[to] = members.budget(),
            Code::Resumed => indices[to] = members.resumed().into(),
            Code::JumpIfNone => {
                let mut any = T::int(0);
                for vector in &lanes[a].0 {
                    for lane in vector.get() {
                        any = any | lane.bits();
                    }
                }
                next = if any == T::int(0) { to } else { next };
            }
            Code::JumpUnlessBelow => next = if indices[a] < indices[b] { next } else { to },
            Code::Jump => next = to,
            Code::Call => caller = Some(std::mem::replace(&mut next, to)),
            Code::Return => match caller.take() {
                Some(caller) => next = caller,
                None => return,
            },
            _ => lane_by_lane(assembly.instructions[next - 1], lanes, indices, members),
        }
    }
}

#[inline(always)]
fn blend<T: Lane>(mask: T, x: T, y: T) -> T {
    T::of_bits(mask.bits() & x.bits() | !mask.bits() & y.bits())
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "plain loops are what the compiler vectorises")]
fn combine<T: Lane, const W: usize, const V: usize>(
    to: &Register<T, W, V>,
    terms: &[(f64, u32)],
    lanes: &[Register<T, W, V>],
) {
    // Adding to minus zero leaves any product as it is.
    let mut sums = [[T::from_f64(-0.0); W]; V];
    for &(factor, register) in terms {
        let (factor, register) = (T::from_f64(factor), &lanes[register as usize]);
        for vector in 0..V {
            let values = register.0[vector].get();
            for lane in 0..W {
                sums[vector][lane] = factor.fused(values[lane], sums[vector][lane]);
            }
        }
    }
    for vector in 0..V {
        to.0[vector].set(sums[vector]);
    }
}

/// The instructions that gain nothing from vectors.
#[inline(never)]
fn lane_by_lane<T: Lane, const W: usize, const V: usize>(
    Instruction { code, to, a, b, c }: Instruction,
    lanes: &[Register<T, W, V>],
    indices: &[usize],
    members: &mut dyn Members<T>,
) {
    let (a, b, c, get) = (a as usize, b as usize, c as usize, |register: usize| lanes[register].get());
    let mut result = if matches!(code, Code::Library(_) | Code::Gather | Code::Table { .. }) {
        get(a)
    } else {
        [[T::default(); W]; V]
    };
    let values = result.as_flattened_mut();
    match code {
        Code::Library(function) => {
            let pairs = values.iter_mut().zip(get(b).into_iter().flatten());
            pairs.for_each(|(x, y)| *x = T::from_f64(function.evaluate([(*x).into(), y.into(), 0.0])));
        }
        Code::Gather => values.iter_mut().for_each(|x| *x = members.data()[x.to_i32() as usize]),
        Code::Table { slope } => {
            let (start, length) = (members.words()[b] as usize, members.words()[b + 1] as usize);
            let table = &members.data()[start..start + 3 * length];
            values.iter_mut().for_each(|x| *x = interpolate(table, slope, *x));
        }
        Code::Varied => members.varied(indices[a], values),
        Code::Load { space, real } => members.load(space, real, indices[a], values),
        Code::Store { space, real } => {
            return members.store(space, real, indices[a], get(b).as_flattened(), get(c).as_flattened());
        }
        Code::Scatter(space) => {
            return members.scatter(
                space,
                get(a).as_flattened(),
                get(b).as_flattened(),
                get(c).as_flattened(),
            );
        }
        _ => return members.report(get(a).as_flattened(), get(b).as_flattened()),
    }
    lanes[to as usize].set(result);
}

/// `table` is its x, its y and its slopes, one after another.
fn interpolate<T: Lane>(table: &[T], slope: bool, at: T) -> T {
    let (x, length) = (&table[..table.len() / 3], table.len() / 3);
    let low = x.partition_point(|&knot| knot <= at).saturating_sub(1);
    let (y, rate) = (table[length + low], table[2 * length + low]);
    match (slope, at < x[0] || at >= x[length - 1]) {
        (true, true) => T::default(),
        (true, false) => rate,
        (false, true) => y,
        (false, false) => (at - x[low]).fused(rate, y),
    }
}
