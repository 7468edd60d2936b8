package attempt

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"tickline.invalid/tickline/internal/wire"
)

const (
	// Even with every byte escaped, a chunk this long fits a record.
	logChunkBytes = 64 << 10
	// Tickline rewrites a log's whole row for each chunk. So a long log that grows slowly goes only every so many times.
	slowLogEvery = 5
)

// log is the unsent part of an attempt's log. Of a flood it holds no more than its line would keep: what lies in the
// first half of the limit, and the end.
type log struct {
	limit      int
	head, tail piece
	// The start of a character whose rest has yet to be written.
	partial []byte
	putOff  int
}

type piece struct {
	offset uint64
	text   []byte
}

func (p *piece) end() uint64 { return p.offset + uint64(len(p.text)) }

func (p *piece) skip(n int) { p.offset, p.text = p.offset+uint64(n), p.text[n:] }

func (l *log) write(text []byte) {
	if len(l.partial) > 0 {
		text = append(l.partial, text...)
	}
	whole := len(text)
	if last := wire.Floor(text, max(whole-1, 0)); !utf8.FullRune(text[last:]) {
		whole = last
	}
	l.partial = slices.Clone(text[whole:])
	l.append(text[:whole])
}

func (l *log) append(text []byte) {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	l.tail.text = append(l.tail.text, text...)
	// Trimming copies the end, which is too much to do for each line.
	if len(l.tail.text) > 2*l.limit {
		l.trim()
	}
}

func (l *log) trim() {
	if len(l.head.text)+len(l.tail.text) <= l.limit {
		return
	}
	if half := uint64(l.limit / 2); l.tail.offset < half && len(l.head.text) == 0 {
		n := wire.Floor(l.tail.text, int(half-l.tail.offset))
		l.head = piece{l.tail.offset, slices.Clone(l.tail.text[:n])}
		l.tail.skip(n)
	}
	l.tail.skip(wire.Floor(l.tail.text, len(l.head.text)+len(l.tail.text)-l.limit+utf8.UTFMax))
	l.tail.text = slices.Clone(l.tail.text)
}

func (l *log) take(all bool) (chunks []wire.LogChunk) {
	if all {
		l.append(l.partial)
		l.partial = nil
	}
	l.putOff++
	end, unsent := l.tail.end(), uint64(len(l.tail.text))
	if !all && l.putOff < slowLogEvery && end > wire.LogBytes && unsent < min(end, uint64(l.limit))/16 {
		return nil
	}
	l.trim()
	for _, p := range [...]piece{l.head, l.tail} {
		for len(p.text) > 0 {
			n, offset := wire.Floor(p.text, logChunkBytes), min(p.offset, math.MaxUint32)
			chunks = append(chunks, wire.LogChunk{Offset: uint32(offset), Excess: p.offset - offset, Text: string(p.text[:n])})
			p.skip(n)
		}
	}
	l.head, l.tail, l.putOff = piece{}, piece{offset: end}, 0
	return chunks
}
