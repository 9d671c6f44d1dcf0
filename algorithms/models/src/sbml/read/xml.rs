//! Parsing XML within limits, and reading its elements and attributes with errors that have a place.

use clotilla_input::InputErrorKind;
use roxmltree::{Document, Error, Node, NodeId, ParsingOptions};

use crate::sbml::fault::{At, Fault, Result};
use crate::sbml::limits;

/// The namespace of the package for hierarchical models.
pub(super) const COMP: &str = "http://www.sbml.org/sbml/level3/version1/comp/version1";

/// Parses the text of the file with the number `file`. No entity is expanded, and nothing is fetched.
pub(super) fn parse(text: &str, file: usize) -> Result<Document<'_>> {
    check_limits(text, file)?;
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|error| {
        let (position, message) = (error.pos(), error.to_string());
        let offset = if matches!(error, Error::UnclosedRootNode | Error::UnexpectedEndOfStream) {
            text.trim_end().len()
        } else {
            let line: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
            line + text[line..].chars().take(position.col as usize - 1).map(char::len_utf8).sum::<usize>()
        };
        let cause = message.replace(&format!(" at {position}"), "");
        At { file, offset }.error(InputErrorKind::Syntax, format!("malformed XML: {cause}"))
    })
}

/// Refuses what would cost the parser more than linear time or memory. Malformed text is left to the parser.
fn check_limits(text: &str, file: usize) -> Result<()> {
    // Sought in all of the text, since quotes in a DOCTYPE could hide it from the scan below.
    if let Some(offset) = text.find("<!ENTITY") {
        return Err(
            At { file, offset }.error(InputErrorKind::Limit, "entities may not be declared: the limit is 0")
        );
    }
    // For each open element, how many namespaces it and those around it declare.
    let (mut open, mut elements, mut declarations, mut next) = (Vec::<usize>::new(), 0, 0, 0);
    while let Some(offset) = text[next..].find('<').map(|found| next + found) {
        let (at, rest) = (At { file, offset }, &text[offset..]);
        elements += usize::from(!rest.starts_with("</"));
        at.within(elements, limits::ELEMENTS, "XML elements")?;
        let skipped = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")]
            .into_iter()
            .find(|it| rest.starts_with(it.0));
        if let Some((start, end)) = skipped {
            next = rest[start.len()..].find(end).map_or(text.len(), |length| offset + start.len() + length);
            continue;
        }
        let (length, attributes) = scan_tag(rest);
        let tag = &rest[..length];
        next = offset + length;
        if tag.starts_with("</") {
            open.pop();
        } else if tag.starts_with("<!") {
            if tag.contains('[') {
                return Err(
                    at.error(InputErrorKind::Limit, "a DOCTYPE may not have declarations: the limit is 0")
                );
            }
        } else {
            let own = if attributes == 0 { 0 } else { tag.matches("xmlns").count() };
            let addresses =
                tag.split("xmlns").skip(1).take(own).filter_map(|it| it.split(['"', '\'']).nth(1));
            at.within(
                addresses.map(str::len).max().unwrap_or(0),
                limits::ID_LENGTH,
                "characters in a namespace",
            )?;
            let namespaces = open.last().unwrap_or(&0) + own;
            declarations += usize::from(own > 0);
            at.within(attributes, limits::ATTRIBUTES, "attributes")?;
            at.within(namespaces, limits::NAMESPACES, "namespaces")?;
            at.within(declarations, limits::DECLARATIONS, "elements that declare namespaces")?;
            at.within(open.len() + 1, limits::DEPTH, "levels of nested XML elements")?;
            open.extend((!tag.ends_with('/')).then_some(namespaces));
        }
    }
    Ok(())
}

/// The length of the tag that `text` starts with, up to its `>`, and the number of quoted values in it.
fn scan_tag(text: &str) -> (usize, usize) {
    let (mut quote, mut values) = (None, 0);
    for (offset, byte) in text.bytes().enumerate() {
        match (quote, byte) {
            (None, b'>') => return (offset, values),
            (None, b'"' | b'\'') => (quote, values) = (Some(byte), values + 1),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    (text.len(), values)
}

/// An element, in one of the instances of its model.
#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    pub(super) node: Node<'a, 'a>,
    /// The file's `<sbml>`.
    root: Node<'a, 'a>,
    pub(super) file: usize,
    pub(super) instance: usize,
}

/// What tells an [`Element`] from all others.
pub(super) type ElementId = (usize, NodeId);

impl<'a> Element<'a> {
    /// The outermost element of the file with this number.
    pub(super) fn root_of(document: &'a Document<'_>, file: usize) -> Self {
        Self { node: document.root_element(), root: document.root_element(), file, instance: 0 }
    }

    /// The same element, in another instance.
    pub(super) fn in_instance(self, instance: usize) -> Self {
        Self { instance, ..self }
    }

    pub(super) fn key(self) -> ElementId {
        (self.instance, self.node.id())
    }

    pub(super) fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub(super) fn at(self) -> At {
        At { file: self.file, offset: self.node.range().start }
    }

    pub(super) fn parent(self) -> Self {
        Self { node: self.node.parent_element().unwrap_or(self.node), ..self }
    }

    /// The file's `<sbml>`.
    pub(super) fn root(self) -> Self {
        Self { node: self.root, ..self }
    }

    pub(super) fn is_level_2(self) -> bool {
        self.root().attribute("level") == Some("2")
    }

    /// Whether it is SBML's own or the comp package's, and is not only for people or for other tools.
    pub(super) fn has_meaning(self) -> bool {
        let namespace = self.node.tag_name().namespace();
        let is_known = namespace == self.root().node.tag_name().namespace() || namespace == Some(COMP);
        self.name() == "math" || is_known && !matches!(self.name(), "notes" | "annotation" | "message")
    }

    pub(super) fn all_children(self) -> impl Iterator<Item = Self> {
        self.node.children().filter(Node::is_element).map(move |node| Self { node, ..self })
    }

    /// Its children that [have a meaning](Self::has_meaning).
    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        self.all_children().filter(|child| child.has_meaning())
    }

    pub(super) fn child(self, name: &str) -> Option<Self> {
        self.children().find(|child| child.name() == name)
    }

    /// The value of an attribute of SBML's own or of the comp package, without spaces around it.
    pub(super) fn attribute(self, name: &str) -> Option<&'a str> {
        let is_known =
            |namespace: Option<&str>| namespace.is_none_or(|it| it == COMP || it.ends_with("/core"));
        let mut attributes = self.node.attributes();
        attributes.find(|it| it.name() == name && is_known(it.namespace())).map(|it| it.value().trim())
    }

    pub(super) fn required(self, name: &str) -> Result<&'a str> {
        let missing = || format!("<{}> needs the attribute `{name}`", self.name());
        self.attribute(name).ok_or_else(|| self.at().error(InputErrorKind::Missing, missing()))
    }

    /// Its attribute `id`, which must be fit to be a name.
    pub(super) fn id(self) -> Result<&'a str> {
        self.check_id(self.required("id")?)
    }

    pub(super) fn check_id(self, id: &'a str) -> Result<&'a str> {
        self.at().within(id.len(), limits::ID_LENGTH, "characters in an id")?;
        let is_valid = id.starts_with(|c: char| !c.is_ascii_digit())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let rule = "an id is a letter or `_`, and then letters, digits and `_`";
        is_valid.then_some(id).ok_or_else(|| self.at().invalid(format!("{id:?} is not an id: {rule}")))
    }

    pub(super) fn number(self, name: &str) -> Result<Option<f64>> {
        let parse = |text: &str| text.parse().map_err(|_| self.bad_attribute(name, "a number"));
        self.attribute(name).map(parse).transpose()
    }

    pub(super) fn flag(self, name: &str, default: bool) -> Result<bool> {
        match self.attribute(name) {
            None => Ok(default),
            Some("true" | "1") => Ok(true),
            Some("false" | "0") => Ok(false),
            Some(_) => Err(self.bad_attribute(name, "true or false")),
        }
    }

    fn bad_attribute(self, name: &str, expected: &str) -> Fault {
        let found =
            String::from_iter(self.attribute(name).unwrap_or_default().chars().take(limits::ID_LENGTH));
        self.at().invalid(format!("the attribute `{name}` must be {expected}, not {found:?}"))
    }

    /// The error for an element that has no meaning where it stands.
    pub(super) fn unexpected(self) -> Fault {
        let message = format!("<{}> is not supported inside <{}>", self.name(), self.parent().name());
        self.at().error(InputErrorKind::Unknown, message)
    }
}
