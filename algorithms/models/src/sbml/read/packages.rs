//! Refusing a file that is no SBML of a known level, or that needs a package or has an element which is not
//! supported.

use clotilla_input::InputErrorKind;

use super::xml::{COMP, Element};
use crate::sbml::fault::Result;

/// The elements that each of SBML's may hold, apart from those of any element.
const CONTENTS: &[(&str, &[&str])] = &[
    ("sbml", &["model", "listOfModelDefinitions", "listOfExternalModelDefinitions"]),
    (
        "model",
        &[
            "listOfFunctionDefinitions",
            "listOfUnitDefinitions",
            "listOfCompartmentTypes",
            "listOfSpeciesTypes",
            "listOfCompartments",
            "listOfSpecies",
            "listOfParameters",
            "listOfInitialAssignments",
            "listOfRules",
            "listOfConstraints",
            "listOfReactions",
            "listOfEvents",
            "listOfSubmodels",
            "listOfPorts",
        ],
    ),
    ("listOfModelDefinitions", &["modelDefinition"]),
    ("listOfExternalModelDefinitions", &["externalModelDefinition"]),
    ("listOfFunctionDefinitions", &["functionDefinition"]),
    ("listOfUnitDefinitions", &["unitDefinition"]),
    ("unitDefinition", &["listOfUnits"]),
    ("listOfUnits", &["unit"]),
    ("listOfCompartmentTypes", &["compartmentType"]),
    ("listOfSpeciesTypes", &["speciesType"]),
    ("listOfCompartments", &["compartment"]),
    ("listOfSpecies", &["species"]),
    ("listOfParameters", &["parameter"]),
    ("listOfLocalParameters", &["localParameter"]),
    ("listOfInitialAssignments", &["initialAssignment"]),
    ("listOfRules", &["assignmentRule", "rateRule", "algebraicRule"]),
    ("listOfConstraints", &["constraint"]),
    ("listOfReactions", &["reaction"]),
    ("reaction", &["listOfReactants", "listOfProducts", "listOfModifiers", "kineticLaw"]),
    ("listOfReactants", &["speciesReference"]),
    ("listOfProducts", &["speciesReference"]),
    ("listOfModifiers", &["modifierSpeciesReference"]),
    ("speciesReference", &["stoichiometryMath"]),
    ("kineticLaw", &["math", "listOfParameters", "listOfLocalParameters"]),
    ("listOfEvents", &["event"]),
    ("event", &["trigger", "delay", "priority", "listOfEventAssignments"]),
    ("listOfEventAssignments", &["eventAssignment"]),
    ("listOfSubmodels", &["submodel"]),
    ("submodel", &["listOfDeletions"]),
    ("listOfDeletions", &["deletion"]),
    ("listOfPorts", &["port"]),
    ("listOfReplacedElements", &["replacedElement"]),
];

/// The elements that hold one formula and nothing else.
const FORMULAS: [&str; 11] = [
    "functionDefinition",
    "initialAssignment",
    "assignmentRule",
    "rateRule",
    "algebraicRule",
    "constraint",
    "stoichiometryMath",
    "trigger",
    "delay",
    "priority",
    "eventAssignment",
];

/// Checks the outline of a file, from its outermost element down to its formulas.
pub(super) fn check(root: Element<'_>) -> Result<()> {
    if root.name() != "sbml" {
        return Err(root
            .at()
            .invalid(format!("this is not SBML: it starts with <{}>, not <sbml>", root.name())));
    }
    match (root.required("level")?, root.required("version")?) {
        ("2", "1" | "2" | "3" | "4" | "5") | ("3", "1" | "2") => {}
        (level, version) => {
            let (level, version) = (level.escape_debug(), version.escape_debug());
            return Err(root.at().invalid(format!(
                "SBML Level {level} Version {version} is not supported; convert the model to Level 2 or 3"
            )));
        }
    }
    let required = root
        .node
        .attributes()
        .filter(|it| it.name() == "required" && matches!(it.value().trim(), "true" | "1"));
    let required =
        Vec::from_iter(required.filter_map(|it| it.namespace()).filter(|&namespace| namespace != COMP));
    let mut pending = vec![root];
    while let Some(element) = pending.pop() {
        let attributes =
            element.node.attributes().filter(|it| it.name() != "required").map(|it| it.namespace());
        let namespaces = [element.node.tag_name().namespace()].into_iter().chain(attributes);
        if let Some(namespace) = namespaces.flatten().find(|namespace| required.contains(namespace)) {
            let package = namespace.rsplit('/').nth(1).unwrap_or(namespace).escape_debug();
            return Err(element
                .at()
                .invalid(format!("the model needs the package `{package}`, which is not supported")));
        }
        if element.has_meaning() && element.name() != "math" {
            check_children(element)?;
            let first = pending.len();
            pending.extend(element.all_children());
            pending[first..].reverse();
        }
    }
    Ok(())
}

fn check_children(element: Element<'_>) -> Result<()> {
    let name = if element.name() == "modelDefinition" { "model" } else { element.name() };
    let (own, mut seen) =
        (CONTENTS.iter().find(|contents| contents.0 == name).map_or(&[][..], |it| it.1), Vec::new());
    for child in element.all_children() {
        let is_allowed = match child.name() {
            // Outside SBML's namespace, an element of one of its names would be left out unnoticed.
            _ if !child.has_meaning() => match child.node.tag_name().namespace() {
                Some(namespace) if namespace.contains("/level3/") && !namespace.ends_with("/core") => {
                    continue;
                }
                _ if own.contains(&child.name()) => {
                    return Err(child
                        .at()
                        .invalid(format!("<{}> is not in the namespace of <sbml>", child.name())));
                }
                _ => continue,
            },
            "listOfReplacedElements" | "replacedBy" | "sBaseRef" => true,
            "math" if FORMULAS.contains(&name) => true,
            other => own.contains(&other),
        };
        if !is_allowed {
            return Err(child.unexpected());
        }
        if !name.starts_with("listOf") {
            if seen.contains(&child.name()) {
                let message = format!("<{}> has a second <{}>", element.name(), child.name());
                return Err(child.at().error(InputErrorKind::Duplicate, message));
            }
            seen.push(child.name());
        }
    }
    Ok(())
}
