//! Mistakes, what is not supported, and the limits. Each error has its line in the XML.

use clotilla::InputErrorKind::*;
use clotilla::sbml::Import;

use super::{assert_refused, assert_values, mathml, sbml};

pub(super) fn model() -> String {
    sbml(
        "<functionDefinition id='f'>{(lambda (bvar u) (sin u))}</functionDefinition>
        <compartment id='C' size='1' constant='true'/>
        <species id='S' compartment='C' initialAmount='1'/>
        <parameter id='rate' value='1' constant='true'/>
        <parameter id='x' constant='false'/>
        <parameter id='y' constant='false'/>
        <parameter id='z' value='1' constant='false'/>
        <initialAssignment symbol='rate'>{17}</initialAssignment>
        <assignmentRule variable='x'>{(@f 18)}</assignmentRule>
        <assignmentRule variable='y'>{(plus x 19)}</assignmentRule>
        <algebraicRule>{(minus (exp z) 20)}</algebraicRule>
        <reaction id='J' fast='false'>|S ->|<kineticLaw>{(times rate S)}</kineticLaw></reaction>
        <event id='E'><trigger>{(gt #time 21)}</trigger><listOfEventAssignments><eventAssignment variable='S'>{22}</eventAssignment></listOfEventAssignments></event>",
    )
}

/// The MathML of a formula, without its `<math>`.
fn inner(formula: &str) -> String {
    mathml(formula).split_once('>').unwrap().1.replace("</math>", "")
}

#[test]
fn mistakes_are_named_at_their_lines() {
    let (recursive, two_arguments) = (inner("(@f u)"), inner("18 1"));
    assert_refused(
        &model(),
        &[
            ("</kineticLaw>", "</kineticlaw>", Syntax, 13, "malformed XML"),
            ("</model></sbml>", "", Syntax, 15, "malformed XML"),
            ("id='C'", "id='&lab;'", Syntax, 3, "unknown entity"),
            (
                "<ci> rate </ci>",
                "<ci> rates </ci>",
                Unknown,
                13,
                "undefined id `rates`; did you mean `rate`?",
            ),
            ("species='S'", "species='rate'", Invalid, 13, "`rate` is not a species"),
            ("compartment='C'", "", Missing, 4, "needs the attribute `compartment`"),
            ("id='y'", "id='x'", Duplicate, 7, "the id `x`"),
            ("id='E'", "id='E\"&#10;a = 1'", Invalid, 14, "is not an id"),
            ("size='1'", "size='1,5'", Invalid, 3, "must be a number"),
            ("<cn> 18 </cn>", "<ci>y</ci>", Cycle, 10, "the rules form a cycle: x → y → x"),
            ("<cn> 17 </cn>", "<ci>J</ci>", Cycle, 9, "cycle"),
            (&inner("(sin u)"), &recursive, Cycle, 2, "a function calls itself"),
            ("<cn> 18 </cn>", &two_arguments, Invalid, 10, "has 1 arguments, but is given 2"),
            ("<sin/><ci> u </ci>", "<sin/><ci>S</ci>", Unknown, 2, "undefined argument `S`"),
            ("<cn> 19 </cn>", "<cn>nineteen</cn>", Syntax, 11, "no number"),
            ("variable='y'", "variable='x'", Duplicate, 11, "has a rule already"),
            ("variable='y'", "variable='S'", Invalid, 13, "make it a boundary species"),
            ("variable='S'", "variable='x'", Invalid, 14, "an event cannot assign `x`"),
            ("<ci> z </ci>", "<ci>rate</ci>", Invalid, 12, "determines no variable"),
        ],
    );
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let [delay, normal, rate] = ["(#delay S 1)", "(#distrib/normal 0 1)", "(#rateOf z)"].map(inner);
    let package =
        "xmlns:qual='http://www.sbml.org/sbml/level3/version1/qual/version1' qual:required='true' level";
    let text = model().replacen(" level", &format!(" {package}"), 1);
    assert_refused(
        &text,
        &[
            ("fast='false'", "fast='true'", Invalid, 13, "`J` is a fast reaction"),
            ("<cn> 19 </cn>", &delay, Invalid, 11, "`delay()` is not supported"),
            ("<cn> 19 </cn>", &normal, Unknown, 11, "distrib/normal"),
            ("<cn> 19 </cn>", &rate, Invalid, 11, "the rate of `z`"),
            ("<cn> 17 </cn>", "<ci>z</ci>", Invalid, 9, "not linear"),
            ("<plus/>", "<int/>", Unknown, 11, "<int>"),
            ("</model>", "<qual:listOfTransitions/></model>", Invalid, 15, "the package `qual`"),
            ("id='C'", "id='C' qual:level='1'", Invalid, 3, "the package `qual`"),
            ("<trigger>", "<when/><trigger>", Unknown, 14, "<when> is not supported inside <event>"),
            ("<listOfEvents>", "<listOfEvents xmlns='other'>", Invalid, 14, "not in the namespace"),
            ("level=\"3\"", "level=\"1\"", Invalid, 1, "Level 1 Version 2 is not supported"),
        ],
    );
    // A required package does no harm while it is not used, and nor do annotations.
    let annotated = text.replace("<trigger>", "<annotation><qual:note/><delay/></annotation><trigger>");
    assert_values(
        &format!("\u{feff}<!DOCTYPE sbml SYSTEM 'absent.dtd'>{annotated}"),
        0.1,
        &[("S", f64::exp(-1.7))],
    );
}

#[test]
fn limits_are_met_before_the_work_is_done() {
    let deep = format!("<annotation>{}", "<a>".repeat(100_000));
    let wide = String::from_iter((0..10_000).map(|it| format!("a{it}='' ")));
    let namespaces = String::from_iter((0..100).map(|it| format!("<annotation xmlns:n{it}='n'>")));
    let nested = inner(&format!("{}S{}", "(sin ".repeat(490), ")".repeat(490)));
    assert_refused(
        &model(),
        &[
            ("<sbml", "<!DOCTYPE sbml [\n<!ENTITY a SYSTEM 'absent.txt'>]><sbml", Limit, 2, "entities"),
            ("<trigger>", &deep, Limit, 14, "nested XML elements"),
            ("id='C'", &wide, Limit, 3, "attributes"),
            ("<trigger>", &namespaces, Limit, 14, "namespaces"),
            ("<cn> 19 </cn>", &nested, Limit, 11, "nested deeper"),
        ],
    );
    // Each function doubles the one before it. Those that read the time are written out sooner than the others.
    for innermost in ["u", "#time"] {
        let first =
            format!("<functionDefinition id='f0'>{{(lambda (bvar u) {innermost})}}</functionDefinition>\n");
        let double = |it| {
            format!(
                "<functionDefinition id='f{}'>{{(lambda (bvar u) (plus (@f{it} u) (@f{it} u)))}}</functionDefinition>\n",
                it + 1
            )
        };
        let error = Import::from_text(&sbml(&(first + &String::from_iter((0..60).map(double))))).unwrap_err();
        assert!(error.kind() == Limit && error.location().unwrap().line() > 10, "{error}");
    }
}
