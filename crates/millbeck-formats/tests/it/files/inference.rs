//! Choosing columns, and loading with them.

use millbeck_formats::Field;
use millbeck_formats::files::infer;

use super::{assert_lines, file, options, source, transcript};

/// The columns, the warnings of inference, then the load.
#[track_caller]
fn check(content: &str, with: &str, expected: &[&str]) {
    let file = file(content);
    let mut source = source(&file);
    let lines = match infer(&mut source, &options(with)) {
        Ok(inferred) => {
            let columns: Vec<_> = inferred.columns.iter().map(Field::to_string).collect();
            let mut lines = vec![columns.join(", ").replace('`', "")];
            lines.extend(inferred.warnings.iter().map(ToString::to_string));
            lines.extend(transcript(source, &inferred.columns, with));
            lines
        }
        Err(error) => vec![error.to_string()],
    };
    assert_lines(&lines, expected);
}

#[test]
fn each_column_gets_the_narrowest_type() {
    check(
        "b,i,d,day,t,ts,zip,long,none\n\
         true,NA,1,2024-01-31,9:30,2024-01-31,10115,1,\n\
         FALSE,-2,1e3,,10:00:01,2024-01-31 10:00,00123,123456789012345678901,NA\n",
        "",
        &[
            "b BOOLEAN, i BIGINT, d DOUBLE, day DATE, t TIME, ts TIMESTAMP, zip STRING, long STRING, none STRING",
            "2: true null 1.0 2024-01-31 09:30 2024-01-31T00:00:00.000 '10115' '1' null",
            "3: false -2 1000.0 null 10:00:01 2024-01-31T10:00:00.000 '00123' '123456789012345678901' 'NA'",
        ],
    );
    check(
        "phone,address,version,country\n+41311234567,192.168.100.200,1.2.10,NO\n",
        "",
        &[
            "phone STRING, address STRING, version STRING, country STRING",
            "2: ...",
        ],
    );
}

#[test]
fn a_type_may_change_late() {
    let late = file(format!("a,b\n{}1.5,x\n", "1,2\n".repeat(50_000)));
    let inferred = infer(&mut source(&late), &options("")).unwrap();
    let columns: Vec<_> = inferred.columns.iter().map(Field::to_string).collect();
    assert_eq!(columns, ["`a` DOUBLE", "`b` STRING"]);
    assert!(
        inferred.warnings[0]
            .to_string()
            .starts_with("line 50002, column b: 'x' is unlike the numbers")
    );
}

#[test]
fn names_are_made_distinct() {
    let names = "column_1 BIGINT, a BIGINT, A_3 BIGINT, a_2 BIGINT, the end BIGINT";
    check(
        ",a,A,a_2, the end ,\n1,2,3,4,5,\n",
        "",
        &[names, "2: 1 2 3 4 5"],
    );
    check(
        "1,x\n",
        "",
        &["line 1: '1,x' may be a header or a row of data..."],
    );
    check(
        "1,x\n",
        "HEADER=false",
        &["column_1 BIGINT, column_2 STRING", "1: 1 'x'"],
    );
    check("", "", &["line 1: the file is empty..."]);
}

#[test]
fn the_header_is_found_by_shape() {
    let expected = [
        "a STRING, b BIGINT, c BIGINT",
        "3: 'x' 1 2",
        "warning line 2 was taken as the header...",
    ];
    for title in [
        "Report",
        "Report,,",
        "Made,2024-01-31",
        "Who,What,",
        "# by me, you, them",
    ] {
        check(&format!("{title}\na,b,c\nx,1,2\n"), "", &expected);
    }
    check(
        "price\n1,5\n2,5\n",
        "",
        &["price DOUBLE", "2: 1.5", "3: 2.5"],
    );
    check(
        ",a,b\nx,y,z\n",
        "",
        &["column_1 STRING, a STRING, b STRING", "2: 'x' 'y' 'z'"],
    );
}

#[test]
fn the_load_settles_values_as_inference_did() {
    check(
        "day;count;price\n03/04/2024;1.234;1\n13/04/2024;5;2,5\n",
        "",
        &[
            "day DATE, count BIGINT, price DOUBLE",
            "2: 2024-04-03 1234 1.0",
            "3: 2024-04-13 5 2.5",
        ],
    );
    check(
        "a,b\n1.234,x\n",
        "",
        &["a DOUBLE, b STRING", "2: 1.234 'x'"],
    );
    check(
        "a;b\n1.234;x\n",
        "",
        &["line 2, column a: '1.234' may have a decimal mark..."],
    );
    check(
        "a,b\n03/04/2024,x\n",
        "",
        &["line 2, column a: '03/04/2024' can be read as more..."],
    );
}

#[test]
fn json_gives_containers() {
    check(
        "{\"id\":\"7\",\"at\":\"2024-01-31T10:00:00Z\",\"tags\":[],\"geo\":{\"x\":1}}\n\
         {\"tags\":[1,2.125],\"geo\":{\"y\":true},\"late\":1}\n",
        "",
        &[
            "id STRING, at TIMESTAMP, tags ARRAY<DOUBLE>, geo STRUCT<x BIGINT, y BOOLEAN>, late BIGINT",
            "1: '7' 2024-01-31T10:00:00.000 [] Struct{x=1} null",
            "2: null null [1.0, 2.125] Struct{y=true} 1",
        ],
    );
    let deep = format!("{{\"a\":{}{}}}\n", "[".repeat(20_000), "]".repeat(20_000));
    check(&deep, "", &["a ARRAY<ARRAY<...", "1: [[..."]);
}

#[test]
fn a_row_of_units_is_pointed_out() {
    let has_units = |content: &str| {
        let file = file(content);
        let warnings = infer(&mut source(&file), &options("")).unwrap().warnings;
        let is_it = |text: String| text.starts_with("line 2 looks like a row of units");
        warnings.iter().map(ToString::to_string).any(is_it)
    };
    assert!(has_units(
        "place,heat,wind\n,°C,m/s\nBern,1.5,007\nThun,2,010\n"
    ));
    assert!(!has_units("id,heat,wind\n1,cold,calm\n2,1.5,7\n3,2,10\n"));
    assert!(!has_units("heat,wind\n1.5,7\ncold,calm\n2,10\n"));
}
