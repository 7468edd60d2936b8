package wire

import (
	"bytes"
	"fmt"
	"reflect"
)

// Payload decodes a run's payload, which is null if its job has none. encoding/json would take null for the zero value
// of any type, and a handler would then work on order 0.
func Payload[P any](text []byte) (payload P, err error) {
	if wanted := reflect.TypeFor[P](); string(bytes.TrimSpace(text)) == "null" && !mayBeMissing(wanted) {
		return payload, fmt.Errorf("it is missing; give the job one, or take a pointer to %v", wanted)
	}
	err = Unmarshal(text, &payload)
	return payload, err
}

func mayBeMissing(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice, reflect.Interface:
		return true
	case reflect.Struct:
		return t.NumField() == 0
	}
	return false
}
