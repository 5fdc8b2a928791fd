//! The functions that exist only for the suite, registered as a user's would be.

use millbeck_sql::functions::Registry;

pub(super) fn registry() -> Registry {
    Registry::builtin()
}
