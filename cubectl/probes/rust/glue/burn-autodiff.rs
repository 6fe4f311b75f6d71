use crate::graph::StepBoxed;

/// A step is known by its address, from the forward pass to the backward.
pub fn address(step: &StepBoxed) -> u64 {
    &**step as *const _ as *const () as u64
}

pub fn node(step: StepBoxed, is_tracked: bool) -> StepBoxed {
    mark(NODE, [address(&step), is_tracked.into()]);
    step
}
