//! What a decoder has compiled for each writer's schema.

use std::sync::OnceLock;

use crate::Header;

/// Ids are handed out in turn, so their remainders spread well.
const CHAINS: usize = 32;

/// A map that only grows, and is read without a lock or a hash.
#[derive(Debug)]
pub struct ByHeader<T>([Link<T>; CHAINS]);

type Link<T> = OnceLock<Box<Entry<T>>>;

#[derive(Debug)]
struct Entry<T> {
    header: Header,
    value: T,
    next: Link<T>,
}

impl<T> Default for ByHeader<T> {
    fn default() -> Self {
        Self([const { OnceLock::new() }; CHAINS])
    }
}

impl<T> ByHeader<T> {
    /// The value for `header`, which `make` gives if there is none. An error is not kept.
    #[inline]
    pub fn get_or_make<E>(
        &self,
        header: &Header,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<&T, E> {
        let mut link = &self.0[header.id.cast_unsigned() as usize % CHAINS];
        while let Some(entry) = link.get() {
            if entry.is_for(header) {
                return Ok(&entry.value);
            }
            link = &entry.next;
        }
        Ok(append(link, header, make()?))
    }
}

impl<T> Entry<T> {
    #[inline]
    fn is_for(&self, header: &Header) -> bool {
        self.header.id == header.id && self.header.path.iter().eq(&header.path)
    }
}

/// Other threads may be appending too, and the first value for a header stays.
#[cold]
fn append<'a, T>(mut link: &'a Link<T>, header: &Header, value: T) -> &'a T {
    let mut unplaced = Some(value);
    loop {
        let entry = link.get_or_init(|| {
            Box::new(Entry {
                header: header.clone(),
                value: unplaced.take().expect("placing the value ends the loop"),
                next: OnceLock::new(),
            })
        });
        if entry.is_for(header) {
            return &entry.value;
        }
        link = &entry.next;
    }
}
