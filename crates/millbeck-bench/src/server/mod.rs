//! `millbeck server`, measured from outside. Linux only.

mod figures;
mod process;
mod soak;

pub(crate) use figures::Figures;
pub(crate) use soak::Soak;
