//! W. Kutta, "Beitrag zur näherungsweisen Integration totaler Differentialgleichungen", Zeitschrift
//! für Mathematik und Physik 46 (1901). The dense output is Hermite's cubic.

pub(crate) const RK4: super::Tableau = super::Tableau {
    error_order: 5.0,
    stages: &[
        (0.5, &[0.5]),
        (0.5, &[0.0, 0.5]),
        (1.0, &[0.0, 0.0, 1.0]),
        (1.0, &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0]),
    ],
    result: 4,
    error: &[],
    dense: &[&[1.0, -2.0 / 3.0], &[1.0, -2.0 / 3.0], &[0.5, -1.0 / 3.0], &[-1.0, 1.0]],
};
