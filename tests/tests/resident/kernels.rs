//! Custom kernels: their source, arguments and outputs.

use clotilla::{Config, Error, InputErrorKind, Kernel, KernelCall, KernelOutputs, Scheduler};
use clotilla_tests::{Drivers, Rig, start};
use futures::executor::block_on;

use crate::{add, build_task, first_opencl_id, values};

const MIXED: &str = "
typedef float real;
__kernel void mixed(const char sign, real scale, __constant unsigned int *table, __global const float2 *pairs,
                    __local float *shared, __global float *sums, __global uchar *marks, __global long *counts) {
    const size_t item = get_local_id(0);
    shared[item] = pairs[get_global_id(0)].x + pairs[get_global_id(0)].y + table[OFFSET];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) sums[get_group_id(0)] = sign * scale * (shared[0] + shared[1]);
    if (get_global_id(0) == 1) marks[1] = 9, counts[0] += 1;
}";

fn failure_cause<O: KernelOutputs>(scheduler: &Scheduler, call: KernelCall<O>) -> String {
    match block_on(scheduler.submit(build_task(call))) {
        Err(Error::Task { cause, .. }) => cause,
        Err(other) => panic!("{other}"),
        Ok(_) => panic!("it ran"),
    }
}

#[test]
fn every_kind_of_argument_arrives_and_outputs_are_typed() {
    for drivers in [Drivers::Real, Drivers::Oclgrind(256)] {
        drivers.run(|| {
            let (scheduler, kernel) = (start(&[]), Kernel::new(format!("\u{feff}{MIXED}"), "mixed"));
            // The second call reuses buffers of the first, and must find zeros in them.
            for (options, extra) in [("-DOFFSET=1", 40.0), ("-D OFFSET=0\r\n", 20.0)] {
                let call =
                    kernel.clone().options(options).call([4]).local_size([2]).scalar(-1i8).scalar(2f32);
                let call =
                    call.input([10u32, 20]).input([1f32, 2., 3., 4., 5., 6., 7., 8.]).local_memory::<f32>(2);
                let call = call.resident_output::<f32>(2).output::<u8>(3).update([41i64]);
                let (sums, marks, counts) = block_on(scheduler.submit(build_task(call))).unwrap();
                assert_eq!(values(&scheduler, &sums), [-2.0 * (10.0 + extra), -2.0 * (26.0 + extra)]);
                assert_eq!((marks, counts), (vec![0, 9, 0], vec![42]));
            }
        });
    }
}

#[test]
fn arguments_that_do_not_fit_are_named_even_when_the_program_comes_from_disk() {
    Drivers::Real.run(|| {
        let source = "__kernel void scale(float by, __global float *x, __constant int *table) { x[0] *= by; }
                      __kernel void sample(sampler_t how) {}";
        for scheduler in [(); 2].map(|()| start(&[])) {
            let call = |name| Kernel::new(source, name).call([1]);
            let right = || call("scale").scalar(2f32).update([4f32]);
            let cases = [
                (failure_cause(&scheduler, right()), "`scale` takes 3 arguments, and 2 were given"),
                (
                    failure_cause(&scheduler, call("scale").scalar(2i32).update([4f32]).input([0])),
                    "argument 1 of `scale` is `float by`, and a scalar int was given",
                ),
                (failure_cause(&scheduler, right().input([0u32])), "table`, and an input of uint was given"),
                (failure_cause(&scheduler, right().scalar(0u64)), "table`, and a scalar ulong was given"),
                (
                    failure_cause(&scheduler, right().output::<i32>(1)),
                    "table`, and an output of int was given",
                ),
                (
                    failure_cause(&scheduler, right().local_memory::<i32>(1)),
                    "and local memory of int was given",
                ),
                (failure_cause(&scheduler, call("sample").scalar(0u64)), "sampler_t how`"),
                (failure_cause(&scheduler, call("scael")), "did you mean `scale`?"),
            ];
            for (message, expected) in cases {
                assert!(message.contains(expected), "{message}");
            }
            assert_eq!(block_on(scheduler.submit(build_task(right().input([0])))).unwrap(), [8.0]);
        }
    });
}

#[test]
fn a_kernel_that_does_not_compile_gives_its_own_line_and_harms_no_other_task() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        let undeclared = Kernel::new("// one\r\n__kernel void f(void) {\r\n  no_such_name = 1;\r\n}", "f");
        let undefined = Kernel::new("int g(int);\n__kernel void f(__global int *x) { *x = g(1); }", "f");
        let bad_option = Kernel::new("__kernel void f(void) {}", "f").options("-no-such-option");
        for (kernel, expected) in [(undeclared, ":3:3:"), (undefined, ""), (bad_option, "")] {
            let broken = rig.scheduler.submit(build_task(kernel.call([1])));
            let (broken, sound) =
                block_on(futures::future::join(broken, rig.scheduler.submit(add(1, [1], [2]))));
            assert!(matches!(&broken, Err(Error::Build { log, .. }) if log.contains(expected)), "{broken:?}");
            assert_eq!(values(&rig.scheduler, &sound.unwrap()), [3]);
        }
        assert!(failure_cause(&rig.scheduler, Kernel::new("", "f").call([1])).contains("no kernel `f`"));
        assert_eq!(rig.device(&first_opencl_id(&rig.scheduler)).faults, 0);
    });
}

#[test]
fn a_kernel_is_built_once_and_can_be_shown() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        for len in 1..5 {
            block_on(rig.scheduler.submit(add(len, vec![1; len], vec![2; len]))).unwrap();
        }
        assert_eq!(rig.snapshot().devices.iter().map(|device| device.builds).sum::<u64>(), 1);
        assert!(rig.scheduler.kernels(&add(1, [1], [1])).unwrap()[0].1.starts_with("__kernel void add"));
    });
}

#[test]
fn a_changed_header_is_not_served_from_the_disk_cache() {
    Drivers::Real.run(|| {
        let folder = tempfile::tempdir().unwrap();
        let kernel =
            Kernel::new("# include \"value.h\"\n__kernel void f(__global int *x) { *x = VALUE; }", "f");
        let task =
            build_task(kernel.options(format!("-I {}", folder.path().display())).call([1]).output::<i32>(1));
        for value in [1, 2] {
            std::fs::write(folder.path().join("value.h"), format!("#define VALUE {value}\n")).unwrap();
            assert_eq!(block_on(start(&[]).submit(task.clone())).unwrap(), [value]);
        }
    });
}

#[test]
fn with_no_opencl_device_the_error_says_how_to_get_one() {
    Drivers::None.run(|| {
        let error = block_on(start(&[]).submit(add(1, [1], [1]))).unwrap_err();
        assert!(
            matches!(&error, Error::NoDevice { reason, .. } if reason.contains("pocl-opencl-icd")),
            "{error}"
        );
    });
}

#[test]
fn a_kernel_that_is_pinned_to_the_host_is_told_of_its_pin_and_not_to_install_a_driver() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for (pin, cause) in [("host", "needs an OpenCL device"), ("gpu:9", "names no device in use")] {
            let error = block_on(scheduler.submit(add(1, [1], [1])).device(pin)).unwrap_err().to_string();
            let start = format!("no device can run this task: the task is pinned to [\"{pin}\"]");
            assert!(
                error.starts_with(&start) && error.contains(cause) && !error.contains("install"),
                "{error}"
            );
        }
    });
}

#[test]
fn absurd_sizes_are_refused_and_the_next_task_works() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        let scheduler = &rig.scheduler;
        let call =
            || Kernel::new("__kernel void f(__global uchar *x, __local uchar *y) { *x = 1; }", "f").call([1]);
        let largest =
            scheduler.devices().iter().filter_map(|device| device.max_allocation()).max().unwrap() as usize;
        for len in [largest + 1, usize::MAX] {
            let result = block_on(
                scheduler.submit(build_task(call().resident_output::<u8>(len).local_memory::<u8>(1))),
            );
            assert!(matches!(result, Err(Error::OutOfMemory { .. })), "{result:?}");
        }
        let result =
            block_on(scheduler.submit(build_task(call().output::<u8>(usize::MAX).local_memory::<u8>(1))));
        assert!(matches!(result, Err(Error::Input(error)) if error.kind() == InputErrorKind::Limit));
        let message = failure_cause(scheduler, call().output::<u8>(1).local_memory::<u8>(1 << 30));
        assert!(message.contains("bytes of local memory are above the device's limit"), "{message}");
        assert_eq!(
            block_on(scheduler.submit(build_task(call().output::<u8>(1).local_memory::<u8>(1)))).unwrap(),
            [1]
        );
        assert_eq!(rig.device(&first_opencl_id(scheduler)).faults, 0);
    });
}
