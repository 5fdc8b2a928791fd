//! Spread and correlation. The order of operations is ksqlDB's, so that the last digit agrees.

use millbeck_formats::Value;

use crate::expr::number;
use crate::functions::{Fold, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    let spread = |finish: fn(f64) -> f64| {
        [Overload::aggregate(
            [Type::DOUBLE],
            Type::DOUBLE,
            move |_| Ok(variance(finish)),
        )]
    };
    vec![
        Function::new(
            "STDDEV_SAMPLE",
            "The sample standard deviation, skipping nulls; 0.0 with fewer than two values.",
            spread(f64::sqrt),
        )
        .example("STDDEV_SAMPLE(x) for x in ARRAY[1, 4, 7]", "3.0"),
        Function::new(
            "STDDEV_SAMP",
            "Despite its name, the sample **variance**, as in ksqlDB. Use `STDDEV_SAMPLE` for the \
             standard deviation.",
            spread(f64::from),
        )
        .example("STDDEV_SAMP(x) for x in ARRAY[1, 4, 7]", "9.0"),
        Function::new(
            "CORRELATION",
            "Pearson's coefficient, over the rows that have both values; NaN where it is undefined.",
            [Overload::aggregate([Type::DOUBLE; 2], Type::DOUBLE, |_| {
                Ok(correlation())
            })],
        )
        .example("CORRELATION(x, 10 - 2 * x) for x in ARRAY[1, 2, 3]", "-1.0"),
    ]
}

fn read<const N: usize>(state: &[Value]) -> [f64; N] {
    std::array::from_fn(|index| number::double(&state[index]).unwrap_or(f64::NAN))
}

fn write<const N: usize>(state: &mut [Value], numbers: [f64; N]) {
    state.clone_from_slice(&numbers.map(Value::Double));
}

/// Youngs and Cramer's method. The state is the count, the sum, and the sum of squared distances
/// from the mean.
fn variance(finish: fn(f64) -> f64) -> Fold {
    /// What `value` adds to the squares, where `count` and `sum` include it.
    fn share(value: f64, count: f64, sum: f64) -> f64 {
        let distance = value * count - sum;
        if count < 2.0 {
            return 0.0;
        }
        distance * distance / (count * (count - 1.0))
    }
    let add = |state: &mut [Value], arguments: &[Value]| {
        if let (&[Value::Double(value)], [count, sum, squares]) = (arguments, read(state)) {
            let (count, sum) = (count + 1.0, sum + value);
            write(state, [count, sum, squares + share(value, count, sum)]);
        }
        Ok(())
    };
    let retract = |state: &mut [Value], arguments: &[Value]| {
        if let (&[Value::Double(value)], [count, sum, squares]) = (arguments, read(state)) {
            // Rounding must leave nothing behind, nor a negative to take the root of.
            let squares = (squares - share(value, count, sum)).max(0.0) * f64::from(count > 2.0);
            write(state, [count - 1.0, sum - value, squares]);
        }
        Ok(())
    };
    let merge = |state: &mut [Value], other: &[Value]| {
        let ([count, sum, squares], [more, more_sum, more_squares]) = (read(state), read(other));
        let mut squares = squares + more_squares;
        if count > 0.0 && more > 0.0 {
            let gap = sum / count - more_sum / more;
            squares += count * more * gap * gap / (count + more);
        }
        write(state, [count + more, sum + more_sum, squares]);
        Ok(())
    };
    Fold::new([0.0; 3].map(Value::Double), add, merge)
        .with_retract(retract)
        .with_result(move |state| match read(state) {
            [count, _, squares] if count >= 2.0 => Value::Double(finish(squares / (count - 1.0))),
            _ => Value::Double(0.0),
        })
}

/// The state is the count, and the sums of x, y, x², y² and xy.
fn correlation() -> Fold {
    fn shift(state: &mut [Value], terms: [f64; 6], sign: f64) {
        let sums: [f64; 6] = read(state);
        write::<6>(state, std::array::from_fn(|at| sums[at] + sign * terms[at]));
    }
    let step = |sign| {
        move |state: &mut [Value], arguments: &[Value]| {
            if let [Value::Double(x), Value::Double(y)] = *arguments {
                shift(state, [1.0, x, y, x * x, y * y, x * y], sign);
            }
            Ok(())
        }
    };
    Fold::new([0.0; 6].map(Value::Double), step(1.0), |state, other| {
        shift(state, read(other), 1.0);
        Ok(())
    })
    .with_retract(step(-1.0))
    .with_result(|state| {
        let [count, x, y, xx, yy, xy] = read(state);
        let spread = (count * xx - x * x) * (count * yy - y * y);
        Value::Double((count * xy - x * y) / spread.sqrt())
    })
}
