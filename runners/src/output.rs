//! What a command or an endpoint gives back: its log and its result, each in bounded memory.

use serde_json::value::{RawValue, to_raw_value};
use tickline_worker::Context;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// How much of a result is read. It is more than the SDK keeps, so the SDK marks a longer one as cut.
pub(crate) const RESULT_BYTES: usize = 1 << 20;
/// How much of the output's end, and of its last line, goes into a failure's error.
const QUOTED_BYTES: usize = 1024;
/// How far back the start of the last line is looked for.
const TAIL_BYTES: usize = 64 << 10;

/// JSON stays as it is, other text becomes a string, and blank text is no result.
pub(crate) fn result(bytes: &[u8]) -> Option<Box<RawValue>> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if text.trim().is_empty() {
        return None;
    }
    let json = serde_json::from_str(text).ok().filter(|_| bytes.len() < RESULT_BYTES);
    json.or_else(|| to_raw_value(text).ok())
}

/// Copies a command's output to its run's log.
pub(crate) struct Output {
    pipe: Receiver,
    run: Context,
    decoder: Decoder,
    tail: String,
    ended: bool,
}

impl Output {
    pub(crate) fn new(pipe: Receiver, run: Context) -> Self {
        Self { pipe, run, decoder: Decoder::default(), tail: String::new(), ended: false }
    }

    /// Returns when no process holds the pipe any more. It can be dropped and called again.
    pub(crate) async fn copy(&mut self) {
        let mut buffer = vec![0; 64 << 10];
        while !self.ended {
            let count = self.pipe.read(&mut buffer).await.unwrap_or(0);
            self.ended = count == 0;
            self.take(&buffer[..count]);
        }
    }

    /// Copies for as long as `work` takes.
    pub(crate) async fn copy_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            biased;
            done = &mut work => done,
            () = self.copy() => work.await,
        }
    }

    /// Returns the output's end. Whatever a background child writes from now on is thrown away, as closing the pipe
    /// would kill it.
    pub(crate) fn finish(mut self) -> Tail {
        if !self.ended {
            // Past Tokio, which on a busy machine may not have heard yet of the command's last words.
            let mut buffer = vec![0; 1 << 20];
            let count = nix::unistd::read(&self.pipe, &mut buffer).unwrap_or(0);
            self.ended = true;
            self.take(&buffer[..count]);
            let mut pipe = self.pipe;
            tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
        Tail::of(&self.tail)
    }

    fn take(&mut self, bytes: &[u8]) {
        let text = self.decoder.decode(bytes, self.ended);
        if text.is_empty() {
            return;
        }
        self.run.log_text(&text);
        tracing::debug!(text, "output");
        self.tail.push_str(&text);
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail = last(&self.tail, TAIL_BYTES).to_owned();
        }
    }
}

/// The end of a command's output, without colours.
pub(crate) struct Tail(String);

impl Tail {
    fn of(text: &str) -> Self {
        Self(anstream::adapter::strip_str(text).to_string().trim().to_owned())
    }

    /// The start of the last line that is not blank. As on a terminal, a carriage return begins the line anew.
    pub(crate) fn last_line(&self) -> &str {
        let line = self.0.rsplit(['\n', '\r']).next().unwrap_or_default().trim();
        &line[..line.floor_char_boundary(QUOTED_BYTES)]
    }

    /// The last lines, whole unless one alone is too long.
    pub(crate) fn end(&self) -> &str {
        let end = last(&self.0, QUOTED_BYTES);
        end.split_once('\n').filter(|_| end.len() < self.0.len()).map_or(end, |(_, whole)| whole).trim()
    }
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Reads UTF-8 that may be cut anywhere. Other bytes become U+FFFD.
#[derive(Default)]
struct Decoder {
    unfinished: Vec<u8>,
}

impl Decoder {
    fn decode(&mut self, bytes: &[u8], last: bool) -> String {
        let mut bytes = [&self.unfinished, bytes].concat();
        let end = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let may_go_on = !last && str::from_utf8(end).is_err_and(|error| error.error_len().is_none());
        let keep = if may_go_on { end.len() } else { 0 };
        self.unfinished = bytes.split_off(bytes.len() - keep);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_reads_the_same_wherever_it_is_cut() {
        let bytes = ["订单🎉 é".as_bytes(), b"\xff\xe8\xae ok \xf0\x9f"].concat();
        for size in 1..=bytes.len() {
            let mut decoder = Decoder::default();
            let text: String = bytes.chunks(size).map(|piece| decoder.decode(piece, false)).collect();
            assert_eq!(text + &decoder.decode(&[], true), String::from_utf8_lossy(&bytes), "{size}");
        }
    }

    #[test]
    fn the_cause_is_the_last_line_however_the_output_ends() {
        let noise = "copied 订单\n".repeat(500);
        for end in ["disk full", "disk full\r\n \r\n", "10%\r90%\rdisk full\n", "\x1b[31mdisk full\n\x1b[0m"] {
            let tail = Tail::of(&format!("{noise}{end}"));
            assert_eq!(tail.last_line(), "disk full", "{end:?}");
            assert!(tail.end().starts_with("copied 订单\n") && tail.end().len() <= QUOTED_BYTES);
        }
        let long = Tail::of(&format!("{noise}KeyError: {}", "单".repeat(5000)));
        assert!(long.last_line().starts_with("KeyError: 单") && long.last_line().len() <= QUOTED_BYTES);
    }

    #[test]
    fn a_result_is_json_or_else_a_string() {
        let read = |text: &str| result(text.as_bytes()).map(|json| json.get().to_owned());
        assert_eq!(read("{\"n\": 123456789012345678901234}\n").unwrap(), "{\"n\": 123456789012345678901234}");
        assert_eq!(read("3 \"rows\"\r\n").unwrap(), r#""3 \"rows\"""#);
        assert_eq!(read(" \n"), None);
    }
}
