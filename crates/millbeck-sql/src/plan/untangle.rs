//! Keeps a query that names a source twice from feeding its own tasks.
//!
//! A topic is read once, so all its uses are in one task. If that task also read a shuffle, rows could
//! go round in a circle, and there time cannot be held back: a backlog would close windows early, and
//! make rows miss their partners. So a task that reads such a source reads no shuffle. Where it would,
//! the source's rows are shuffled too.

use std::sync::Arc;

use super::steps::{Join, JoinMethod, NewKey, Node, Shuffle, Step};

impl Node {
    pub(super) fn untangle(&mut self) {
        let nodes = self.nodes();
        let names: Vec<&String> = nodes.iter().filter_map(|node| node.source_name()).collect();
        let repeats = (0..names.len()).filter(|index| names[..*index].contains(&names[*index]));
        let repeated: Vec<String> = repeats.map(|index| names[index].clone()).collect();
        let has_windows = nodes
            .iter()
            .any(|node| matches!(&node.step, Step::Aggregate(step) if step.window.is_some()));
        if !repeated.is_empty() {
            self.keep_apart(&repeated, has_windows);
        }
    }

    fn keep_apart(&mut self, repeated: &[String], has_windows: bool) {
        for input in &mut self.inputs {
            input.keep_apart(repeated, has_windows);
        }
        let meets_shuffle = match self.join_method() {
            // Its own two topics are a circle anyway, which only a window would mind.
            Some(JoinMethod::ForeignKey(_)) => has_windows,
            _ => self.in_task().len() > 1 && self.in_task().iter().any(Self::reads_shuffle),
        };
        if meets_shuffle {
            let inputs = std::mem::take(&mut self.inputs).into_iter();
            let apart = |input: Self| match input.reads_any(repeated) {
                true => input.shuffled(),
                false => input,
            };
            self.inputs = inputs.map(apart).collect();
        }
    }

    fn shuffled(self) -> Self {
        let step = Step::Shuffle(Arc::new(Shuffle {
            key: NewKey::Same,
            spent: Vec::new(),
        }));
        self.then(step, "its own key".to_owned())
    }

    fn source_name(&self) -> Option<&String> {
        match &self.step {
            Step::Scan(scan) => Some(&scan.source.name),
            _ => None,
        }
    }

    fn join_method(&self) -> Option<&JoinMethod> {
        match &self.step {
            Step::Join(Join { method, .. }) => Some(method),
            _ => None,
        }
    }

    /// The inputs that run in this step's task, unless it shuffles.
    fn in_task(&self) -> &[Self] {
        match self.join_method() {
            Some(JoinMethod::ForeignKey(_) | JoinMethod::Global(_)) => &self.inputs[..1],
            _ => &self.inputs,
        }
    }

    /// Whether the task that gives this step's rows reads an internal topic.
    pub(super) fn reads_shuffle(&self) -> bool {
        self.shuffles()
            || matches!(self.join_method(), Some(JoinMethod::ForeignKey(_)))
            || self.in_task().iter().any(Self::reads_shuffle)
    }

    /// Whether that task reads one of these sources.
    fn reads_any(&self, names: &[String]) -> bool {
        self.source_name().is_some_and(|name| names.contains(name))
            || !self.shuffles() && self.in_task().iter().any(|input| input.reads_any(names))
    }
}
