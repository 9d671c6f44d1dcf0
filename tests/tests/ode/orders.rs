//! A wrong coefficient lowers a method's order, or that of its dense output.

use clotilla::{Method, Model, Sweep};

use crate::{On, everywhere, only};

/// A nonlinear, coupled model that depends on the time, with the solution x = exp(sin t²), y = cos t².
fn model() -> Model {
    let model = Model::builder().state("x", 1f64.sin().exp(), "2 * t * x * y");
    model.state("y", 1f64.cos(), "-2 * t * log(x)").build().unwrap()
}

/// The errors at a third of the way and at the end, after so many `steps` over this `span`.
fn errors(on: On<'_>, method: Method, span: f64, steps: u32) -> [f64; 2] {
    let times = [1.0 + span / 3.0, 1.0 + span];
    let sweep = Sweep::<f64>::new(model(), 1.0..times[1]).method(method).dt(span / f64::from(steps));
    let ensemble = on.solve(&sweep.save_at(times));
    assert_eq!(only(&ensemble).steps(), u64::from(steps));
    [0, 1].map(|save| {
        let [x, y] = ["x", "y"].map(|name| only(&ensemble).trajectory(name).unwrap().nth(save).unwrap());
        f64::hypot(x - times[save].powi(2).sin().exp(), y - times[save].powi(2).cos())
    })
}

fn has_orders(method: Method, order: f64, dense_order: f64, steps: u32) {
    everywhere(|on| {
        let [coarse, fine] = [steps, 2 * steps].map(|steps| errors(on, method, 1.0, steps)[1]);
        let found = (coarse / fine).log2();
        assert!((order - 0.3..order + 1.3).contains(&found), "the order is {found}");
        // Within a single step, the error has one power more.
        let [coarse, fine] = [1.0, 0.5].map(|span| errors(on, method, span / f64::from(steps), 1)[0]);
        let found = (coarse / fine).log2() - 1.0;
        assert!((dense_order - 0.3..order + 1.3).contains(&found), "the dense order is {found}");
    });
}

#[test]
fn rk4_has_order_4() {
    has_orders(Method::Rk4, 4.0, 3.0, 64);
}

#[test]
fn tsit5_has_order_5() {
    has_orders(Method::Tsit5, 5.0, 4.0, 64);
}

#[test]
fn dopri5_has_order_5() {
    has_orders(Method::Dopri5, 5.0, 4.0, 64);
}

#[test]
fn vern7_has_order_7() {
    has_orders(Method::Vern7, 7.0, 6.0, 16);
}

#[test]
fn rodas5p_has_order_5() {
    has_orders(Method::Rodas5p, 5.0, 4.0, 64);
}
