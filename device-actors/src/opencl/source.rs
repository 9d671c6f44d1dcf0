//! The input of a program build.

/// OpenCL C, and the options to build it with.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The program's source text.
    pub text: String,
    /// The options, as for `clBuildProgram`.
    pub options: String,
}

#[cfg(feature = "testing")]
impl Source {
    /// The same program, which no longer builds if it names an f64 type, whatever the driver supports.
    pub(super) fn without_f64(self) -> Self {
        let undefine = |width| format!("#define double{width} this_device_has_no_f64\n");
        let types = ["", "2", "3", "4", "8", "16"].map(undefine).concat();
        Self { text: format!("#undef cl_khr_fp64\n{types}#line 1\n{}", self.text), ..self }
    }
}
