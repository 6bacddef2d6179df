//! Hashing that is the same in every process and on every platform.

/// Folds `value` into `hash`. It is not for keys that an attacker picks.
#[inline]
pub const fn mix(hash: u64, value: u64) -> u64 {
    // The fractions of the golden ratio and of the square root of two.
    let product = (hash ^ 0x9e37_79b9_7f4a_7c15) as u128 * 0x6a09_e667_f3bc_c909;
    let folded = (product >> 64) as u64 ^ product as u64;
    let product = (folded ^ value) as u128 * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}
