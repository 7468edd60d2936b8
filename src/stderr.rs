//! Standard error, whose reader may have left, as in `2>&1 | head -1`. There `eprintln!` would panic.

/// Writes a line for the user, if anybody is still reading.
macro_rules! remark {
    ($($text:tt)*) => {{
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($text)*)));
    }};
}

pub(crate) use remark;
