package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Sizes that services and workers agree on.
const (
	RecordBytes     = 768 << 10
	PayloadBytes    = 256 << 10
	ResultBytes     = 64 << 10
	CheckpointBytes = 64 << 10
	LogBytes        = 64 << 10
	MaxLogBytes     = 4 << 20
	ErrorBytes      = 4 << 10
	NoteBytes       = 1 << 10
	MaxDepth        = 64
	MaxSubtasks     = 1_000_000
	NameChars       = 191
	KeyChars        = 400
)

// Version is the SDK's, as heartbeats and traces state it.
const Version = "0.2.0"

// Forever is the longest duration on the wire. A longer one might overflow the time that its reader adds it to.
const Forever = 30 * 365 * 24 * time.Hour

const cutMark = "… [cut]"

// DecodeRun reads a run from its CloudEvent.
func DecodeRun(event []byte) (*Run, error) {
	if !utf8.Valid(event) {
		return nil, errors.New("the record is not UTF-8")
	}
	var envelope struct {
		Data *Run `json:"data"`
	}
	if err := json.Unmarshal(event, &envelope); err != nil {
		return nil, err
	}
	run := envelope.Data
	if run == nil || run.Key == "" || run.Number == 0 || run.Line == "" || run.Name == "" || run.Handler == "" ||
		run.Payload == nil || run.FireAt.IsZero() || run.Attempt < 1 {
		return nil, errors.New("a run's data needs a key, delivery, line, name, handler, payload, fire_at and attempt")
	}
	if utf8.RuneCountInString(run.Key) > KeyChars {
		return nil, fmt.Errorf("a run's key has at most %d characters", KeyChars)
	}
	run.Size = len(event)
	return run, nil
}

// Append adds v to dst as compact JSON, with no escapes for HTML.
func Append(dst []byte, v any) ([]byte, error) {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return dst, err
	}
	return buffer.Bytes()[:buffer.Len()-1], nil
}

// Marshal encodes a user's value. It refuses what would make a whole report unreadable.
func Marshal(v any) (json.RawMessage, error) {
	text, err := Append(nil, v)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not JSON: %w", err)
	case !utf8.Valid(text):
		return nil, errors.New("its JSON is not UTF-8")
	case !json.Valid(text):
		return nil, errors.New("it is nested too deeply to be read back")
	}
	return text, nil
}

// MarshalWithin is Marshal for a value that is refused over maxBytes or MaxDepth.
func MarshalWithin(v any, maxBytes int) (json.RawMessage, error) {
	text, err := Marshal(v)
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it has %d bytes, over the limit of %d KiB; pass a reference", len(text), maxBytes>>10)
	}
	if levels := depth(text); levels > MaxDepth {
		return nil, fmt.Errorf("it is %d levels deep, over the limit of %d", levels, MaxDepth)
	}
	return text, nil
}

// Unmarshal decodes into a user's value. A number that goes into an interface stays exact, as a json.Number.
func Unmarshal(text []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(v)
}

// depth counts the levels of compact JSON as MySQL does: 1 for a scalar or an empty container.
func depth(text []byte) (deepest int) {
	open := 0
	for i := 0; i < len(text); i++ {
		if text[i] == ']' || text[i] == '}' {
			open--
			continue
		}
		deepest = max(deepest, open+1)
		switch text[i] {
		case '[', '{':
			open++
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
	return deepest
}

// CheckHandlerName says what is wrong with a handler's name, if anything.
func CheckHandlerName(name string) error {
	if chars := utf8.RuneCountInString(name); chars < 1 || chars > NameChars {
		return fmt.Errorf("a handler's name has 1 to %d characters, not %d", NameChars, chars)
	}
	return nil
}

// QuotedSize is no less than the length of text as a JSON string.
func QuotedSize(text string) int {
	size := len(text) + 2
	for _, r := range text {
		if r < ' ' || r == '"' || r == '\\' || r == '\u2028' || r == '\u2029' || r == utf8.RuneError {
			size += 5
		}
	}
	return size
}

// Floor returns the length of the longest start of text that has at most n bytes and splits no character.
func Floor[T ~string | ~[]byte](text T, n int) int {
	if n >= len(text) {
		return len(text)
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return n
}

// Cut returns text as UTF-8 of at most maxBytes, with a mark at its end if some is missing.
func Cut(text string, maxBytes int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= maxBytes {
		return text
	}
	return text[:Floor(text, maxBytes-len(cutMark))] + cutMark
}

// CutResult returns the result, or an object that stands for it if it is too large.
func CutResult(result json.RawMessage) json.RawMessage {
	if len(result) <= ResultBytes {
		return result
	}
	// Quoting doubles JSON text at worst. Neither call can fail.
	head, _ := Append(nil, string(result[:Floor(result, (ResultBytes-64)/2)]))
	return fmt.Appendf(nil, `{"cut":true,"bytes":%d,"head":%s}`, len(result), head)
}
