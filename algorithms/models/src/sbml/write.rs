//! A lowered network as a sweep file that a person can read and edit.

use clotilla_input::{InputErrorKind, MAX_FILE_BYTES};

use super::fault::{At, Result};
use super::math::{Math, Term};
use super::network::{Event, Kind, Network, Participant, Reaction, Role, Symbol};
use super::print::{HELPERS, Printer, number};

/// The widest entry after which comments are lined up, and the longest `set` that stays on one line.
const WIDTH: usize = 60;
/// The most characters of the SBML's own text in a comment.
const REMARK_LENGTH: usize = 300;

/// A line of a section: its text, its comment and its origin.
type Line = (String, String, At);

/// The text of the sweep file, and the origin of each of its lines.
pub(super) fn sweep_file(network: &Network) -> Result<(String, Vec<At>)> {
    let printer = Printer::new(&network.symbols);
    let mut writer = Writer { network, printer, text: String::new(), origins: Vec::new() };
    writer.model();
    if writer.text.len() as u64 > MAX_FILE_BYTES {
        let message =
            format!("as a sweep file, the model is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(network.at.error(InputErrorKind::Limit, message));
    }
    Ok((writer.text, writer.origins))
}

struct Writer<'n> {
    network: &'n Network,
    printer: Printer<'n>,
    text: String,
    origins: Vec<At>,
}

impl<'n> Writer<'n> {
    fn model(&mut self) {
        let network = self.network;
        self.line(&format!("# {}", comment(&format!("Imported from SBML: {}", network.title))), network.at);
        self.initial_values("[constants]", |role| matches!(role, Role::Constant));
        self.initial_values("[parameters]", |role| matches!(role, Role::Fixed));
        self.initial_values("[states]", |role| {
            matches!(role, Role::Reacting | Role::Rate(_) | Role::Algebraic(_))
        });
        self.initial_values("[discrete]", |role| matches!(role, Role::Discrete));
        self.symbols("[volumes]", |_, _, symbol| {
            let compartment = symbol.compartment.filter(|_| matches!(symbol.role, Role::Reacting))?;
            Some((
                format!("{} = \"{}\"", symbol.name, network.symbols[compartment].name),
                String::new(),
                symbol.at,
            ))
        });
        self.symbols("[let]", |this, _, symbol| {
            let Role::Rule(math) = &symbol.role else { return None };
            let remark = if symbol.kind == Kind::Reaction { "" } else { &symbol.remark };
            Some((this.entry(&symbol.name, math), remark.into(), symbol.role_at))
        });
        let reactions = network.reactions.iter().filter_map(|reaction| self.reaction(reaction)).collect();
        self.section("[reactions]", reactions);
        let mut parts = network.parts_by_species();
        parts.iter_mut().for_each(|parts| parts.retain(|(_, part)| !has_plain_coefficient(network, part)));
        self.symbols("[equations]", |this, number, symbol| match &symbol.role {
            Role::Rate(math) => Some((this.entry(&symbol.name, math), String::new(), symbol.role_at)),
            Role::Reacting if !parts[number].is_empty() => {
                let entry = this.entry(&symbol.name, &network.flow(number, &parts[number]));
                Some((entry, "by reactions, with coefficients that are not constants".into(), symbol.at))
            }
            _ => None,
        });
        self.symbols("[constraints]", |this, _, symbol| {
            let Role::Algebraic(math) = &symbol.role else { return None };
            Some((this.entry(&symbol.name, math), String::new(), symbol.role_at))
        });
        let events = Vec::from_iter(network.events.iter().map(|event| self.event(event)));
        self.functions();
        events.into_iter().flatten().for_each(|(heading, lines)| self.section(heading, lines));
        self.settings();
    }

    /// The model's functions, and the helpers that all else has called.
    fn functions(&mut self) {
        let mut lines = Vec::new();
        for Symbol { name, role, remark, at, .. } in &self.network.symbols {
            if let Role::Function(arguments, body) = role {
                let body = self.printer.text(body, arguments);
                lines.push((
                    format!("\"{name}({})\" = \"{body}\"", arguments.join(", ")),
                    remark.clone(),
                    *at,
                ));
            }
        }
        for ((_, signature, body), _) in HELPERS.iter().zip(self.printer.uses_helper).filter(|it| it.1) {
            lines.push((format!("\"{signature}\" = \"{body}\""), "as in MathML".into(), self.network.at));
        }
        self.section("[functions]", lines);
    }

    /// What a sweep needs beside the model. SBML says nothing of it.
    fn settings(&mut self) {
        let Network { time_unit, at, .. } = self.network;
        let unit = if time_unit.is_empty() { String::new() } else { format!(", in the unit {time_unit}") };
        let solve =
            [("time = [0, 100]", format!("choose the span{unit}")), ("method = \"rodas5p\"", String::new())];
        self.section("[solve]", solve.map(|(text, remark)| (text.into(), remark, *at)).into());
        let saves = "# save_at = { linspace = [0, 100], count = 101 }";
        self.section("[output]", vec![(saves.into(), String::new(), *at)]);
        self.symbols("[output.values]", |_, _, Symbol { name, kind, role, at, .. }| {
            let is_computed = *kind == Kind::Species && matches!(role, Role::Rule(_));
            is_computed.then(|| (format!("{name} = \"{name}\""), String::new(), *at))
        });
    }

    fn reaction(&mut self, Reaction { rate, participants }: &Reaction) -> Option<Line> {
        let (network, mut sides, mut others) = (self.network, [Vec::new(), Vec::new()], Vec::new());
        for participant in participants {
            let Symbol { name, role, .. } = &network.symbols[participant.species];
            if !matches!(role, Role::Reacting) || !has_plain_coefficient(network, participant) {
                others.push(name.as_str());
                continue;
            }
            let value = participant.coefficient.value();
            let coefficient = match value.map(f64::abs) {
                Some(1.0) => String::new(),
                Some(size) if number(size).contains('e') => format!("({}) ", number(size)),
                Some(size) => format!("{} ", number(size)),
                None => self.printer.text(&participant.coefficient, &[]) + " ",
            };
            let is_negative = value.is_some_and(|value| value < 0.0);
            sides[usize::from(participant.is_product != is_negative)].push(coefficient + name);
        }
        let Symbol { name, remark, at, .. } = &network.symbols[*rate];
        let equation = sides.map(|side| side.join(" + ")).join(" -> ");
        let others = (!others.is_empty()).then(|| format!("also with {}", others.join(", ")));
        let remarks = Vec::from_iter([remark.clone()].into_iter().chain(others).filter(|it| !it.is_empty()));
        let entry = format!("{name} = {{ equation = \"{}\", rate = \"{name}\" }}", equation.trim());
        (equation.trim() != "->").then(|| (entry, remarks.join("; "), *at))
    }

    /// The sections of an event. The second is empty unless its `set` is long.
    fn event(&mut self, event: &Event) -> [(&'static str, Vec<Line>); 2] {
        let mut keys = vec![format!("trigger = \"{}\"", self.printer.condition(&event.trigger))];
        keys.extend((!event.fires_at_start).then(|| "fire_at_start = false".into()));
        keys.extend((!event.is_persistent).then(|| "persistent = false".into()));
        keys.extend(event.delay.as_ref().map(|delay| self.entry("delay", delay)));
        keys.extend(event.priority.as_ref().map(|priority| self.entry("priority", priority)));
        keys.extend(event.has_values_from_trigger.then(|| "values_from = \"trigger\"".into()));
        let symbols = &self.network.symbols;
        let mut sets =
            Vec::from_iter(event.sets.iter().map(|(it, value)| self.entry(&symbols[*it].name, value)));
        if (1..=WIDTH).contains(&sets.iter().map(String::len).sum()) {
            keys.push(format!("set = {{ {} }}", std::mem::take(&mut sets).join(", ")));
        }
        let lines = |texts: Vec<String>| texts.into_iter().map(|text| (text, String::new(), event.at));
        let name = (format!("name = \"{}\"", event.name), event.remark.clone(), event.at);
        [
            ("[[events]]", [name].into_iter().chain(lines(keys)).collect()),
            ("[events.set]", lines(sets).collect()),
        ]
    }

    fn initial_values(&mut self, heading: &str, belongs: impl Fn(&Role) -> bool) {
        self.symbols(heading, |this, _, symbol| {
            let initial = symbol.initial.as_ref().filter(|_| belongs(&symbol.role))?;
            Some((this.entry(&symbol.name, initial), symbol.remark.clone(), symbol.at))
        });
    }

    /// A section with the line, if any, that `line` gives for each symbol and its number.
    fn symbols(&mut self, heading: &str, line: impl Fn(&mut Self, usize, &'n Symbol) -> Option<Line>) {
        let symbols = self.network.symbols.iter().enumerate();
        let lines = symbols.filter_map(|(number, symbol)| line(self, number, symbol)).collect();
        self.section(heading, lines);
    }

    fn entry(&mut self, key: &str, value: &Math) -> String {
        match value.value() {
            Some(value) => format!("{key} = {}", number(value)),
            None => format!("{key} = \"{}\"", self.printer.text(value, &[])),
        }
    }

    fn section(&mut self, heading: &str, lines: Vec<Line>) {
        let Some(&(.., first)) = lines.first() else { return };
        self.line("", first);
        self.line(heading, first);
        let remarked = lines.iter().filter(|(_, remark, _)| !remark.is_empty());
        let width = remarked.map(|(text, ..)| text.len()).filter(|&it| it <= WIDTH).max().unwrap_or(0);
        for (text, remark, at) in lines {
            let text =
                if remark.is_empty() { text } else { format!("{text:width$}  # {}", comment(&remark)) };
            self.line(&text, at);
        }
    }

    fn line(&mut self, text: &str, origin: At) {
        self.text.extend([text, "\n"]);
        self.origins.push(origin);
    }
}

/// Whether a participant can stand in its reaction's equation, whose coefficients are constants.
fn has_plain_coefficient(network: &Network, participant: &Participant) -> bool {
    network.symbols[participant.species].conversion.is_none()
        && match participant.coefficient.term() {
            Term::Number(value) => value.is_finite(),
            Term::Symbol(symbol) => matches!(network.symbols[symbol].role, Role::Constant),
            _ => false,
        }
}

/// Text from the SBML on one line, so that it stays a comment.
fn comment(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).take(REMARK_LENGTH).collect()
}
