package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dunlin-im/dunlin/protocol"
)

// maxLineBytes leaves room beside the longest message for fields that are ignored.
const maxLineBytes = 16 << 20

// chatLog is a log's messages by channel, in the order of first appearance.
type chatLog struct {
	channels []*logChannel
	// users numbers the authors.
	users    map[string]int
	messages int
}

type logChannel struct {
	// name is the log's. It need not be a valid id, so the server knows the channel as id.
	name, id string
	index    int
	lines    []logLine
}

type logLine struct {
	number     int
	user, text string
}

func openLog(path string) (*chatLog, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var source io.Reader = file
	if strings.HasSuffix(strings.ToLower(path), ".gz") {
		if source, err = gzip.NewReader(file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	log, err := readLog(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return log, nil
}

func readLog(source io.Reader) (*chatLog, error) {
	log := &chatLog{users: map[string]int{}}
	byName := map[string]*logChannel{}
	scanner := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLineBytes)
	number := 1
	for ; scanner.Scan(); number++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		name, line, err := parseLine(scanner.Bytes())
		if err != nil {
			// A file that is cut short ends in half a line, and is the better explanation.
			return nil, fmt.Errorf("line %d: %w", number, cmp.Or(scanner.Err(), err))
		}
		if byName[name] == nil {
			byName[name] = &logChannel{name: name, index: len(byName), id: fmt.Sprintf("channel-%d", len(byName)+1)}
			log.channels = append(log.channels, byName[name])
		}
		if _, known := log.users[line.user]; !known {
			log.users[line.user] = len(log.users)
		}
		line.number = number
		byName[name].lines = append(byName[name].lines, line)
		log.messages++
	}
	if err := scanner.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	if log.messages == 0 {
		return nil, errors.New("it holds no messages")
	}
	return log, nil
}

// parseLine refuses here what the server would refuse minutes into the replay.
func parseLine(data []byte) (channel string, line logLine, err error) {
	var fields struct {
		Channel string `json:"channel"`
		User    string `json:"user"`
		Text    string `json:"text"`
	}
	if err := protocol.Unmarshal(data, &fields); err != nil {
		return "", line, fmt.Errorf("expected one JSON object with the strings channel, user and text: %w", err)
	}
	switch {
	case fields.Channel == "":
		return "", line, errors.New(`"channel" is missing or empty`)
	case fields.Text == "":
		return "", line, errors.New(`"text" is missing or empty`)
	}
	send := protocol.SendRequest{ChannelID: "any", Text: fields.Text}
	return fields.Channel, logLine{user: fields.User, text: fields.Text}, cmp.Or(protocol.CheckID(`"user"`, fields.User), send.Validate())
}

// summary ends with a digest of the content, by which two files can be told to hold the same log.
func (l *chatLog) summary() string {
	digest := sha256.New()
	for _, channel := range l.channels {
		for _, line := range channel.lines {
			fmt.Fprintf(digest, "%q%q%q", channel.name, line.user, line.text)
		}
	}
	return fmt.Sprintf("%d messages by %d users in %d channels (digest %x)", l.messages, len(l.users), len(l.channels), digest.Sum(nil)[:6])
}
