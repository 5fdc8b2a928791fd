//! Aggregates whose answers depend on values that a group's state does not hold.
//!
//! A query keeps those values in a store, just above the aggregate, and rewrites each row's arguments
//! there. Mostly it is enough to lower the flag of a value that the group has already. Here are the
//! forms for which it is not.

use std::sync::Arc;

use millbeck_formats::{SqlType, Value};

use super::{Aggregate, Compiled, CompiledAggregate, EvalError, number, sortable};
use crate::functions::Fold;

impl CompiledAggregate {
    /// Takes its result from its argument, whether a row is coming or going. That is for `MIN` and
    /// `MAX` of a table.
    pub(crate) fn told_its_result(mut self) -> Self {
        if !self.function.has_flag {
            self.arguments.push(Compiled::ALWAYS);
        }
        let set = |state: &mut [Value], told: &[Value]| {
            state[0].clone_from(&told[0]);
            Ok(())
        };
        self.with_fold(Fold::new([Value::Null], set, set).with_retract(set))
    }

    /// `DISTINCT` in windows, of which a row can be in many. After its value come three times: the
    /// row's own, and the nearest before and after it at which the value was seen.
    ///
    /// The state ends with the first and last times that it has taken in. A window has every row
    /// between those, so the value is a repeat exactly if it was seen between them.
    pub(crate) fn told_of_sightings(mut self) -> Self {
        let time = Compiled::literal(Value::Null, SqlType::BigInt);
        self.arguments.splice(1..1, vec![time; 3]);
        let inner = Arc::clone(&self.function.fold);
        let add = move |state: &mut [Value], arguments: &[Value]| {
            let ([state @ .., first, last], [value, own, seen @ ..]) = (state, arguments) else {
                return Err(wrong_state());
            };
            let own = number::integer(own).ok_or_else(wrong_state)?;
            let span = number::integer(first).zip(number::integer(last));
            let mut seen = seen.iter().filter_map(number::integer);
            if !span.is_some_and(|(first, last)| seen.any(|time| (first..=last).contains(&time))) {
                (inner.add)(state, std::slice::from_ref(value))?;
            }
            let (from, to) = span.unwrap_or((own, own));
            (*first, *last) = (Value::BigInt(from.min(own)), Value::BigInt(to.max(own)));
            Ok(())
        };
        let merge = |_: &mut [Value], _: &[Value]| Err(EvalError::new("its windows cannot merge"));
        self.extended([Value::Null, Value::Null], add, merge)
    }

    /// `DISTINCT` with the values in the state, in order. Two sessions that merge must find those
    /// that they share.
    pub(crate) fn keeping_its_values(self) -> Self {
        let inner = Arc::clone(&self.function.fold);
        let take = move |state: &mut [Value], values: &[Value]| {
            let [state @ .., Value::Array(kept)] = state else {
                return Err(wrong_state());
            };
            let is_new = |value: &&Value| kept.binary_search_by_key(&bytes(value), bytes).is_err();
            let new: Vec<Value> = values.iter().filter(is_new).cloned().collect();
            if new.is_empty() {
                return Ok(());
            }
            let (mut all, mut rest) = (Vec::new(), &kept[..]);
            for value in new {
                (inner.add)(state, std::slice::from_ref(&value))?;
                let wanted = bytes(&value);
                let (before, after) = rest.split_at(rest.partition_point(|it| bytes(it) < wanted));
                all.extend(before.iter().cloned().chain([value]));
                rest = after;
            }
            all.extend_from_slice(rest);
            *kept = all.into();
            Ok(())
        };
        let add = take.clone();
        let merge = move |state: &mut [Value], other: &[Value]| match (state.last(), other.last()) {
            // Each row moves its session, by merging it into an empty one.
            (Some(Value::Array(kept)), _) if kept.is_empty() => {
                state.clone_from_slice(other);
                Ok(())
            }
            (_, Some(Value::Array(values))) => take(state, values),
            _ => Err(wrong_state()),
        };
        self.extended([Value::Array([].into())], add, merge)
    }

    /// The same result, from a state that has `more` at its end.
    fn extended<const N: usize>(
        self,
        more: [Value; N],
        add: impl Fn(&mut [Value], &[Value]) -> Result<(), EvalError> + Send + Sync + 'static,
        merge: impl Fn(&mut [Value], &[Value]) -> Result<(), EvalError> + Send + Sync + 'static,
    ) -> Self {
        let inner = Arc::clone(&self.function.fold);
        let fold = Fold::new(inner.initial.iter().cloned().chain(more), add, merge);
        self.with_fold(fold.with_result(move |state| (inner.result)(&state[..state.len() - N])))
    }

    fn with_fold(self, fold: Fold) -> Self {
        let function = Arc::new(Aggregate {
            fold: Arc::new(fold),
            call: Arc::clone(&self.function.call),
            has_flag: true,
        });
        Self { function, ..self }
    }
}

fn bytes(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    sortable::write(value, &mut bytes);
    bytes
}

#[cold]
fn wrong_state() -> EvalError {
    EvalError::new("its stored state does not match its arguments")
}
