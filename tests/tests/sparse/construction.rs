//! Building sparse matrices from triplets and from arrays.

use std::sync::Arc;

use clotilla::{CsrMatrix, InputErrorKind};
use clotilla_tests::runner;
use proptest::prelude::*;

use crate::csr;

#[test]
fn triplets_come_in_any_order_and_duplicates_are_summed() {
    let triplets = prop::collection::vec((0..6usize, 0..5usize, (-9..9i8).prop_map(f64::from)), 0..40);
    let result = runner(200).run(&triplets, |triplets| {
        let (matrix, mut dense) = (csr::<f64>(6, 5, &triplets), [[None; 5]; 6]);
        triplets.iter().for_each(|&(row, column, value)| *dense[row][column].get_or_insert(0.0) += value);
        let places = || (0..30).map(|place| (place / 5, place % 5));
        let stored = places().filter_map(|(row, column)| Some((row, column, dense[row][column]?)));
        prop_assert!(matrix.triplets().eq(stored));
        prop_assert!(
            places().all(|(row, column)| matrix.get(row, column) == dense[row][column].or(Some(0.0)))
        );
        prop_assert_eq!((matrix.get(6, 0), matrix.get(0, 5)), (None, None));
        Ok(())
    });
    result.unwrap();
}

#[test]
fn arrays_in_order_are_not_copied_and_others_are_put_in_order() {
    let values: Arc<[f32]> = [1.0, 2.0, 3.0].into();
    let matrix = CsrMatrix::from_arrays(2, 3, [0, 2, 3], [0, 2, 1], values.clone()).unwrap();
    assert_eq!(matrix.values().as_ptr(), values.as_ptr());
    let matrix = CsrMatrix::from_arrays(2, 3, [0, 3, 3], [2, 0, 2], values).unwrap();
    assert_eq!(matrix.row_offsets(), [0, 2, 2]);
    assert_eq!((matrix.column_indices(), matrix.values()), (&[0, 2][..], &[2.0, 4.0][..]));
}

#[test]
fn what_is_not_a_matrix_is_refused_with_the_cause() {
    use InputErrorKind::{Limit, NotFinite, Shape};
    let arrays = |offsets: &[u32], indices: &[u32]| CsrMatrix::from_arrays(2, 2, offsets, indices, [1.0; 2]);
    let triplets = |size, triplets: &[_]| CsrMatrix::from_triplets(size, size, triplets.iter().copied());
    for (result, kind, cause) in [
        (arrays(&[0, 2], &[0, 1]), Shape, "2 rows need 3 row offsets, not 2"),
        (arrays(&[], &[0, 1]), Shape, "not 0"),
        (arrays(&[0, 1, 2], &[0]), Shape, "1 column indices for 2 values"),
        (arrays(&[1, 2, 3], &[1, 2]), Shape, "from 0 to 2, not from 1 to 3"),
        (arrays(&[0, 9, 2], &[0, 1]), Shape, "row 1 ends at offset 2, before its start at 9"),
        (arrays(&[0, 1, 2], &[0, 2]), Shape, "(1, 2) is outside a 2 × 2 matrix"),
        (triplets(2, &[(2, 0, 1.0)]), Shape, "(2, 0) is outside"),
        (triplets(2, &[(0, 1 << 32, 1.0)]), Shape, "(0, 4294967296) is outside"),
        (triplets(2, &[(1, 0, f64::NAN)]), NotFinite, "(1, 0) is NaN"),
        (triplets(2, &[(0, 1, f64::MAX), (0, 1, f64::MAX)]), NotFinite, "(0, 1) is inf"),
        (triplets(1 << 31, &[]), Limit, "2147483648 rows are above"),
        (triplets(usize::MAX, &[]), Limit, "limit of 2147483647"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{cause}: {error}");
    }
}
