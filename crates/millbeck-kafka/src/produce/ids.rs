//! Transactional ids. A group's all begin with its name, so that one prefixed ACL covers them.

use xxhash_rust::xxh3::xxh3_128;

/// For a member, by its `group.instance.id`.
///
/// The suffix has a fixed form, so that `orders` never takes an id of `orders-eu` for its own.
pub(crate) fn of_member(group: &str, instance_id: &str) -> String {
    format!("{group}-{:032x}", xxh3_128(instance_id.as_bytes()))
}

pub(crate) fn is_of_a_member(group: &str, id: &str) -> bool {
    let suffix = id.strip_prefix(group).and_then(|id| id.strip_prefix('-'));
    suffix.is_some_and(|hex| hex.len() == 32 && hex.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// For the one writer that commits a group's positions from outside it.
pub(crate) fn of_writer(group: &str) -> String {
    format!("{group}-writer")
}

/// For a writer that fences nobody.
pub(crate) fn unique(client_id: &str) -> String {
    format!("{client_id}-writer-{:016x}", crate::io::random())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_knows_only_its_own_members() {
        assert!(is_of_a_member("orders", &of_member("orders", "eu-1")));
        let lookalike = of_member("orders", "1");
        for other in [
            of_member("orders-eu", "1"),
            of_member(&lookalike, "1"),
            of_writer("orders"),
            unique("orders"),
            "orders-0b8f5a52-6f0c-4b4e-9d55-3c0f1f6f0a11-1".to_owned(),
        ] {
            assert!(!is_of_a_member("orders", &other), "{other}");
        }
    }
}
