//! The statement language's integers on every back end, against Rust's.

use clotilla::{Kernel, Scheduler};
use clotilla_codegen::Float;
use clotilla_codegen::ir::host::{Assembly, Environment, Lane, Machine};
use clotilla_codegen::ir::{Buffer, Builder, Form, Interface, Op, Program, Type, opencl};
use clotilla_tests::{Drivers, start};
use futures::executor::block_on;

const MULTIPLIER: u32 = 0xD251_1F53;
const INPUTS: [i32; 8] = [0, 1, -1, i32::MAX, i32::MIN, 0x1234_5678, -0x0765_4321, 4097];

/// Every unsigned operation, with an int that passes through memory.
fn program(float: Float) -> Program {
    let b = &Builder::new(float, Form::unshared(false), 0);
    let (input, memory) = (b.load(0, Type::Int, 0), b.variables(Type::Int, 1));
    memory.set(0, input >> 3);
    let [x, y] = [input, memory.get(0)].map(|int| int.convert(Op::Reinterpret, Type::Unsigned));
    let (high, low) = (x.apply(Op::MulHigh, &[b.unsigned(MULTIPLIER)]), x * b.unsigned(MULTIPLIER));
    let mixed = ((high ^ y) + ((low << 13) | (low >> 19)) - x) & b.unsigned(0xFFFF_FFF7);
    let chosen = (mixed.lt(low) | (mixed.as_real().gt(4e9) & y.le(x)) | x.eq(1)).select(mixed, high);
    b.store(1, 0, chosen.convert(Op::Reinterpret, Type::Int));
    let buffers = ["input", "output"].map(|name| Buffer { name, element: Type::Int, columns: 1 }).into();
    b.finish(Interface { buffers, ..Interface::default() })
}

fn expected() -> [i32; 8] {
    INPUTS.map(|input| {
        let (x, y, product) =
            (input as u32, (input >> 3) as u32, u64::from(input as u32) * u64::from(MULTIPLIER));
        let (high, low) = ((product >> 32) as u32, product as u32);
        let mixed = (high ^ y).wrapping_add(low.rotate_left(13)).wrapping_sub(x) & 0xFFFF_FFF7;
        (if mixed < low || (mixed > 4_000_000_000 && y <= x) || x == 1 { mixed } else { high }) as i32
    })
}

struct Output([i32; 8]);

impl<T: Lane> Environment<T> for Output {
    fn load(&self, _: usize, _: usize, lanes: &mut [T]) {
        lanes.iter_mut().zip(INPUTS).for_each(|(lane, input)| *lane = T::of_i32(input));
    }

    fn store(&mut self, _: usize, _: usize, lanes: &[T], _: &[T]) {
        self.0 = std::array::from_fn(|lane| lanes[lane].to_i32());
    }
}

#[test]
fn integers_are_right_in_the_interpreter() {
    let ([single, double], mut output) =
        ([Float::F32, Float::F64].map(|float| Assembly::new(&program(float))), Output([0; 8]));
    Machine::<f32>::new(&single, &[], 1).run(&single, &mut output);
    assert_eq!(std::mem::take(&mut output.0), expected());
    Machine::<f64>::new(&double, &[], 1).run(&double, &mut output);
    assert_eq!(output.0, expected());
}

fn on_device(scheduler: &Scheduler, float: Float, lanes: usize) -> Vec<i32> {
    let interface = "
typedef struct { __global const int *input; __global int *output; vreal *memory; } Item;
#define MEMORY(item, at) (item)->memory[at]
INLINE vint load_input(const Item *item, uint column) {
    lane_int values[LANES];
    FOR_LANES values[lane] = item->input[lane];
    return FROM_LANES(values);
}
INLINE void store_output(const Item *item, uint column, vint value, vint mask) {
    lane_int values[LANES];
    TO_LANES(value, values);
    FOR_LANES item->output[lane] = values[lane];
}";
    let kernel = "
__kernel void test(__global const int *input, __global int *output) {
    const size_t first = get_global_id(0) * LANES;
    vreal memory[1];
    const Item item = {input + first, output + first, memory};
    if (first < 8) run(&item);
}";
    let source =
        [&opencl::prelude(float, lanes), interface, &opencl::functions(&program(float), lanes), kernel]
            .concat();
    let call = Kernel::new(source, "test").call([8 / lanes]).input(INPUTS).output::<i32>(8);
    // SAFETY: the kernel touches only the first eight entries of each buffer, and both have eight.
    block_on(scheduler.submit(unsafe { call.build() })).unwrap()
}

#[test]
fn integers_are_right_in_opencl_with_one_lane_and_with_vectors() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for (float, lanes) in [(Float::F32, 1), (Float::F64, 1), (Float::F32, 8), (Float::F64, 4)] {
            assert_eq!(on_device(&scheduler, float, lanes), expected(), "{float:?} in {lanes} lanes");
        }
    });
}
