package servicestest

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/protocol"
)

// DuckDB runs SQL in a folder, and returns the rows of its one query, which are decoded
// from JSON by their columns' names. DuckDB may fetch no extension.
func DuckDB[Row any](t testing.TB, dir, sql string) (rows []Row) {
	t.Helper()
	ctx := bounded(t)
	program, err := services.DuckDB(ctx, services.Options{Progress: t.Output()})
	check(t, err)
	command := exec.CommandContext(ctx, program, "-no-init", "-bail", "-jsonlines", "-cmd", "SET autoinstall_known_extensions = false")
	command.Dir, command.Stdin, command.Stderr = dir, strings.NewReader(sql+"\n;"), t.Output()
	printed, err := command.Output()
	check(t, err)
	if printed = bytes.TrimSpace(printed); string(printed) == "{" {
		return nil // which is how it prints no rows
	}
	for line := range bytes.Lines(printed) {
		var row Row
		check(t, protocol.Unmarshal(line, &row))
		rows = append(rows, row)
	}
	return rows
}
