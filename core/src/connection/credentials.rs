use crate::error::Result;
use crate::io::Target;
use crate::json::{Field, Fields};
use crate::time::Now;

/// What the app's `credentials` callback returned.
#[derive(Default)]
pub(crate) struct Credentials {
    pub url: Option<String>,
    headers: Vec<(String, String)>,
    protocols: Vec<String>,
    /// Template values, as JSON.
    pub values: Vec<(String, String)>,
    expires_at_ms: Option<u64>,
}

impl Credentials {
    pub fn parse(text: &str) -> Result<Self> {
        let mut fields = Field::parse("credentials", text)?.object()?;
        let url = fields.take("url");
        let credentials = Self {
            url: url.is_set().then(|| url.url()).transpose()?,
            headers: read_headers(fields.take("headers").object()?)?,
            protocols: fields.take("protocols").distinct(Field::non_empty_text)?,
            values: Self::read_values(fields.take("values").object()?),
            expires_at_ms: fields.take("expiresAt").integer(0, u64::MAX)?,
        };
        fields.finish()?;
        Ok(credentials)
    }

    pub fn read_values(mut fields: Fields) -> Vec<(String, String)> {
        std::iter::from_fn(|| fields.take_any())
            .filter_map(|(name, field)| Some((name, field.value?.raw().to_owned())))
            .collect()
    }

    pub fn target(&self, url: String) -> Target {
        Target { url, headers: self.headers.clone(), protocols: self.protocols.clone() }
    }

    /// How long these may be used before asking again.
    pub fn renew_after_ms(&self, now: Now) -> Option<u64> {
        const MARGIN_MS: u64 = 30_000;
        const SOONEST_MS: u64 = 250;
        // Credentials that look expired on arrival mean a wrong clock: renewing would never end.
        let life = self.expires_at_ms?.checked_sub(now.wall_ms)?;
        Some((life - MARGIN_MS.min(life / 2)).max(SOONEST_MS))
    }
}

fn read_headers(mut fields: Fields) -> Result<Vec<(String, String)>> {
    let mut headers = Vec::new();
    while let Some((name, field)) = fields.take_any() {
        let Some(value) = field.text()? else { continue };
        let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
        // Sockets refuse anything else, and some put the secret in their error.
        let is_printable = |byte: u8| matches!(byte, b'\t' | b' '..=b'~');
        if name.is_empty() || !name.bytes().all(is_token) || !value.bytes().all(is_printable) {
            return Err(field.wrong("is not a valid HTTP header in printable ASCII"));
        }
        headers.push((name, value));
    }
    Ok(headers)
}
