//! Matching an object's members to columns.
//!
//! A column takes the member of exactly its name, else one whose upper-cased name is its name.
//! Among equals, the last wins.

use std::array::from_fn;

use smallvec::{SmallVec, smallvec};

use super::reader::Reader;
use super::row::Dialect;
use super::scanner::Scanner;
use super::strings::member_prefix;
use crate::wire::decoder::Column;
use crate::{DecodeError, Value};

#[derive(Debug, Clone)]
pub(super) struct ObjectReader {
    members: Vec<Member>,
    /// Whether names differ by more than case, so that no member can fill two columns.
    are_names_distinct: bool,
}

#[derive(Debug, Clone)]
struct Member {
    name: String,
    exact: Prefix,
    lower_case: Option<Prefix>,
    slot: Option<usize>,
    reader: Reader,
}

/// The bytes `"name":`. Most are short enough to compare in one step.
#[derive(Debug, Clone)]
struct Prefix {
    head: [u64; 2],
    mask: [u64; 2],
    bytes: Vec<u8>,
}

/// What has been seen of one object.
struct Progress {
    /// A bit for each column that has had a member of exactly its name.
    exact: SmallVec<[u64; 2]>,
    /// Bad values, which count only if no better member follows.
    failures: Vec<(usize, DecodeError)>,
}

impl ObjectReader {
    pub(super) fn new(columns: &[Column], dialect: Dialect) -> Self {
        let members: Vec<_> = columns
            .iter()
            .map(|column| Member::new(column, dialect))
            .collect();
        let folded: std::collections::HashSet<_> = members
            .iter()
            .map(|member| member.name.to_uppercase())
            .collect();
        Self {
            are_names_distinct: folded.len() == members.len(),
            members,
        }
    }

    pub(super) fn read_document(
        &self,
        bytes: &[u8],
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        Scanner::document(bytes, |scanner| match scanner.byte() {
            b'{' => self.read(scanner, output),
            b'n' => scanner.word("null"),
            _ => Err(scanner.mismatch("a JSON object")),
        })
    }

    #[inline]
    pub(super) fn read(
        &self,
        scanner: &mut Scanner<'_>,
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        let (count, exact) = self.read_regular(scanner, output);
        let has_more = match count {
            0 => scanner.enter(b'}'),
            _ => scanner.advance(b'}')?,
        };
        match has_more {
            true => self.read_rest((count, exact), scanner, output),
            false => Ok(()),
        }
    }

    /// Reads members for as long as they are plain, and in the order of the columns. Returns how many
    /// they were, and a bit for each that had exactly its column's name.
    #[inline(always)]
    fn read_regular(&self, scanner: &mut Scanner<'_>, output: &mut [Value]) -> (usize, u64) {
        fn unspaced(bytes: &[u8]) -> &[u8] {
            bytes.strip_prefix(b" ").unwrap_or(bytes)
        }
        let (text, mut rest) = (scanner.text, scanner.rest());
        let (mut count, mut exact, mut separator) = (0, 0, b'{');
        let most = if self.are_names_distinct { 64 } else { 0 };
        for member in self.members.iter().take(most) {
            let Some(name) = rest.strip_prefix(&[separator]) else {
                break;
            };
            let Some((value, is_exact)) = member.after_name(unspaced(name)) else {
                break;
            };
            let target = member.slot.map(|slot| &mut output[slot]);
            let Some(after) = member.reader.read_plain(text, unspaced(value), target) else {
                break;
            };
            exact |= u64::from(is_exact) << count;
            (rest, count, separator) = (after, count + 1, b',');
        }
        scanner.move_to(rest);
        (count, exact)
    }

    #[inline(never)]
    fn read_rest(
        &self,
        (mut next, exact): (usize, u64),
        scanner: &mut Scanner<'_>,
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        let mut progress = Progress {
            exact: smallvec![exact],
            failures: Vec::new(),
        };
        loop {
            match self.guess(next, scanner) {
                Some(is_exact) => {
                    self.fill(next, is_exact, scanner, &mut progress, output)?;
                    next += 1;
                }
                None => self.search(&mut next, scanner, &mut progress, output)?,
            }
            if !scanner.advance(b'}')? {
                break;
            }
        }
        match progress.failures.first() {
            Some((index, error)) => Err(error.clone().within(&self.members[*index].name)),
            None => Ok(()),
        }
    }

    /// Steps past the name if it is that of the column at `index`, and says if it was exact.
    #[inline(always)]
    fn guess(&self, index: usize, scanner: &mut Scanner<'_>) -> Option<bool> {
        let member = self
            .members
            .get(index)
            .filter(|_| self.are_names_distinct)?;
        let (value, is_exact) = member.after_name(scanner.rest())?;
        scanner.move_to(value);
        scanner.peek();
        Some(is_exact)
    }

    #[inline(never)]
    fn search(
        &self,
        next: &mut usize,
        scanner: &mut Scanner<'_>,
        progress: &mut Progress,
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        let name = scanner.name()?;
        let upper_case = (!name.is_ascii()).then(|| name.to_uppercase());
        let start = scanner.position;
        for index in (*next..self.members.len()).chain(0..*next) {
            let column = &self.members[index].name;
            let is_folded = match &upper_case {
                Some(upper_case) => upper_case == column,
                None => {
                    name.len() == column.len()
                        && name
                            .bytes()
                            .map(|byte| byte.to_ascii_uppercase())
                            .eq(column.bytes())
                }
            };
            let is_exact = name == *column;
            if is_folded || is_exact {
                scanner.position = start;
                self.fill(index, is_exact, scanner, progress, output)?;
                *next = index + 1;
                if self.are_names_distinct {
                    break;
                }
            }
        }
        if scanner.position == start {
            scanner.raw_value()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn fill(
        &self,
        index: usize,
        is_exact: bool,
        scanner: &mut Scanner<'_>,
        progress: &mut Progress,
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        if !progress.admits(index, is_exact) {
            return scanner.raw_value().map(drop);
        }
        let member = &self.members[index];
        let start = scanner.position;
        if let Err(error) = member
            .reader
            .read(scanner, member.slot.map(|slot| &mut output[slot]))
        {
            scanner.position = start;
            scanner.raw_value()?;
            progress.failures.push((index, error));
        }
        Ok(())
    }
}

impl Progress {
    /// Whether a member replaces what its column has had so far.
    #[inline(always)]
    fn admits(&mut self, index: usize, is_exact: bool) -> bool {
        let (word, bit) = (index / 64, 1 << (index % 64));
        if is_exact {
            while self.exact.len() <= word {
                self.exact.push(0);
            }
            self.exact[word] |= bit;
        } else if self.exact.get(word).is_some_and(|bits| bits & bit != 0) {
            return false;
        }
        if !self.failures.is_empty() {
            self.failures.retain(|(failed, _)| *failed != index);
        }
        true
    }
}

impl Member {
    fn new(column: &Column, dialect: Dialect) -> Self {
        let name = &column.field.name;
        let lower_case = name.to_lowercase();
        let folds_back = lower_case != *name && lower_case.to_uppercase() == *name;
        Self {
            name: name.clone(),
            exact: Prefix::new(name),
            lower_case: folds_back.then(|| Prefix::new(&lower_case)),
            slot: column.slot,
            reader: Reader::new(column, dialect),
        }
    }

    /// What follows the colon, if the bytes begin with its name, and whether that was exact.
    #[inline(always)]
    fn after_name<'a>(&self, bytes: &'a [u8]) -> Option<(&'a [u8], bool)> {
        if let Some(lower_case) = &self.lower_case
            && let Some(value) = lower_case.strip(bytes)
        {
            return Some((value, false));
        }
        Some((self.exact.strip(bytes)?, true))
    }
}

#[inline(always)]
fn words(bytes: &[u8; 16]) -> [u64; 2] {
    from_fn(|half| u64::from_le_bytes(bytes.as_chunks().0[half]))
}

impl Prefix {
    fn new(name: &str) -> Self {
        let bytes = member_prefix(name);
        let byte_at = |index| bytes.get(index).copied();
        Self {
            head: words(&from_fn(|index| byte_at(index).unwrap_or(0))),
            mask: words(&from_fn(|index| byte_at(index).map_or(0, |_| 0xff))),
            bytes,
        }
    }

    #[inline(always)]
    fn strip<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        match bytes.first_chunk() {
            Some(head) if self.bytes.len() <= 16 => {
                let [low, high] = words(head);
                let is_next =
                    low & self.mask[0] == self.head[0] && high & self.mask[1] == self.head[1];
                is_next.then(|| &bytes[self.bytes.len()..])
            }
            _ => bytes.strip_prefix(self.bytes.as_slice()),
        }
    }
}
