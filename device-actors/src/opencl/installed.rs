//! Finding out why the OpenCL library, or an installed driver, does not show up. The library, which is the
//! ICD loader, skips a broken driver silently.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::DeviceProblem;

/// Why the OpenCL library did not load.
pub(super) fn library_failure() -> String {
    let cause = cl3::load_library().as_ref().err().map(ToString::to_string).unwrap_or_default();
    // If the library is there and one of its dependencies is not, the message names the dependency.
    if cause.contains("libOpenCL.so.1: cannot open shared object file: No such file") {
        "no OpenCL library is installed".into()
    } else {
        format!("its library did not load: {cause}")
    }
}

/// The drivers that the ICD loader was told to load, but that cannot be loaded.
///
/// A driver that the environment hides is not tried, since it is usually hidden for crashing. The rules
/// are those of ocl-icd, the loader of Linux distributions.
pub(super) fn unloadable() -> Vec<DeviceProblem> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let vendors = variable("OPENCL_VENDOR_PATH").unwrap_or_else(|| "/etc/OpenCL/vendors".into());
    let drivers = match variable("OCL_ICD_VENDORS") {
        None => icd_files(&vendors),
        Some(folder) if folder.is_dir() => icd_files(&folder),
        Some(file) if is_icd_file(&file) && vendors.join(&file).exists() => vec![vendors.join(file)],
        Some(file_or_library) => vec![file_or_library],
    };
    let problem = |driver: &PathBuf| {
        let loaded = if is_icd_file(driver) { load_named_in(driver) } else { load(driver.as_os_str()) };
        Some(DeviceProblem::new(format!("driver {}", driver.display()), loaded.err()?))
    };
    drivers.iter().filter_map(problem).collect()
}

fn is_icd_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

fn icd_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(|file| is_icd_file(file)).collect();
    files.sort();
    files
}

fn load_named_in(icd_file: &Path) -> Result<(), String> {
    let text = std::fs::read_to_string(icd_file).map_err(|error| error.to_string())?;
    // Not trimmed, and a carriage return is kept: the loader takes the line as it is.
    match text.split('\n').next().unwrap_or_default() {
        "" => Err("it names no library".into()),
        name if name != name.trim() => Err(format!("the name {name:?} has white space around it")),
        name => load(name.as_ref()),
    }
}

/// Loads a library, and checks that it is an OpenCL driver.
fn load(name: &OsStr) -> Result<(), String> {
    // SAFETY: the ICD loader has just loaded the same library, so no new initialiser runs.
    let library = unsafe { libloading::Library::new(name) }.map_err(|error| error.to_string())?;
    // SAFETY: the symbol is only looked for, never used.
    let is_driver = unsafe { library.get::<*const ()>(b"clGetExtensionFunctionAddress\0") }.is_ok();
    // The library stays loaded, because unloading a driver is seldom safe.
    std::mem::forget(library);
    if is_driver { Ok(()) } else { Err(format!("`{}` is not an OpenCL driver", name.display())) }
}
