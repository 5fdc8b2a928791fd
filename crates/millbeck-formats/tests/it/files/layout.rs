//! Encodings, delimiters, headers and broken rows.

use millbeck_formats::files::{FileOptions, Fingerprint, OptionError};

use super::{check, city_and_price, file, gzip, open, source};

#[track_caller]
fn check_cities(content: impl AsRef<[u8]>, with: &str, expected: &[&str]) {
    check(content, &city_and_price(), with, expected);
}

const CLEAN: &str = "city,price\nZürich,1.5\nBern,2\n";
const ROWS: &[&str] = &["2: 'Zürich' 1.5", "3: 'Bern' 2.0"];

#[test]
fn dialects_give_the_rows_of_a_clean_file() {
    for content in [
        CLEAN,
        "\u{feff}city,price\r\nZürich,1.5\r\nBern,2",
        "city,price\rZürich,1.5\rBern,2\r",
        "city;price\nZürich;1,5\nBern;2\n;\n;\n",
        "city\tprice\nZürich\t1.5\nBern\t2\n  \n",
        "Price |note| CITY\n1.5|a,b|Zürich\n2|c,d|Bern\n",
        "city, price\nZürich, 1.5\nBern, 2\n",
        "price, city\n1.5, Zürich\n2, \"Bern\"\n",
        "city,price,\nZürich,1.5\nBern,2,,\n",
        "\"city\",\"price\"\n\"Zürich\",\"1,5\"\n\"Bern\",\"2\"\n\"\",\"\"\n",
    ] {
        check_cities(content, "", ROWS);
    }
    check_cities("sep=~\ncity~price\nBern~2\n", "", &["3: 'Bern' 2.0"]);
    check_cities("Bern~2\n", "HEADER=false DELIMITER=~", &["1: 'Bern' 2.0"]);
}

#[test]
fn encodings_are_recognised() {
    for mark in ["", "\u{feff}"] {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = format!("{mark}{CLEAN}")
                .encode_utf16()
                .flat_map(to_bytes)
                .collect();
            check_cities(gzip(&bytes), "", ROWS);
            check_cities(bytes, "", ROWS);
        }
    }
    let late = [
        b"city,price\n".as_slice(),
        &b"\n".repeat(200_000),
        b"Z\xfcrich \x80,1\n",
    ]
    .concat();
    check_cities(
        late,
        "",
        &["200002: 'Zürich €' 1.0", "warning the file is not UTF-8..."],
    );
    check_cities(
        b"city,price\n\xcc\xe8\xf0,1\n",
        "ENCODING=cp1251",
        &["2: 'Мир' 1.0"],
    );
    check_cities(
        b"city,price\nZ\xc3\xbcrich,1\nZ\xfcrich,2\nBern,3\n",
        "",
        &[
            "2: 'Zürich' 1.0",
            "bad line 3: the row is not valid UTF-8...",
            "4: 'Bern' 3.0",
        ],
    );
    check_cities(
        b"PK\x03\x04rest",
        "",
        &["fatal line 1: the file is a zip archive..."],
    );
}

#[test]
fn gzip_may_have_members_but_not_be_cut() {
    let (start, end) = CLEAN.as_bytes().split_at(13);
    let whole = [gzip(start), gzip(end)].concat();
    check_cities(&whole, "", ROWS);
    check_cities(
        &whole[..whole.len() - 3],
        "",
        &["fatal the gzip data is cut short..."],
    );
}

#[test]
fn the_header_is_found_below_titles() {
    let expected = ["4: 'Bern' 2.0", "warning line 3 was taken as the header..."];
    for title in [
        "Prices, by city\n\n",
        "Report;\n;\n",
        "# from: us\nprice;EUR\n",
    ] {
        check_cities(format!("{title}city;price\nBern;2\n"), "", &expected);
    }
    check_cities(
        "city,price\r\n\r\nprice,city\r\n2,Bern\r\n",
        "SKIP=2",
        &["4: 'Bern' 2.0"],
    );
    check_cities(
        "Bern,2\n",
        "",
        &["fatal line 1: 'Bern,2' names none of the columns; WITH (HEADER=false)..."],
    );
}

#[test]
fn what_is_missing_is_reported() {
    let missing = "warning the file has no field for column PRICE; it has 'prices'";
    check_cities("city,prices\nBern,2\n", "", &["2: 'Bern' null", missing]);
    check_cities("", "", &["warning the file is empty"]);
    check_cities("city,price\n", "", &[]);
}

#[test]
fn a_totals_row_is_pointed_out() {
    let content = "city,price\nBern,2\nTotal,2\n";
    let loaded = [
        "2: 'Bern' 2.0",
        "3: 'Total' 2.0",
        "warning line 3 looks like a row of totals...",
    ];
    check_cities(content, "", &loaded);
    check_cities(content, "TOTALS=keep", &loaded[..2]);
    check_cities(content, "TOTALS=skip", &loaded[..1]);
    let error = "bad line 2, column PRICE: 'Total' is not a valid DOUBLE; WITH (TOTALS='skip')...";
    check_cities(
        "price,city\nTotal,2\n",
        "",
        &[error, "warning line 2 looks..."],
    );
}

#[test]
fn a_bad_row_spoils_only_itself() {
    check_cities(
        "city,price\r\n\"a\r\n\"\"b\"\"\",1\r\nBern,dear\r\nBern\r\nBern,1,5\r\n\"Open,1\r\n\"Old\" Town,3\r\n\"Last,4\r\n",
        "",
        &[
            "2: 'a\r\n\"b\"' 1.0",
            "bad line 4, column PRICE: 'dear' is not a valid DOUBLE",
            "bad line 5: the row has 1 field, not 2...",
            "bad line 6: the row has 3 fields, not 2...",
            "bad line 7: a quote opens a field and does not close it...",
            "8: '\"Old\" Town' 3.0",
            "bad line 9: a quote opens a field and does not close it...",
        ],
    );
    check_cities(
        "city,price\n\"Bern\n",
        "SHORT_ROWS=pad QUOTE=none",
        &["2: '\"Bern' null"],
    );
}

#[test]
fn an_endless_row_is_refused() {
    let wide = format!("city,price\nBern,1\n{}\n", ",".repeat(70_000));
    check_cities(
        wide,
        "DELIMITER=,",
        &["2: 'Bern' 1.0", "bad line 3: the row has 65536 fields..."],
    );
    let content = format!("city,price\nBern,1\n{}", "x".repeat(22 << 20));
    check_cities(
        content,
        "",
        &[
            "2: 'Bern' 1.0",
            "fatal line 3: the row is longer than 16 MiB",
        ],
    );
}

#[test]
fn options_are_checked() {
    let unknown = FileOptions::parse([("delimeter", ";")]).unwrap_err();
    assert_eq!(
        unknown,
        OptionError::Unknown {
            name: "delimeter".into()
        }
    );
    for name in FileOptions::NAMES
        .iter()
        .filter(|name| !["NULL", "SORT"].contains(name))
    {
        let error = FileOptions::parse([(name, "bbb")]).unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with(&format!("{name} cannot be 'bbb': expected"))
        );
    }
    assert!(FileOptions::parse([("null", "a"), ("NULL", "b")]).is_err());
    assert!(
        FileOptions::parse([("on_error", "SKIP")])
            .unwrap()
            .skips_bad_rows()
    );
}

#[test]
fn progress_and_fingerprint_describe_the_file() {
    let cities = file(CLEAN);
    let reader = open(source(&cities), &city_and_price(), "").unwrap();
    let progress = reader.progress();
    assert_eq!(std::thread::spawn(|| reader.count()).join().unwrap(), 2);
    assert_eq!(
        (progress.read_bytes(), progress.total_bytes()),
        (30, Some(30))
    );
    let fingerprint = |content| Fingerprint::of(file(content).path()).unwrap();
    assert_eq!(fingerprint("abc").to_string(), "3-44bc2cf5ad770999");
    assert_ne!(fingerprint("abc"), fingerprint("abd"));
}
