//! Events, and what they do to concentrations.

use super::{assert_values, assert_values_on, import, sbml};
use crate::{on_host, only};

/// An event with these attributes and these parts, which gives each variable its formula.
pub(super) fn event(attributes: &str, parts: &str, sets: &[(&str, &str)]) -> String {
    let set = |(name, value): &(&str, &str)| {
        format!("<eventAssignment variable='{name}'>{{{value}}}</eventAssignment>")
    };
    let sets = String::from_iter(sets.iter().map(set));
    format!("\n<event {attributes}>{parts}<listOfEventAssignments>{sets}</listOfEventAssignments></event>")
}

fn parameters(names: &[&str]) -> String {
    names.iter().map(|name| format!("\n<parameter id='{name}' value='0' constant='false'/>")).collect()
}

#[test]
fn an_event_has_its_delay_its_persistence_and_its_initial_value() {
    let window = "{(lt 1 #time 2)}</trigger><delay>{(plus #time 1)}</delay>";
    let text = [
        parameters(&["early", "late", "cancelled", "first", "never", "number"]),
        event("useValuesFromTriggerTime='true'", &format!("<trigger>{window}"), &[("early", "#time")]),
        event("useValuesFromTriggerTime='false'", &format!("<trigger>{window}"), &[("late", "#time")]),
        event("", &format!("<trigger persistent='false'>{window}"), &[("cancelled", "1")]),
        event("", "<trigger initialValue='false'>{true}</trigger>", &[("first", "1")]),
        event("", "<trigger initialValue='true'>{true}</trigger>", &[("never", "1")]),
        event("", "<trigger>{late}</trigger>", &[("number", "(plus late #time)")]),
    ];
    let right =
        [("early", 1.0), ("late", 3.0), ("cancelled", 0.0), ("first", 1.0), ("never", 0.0), ("number", 6.0)];
    assert_values(&sbml(&text.concat()), 4.0, &right);
}

#[test]
fn a_trigger_may_be_any_formula() {
    let triggers = [
        ("(xor (gt #time 1) (gt #time 2) (gt #time 3))", 2.0, 3.0),
        ("(piecewise (piece (gt x 1) (lt #time 2)) (otherwise (gt x 3)))", 2.0, 3.0),
        ("(@above x 2.5)", 1.0, 2.5),
        ("(eq #time 2)", 1.0, 2.0),
        ("(gt (rem #time 1.5) 0.5)", 3.0, 3.5),
        ("(floor (divide x 3))", 1.0, 3.0),
        ("(max 0 (minus x 2))", 1.0, 2.0),
        ("(not (minus x 2))", 1.0, 2.0),
        ("(implies (gt x 1) (gt (#rateOf x) (minus 4 x)))", 1.0, 3.0),
    ];
    let model = "<functionDefinition id='above'>{(lambda (bvar a) (bvar b) (gt a b))}</functionDefinition>"
        .to_owned()
        + &parameters(&["x", "count", "last"])
        + "\n<rateRule variable='x'>{1}</rateRule>";
    on_host(|on| {
        for (trigger, count, last) in triggers {
            let event = event(
                "",
                &format!("<trigger>{{{trigger}}}</trigger>"),
                &[("count", "(plus count 1)"), ("last", "#time")],
            );
            assert_values_on(
                on,
                &import(&sbml(&(model.clone() + &event))),
                4.0,
                &[("count", count), ("last", last)],
            );
        }
    });
}

#[test]
fn simultaneous_events_fire_by_priority_with_values_from_either_time() {
    let at =
        |priority: &str| format!("<trigger>{{(geq #time 1)}}</trigger><priority>{{{priority}}}</priority>");
    let text = [
        parameters(&["x", "old", "new"]),
        event("useValuesFromTriggerTime='true'", &at("1"), &[("old", "(plus x 1)")]),
        event("useValuesFromTriggerTime='false'", &at("2"), &[("new", "(plus x 1)")]),
        event("", &at("3"), &[("x", "10")]),
    ];
    assert_values(&sbml(&text.concat()), 2.0, &[("old", 1.0), ("new", 11.0)]);
}

#[test]
fn resizing_a_compartment_keeps_amounts() {
    let model = "<compartment id='C' size='2' constant='false'/>
        <species id='idle' compartment='C' initialConcentration='6'/>
        <species id='ruled' compartment='C' initialConcentration='1'/>
        <species id='assigned' compartment='C' initialConcentration='1'/>
        <parameter id='half' value='1' constant='false'/>
        <rateRule variable='ruled'>{1}</rateRule>";
    // The concentration is from the trigger's time, and the size that makes it an amount from the firing's.
    let delayed = "<trigger>{(gt #time 0.5)}</trigger><delay>{1}</delay>";
    let delayed = event("useValuesFromTriggerTime='true'", delayed, &[("assigned", "idle")]);
    on_host(|on| {
        for (rule, set) in [
            ("", ("C", "(times 2 C)")),
            ("\n<assignmentRule variable='C'>{(times 2 half)}</assignmentRule>", ("half", "2")),
        ] {
            let text =
                [model, rule, &event("", "<trigger>{(gt #time 1)}</trigger>", &[set]), &delayed].concat();
            assert_values_on(
                on,
                &import(&sbml(&text)),
                2.0,
                &[("C", 4.0), ("idle", 3.0), ("ruled", 2.0), ("assigned", 6.0)],
            );
        }
    });
}

#[test]
fn a_violated_constraint_is_counted() {
    let text = sbml(
        "<parameter id='p' value='1'/>\n<constraint id='young'>{(lt #time 3)}<message><p xmlns='http://www.w3.org/1999/xhtml'>Old</p></message></constraint>",
    );
    on_host(|on| {
        let ensemble = on.solve(&import(&text).sweep::<f64>(0.0..5.0).unwrap());
        let violations = only(&ensemble).event("young").unwrap();
        assert_eq!((violations.count(), violations.first()), (1, Some(3.0)));
    });
}
