//! The input of a program build.

/// OpenCL C, and the options to build it with.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The program's source text.
    pub text: String,
    /// The options, as for `clBuildProgram`.
    pub options: String,
}
