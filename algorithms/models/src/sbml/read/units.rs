//! Names and units as text, for comments. Units never change a value.

use super::hierarchy::Hierarchy;
use super::xml::Element;
use crate::sbml::print;

const PREFIXES: [(f64, &str); 9] = [
    (3.0, "kilo"),
    (0.0, ""),
    (-1.0, "deci"),
    (-2.0, "centi"),
    (-3.0, "milli"),
    (-6.0, "micro"),
    (-9.0, "nano"),
    (-12.0, "pico"),
    (-15.0, "femto"),
];
/// The most parts of a unit that are shown, and the most characters of each.
const SHOWN: [usize; 2] = [8, 40];

/// The name of `element` if it says more than its id, and then its `unit` in brackets.
pub(super) fn remark(element: Element<'_>, unit: &str) -> String {
    let name = element.attribute("name").filter(|&name| Some(name) != element.attribute("id"));
    let unit = if unit.is_empty() { String::new() } else { format!("[{unit}]") };
    format!("{} {unit}", name.unwrap_or_default()).trim().into()
}

/// The unit that an attribute of `element` names. If it has none, that of the model for a `quantity` such as
/// `volume`. It is empty if the model does not say.
pub(super) fn unit(
    hierarchy: &Hierarchy<'_>,
    element: Element<'_>,
    attribute: &str,
    quantity: &str,
) -> String {
    let instance = &hierarchy.instances[element.instance];
    let default = || match quantity {
        "" => None,
        _ if element.is_level_2() => Some(quantity),
        _ => instance.model.attribute(&format!("{quantity}Units")),
    };
    let Some(id) = element.attribute(attribute).or_else(default) else { return String::new() };
    let Some(parts) = instance.units.get(id).and_then(|definition| definition.child("listOfUnits")) else {
        return match id {
            "substance" => "mole",
            "volume" => "litre",
            "area" => "metre^2",
            "length" => "metre",
            "time" => "second",
            _ => &id[..id.floor_char_boundary(SHOWN[1])],
        }
        .into();
    };
    let mut text = String::new();
    for part in parts.children().take(SHOWN[0]) {
        let number = |name, default| part.number(name).ok().flatten().unwrap_or(default);
        let (scale, multiplier, exponent) =
            (number("scale", 0.0), number("multiplier", 1.0), number("exponent", 1.0));
        let kind = String::from_iter(part.attribute("kind").unwrap_or_default().chars().take(SHOWN[1]));
        let power = scale + multiplier.log10();
        let base = match PREFIXES.iter().find(|prefix| prefix.0 == power) {
            Some((_, prefix)) => format!("{prefix}{kind}"),
            None if power.fract() == 0.0 => format!("(1e{power} {kind})"),
            None => format!("({} {kind})", print::number(multiplier * 10_f64.powf(scale))),
        };
        text += match (text.is_empty(), exponent < 0.0) {
            (true, true) => "1 / ",
            (true, false) => "",
            (false, true) => " / ",
            (false, false) => " * ",
        };
        text += &if exponent.abs() == 1.0 { base } else { format!("{base}^{}", exponent.abs()) };
    }
    text
}

/// The unit of a compartment's size.
pub(super) fn size_unit(hierarchy: &Hierarchy<'_>, compartment: Element<'_>) -> String {
    let quantity = match compartment.number("spatialDimensions").ok().flatten() {
        None | Some(3.0) => "volume",
        Some(2.0) => "area",
        Some(1.0) => "length",
        _ => "",
    };
    unit(hierarchy, compartment, "units", quantity)
}
