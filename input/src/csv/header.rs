//! Finding a table's header among titles and comments, and the delimiter that it uses.

use super::numbers::parse_number;

/// No name holds one of these outside its brackets, so the first of them that is there in the header
/// separates the cells.
const DELIMITERS: [char; 5] = [';', ',', '\t', '|', ' '];

/// A pattern for those `marks` that are not within an element's brackets, as the comma of `u[3,4]` is.
fn outside_brackets(marks: &[char]) -> impl FnMut(char) -> bool {
    let mut is_inside = false;
    move |c| {
        is_inside = c == '[' || is_inside && c != ']';
        !is_inside && marks.contains(&c)
    }
}

/// The header's cells, with an element that was typed without quotes, and so was split, joined again.
pub(super) fn rejoin<'a>(cells: impl Iterator<Item = &'a str>, delimiter: char) -> Vec<String> {
    let (mut names, mut is_open) = (Vec::<String>::new(), false);
    for cell in cells {
        match names.last_mut() {
            Some(name) if is_open => name.extend([delimiter].into_iter().chain(cell.chars())),
            _ => names.push(cell.into()),
        }
        is_open = cell.rfind(['[', ']']).map_or(is_open, |at| cell[at..].starts_with('['));
    }
    names
}

/// The header's byte offset, and the delimiter.
///
/// Of the lines above the first row of numbers, the header is the last of those with the largest share
/// of known names.
pub(super) fn find<'a>(text: &'a str, is_known: impl Fn(&str) -> bool) -> Option<(usize, char)> {
    let words = |line: &'a str| {
        line.split(outside_brackets(&DELIMITERS))
            .map(|word| word.trim().trim_matches('"'))
            .filter(|word| !word.is_empty())
    };
    let lines = text.split_inclusive(['\n', '\r']).scan(0, |end, full_line| {
        // NumPy writes its header as a comment.
        let line = full_line.trim_start_matches(['\u{feff}', '#', ' ']);
        *end += full_line.len();
        Some((*end - line.len(), line))
    });
    let is_number = |word: &str| !is_known(word) && parse_number(word).is_some();
    let known_share = |line| words(line).filter(|word| is_known(word)).count() * 1000 / words(line).count();
    let (offset, header) = lines
        .filter(|&(_, line)| words(line).next().is_some())
        .take_while(|&(_, line)| !words(line).all(is_number))
        .max_by_key(|&(_, line)| known_share(line))?;
    Some((
        offset,
        DELIMITERS.into_iter().find(|&mark| header.trim().contains(outside_brackets(&[mark]))).unwrap_or(','),
    ))
}
