package wire

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

func refusal[P any](text string) error {
	_, err := Payload[P]([]byte(text))
	return err
}

func TestAPayloadMayBeMissingOnlyForATypeThatCanShowIt(t *testing.T) {
	type order struct{ ID int64 }
	for i, read := range []func(string) error{
		refusal[*order], refusal[map[string]int], refusal[[]int], refusal[any], refusal[struct{}], refusal[json.RawMessage],
	} {
		if err := read("null"); err != nil {
			t.Errorf("type %d: %v", i, err)
		}
	}
	for i, read := range []func(string) error{
		refusal[order], refusal[int], refusal[string], refusal[bool], refusal[[2]int], refusal[time.Time],
	} {
		if err := read(" null\n"); !strings.Contains(fmt.Sprint(err), "it is missing") {
			t.Errorf("type %d: %v", i, err)
		}
	}
	for _, err := range []error{refusal[order]("{}"), refusal[int]("0"), refusal[string](`"null"`)} {
		if err != nil {
			t.Error(err)
		}
	}
}
