package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	zap "github.com/blevesearch/zapx/v17"
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/parquet-go/parquet-go"
)

func wantPrinted(t *testing.T, args string, wanted ...string) {
	t.Helper()
	got := strings.Join(strings.Fields(succeed(t, "", args)), " ")
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("dunlin %s printed %q, want %q in it", args, got, want)
		}
	}
}

func TestRetentionAndHoldCommands(t *testing.T) {
	inFreshFolder(t)
	serve(t)
	succeed(t, "", "send --user ann @bob hello")
	wantPrinted(t, "retention set --keep-at-least 3y --delete-after 7y", "keep-at-least 3y, delete-after 7y", "Saved")
	wantFailure(t, "retention set --kind DM --delete-after 1y", "shorter than its keep_at_least")
	wantFailure(t, "retention set --keep-at-least 1d --token "+strings.TrimSpace(succeed(t, "", "token root --role admin")), "compliance")
	wantPrinted(t, "retention set --keep-at-least inherit", "keep-at-least never")

	wantFailure(t, "hold create --matter m", "--all")
	wantFailure(t, "hold create --matter m --all --to 03/04/2024", "ambiguous")
	wantPrinted(t, "hold create --matter m --user bob --from 2024-03 --to 2024-03-31 --time-zone Europe/Paris", "2024-03-01 00:00:00 CET 2024-03-31 23:59:59 CEST @bob")
	wantPrinted(t, "hold amend m --all-dates --user cat", "m in force - - @bob @cat")

	wantPrinted(t, "retention set --delete-after 1us --dry-run", "destroy 1 message in 1 channel (holds keep some, unseen, until their release: m)")
	wantFailure(t, "retention set --delete-after 1us", "add --yes")
	wantPrinted(t, "retention show", "delete-after 7y", "local hot 1 ", "destroy 0 messages")
	wantPrinted(t, "hold release m", "released")
	wantPrinted(t, "hold list", "No hold")
	wantPrinted(t, "hold list --released", "@cat")
}

func TestErasedWordsAreInNoFile(t *testing.T) {
	const erased, kept = "zanzibarquokka", "marmaladeheron"
	inFreshFolder(t)
	_, stop := serve(t)
	say := func(user, peer, word string) {
		succeed(t, "", fmt.Sprintf("send --user %s @%s %s", user, peer, strings.Repeat(word+",", 40)))
	}
	found := func(word string) bool {
		return strings.Contains(succeed(t, "", "search --json --user bob "+word), word)
	}
	coolDown := func() []string {
		succeed(t, "", "retention set --cold-after 1us")
		succeed(t, "", "tiering run")
		succeed(t, "", "retention set --cold-after never")
		return filesHolding(t, kept)[".parquet"]
	}
	say("eve", "bob", erased)
	say("bob", "eve", kept)
	if cold := coolDown(); len(cold) != 1 {
		t.Fatalf("the cold files are %q", cold)
	}
	say("eve", "bob", erased)
	say("bob", "eve", kept)
	// An erasure of somebody else puts what is in memory into tables.
	wantPrinted(t, "erase --user nobody --yes", "destroyed 0 0 0 0 0")
	say("eve", "bob", erased)
	for deadline := time.Now().Add(time.Minute); !found(erased); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the word was never indexed")
		}
	}
	before := filesHolding(t, erased)
	for _, kind := range []string{".parquet", ".sst", ".log", ".zap"} {
		if len(before[kind]) == 0 {
			t.Errorf("before the erasure no %s file has the word, so its absence would prove nothing: %q", kind, before)
		}
	}

	wantFailure(t, "erase --user eve", "add --yes")
	wantPrinted(t, "erase --user eve --dry-run", "would be destroyed 3 ")
	wantPrinted(t, "erase --user eve --yes", "destroyed 3 ", "done")
	wantPrinted(t, "erase --user eve --status", "destroyed 3 ")
	if left := filesHolding(t, erased); len(left) > 0 || found(erased) {
		t.Errorf("the word is still in %q, or search finds it", left)
	}
	cold := filesHolding(t, kept)[".parquet"]
	if history := succeed(t, "", "history --user bob @eve --json"); strings.Count(history, kept) != 80 || !found(kept) || len(cold) != 1 {
		t.Errorf("the other's messages are %s, in %q", history, cold)
	}

	say("cat", "dan", kept) // so he is in a channel of the file, and has said nothing there
	cold = coolDown()
	say("cat", "bob", "later")
	say("dan", "cat", erased)
	wantPrinted(t, "erase --user dan --yes", "destroyed 1 ")
	if now := filesHolding(t, kept)[".parquet"]; !slices.Equal(now, cold) {
		t.Errorf("erasing a user who has nothing in a cold file turned %q into %q", cold, now)
	}
	stop()
	serve(t)
	wantPrinted(t, "history --user bob @cat", "later")
}

// filesHolding decodes every file of the data folder, and returns those that hold a word, by extension.
func filesHolding(t *testing.T, word string) map[string][]string {
	t.Helper()
	return filesHoldingIn(t, defaultData, word)
}

func filesHoldingIn(t *testing.T, folder, word string) map[string][]string {
	t.Helper()
	decoders := map[string]func(path string, to *bytes.Buffer) error{".sst": decodeTable, ".zap": decodeSegment, ".parquet": decodeParquet}
	holding := make(map[string][]string)
	check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		decoded := bytes.NewBuffer(content)
		if decode := decoders[filepath.Ext(path)]; decode != nil && err == nil {
			err = decode(path, decoded)
		}
		if bytes.Contains(decoded.Bytes(), []byte(word)) {
			holding[filepath.Ext(path)] = append(holding[filepath.Ext(path)], path)
		}
		if _, gone := os.Stat(path); gone != nil {
			return nil //nolint:nilerr // the server has replaced it meanwhile
		}
		return err
	}))
	return holding
}

// decodeTable gives every version of every key in one of Pebble's tables. Its logs are not compressed.
func decodeTable(path string, to *bytes.Buffer) error {
	file, err := vfs.Default.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return err
	}
	options := new(pebble.Options)
	options.EnsureDefaults()
	table, err := sstable.NewReader(context.Background(), readable, options.MakeReaderOptions())
	if err != nil {
		return err
	}
	defer table.Close()
	rows, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return err
	}
	for row := rows.First(); row != nil && err == nil; row = rows.Next() {
		var value []byte
		value, _, err = row.Value(nil)
		to.Write(row.K.UserKey)
		to.Write(value)
	}
	return errors.Join(err, rows.Close())
}

// decodeSegment gives the terms and the documents, deleted ones too, of one of Bleve's files.
func decodeSegment(path string, to *bytes.Buffer) error {
	segment, err := new(zap.ZapPlugin).Open(path)
	if err != nil {
		return nil // it is still being written
	}
	defer segment.Close()
	for number := range segment.Count() {
		err = errors.Join(err, segment.VisitStoredFields(number, func(_ string, _ byte, value []byte, _ []uint64) bool {
			to.Write(value)
			return true
		}))
	}
	for _, field := range segment.Fields() {
		dictionary, err := segment.Dictionary(field)
		if err != nil {
			return err
		}
		terms := dictionary.AutomatonIterator(nil, nil, nil)
		for term, _ := terms.Next(); term != nil; term, _ = terms.Next() {
			to.WriteString(term.Term)
		}
	}
	return err
}

func decodeParquet(_ string, to *bytes.Buffer) error {
	reader := parquet.NewReader(bytes.NewReader(bytes.Clone(to.Bytes())))
	for rows := make([]parquet.Row, 1); ; {
		n, err := reader.ReadRows(rows)
		for _, value := range slices.Concat(rows[:n]...) {
			to.Write(value.Bytes())
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
