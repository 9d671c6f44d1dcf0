//! Products of a dense matrix and a vector.

use clotilla::{Config, DeviceKind, Gemv, InputErrorKind, Layout, Matrix, Scheduler};
use clotilla_tests::{Drivers, Rig, start};
use futures::future::join_all;
use proptest::prelude::*;

use crate::support::*;

#[derive(Clone, Copy, Debug)]
struct Case {
    rows: usize,
    columns: usize,
    layout: Layout,
    resident: bool,
    /// `None` for no addend. With a `beta` of 0, the addend is full of NaN, which must not be read.
    beta: Option<i8>,
    keep: bool,
}

impl Case {
    fn in_both_layouts(shapes: &[(usize, usize)]) -> Vec<Self> {
        let case = |(rows, columns), layout| Self {
            rows,
            columns,
            layout,
            resident: false,
            beta: Some(3),
            keep: false,
        };
        shapes.iter().flat_map(|&shape| LAYOUTS.map(|layout| case(shape, layout))).collect()
    }

    fn matrix<T: Number>(&self) -> Matrix<T> {
        matrix(self.rows, self.columns, self.layout, |row, column| hashed_integer(0, row, column))
    }

    fn row_dot(&self, row: usize, seed: usize) -> f64 {
        (0..self.columns).map(|column| hashed_integer(0, row, column) * hashed_integer(seed, 0, column)).sum()
    }

    async fn check<T: Number>(&self, scheduler: &Scheduler, device: &str) {
        let (a, beta) = (
            matrix_operand(scheduler, &self.matrix::<T>(), self.resident).await,
            f64::from(self.beta.unwrap_or(0)),
        );
        let mut task =
            Gemv::new(a, vector(self.columns, |column| hashed_integer(1, 0, column))).alpha(T::from(-2));
        if self.beta.is_some() {
            let y = vector(self.rows, |row| if beta == 0.0 { f64::NAN } else { hashed_integer(2, row, 0) });
            task = task.plus(T::of(beta), vector_operand(scheduler, &y, self.resident).await);
        }
        let y = if self.keep {
            scheduler
                .download(&scheduler.submit(task.keep()).device(device).await.unwrap())
                .await
                .unwrap()
                .to_vec()
        } else {
            scheduler.submit(task).device(device).await.unwrap()
        };
        let expected =
            vector(self.rows, |row| -2.0 * self.row_dot(row, 1) + beta * hashed_integer(2, row, 0));
        assert_same(&to_f64(&y), &expected, (self, device, T::PRECISION));
    }

    /// Checks concurrent products `A·x` of one resident matrix, which are merged while they wait.
    async fn check_merged<T: Number>(&self, clients: usize, scheduler: &Scheduler, device: &str) {
        let a = scheduler.upload(self.matrix::<T>()).await.unwrap();
        let client = |seed| {
            scheduler
                .submit(Gemv::new(&a, vector(self.columns, |column| hashed_integer(seed, 0, column))))
                .device(device)
        };
        for (seed, y) in join_all((0..clients).map(client)).await.into_iter().enumerate() {
            let expected = vector(self.rows, |row| self.row_dot(row, seed));
            assert_same(&to_f64(&y.unwrap()), &expected, (self, seed, device));
        }
    }
}

#[test]
fn any_shape_and_layout_is_right_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let size = || prop::sample::select(vec![0, 1, 2, 5, 63, 64, 65, 255, 256, 257, 509]);
        let beta = prop::sample::select(vec![None, Some(0), Some(-3)]);
        let cases = (size(), size(), layout(), any::<bool>(), beta, any::<bool>()).prop_map(
            |(rows, columns, layout, resident, beta, keep)| Case {
                rows,
                columns,
                layout,
                resident,
                beta,
                keep,
            },
        );
        let check = async |case: &Case, device: &str| {
            futures::join!(case.check::<f32>(&scheduler, device), case.check::<f64>(&scheduler, device));
        };
        check_random_cases(&scheduler, 8, cases, check);
        on_every_device(&scheduler, &Case::in_both_layouts(&[(4, 20_000), (3, 20_011)]), check);
        on_every_device(&scheduler, &Case::in_both_layouts(&[(67, 131)]), async |case, device| {
            case.check_merged::<f32>(37, &scheduler, device).await;
        });
    });
}

#[test]
fn the_kernels_are_clean_under_any_group_limit() {
    for group in [1024, 7, 1] {
        Drivers::Oclgrind(group).run(|| {
            let scheduler = start(&[]);
            let cases =
                Case::in_both_layouts(&[(3, 2), (3, 0), (5, 67), (67, 5), (12, 148), (4, 4100), (1, 4101)]);
            on_every_device(&scheduler, &cases, async |case, device| {
                case.check::<f32>(&scheduler, device).await;
                case.check::<f64>(&scheduler, device).await;
            });
            on_every_device(&scheduler, &cases[4..6], async |case, device| {
                case.check_merged::<f32>(11, &scheduler, device).await
            });
        });
    }
}

/// A lone product of a resident matrix may have its result in host memory, which the next one reuses.
#[test]
fn one_product_after_another_is_right_whatever_its_bits() {
    // Only a GPU's worker watches a result arrive, so PoCL also stands in for one.
    for (drivers, as_gpu) in [(Drivers::Real, false), (Drivers::Real, true), (Drivers::Oclgrind(64), false)] {
        drivers.run(|| {
            let Rig { scheduler, .. } = Rig::with_backends(Config::default(), move |backends| {
                let cpus = backends
                    .iter_mut()
                    .map(|it| &mut it.capabilities.kind)
                    .filter(|kind| **kind == DeviceKind::Cpu);
                cpus.filter(|_| as_gpu).for_each(|kind| *kind = DeviceKind::Gpu);
            });
            let mut shapes = vec![(1, 1), (7, 4), (36, 64), (3, 4100), (5, 0), (0, 5)];
            shapes.extend(
                (drivers == Drivers::Real)
                    .then_some([(16_384, 2), (16_385, 2), (2, 16_385)])
                    .into_iter()
                    .flatten(),
            );
            let cases = Case::in_both_layouts(&shapes).into_iter();
            let cases: Vec<_> = cases.map(|case| Case { resident: true, beta: None, ..case }).collect();
            on_every_device(&scheduler, &[cases], async |cases, device| {
                for case in cases {
                    case.check::<f32>(&scheduler, device).await;
                    case.check::<f64>(&scheduler, device).await;
                }
            });
            // Half of the second value's bits are all ones, like those that mark a result as unwritten.
            let values = [2.0, 1.0 - f64::EPSILON / 2.0, 3.0, f64::INFINITY];
            on_every_device(&scheduler, &[values], async |values, device| {
                let a = scheduler.upload(Matrix::from_row_major(2, 1, [1.0, -1.0]).unwrap()).await.unwrap();
                for &value in values {
                    assert_eq!(
                        scheduler.submit(Gemv::new(&a, [value])).device(device).await.unwrap(),
                        [value, -value]
                    );
                }
            });
        });
    }
}

#[test]
fn a_matrix_larger_than_the_device_goes_through_in_panels() {
    Drivers::Real.run(|| {
        let (scheduler, cases) = (scheduler_with_memory(64 << 10), Case::in_both_layouts(&[(503, 101)]));
        on_every_device(&scheduler, &cases, async |case, device| case.check::<f64>(&scheduler, device).await);
    });
}

#[test]
fn ones_give_the_sum_of_the_vector() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        on_every_device(&scheduler, &LAYOUTS, async |&layout, device| {
            let task = Gemv::new(matrix::<f64>(3, 2, layout, |_, _| 1.0), [1.0, 2.0]);
            assert_eq!(scheduler.submit(task).device(device).await.unwrap(), [3.0; 3]);
        });
    });
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    let error = Matrix::from_row_major(usize::MAX, 2, vec![1.0; 6]).unwrap_err();
    assert_eq!(error.kind(), InputErrorKind::Shape);
    let scheduler = start(&["host"]);
    let task = Gemv::new(Matrix::from_row_major(3, 2, vec![1.0; 6]).unwrap(), [1.0; 3]);
    let error = expect_input_error(scheduler.submit(task), InputErrorKind::Shape);
    assert_eq!(error.to_string(), "a 3 × 2 matrix cannot multiply a vector of 3");
    let task = Gemv::<f64>::new(Matrix::from_row_major(1 << 60, 0, []).unwrap(), []);
    expect_input_error(scheduler.submit(task.keep()), InputErrorKind::Limit);
}
