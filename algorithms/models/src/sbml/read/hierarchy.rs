//! The comp package: the instances of submodels, and which of their elements are deleted or replaced.
//!
//! A model without submodels is a hierarchy of one instance.

use std::collections::{HashMap, HashSet};

use clotilla_input::{InputErrorKind, suggestion};

use super::files::Loader;
use super::xml::{Element, ElementId};
use crate::sbml::fault::{Fault, Result};
use crate::sbml::limits::{self, Budget};

/// The elements whose ids have a meaning in formulas.
const SYMBOLS: [&str; 6] =
    ["functionDefinition", "compartment", "species", "parameter", "reaction", "speciesReference"];

type Index<'a> = HashMap<&'a str, Element<'a>>;

/// A model, as the outermost one or as one submodel.
pub(super) struct Instance<'a> {
    pub(super) model: Element<'a>,
    /// The `<submodel>` that it is, in the instance that holds it.
    pub(super) submodel: Option<Element<'a>>,
    /// What goes before its ids to make names, such as `cell__nucleus__`.
    pub(super) prefix: String,
    /// How many instances are around it.
    pub(super) depth: usize,
    /// Its elements by their ids, but for units, ports and local parameters.
    pub(super) ids: Index<'a>,
    pub(super) units: Index<'a>,
    ports: Index<'a>,
    metaids: Index<'a>,
    /// Its `<deletion>`s, `<replacedElement>`s and `<replacedBy>`s.
    edits: Vec<Element<'a>>,
}

/// An element that stands for another. The other's value is this one's over the product of the factors.
#[derive(Clone)]
pub(super) struct Replacement<'a> {
    pub(super) element: Element<'a>,
    /// Each `<replacedElement>` whose conversion factor counts, and whether it is inverted.
    pub(super) factors: Vec<(Element<'a>, bool)>,
}

pub(super) struct Hierarchy<'a> {
    /// Each comes after the one that holds it.
    pub(super) instances: Vec<Instance<'a>>,
    /// The instance that each `<submodel>` is.
    of_submodel: HashMap<ElementId, usize>,
    deleted: HashSet<ElementId>,
    replacements: HashMap<ElementId, Replacement<'a>>,
    /// The elements that have taken the name of one which they replace, with that one.
    namesakes: HashMap<ElementId, Element<'a>>,
}

impl<'a> Hierarchy<'a> {
    pub(super) fn new(loader: &mut Loader<'a, '_>, budget: &mut Budget) -> Result<Self> {
        let root = loader.root(0)?;
        let model = root
            .child("model")
            .ok_or_else(|| root.at().error(InputErrorKind::Missing, "<sbml> has no <model>"))?;
        let (of_submodel, deleted, replacements, namesakes) = Default::default();
        let instances = vec![Instance::new(model, None, String::new(), 0, budget)?];
        let mut this = Self { instances, of_submodel, deleted, replacements, namesakes };
        let mut next = 0;
        while let Some(&Instance { model, depth, ref prefix, .. }) = this.instances.get(next) {
            let prefix = prefix.clone();
            for submodel in model.child("listOfSubmodels").into_iter().flat_map(Element::children) {
                submodel.at().within(
                    depth + 1,
                    limits::SUBMODEL_DEPTH,
                    "levels of submodels, or a cycle of them,",
                )?;
                let (instance, prefix) = (this.instances.len(), format!("{prefix}{}__", submodel.id()?));
                submodel.at().within(prefix.len(), limits::ID_LENGTH, "characters in an id")?;
                let model = definition(submodel, loader, budget)?.in_instance(instance);
                this.of_submodel.insert(submodel.key(), instance);
                this.instances.push(Instance::new(model, Some(submodel), prefix, depth + 1, budget)?);
            }
            next += 1;
        }
        // An outer model edits what its submodels have made of theirs.
        let edits = Vec::from_iter(this.instances.iter().rev().flat_map(|it| it.edits.iter().copied()));
        for &deletion in edits.iter().filter(|edit| edit.name() == "deletion") {
            let target = this.target(this.instance_of(deletion.parent().parent(), deletion)?, deletion)?;
            this.deleted.insert(target.key());
        }
        edits.into_iter().filter(|edit| edit.name() != "deletion").try_for_each(|edit| this.replace(edit))?;
        Ok(this)
    }

    /// Whether `element` is neither deleted nor replaced.
    pub(super) fn is_kept(&self, element: Element<'a>) -> bool {
        !self.deleted.contains(&element.key()) && !self.is_replaced(element)
    }

    pub(super) fn is_replaced(&self, element: Element<'a>) -> bool {
        self.replacements.contains_key(&element.key())
    }

    /// The child of `parent` with this name, if it is kept.
    pub(super) fn child(&self, parent: Element<'a>, name: &str) -> Option<Element<'a>> {
        parent.child(name).filter(|&child| self.is_kept(child))
    }

    /// The items of the child `list` of `parent` that are kept.
    pub(super) fn items(&self, parent: Element<'a>, list: &str) -> Vec<Element<'a>> {
        let items = self.child(parent, list).into_iter().flat_map(Element::children);
        let is_edit =
            |item: &Element<'_>| matches!(item.name(), "listOfReplacedElements" | "replacedBy" | "sBaseRef");
        items.filter(|item| self.is_kept(*item) && !is_edit(item)).collect()
    }

    /// The `<submodel>`s that lead to an instance, from the innermost.
    pub(super) fn submodels_to(&self, instance: usize) -> impl Iterator<Item = Element<'a>> {
        std::iter::successors(self.instances[instance].submodel, |it| self.instances[it.instance].submodel)
    }

    /// The models of the instances that are kept.
    pub(super) fn models(&self) -> Vec<Element<'a>> {
        let is_kept = |submodel: Element<'a>| self.is_kept(submodel) && self.is_kept(submodel.parent());
        let models = self.instances.iter().map(|instance| instance.model);
        models.filter(|model| self.submodels_to(model.instance).all(is_kept)).collect()
    }

    /// The element whose name `element` has.
    pub(super) fn namesake(&self, element: Element<'a>) -> Element<'a> {
        self.namesakes.get(&element.key()).copied().unwrap_or(element)
    }

    /// What stands for `element` in the end, which may be itself.
    pub(super) fn replacement(&self, element: Element<'a>) -> Result<Replacement<'a>> {
        let (mut last, mut length) = (Replacement { element, factors: Vec::new() }, 0);
        while let Some(next) = self.replacements.get(&last.element.key()) {
            last.element = next.element;
            last.factors.extend(&next.factors);
            length += 1;
            element.at().within(
                length.max(last.factors.len()),
                limits::SUBMODEL_DEPTH,
                "replacements in a chain",
            )?;
        }
        Ok(last)
    }

    /// Applies a `<replacedElement>` or a `<replacedBy>`.
    fn replace(&mut self, edit: Element<'a>) -> Result<()> {
        if !self.is_kept(edit) || edit.attribute("deletion").is_some() {
            return Ok(());
        }
        let (id, ids) = (edit.required("submodelRef")?, &self.instances[edit.instance].ids);
        let submodel = *ids.get(id).ok_or_else(|| undefined(edit, "submodel", id, ids.keys().copied()))?;
        let inner = self.replacement(self.target(self.instance_of(submodel, edit)?, edit)?)?;
        let is_reversed = edit.name() == "replacedBy";
        let outer = self.replacement(if is_reversed { edit.parent() } else { edit.parent().parent() })?;
        let [old, new] = if is_reversed { [outer, inner] } else { [inner, outer] };
        if old.element.key() == new.element.key() {
            return Ok(());
        }
        if is_reversed {
            self.namesakes.insert(new.element.key(), self.namesake(old.element));
        }
        let own = edit.attribute("conversionFactor").map(|_| (edit, false));
        let inverted = old.factors.iter().map(|&(edit, is_inverted)| (edit, !is_inverted));
        let factors = new.factors.iter().copied().chain(own).chain(inverted).collect();
        self.replacements.insert(old.element.key(), Replacement { element: new.element, factors });
        Ok(())
    }

    /// The instance that `submodel` is, for a `reference` into it.
    fn instance_of(&self, submodel: Element<'a>, reference: Element<'a>) -> Result<usize> {
        let message =
            || format!("<{}> refers into a <{}>, which is no submodel", reference.name(), submodel.name());
        self.of_submodel.get(&submodel.key()).copied().ok_or_else(|| reference.at().invalid(message()))
    }

    /// The element that `reference` points at, in an instance or in its submodels.
    fn target(&self, instance: usize, reference: Element<'a>) -> Result<Element<'a>> {
        let Instance { ids, units, ports, metaids, .. } = &self.instances[instance];
        let ways = [
            ("idRef", "id", ids),
            ("metaIdRef", "metaid", metaids),
            ("unitRef", "unit", units),
            ("portRef", "port", ports),
        ];
        let ways = &ways[..ways.len() - usize::from(reference.name() == "port")];
        let way = ways.iter().find_map(|&(way, what, index)| Some((reference.attribute(way)?, what, index)));
        let (id, what, index) = way.ok_or_else(|| {
            reference.at().error(InputErrorKind::Missing, format!("<{}> refers to nothing", reference.name()))
        })?;
        let mut found =
            *index.get(id).ok_or_else(|| undefined(reference, what, id, index.keys().copied()))?;
        if what == "port" {
            found = self.target(instance, found)?;
        }
        reference
            .child("sBaseRef")
            .map_or(Ok(found), |inner| self.target(self.instance_of(found, inner)?, inner))
    }
}

impl<'a> Instance<'a> {
    fn new(
        model: Element<'a>,
        submodel: Option<Element<'a>>,
        prefix: String,
        depth: usize,
        budget: &mut Budget,
    ) -> Result<Self> {
        let (ids, units, ports, metaids, edits) = Default::default();
        let mut this = Self { model, submodel, prefix, depth, ids, units, ports, metaids, edits };
        let mut pending = vec![model];
        while let Some(element) = pending.pop() {
            // An element costs several times what a term does, and more with a long name.
            let length =
                this.prefix.len() + element.node.attributes().map(|it| it.value().len()).sum::<usize>();
            budget.charge(
                8 + length / 16 + element.node.children().count(),
                submodel.unwrap_or(element).at(),
            )?;
            this.add(element)?;
            let first = pending.len();
            pending.extend(element.children().filter(|child| child.name() != "math"));
            pending[first..].reverse();
        }
        Ok(this)
    }

    fn add(&mut self, element: Element<'a>) -> Result<()> {
        if matches!(element.name(), "deletion" | "replacedElement" | "replacedBy") {
            self.edits.push(element);
        }
        self.metaids.extend(element.attribute("metaid").map(|metaid| (metaid, element)));
        let Some(id) = element.attribute("id").filter(|_| !is_local(element)) else { return Ok(()) };
        let is_needed =
            |element: Element<'_>| SYMBOLS.contains(&element.name()) || element.name() == "submodel";
        match (element.name(), self.ids.get(id)) {
            ("unitDefinition", _) => _ = self.units.insert(id, element),
            ("port", _) => _ = self.ports.insert(id, element),
            (_, Some(&earlier)) if is_needed(earlier) && is_needed(element) => {
                let message =
                    format!("the id `{}` is that of a <{}> already", id.escape_debug(), earlier.name());
                return Err(element.at().error(InputErrorKind::Duplicate, message));
            }
            (_, Some(&earlier)) if is_needed(earlier) => {}
            _ => _ = self.ids.insert(id, element),
        }
        Ok(())
    }
}

/// Whether `element` is a parameter of a kinetic law.
pub(super) fn is_local(element: Element<'_>) -> bool {
    matches!(element.name(), "parameter" | "localParameter")
        && element.parent().parent().name() == "kineticLaw"
}

/// The model that a `<submodel>` is an instance of.
fn definition<'a>(
    submodel: Element<'a>,
    loader: &mut Loader<'a, '_>,
    budget: &mut Budget,
) -> Result<Element<'a>> {
    let (mut root, mut reference, mut wanted) =
        (submodel.root(), submodel, Some(submodel.required("modelRef")?));
    for _ in 0..limits::SUBMODEL_DEPTH {
        let definitions = root.children().flat_map(|child| {
            let is_model = child.name() == "model";
            is_model.then_some(child).into_iter().chain(child.children().take_while(move |_| !is_model))
        });
        let definitions = Vec::from_iter(definitions);
        budget.charge(definitions.len(), submodel.at())?;
        let is_wanted =
            |it: &&Element<'_>| wanted.map_or(it.name() == "model", |id| it.attribute("id") == Some(id));
        let ids = definitions.iter().filter_map(|it| it.attribute("id"));
        let found = definitions.iter().find(is_wanted);
        reference = *found.ok_or_else(|| undefined(reference, "model", wanted.unwrap_or_default(), ids))?;
        if reference.name() != "externalModelDefinition" {
            return Ok(reference);
        }
        (root, wanted) = (loader.external(reference)?, reference.attribute("modelRef"));
    }
    Err(reference.at().error(InputErrorKind::Cycle, "the external model definitions lead to each other"))
}

/// The error for an `id` of `what` that is none of the `known` ones.
pub(super) fn undefined<'k>(
    element: Element<'_>,
    what: &str,
    id: &str,
    known: impl Iterator<Item = &'k str>,
) -> Fault {
    let mut known = Vec::from_iter(known);
    known.sort_unstable();
    let shown = String::from_iter(id.escape_debug().take(limits::ID_LENGTH));
    element
        .at()
        .error(InputErrorKind::Unknown, format!("undefined {what} `{shown}`{}", suggestion(id, known)))
}
