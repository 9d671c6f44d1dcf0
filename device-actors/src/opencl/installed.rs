//! Finding out why an installed OpenCL driver does not show up. The ICD loader skips such drivers silently.

use std::path::{Path, PathBuf};

use crate::DeviceProblem;

/// The drivers that an `.icd` file names, but that cannot be loaded.
pub(super) fn unloadable() -> Vec<DeviceProblem> {
    let folder = std::env::var_os("OCL_ICD_VENDORS").map_or("/etc/OpenCL/vendors".into(), PathBuf::from);
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "icd"));
    files.sort();
    let problem =
        |file: &PathBuf| Some(DeviceProblem::new(format!("driver {}", file.display()), load(file).err()?));
    files.iter().filter_map(problem).collect()
}

/// Loads the library that the `.icd` file names, and checks that it is an OpenCL driver.
fn load(file: &Path) -> Result<(), String> {
    let text = std::fs::read_to_string(file).map_err(|error| error.to_string())?;
    let name = text.lines().next().unwrap_or_default().trim();
    // SAFETY: the ICD loader has just loaded the same library, so no new initialiser runs.
    let library = unsafe { libloading::Library::new(name) }.map_err(|error| error.to_string())?;
    // SAFETY: the symbol is only looked for, never used.
    let is_driver = unsafe { library.get::<*const ()>(b"clGetExtensionFunctionAddress\0") }.is_ok();
    // The library stays loaded, because unloading a driver is seldom safe.
    std::mem::forget(library);
    if is_driver { Ok(()) } else { Err(format!("`{name}` is not an OpenCL driver")) }
}
