//! The interpreter's loop.

use super::assembly::{Code, Instruction};
use super::random::{Drawn, exponential};
use super::register::{Register, RegisterFile};
use super::{Assembly, Environment, Lane, elementary, power};
use crate::Function;
use crate::ir::TablePart;

/// Runs `assembly` once. It is inlined so that it gets its caller's target features.
#[inline(always)]
pub(super) fn execute<T: Lane, const W: usize, const V: usize>(
    registers: &mut RegisterFile<T, W, V>,
    assembly: &Assembly,
    environment: &mut dyn Environment<T>,
) {
    let (lanes, indices) = (&registers.lanes[..], &mut registers.indices[..]);
    let (mut next, mut caller, mut drawn) = (0, None, Drawn::new());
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
            Code::AddWhere => each!(|mask, term, x| blend(mask, x + term, x)),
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
            Code::MinNumber => each!(|x, y| if x < y || y.is_nan() { x } else { y }),
            Code::MaxNumber => each!(|x, y| if x > y || y.is_nan() { x } else { y }),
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
            Code::IntShiftRight => each!(|x| T::of_bits(x.bits() >> b)),
            Code::UnsignedAdd => each!(|x, y| T::of_u32(x.to_u32().wrapping_add(y.to_u32()))),
            Code::UnsignedSub => each!(|x, y| T::of_u32(x.to_u32().wrapping_sub(y.to_u32()))),
            Code::UnsignedMul => each!(|x, y| T::of_u32(x.to_u32().wrapping_mul(y.to_u32()))),
            Code::UnsignedMulHigh => each!(|x, y| T::of_u32(x.to_u32().carrying_mul(y.to_u32(), 0).1)),
            Code::UnsignedLess => each!(|x, y| T::of_bool(x.to_u32() < y.to_u32())),
            Code::UnsignedLessOrEqual => each!(|x, y| T::of_bool(x.to_u32() <= y.to_u32())),
            Code::UnsignedToReal => each!(|x| T::from_f64(x.to_u32().into())),
            Code::UnsignedShiftLeft => each!(|x| T::of_u32(x.to_u32() << b)),
            Code::UnsignedShiftRight => each!(|x| T::of_u32(x.to_u32() >> b)),
            Code::DrawWords => {
                drawn.draw_words(std::array::from_fn(|at| &lanes[assembly.terms[a + at].1 as usize]))
            }
            Code::DrawNormals => drawn.draw_normals([&lanes[a], &lanes[b]]),
            Code::DrawnWord(word) => drawn.take(word.into(), &lanes[to], T::of_u32),
            Code::DrawnNormal(draw) => {
                drawn.take(draw.into(), &lanes[to], |bits| T::from_f64(f32::from_bits(bits).into()))
            }
            Code::Exponential => each!(|x| T::from_f64(exponential(x.to_u32()).into())),
            Code::Xor => each!(|x, y| T::of_u32(x.to_u32() ^ y.to_u32())),
            Code::And => each!(|x, y| T::of_bits(x.bits() & y.bits())),
            Code::Or => each!(|x, y| T::of_bits(x.bits() | y.bits())),
            Code::Not => each!(|x| T::of_bits(!x.bits())),
            Code::Select => each!(|mask, x, y| blend(mask, x, y)),
            Code::ToReal => each!(|x| T::from_f64(x.to_i32().into())),
            Code::ToInt => each!(|x| T::of_i32(Into::<f64>::into(x) as i32)),
            Code::GatherLiteral => {
                let table = &assembly.literals[b..];
                each!(|x| T::from_f64(table[x.to_u32() as usize]))
            }
            Code::GatherIndex | Code::GatherOwn | Code::ScatterOwn => {
                by_subscripts(assembly.instructions[next - 1], lanes, assembly);
            }
            Code::HighWord => each!(|x| T::of_u32(x.high_word())),
            Code::LowWord => each!(|x| T::of_u32(x.to_u32())),
            Code::WithHighWord => each!(|x, y| x.with_high_word(y.to_u32())),
            Code::Broadcast => lanes[to].set([[T::of_i32(indices[a] as i32); W]; V]),
            Code::Data => lanes[to].set([[environment.data()[indices[a]]; W]; V]),
            Code::Literal => lanes[to].set([[T::from_f64(assembly.literals[b + indices[a]]); W]; V]),
            Code::Read => lanes[to].assign([&lanes[assembly.registers + b + indices[a]]; 3], |x, _, _| x),
            Code::Write => {
                let memory = &lanes[assembly.registers + to + indices[a]];
                memory.assign([&lanes[c], &lanes[b], memory], blend);
            }
            Code::IndexCopy => indices[to] = indices[a],
            Code::IndexAdd => indices[to] = indices[a] + indices[b],
            Code::IndexMul => indices[to] = indices[a] * indices[b],
            Code::Word => indices[to] = environment.words()[indices[a]] as usize,
            Code::LookUp => indices[to] = assembly.index_tables[b + indices[a]] as usize,
            Code::Argument => indices[to] = environment.argument(b),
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
            _ => out_of_line(assembly.instructions[next - 1], lanes, indices, environment),
        }
    }
}

/// `x` if `mask` holds, and otherwise `y`.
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

/// Runs an instruction in which each lane has a subscript of its own.
#[inline(never)]
fn by_subscripts<T: Lane, const W: usize, const V: usize>(
    Instruction { code, to, a, b, c }: Instruction,
    lanes: &[Register<T, W, V>],
    assembly: &Assembly,
) {
    let [to, a, b, c] = [to, a, b, c].map(|number| number as usize);
    let own = |array: usize, vector: usize, lane: usize, at: usize| {
        let [start, last] = assembly.arrays[array];
        &lanes[assembly.registers + start + at.min(last)].0[vector].as_array_of_cells()[lane]
    };
    for vector in 0..V {
        let subscripts = lanes[a].0[vector].get().map(|at| at.to_u32() as usize);
        let result = match code {
            Code::GatherIndex => subscripts.map(|at| T::of_u32(assembly.index_tables[b + at])),
            Code::GatherOwn => std::array::from_fn(|lane| own(b, vector, lane, subscripts[lane]).get()),
            _ => {
                let [values, mask] = [b, c].map(|register| lanes[register].0[vector].get());
                for lane in (0..W).filter(|&lane| mask[lane].holds()) {
                    own(to, vector, lane, subscripts[lane]).set(values[lane]);
                }
                continue;
            }
        };
        lanes[to].0[vector].set(result);
    }
}

/// Runs an instruction that gains nothing from vectors, or is long enough to be worth a call.
#[inline(never)]
fn out_of_line<T: Lane, const W: usize, const V: usize>(
    Instruction { code, to, a, b, c }: Instruction,
    lanes: &[Register<T, W, V>],
    indices: &[usize],
    environment: &mut dyn Environment<T>,
) {
    let (a, b, c, get) = (a as usize, b as usize, c as usize, |register: usize| lanes[register].get());
    let mut result = if matches!(code, Code::Library(_) | Code::Elementary(_) | Code::Gather | Code::Table(_))
    {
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
        Code::Elementary(Function::Pow) => power::apply(values, get(b).as_flattened()),
        Code::Elementary(function) => match function.arity() {
            1 => elementary::apply(function, values, &[], &[]),
            2 => elementary::apply(function, values, get(b).as_flattened(), &[]),
            _ => elementary::apply(function, values, get(b).as_flattened(), get(c).as_flattened()),
        },
        Code::Gather => values.iter_mut().for_each(|x| *x = environment.data()[x.to_i32() as usize]),
        Code::Table(part) => {
            let (start, length) = (environment.words()[b] as usize, environment.words()[b + 1] as usize);
            let table = &environment.data()[start..start + 3 * length];
            // Lanes often share their argument, as at a switch in time.
            let mut last = (values[0], interpolate(table, part, values[0]));
            for x in values {
                if *x != last.0 {
                    last = (*x, interpolate(table, part, *x));
                }
                *x = last.1;
            }
        }
        Code::Load => environment.load(b, indices[a], values),
        Code::LoadEach => environment.gather(b, get(a).as_flattened(), values),
        Code::Store => {
            return environment.store(to as usize, indices[a], get(b).as_flattened(), get(c).as_flattened());
        }
        Code::Scatter => {
            let [columns, values, mask] = [a, b, c].map(get);
            return environment.scatter(
                to as usize,
                columns.as_flattened(),
                values.as_flattened(),
                mask.as_flattened(),
            );
        }
        _ => unreachable!("{code:?} works on vectors"),
    }
    lanes[to as usize].set(result);
}

/// Looks up `at` in a `table`, which holds its x, its y and its slopes, one after another.
fn interpolate<T: Lane>(table: &[T], part: TablePart, at: T) -> T {
    let (x, length) = (&table[..table.len() / 3], table.len() / 3);
    let low = x.partition_point(|&point| point <= at).saturating_sub(1);
    let (y, slope) = (table[length + low], table[2 * length + low]);
    let (is_below, is_outside) = (at < x[0], at < x[0] || at >= x[length - 1]);
    match part {
        TablePart::Value if is_outside => y,
        TablePart::Value => (at - x[low]).fused(slope, y),
        TablePart::Slope if is_outside => T::default(),
        TablePart::Slope => slope,
        TablePart::PointBelow if is_below => T::from_f64(f64::NEG_INFINITY),
        TablePart::PointBelow => x[low],
        TablePart::PointAbove => {
            x.get(low + usize::from(!is_below)).copied().unwrap_or(T::from_f64(f64::INFINITY))
        }
    }
}
