//! Who may call: a file of names, roles and hashes.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use tokio::sync::Semaphore;

use crate::Error;

const TOKEN_PREFIX: &str = "$sha256$";

/// What a user may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Run queries, and look at the catalogue and the figures.
    Reader,
    /// Everything.
    Writer,
}

/// One line of a users file: `NAME ROLE HASH`. Its `Display` is that line.
#[derive(Clone)]
pub struct Credential {
    name: String,
    role: Role,
    hash: String,
}

impl Credential {
    /// For Basic authentication. The password is kept as an Argon2id hash.
    pub fn with_password(name: &str, role: Role, password: &str) -> Result<Self, Error> {
        if password.is_empty() {
            return Err(Error::new("the password is empty"));
        }
        let hash = Argon2::default().hash_password_with_salt(password.as_bytes(), &random::<16>()?);
        Self::new(name, role, hash.map_err(Error::new)?.to_string())
    }

    /// Makes a bearer token, and the line that admits it. The token is random, so a fast hash will do.
    pub fn with_new_token(name: &str, role: Role) -> Result<(Self, String), Error> {
        let token = new_secret()?;
        Ok((Self::new(name, role, token_hash(&token))?, token))
    }

    fn new(name: &str, role: Role, hash: String) -> Result<Self, Error> {
        let is_unfit = |character: char| character.is_whitespace() || ":#".contains(character);
        if name.is_empty() || name.contains(is_unfit) {
            return Err(Error::new(
                "a user's name needs at least one character, and no space, `:` or `#`",
            ));
        }
        let name = name.to_owned();
        Ok(Self { name, role, hash })
    }

    /// The error never quotes the line, which may hold a password by mistake.
    fn parse(line: &str) -> Result<Self, Error> {
        let [name, role, hash] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(Error::new("it is not a name, a role and a hash"));
        };
        let role = match role {
            "reader" => Role::Reader,
            "writer" => Role::Writer,
            _ => return Err(Error::new("the role is neither `reader` nor `writer`")),
        };
        let is_argon = hash.starts_with("$argon2") && PasswordHash::new(hash).is_ok();
        if !is_argon && !hash.starts_with(TOKEN_PREFIX) {
            return Err(Error::new(
                "the third field is not a hash; `millbeck user` prints a whole line",
            ));
        }
        Self::new(name, role, hash.to_owned())
    }
}

impl fmt::Display for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = match self.role {
            Role::Reader => "reader",
            Role::Writer => "writer",
        };
        write!(formatter, "{} {role} {}", self.name, self.hash)
    }
}

fn token_hash(token: &str) -> String {
    let hash = URL_SAFE_NO_PAD.encode(digest(&SHA256, token.as_bytes()));
    format!("{TOKEN_PREFIX}{hash}")
}

pub(crate) fn new_secret() -> Result<String, Error> {
    Ok(URL_SAFE_NO_PAD.encode(random::<32>()?))
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| Error::new("the system gives no random bytes"))?;
    Ok(bytes)
}

pub(crate) struct Users {
    credentials: Vec<Credential>,
    /// A keyed digest of the password that was last right, for each credential. Argon2 is far too
    /// slow to run for each request.
    verified: Mutex<HashMap<usize, hmac::Tag>>,
    key: hmac::Key,
    /// Guesses take turns, so that a flood of them costs one core and one hash's memory.
    verifier: Arc<Semaphore>,
}

impl Users {
    pub(crate) fn load(path: &Path) -> Result<Self, Error> {
        let failed =
            |cause: &dyn fmt::Display| Error::new(format_args!("{}: {cause}", path.display()));
        let text = std::fs::read_to_string(path).map_err(|cause| failed(&cause))?;
        let credentials = (1..)
            .zip(text.trim_start_matches('\u{feff}').lines().map(str::trim))
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            .map(|(number, line)| {
                Credential::parse(line)
                    .map_err(|cause| failed(&format_args!("line {number}: {cause}")))
            })
            .collect::<Result<Vec<_>, _>>()?;
        if credentials.is_empty() {
            return Err(failed(
                &"it names no user; `millbeck user NAME` prints a line for one",
            ));
        }
        Ok(Self {
            credentials,
            verified: Mutex::default(),
            key: hmac::Key::new(hmac::HMAC_SHA256, &random::<32>()?),
            verifier: Arc::new(Semaphore::new(1)),
        })
    }

    /// The name and role of whoever sent this `Authorization` header.
    pub(super) async fn identify(&self, authorization: &str) -> Option<(&str, Role)> {
        let (scheme, secret) = authorization.split_once(' ')?;
        let found = if scheme.eq_ignore_ascii_case("bearer") {
            let hash = token_hash(secret.trim());
            self.credentials.iter().find(|known| known.hash == hash)
        } else if scheme.eq_ignore_ascii_case("basic") {
            let pair = String::from_utf8(STANDARD.decode(secret.trim()).ok()?).ok()?;
            let (name, password) = pair.split_once(':')?;
            self.with_password(name, password).await
        } else {
            None
        };
        found.map(|known| (known.name.as_str(), known.role))
    }

    async fn with_password(&self, name: &str, password: &str) -> Option<&Credential> {
        let all = self.credentials.iter().enumerate();
        let mut passwords = all.filter(|(_, known)| !known.hash.starts_with(TOKEN_PREFIX));
        // An unknown name costs a hash too, so that the time taken does not tell who exists.
        let named = passwords.clone().find(|(_, known)| known.name == name);
        let (index, known) = named.or_else(|| passwords.next())?;
        let verified = || self.verified.lock().unwrap_or_else(PoisonError::into_inner);
        let is_remembered = || {
            let matches = |tag: &hmac::Tag| {
                hmac::verify(&self.key, password.as_bytes(), tag.as_ref()).is_ok()
            };
            named.is_some() && verified().get(&index).is_some_and(matches)
        };
        if is_remembered() {
            return Some(known);
        }
        let turn = self.verifier.clone().acquire_owned().await.ok()?;
        if is_remembered() {
            return Some(known);
        }
        let (hash, guess) = (PasswordHash::new(&known.hash).ok()?, password.to_owned());
        let verify = move || {
            let _turn = turn;
            Argon2::default()
                .verify_password(guess.as_bytes(), &hash)
                .is_ok()
        };
        let is_right = tokio::task::spawn_blocking(verify).await.ok()? && named.is_some();
        is_right.then(|| {
            verified().insert(index, hmac::sign(&self.key, password.as_bytes()));
            known
        })
    }
}
