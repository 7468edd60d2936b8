//! XXL-JOB's GLUE scripts, which expect their parameter, shard and shard count as three arguments.

/// The dot keeps the shell from cutting the parameter's last line ends.
const ARGUMENTS: &str = r#"# XXL-JOB's arguments: the parameter, the shard, the number of shards.
set -- "$(cat; echo .)"
set -- "${1%.}" "${TICKLINE_RUN_SHARD:-0}" "${TICKLINE_RUN_SHARDS:-1}"
"#;

/// For source pasted from Windows, where a shell would take the carriage return for a part of each line's last word.
pub(super) fn clean(source: &str) -> String {
    source.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// A script that runs `source` as XXL-JOB does; `None` if that kind of GLUE is no script.
pub(super) fn script(glue_type: &str, source: &str) -> Option<String> {
    let source = clean(source);
    let (program, extension) = match glue_type {
        "GLUE_SHELL" => return Some(format!("#!/usr/bin/env bash\n{ARGUMENTS}{source}")),
        "GLUE_PYTHON" => ("python3", "py"),
        "GLUE_PYTHON2" => ("python", "py"),
        "GLUE_NODEJS" => ("node", "js"),
        "GLUE_PHP" => ("php", "php"),
        "GLUE_POWERSHELL" => ("pwsh", "ps1"),
        _ => return None,
    };
    let mut end = String::from("END_OF_GLUE");
    while source.contains(&end) {
        end.push('_');
    }
    let source = source.strip_suffix('\n').unwrap_or(&source);
    Some(format!(
        "#!/bin/sh\n{ARGUMENTS}folder=$(mktemp -d) || exit\ntrap 'rm -rf \"$folder\"' EXIT\n\
         cat > \"$folder/glue.{extension}\" <<'{end}'\n{source}\n{end}\n{program} \"$folder/glue.{extension}\" \"$@\"\n"
    ))
}
