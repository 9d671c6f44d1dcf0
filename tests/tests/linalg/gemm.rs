//! Matrix products, alone and in batches.

use clotilla::{Batch, Config, Error, Gemm, GemmBatch, InputErrorKind, Layout, Matrix, Scheduler};
use clotilla_tests::{Drivers, Rig, device_ids, start};
use futures::executor::block_on;
use proptest::prelude::*;

use crate::support::*;

const ROWS: Layout = Layout::RowMajor;
const COLUMNS: Layout = Layout::ColumnMajor;

#[derive(Clone, Copy, Debug)]
struct Case {
    /// The rows of A, the columns of B, and the inner dimension.
    sizes: [usize; 3],
    /// The layouts of A, B and C.
    layouts: [Layout; 3],
    resident: [bool; 3],
    /// `None` for no C. With a `beta` of 0, C is full of NaN, which must not be read.
    beta: Option<i8>,
    keep: bool,
}

impl Case {
    fn new(sizes: [usize; 3], layouts: [Layout; 3]) -> Self {
        Self { sizes, layouts, resident: [false; 3], beta: Some(3), keep: true }
    }

    fn any(sizes: impl Strategy<Value = [usize; 3]>) -> impl Strategy<Value = Self> {
        let beta = prop::sample::select(vec![None, Some(0), Some(1), Some(-3)]);
        let parts = (sizes, [layout(), layout(), layout()], any::<[bool; 3]>(), beta, any::<bool>());
        parts.prop_map(|(sizes, layouts, resident, beta, keep)| Self { sizes, layouts, resident, beta, keep })
    }

    /// The operands A, B and C of one product, and its result in row-major order.
    fn product<T: Number>(&self, seeds: [usize; 3]) -> ([Matrix<T>; 3], Vec<f64>) {
        let ([m, n, k], beta) = (self.sizes, f64::from(self.beta.unwrap_or(0)));
        let a = matrix(m, k, self.layouts[0], |row, column| hashed_integer(3 * seeds[0], row, column));
        let b = matrix(k, n, self.layouts[1], |row, column| hashed_integer(3 * seeds[1] + 1, row, column));
        let added = |row, column| hashed_integer(3 * seeds[2] + 2, row, column);
        let c = matrix(
            m,
            n,
            self.layouts[2],
            |row, column| if beta == 0.0 { f64::NAN } else { added(row, column) },
        );
        let sums = product(&row_major_values(&a), &row_major_values(&b), self.sizes).into_iter().enumerate();
        ([a, b, c], sums.map(|(at, sum)| -2.0 * sum + beta * added(at / n, at % n)).collect())
    }

    fn result_layout(&self) -> Layout {
        self.layouts[if self.beta.is_some() { 2 } else { 0 }]
    }

    async fn check<T: Number>(&self, scheduler: &Scheduler, device: &str) {
        let (matrices, expected) = self.product::<T>([0; 3]);
        let operand =
            async |index: usize| matrix_operand(scheduler, &matrices[index], self.resident[index]).await;
        let mut task = Gemm::new(operand(0).await, operand(1).await).alpha(T::from(-2));
        if let Some(beta) = self.beta {
            task = task.plus(beta.into(), operand(2).await);
        }
        let result = if self.keep {
            scheduler.download(&scheduler.submit(task.keep()).device(device).await.unwrap()).await
        } else {
            scheduler.submit(task).device(device).await
        };
        let result = result.unwrap_or_else(|error| panic!("{error}: {self:?}"));
        assert_eq!(
            (result.rows(), result.columns(), result.layout()),
            (self.sizes[0], self.sizes[1], self.result_layout())
        );
        assert_same(&row_major_values(&result), &expected, (self, device, T::PRECISION));
    }

    /// Checks a batch of `count` products. `repeated` is the operand, 0 for A or 1 for B, that they all
    /// share.
    async fn check_batch<T: Number>(
        &self,
        count: usize,
        repeated: Option<usize>,
        scheduler: &Scheduler,
        device: &str,
    ) {
        // The batch repeats seven different products, which is enough to show one that is out of place.
        let seeds =
            |index: usize| std::array::from_fn(|operand| if repeated == Some(operand) { 0 } else { index });
        let products: Vec<_> = (0..7).map(|index| self.product::<T>(seeds(index))).collect();
        let batch = async |operand: usize| {
            let first = &products[0].0[operand];
            if repeated == Some(operand) {
                return Batch::repeat(matrix_operand(scheduler, first, self.resident[operand]).await);
            }
            let values =
                (0..count).map(|index| products[index % 7].0[operand].values()).collect::<Vec<_>>().concat();
            let values = vector_operand(scheduler, &values, self.resident[operand]).await;
            Batch::new(count, first.rows(), first.columns(), first.layout(), values).unwrap()
        };
        let mut task = GemmBatch::new(batch(0).await, batch(1).await).alpha(T::from(-2));
        if let Some(beta) = self.beta {
            task = task.plus(beta.into(), batch(2).await);
        }
        let results = if self.keep {
            let kept = scheduler.submit(task.keep()).device(device).await.unwrap();
            scheduler.download(&kept).await.unwrap().to_vec()
        } else {
            scheduler.submit(task).device(device).await.unwrap()
        };
        let [m, n, _] = self.sizes;
        let laid_out = |(_, rows): &(_, Vec<f64>)| {
            matrix::<f64>(m, n, self.result_layout(), |row, column| rows[row * n + column])
        };
        let expected: Vec<_> = products.iter().map(laid_out).collect();
        let expected = (0..count).map(|index| expected[index % 7].values()).collect::<Vec<_>>().concat();
        assert_same(&to_f64(&results), &expected, (self, count, repeated, device, T::PRECISION));
    }
}

async fn check_both(case: &Case, scheduler: &Scheduler, device: &str) {
    futures::join!(case.check::<f32>(scheduler, device), case.check::<f64>(scheduler, device));
}

fn each_layout(sizes: [usize; 3]) -> Vec<Case> {
    LAYOUTS.iter().flat_map(|&a| LAYOUTS.map(|b| Case::new(sizes, [a, b, ROWS]))).collect()
}

#[test]
fn any_product_is_right_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let outer = || prop::sample::select(vec![0, 1, 2, 7, 31, 32, 33, 63, 64, 65, 127, 128, 129, 251]);
        let inner = prop::sample::select(vec![0, 1, 3, 7, 8, 9, 15, 16, 17, 33, 67]);
        let cases = Case::any((outer(), outer(), inner).prop_map(<[usize; 3]>::from));
        check_random_cases(&scheduler, 10, cases, async |case, device| {
            check_both(case, &scheduler, device).await
        });
    });
}

#[test]
fn any_batch_is_right_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let size = || prop::sample::select(vec![0, 1, 2, 3, 4, 8, 13, 16, 33]);
        let (count, repeated) = (prop::sample::select(vec![0, 1, 2, 61, 257]), prop::option::of(0..2_usize));
        let cases = (Case::any([size(), size(), size()]), count, repeated);
        check_random_cases(&scheduler, 8, cases, async |(case, count, repeated), device| {
            case.check_batch::<f32>(*count, *repeated, &scheduler, device).await;
            case.check_batch::<f64>(*count, *repeated, &scheduler, device).await;
        });
    });
}

/// The shapes are large, since a large GPU uses its medium and large tiles only for many outputs.
#[test]
fn the_shapes_of_every_kernel_are_right_in_every_layout() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let long = [[5, 3, 70_001], [33, 31, 1031]].map(|sizes| Case::new(sizes, [COLUMNS, ROWS, ROWS]));
        let cases = [each_layout([703, 701, 17]), each_layout([1405, 1531, 9]), long.to_vec()].concat();
        // A CPU has only the untiled kernel, which the small shapes of other tests cover.
        let has_gpu = scheduler.devices().iter().any(|device| !device.kind().is_cpu());
        let cases = if has_gpu { &cases[..] } else { &long };
        on_every_device(&scheduler, cases, async |case, device| check_both(case, &scheduler, device).await);
    });
}

#[test]
fn the_kernels_are_clean_in_every_tiling_and_layout() {
    Drivers::Oclgrind(1024).run(|| {
        let scheduler = start(&[]);
        let mut cases = [each_layout([61, 63, 33]), each_layout([3, 5, 2])].concat();
        cases.extend(
            [[31, 29, 17], [32, 32, 0], [3, 2, 600]].map(|sizes| Case::new(sizes, [ROWS, COLUMNS, ROWS])),
        );
        cases.extend([
            Case::new([250, 128, 9], [ROWS; 3]),
            Case::new([128, 251, 3], [COLUMNS, COLUMNS, ROWS]),
        ]);
        on_every_device(&scheduler, &cases, async |case, device| check_both(case, &scheduler, device).await);
        on_every_device(&scheduler, &[[17, 16, 5], [2, 3, 4]], async |&sizes, device| {
            Case::new(sizes, [ROWS; 3]).check_batch::<f32>(3, Some(1), &scheduler, device).await;
        });
    });
    for group in [64, 7, 1] {
        Drivers::Oclgrind(group).run(|| {
            let (scheduler, cases) =
                (start(&[]), [[33, 31, 3], [2, 2, 600]].map(|sizes| Case::new(sizes, [ROWS; 3])));
            on_every_device(&scheduler, &cases, async |case, device| {
                case.check::<f32>(&scheduler, device).await
            });
        });
    }
}

#[test]
fn a_device_without_the_matrix_instruction_falls_back() {
    Drivers::Oclgrind(1024).run(|| {
        let Rig { scheduler, .. } = Rig::with_backends(Config::default().devices(["gpu"]), |backends| {
            backends.iter_mut().for_each(|backend| backend.capabilities.ptx = true);
        });
        let ones = matrix::<f64>(32, 32, ROWS, |_, _| 1.0);
        let listing = || scheduler.kernels(&Gemm::new(&ones, &ones)).unwrap().remove(0).1;
        assert!(listing().contains("#define MMA 16"));
        block_on(Case::new([31, 29, 9], [ROWS; 3]).check::<f64>(&scheduler, "gpu"));
        assert!(listing().contains("#define MMA 0"));
        // This shape uses the largest f32 tiling, which only NVIDIA's devices get.
        block_on(Case::new([250, 128, 9], [ROWS; 3]).check::<f32>(&scheduler, "gpu"));
    });
}

#[test]
fn ones_empty_operands_and_an_unread_addend_give_the_known_answers() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let filled = |rows, columns, value| matrix::<f32>(rows, columns, ROWS, |_, _| value);
        // One shape for each kernel of a large GPU.
        let shapes = [[500, 13, 7], [2, 2, 7], [700, 700, 7], [1408, 1536, 7], [2, 2, 7000], [2, 2, 0]];
        on_every_device(&scheduler, &shapes, async |&[m, n, k], device| {
            let task = Gemm::new(filled(m, k, 1.0), filled(k, n, 1.0)).plus(0.0, filled(m, n, f64::NAN));
            let result =
                scheduler.download(&scheduler.submit(task.keep()).device(device).await.unwrap()).await;
            assert!(result.unwrap().values() == vec![k as f32; m * n], "{m} × {n} × {k} on {device}");
        });
    });
}

#[test]
fn operands_larger_than_the_device_go_through_in_panels() {
    Drivers::Real.run(|| {
        let scheduler = scheduler_with_memory(96 << 10);
        // In the first shape B fits the device, in the second it does not, and in the third no operand does.
        let sizes = prop::sample::select(vec![[701, 31, 37], [9, 131, 149], [131, 127, 137]]);
        let cases = Case::any(sizes).prop_map(|case| Case { keep: false, ..case });
        check_random_cases(&scheduler, 2, cases, async |case, device| {
            case.check::<f64>(&scheduler, device).await
        });
        let cases = (Case::any(Just([5, 7, 6])), prop::option::of(0..2_usize));
        check_random_cases(&scheduler, 1, cases, async |(case, repeated), device| {
            Case { keep: false, ..*case }.check_batch::<f64>(1009, *repeated, &scheduler, device).await;
        });
    });
}

#[test]
fn a_kept_result_that_cannot_fit_is_a_typed_error_and_the_next_task_works() {
    Drivers::Real.run(|| {
        let scheduler = scheduler_with_memory(64 << 10);
        let (device, tall) = (
            device_ids(&scheduler).into_iter().find(|id| id != "host").unwrap(),
            matrix::<f32>(129, 1, ROWS, |_, _| 2.0),
        );
        let task = Gemm::new(&tall, tall.transposed()).keep();
        let error = block_on(scheduler.submit(task.clone()).device(&device)).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
        block_on(Case::new([3, 4, 5], [ROWS; 3]).check::<f32>(&scheduler, &device));
        let elsewhere = block_on(scheduler.download(&block_on(scheduler.submit(task)).unwrap())).unwrap();
        assert!(elsewhere.values() == [4.0; 129 * 129]);
    });
}

/// The chunks that each device has been given first. Unlike its share of a result, that does not depend on
/// which device wins when a late chunk runs twice.
fn chunks_given(scheduler: &Scheduler) -> Vec<u64> {
    let devices = block_on(scheduler.snapshot()).unwrap().devices.into_iter();
    devices
        .map(|it| it.running_chunks + it.finished_chunks + it.discarded_chunks - it.backup_chunks)
        .collect()
}

#[test]
fn a_large_product_is_shared_and_a_small_one_is_not() {
    Drivers::TwoPocl.run(|| {
        let scheduler = start(&["cpu"]);
        let devices_used = |size: usize| {
            let a = matrix::<f32>(size, size, ROWS, |row, _| row as f64);
            let task = Gemm::new(&a, matrix(size, size, ROWS, |_, _| 1.0));
            block_on(scheduler.prepare(&task)).unwrap();
            let before = chunks_given(&scheduler);
            let result = block_on(scheduler.submit(task)).unwrap();
            assert!(result.values().iter().zip(a.values()).all(|(&sum, &row)| sum == row * size as f32));
            chunks_given(&scheduler).into_iter().zip(before).filter(|(after, before)| after > before).count()
        };
        assert_eq!([devices_used(1024), devices_used(24)], [2, 1]);
    });
}

#[test]
fn a_gpu_takes_a_quick_product_in_one_chunk() {
    Drivers::Oclgrind(1024).run(|| {
        let scheduler = start(&["gpu"]);
        block_on(Case { keep: false, ..Case::new([601, 130, 1], [ROWS; 3]) }.check::<f32>(&scheduler, "gpu"));
        assert_eq!(chunks_given(&scheduler), [1]);
    });
}

/// PoCL 3.1 aborts if a kernel is launched wider than before while it is running.
#[test]
fn ever_wider_launches_can_run_side_by_side() {
    for drivers in [Drivers::TwoPocl, Drivers::Real] {
        drivers.run(|| {
            let schedulers = [start(&["cpu", "gpu"]), start(&["cpu", "gpu"])];
            let b = matrix::<f32>(512, 512, ROWS, |_, _| 1.0);
            let products = (1..=48).map(|step| {
                let (scheduler, a) =
                    (&schedulers[step % 2], Matrix::from_row_major(8 * step, 512, vec![1.0; 4096 * step]));
                let device = scheduler.devices()[step / 2 % scheduler.devices().len()].id();
                scheduler.submit(Gemm::new(a.unwrap(), &b).keep()).device(device)
            });
            let rows: usize =
                block_on(futures::future::try_join_all(products)).unwrap().iter().map(|c| c.rows()).sum();
            assert_eq!(8 * (1..=48).sum::<usize>(), rows);
        });
    }
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    const LONGEST: usize = isize::MAX as usize;
    let (scheduler, zeros) =
        (start(&["host"]), |rows, columns| matrix::<f64>(rows, columns, ROWS, |_, _| 0.0));
    let message = |task: Gemm<f64>, kind| expect_input_error(scheduler.submit(task), kind).to_string();
    let task = Gemm::new(zeros(3, 2), zeros(3, 4));
    assert_eq!(message(task, InputErrorKind::Shape), "a 3 × 2 matrix cannot multiply a 3 × 4 matrix");
    let task = Gemm::new(zeros(3, 2), zeros(2, 4)).plus(0.0, zeros(4, 3));
    assert_eq!(message(task, InputErrorKind::Shape), "a 4 × 3 matrix cannot be added to a 3 × 4 product");
    for size in [1 << 28, LONGEST] {
        let task = Gemm::new(zeros(size, 0), zeros(0, size));
        assert!(message(task, InputErrorKind::Limit).contains("does not fit in this machine's memory"));
    }
    let empty = block_on(scheduler.submit(Gemm::new(zeros(LONGEST, 0), zeros(0, 0)))).unwrap();
    assert_eq!((empty.rows(), empty.columns()), (LONGEST, 0));

    let error = Batch::new(usize::MAX, 2, 2, ROWS, vec![0.0; 8]).unwrap_err();
    assert!(error.to_string().ends_with("matrices of 2 × 2 cannot be made of 8 values"));
    let batch = |count| Batch::new(count, 2, 2, ROWS, vec![0.0; 4 * count]).unwrap();
    let message =
        |task: GemmBatch<f64>| expect_input_error(scheduler.submit(task), InputErrorKind::Shape).to_string();
    assert_eq!(message(GemmBatch::new(batch(2), batch(3))), "a batch of 2 cannot multiply a batch of 3");
    let task = GemmBatch::new(batch(2), batch(2)).plus(1.0, Batch::repeat(zeros(2, 2)));
    assert_eq!(message(task), "a batch of 1 cannot be added to 2 products");
}
