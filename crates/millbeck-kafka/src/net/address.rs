use std::fmt;
use std::sync::Arc;

/// Where a broker listens.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address {
    /// A name or an IP address, without brackets.
    pub(crate) host: Arc<str>,
    pub(crate) port: u16,
}

impl Address {
    /// Reads `host:port` or `[::1]:port`. Like Java's client, it ignores a `PROTOCOL://` in front.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let text = text.split_once("://").map_or(text, |(_, rest)| rest);
        let (host, port) = text.rsplit_once(':')?;
        let bare = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'));
        Self::advertised(bare.unwrap_or(host), port.parse().ok()?)
    }

    pub(crate) fn advertised(host: &str, port: i32) -> Option<Self> {
        let port = u16::try_from(port).ok().filter(|&port| port != 0)?;
        let host = (!host.is_empty()).then(|| host.into())?;
        Some(Self { host, port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(formatter, "[{host}]:{port}")
        } else {
            write!(formatter, "{host}:{port}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn addresses_are_read_as_java_reads_them() {
        let shown = |text| Address::parse(text).map(|address| address.to_string());
        assert_eq!(shown(" a.example:9092 ").unwrap(), "a.example:9092");
        assert_eq!(shown("SASL_SSL://a:1").unwrap(), "a:1");
        assert_eq!(shown("[::1]:9092").unwrap(), "[::1]:9092");
        for bad in ["", "a", ":1", "a:", "a:0", "a:65536", "a:b"] {
            assert_eq!(shown(bad), None, "{bad}");
        }
    }
}
