//! Keeps a URL's credentials out of errors. Receivers like to repeat the address that was asked for.

use url::Url;

/// A shorter part is taken for an ordinary word, and is not hidden on its own.
const SHORTEST: usize = 6;

/// The parts of a URL that may be credentials, the longest first, each with what is shown in its place.
#[derive(Clone)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn of(url: &Url) -> Self {
        let (path, query) = (url.path(), url.query().unwrap_or_default());
        let decoded: Vec<_> = url.query_pairs().map(|(_, value)| value).collect();
        let parts = path.split('/').chain(query.split(['&', '='])).chain(decoded.iter().map(AsRef::as_ref));
        let parts = parts.chain([path, url.username()]).filter(|part| part.len() >= SHORTEST).chain(url.password());
        let mut secrets: Vec<(String, String)> = parts.map(|part| (part.to_owned(), "***".to_owned())).collect();
        // After its name, even a short value is no ordinary word.
        let pairs = query.split('&').filter_map(|pair| Some((pair, pair.split_once('=')?.0)));
        secrets.extend(pairs.map(|(pair, name)| (pair.to_owned(), format!("{name}=***"))));
        secrets.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    /// `text` with `***` for each.
    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (secret, shown)| text.replace(secret, shown))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_hidden_as_written_and_decoded_and_short_words_stay() {
        let secrets = Secrets::of(&"https://me:pw@chat.example/send/T0KEN-1?key=a%2Fb%2Fcdef&pin=12".parse().unwrap());
        assert_eq!(secrets.hide("cannot send T0KEN-1, a%2Fb%2Fcdef, a/b/cdef, pw"), "cannot send ***, ***, ***, ***");
        assert_eq!(secrets.hide("12 times /send/T0KEN-1?key=a%2Fb%2Fcdef&pin=12"), "12 times ***?key=***&pin=***");
    }
}
