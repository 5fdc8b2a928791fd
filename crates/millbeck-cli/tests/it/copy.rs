//! Files in and out. The many ways of spelling a file are tested where they are read.

use crate::support::Folder;

#[test]
fn every_kind_of_file_goes_out_and_comes_back() {
    let rows = "ID,NAME,SEEN\n1,\"Ann, B\",2024-03-04T05:06:07.000Z\n2,,\n";
    let folder = Folder::with(&[("people.csv", rows)]);
    for name in [
        "a.csv",
        "a.tsv",
        "a.jsonl",
        "a.json",
        "a.csv.gz",
        "a.jsonl.gz",
    ] {
        folder
            .sql(&format!(
                "CREATE STREAM s FROM 'people.csv' WITH (NULL=''); COPY s TO '{name}';"
            ))
            .prints("")
            .says("wrote 2 rows");
        let declare = "CREATE STREAM s (id INT, name STRING, seen TIMESTAMP)";
        folder
            .sql(&format!(
                "{declare}; COPY s FROM '{name}' WITH (NULL=''); COPY s TO '-';"
            ))
            .prints(rows);
    }
}

#[test]
fn standard_input_is_read_and_inferred() {
    let sql = "CREATE STREAM s FROM '-'; SELECT n + 1 AS m FROM s;";
    Folder::new()
        .pipe(&["--format", "csv", "-e", sql], "{\"n\":1}\n{\"n\":2}\n")
        .prints("M\n2\n3\n");
    Folder::new()
        .sql("CREATE STREAM s (n INT); COPY s FROM '-'; COPY s FROM '-';")
        .fails()
        .says("an earlier statement");
}

#[test]
fn paths_start_from_the_scripts_folder() {
    let script = "\u{feff}CREATE STREAM s FROM 'in.csv'; COPY s TO 'out.csv';";
    let folder = Folder::with(&[("job/script.sql", script), ("job/in.csv", "n\n1\n")]);
    folder.run(&["job/script.sql"]).exits(0);
    assert_eq!(folder.read("job/out.csv"), "N\n1\n");
}

#[test]
fn fields_match_by_name_and_a_table_keeps_its_current_rows() {
    let folder = Folder::with(&[("t.csv", "extra, Name ,ID\nx,Ann,1\ny,Bo,2\nz,Cy,1\n")]);
    folder
        .sql("CREATE TABLE t (id INT PRIMARY KEY, name STRING, age INT); COPY t FROM 't.csv'; COPY t TO '-';")
        .prints("ID,NAME,AGE\n1,Cy,\n2,Bo,\n")
        .says("no field for column AGE");
}

#[test]
fn rows_without_a_time_column_are_given_one() {
    let folder = Folder::with(&[("t.csv", "id,seen\n1,2013-01-01 10:00\n")]);
    folder
        .sql("CREATE TABLE t FROM 't.csv' WITH (KEY='id'); INSERT INTO t (id) VALUES (2); SELECT id, ROWTIME AS r FROM t;")
        .prints("ID,R\n1,0\n2,0\n");
    let (load, window) = (
        "COPY s FROM 't.csv';",
        "CREATE TABLE w AS SELECT id, COUNT(*) FROM s WINDOW SESSION (1 HOUR) GROUP BY id;",
    );
    for statements in [[load, window], [window, load]] {
        let select = "SELECT ABS(UNIX_TIMESTAMP() - ROWTIME) < 3600000 AS is_now FROM s;";
        folder
            .sql(&format!(
                "CREATE STREAM s (id INT, seen TIMESTAMP); {} {select}",
                statements.concat()
            ))
            .prints("IS_NOW\ntrue\n")
            .says("create S WITH (TIMESTAMP='SEEN')");
    }
}

#[test]
fn the_inferred_schema_can_be_pasted() {
    let late_change: String = (0..3000).map(|n| format!("00123,{n},x\n")).collect();
    let folder = Folder::with(&[(
        "a.csv",
        &format!("zip,Unit Price,from\n{late_change}00124,1.5,y\n"),
    )]);
    let select = "SELECT * FROM s WHERE `FROM` = 'y';";
    let expected = "ZIP,UNIT PRICE,FROM\n00124,1.5,y\n";
    let ran = folder
        .kept(&format!(
            "CREATE STREAM s FROM 'a.csv' WITH (PARTITIONS=2); {select}"
        ))
        .prints(expected);
    let schema = ran.err.split_inclusive(';').next().unwrap();
    assert!(
        schema.contains("`UNIT PRICE` DOUBLE") && schema.ends_with("WITH (PARTITIONS=2);"),
        "{schema}"
    );
    folder
        .sql(&format!("{schema} COPY s FROM 'a.csv'; {select}"))
        .prints(expected);
    folder.kept(select).prints(expected);
}

#[test]
fn a_sort_may_be_larger_than_memory() {
    let padding = "x".repeat(500);
    let rows: String = (0..6000)
        .map(|n| format!("{},{padding}\n", n * 7 % 6000))
        .collect();
    let folder = Folder::with(&[("a.csv", &format!("n,padding\n{rows}"))]);
    let sql = "CREATE STREAM s FROM 'a.csv' WITH (SORT='n'); SELECT n FROM s;";
    let sorted: String = (0..6000).map(|n| format!("{n}\n")).collect();
    folder
        .run(&["--format", "csv", "--memory", "4MiB", "-e", sql])
        .prints(&format!("N\n{sorted}"));
    assert!(!folder.has_temporary_data());
}

#[test]
fn a_spreadsheets_file_gives_the_result_of_a_clean_one() {
    let text =
        "\u{feff}Sales report\r\n\r\ncity;price;paid\r\nZürich;1,5;yes\r\n;;\r\nNA;NA;no\r\n";
    let folder = Folder::new();
    folder.write(
        "a.csv",
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    let select = |options| {
        folder.sql(&format!(
            "CREATE STREAM s FROM 'a.csv' {options}; SELECT * FROM s;"
        ))
    };
    select("").prints("CITY,PRICE,PAID\nZürich,1.5,true\nNA,,false\n");
    select("WITH (NULL='NA')").prints("CITY,PRICE,PAID\nZürich,1.5,true\n,,false\n");
}

#[test]
fn an_ambiguous_date_names_the_option_that_settles_it() {
    let folder = Folder::with(&[("a.csv", "day,n\n03/04/2024,1\n")]);
    folder
        .sql("CREATE STREAM s FROM 'a.csv';")
        .fails()
        .says("03/04/2024")
        .says("DATE_ORDER");
    folder
        .sql("CREATE STREAM s FROM 'a.csv' WITH (DATE_ORDER='DMY'); SELECT * FROM s;")
        .prints("DAY,N\n2024-04-03,1\n");
}

#[test]
fn a_bad_row_stops_the_load_or_is_counted() {
    for (row, problem) in [
        ("2,many,5", "line 3, column N: 'many'"),
        (",2,5", "line 3, column ID: a table's key cannot be missing"),
        ("2,2,", "line 3, column T: the TIMESTAMP column is null"),
        ("2,2,-5", "line 3, column T: '-5' is before 1970"),
    ] {
        let folder = Folder::with(&[("a.csv", &format!("id,n,t\n1,1,5\n{row}\n3,3,5\n"))]);
        let load = |options| {
            let declare =
                "CREATE TABLE t (id INT PRIMARY KEY, n INT, t BIGINT) WITH (TIMESTAMP='t')";
            folder.sql(&format!(
                "{declare}; COPY t FROM 'a.csv' {options}; SELECT id FROM t;"
            ))
        };
        load("").fails().says(problem).says("ON_ERROR='skip'");
        load("WITH (ON_ERROR='skip')")
            .prints("ID\n1\n3\n")
            .says("skipped 1 bad row")
            .says(problem);
    }
}

#[test]
fn an_inferred_column_may_be_quoted_as_the_file_spells_it() {
    let folder = Folder::with(&[("a.csv", "Sold At,size,rowtime\n2024-01-02,L,7\n")]);
    let sql = "CREATE STREAM s FROM 'a.csv' WITH (KEY='`size`', TIMESTAMP='`Sold At`');
               INSERT INTO s (`size`, `sold at`) VALUES ('L', '2024-01-03');
               CREATE TABLE t AS SELECT `size`, COUNT(`Sold At`) AS n FROM s GROUP BY `Size`;";
    folder
        .sql(&format!(
            "{sql} SELECT \"size\", n FROM t WHERE `size` = 'L';"
        ))
        .prints("SIZE,N\nL,2\n");
    for (mistake, problem) in [
        ("SELECT `rowtime` FROM s", "no column `rowtime`"),
        (
            "INSERT INTO s (`size`, `Size`) VALUES ('a', 'b')",
            "listed twice",
        ),
        (
            "CREATE STREAM d (n INT); SELECT `n` FROM d",
            "no column `n`",
        ),
    ] {
        folder
            .sql(&format!("{sql} {mistake}"))
            .fails()
            .says(problem);
    }
}

#[test]
fn a_row_that_a_pipes_sample_did_not_foresee_says_to_declare_the_columns() {
    let folder = Folder::new();
    let mut live = folder.start(&["-e", "CREATE STREAM s FROM '-';"]);
    live.send("{\"n\":1}\n");
    live.wait_until_it_says("CREATE STREAM");
    live.send("{\"n\":1.5}\n");
    live.wait_until_it_says("declare them");
}

#[test]
fn a_time_column_of_text_sorts_as_its_time() {
    let folder = Folder::with(&[("a.csv", "n,sold at\n3,1/2/2024\n2,10/1/2024\n1,2/1/2024\n")]);
    let time = "TIMESTAMP='`SOLD AT`', TIMESTAMP_FORMAT='d/M/yyyy'";
    for load in [
        format!(
            "(n INT, `SOLD AT` STRING) WITH ({time}); COPY s FROM 'a.csv' WITH (SORT='sold at')"
        ),
        format!("FROM 'a.csv' WITH ({time}, SORT='`sold at`')"),
    ] {
        folder
            .sql(&format!("CREATE STREAM s {load}; SELECT n FROM s;"))
            .prints("N\n1\n2\n3\n");
    }
}

#[test]
fn an_inferred_time_column_takes_the_unit_that_is_given() {
    let folder = Folder::with(&[("a.csv", "n,t\n1,1704067200\n")]);
    folder
        .sql("CREATE STREAM s FROM 'a.csv' WITH (TIMESTAMP='t', EPOCH='seconds'); SELECT ROWTIME, n FROM s;")
        .prints("ROWTIME,N\n1704067200000,1\n");
}

#[test]
fn csv_is_not_written_under_another_formats_name() {
    Folder::new()
        .sql("CREATE STREAM s (n INT); COPY s TO 'a.Parquet';")
        .fails()
        .says("cannot write .parquet files");
}
