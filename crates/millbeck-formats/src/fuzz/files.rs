//! Files, whose first line here is their options.

use std::io::{Cursor, Write};

use super::records::{check_row, columns};
use crate::Field;
use crate::files::{FileOptions, RowReader, SortSpace, Source, infer};

const CSV: &str = "flag,int,long,real,money,text,day,time,instant,list\n\
    yes,1,\"1,234\",1.5e3,12.25,\"a \"\"b\"\"\nc\",01/02/2024,1:45 pm,2024-02-29T13:45:10.5Z,[{}]\n\
    no,NA,(7),inf,.5,'=é,\"Feb 13th, 2024\",134510,1700000000,\n";

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    packed.write_all(CSV.as_bytes()).expect("it is in memory");
    let packed = packed.finish().expect("it is in memory");
    let wide: Vec<u8> = CSV.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let seeds: [(&str, &[u8]); 8] = [
        ("DATE_ORDER=DMY", CSV.as_bytes()),
        ("DATE_ORDER=MDY SORT=text ON_ERROR=skip", &packed),
        ("DATE_ORDER=DMY TRIM=true NULL=no", &wide),
        ("TOTALS=skip SHORT_ROWS=pad", b"sep=;\r\nA title;;\r\n\r\ntext;real;day;;\r\n\xe9;1.234;03.04.24\r\nb;2,5;13.04.24\r\nTotal;3,5\r\n"),
        ("HEADER=false DELIMITER=tab QUOTE=none SKIP=1 DECIMAL=point", b"notes\ntrue\t2\t3\n"),
        ("EPOCH=spreadsheet TIMEZONE=Europe/Paris DATE_FORMAT=yyyy.DDD", b"day|instant\n45000|45000.5\n2024.060|20240229 13:45 +0100\n"),
        ("FORMAT=jsonl", br#"{"int":1,"list":[{"money":1.5,"day":"2024-02-29"}],"map":{"a":"\u00e9"}}
            {"nested":{"numbers":[1,null],"flag":true},"real":NaN,"Int":2,}"#),
        ("", b"// note\n[ {\"text\": \"a\", \"bytes\": \"AAEC\"},\n {\"text\": [1, {}]} ]"),
    ];
    seeds
        .map(|(options, file)| [options.as_bytes(), b"\n", file].concat())
        .into()
}

/// Reads it under the columns that are inferred from it, and then as a pipe under declared ones.
pub(super) fn run(input: &[u8]) -> bool {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let options = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let Ok(options) =
        FileOptions::parse(options.split(' ').filter_map(|pair| pair.split_once('=')))
    else {
        return false;
    };
    let file = parts.next().unwrap_or_default();
    let source = || Source::pipe(Cursor::new(file.to_vec()));
    let mut sampled = source();
    if let Ok(inferred) = infer(&mut sampled, &options) {
        read(sampled, &inferred.columns, &options);
    }
    read(source(), &columns(), &options)
}

fn read(source: Source, columns: &[Field], options: &FileOptions) -> bool {
    let Ok(mut reader) = RowReader::open(source, columns, options, &SortSpace::default()) else {
        return false;
    };
    let mut is_whole = true;
    for row in reader.by_ref() {
        match row {
            Ok(row) => check_row(&row.values, columns),
            Err(_) => is_whole = false,
        }
    }
    reader.take_warnings();
    is_whole
}
