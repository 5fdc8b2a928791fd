use std::path::Path;

use serde_json::{Value, json};

use crate::support::{TRIPS, start};

#[test]
fn every_file_of_the_console_is_served() {
    let (server, root) = (
        start(&[]),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("console"),
    );
    let mut served = 0;
    for folder in ["", "pages", "results", "sql", "styles"] {
        for entry in root.join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| {
                ["js", "css", "svg", "html"]
                    .iter()
                    .any(|known| extension == *known)
            }) {
                let name = path.strip_prefix(&root).unwrap().display();
                assert_eq!(
                    server.get(&format!("/ui/{name}")).text(),
                    std::fs::read_to_string(&path).unwrap().trim_end(),
                    "{name}"
                );
                served += 1;
            }
        }
    }
    assert!(served > 20);
}

#[test]
fn a_problems_place_counts_as_javascript_does() {
    let server = start(&[]);
    server.run(TRIPS);
    let body = json!({ "sql": "SELECT '🚕', kn FROM trips;" }).to_string();
    let problem = &server.send("POST", "/ui/api/check", &[], &body).json()[0];
    assert_eq!(
        (&problem["start"], &problem["end"]),
        (&json!(13), &json!(15))
    );
}

#[test]
fn a_file_becomes_a_stream() {
    let server = start(&[]);
    let upload = |text| server.send("POST", "/ui/api/upload?name=cities", &[], text);
    assert_eq!(upload("city;price\nBern;1,5\n").json()["source"], "CITIES");
    let newest = server.get("/ui/api/records?source=CITIES").json();
    assert_eq!(
        newest["rows"][0]["cells"].as_array().unwrap()[1..],
        [Value::from("Bern"), Value::from("1.5")]
    );
    assert_eq!(upload("a\n1\n").refusal().0, 40000);
}
