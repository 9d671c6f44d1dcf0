//! The OpenCL kernel around a compiled element-wise expression.

use clotilla_codegen::ir::{self, Program};
use clotilla_device_actors::Capabilities;
use clotilla_device_actors::opencl::Source;

/// The source of the kernel `elementwise`, in which each work-item runs `program` for one element.
///
/// Its parameters are the range of elements, the result, each of the `vectors`, and each scalar that is used.
pub(super) fn source(program: &Program, vectors: usize, device: &Capabilities) -> Source {
    let list = |count, each: fn(usize) -> String| (0..count).map(each).collect::<String>();
    let text = format!(
        "{prelude}
typedef struct {{
    __global const real *vectors[{vectors}];
    __global real *result;
    ulong element;
}} Item;
#define load_vectors(item, column) (item)->vectors[column][(item)->element]
#define store_result(item, column, value, mask) (item)->result[(item)->element] = (value)
{run}
__kernel void elementwise(ulong first, ulong end, __global real *restrict result{pointers}{scalars}) {{
    const Item item = {{{{{columns}}}, result, first + get_global_id(0)}};
    if (item.element < end) run(&item{uniforms});
}}
",
        prelude = ir::opencl::prelude(program.float, 1),
        run = ir::opencl::functions(program, 1),
        pointers = list(vectors, |index| format!(", __global const real *restrict v{index}")),
        scalars = list(program.uniforms, |index| format!(", real u{index}")),
        columns = list(vectors, |index| format!("v{index}, ")),
        uniforms = list(program.uniforms, |index| format!(", u{index}")),
    );
    let division = ir::opencl::division_option(program).filter(|_| device.rounds_f32_division);
    Source { text, options: division.unwrap_or_default().into() }
}
