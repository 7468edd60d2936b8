package attempt

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"tickline.invalid/tickline/internal/wire"
)

func TestOfAnyLogBothEndsAreSentInPlaceAndInBoundedSpace(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var whole string
		for range 1 + random.IntN(2000) {
			whole += []string{"a", "\n", "订", "🎉"}[random.IntN(4)]
		}
		l := log{limit: 200 + random.IntN(700)}
		sent, next := make([]bool, len(whole)), 0
		take := func(all bool) {
			size := 0
			for _, chunk := range l.take(all) {
				at := int(chunk.Offset)
				if at < next || !utf8.ValidString(chunk.Text) || !strings.HasPrefix(whole[at:], chunk.Text) {
					t.Fatalf("seed %d: %q is not at %d, or that is before %d", seed, chunk.Text, at, next)
				}
				for next = at; next < at+len(chunk.Text); next++ {
					sent[next] = true
				}
				size += len(chunk.Text)
			}
			if size > l.limit {
				t.Fatalf("seed %d: %d bytes were sent at once", seed, size)
			}
		}
		// The writes split characters.
		for rest := []byte(whole); len(rest) > 0; {
			n := min(len(rest), random.IntN(150))
			l.write(rest[:n])
			if rest = rest[n:]; random.IntN(15) == 0 {
				take(false)
			}
			if held := len(l.head.text) + len(l.tail.text); held > 3*l.limit {
				t.Fatalf("seed %d: %d bytes are held", seed, held)
			}
		}
		take(true)
		for at, kept := 0, l.limit/2-utf8.UTFMax; at < len(whole); at++ {
			if !sent[at] && (len(whole) <= l.limit || at < kept || at >= len(whole)-kept) {
				t.Fatalf("seed %d: byte %d of %d was not sent", seed, at, len(whole))
			}
		}
	}
}

func TestALogIsAlwaysTextAndItsOffsetsGoPast32Bits(t *testing.T) {
	l := log{limit: wire.LogBytes, tail: piece{offset: math.MaxUint32 + 7}}
	l.write([]byte("a\xffb\xe8"))
	want := wire.LogChunk{Offset: math.MaxUint32, Excess: 7, Text: "a\uFFFDb\uFFFD"}
	if got := l.take(true); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
}

func TestALongLogThatGrowsSlowlyIsSentLessOften(t *testing.T) {
	l := log{limit: wire.LogBytes, tail: piece{offset: 1 << 20}}
	l.write([]byte("more"))
	var got []int
	for range slowLogEvery {
		got = append(got, len(l.take(false)))
	}
	if fmt.Sprint(got) != "[0 0 0 0 1]" {
		t.Errorf("got %v chunks", got)
	}
}

func TestMemoryForgetsItsOldestSuccessesFirst(t *testing.T) {
	var memory Memory
	a := New(nil, nil, 0)
	if err := a.SetResult(strings.Repeat("x", 60<<10)); err != nil {
		t.Fatal(err)
	}
	for key := range 400 {
		memory.Remember(fmt.Sprint(key), a)
	}
	_, hasOld := memory.Recall("100")
	_, hasNew := memory.Recall("150")
	if hasOld || !hasNew || memory.bytes > memoryBytes {
		t.Errorf("in %d bytes, it has the old one: %v, and the new one: %v", memory.bytes, hasOld, hasNew)
	}
}
