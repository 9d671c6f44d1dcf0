//! The kinds of task that the algorithms' crates offer.

/// The names by which a policy's rules refer to tasks.
pub(crate) fn task_names() -> Vec<&'static str> {
    [
        clotilla_ensembles::TASK_NAMES,
        clotilla_linalg::TASK_NAMES,
        clotilla_arrays::TASK_NAMES,
        clotilla_core::TASK_NAMES,
    ]
    .concat()
}
