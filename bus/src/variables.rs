//! Variables that are given as files: `TICKLINE_X_FILE` names a file that holds the value of `TICKLINE_X`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::Error;

/// Of a file, a command's output or a provider's answer. It has room for a bundle of certificates.
pub(crate) const MOST_BYTES: usize = 1 << 20;

/// Kafka properties whose own names end in `.file`.
const PROPERTIES: [&str; 5] = [
    "TICKLINE_KAFKA_SASL_OAUTHBEARER_TOKEN_FILE",
    "TICKLINE_KAFKA_SASL_OAUTHBEARER_ASSERTION_FILE",
    "TICKLINE_KAFKA_SASL_OAUTHBEARER_ASSERTION_PRIVATE_KEY_FILE",
    "TICKLINE_KAFKA_SASL_OAUTHBEARER_ASSERTION_TEMPLATE_FILE",
    "TICKLINE_KAFKA_SASL_OAUTHBEARER_ASSERTION_JWT_TEMPLATE_FILE",
];

/// The process's variables that start with `TICKLINE_` and are not empty.
pub(crate) fn variables() -> BTreeMap<String, String> {
    let text = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    text.filter(|(name, value)| name.starts_with("TICKLINE_") && !value.is_empty()).collect()
}

/// The variable that `name` gives as a file, if it gives one.
pub(crate) fn given_by(name: &str) -> Option<&str> {
    name.strip_suffix("_FILE").filter(|given| given.starts_with("TICKLINE_") && !PROPERTIES.contains(&name))
}

/// Each `TICKLINE_X` that `is_wanted` and is given as `TICKLINE_X_FILE`, with its value.
pub fn variables_in_files(is_wanted: impl Fn(&str) -> bool) -> Result<BTreeMap<String, String>, Error> {
    in_files(&variables(), is_wanted)
}

pub(crate) fn in_files(
    variables: &BTreeMap<String, String>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<BTreeMap<String, String>, Error> {
    let mut values = BTreeMap::new();
    for (name, path) in variables {
        let Some(given) = given_by(name).filter(|given| is_wanted(given)) else { continue };
        if variables.contains_key(given) {
            return Err(Error::permanent(format!("{given} and {name} are both set; unset one")));
        }
        // A key that is taken for a path would be quoted in the error about that path.
        if given.ends_with("_LOCATION") {
            return Err(Error::permanent(format!("{given} names a file itself; set it in place of {name}")));
        }
        // The path is not quoted back: the secret itself may have been put in its place.
        let unreadable = |why| Error::permanent(format!("cannot use the file that {name} names: {why}"));
        values.insert(given.to_owned(), read_value(Path::new(path)).map_err(unreadable)?);
    }
    Ok(values)
}

/// A file's text, without what editors and `echo` add around it.
pub fn read_value(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? > MOST_BYTES {
        return Err("it is larger than 1 MiB".into());
    }
    let text =
        str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')).ok_or("it must be saved as UTF-8 text")?;
    match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        "" => Err("it is empty".into()),
        value => Ok(value.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of `names` is set to the path of a file that holds `content`.
    fn read(names: &[&str], content: &[u8]) -> Result<Vec<(String, String)>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let variables = names.iter().map(|name| (name.to_string(), file.path().display().to_string())).collect();
        let values = in_files(&variables, |name| name != "TICKLINE_UNWANTED");
        values.map(Vec::from_iter).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_gives_the_same_value_however_it_was_saved() {
        for content in [" a\nb ", " a\nb \n", " a\nb \r\n", "\u{feff} a\nb \n\n"] {
            assert_eq!(
                read(&["TICKLINE_X_FILE"], content.as_bytes()),
                Ok(vec![("TICKLINE_X".into(), " a\nb ".into())])
            );
        }
    }

    #[test]
    fn a_name_that_means_something_else_is_left_alone() {
        let others = ["TICKLINE_FILE", "TICKLINE_ZONE_FILES", "TICKLINE_UNWANTED_FILE"];
        assert_eq!(read(&[&others[..], &PROPERTIES].concat(), b"x"), Ok(vec![]));
    }

    #[test]
    fn a_mistake_names_its_variable() {
        let large = vec![b'x'; MOST_BYTES + 1];
        for (names, content, cause) in [
            (&["TICKLINE_X", "TICKLINE_X_FILE"][..], &b"x"[..], "TICKLINE_X and TICKLINE_X_FILE are both set"),
            (&["TICKLINE_KAFKA_SSL_KEY_LOCATION_FILE"], b"x", "TICKLINE_KAFKA_SSL_KEY_LOCATION names a file itself"),
            (&["TICKLINE_X_FILE"], b"\n", "TICKLINE_X_FILE names: it is empty"),
            (&["TICKLINE_X_FILE"], b"\xff\xfex\0", "UTF-8"),
            (&["TICKLINE_X_FILE"], b"x\0y\0", "UTF-8"),
            (&["TICKLINE_X_FILE"], &large, "larger than 1 MiB"),
        ] {
            let error = read(names, content).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
