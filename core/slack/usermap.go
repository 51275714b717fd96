package slack

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dunlin-im/dunlin/protocol"
)

// The headings of a user map's columns, in lower case and with only their letters.
var (
	notLetters    = regexp.MustCompile(`[^a-z]+`)
	slackHeading  = regexp.MustCompile(`^((slack|old|source|from)(user)?(id|email|name|handle)?|email)$`)
	dunlinHeading = regexp.MustCompile(`^((dunlin|new|target|to)(user)?(id)?|user(id)?|id|sub)$`)
)

// mapping is one row of a user map.
type mapping struct {
	line        int
	slack, here string
}

type csvRow struct {
	line  int
	cells []string
}

func badMap(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeInvalidArgument, "the user map "+format, args...)
}

// parseUserMap reads a CSV of Slack's users, by id, email or handle, and their ids here. Its
// separator is whichever gives a row of headings, or else the most rows of two cells.
func parseUserMap(saved []byte) (best []mapping, _ error) {
	saved, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, badMap("is not text: %v", err)
	}
	saved = bytes.ReplaceAll(bytes.ReplaceAll(saved, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	var bestRows []csvRow
	for _, separator := range ",;\t|" {
		rows := readRows(saved, separator)
		for i, row := range rows {
			if from, to := findHeadings(row.cells); from >= 0 && to >= 0 {
				return checkMappings(underHeadings(rows[i+1:], from, to))
			}
		}
		if found := pairsAmong(rows); len(found) > len(best) {
			best, bestRows = found, rows
		}
	}
	for _, row := range bestRows {
		if cells := filled(row.cells); len(cells) > 2 && row.line > best[0].line {
			return nil, badMap("has %d cells on line %d: head the two columns that count slack_id and user_id", len(cells), row.line)
		}
	}
	return checkMappings(best)
}

func readRows(saved []byte, separator rune) (rows []csvRow) {
	reader := csv.NewReader(bytes.NewReader(saved))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows
		} else if err != nil {
			return nil
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		line, _ := reader.FieldPos(0)
		rows = append(rows, csvRow{line, cells})
	}
}

func filled(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" })
}

// findHeadings returns -1 for a column that is not there. Of several it takes the plainest.
func findHeadings(cells []string) (from, to int) {
	find := func(heading *regexp.Regexp, plainest string) int {
		found := -1
		for i, cell := range cells {
			// A heading has no digits or @, where a user's id often has.
			name := notLetters.ReplaceAllString(strings.ToLower(cell), "")
			if !strings.ContainsAny(cell, "0123456789@") && heading.MatchString(name) && (found < 0 || strings.HasPrefix(name, plainest)) {
				if found = i; strings.HasPrefix(name, plainest) && strings.HasSuffix(name, "id") {
					break
				}
			}
		}
		return found
	}
	return find(slackHeading, "slack"), find(dunlinHeading, "dunlin")
}

// underHeadings leaves out a user whose id here is blank, who keeps Slack's.
func underHeadings(rows []csvRow, from, to int) (found []mapping) {
	for _, row := range rows {
		if again, _ := findHeadings(row.cells); len(row.cells) > max(from, to) && row.cells[to] != "" && again != from {
			found = append(found, mapping{row.line, row.cells[from], row.cells[to]})
		}
	}
	return found
}

func pairsAmong(rows []csvRow) (found []mapping) {
	for _, row := range rows {
		if cells := filled(row.cells); len(cells) == 2 {
			found = append(found, mapping{row.line, cells[0], cells[1]})
		}
	}
	return found
}

func checkMappings(all []mapping) ([]mapping, error) {
	if len(all) == 0 {
		return nil, badMap("has no row with a Slack user and an id here: it needs two columns, such as slack_id and user_id")
	}
	for _, m := range all {
		if !utf8.ValidString(m.slack + m.here) {
			return nil, badMap("is not UTF-8 on line %d: save it as CSV UTF-8", m.line)
		}
		if m.slack == "" {
			return nil, badMap("names no Slack user on line %d", m.line)
		}
		if err := protocol.CheckID("the id", m.here); err != nil {
			return nil, badMap("is wrong on line %d: %s", m.line, protocol.AsError(err).Detail)
		}
	}
	return all, nil
}

// resolve returns the ids here of the export's users, by Slack's id.
func (e *export) resolve(rows []mapping) (map[string]string, error) {
	ids := slices.Sorted(maps.Keys(e.users))
	// An id counts before an address, and that before a handle.
	named := map[string][]string{}
	for _, nameOf := range []func(id string) string{
		func(id string) string { return e.users[id].handle }, func(id string) string { return e.users[id].email }, func(id string) string { return id },
	} {
		these := map[string][]string{}
		for _, id := range ids {
			name := folded(nameOf(id))
			these[name] = append(these[name], id)
		}
		maps.Copy(named, these)
	}
	resolved, lines := map[string]string{}, map[string]int{}
	for _, row := range rows {
		users := named[folded(strings.TrimPrefix(row.slack, "@"))]
		if e.users[row.slack] != nil {
			users = []string{row.slack}
		}
		switch {
		case len(users) == 0 || row.slack == "@":
			e.notes.note(unusedMapping, fmt.Sprintf("line %d", row.line))
		case len(users) > 1:
			return nil, badMap("could mean %s or %s on line %d: give Slack's id", users[0], users[1], row.line)
		case lines[users[0]] != 0 && resolved[users[0]] != row.here:
			return nil, badMap("gives %s one id on line %d and another on line %d", users[0], lines[users[0]], row.line)
		default:
			resolved[users[0]], lines[users[0]] = row.here, row.line
		}
	}
	if len(resolved) == 0 {
		return nil, badMap("names nobody in the export: Slack's id, email or handle goes first, or under the heading slack_id")
	}
	return resolved, nil
}
