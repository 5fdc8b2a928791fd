//! A hash of names that no release changes, for what is stored.

/// FNV-1a, 64 bits.
pub(crate) fn stable_hash(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[test]
fn the_hash_is_fnv_1a() {
    assert_eq!(stable_hash("foobar"), 0x8594_4171_f739_67e8);
}
