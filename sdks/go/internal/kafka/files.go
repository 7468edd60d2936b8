package kafka

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxFileBytes = 1 << 20

var (
	// inFile matches the name of a variable that gives another as a file.
	inFile = regexp.MustCompile(`^(TICKLINE_(?:KAFKA_.+|TOPIC_PREFIX|CONCURRENCY|DRAIN_TIMEOUT|GRACE))_FILE$`)
	// ownFile matches the variables of properties whose own names end in .file.
	ownFile = regexp.MustCompile(`_SASL_OAUTHBEARER_(TOKEN|ASSERTION(_PRIVATE_KEY|(_JWT)?_TEMPLATE)?)_FILE$`)
)

// Variables returns the entries of environ that are not empty, with each of the worker's TICKLINE_X_FILE replaced by
// TICKLINE_X and the file's text. No error repeats a path, as the secret itself may be in its place.
func Variables(environ []string) (map[string]string, error) {
	variables := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); value != "" {
			variables[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !inFile.MatchString(name) || ownFile.MatchString(name) {
			continue
		}
		given := strings.TrimSuffix(name, "_FILE")
		if variables[given] != "" {
			return nil, fmt.Errorf("%s and %s are both set; unset one", given, name)
		}
		if strings.HasSuffix(given, "_LOCATION") {
			return nil, fmt.Errorf("%s names a file itself; set it in place of %s", given, name)
		}
		value, err := readValue(variables[name])
		if err != nil {
			return nil, fmt.Errorf("cannot use the file that %s names: %w", name, err)
		}
		delete(variables, name)
		variables[given] = value
	}
	return variables, nil
}

// readValue returns a file's text, without what editors and echo add around it.
func readValue(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	value := strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	switch {
	case err != nil:
		return "", errors.Unwrap(err)
	case len(content) > maxFileBytes:
		return "", errors.New("it is larger than 1 MiB")
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return "", errors.New("it must be saved as UTF-8 text")
	case value == "":
		return "", errors.New("it is empty")
	}
	return value, nil
}
