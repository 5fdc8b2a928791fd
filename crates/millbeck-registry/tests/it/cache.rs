//! Fetching without waiting, and rehearsing.

use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use millbeck_registry::{
    LocalRegistry, RegistryError, Resolved, Schema, SchemaRegistry, Schemas, SubjectVersion,
    Version,
};

use crate::local::avro;

type Result<T> = std::result::Result<T, RegistryError>;

/// Each fetch waits for the test to give it its answer.
struct Scripted(Mutex<Receiver<Result<Option<Schema>>>>);

impl SchemaRegistry for Scripted {
    fn schema(&self, _: i32) -> Result<Option<Schema>> {
        self.0.lock().expect("no panic").recv().expect("an answer")
    }

    fn version(&self, _: &str, _: Version) -> Result<Option<SubjectVersion>> {
        Ok(None)
    }

    fn register(&self, _: &str, _: &Schema) -> Result<i32> {
        Err(RegistryError::Unavailable("it only reads".to_owned()))
    }

    fn check(&self, _: &str, _: &Schema) -> Result<()> {
        Ok(())
    }

    fn delete_subject(&self, _: &str) -> Result<Vec<i32>> {
        Ok(Vec::new())
    }

    fn is_remote(&self) -> bool {
        true
    }
}

fn poll_past(schemas: &Schemas, id: i32, passing: &RegistryError) -> Result<Arc<Resolved>> {
    loop {
        match schemas.poll(id) {
            Err(error) if error == *passing => {
                std::thread::sleep(std::time::Duration::from_millis(2))
            }
            other => return other,
        }
    }
}

#[test]
fn a_poll_never_waits_and_outlasts_an_outage() {
    let (answers, script) = channel();
    let schemas = Schemas::new(Arc::new(Scripted(Mutex::new(script))));
    let outage = RegistryError::Unavailable("down".to_owned());
    assert_eq!(schemas.poll(1), Err(RegistryError::Pending(1)));
    answers.send(Err(outage.clone())).unwrap();
    assert_eq!(
        poll_past(&schemas, 1, &RegistryError::Pending(1)),
        Err(outage.clone())
    );
    answers.send(Ok(Some(avro(r#""int""#)))).unwrap();
    assert_eq!(poll_past(&schemas, 1, &outage).unwrap().id, 1);

    answers.send(Ok(None)).unwrap();
    assert_eq!(
        poll_past(&schemas, 2, &RegistryError::Pending(2)),
        Err(RegistryError::UnknownId(2))
    );
    drop(answers);
    assert_eq!(schemas.poll(2), Err(RegistryError::UnknownId(2)));
    assert_eq!(schemas.fetch(1).unwrap().id, 1);
}

#[test]
fn a_rehearsal_sees_its_own_changes_and_makes_none() {
    let registry = Arc::new(LocalRegistry::default());
    registry.register("old", &avro(r#""long""#)).unwrap();
    let rehearsal = Schemas::new(registry.clone()).rehearsal();
    assert_eq!(
        rehearsal
            .register("old", &avro(r#""int""#))
            .unwrap_err()
            .code(),
        409
    );
    assert_eq!(rehearsal.register("new", &avro(r#""int""#)).unwrap().id, 2);
    rehearsal.delete("old").unwrap();
    assert_eq!(
        rehearsal.latest("new").unwrap().unwrap().schema,
        avro(r#""int""#)
    );
    assert_eq!(rehearsal.latest("old"), Ok(None));
    assert_eq!(registry.subjects(false), ["old"]);
}

#[test]
fn a_rehearsal_never_writes_to_a_server() {
    let schemas = Schemas::new(Arc::new(Scripted(Mutex::new(channel().1))));
    let (rehearsal, int) = (schemas.rehearsal(), avro(r#""int""#));
    assert!(schemas.register("new", &int).is_err());
    rehearsal.register("new", &int).unwrap();
    assert_eq!(rehearsal.latest("new").unwrap().unwrap().schema, int);
    rehearsal.delete("new").unwrap();
    assert_eq!(rehearsal.latest("new"), Ok(None));
}
