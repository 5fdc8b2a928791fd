use bigdecimal::{BigDecimal, RoundingMode, Zero};
use fastrand::Rng;
use millbeck_formats::{Decimal, Rounding};

/// Around the sizes at which the inline form, and then an `i128`, overflow.
fn sample(rng: &mut Rng) -> (Decimal, BigDecimal) {
    let digits = |rng: &mut Rng, count| -> String {
        let pool = [&b"0123456789"[..], b"9", b"05"][rng.usize(..3)];
        (0..count)
            .map(|_| char::from(pool[rng.usize(..pool.len())]))
            .collect()
    };
    let most = [3, 24][rng.usize(..2)];
    let (whole, fraction) = (rng.usize(1..most), rng.usize(1..most));
    let sign = ["", "-"][rng.usize(..2)];
    let text = format!("{sign}{}.{}", digits(rng, whole), digits(rng, fraction));
    let ours = Decimal::parse(&text).expect("the sample is valid");
    (ours, text.parse().expect("the sample is valid"))
}

#[track_caller]
fn assert_same(ours: &Decimal, model: &BigDecimal) {
    let model = model.with_scale(ours.scale().into());
    assert_eq!(ours.to_string(), model.to_plain_string());
}

#[test]
fn decimals_agree_with_big_numbers() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..3000 {
        let ((left, big_left), (right, big_right)) = (sample(&mut rng), sample(&mut rng));
        assert_same(&(&left + &right), &(&big_left + &big_right));
        assert_same(&(&left - &right), &(&big_left - &big_right));
        assert_same(&(&left * &right), &(&big_left * &big_right));
        assert_eq!(left.cmp(&right), big_left.cmp(&big_right));
        if !big_right.is_zero() {
            assert_same(&left.remainder(&right).unwrap(), &(&big_left % &big_right));
            assert_eq!(
                (&left * &right).divide(&right, left.scale() + 2),
                Some(left.clone())
            );
        }
        let scale = rng.i32(-4..40);
        for (rounding, mode) in [
            (Rounding::Down, RoundingMode::Down),
            (Rounding::Floor, RoundingMode::Floor),
            (Rounding::Ceiling, RoundingMode::Ceiling),
            (Rounding::HalfUp, RoundingMode::HalfUp),
        ] {
            let rounded = left.round(scale, rounding);
            assert_eq!(rounded.scale(), scale);
            assert_same(&rounded, &big_left.with_scale_round(scale.into(), mode));
        }
        let bytes = big_left.as_bigint_and_scale().0.to_signed_bytes_be();
        assert_eq!(left.to_be_bytes(), bytes);
        assert_eq!(Decimal::from_be_bytes(&bytes, left.scale()), left);
        assert_eq!(left.to_f64(), left.to_string().parse::<f64>().unwrap());
    }
}

#[test]
fn a_huge_exponent_costs_nothing() {
    let [huge, tiny] = ["1e999999999", "-1e-999999999"].map(|text| Decimal::parse(text).unwrap());
    assert_eq!((huge.fit(10, 2), tiny.fit(10, 2)), (None, None));
    assert_eq!(tiny.fit_rounded(10, 2).unwrap().to_string(), "0.00");
    assert_eq!((huge.wrap(), tiny.wrap()), (0, 0));
    assert_eq!((huge.to_f64(), tiny.to_f64()), (f64::INFINITY, 0.0));
}
