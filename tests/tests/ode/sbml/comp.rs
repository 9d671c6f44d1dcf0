//! Hierarchical models.

use std::fs;

use clotilla::InputErrorKind::*;
use clotilla::sbml::Import;

use super::events::event;
use super::{assert_refused, assert_values, assert_values_on, elements, sbml};
use crate::on_host;

const DECAY: &str = "
    <compartment id='C' size='1' constant='true'/>
    <species id='S' compartment='C' initialAmount='1'/>
    <parameter id='k' value='3' constant='true'/>
    <parameter id='flux' constant='false'/>
    <assignmentRule variable='flux' metaid='rule'>{J}</assignmentRule>
    <reaction id='J'>|S ->|<kineticLaw>{(times k S)}<listOfLocalParameters><localParameter id='k' metaid='local' value='1'/></listOfLocalParameters></kineticLaw></reaction>
    <comp:port comp:id='species' comp:idRef='S'/>";

/// A file with a model of these elements, and with definitions of these names and elements.
fn composed(lines: &str, definitions: &[(&str, &str)]) -> String {
    let define = |(id, lines): &(&str, &str)| {
        format!("<comp:modelDefinition id='{id}'>{}</comp:modelDefinition>", elements(lines))
    };
    let definitions = String::from_iter(definitions.iter().map(define));
    sbml(lines).replace(
        "</sbml>",
        &format!("<comp:listOfModelDefinitions>{definitions}</comp:listOfModelDefinitions></sbml>"),
    )
}

fn replacing(attributes: &str, inner: &str) -> String {
    format!(
        "<comp:listOfReplacedElements><comp:replacedElement {attributes}>{inner}</comp:replacedElement></comp:listOfReplacedElements>"
    )
}

pub(super) fn nested() -> String {
    let inner =
        replacing("comp:submodelRef='outer' comp:idRef='a'", "<comp:sBaseRef comp:metaIdRef='local'/>");
    let lines = format!(
        "<species id='X' compartment='C' initialAmount='9'><comp:replacedBy comp:submodelRef='b' comp:portRef='species'/></species>
        <compartment id='C' size='1' constant='true'/>
        <parameter id='rate' value='2' constant='true'>{inner}</parameter>
        <comp:submodel comp:id='outer' comp:modelRef='middle'/>
        <comp:submodel comp:id='b' comp:modelRef='decay'><comp:listOfDeletions><comp:deletion comp:metaIdRef='local'/></comp:listOfDeletions></comp:submodel>"
    );
    let middle = "<comp:submodel comp:id='a' comp:modelRef='decay'/>\n<comp:submodel comp:id='plain' comp:modelRef='decay'/>";
    composed(&lines, &[("decay", DECAY), ("middle", middle)])
}

#[test]
fn submodels_are_flattened_with_their_replacements_and_deletions() {
    let right = [("outer__plain__S", f64::exp(-1.0)), ("outer__a__S", f64::exp(-2.0)), ("X", f64::exp(-3.0))];
    assert_values(&nested(), 1.0, &right);
}

#[test]
fn conversion_factors_rescale_values_time_and_extent() {
    let clock = "<parameter id='x' value='0' constant='false'/>
        <parameter id='seen' value='0' constant='false'/>
        <parameter id='slope' constant='false'/>
        <rateRule variable='x'>{2}</rateRule>
        <assignmentRule variable='slope'>{(#rateOf x)}</assignmentRule>"
        .to_owned()
        + &event(
            "useValuesFromTriggerTime='false'",
            "<trigger>{(gt #time 0.25)}</trigger><delay>{0.5}</delay>",
            &[("seen", "x")],
        );
    let lines = format!(
        "<parameter id='minute' value='60' constant='true'/>
        <parameter id='ten' value='10' constant='true'/>
        <parameter id='X' value='0' constant='false'>{}</parameter>
        <comp:submodel comp:id='c' comp:modelRef='clock' comp:timeConversionFactor='minute'/>
        <comp:submodel comp:id='d' comp:modelRef='decay' comp:timeConversionFactor='minute' comp:extentConversionFactor='ten'/>",
        replacing("comp:submodelRef='c' comp:idRef='x' comp:conversionFactor='ten'", "")
    );
    let right =
        [("X", 20.0), ("c__seen", 1.5), ("c__slope", 2.0), ("d__S / d__flux", 1.0), ("log(d__S)", -10.0)];
    assert_values(&composed(&lines, &[("decay", DECAY), ("clock", &clock)]), 60.0, &right);
}

#[test]
fn an_external_model_is_only_a_file_beside_one_that_was_read_by_path() {
    let folder = tempfile::tempdir().unwrap();
    let outer = |source: &str| {
        let definition = format!("<comp:externalModelDefinition comp:id='other' comp:source='{source}'/>");
        let list = format!(
            "\n<comp:listOfExternalModelDefinitions>{definition}</comp:listOfExternalModelDefinitions></sbml>"
        );
        sbml("<comp:submodel comp:id='a' comp:modelRef='other'/>").replace("</sbml>", &list)
    };
    let read = |source: &str| {
        fs::write(folder.path().join("outer.xml"), outer(source)).unwrap();
        Import::from_path(folder.path().join("outer.xml"))
    };
    fs::create_dir(folder.path().join("parts")).unwrap();
    fs::write(folder.path().join("parts/middle.xml"), outer("decay.xml")).unwrap();
    fs::write(folder.path().join("parts/decay.xml"), sbml(DECAY)).unwrap();
    fs::write(folder.path().join("broken.xml"), sbml(&DECAY.replace("k S", "k Z"))).unwrap();
    let import = read("parts/middle.xml").unwrap();
    assert_eq!(import.files().len(), 3);
    on_host(|on| assert_values_on(on, &import, 1.0, &[("a__a__S", f64::exp(-1.0))]));

    let place = read("broken.xml").unwrap_err().location().cloned().unwrap();
    assert_eq!((place.file(), place.line()), (Some(&*folder.path().join("broken.xml")), 7));
    let absolute = folder.path().join("parts/decay.xml");
    for source in ["parts/../parts/decay.xml", absolute.to_str().unwrap(), "urn:example:decay"] {
        assert!(read(source).unwrap_err().message().contains("is not opened"), "{source}");
    }
    assert_eq!([read("absent.xml"), read("outer.xml")].map(|it| it.unwrap_err().kind()), [Unreadable, Limit]);
    assert!(Import::from_text(&outer("decay.xml")).unwrap_err().message().contains("read by its path"));
}

#[test]
fn mistakes_in_a_hierarchy_are_placed() {
    assert_refused(
        &nested(),
        &[
            ("comp:modelRef='middle'", "comp:modelRef='midle'", Unknown, 5, "did you mean `middle`?"),
            ("comp:portRef='species'", "comp:portRef='S'", Unknown, 2, "undefined port `S`"),
            ("comp:submodelRef='b'", "comp:submodelRef='rate'", Invalid, 2, "no submodel"),
            (
                "<comp:deletion comp:metaIdRef='local'",
                "<comp:deletion comp:idRef='J'",
                Invalid,
                11,
                "has been deleted",
            ),
            ("'plain' comp:modelRef='decay'", "'plain' comp:modelRef='middle'", Limit, 14, "a cycle of them"),
        ],
    );
}

#[test]
fn submodels_that_double_at_each_level_meet_a_limit() {
    let level = |next| {
        format!(
            "<comp:submodel comp:id='a' comp:modelRef='m{next}'/>\n<comp:submodel comp:id='b' comp:modelRef='m{next}'/>"
        )
    };
    let levels = Vec::from_iter(
        (1..30).map(|it| (format!("m{it}"), level(it + 1))).chain([("m30".into(), String::new())]),
    );
    let text = composed(&level(1), &Vec::from_iter(levels.iter().map(|(id, lines)| (&**id, &**lines))));
    assert_eq!(Import::from_text(&text).unwrap_err().kind(), Limit);
}
