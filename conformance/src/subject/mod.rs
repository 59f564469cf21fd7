//! Thin wrappers over a plugin's raw table.

use crate::check::{Checked, Probe, Setup, Stop};

pub(crate) struct Subject;

impl Subject {
    pub(crate) fn new(_: &Setup) -> Self {
        Self
    }

    pub(crate) fn finish(&self) -> Checked<Option<String>> {
        Ok(None)
    }

    pub(crate) fn probe(&self) -> Checked<Probe> {
        Err(Stop::not_applicable("the kit cannot call plugins yet"))
    }
}
