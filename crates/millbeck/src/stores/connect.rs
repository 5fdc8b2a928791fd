//! Declared stores, and handing them to a processor.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use crate::dsl::Place;
use crate::failure::catching;
use crate::topology::Wiring;
use crate::{Error, Result};

/// What a processor's store handles need to know about the call that is under way.
#[derive(Default)]
pub(crate) struct Moment {
    /// Of the record or the punctuation. Rows that are written take it.
    pub(crate) timestamp: Cell<i64>,
    pub(crate) time_limit: Cell<i64>,
    /// Writes that were refused as too old, and have yet to be counted.
    pub(crate) late_writes: Cell<u64>,
    /// The first failure of a store in this call.
    failure: Cell<Option<Error>>,
}

impl Moment {
    /// Runs a user's function that has stores. If one of them fails, that is the outcome, even if the
    /// function drops the error or makes one of it that a policy could skip.
    pub(crate) fn watch(&self, call: impl FnOnce() -> Result<()>) -> Result<()> {
        let outcome = catching(call);
        self.failure.take().map_or(outcome, Err)
    }

    pub(super) fn note_failure(&self, error: &Error) {
        if matches!(error, Error::Store(_) | Error::Decode(_)) {
            let first = self.failure.take().unwrap_or_else(|| error.clone());
            self.failure.set(Some(first));
        }
    }

    pub(super) fn count_late_write(&self) {
        self.late_writes.update(|count| count + 1);
    }
}

type Open<H> = dyn Fn(&mut Wiring<'_>, &Rc<Moment>) -> Result<H> + Send + Sync;

/// A store that has been declared on a [`Builder`](crate::Builder). `H` is the handle that a
/// processor gets when the store is [connected](Connect) to it.
///
/// Each task has its own partition of the store. Processors that share a store share their tasks.
pub struct Declared<H> {
    pub(crate) place: Place,
    open: Arc<Open<H>>,
    /// The store's `TableKeys`, if it has typed keys.
    keys: Arc<dyn std::any::Any + Send + Sync>,
}

impl<H> Declared<H> {
    pub(crate) fn new(
        place: Place,
        keys: Arc<dyn std::any::Any + Send + Sync>,
        open: impl Fn(&mut Wiring<'_>, &Rc<Moment>) -> Result<H> + Send + Sync + 'static,
    ) -> Self {
        Self {
            place,
            open: Arc::new(open),
            keys,
        }
    }

    pub(crate) fn store_ref<K: 'static, V>(&self) -> crate::StoreRef<K, V> {
        let keys = self.keys.clone().downcast();
        crate::StoreRef::new(self.place.id(), keys.expect("the DSL's types match"))
            .with_keys_anywhere()
    }
}

impl<H> Clone for Declared<H> {
    fn clone(&self) -> Self {
        Self {
            place: self.place.clone(),
            open: self.open.clone(),
            keys: self.keys.clone(),
        }
    }
}

/// What can be given to a processor: a reference to a [declared](Declared) store, a
/// [`Table`](crate::Table) or a [`GlobalTable`](crate::GlobalTable); a tuple of these; or `()`.
pub trait Connect {
    /// What the processor gets in each task. Tables and global tables are read-only.
    type Handles: 'static;

    /// The stores, and how to open them.
    fn connect(self) -> Connection<Self::Handles>;
}

/// Stores on their way to a processor.
pub struct Connection<H> {
    pub(crate) places: Vec<Place>,
    pub(crate) open: Arc<Open<H>>,
}

impl<H> Connection<H> {
    pub(crate) fn new(
        places: Vec<Place>,
        open: impl Fn(&mut Wiring<'_>, &Rc<Moment>) -> Result<H> + Send + Sync + 'static,
    ) -> Self {
        Self {
            places,
            open: Arc::new(open),
        }
    }
}

impl<H: 'static> Connect for &Declared<H> {
    type Handles = H;

    fn connect(self) -> Connection<H> {
        Connection {
            places: vec![self.place.clone()],
            open: self.open.clone(),
        }
    }
}

impl Connect for () {
    type Handles = ();

    fn connect(self) -> Connection<()> {
        Connection::new(Vec::new(), |_, _| Ok(()))
    }
}

macro_rules! connect_tuple {
    ($($part:ident $index:tt),*) => {
        impl<$($part: Connect),*> Connect for ($($part,)*) {
            type Handles = ($($part::Handles,)*);

            fn connect(self) -> Connection<Self::Handles> {
                let parts = ($(self.$index.connect(),)*);
                let places = [$(&parts.$index.places[..]),*].concat();
                let open = ($(parts.$index.open,)*);
                Connection::new(places, move |wiring, moment| {
                    Ok(($((open.$index)(wiring, moment)?,)*))
                })
            }
        }
    };
}

connect_tuple!(A 0, B 1);
connect_tuple!(A 0, B 1, C 2);
connect_tuple!(A 0, B 1, C 2, D 3);
