//! Reductions and updates of vectors.

use clotilla::{Axpy, Dot, InputErrorKind, Max, Min, Norm, Scale, Scheduler, Sum};
use clotilla_tests::{Drivers, device_ids, start};
use futures::executor::block_on;
use proptest::prelude::*;

use crate::support::*;

/// A length, a seed, and whether the operands are resident.
type Case = (usize, usize, bool);

async fn check<T: Number>(case @ &(len, seed, resident): &Case, scheduler: &Scheduler, device: &str) {
    let [mut x, y] = [0, 1].map(|row| vector::<f64>(len, |index| hashed_integer(seed, row, index)));
    if len > 0 {
        // Put the maximum or the minimum at two arbitrary positions. The opposite extreme occurs many times.
        (x[seed % len], x[seed / 3 % len]) = if seed % 2 == 0 { (9.0, 9.0) } else { (-9.0, -9.0) };
    }
    let operand = async |values: &[f64]| {
        vector_operand(scheduler, &vector::<T>(len, |index| values[index]), resident).await
    };
    let (u, v, case) = (operand(&x).await, operand(&y).await, (case, device, T::PRECISION));
    macro_rules! run {
        ($task:expr) => {
            scheduler.submit($task).device(device).await.unwrap()
        };
    }
    let total = |term: fn(f64, f64) -> f64| x.iter().zip(&y).map(|(&x, &y)| term(x, y)).sum::<f64>();
    assert_eq!(run!(Dot::<T>::new(u.clone(), v.clone())).into(), total(|x, y| x * y), "{case:?}");
    assert_eq!(run!(Sum::<T>::new(u.clone())).into(), total(|x, _| x), "{case:?}");
    assert_eq!(run!(Norm::<T>::l1(u.clone())).into(), total(|x, _| x.abs()), "{case:?}");
    assert_eq!(run!(Norm::<T>::l2(u.clone())), T::of(total(|x, _| x * x).sqrt()), "{case:?}");
    assert_eq!(
        run!(Norm::<T>::max(u.clone())).into(),
        x.iter().fold(0.0, |most: f64, x| most.max(x.abs())),
        "{case:?}"
    );
    let first = |sign: f64| {
        (0..len).min_by(|&a, &b| (sign * x[a]).total_cmp(&(sign * x[b]))).map(|at| (at, T::of(x[at])))
    };
    assert_eq!(run!(Min::new(u.clone())), first(1.0), "{case:?}");
    assert_eq!(run!(Max::new(u.clone())), first(-1.0), "{case:?}");

    let (scaled, added) = (vector(len, |at| 3.0 * x[at]), vector(len, |at| 3.0 * x[at] + y[at]));
    assert_same(&to_f64(&run!(Scale::new(T::from(3), u.clone()))), &scaled, case);
    assert_same(&to_f64(&run!(Axpy::new(T::from(3), u.clone(), v.clone()))), &added, case);
    if len < 10_000 {
        // These tasks get the last handles to their operands, and so may overwrite them.
        let kept = run!(
            Scale::new(
                T::from(-1),
                run!(Axpy::new(T::from(-3), u, run!(Scale::new(T::from(-1), v).keep())).keep())
            )
            .keep()
        );
        assert_same(&to_f64(&scheduler.download(&kept).await.unwrap()), &added, case);
    }
}

async fn check_extreme_values<T: Number>(huge: f64, scheduler: &Scheduler, device: &str) {
    let norm = async |values: &[f64]| {
        let task = Norm::l2(vector::<T>(values.len(), |index| values[index]));
        scheduler.submit(task).device(device).await.unwrap().into()
    };
    let tiny = 1.0 / huge;
    let known = [
        (vec![huge, huge], huge * 2_f64.sqrt()),
        (vec![3.0 * tiny, -4.0 * tiny], 5.0 * tiny),
        (vec![tiny, 1.0, -huge], huge),
        (vec![tiny, 2.0], 2.0),
        (vec![huge; 400], 20.0 * huge),
    ];
    for (values, expected) in known {
        let found = norm(&values).await;
        assert!(
            (found / expected - 1.0).abs() < 8.0 * T::EPSILON,
            "{found:e} is not {expected:e} on {device}"
        );
    }
    assert_eq!(norm(&[1.0, f64::NEG_INFINITY]).await, f64::INFINITY);
    assert!(norm(&[f64::INFINITY, f64::NAN, 1.0]).await.is_nan());

    let x = vector::<T>(600, |index| if index % 300 == 271 { f64::NAN } else { index as f64 });
    assert!(scheduler.submit(Norm::max(x.clone())).device(device).await.unwrap().into().is_nan());
    let least = scheduler.submit(Min::new(x.clone())).device(device).await.unwrap();
    let greatest = scheduler.submit(Max::new(x)).device(device).await.unwrap();
    assert!(
        [least, greatest]
            .iter()
            .all(|found| found.is_some_and(|(at, value)| at == 271 && value.into().is_nan()))
    );
    let infinite = scheduler.submit(Min::new([T::of(f64::INFINITY); 2])).device(device).await.unwrap();
    assert_eq!(infinite, Some((0, T::of(f64::INFINITY))));
}

fn check_all(scheduler: &Scheduler, cases: &[Case]) {
    on_every_device(scheduler, cases, async |case, device| {
        futures::join!(check::<f32>(case, scheduler, device), check::<f64>(case, scheduler, device));
    });
    on_every_device(scheduler, &[()], async |(), device| {
        check_extreme_values::<f32>(1e30, scheduler, device).await;
        check_extreme_values::<f64>(1e200, scheduler, device).await;
        assert_eq!(scheduler.submit(Sum::new(vec![1.0_f32; 1000])).device(device).await, Ok(1000.0));
    });
}

#[test]
fn any_vector_is_right_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        check_all(
            &scheduler,
            &[(0, 0, false), (0, 0, true), (65_537, 131_072, false), (300_007, 299_993, true)],
        );
        let len = prop::sample::select(vec![1, 2, 15, 16, 17, 255, 256, 257, 2047, 2048, 2049, 4097, 9973]);
        check_random_cases(&scheduler, 5, (len, 0..50_000_usize, any::<bool>()), async |case, device| {
            futures::join!(check::<f32>(case, &scheduler, device), check::<f64>(case, &scheduler, device));
        });
    });
}

#[test]
fn the_kernels_are_clean_under_any_group_limit() {
    for group in [1024, 8, 1] {
        Drivers::Oclgrind(group)
            .run(|| check_all(&start(&[]), &[(0, 0, false), (3, 1, true), (2053, 2050, true)]));
    }
}

#[test]
fn vectors_larger_than_the_device_go_through_in_parts() {
    Drivers::Real.run(|| {
        // The first length is one f32 more than the device's largest buffer, and the second is many times
        // that.
        check_all(&scheduler_with_memory(128 << 10), &[(32_769, 32_768, false), (100_003, 99_991, false)]);
    });
}

#[test]
fn a_long_f32_sum_does_not_stall() {
    Drivers::Real.run(|| {
        let (scheduler, len) = (start(&[]), (1 << 24) + (1 << 20));
        let ones = block_on(scheduler.upload(vec![1.0_f32; len])).unwrap();
        for device in device_ids(&scheduler) {
            assert_eq!(block_on(scheduler.submit(Sum::new(&ones)).device(&device)), Ok(len as f32));
        }
    });
}

#[test]
fn an_update_reuses_the_memory_of_a_last_handle() {
    Drivers::Real.run(|| {
        // The device has room for two vectors of this length, and not for three.
        let (scheduler, len) = (scheduler_with_memory(80 << 10), 4096);
        let device = device_ids(&scheduler).into_iter().find(|id| id != "host").unwrap();
        let [x, mut y] = [1.0, 0.0].map(|value| block_on(scheduler.upload(vec![value; len])).unwrap());
        for _ in 0..3 {
            y = block_on(scheduler.submit(Axpy::new(2.0, &x, y).keep()).device(&device)).unwrap();
        }
        assert!(block_on(scheduler.download(&y)).unwrap() == vec![6.0; len]);
    });
}

#[test]
fn unequal_lengths_are_named() {
    let scheduler = start(&["host"]);
    let error = expect_input_error(scheduler.submit(Dot::new([1.0; 2], [1.0; 3])), InputErrorKind::Shape);
    assert_eq!(error.to_string(), "dot needs vectors of equal length, not of 2 and 3");
    expect_input_error(scheduler.submit(Axpy::new(1.0, [], [1.0]).keep()), InputErrorKind::Shape);
}
