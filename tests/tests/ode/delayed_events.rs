//! Delays, priorities, persistence and values from the time of a trigger, against results worked out by hand.

use clotilla::dosing::Times;
use clotilla::{Axis, Event, InputErrorKind::*, Method, Model, Real, Status, Sweep};
use clotilla_tests::Drivers;

use crate::{
    On, assert_near, assert_refused, assert_survives_serde, everywhere, on_each, on_host, only, rows,
};

/// A condition as it is, and spelt so that the solver cannot take it apart into comparisons.
const SPELLINGS: [fn(&str) -> String; 2] = [|text| text.into(), |text| format!("2 * ({text})")];

/// A clock `y`, which is `k t`, and the discrete values `a`, `b` and `gate`, which start at zero.
fn clock<T: Real>(end: f64) -> Sweep<T> {
    let model = Model::builder().parameter("k", 1.0).state("y", 0.0, "k");
    Sweep::new(model.discrete("a", 0).discrete("b", 0).discrete("gate", 0).build().unwrap(), 0.0..end)
}

/// The values of `names` at the end of a sweep's only member, which must be ok.
#[track_caller]
fn ends<const N: usize>(on: On<'_>, sweep: &Sweep<f64>, names: [&str; N]) -> [f64; N] {
    let ensemble = on.solve(sweep);
    assert_eq!(only(&ensemble).status(), Status::Ok);
    names.map(|name| only(&ensemble).state(name).unwrap())
}

/// Appends a digit to `a`, so that its digits tell the order of firing.
fn digit(digit: u8, condition: impl Into<String>) -> Event {
    Event::trigger(format!("digit{digit}"), condition).set("a", format!("10 * a + {digit}"))
}

/// `y` wraps round at 1. Each wrap adds its time to `a` 3.25 later, and `b` gets the time of that.
fn echoes<T: Real>() -> Sweep<T> {
    let echo = Event::trigger("echo", "y >= 1").delay(3.25).set("a", "a + at_trigger(t)").set("b", "t");
    let wrap = Event::trigger("wrap", "y >= 1").set("y", 0).priority("k");
    clock(10.0).event(wrap).event(echo).vary("k", Axis::linspace(0.7, 5.3, 5))
}

fn check_echoes<T: Real>(on: On<'_>, sweep: &Sweep<T>, tolerance: f64) {
    for member in on.solve(sweep).iter() {
        let period = 1.0 / member.varied("k").unwrap().into();
        let count = (6.75 / period).floor();
        assert_eq!((member.status(), member.event("echo").unwrap().count()), (Status::Ok, count as u64));
        assert_near(member.state("a").unwrap(), period * count * (count + 1.0) / 2.0, tolerance);
        assert_near(member.state("b").unwrap(), period * count + 3.25, tolerance);
    }
}

/// Three events of one priority fire at each of these `times`, and `a` has the last order.
fn ties(times: u64) -> Sweep<f64> {
    let at = || Times::list(Vec::from_iter((1..=times).map(|time| time as f64)));
    let tied = |digit| Event::at(format!("e{digit}"), at()).priority(1).set("a", format!("10 * a + {digit}"));
    let clear = Event::at("clear", at()).priority(2).set("a", 0);
    clock(times as f64).event(tied(1)).event(tied(2)).event(tied(3)).event(clear)
}

#[test]
fn overlapping_delays_keep_their_own_values_on_every_device() {
    // These two are tied at each wrap, so `gate` tells which was first each time.
    let tied = |digit| {
        Event::trigger(format!("tied{digit}"), "y >= 1")
            .priority(0)
            .set("gate", format!("gate / 2 + {digit}"))
    };
    let sweep = echoes::<f64>().event(tied(1)).event(tied(2)).seed(1 << 63 | 5);
    everywhere(|on| {
        check_echoes(on, &sweep, 1e-9);
        assert_eq!(rows(on.solve_in_parts(&sweep, 2, 1.0).chunks()), rows(on.solve(&sweep).chunks()));
        let gates = |on: On<'_>| Vec::from_iter(on.solve(&sweep).iter().map(|it| it.state("gate")));
        assert_eq!(gates(on), gates(On { id: "host", ..on }));
    });
    on_host(|on| {
        check_echoes(on, &echoes::<f32>(), 1e-3);
        check_echoes(on, &echoes::<f64>().method(Method::Rodas5p), 1e-9);
        check_echoes(on, &echoes::<f64>().method(Method::Rk4).dt(0.3), 1e-9);
        assert_survives_serde(on, &echoes().seed(u64::MAX));
    });
}

#[test]
fn shared_members_keep_their_queues_with_no_races() {
    on_each(Drivers::Oclgrind(16), |on| {
        let lapsing =
            Event::trigger("lapsing", "y > 0.5").delay(0.4).persistent(false).set("gate", "gate + 1");
        let sweep = echoes::<f64>().vary("k", [0.7, 1.3]).event(lapsing);
        check_echoes(on, &sweep, 1e-9);
        assert_eq!(Vec::from_iter(on.solve(&sweep).iter().map(|it| it.state("gate").unwrap())), [7.0, 0.0]);
    });
}

#[test]
fn equal_priorities_take_every_order_alike_by_the_seed_and_the_member_alone() {
    let orders =
        |ensemble: clotilla::Ensemble<f64>| Vec::from_iter(ensemble.iter().map(|it| it.state("a").unwrap()));
    on_host(|on| {
        let sweep = ties(2).replicates(6000).seed(1 << 63 | 5);
        let found = orders(on.solve_in_parts(&sweep, 1000, 1e9));
        assert_eq!(found, orders(on.solve(&sweep)));
        // Each count has a standard deviation of 29.
        for order in [123.0, 132.0, 213.0, 231.0, 312.0, 321.0] {
            assert_near(found.iter().filter(|&&it| it == order).count() as f64, 1000.0, 120.0);
        }
        let [first, reseeded, later] =
            [ties(2), ties(2).seed(1 << 32), ties(3)].map(|sweep| orders(on.solve(&sweep.replicates(20))));
        assert!(first != reseeded && first != later);
    });
}

#[test]
fn priorities_are_computed_again_after_each_firing_and_events_without_one_come_last() {
    on_host(|on| {
        for spell in SPELLINGS {
            let now = || spell("t >= 1");
            let sweep = clock(2.0)
                .event(digit(1, now()))
                .event(digit(2, now()).priority("5 - gate"))
                .event(digit(3, now()).priority("gate"))
                .event(digit(4, now()).priority(9).set("gate", 3))
                .event(digit(5, spell("gate > 0")).priority(2.5))
                .event(digit(6, now()));
            assert_eq!(ends(on, &sweep, ["a"]), [435216.0]);
        }
    });
}

#[test]
fn an_event_that_is_not_persistent_fires_only_if_its_trigger_has_held_throughout() {
    on_host(|on| {
        for spell in SPELLINGS {
            // It holds from 1 to 2 and from 3 to 7.
            let event = |delay: f64| {
                let condition = spell("y > 1 && y < 2 || y > 3 && y < 7");
                Event::trigger("e", condition).delay(delay).set("a", "a + 1").set("b", "b + t")
            };
            for (delay, right) in [(0.5, [2.0, 5.0]), (1.5, [1.0, 4.5]), (2.5, [1.0, 5.5]), (4.5, [0.0, 0.0])]
            {
                let found = ends(on, &clock(10.0).event(event(delay).persistent(false)), ["a", "b"]);
                found.into_iter().zip(right).for_each(|(found, right)| assert_near(found, right, 1e-9));
                assert_eq!(ends(on, &clock(10.0).event(event(delay)), ["a"]), [2.0]);
            }
            // The gate opens three times at one instant, before either of the two that watch it has its turn.
            let toggles = (0..5).map(|turn| {
                Event::trigger(format!("toggle{turn}"), "t >= 1")
                    .priority(9 - turn)
                    .set("gate", (turn + 1) % 2)
            });
            let watcher = |name| {
                Event::trigger(format!("sets_{name}"), spell("gate > 0")).set(name, format!("{name} + 1"))
            };
            let sweep = toggles
                .fold(clock(2.0), Sweep::event)
                .event(watcher("a"))
                .event(watcher("b").persistent(false));
            assert_eq!(ends(on, &sweep, ["a", "b"]), [3.0, 1.0]);
        }
    });
}

#[test]
fn values_are_from_the_firing_unless_they_are_from_the_trigger() {
    on_host(|on| {
        let [first, second] = [("a", "b + 1"), ("b", "a + 5")]
            .map(|(to, value)| Event::trigger(format!("sets_{to}"), "t >= 1").set(to, value));
        let sweep = |second| clock(3.0).event(first.clone().values_from_trigger()).event(second);
        assert_eq!(ends(on, &sweep(second.clone()), ["a", "b"]), [1.0, 6.0]);
        assert_eq!(ends(on, &sweep(second.values_from_trigger()), ["a", "b"]), [1.0, 5.0]);

        // A sum of this many terms is computed apart from the rest of its value.
        let large = "sum(y / (1 + 0 * i * t) + i * t for i in 0..200)";
        let late = Event::trigger("late", "t >= 1")
            .delay(format!("({large}) / 20100"))
            .set("a", format!("at_trigger({large})"));
        let [a, b] = ends(
            on,
            &clock(3.0).event(late.set("b", "sum(at_trigger(y) * (t + i) for i in 0..200)")),
            ["a", "b"],
        );
        assert_near(a, 20100.0, 1e-6);
        assert_near(b, 20300.0, 1e-6);
    });
}

#[test]
fn a_trigger_that_holds_at_the_start_can_be_kept_from_firing_there() {
    on_host(|on| {
        for spell in SPELLINGS {
            let quiet = |digit_, condition| digit(digit_, spell(condition)).fire_at_start(false);
            let sweep = clock(3.0)
                .event(quiet(1, "y < 1 || y > 2"))
                .event(quiet(2, "t > 0"))
                .event(quiet(3, "t >= 0"));
            assert_eq!(ends(on, &sweep.clone().event(digit(4, spell("t >= 0"))), ["a"]), [421.0]);
            assert_eq!(ends(on, &sweep.event(digit(4, spell("t >= 0")).delay(0)), ["a"]), [421.0]);
        }
    });
}

#[test]
fn a_save_at_a_threshold_in_time_sees_the_trigger_as_it_is_there() {
    on_host(|on| {
        let conditions = ["t > 0", "t > 0.3", "t >= 0.7", "!(t <= 2 * k) && y > 1"];
        let events =
            (1..).zip(conditions).map(|(number, condition)| digit(number, condition).fire_at_start(false));
        let sweep = events.fold(clock::<f64>(3.0), Sweep::event).save_at([0.0, 0.3, 0.7, 2.0, 3.0]);
        let ensemble = on.solve(&sweep);
        assert_eq!(
            Vec::from_iter(only(&ensemble).trajectory("a").unwrap()),
            [0.0, 1.0, 123.0, 123.0, 1234.0]
        );
    });
}

#[test]
fn any_cause_may_have_a_delay_which_saves_and_both_ends_of_the_span_respect() {
    on_host(|on| {
        let count = |event: Event| event.set("a", "a + 1");
        let sweep = clock::<f64>(1.0)
            .event(count(Event::at("timed", Times::list([0.0, 0.1, 0.8, 0.9])).delay(0.2)))
            .event(count(Event::new("crossing", "y - 0.25").delay("2 * y")))
            .event(count(Event::trigger("never", "t > 0.5").delay(f64::INFINITY)))
            .save_at([0.0, 0.2, 0.3, 0.7, 0.8, 1.0]);
        let ensemble = on.solve(&sweep);
        assert_eq!(Vec::from_iter(only(&ensemble).trajectory("a").unwrap()), [0.0, 1.0, 2.0, 2.0, 3.0, 4.0]);
        assert_near(only(&ensemble).event("crossing").unwrap().first().unwrap(), 0.75, 1e-12);

        let backwards = clock::<f64>(-4.0).event(Event::trigger("e", "y < -1").delay(2).set("a", "t").stop());
        let ensemble = on.solve(&backwards);
        assert_eq!(only(&ensemble).status(), Status::Stopped);
        assert_near(only(&ensemble).state("a").unwrap(), -3.0, 1e-12);
    });
}

#[test]
fn a_family_with_delays_passes_a_pulse_round_a_ring() {
    on_host(|on| {
        let ring =
            Model::builder().constant("n", 30).state("y", 0.0, "1").discrete("lit[i in 0..n]", "i == 0");
        let pass = Event::trigger("pass", "lit[i]").for_each("i in 0..n").delay("0.01 * (i + 1)");
        let pass = pass.set("lit[i]", 0).set("lit[mod(i + 1, n)]", 1);
        let ensemble = on.solve(&Sweep::<f64>::new(ring.build().unwrap(), 0.0..9.305).event(pass));
        let passes = only(&ensemble).event("pass").unwrap();
        assert_eq!(passes.count(), 60);
        assert_near(passes.last().unwrap(), 9.3, 1e-12);
    });
}

#[test]
fn a_member_fails_alone_if_its_queue_is_full_or_its_delay_or_priority_is_no_number() {
    on_host(|on| {
        let statuses = |sweep: Sweep<f64>, values: [f64; 2]| {
            Vec::from_iter(on.solve(&sweep.vary("k", values)).iter().map(|member| member.status()))
        };
        let wrap = || Event::trigger("wrap", "y >= 1").set("y", 0);
        let late = || Event::trigger("late", "y >= 1").delay(1);
        assert_eq!(
            statuses(clock(3.0).event(wrap()).event(late()), [100.0, 200.0]),
            [Status::Ok, Status::MaxPending]
        );
        assert_eq!(
            statuses(clock(3.0).event(wrap()).event(late().max_pending(200)), [100.0, 200.0]),
            [Status::Ok; 2]
        );
        for (event, status) in [
            (late().delay("2 - k"), Status::NegativeDelay),
            (late().delay("sqrt(2 - k)"), Status::NotFinite),
            (late().priority("sqrt(2 - k)"), Status::NotFinite),
        ] {
            assert_eq!(statuses(clock(3.0).event(event), [1.0, 3.0]), [Status::Ok, status]);
        }
        let flip = |name, from, to| {
            Event::trigger(name, format!("k > 2 && gate == {from}")).set("gate", to).priority(1)
        };
        assert_eq!(
            statuses(clock(1.0).event(flip("up", 0, 1)).event(flip("down", 1, 0)), [1.0, 3.0]),
            [Status::Ok, Status::Chatter]
        );
    });
}

#[test]
fn mistakes_in_these_keys_are_refused_with_their_place() {
    let text = "[states]\ny = 0\n[equations]\ny = '1'\n[solve]\ntime = [0, 1]\n\
                [[events]]\nname = 'e'\ntrigger = 'y > 0.5'\ndelay = 0.1\nset = { y = 'y + 1' }\n";
    assert_refused(
        text,
        &[
            ("delay = 0.1", "delay = -1", Invalid, 10, "must not be negative"),
            ("delay = 0.1", "priority = 'z'", Unknown, 10, "unknown name `z`"),
            ("delay = 0.1", "max_pending = 0", Invalid, 10, "at least 1"),
            ("delay = 0.1", "delay = 1\nmax_pending = 1000000", Limit, 11, "pending firings"),
            ("delay = 0.1", "values_from = 'triger'", Unknown, 10, "trigger"),
            ("delay = 0.1", "delay = 'at_trigger(y)'", Invalid, 10, "only in an event's `set`"),
            (
                "trigger = 'y > 0.5'\ndelay = 0.1",
                "at = [1]\npersistent = false",
                Invalid,
                10,
                "goes with a `trigger`",
            ),
            ("trigger = 'y > 0.5'", "when = 'abs(y) - 0.5'", Invalid, 10, "make it a `trigger`"),
        ],
    );
}
