//! Where an output may go: not among a run directory's parts.

use std::path::Path;
use std::{fs, io};

use crate::error::invalid_input;

/// The file that makes a folder a run directory.
pub(crate) const MANIFEST: &str = "_manifest.json";

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether pyarrow and other readers of a Parquet directory skip a file or folder of this name.
pub(crate) fn is_skipped_by_readers(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

/// Refuses an output, which need not exist yet, that would break a run directory that it is inside.
pub(crate) fn check_outside_run_directories(output: &Path) -> io::Result<()> {
    let absolute = std::path::absolute(output)?;
    // Links are followed as far as the path exists.
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(absolute.strip_prefix(start).ok()?));
    let Some(resolved) = absolute.ancestors().find_map(resolve) else { return Ok(()) };
    for entry in resolved.ancestors() {
        let (Some(folder), Some(name)) = (entry.parent(), entry.file_name()) else { continue };
        if name != MANIFEST && is_skipped_by_readers(&name.to_string_lossy()) {
            break;
        } else if has_run_manifest(folder) {
            let folder = folder.display();
            return Err(invalid_input(format!(
                "other programs would read it as a part of the run directory {folder}"
            )));
        }
    }
    Ok(())
}

/// Other programs name files `_manifest.json` too.
fn has_run_manifest(folder: &Path) -> bool {
    let path = folder.join(MANIFEST);
    path.is_file() && fs::read_to_string(path).is_ok_and(|text| text.contains("\"part_members\""))
}
