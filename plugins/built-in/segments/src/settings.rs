//! The one setting that the built-in indexes have.

use crate::Fault;

/// Reads `maxFileBytes` from a provider's settings, and calls `warn` about any other key.
pub fn max_file_bytes(settings: &str, default: u64, warn: impl Fn(&str)) -> Result<u64, Fault> {
    let mut settings: serde_json::Map<_, _> = serde_json::from_str(settings).unwrap_or_default();
    let given = settings.remove("maxFileBytes");
    for name in settings.keys() {
        warn(&format!(
            "the setting \"{name}\" is ignored; the only one is maxFileBytes"
        ));
    }
    given.map_or(Ok(default), |value| {
        let bytes = value
            .as_f64()
            .filter(|bytes| *bytes >= 0.0)
            .map(|bytes| bytes as u64);
        bytes.ok_or_else(|| {
            Fault::Refused(format!(
                "settings.maxFileBytes must be a number of bytes, not {value}"
            ))
        })
    })
}
