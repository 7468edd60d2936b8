package wire

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestTheSchemasExampleOfARunIsRead(t *testing.T) {
	event, err := os.ReadFile("../../../../schemas/json/run.example.json")
	if err != nil {
		t.Fatal(err)
	}
	run, err := DecodeRun(event)
	if err != nil || run.Number != 1 || !strings.Contains(string(run.Payload), "123456789012345678901234567890") {
		t.Fatalf("got %+v and %v", run, err)
	}
}

func TestARecordThatLacksARequiredFieldIsNoRun(t *testing.T) {
	const good = `{"data": {"key": "k", "delivery": 1, "line": "l", "name": "n", "handler": "h", "payload": null,
		"attempt": 1, "fire_at": "2026-01-01T00:00:00Z", "new": 1}}`
	if run, err := DecodeRun([]byte(good)); err != nil || string(run.Payload) != "null" {
		t.Fatalf("got %+v and %v", run, err)
	}
	for _, change := range [][2]string{
		{good, "null"}, {good, ""}, {`"key"`, `"x"`}, {`"delivery": 1`, `"delivery": -1`}, {`"handler"`, `"x"`},
		{`"line"`, `"x"`}, {`"name"`, `"x"`}, {`"payload"`, `"x"`}, {`"attempt"`, `"x"`}, {`"fire_at"`, `"x"`},
		{`"k"`, `"` + strings.Repeat("k", 401) + `"`}, {`"k"`, "\"\xff\""},
	} {
		if _, err := DecodeRun([]byte(strings.Replace(good, change[0], change[1], 1))); err == nil {
			t.Errorf("a run with %.20q for %q was read", change[1], change[0])
		}
	}
}

func TestDepthIsCountedAsMySQLCountsIt(t *testing.T) {
	for text, want := range map[string]int{"1": 1, "[]": 1, "[10,20]": 2, "[[],{}]": 2, `[1,{"a":"[\"[\\"}]`: 3} {
		if got := depth([]byte(text)); got != want {
			t.Errorf("%s has %d levels, and not %d", text, want, got)
		}
	}
}

func TestTextIsCutBetweenCharactersAndMarked(t *testing.T) {
	if got := Cut(strings.Repeat("订单", 10), 17) + Cut("短\xff", 6); got != "订单… [cut]短\uFFFD" {
		t.Errorf("got %q", got)
	}
}

func TestACutResultIsJSONWithinTheLimit(t *testing.T) {
	for _, unit := range []string{`\"`, "单", "\u2028"} {
		result := json.RawMessage(`"` + strings.Repeat(unit, ResultBytes) + `"`)
		var got struct {
			Cut   bool
			Bytes int
			Head  string
		}
		cut := CutResult(result)
		err := json.Unmarshal(cut, &got)
		if err != nil || len(cut) > ResultBytes || !got.Cut || got.Bytes != len(result) || got.Head != string(result[:len(got.Head)]) {
			t.Errorf("of %q, got %d bytes that start %.60s, and %v", unit, len(cut), cut, err)
		}
	}
}

func TestTheQuotedSizeIsNeverTooSmall(t *testing.T) {
	for _, text := range []string{"", "<plain>", `"\`, "\x01\n\t", "订单🙂\x7f", "\u2028\xff"} {
		if quoted, _ := Append(nil, text); QuotedSize(text) < len(quoted) {
			t.Errorf("%q takes %d bytes, and not %d", text, len(quoted), QuotedSize(text))
		}
	}
}
