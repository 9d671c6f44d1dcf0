//! `clotilla plot`. One pass over the rows finds the axes, and a second gathers them into a `Picture`, whose
//! size does not depend on their number.

mod arguments;
mod axes;
mod bands;
mod bins;
mod canvas;
mod cells;
mod colours;
mod curves;
mod draw;
mod file;
mod filter;
mod fitted;
mod groups;
mod heat_map;
mod legend;
mod marks;
mod member_bands;
mod overview;
mod picture;
mod points;
mod quantiles;
mod rows;
mod scale;
mod table_bands;

pub use arguments::Arguments;
pub use file::PlotFile;
pub use fitted::draw_fit;
use picture::{Picture, Tally};
use rows::Source;
use serde_json::json;

use crate::console::print_result;
use crate::failure::{Failure, Result};
use crate::format::pluralize;
use crate::options::GlobalOptions;

pub fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let out = &arguments.out;
    let (file, source) = (PlotFile::create(out)?, Source::open(arguments)?);
    let picture = picture(&source)?;
    let Tally { members, failed } = picture.tally;
    // The rows of a table of statistics are not members'.
    let count = pluralize(members, if source.is_statistics() && arguments.points { "row" } else { "member" });
    let title = arguments.title.as_ref().unwrap_or(&count);
    file.draw(&[picture], title)?;
    if options.json {
        return print_result(json!({"members": members, "failed": failed}));
    }
    print_result(format_args!("Plotted {count} in {}", out.display()))
}

fn picture(source: &Source<'_>) -> Result<Picture> {
    let (arguments, refuse) = (source.arguments, |message: &str| Err(Failure::Input(message.into())));
    // In a table of statistics, the name up the side is a quantity's and not a column's.
    let mut styled = arguments.styled().filter(|&name| name != arguments.up());
    styled.try_for_each(|name| source.results.column_index(name).map(drop))?;
    match (arguments.colour(), source.is_statistics()) {
        (Some(_), _) if arguments.bands => refuse("--bands shows one column: give --value, and no --y"),
        (Some(_), _) if !arguments.by.is_empty() => {
            refuse("with --y, colours show --value, so they cannot show --by")
        }
        (_, true) if arguments.bands => table_bands::table_bands(source)?.picture(source),
        _ if arguments.bands => member_bands::member_bands(source)?.picture(source),
        _ if arguments.points => points::points(source),
        (_, true) => refuse("a table of statistics is drawn with --bands or --points"),
        _ if arguments.lacks_value() => refuse("a heat map needs --value for its colours; or add --points"),
        (Some(_), _) => heat_map::heat_map(source),
        (None, _) => curves::curves(source),
    }
}
