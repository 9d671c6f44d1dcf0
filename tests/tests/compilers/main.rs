//! Every kind of kernel that the library generates, given to compilers for devices that the tests cannot run
//! on. It is the nearest that they get to other vendors' GPUs.

mod compilers;
mod devices;
mod programs;

use compilers::{Compiler, assert_all_compile};
use devices::Device;
use programs::Program;

#[test]
fn every_kernel_is_strict_opencl_1_2() {
    for device in [Device::Gpu, Device::Cpu, Device::ScalarCpu] {
        assert_all_compile(Compiler::Clang, programs::all(device));
    }
}

#[test]
fn every_kernel_for_nvidia_is_strict_opencl_1_2_but_for_its_inline_ptx() {
    assert_all_compile(Compiler::ClangWithPtx, programs::all(Device::NvidiaGpu));
}

/// The programs of `device` that get a full build, which takes seconds each. The variants get one only with
/// `CLOTILLA_TEST_BUILDS=all`.
fn to_build(device: Device) -> Vec<&'static Program> {
    let builds_all = std::env::var("CLOTILLA_TEST_BUILDS").is_ok_and(|builds| builds == "all");
    programs::all(device).iter().filter(|program| builds_all || !program.is_variant).collect()
}

#[test]
fn every_kernel_that_needs_f64_builds_for_an_intel_gpu_with_it() {
    let (mut programs, without_f64) = (to_build(Device::Gpu), programs::all(Device::GpuWithoutF64));
    programs.retain(|program| without_f64.iter().all(|other| other.source != program.source));
    assert!(programs.iter().any(|program| program.name.starts_with("gemm by rows in f64")));
    assert_all_compile(Compiler::Intel("skl"), programs);
}

#[test]
fn every_other_kernel_builds_for_an_intel_gpu_without_f64() {
    assert_all_compile(Compiler::Intel("tgllp"), to_build(Device::GpuWithoutF64));
}

#[test]
fn no_kernel_for_a_device_without_f64_uses_a_double() {
    assert_all_compile(Compiler::ClangWithoutF64, programs::all(Device::GpuWithoutF64));
}

#[test]
fn the_compilers_refuse_what_they_are_here_to_find() {
    let kernel = |body| format!("__kernel void f(__global float *x) {{ {body}; }}\n");
    let variadic = format!("#define SAME(...) __VA_ARGS__\n{}", kernel("SAME(*x = 1)"));
    let double = kernel("double y = *x; *x = y * y");
    for (compiler, source, cause) in [
        (Compiler::Clang, &variadic, "variadic macros"),
        (Compiler::ClangWithPtx, &variadic, "variadic macros"),
        (Compiler::ClangWithoutF64, &double, "double"),
        (Compiler::ClangWithoutF64, &kernel("*x *= 0.1"), "double"),
        (Compiler::Intel("tgllp"), &double, "double"),
    ] {
        assert_eq!(compiler.compile(&kernel("*x = 1")), Ok(()));
        let log = compiler.compile(source).unwrap_err();
        assert!(log.contains(cause), "{compiler:?}: {log}");
    }
}
