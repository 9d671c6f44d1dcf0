//! Members files and Matrix Market files that arrive in memory, as uploads do.

use clotilla::{Model, Sweep};
use clotilla_files::{Error, MatrixMarket, MembersFile};

fn decay() -> Sweep<f64> {
    Sweep::new(Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * y").build().unwrap(), 0.0..1.0)
}

#[test]
fn members_are_the_same_in_any_encoding_and_with_any_minus_sign() {
    let expected = decay().list("k", [0.5, 2e-3]).list("y", [-1.0, 3.0]).schema().unwrap().definition();
    let text = "k\ty\r\n0.5\t-1\r\n2e-3\t3\r\n";
    for bytes in [
        text.into(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [b"Z\xfcrich\n", text.as_bytes()].concat(),
        text.replace('-', "−").into_bytes(),
        text.replace('-', "–").replace('.', ",").into_bytes(),
    ] {
        let sweep = MembersFile::from_bytes(bytes).apply_to(decay()).unwrap();
        assert_eq!(sweep.schema().unwrap().definition(), expected);
    }
}

#[test]
fn a_mistake_is_blamed_on_the_members_file_only_if_it_is_there() {
    for (text, expected_line) in [("k,y\n1,2\n\n3,x\n", 4), ("\nkk\n1\n", 2), ("k,y\n1,\"−1,500\"\n", 2)] {
        let error = MembersFile::from_bytes(text).apply_to(decay()).unwrap_err();
        assert!(
            matches!(error, Error::Malformed { path: None, line, .. } if line == expected_line),
            "{error}"
        );
    }
    let error = MembersFile::from_bytes("k\n1\n").apply_to(decay().rtol(-1.0)).unwrap_err();
    assert!(matches!(error, Error::Sweep(clotilla::Error::Input(_))), "{error}");
}

#[test]
fn a_matrix_has_its_symmetry_written_out_and_its_mistakes_placed() {
    let text = "%%MatrixMarket matrix coordinate real skew-symmetric\n3 3 2\n2 1 4\n3 2 −1.5D0\n";
    let file = MatrixMarket::from_bytes(text).unwrap();
    assert!(file.triplets().eq([(1, 0, 4.0), (0, 1, -4.0), (2, 1, -1.5), (1, 2, 1.5)]));
    assert_eq!((file.to_vector(), file.into_csr().unwrap().get(1, 2)), (None, Some(1.5)));
    let error = MatrixMarket::from_bytes(text.replace("3 2 −", "3 4 −")).unwrap_err();
    assert!(error.to_string().starts_with("line 4, column 3: the column `4` is out of range"), "{error}");
}

#[test]
fn a_vector_reads_back_exactly() {
    let (values, mut bytes) = ([0.1, 0.0, -1.0 / 3.0, 5e-324, f64::MAX], Vec::new());
    MatrixMarket::write_vector(&mut bytes, &values).unwrap();
    assert_eq!(MatrixMarket::from_bytes(bytes).unwrap().to_vector().unwrap(), values);
}
