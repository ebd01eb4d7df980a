//! Names of counters as people type them.

/// Whether two names of counters differ at most in case, or in hyphens for underscores.
pub fn is_same_name(a: &str, b: &str) -> bool {
    let plain = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    a.bytes().map(plain).eq(b.bytes().map(plain))
}

/// The name that `written` is most likely a slip for, whether or not it has the backend's name.
pub fn suggestion<S: AsRef<str>>(written: &str, names: impl Iterator<Item = S>) -> Option<S> {
    const LONGEST: usize = 256;
    let short = |name: &str| name.rsplit(':').next().unwrap_or(name).to_ascii_lowercase();
    let wanted = Some(short(written)).filter(|wanted| wanted.len() <= LONGEST)?;
    let rated = names.filter_map(|name| {
        let other = short(name.as_ref());
        let distance = strsim::osa_distance(&wanted, &other);
        let is_near =
            distance <= wanted.len().div_ceil(4) || (wanted.len() >= 4 && other.contains(&wanted));
        let is_elsewhere = written.split(':').next() != name.as_ref().split(':').next();
        is_near.then_some(((distance, is_elsewhere), name))
    });
    rated.min_by_key(|(rating, _)| *rating).map(|(_, name)| name)
}
