//! A script's statements that have an effect, of which loads are the script's own business.

use std::sync::Arc;

use millbeck::log::{Clock, SystemClock};
use millbeck_formats::files;

use super::journal::{Entry, LoadState};
use super::load::Load;
use super::run::Run;
use super::{Result, check, resume};
use crate::plan::{Plan, Transfer};
use crate::syntax::ast::SourceKind;

impl Run<'_> {
    /// Carries out a plan that belongs in the journal. `source` is its file, if that is open.
    pub(super) fn apply(
        &mut self,
        plan: Plan,
        entry: Entry,
        source: Option<files::Source>,
    ) -> Result<()> {
        if let Plan::Drop { source, .. } = &plan {
            self.end_pushes_over(&source.name)?;
        }
        let (Plan::Load(transfer) | Plan::DeclareAndLoad(transfer)) = &plan else {
            return Ok(self.engine.apply(&plan, entry, self.listener)?);
        };
        super::schemas::apply(self.engine.catalog().schemas(), &plan)?;
        let made_topic = self.engine.make_topic(&plan, self.listener)?;
        let state = LoadState {
            target: transfer.source.name.clone(),
            started_ms: SystemClock.now_ms(),
            ..LoadState::default()
        };
        let text = entry.text.clone();
        let mut load = self.begin_load(transfer.clone(), source, entry, state)?;
        load.made_topic = made_topic;
        self.engine.session.apply(&plan, &text);
        self.add_load(load)
    }

    pub(super) fn begin_load(
        &mut self,
        transfer: Transfer,
        source: Option<files::Source>,
        entry: Entry,
        mut state: LoadState,
    ) -> Result<Load> {
        let place = self.script.place(&transfer.path.value);
        let source =
            source.map_or_else(|| check::open(&place, &transfer.path, self.listener), Ok)?;
        state.fingerprint = resume::fingerprint(&place)
            .map_err(|error| place.cannot_read(error, transfer.path.span))?;
        state.has_failed = false;
        if transfer.source.kind == SourceKind::Stream && transfer.source.time_column.is_none() {
            self.untimed_streams.push(transfer.source.name.clone());
        }
        Ok(Load::begin(
            self.engine,
            transfer,
            (place, source),
            entry,
            state,
        )?)
    }

    /// Takes back the last statement, if it is a load that has failed before its first commit, so
    /// that the user is free to change it.
    pub(super) fn retract_if_empty(&mut self, load: &Load) -> Result<()> {
        let engine = &mut *self.engine;
        let last = engine
            .journal
            .entries()
            .next_back()
            .filter(|last| last.number == load.number());
        let Some(is_declaration) = last
            .filter(|_| load.has_loaded_nothing())
            .map(|last| last.columns.is_some())
        else {
            return Ok(());
        };
        engine.journal.retract(load.number())?;
        let source = Arc::clone(&load.transfer.source);
        if load.made_topic {
            engine.runtime.delete_topic(&source.topic)?;
        }
        if is_declaration {
            engine.session.catalog.forget(&source.name);
        }
        Ok(())
    }
}
