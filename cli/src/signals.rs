//! Ctrl-C and `kill`.

use std::io;

/// Makes SIGINT and SIGTERM remove the unfinished output files, and then end the process as usual.
///
/// No destructor runs, so this does not wait for a driver that is compiling or stuck.
#[cfg(unix)]
pub fn install_handler() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            clotilla_files::AtomicFile::discard_all(|| {
                _ = signal_hook::low_level::emulate_default_handler(signal)
            });
        }
    })?;
    Ok(())
}

#[cfg(not(unix))]
pub fn install_handler() -> io::Result<()> {
    Ok(())
}
