//! `COUNT_DISTINCT`, in at most 16 KiB for a group.
//!
//! The state is the count and some bytes. At first those are the sorted hashes of the values, so a
//! small group is small and exact. When they would fill the space, they become the registers of a
//! HyperLogLog sketch, and the length tells which is which.

use std::sync::Arc;

use millbeck_formats::{Value, encode_row};
use twox_hash::XxHash64;

use super::wrong_state;
use crate::functions::{EvalError, Fold, Function, Overload, Type};

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "COUNT_DISTINCT",
            "The number of different values that are not null. It is exact below 2,048, and from \
             there an estimate with a standard error of about 1%. For streams only. \
             `COUNT(DISTINCT x)` is always exact.",
            [Overload::aggregate([Type::ANY], Type::BIGINT, |_| {
                let initial = [Value::BigInt(0), Value::Bytes([].into())];
                Ok(Fold::new(initial, add, merge))
            })],
        )
        .example("COUNT_DISTINCT(x) for x in ARRAY['a', 'b', 'a', NULL]", "2"),
    ]
}

fn add(state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
    let hash = match &arguments[0] {
        Value::Null => return Ok(()),
        Value::Int(number) => XxHash64::oneshot(0, &number.to_le_bytes()),
        Value::BigInt(number) => XxHash64::oneshot(0, &number.to_le_bytes()),
        Value::String(text) => XxHash64::oneshot(0, text.as_bytes()),
        _ => {
            let mut bytes = Vec::new();
            encode_row(arguments, &mut bytes);
            XxHash64::oneshot(0, &bytes)
        }
    };
    let [count, Value::Bytes(sketch)] = state else {
        return Err(wrong_state());
    };
    if insert(sketch, hash.to_be_bytes()) {
        *count = estimate(sketch);
    }
    Ok(())
}

fn merge(state: &mut [Value], other: &[Value]) -> Result<(), EvalError> {
    let ([count, Value::Bytes(sketch)], [_, Value::Bytes(other)]) = (state, other) else {
        return Err(wrong_state());
    };
    let mut smaller = Arc::clone(other);
    if smaller.len() > sketch.len() {
        std::mem::swap(&mut smaller, sketch);
    }
    if smaller.len() == REGISTERS {
        for (register, other) in Arc::make_mut(sketch).iter_mut().zip(smaller.iter()) {
            *register = (*register).max(*other);
        }
    } else {
        for hash in smaller.as_chunks().0 {
            insert(sketch, *hash);
        }
    }
    *count = estimate(sketch);
    Ok(())
}

/// Says whether the sketch changed.
fn insert(sketch: &mut Arc<[u8]>, hash: [u8; 8]) -> bool {
    if sketch.len() == REGISTERS {
        let (index, rank) = register(hash);
        let is_higher = rank > sketch[index];
        if is_higher {
            Arc::make_mut(sketch)[index] = rank;
        }
        return is_higher;
    }
    let Err(position) = sketch.as_chunks().0.binary_search(&hash) else {
        return false;
    };
    let (before, after) = sketch.split_at(position * hash.len());
    let mut bytes = [before, &hash, after].concat();
    if bytes.len() == REGISTERS {
        let hashes = std::mem::replace(&mut bytes, vec![0; REGISTERS]);
        for (index, rank) in hashes.as_chunks().0.iter().copied().map(register) {
            bytes[index] = bytes[index].max(rank);
        }
    }
    *sketch = bytes.into();
    true
}

/// The first bits choose a register, which holds the longest run of zeros seen after them.
fn register(hash: [u8; 8]) -> (usize, u8) {
    let hash = u64::from_be_bytes(hash);
    let zeros = (hash << INDEX_BITS).leading_zeros().min(64 - INDEX_BITS);
    ((hash >> (64 - INDEX_BITS)) as usize, zeros as u8 + 1)
}

/// Ertl's estimator, which needs no separate rule for small counts.
fn estimate(sketch: &[u8]) -> Value {
    if sketch.len() < REGISTERS {
        return Value::BigInt(sketch.len() as i64 / 8);
    }
    let mut rank_counts = [0_u32; 64];
    for rank in sketch {
        rank_counts[usize::from(rank % 64)] += 1;
    }
    let size = REGISTERS as f64;
    let halve = |sum, count: &u32| 0.5 * (sum + f64::from(*count));
    let filled = rank_counts[1..].iter().rev().fold(0.0, halve);
    let empty_share = f64::from(rank_counts[0]) / size;
    let term = |step: i32| empty_share.powi(1 << step) * f64::from(1 << (step - 1));
    let empty = size * (empty_share + (1..16).map(term).sum::<f64>());
    let count = size * size / (2.0 * std::f64::consts::LN_2) / (filled + empty);
    Value::BigInt(count.round() as i64)
}
