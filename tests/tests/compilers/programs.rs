//! One small task for each kind of program that the library generates, and the source that it gives a device.

use std::sync::OnceLock;

use clotilla::arrays::{self, Number};
use clotilla::batches::{CholeskyBatch, DeterminantBatch, InverseBatch, SolveBatch};
use clotilla::dosing::{Dose, DoseRecord, DoseRecords, Times};
use clotilla::sparse::{Precondition, SparseEigen, Spmm, UpdateValues};
use clotilla::testing::{Backend, indices_source, quantiles_source, statistics_source};
use clotilla::{
    Axis, Batch, CsrMatrix, Distribution, Elementwise, Event, Gemm, Gemv, IterativeSolve, Layout, Lu, Matrix,
    Method, Model, Precision, Real, Sample, Spmv, Sum, Sweep, Task,
};
use clotilla_tests::start;
use futures::executor::block_on;

use crate::devices::Device;

/// An expression of `x` and `y` that uses every operator and function of the language.
const EVERY_FUNCTION: &str = "sin(x) + cos(x) + tan(x) + asin(x) + acos(x) + atan(x) + atan2(x, y) + sinh(x) \
    + cosh(x) + tanh(x) + exp(x) + log(x) + log10(x) + sqrt(x) + abs(x) + sign(x) + floor(x) + x^y + x / y \
    + min(x, y) + max(x, y) + if(x < y, x == y, x != y) - (x >= 0.1) + mod(x, y) + ceil(x) + round(x) + log2(x) \
    + log1p(x) + expm1(x) + exprel(x) + hypot(x, y) + erf(x) + lgamma(x) + asinh(x) + acosh(x) + atanh(x) \
    + (x > 0 && y > 0 || !x)";

pub struct Program {
    /// The kind of program, its precision and its device.
    pub name: String,
    pub source: String,
    /// Whether it is slow to build, and only recombines the parts of other programs.
    pub is_variant: bool,
}

impl Program {
    /// The OpenCL C that `task` would run on the device of `backend`.
    fn of(name: impl Into<String>, task: &impl Task, backend: &Backend) -> Self {
        let job = task.plan().unwrap().job;
        job.shape(&backend.capabilities).expect("the device can run the task");
        let source = job.listing(&backend.capabilities).expect("the task has a program");
        Self { name: name.into(), source, is_variant: false }
    }
}

/// Every kind of program that `device` can be given, in each precision that it has.
pub fn all(device: Device) -> &'static [Program] {
    // Several tests need the programs of one device, and the larger sweeps take a while to generate.
    static GENERATED: [OnceLock<Vec<Program>>; Device::COUNT] = [const { OnceLock::new() }; Device::COUNT];
    GENERATED[device as usize].get_or_init(|| {
        let mut programs = in_precision::<f32>(device);
        if device != Device::GpuWithoutF64 {
            programs.extend(in_precision::<f64>(device));
        }
        programs
    })
}

fn in_precision<T: Real + Number + From<f32>>(device: Device) -> Vec<Program> {
    let backend = device.backend();
    let mut programs = linear_algebra::<T>(&backend);
    programs.extend(batches::<T>(&backend));
    programs.extend(sweeps::<T>(&backend));
    let elementwise = Elementwise::new(EVERY_FUNCTION).vector("x", [T::from(1.0)]).scalar("y", T::from(1.0));
    programs.push(Program::of("an element-wise expression", &elementwise, &backend));
    let matrix = Matrix::from_row_major(2, 2, [T::from(1.0); 4]).unwrap();
    let several =
        Elementwise::several(["a - b", "a * r + c"]).matrix("a", &matrix).matrix("b", matrix.transposed());
    let several = several.row("r", [T::from(1.0); 2]).column("c", [T::from(1.0); 2]);
    programs.push(Program::of("several expressions of matrices", &several, &backend));
    let largest = Elementwise::new("abs(a - r)").matrix("a", &matrix).row("r", [T::from(1.0); 2]).max();
    programs.push(Program::of("a reduction of an expression", &largest, &backend));
    // The array kernels have only two forms, so each is checked in one precision.
    if matches!(
        (device, T::PRECISION),
        (Device::GpuWithoutF64, Precision::F32) | (Device::Cpu, Precision::F64)
    ) {
        programs.extend(arrays::<T>(&backend));
    }
    // Without f64, statistics are computed on the host.
    if backend.capabilities.supports_f64 {
        let source = statistics_source(T::PRECISION);
        programs.push(Program { name: "statistics".into(), source, is_variant: false });
        let source = indices_source(T::PRECISION);
        programs.push(Program { name: "Sobol indices".into(), source, is_variant: false });
        let source = quantiles_source(T::PRECISION, &backend.capabilities);
        programs.push(Program { name: "quantiles".into(), source, is_variant: false });
    }
    programs.iter_mut().for_each(|program| program.name += &format!(" in {} for {device:?}", T::PRECISION));
    programs
}

fn linear_algebra<T: Real + From<f32>>(backend: &Backend) -> Vec<Program> {
    let one = [T::from(1.0)];
    let [by_rows, by_columns] =
        [Layout::RowMajor, Layout::ColumnMajor].map(|layout| Matrix::new(1, 1, layout, one).unwrap());
    let factors = block_on(start(&["host"]).submit(Lu::new(&by_rows))).unwrap();
    let sparse = CsrMatrix::from_triplets(1, 1, [(0, 0, one[0])]).unwrap();
    let other_layouts = Gemm::new(&by_columns, &by_columns).plus(one[0], &by_rows);
    let scaled_cg = IterativeSolve::cg(&sparse, one).stop_on_scaled_residual();
    vec![
        // All vector tasks share one program, and batches share that of a single product.
        Program::of("vector tasks", &Sum::new(one), backend),
        Program::of("gemv", &Gemv::new(&by_rows, one), backend),
        Program::of("gemm by rows", &Gemm::new(&by_rows, &by_rows), backend),
        Program { is_variant: true, ..Program::of("gemm by columns", &other_layouts, backend) },
        Program { is_variant: true, ..Program::of("lu and cholesky", &Lu::new(&by_rows), backend) },
        Program::of("a direct solve", &factors.solve(one), backend),
        Program::of("spmv", &Spmv::new(&sparse, one), backend),
        Program::of("cg", &IterativeSolve::cg(&sparse, one), backend),
        Program::of("cg on the scaled residual", &scaled_cg, backend),
        Program::of("bicgstab", &IterativeSolve::bicgstab(&sparse, one), backend),
        Program::of("gmres", &IterativeSolve::gmres(&sparse, one), backend),
        Program::of("preconditioners", &Precondition::new(&sparse, clotilla::Preconditioner::Amg), backend),
        Program::of("spmm", &Spmm::new(&sparse, &by_rows), backend),
        Program::of("new sparse values", &UpdateValues::new(&sparse, one), backend),
        Program::of("sparse eigenpairs", &SparseEigen::largest(&sparse, 1), backend),
    ]
}

fn batches<T: Real + From<f32>>(backend: &Backend) -> Vec<Program> {
    let batch = |rows, columns| {
        Batch::new(1, rows, columns, Layout::RowMajor, vec![T::from(1.0); rows * columns]).unwrap()
    };
    each_once(&[
        Program::of("a batch of solves", &SolveBatch::new(batch(3, 3), batch(3, 1)), backend),
        Program::of("a batch of inverses", &InverseBatch::new(batch(3, 3)), backend),
        Program::of("a batch for cholesky", &CholeskyBatch::new(batch(3, 3)), backend),
        Program::of("a batch of large determinants", &DeterminantBatch::new(batch(33, 33)), backend),
    ])
}

fn arrays<T: Real + Number + From<f32>>(backend: &Backend) -> Vec<Program> {
    let one = [T::from(1.0)];
    let tasks = [
        Program::of("a reduction by key", &arrays::ReduceByKey::min(one, one), backend),
        Program::of("a selection", &arrays::Select::new(one, "x > a").scalar("a", 1.0), backend),
        Program::of("the largest values", &arrays::TopK::largest([one[0]; 2], 1), backend),
        Program::of("quantiles", &arrays::Quantiles::new(one, [0.5]), backend),
        Program::of("a search", &arrays::Search::lower_bound([1i64], [1]), backend),
        Program::of("a histogram", &arrays::Histogram::new(one, 1, 0.0..=1.0), backend),
        Program::of(
            "sums of rows",
            &arrays::PerRow::sum(Matrix::from_row_major(1, 1, one).unwrap()),
            backend,
        ),
        Program::of("a stencil", &arrays::Stencil::new(one, one), backend),
        Program::of("a range", &arrays::Fill::range(1, one[0], one[0]), backend),
        Program::of("normal numbers", &arrays::Fill::normal(1, one[0], one[0], 0), backend),
        Program::of("random integers", &arrays::Fill::uniform(1, 0..2i64, 0), backend),
        #[cfg(feature = "fft")]
        Program::of("an FFT", &arrays::Fft::real(vec![one[0]; 30_000]), backend),
    ];
    each_once(&tasks)
}

/// The programs of `tasks`. A task lists all its programs, some of which it shares with others.
fn each_once(tasks: &[Program]) -> Vec<Program> {
    let sources = tasks.iter().flat_map(|task| task.source.split('\x0c').map(|source| (source, &task.name)));
    let program = |(source, name): (&str, &String)| Program {
        name: name.clone(),
        source: source.into(),
        is_variant: true,
    };
    std::collections::BTreeMap::from_iter(sources).into_iter().map(program).collect()
}

/// A chain of this many states, each of which decays into the next, with this many varied parameters.
fn chain<T: Real>(states: usize, parameters: usize) -> Sweep<T> {
    let names = || (0..parameters).map(|index| format!("k{index}"));
    let model = names().fold(Model::builder(), |model, name| model.parameter(name, 1.0));
    let model = model.table("inflow", [0.2, 0.4], [0.0, 1.0]).state("y0", 1.0, "inflow(t) - k0 * y0");
    let model = (1..states).fold(model, |model, state| {
        model.state(format!("y{state}"), 0.0, format!("k0 * (y{} - y{state})", state - 1))
    });
    let sweep = Sweep::new(model.build().unwrap(), 0.0..1.0);
    names().fold(sweep, |sweep, name| sweep.vary(name, Axis::linspace(1.0, 2.0, 1)))
}

fn sweeps<T: Real>(backend: &Backend) -> Vec<Program> {
    let mut programs = Vec::new();
    for &method in Method::ALL {
        let sweep = chain::<T>(1, 1).method(method);
        let sweep = if method == Method::Rk4 { sweep.dt(0.1) } else { sweep };
        programs.push(Program::of(format!("a plain sweep by {method}"), &sweep, backend));
    }
    let model = Model::builder().parameter("y", 1.0).state("x", 0.5, EVERY_FUNCTION).build().unwrap();
    let sample = Sample::new(4).vary("y", Distribution::normal(2.0, 0.1));
    let sampled = Sweep::<T>::new(model, 0.0..1.0).method(Method::Rk4).dt(0.1).sample(sample);
    programs.push(Program::of("a sampled sweep with every function", &sampled, backend));
    let pulsed = Model::builder().parameter("y", 0.5).state("x", 0.5, "(sin(t) > y) + floor(t / y) - abs(x)");
    let switched = Sweep::<T>::new(pulsed.build().unwrap(), 0.0..1.0);
    programs.push(Program::of("a sweep with switches", &switched, backend));
    let searched = switched.event(Event::new("root", EVERY_FUNCTION));
    programs.push(Program {
        is_variant: true,
        ..Program::of("an event with every function", &searched, backend)
    });

    let coupled = Model::builder().state("x", 0.5, "-p").initial("p", 1.0).initial("q", 1.0);
    let coupled = coupled.constraint("p", "p * q - x").constraint("q", "p - q").build().unwrap();
    let constrained = Sweep::<T>::new(coupled, 0.0..1.0).method(Method::Rodas5p);
    programs.push(Program::of("a sweep with constraints", &constrained, backend));
    let mut records = DoseRecords::new();
    records.push("A", DoseRecord::new(0.0, 1.0, "y0")).unwrap();
    let dosed = chain::<T>(1, 1).dose(Dose::new("y0", "k0", Times::every("k0", 0.5))).label("ID", ["A"]);
    programs.push(Program {
        is_variant: true,
        ..Program::of("a sweep with doses", &dosed.dose_records(records), backend)
    });

    let noisy = Model::builder().state("x", 0.5, "-x").noise("x", "x").build().unwrap();
    let noisy = Sweep::<T>::new(noisy, 0.0..1.0).method(Method::EulerMaruyama).dt(0.1);
    let counted = Model::builder().initial("n[i in 0..70]", 1.0).mass_action("r[i in 0..70]", "n[i] ->", 1.0);
    let counted = Sweep::<T>::new(counted.build().unwrap(), 0.0..1.0).method(Method::Ssa);
    for (name, sweep) in [("a sweep with noise", noisy), ("a large network under ssa", counted)] {
        programs.push(Program { is_variant: true, ..Program::of(name, &sweep, backend) });
    }

    let is_f32 = T::PRECISION == Precision::F32;
    for method in [Method::Tsit5, Method::Rodas5p] {
        let with_outputs = |form: &str, states, parameters| {
            let sweep = chain::<T>(states, parameters)
                .method(method)
                .event(Event::new("refill", "y0 - 0.5").set("y0", "1"))
                .summary("area", "integral(y0)")
                .summary("peak", "max(y0)")
                .save_at([0.1, 0.9]);
            Program::of(format!("{form} sweep by {method}"), &sweep, backend)
        };
        // Many varied parameters give the large form too, and build far sooner than many states. On a GPU it is
        // shared, and otherwise looped.
        let (unrolled, looped) = (with_outputs("an unrolled", 1, 1), with_outputs("a large", 5, 65));
        let memory = if backend.capabilities.kind.is_cpu() { "= MEMORY(item" } else { "= LOCAL(item" };
        assert_eq!([&unrolled, &looped].map(|program| program.source.contains(memory)), [false, true]);
        // Of each large form, the explicit one is fully built in f32 and the stiff one in f64.
        let is_variant = is_f32 == (method == Method::Rodas5p);
        programs.extend([unrolled, Program { is_variant, ..looped }]);
        // Only a GPU's kernel spills registers to local memory.
        if !backend.capabilities.kind.is_cpu() {
            let sizes = (if is_f32 { 26 } else { 10 }..40).step_by(4);
            let mut candidates = sizes.map(|states| with_outputs("a spilled", states, 1));
            let spilled = candidates.find(|program| program.source.contains("#define SPILLED 1"));
            programs.push(Program { is_variant, ..spilled.expect("a chain spills") });
        }
    }
    programs
}
