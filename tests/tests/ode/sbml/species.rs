//! Amounts and concentrations, reactions, rules and initial assignments.

use super::{LEVEL_2, ROOT, assert_values, assert_values_on, import, mathml, sbml};
use crate::{everywhere, on_host};

pub(super) const TRANSPORT: &str = "
    <compartment id='cell' name='The cell' size='2' units='litre' constant='true'/>
    <compartment id='nucleus' size='0.5' constant='true'/>
    <species id='A' compartment='cell' initialAmount='6' substanceUnits='mole' hasOnlySubstanceUnits='false'/>
    <species id='B' compartment='nucleus' initialConcentration='1'/>
    <species id='N' compartment='cell' initialConcentration='5' hasOnlySubstanceUnits='true'/>
    <species id='E' compartment='cell' initialAmount='2' boundaryCondition='true'/>
    <parameter id='k' value='100' constant='true'/>
    <parameter id='total' constant='true'/>
    <initialAssignment symbol='total'>{(plus (times A cell) (times B nucleus))}</initialAssignment>
    <reaction id='J' name='Transport'>|A + E -> B + N + N|<kineticLaw>{(times cell k E A)}<listOfLocalParameters><localParameter id='k' value='0.5'/></listOfLocalParameters></kineticLaw></reaction>";

#[test]
fn a_reaction_moves_amounts_between_compartments_on_every_device() {
    let (import, left) = (import(&sbml(TRANSPORT)), f64::exp(-0.5));
    let moved = 6.0 * (1.0 - left);
    let right = [("A", 3.0 * left), ("B", 1.0 + moved / 0.5), ("N", 10.0 + 2.0 * moved), ("E", 1.0)];
    let others = [("J", 3.0 * left), ("J_k", 0.5), ("k", 100.0), ("total", 6.5)];
    everywhere(|on| assert_values_on(on, &import, 1.0, &[right, others].concat()));
}

#[test]
fn a_compartment_that_varies_dilutes_all_but_the_species_with_rules() {
    let species = "
        <species id='made' compartment='C' initialConcentration='3'/>
        <species id='fixed' compartment='C' initialAmount='8' constant='true'/>
        <species id='border' compartment='C' initialConcentration='4' boundaryCondition='true'/>
        <species id='ruled' compartment='C' initialAmount='2'/>
        <species id='counted' compartment='C' initialConcentration='3' hasOnlySubstanceUnits='true'/>
        <reaction id='J'>|border -> made|<kineticLaw>{1}</kineticLaw></reaction>
        <rateRule variable='ruled'>{1}</rateRule>";
    let right =
        [("C", 4.0), ("made", 2.0), ("fixed", 2.0), ("border", 2.0), ("ruled", 3.0), ("counted", 6.0)];
    on_host(|on| {
        for (size, rule) in [
            ("size='2'", "<rateRule variable='C'>{1}</rateRule>"),
            ("size='7'", "<assignmentRule variable='C'>{(plus 2 #time)}</assignmentRule>"),
            ("", "<algebraicRule>{(minus (times 2 (minus C #time)) 4)}</algebraicRule>"),
        ] {
            assert_values_on(
                on,
                &import(&sbml(&format!("<compartment id='C' {size} constant='false'/>{species}\n{rule}"))),
                2.0,
                &right,
            );
        }
    });
}

#[test]
fn conversion_factors_and_variable_coefficients_scale_a_reactions_changes() {
    let text = sbml(
        "<compartment id='C' size='2' constant='true'/>
        <species id='A' compartment='C' initialAmount='0' conversionFactor='own'/>
        <species id='B' compartment='C' initialAmount='0'/>
        <parameter id='own' value='3' constant='true'/>
        <parameter id='common' value='5' constant='true'/>
        <rateRule variable='n'>{2}</rateRule>
        <reaction id='J'><listOfReactants><speciesReference id='two' species='A' stoichiometry='2' constant='true'/></listOfReactants><listOfProducts><speciesReference id='n' species='B' stoichiometry='1' constant='false'/><speciesReference species='B' stoichiometry='-0.5'/></listOfProducts><kineticLaw>{two}</kineticLaw></reaction>",
    );
    assert_values(&text, 1.0, &[("A * C", -12.0), ("B * C", 3.0), ("n", 3.0)]);
    assert_values(
        &text.replace("id='m'", "conversionFactor='common'"),
        1.0,
        &[("A * C", -12.0), ("B * C", 15.0)],
    );
}

#[test]
fn level_2_has_its_own_defaults_and_stoichiometry() {
    let text = sbml(
        "<compartment id='point' spatialDimensions='0'/>
        <species id='A' compartment='point' initialAmount='1'/>
        <species id='B' compartment='point' initialAmount='0'/>
        <parameter id='k' value='9'/>
        <reaction id='J'><listOfReactants><speciesReference species='A'/></listOfReactants><listOfProducts><speciesReference species='B'><stoichiometryMath>{#time}</stoichiometryMath></speciesReference></listOfProducts><kineticLaw>{k}<listOfParameters><parameter id='k' value='2'/></listOfParameters></kineticLaw></reaction>
        <event><trigger>{true}</trigger><listOfEventAssignments><eventAssignment variable='A'>{50}</eventAssignment></listOfEventAssignments></event>",
    );
    assert_values(&text.replace(ROOT, LEVEL_2), 3.0, &[("A", -5.0), ("B", 9.0)]);
}

#[test]
fn initial_assignments_see_rules_rates_and_each_other_at_the_start() {
    let text = sbml(
        "<functionDefinition id='late'>{(lambda (bvar t) (plus t #time))}</functionDefinition>
        <parameter id='a' constant='true'/>
        <parameter id='x' value='100' constant='false'/>
        <parameter id='x_initial' value='3' constant='true'/>
        <parameter id='y' constant='false'/>
        <parameter id='z' value='7' constant='false'/>
        <parameter id='slope' constant='true'/>
        <initialAssignment symbol='a'>{(plus y z J (@late 1000))}</initialAssignment>
        <initialAssignment symbol='x'>{x_initial}</initialAssignment>
        <initialAssignment symbol='slope'>{(#rateOf x)}</initialAssignment>
        <assignmentRule variable='y'>{(@late (times 2 x))}</assignmentRule>
        <algebraicRule>{(minus z (plus y x))}</algebraicRule>
        <rateRule variable='x'>{x}</rateRule>
        <reaction id='J'><kineticLaw>{(times 100 x)}</kineticLaw></reaction>",
    );
    let x = 3.0 * f64::exp(1.0);
    assert_values(&text, 1.0, &[("a", 1315.0), ("slope", 3.0), ("y", 2.0 * x + 1.0), ("z", 3.0 * x + 1.0)]);
}

#[test]
fn algebraic_rules_are_matched_to_the_variables_that_they_can_determine() {
    // The first rule could take either `x` or `y`, and the second only `x`. An event owns `k`.
    let text = sbml(
        "<parameter id='k' value='1' constant='false'/>
        <parameter id='x' value='1' constant='false'/>
        <parameter id='y' value='1' constant='false'/>
        <algebraicRule>{(plus k x y -10)}</algebraicRule>
        <algebraicRule>{(minus (power x 3) (times 2 k))}</algebraicRule>
        <event><trigger>{(gt #time 1)}</trigger><listOfEventAssignments><eventAssignment variable='k'>{4}</eventAssignment></listOfEventAssignments></event>",
    );
    assert_values(&text, 2.0, &[("k", 4.0), ("x", 2.0), ("y", 4.0)]);
}

#[test]
fn the_rate_of_a_concentration_includes_its_dilution() {
    let text = sbml(
        "<functionDefinition id='speed'>{(lambda (bvar x) (#rateOf x))}</functionDefinition>
        <compartment id='C' size='1' constant='false'/>
        <species id='S' compartment='C' initialConcentration='4'/>
        <parameter id='r' constant='false'/>
        <parameter id='q' value='0' constant='false'/>
        <rateRule variable='C'>{1}</rateRule>
        <rateRule variable='q'>{(plus (@speed C) (#rateOf S))}</rateRule>
        <assignmentRule variable='r'>{(@speed S)}</assignmentRule>
        <reaction id='J'>|-> S|<kineticLaw>{(plus 2 (#rateOf C) (#rateOf r))}<listOfLocalParameters><localParameter id='r' value='5'/></listOfLocalParameters></kineticLaw></reaction>",
    );
    // S = (4 + 3 t) / (1 + t)
    let mark = "<annotation><symbols definition='http://en.wikipedia.org/wiki/Derivative'/></annotation>";
    let marked = mark.to_owned() + &mathml("(lambda (bvar x) notanumber)");
    let older = text.replace(&mathml("(lambda (bvar x) (#rateOf x))"), &marked);
    assert_ne!(older, text);
    let right = [("S", 3.5), ("r", -0.25), ("q", 0.5)];
    on_host(|on| [text, older].iter().for_each(|text| assert_values_on(on, &import(text), 1.0, &right)));
}

#[test]
fn elements_without_math_do_nothing() {
    let text = sbml(
        "<functionDefinition id='f'/>
        <compartment id='C' size='1' constant='true'/>
        <species id='S' compartment='C' initialAmount='2'/>
        <parameter id='p' value='3' constant='false'/>
        <initialAssignment symbol='p'/>
        <assignmentRule variable='p'/>
        <algebraicRule />
        <constraint />
        <reaction id='J'>|S ->|</reaction>
        <reaction id='K'>|S ->|<kineticLaw>{}</kineticLaw></reaction>
        <event><listOfEventAssignments><eventAssignment variable='p'>{1}</eventAssignment></listOfEventAssignments></event>
        <event><trigger>{(gt #time 0.5)}</trigger><delay/><priority/><listOfEventAssignments><eventAssignment variable='p'/></listOfEventAssignments></event>",
    );
    assert_values(&text, 1.0, &[("S", 2.0), ("p", 3.0), ("J + K", 0.0)]);
}

#[test]
fn ids_that_mean_something_else_keep_their_own_values() {
    let text = sbml(
        "<functionDefinition id='log'>{(lambda (bvar pi) (times pi π))}</functionDefinition>
        <functionDefinition id='one'>{(lambda 1)}</functionDefinition>
        <parameter id='t' value='2' constant='true'/>
        <parameter id='t_' value='3' constant='true'/>
        <parameter id='status' value='4' constant='false'/>
        <parameter id='NaN' value='5' constant='true'/>
        <parameter id='J_k' constant='true'/>
        <initialAssignment symbol='J_k'>{NaN}</initialAssignment>
        <rateRule variable='status'>{(plus (@log t) (ln t_) (@one))}</rateRule>
        <reaction id='J'><kineticLaw>{(times k J_k)}<listOfLocalParameters><localParameter id='k' value='6'/></listOfLocalParameters></kineticLaw></reaction>",
    );
    let status = 5.0 + 2.0 * std::f64::consts::PI + f64::ln(3.0);
    assert_values(&text, 1.0, &[("t__", 2.0), ("t_", 3.0), ("status_", status), ("J_k_", 6.0), ("J", 30.0)]);
}
