package limitstest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// trial tries one limit, on a server of its own.
type trial struct {
	// what is the first cell of the limit's row in the docs, or a name for one that is in prose.
	what string
	run  func(*client)
	// flags are the server's. Without any, its rate limits are off.
	flags []string
	// memory replaces the usual cap, in MiB.
	memory uint64
	// elsewhere, in place of run, names the test of a limit that needs a clock of its own to reach.
	elsewhere string
}

func trials() []trial {
	return slices.Concat(sizeTrials(), countTrials(), outputTrials(), rateTrials())
}

func readAll(t *testing.T, pattern string) (all string) {
	for _, file := range must(filepath.Glob(pattern))(t) {
		all += string(must(os.ReadFile(file))(t)) + "\n"
	}
	return all
}

var limitTable = regexp.MustCompile(`(?m)^\| what \| limit \|.*\n.*\n((?:\|.*\n)+)`)

func TestEveryRowOfTheDocsHasATrial(t *testing.T) {
	rows := 0
	for _, table := range limitTable.FindAllStringSubmatch(readAll(t, "../../docs/*.md"), -1) {
		for row := range strings.Lines(table[1]) {
			what, _, _ := strings.Cut(strings.TrimPrefix(row, "| "), " | ")
			if rows++; !slices.ContainsFunc(trials(), func(tried trial) bool { return tried.what == what }) {
				t.Errorf("the docs limit %s, and no trial has that name", what)
			}
		}
	}
	if rows < 50 {
		t.Errorf("only %d rows were found", rows)
	}
	for _, tried := range trials() {
		if folder, name, named := strings.Cut(tried.elsewhere, " "); named && !strings.Contains(readAll(t, "../../"+folder+"/*_test.go"), "func "+name+"(") {
			t.Errorf("there is no test %s, for %s", tried.elsewhere, tried.what)
		}
	}
}

// untried says why no trial reaches a limit of package protocol.
var untried = map[string]string{
	"MaxZipFiles":          "an export of 500,000 files takes minutes",
	"MaxRetentionChannels": "each of 2,000 changes is committed to every shard",
	"MaxOpenReports":       "at 20 an hour it takes five hours; core/people tries it",
}

func TestEveryLimitOfTheProtocolHasATrial(t *testing.T) {
	source := readAll(t, "*_test.go")
	for _, match := range regexp.MustCompile(`(?m)^(?:\t|const )(Max\w+) += `).FindAllStringSubmatch(readAll(t, "../../protocol/*.go"), -1) {
		if name := match[1]; untried[name] == "" && !strings.Contains(source, "protocol."+name) {
			t.Errorf("no trial uses protocol.%s", name)
		}
	}
}
