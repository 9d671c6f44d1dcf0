//! Parsing the text of a Matrix Market file.

use std::borrow::Cow;
use std::path::Path;

use clotilla_input::csv::decode;

use super::header::{Header, Layout, Symmetry};
use super::line::Line;
use crate::error::{Error, Result, invalid_data};

/// A row, a column and a value.
pub(super) type Triplet = (usize, usize, f64);

/// The header and the entries, with indices from 0 and symmetry written out. `path` is for errors.
pub(super) fn parse(bytes: &[u8], path: Option<&Path>) -> Result<(Header, Vec<Triplet>)> {
    let text = with_plain_separators(decode(bytes));
    let mut lines = (1..).zip(text.lines()).map(|(number, text)| Line { path, number, text });
    let is_banner =
        |line: &Line<'_>| line.field(0).trim_start_matches('%').eq_ignore_ascii_case("MatrixMarket");
    let banner = lines.find(is_banner).ok_or_else(|| {
        let cause = "it has no line like `%%MatrixMarket matrix coordinate real general`; \
                     if it is compressed, unpack it";
        path.map_or_else(
            || Error::on_line(None, 1, cause.into()),
            |path| Error::read(path, invalid_data(cause)),
        )
    })?;
    let mut lines = lines.filter(|line| line.text.trim_start().starts_with(|first| first != '%'));
    let sizes = lines.next();
    let header = Header::parse(banner, sizes)?;

    // Counted first, so that a file that was cut short is not blamed for its last line.
    let (found, last) =
        lines.clone().fold((0, sizes.unwrap_or(banner)), |(found, _), line| (found + 1, line));
    let promised = header.entry_lines;
    if found != promised {
        let fault =
            if found < promised { "is truncated, or its header is wrong" } else { "has too many entries" };
        let cause = format!("the file {fault}: the header promises {promised}, and there are {found}");
        return Err(last.error(last.end(), cause));
    }
    let triplets = match header.layout {
        Layout::Array => array_entries(&header, lines)?,
        _ => coordinate_entries(&header, lines)?,
    };
    Ok((header, triplets))
}

fn array_entries<'a>(header: &Header, lines: impl Iterator<Item = Line<'a>>) -> Result<Vec<Triplet>> {
    let mut triplets = Vec::new();
    for (line, (row, column)) in lines.zip(header.array_positions()) {
        let [value] = line.fields("one value")?;
        let value = line.real(value)?;
        // An array's zeros are not entries of a sparse matrix.
        if value != 0.0 {
            push_with_mirror(&mut triplets, header.symmetry, (row, column, value));
        }
    }
    Ok(triplets)
}

fn coordinate_entries<'a>(header: &Header, lines: impl Iterator<Item = Line<'a>>) -> Result<Vec<Triplet>> {
    // The format asks for a symmetric matrix's lower triangle, but some programs write the upper.
    let (mut triplets, mut is_upper) = (Vec::new(), None);
    for line in lines {
        let (row_field, column_field, value_field) = match header.layout {
            Layout::Pattern => line.fields("a row and a column").map(|[row, column]| (row, column, None))?,
            _ => line
                .fields("a row, a column and a value")
                .map(|[row, column, value]| (row, column, Some(value)))?,
        };
        let row = line.integer(row_field, "row", 1..=header.rows)? - 1;
        let column = line.integer(column_field, "column", 1..=header.columns)? - 1;
        let value = value_field.map_or(Ok(1.0), |field| line.real(field))?;
        if row == column && header.symmetry == Symmetry::SkewSymmetric {
            let cause = "this entry is on the diagonal, which a skew-symmetric file leaves out";
            return Err(line.error(row_field, cause));
        } else if row != column
            && header.symmetry != Symmetry::General
            && *is_upper.get_or_insert(row < column) != (row < column)
        {
            let cause = format!(
                "a {} file has one triangle, and this entry is in the other; if it has both, call it general",
                header.symmetry_name
            );
            return Err(line.error(row_field, cause));
        }
        push_with_mirror(&mut triplets, header.symmetry, (row, column, value));
    }
    Ok(triplets)
}

/// Adds an entry, and the one across the diagonal that `symmetry` implies.
fn push_with_mirror(triplets: &mut Vec<Triplet>, symmetry: Symmetry, (row, column, value): Triplet) {
    triplets.push((row, column, value));
    match symmetry {
        Symmetry::Symmetric if row != column => triplets.push((column, row, value)),
        Symmetry::SkewSymmetric => triplets.push((column, row, -value)),
        _ => {}
    }
}

/// `text` with line feeds between lines, and spaces between fields. The line of sizes has no fractions,
/// so a comma there is a separator, and not a decimal sign.
fn with_plain_separators(mut text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains('\n') {
        text = text.replace('\r', "\n").into();
    }
    let mut from_banner = text.lines().map(str::trim_start).skip_while(|line| !line.starts_with('%'));
    let sizes = from_banner.find(|line| line.starts_with(|first: char| first.is_ascii_digit()));
    match sizes.and_then(|line| line.chars().find(|character| ",;".contains(*character))) {
        Some(separator) => text.replace(separator, " ").into(),
        None => text,
    }
}
