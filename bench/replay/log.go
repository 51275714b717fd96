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
	users             map[string]int
	messages, replies int
}

type logChannel struct {
	// name is the log's. It need not be a valid id, so the server knows the channel as id.
	name, id string
	index    int
	lines    []logLine
	// places gives the place of each line that has an n.
	places map[int64]int
}

type logLine struct {
	number     int
	user, text string
	// parent is the place in its channel, from 1, of the line that it answers, or zero.
	parent int
}

// record is a line as the file has it.
type record struct {
	Channel string `json:"channel"`
	User    string `json:"user"`
	Text    string `json:"text"`
	N       *int64 `json:"n"`
	ReplyTo *int64 `json:"reply_to"`
}

// openLog keeps the first head lines of each channel.
func openLog(path string, head int) (*chatLog, error) {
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
	log, err := readLog(source, head)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return log, nil
}

func readLog(source io.Reader, head int) (*chatLog, error) {
	log := &chatLog{users: map[string]int{}}
	byName := map[string]*logChannel{}
	scanner := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLineBytes)
	number := 1
	for ; scanner.Scan(); number++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		line, err := parseLine(scanner.Bytes())
		if err != nil {
			// A file that is cut short ends in half a line, and is the better explanation.
			return nil, fmt.Errorf("line %d: %w", number, cmp.Or(scanner.Err(), err))
		}
		name := line.Channel
		if byName[name] == nil {
			byName[name] = &logChannel{name: name, index: len(byName), id: fmt.Sprintf("channel-%d", len(byName)+1), places: map[int64]int{}}
			log.channels = append(log.channels, byName[name])
		}
		if len(byName[name].lines) == head {
			continue
		}
		if _, known := log.users[line.User]; !known {
			log.users[line.User] = len(log.users)
		}
		if err := byName[name].add(number, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if log.messages++; line.ReplyTo != nil {
			log.replies++
		}
	}
	if err := scanner.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	if log.messages == 0 {
		return nil, errors.New("it holds no messages")
	}
	return log, nil
}

func (c *logChannel) add(number int, r record) error {
	line := logLine{number: number, user: r.User, text: r.Text}
	if r.ReplyTo != nil {
		if line.parent = c.places[*r.ReplyTo]; line.parent == 0 {
			return fmt.Errorf(`"reply_to" is %d, but no earlier line of its channel has that "n"`, *r.ReplyTo)
		}
	}
	if c.lines = append(c.lines, line); r.N != nil {
		c.places[*r.N] = len(c.lines)
	}
	return nil
}

// parseLine refuses here what the server would refuse minutes into the replay.
func parseLine(data []byte) (r record, _ error) {
	if err := protocol.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("expected one JSON object with the strings channel, user and text, and perhaps the numbers n and reply_to: %w", err)
	}
	switch {
	case r.Channel == "":
		return r, errors.New(`"channel" is missing or empty`)
	case r.Text == "":
		return r, errors.New(`"text" is missing or empty`)
	}
	send := protocol.SendRequest{ChannelID: "any", Text: r.Text}
	return r, cmp.Or(protocol.CheckID(`"user"`, r.User), send.Validate())
}

// summary ends with a digest of the content, by which two files can be told to hold the same log.
func (l *chatLog) summary() string {
	digest := sha256.New()
	for _, channel := range l.channels {
		for _, line := range channel.lines {
			fmt.Fprintf(digest, "%q%q%q%d", channel.name, line.user, line.text, line.parent)
		}
	}
	return fmt.Sprintf("%d messages, %d of them replies, by %d users in %d channels (digest %x)", l.messages, l.replies, len(l.users), len(l.channels), digest.Sum(nil)[:6])
}
