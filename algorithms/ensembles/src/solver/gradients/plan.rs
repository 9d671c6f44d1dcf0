//! Which gradients a solver computes.

/// What a gradient at each row is taken of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    /// The state with this number. Discrete values count on from the states.
    Variable(usize),
    /// The output value with this number.
    Value(usize),
}

/// Each subject, the loss and each summary has a column for each name, in that order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct GradientPlan {
    pub(crate) subjects: Vec<Subject>,
    pub(crate) has_loss: bool,
    /// The numbers of the summaries that are differentiated.
    pub(crate) summaries: Vec<usize>,
    /// The names, as the numbers of the model's inputs.
    pub(crate) by: Vec<usize>,
}

impl GradientPlan {
    /// How many columns it adds to the summaries.
    pub(crate) fn summary_columns(&self) -> usize {
        (usize::from(self.has_loss) + self.summaries.len()) * self.by.len()
    }
}
