//! `SORT`, with so little memory that it spills and merges in several rounds.

use millbeck_formats::{Field, SqlType};

use super::{check, city_and_price, file, open, source};

#[test]
fn the_sort_is_stable_with_nulls_last() {
    let mut random = fastrand::Rng::with_seed(2);
    let keys: Vec<Option<i32>> = (0..4000)
        .map(|_| (random.u8(..) > 20).then(|| random.i32(-300..300)))
        .collect();
    let cell = |key: &Option<i32>| key.map_or(String::new(), |key| key.to_string());
    let rows: Vec<String> = keys
        .iter()
        .map(|key| format!("{},x\n", cell(key)))
        .collect();
    let unsorted = file(format!("key,other\n{}", rows.concat()));
    let decimal = SqlType::Decimal {
        precision: 9,
        scale: 2,
    };
    for sql_type in [SqlType::Int, SqlType::Double, decimal, SqlType::String] {
        let mut expected: Vec<_> = keys.iter().zip(2..).collect();
        if sql_type == SqlType::String {
            expected.sort_by_key(|(key, _)| (key.is_none(), cell(key)));
        } else {
            expected.sort_by_key(|(key, _)| (key.is_none(), **key));
        }
        let reader = open(
            source(&unsorted),
            &[Field::new("KEY", sql_type)],
            "SORT=key",
        )
        .unwrap();
        assert!(
            reader
                .map(|row| row.unwrap().line)
                .eq(expected.iter().map(|(_, line)| *line))
        );
    }
}

#[test]
fn errors_come_before_the_rows() {
    let content = "city,price\nb,2\nc,x\na,1\n";
    check(
        content,
        &city_and_price(),
        "SORT=price",
        &["bad line 3...", "4: 'a' 1.0", "2: 'b' 2.0"],
    );
    let refusal = "fatal SORT cannot be 'prise': expected a column's name, such as 'PRICE'";
    check(content, &city_and_price(), "SORT=prise", &[refusal]);
}
