//! Reading a job's stored script.

pub(crate) const SHELL: &str = "/bin/sh";

/// A shell takes a byte-order mark or a carriage return for part of a word.
///
/// A script is from Windows if its first line or its end says so. Elsewhere a carriage return may be data.
pub(crate) fn as_saved_on_unix(script: &str) -> String {
    let script = script.trim_start_matches('\u{feff}');
    let first = script.split('\n').find(|line| !line.is_empty()).unwrap_or_default();
    if !first.ends_with('\r') && !script.trim_end_matches('\n').ends_with('\r') {
        return script.to_owned();
    }
    // With no line feed at all, the carriage returns are the line ends.
    let lines = script.split(if script.contains('\n') { '\n' } else { '\r' });
    lines.map(|line| line.trim_end_matches('\r')).collect::<Vec<_>>().join("\n")
}

/// What to add to the error of a script that [`as_saved_on_unix`] had to leave as it was.
pub(crate) fn doubt(script: &str) -> &'static str {
    match as_saved_on_unix(script).contains("\r\n") {
        true => " (some of the script's lines end in CR LF, and others in LF; save it with one kind)",
        false => "",
    }
}

/// The program of a `#!` line and, as Linux has it, all the rest as one argument. Blank lines may come first, as they
/// do when a script is written between quotes in SQL.
pub(crate) fn interpreter(script: &str) -> (&str, Option<&str>) {
    let line = script.trim_start().lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default().trim();
    match line.split_once([' ', '\t']) {
        Some((program, argument)) => (program, Some(argument.trim())),
        None => (if line.is_empty() { SHELL } else { line }, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_its_interpreter_or_gets_the_shell() {
        assert_eq!(interpreter("#!/usr/bin/env python3\nprint(1)"), ("/usr/bin/env", Some("python3")));
        assert_eq!(interpreter("\n  #! /bin/bash \necho"), ("/bin/bash", None));
        assert_eq!(interpreter(&as_saved_on_unix("\u{feff}#!/bin/sh\t-eu\r\necho")), ("/bin/sh", Some("-eu")));
        for script in ["", "#!\necho", "echo\n#!/bin/bash"] {
            assert_eq!(interpreter(script), (SHELL, None));
        }
    }

    #[test]
    fn a_script_reads_the_same_however_its_lines_end() {
        let saved = [
            "#!/bin/sh\r\ncd x\r\nls\r\n",
            "\u{feff}#!/bin/sh\r\ncd x\r\nls",
            "\n#!/bin/sh\r\ncd x\r\nls",
            "#!/bin/sh\ncd x\r\nls\r\n",
            "#!/bin/sh\ncd x\r\nls\r\n\n",
            "#!/bin/sh\r\ncd x\r\nls\r",
            "#!/bin/sh\r\r\ncd x\r\r\nls\r\r\n",
            "#!/bin/sh\rcd x\rls\r",
        ];
        for script in saved {
            assert_eq!((as_saved_on_unix(script).trim(), doubt(script)), ("#!/bin/sh\ncd x\nls", ""), "{script:?}");
        }
    }

    #[test]
    fn a_carriage_return_that_may_be_data_stays_and_is_named_if_the_script_fails() {
        for script in ["tr -d '\r'", "cat <<END\nHELO me\r\nEND\n"] {
            assert_eq!(as_saved_on_unix(script), script);
        }
        assert!(doubt("#!/bin/sh\ncd x\r\nls").contains("CR LF"));
    }
}
