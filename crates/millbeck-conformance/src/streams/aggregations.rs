//! A trace's aggregations of streams, of tables and of cogroups.

use millbeck::{SessionWindows, SlidingWindows, TimeWindows, WindowedStream};

use super::functions::{Selector, append, initial, shown};
use super::topology::{Case, Flow};
use super::trace::{Aggregation, Emit, Function, Millis, Node, Text, WindowShape};
use crate::suite::Result;

enum AnyWindows {
    Time(TimeWindows),
    Sliding(SlidingWindows),
    Session(SessionWindows),
}

fn windows(shape: WindowShape, retention: Option<Millis>) -> AnyWindows {
    let windows = match shape {
        WindowShape::Tumbling { size, grace } => {
            AnyWindows::Time(TimeWindows::tumbling(size.0, grace.0))
        }
        WindowShape::Hopping {
            size,
            advance,
            grace,
        } => AnyWindows::Time(TimeWindows::hopping(size.0, advance.0, grace.0)),
        WindowShape::Sliding { size, grace } => {
            AnyWindows::Sliding(SlidingWindows::new(size.0, grace.0))
        }
        WindowShape::Session { gap, grace } => {
            AnyWindows::Session(SessionWindows::new(gap.0, grace.0))
        }
    };
    match (windows, retention) {
        (windows, None) => windows,
        (AnyWindows::Time(windows), Some(kept)) => AnyWindows::Time(windows.retention(kept.0)),
        (AnyWindows::Sliding(windows), Some(kept)) => {
            AnyWindows::Sliding(windows.retention(kept.0))
        }
        (AnyWindows::Session(windows), Some(kept)) => {
            AnyWindows::Session(windows.retention(kept.0))
        }
    }
}

fn emitting<W>(
    windowed: WindowedStream<Text, Text, W>,
    emit: Option<Emit>,
) -> WindowedStream<Text, Text, W> {
    if emit == Some(Emit::Final) {
        windowed.emit_final()
    } else {
        windowed
    }
}

fn add(_key: &Text, value: &Text, aggregate: &mut String) {
    append(aggregate, "+", shown(value));
}

fn reduce(key: &Text, value: &Text, aggregate: &mut Text) {
    let mut sum = shown(aggregate).to_owned();
    add(key, value, &mut sum);
    *aggregate = Some(sum);
}

fn merge(_key: &Text, aggregate: &mut String, other: String) {
    append(aggregate, "|", &other);
}

impl Case {
    pub(super) fn aggregate(&mut self, node: &Node, aggregation: &Aggregation) -> Result<Flow> {
        let Aggregation {
            function,
            group_by,
            window,
            emit,
            retention,
        } = *aggregation;
        let grouped = match (self.stream(node, 0)?, group_by) {
            (input, Some(selector)) => {
                input.group_by(move |key, value| selector.select(key, value.as_deref()))
            }
            (input, None) => input.group_by_key(),
        };
        // The four kinds have methods of the same names, but share no trait.
        macro_rules! apply {
            ($grouped:expr $(, $merge:ident)?) => {
                match function {
                    Function::Count => self.keep_shown(node, $grouped.count(), i64::to_string),
                    Function::Reduce => self.keep_shown(node, $grouped.reduce(reduce), |text| shown(text).to_owned()),
                    Function::Aggregate => self.keep(node, $grouped.aggregate(initial, add $(, $merge)?)),
                }
            };
        }
        Ok(match window.map(|shape| windows(shape, retention)) {
            None => apply!(grouped),
            Some(AnyWindows::Time(windows)) => apply!(emitting(grouped.windowed_by(windows), emit)),
            Some(AnyWindows::Sliding(windows)) => {
                apply!(emitting(grouped.windowed_by(windows), emit))
            }
            Some(AnyWindows::Session(windows)) => {
                apply!(emitting(grouped.windowed_by(windows), emit), merge)
            }
        })
    }

    pub(super) fn aggregate_table(
        &mut self,
        node: &Node,
        function: Function,
        selector: Selector,
    ) -> Result<Flow> {
        let grouped = self
            .table(node, 0)?
            .group_by(move |key, value| (selector.select(key, Some(&value)), value));
        let add = |_: &Text, value: &String, aggregate: &mut String| append(aggregate, "+", value);
        let subtract =
            |_: &Text, value: &String, aggregate: &mut String| append(aggregate, "-", value);
        Ok(match function {
            Function::Count => self.keep_shown(node, grouped.count(), i64::to_string),
            Function::Reduce => self.keep(node, grouped.reduce(add, subtract)),
            Function::Aggregate => self.keep(node, grouped.aggregate(initial, add, subtract)),
        })
    }

    pub(super) fn cogroup(
        &mut self,
        node: &Node,
        window: Option<WindowShape>,
        retention: Option<Millis>,
    ) -> Result<Flow> {
        let adder = |input: usize| {
            move |_: &Text, value: &Text, aggregate: &mut String| {
                append(aggregate, &format!("+{input}"), shown(value))
            }
        };
        let mut cogroup = self.stream(node, 0)?.group_by_key().cogroup(adder(0));
        for input in 1..node.inputs.len() {
            cogroup = cogroup.cogroup(&self.stream(node, input)?.group_by_key(), adder(input));
        }
        Ok(match window.map(|shape| windows(shape, retention)) {
            None => self.keep(node, cogroup.aggregate(initial)),
            Some(AnyWindows::Time(windows)) => {
                self.keep(node, cogroup.windowed_by(windows).aggregate(initial))
            }
            Some(AnyWindows::Sliding(windows)) => {
                self.keep(node, cogroup.windowed_by(windows).aggregate(initial))
            }
            Some(AnyWindows::Session(windows)) => {
                self.keep(node, cogroup.windowed_by(windows).aggregate(initial, merge))
            }
        })
    }
}
