package main

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	firstLine  = `{"channel":"#go","user":"ann","text":" hi\r\n","n":1}`
	secondLine = `{"text":"é","user":"bob","channel":"#go","reply_to":1}`
)

func TestReadLogTakesFilesAsPeopleSaveThem(t *testing.T) {
	for _, tt := range []struct {
		name, file   string
		secondNumber int
	}{
		{"plain", firstLine + "\n" + secondLine + "\n", 2},
		{"no last newline", firstLine + "\n" + secondLine, 2},
		{"BOM and CRLF", "\ufeff" + firstLine + "\r\n" + secondLine + "\r\n", 2},
		{"blank lines", firstLine + "\n\n \t\r\n" + secondLine + "\n\n", 4},
	} {
		t.Run(tt.name, func(t *testing.T) {
			log, err := readLog(strings.NewReader(tt.file), 99)
			if err != nil {
				t.Fatal(err)
			}
			want := []logLine{{1, "ann", " hi\r\n", 0}, {tt.secondNumber, "bob", "é", 1}}
			if len(log.channels) != 1 || !slices.Equal(log.channels[0].lines, want) {
				t.Errorf("read %+v, want %+v", log.channels[0], want)
			}
		})
	}
}

func TestReadLogNamesTheLineOfAFault(t *testing.T) {
	for name, line := range map[string]string{
		"not JSON":      `ann: hi`,
		"an array":      `["#go","ann","hi"]`,
		"cut short":     `{"channel":"#go","user":"ann"`,
		"no channel":    `{"user":"ann","text":"hi"}`,
		"no user":       `{"channel":"#go","text":"hi"}`,
		"no text":       `{"channel":"#go","user":"ann","text":null}`,
		"a number":      `{"channel":"#go","user":7,"text":"hi"}`,
		"no parent":     `{"channel":"#go","user":"ann","text":"hi","n":2,"reply_to":2}`,
		"not UTF-8":     `{"channel":"#go","user":"ann","text":"caf` + "\xe9" + `"}`,
		"too much text": `{"channel":"#go","user":"ann","text":"` + strings.Repeat("x", 40_001) + `"}`,
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readLog(strings.NewReader("\ufeff"+firstLine+"\n\n"+line+"\n"), 99)
			if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") {
				t.Errorf("readLog = %v, want a fault in line 3", err)
			}
		})
	}
}

func TestOpenLogUnzipsAndNoticesACut(t *testing.T) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write([]byte(firstLine + "\n" + secondLine + "\n"))
	writer.Close()
	open := func(content []byte) (*chatLog, error) {
		path := filepath.Join(t.TempDir(), "log.jsonl.gz")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return openLog(path, 99)
	}
	if log, err := open(zipped.Bytes()); err != nil || log.messages != 2 {
		t.Errorf("the whole file gave %+v, %v", log, err)
	}
	if _, err := open(zipped.Bytes()[:zipped.Len()-4]); err == nil {
		t.Error("a file that is cut short was accepted")
	}
}
