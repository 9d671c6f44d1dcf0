//! What the ids in one formula mean, through replacements and conversion factors.

use std::collections::HashMap;

use super::hierarchy::{Hierarchy, undefined};
use super::xml::{Element, ElementId};
use crate::sbml::fault::Result;
use crate::sbml::math::{Math, TIME, Term};
use crate::sbml::network::Kind;

/// The symbols of a model's elements, and the scales of its instances.
pub(super) struct Symbols<'h, 'a> {
    pub(super) hierarchy: &'h Hierarchy<'a>,
    /// The number and the kind of each element's symbol.
    pub(super) numbers: HashMap<ElementId, (usize, Kind)>,
}

/// The symbol that an id stands for. The id's value is the symbol's over `factor`.
pub(super) struct Meaning {
    pub(super) symbol: usize,
    pub(super) kind: Kind,
    pub(super) factor: Math,
}

impl<'a> Symbols<'_, 'a> {
    /// The meaning of an `id` that stands in `element`.
    pub(super) fn meaning(&self, element: Element<'a>, id: &str) -> Result<Meaning> {
        self.meaning_of(self.find(element, id)?, element, id)
    }

    /// The symbol that an attribute of `element` names, which must be of this kind.
    pub(super) fn symbol(&self, element: Element<'a>, attribute: &str, kind: Kind) -> Result<usize> {
        let id = element.required(attribute)?;
        let meaning = self.meaning(element, id)?;
        let message = || format!("`{}` is not a {attribute}", id.escape_debug());
        (meaning.kind == kind).then_some(meaning.symbol).ok_or_else(|| element.at().invalid(message()))
    }

    /// The parameter that an attribute of `element` names, such as a conversion factor, if it has that.
    pub(super) fn factor(&self, element: Element<'a>, attribute: &str) -> Result<Option<Math>> {
        element.attribute(attribute).map(|id| self.meaning(element, id)?.value(element, id)).transpose()
    }

    /// The outermost model's time over that of an instance.
    pub(super) fn time_factor(&self, instance: usize) -> Result<Math> {
        self.scale(instance, "timeConversionFactor")
    }

    /// A reaction's rate in the outermost model over that in an instance.
    pub(super) fn rate_factor(&self, instance: usize) -> Result<Math> {
        let [extent, time] = [self.scale(instance, "extentConversionFactor")?, self.time_factor(instance)?];
        Ok(extent.over(time))
    }

    fn scale(&self, instance: usize, attribute: &str) -> Result<Math> {
        let factors =
            self.hierarchy.submodels_to(instance).map(|submodel| self.parameter(submodel, attribute));
        Ok(Math::join("*", factors.filter_map(Result::transpose).collect::<Result<_>>()?, 1.0))
    }

    /// As [`factor`](Self::factor), for the conversion factors that [`meaning`](Self::meaning) itself needs. It
    /// does not call that, so factors that convert each other cannot make it recurse without end.
    fn parameter(&self, element: Element<'a>, attribute: &str) -> Result<Option<Math>> {
        let plain = |element: Element<'a>, id: &str| {
            let replacement = self.hierarchy.replacement(self.find(element, id)?)?;
            match self.numbers.get(&replacement.element.key()) {
                Some(&(symbol, Kind::Parameter)) => Ok((Math::symbol(symbol), replacement.factors)),
                _ => Err(element.at().invalid(format!("the conversion factor `{id}` is not a parameter"))),
            }
        };
        let Some(id) = element.attribute(attribute) else { return Ok(None) };
        let (mut value, factors) = plain(element, id)?;
        for (edit, is_inverted) in factors {
            let (factor, further) = plain(edit, edit.required("conversionFactor")?)?;
            if !further.is_empty() {
                return Err(edit
                    .at()
                    .invalid("conversion factors that are converted twice over are not supported"));
            }
            value = if is_inverted { value.times(factor) } else { value.over(factor) };
        }
        Ok(Some(value))
    }

    fn find(&self, element: Element<'a>, id: &str) -> Result<Element<'a>> {
        let ids = &self.hierarchy.instances[element.instance].ids;
        ids.get(id).copied().ok_or_else(|| undefined(element, "id", id, ids.keys().copied()))
    }

    /// The meaning of `named`, which is what `id` names in `element`.
    fn meaning_of(&self, named: Element<'a>, element: Element<'a>, id: &str) -> Result<Meaning> {
        let replacement = self.hierarchy.replacement(named)?;
        let Some(&(symbol, kind)) = self.numbers.get(&replacement.element.key()) else {
            let is_deleted = !self.hierarchy.is_kept(replacement.element);
            let cause = if is_deleted { "has been deleted" } else { "has no value in formulas" };
            return Err(element.at().invalid(format!(
                "the <{}> `{}` {cause}",
                named.name(),
                id.escape_debug()
            )));
        };
        let mut factor = Math::number(1.0);
        if kind == Kind::Reaction {
            // Every rate is in the outermost model's units. A replacement converts from its own model's.
            let instances = [named.instance, replacement.element.instance].into_iter();
            let outer = instances.min_by_key(|&it| self.hierarchy.instances[it].depth);
            factor = self.rate_factor(outer.unwrap_or_default())?;
        }
        for (edit, is_inverted) in replacement.factors {
            let other = self.parameter(edit, "conversionFactor")?.unwrap_or_else(|| Math::number(1.0));
            factor = if is_inverted { factor.over(other) } else { factor.times(other) };
        }
        Ok(Meaning { symbol, kind, factor })
    }
}

impl Meaning {
    /// The value of the `id` in `element` that has this meaning.
    fn value(self, element: Element<'_>, id: &str) -> Result<Math> {
        if self.kind == Kind::Function {
            return Err(element.at().invalid(format!("`{id}` is a function, and has no value")));
        }
        Ok(Math::symbol(self.symbol).over(self.factor))
    }
}

/// The names that one formula may use.
pub(super) struct Scope<'s, 'a> {
    pub(super) symbols: &'s Symbols<'s, 'a>,
    pub(super) local: Local<'s, 'a>,
}

/// The names that hide the model's own.
#[derive(Clone, Copy)]
pub(super) enum Local<'s, 'a> {
    None,
    /// In a kinetic law, its parameters by their ids.
    Parameters(&'s HashMap<&'a str, Element<'a>>),
    /// In a function, the place of each argument. It can read nothing else.
    Arguments(&'s HashMap<&'a str, usize>),
}

impl<'a> Scope<'_, 'a> {
    /// The value of the `id` in the `<ci>` that is `element`.
    pub(super) fn value(&self, element: Element<'a>, id: &str) -> Result<Math> {
        match self.local {
            Local::Arguments(places) => {
                let place = places
                    .get(id)
                    .ok_or_else(|| undefined(element, "argument", id, places.keys().copied()))?;
                Ok(Math::new(Term::Argument(*place), []))
            }
            Local::Parameters(parameters) if let Some(&parameter) = parameters.get(id) => {
                self.symbols.meaning_of(parameter, element, id)?.value(element, id)
            }
            _ => self.symbols.meaning(element, id)?.value(element, id),
        }
    }

    /// The symbol of the function with this `id`.
    pub(super) fn function(&self, element: Element<'a>, id: &str) -> Result<usize> {
        let meaning = self.symbols.meaning(element, id)?;
        let message = || format!("`{id}` is called, but is not a function");
        (meaning.kind == Kind::Function)
            .then_some(meaning.symbol)
            .ok_or_else(|| element.at().invalid(message()))
    }

    /// The time, as the model of `element` counts it.
    pub(super) fn time(&self, element: Element<'a>) -> Result<Math> {
        Ok(Math::new(TIME, []).over(self.symbols.time_factor(element.instance)?))
    }
}
