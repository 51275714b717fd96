package searchtest

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/query"
	"github.com/dunlin-im/dunlin/protocol"
)

// Line is one message of a corpus.
type Line struct {
	Channel string `json:"channel"`
	User    string `json:"user"`
	Text    string `json:"text"`
	// N numbers the lines of a channel, and ReplyTo is that of an earlier one.
	N       int       `json:"n"`
	ReplyTo *int      `json:"reply_to"`
	Time    time.Time `json:"time"`
}

// ReadLog reads a chat log in JSON Lines, which is compressed if its name ends in .gz.
func ReadLog(path string) ([]Line, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var source io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if source, err = gzip.NewReader(file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	var lines []Line
	for decoder := jsontext.NewDecoder(source); ; {
		var line Line
		if err := json.UnmarshalDecode(decoder, &line); errors.Is(err, io.EOF) && len(lines) > 0 {
			return lines, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: message %d: %w", path, len(lines)+1, err)
		}
		lines = append(lines, line)
	}
}

// LogFromEnvironment reads the chat log at CHAT_LOG.
func LogFromEnvironment(t *testing.T) []Line {
	t.Helper()
	lines, err := ReadLog(os.Getenv("CHAT_LOG"))
	if err != nil {
		t.Fatalf("set CHAT_LOG to the absolute path of a JSON Lines chat log: %v", err)
	}
	return lines
}

var vocabulary = strings.Fields(`the to a is it I you and in of deploy deployed deployment server Server SERVERS
	build broke fixed café CAFE Straße naïve ｗｉｄｅ привет ёлка мой мои Ελλάδα مَرْحَبًا שלום हिन्दी 東京 京都 東京都に行きます
	会议 明天开会。 서울에서 서울 กินข้าว ข้าว ສະບາຍດີ សួស្តី မင်္ဂလာပါ 👍 👍🏽 ❤️ 👩‍💻 🇯🇵 C C++ C# notepad++ getUserName user_name
	/etc/nginx/nginx.conf report-2026.pdf https://example.com/a?b=c#d ann@example.com --force don't (really) 3.14 ?! AND OR * \`)

// Generated returns seeded text in many scripts, in which a few words are common.
func Generated(seed uint64, count int) []Line {
	random := rand.New(rand.NewPCG(seed, 0))
	lines := make([]Line, count)
	for i := range lines {
		words := make([]string, 1+random.IntN(1+random.IntN(30)))
		for w := range words {
			words[w] = vocabulary[random.IntN(1+random.IntN(len(vocabulary)))]
		}
		lines[i] = Line{Channel: fmt.Sprint("channel-", random.IntN(12)), User: fmt.Sprint("user", random.IntN(8)), Text: strings.Join(words, " ")}
	}
	return lines
}

// corpusStart and corpusSpan are when a corpus's messages were sent.
var corpusStart, corpusSpan = time.Date(2026, time.January, 20, 0, 0, 0, 0, time.UTC), 60 * 24 * time.Hour

// Documents returns a corpus as it would be indexed. Some messages become replies and
// some get a file.
func Documents(lines []Line) []index.Document {
	docs := make([]index.Document, len(lines))
	seqs := map[string]uint64{}
	for i, line := range lines {
		seqs[line.Channel]++
		sent := corpusStart.Add(corpusSpan / time.Duration(len(lines)) * time.Duration(i))
		message := query.Message{User: line.User, Text: line.Text, Reply: i%5 == 0}
		if i%50 == 0 {
			message.FileNames = []string{"notes.txt"}
		}
		d := &docs[i]
		d.Key = index.Key{Workspace: workspace, Channel: line.Channel, Seq: seqs[line.Channel], TS: protocol.TSOf(sent)}
		d.Version = d.Seq
		d.Terms, d.Tags = message.Describe()
	}
	return docs
}

// Queries returns seeded queries, as people would type them, of every kind. Their words
// come from the corpus, each as often as it is used there.
func Queries(seed uint64, lines []Line, count int) []string {
	random := rand.New(rand.NewPCG(seed, 1))
	queries := make([]string, count)
	for i := range queries {
		line := lines[random.IntN(len(lines))]
		words := append(strings.Fields(line.Text), "notes")
		at := random.IntN(max(1, len(words)-1))
		word, other, run := words[at], words[random.IntN(len(words))], words[at:min(at+2+random.IntN(2), len(words))]
		letters := []rune(word)
		date := corpusStart.Add(time.Duration(random.Int64N(int64(corpusSpan)))).Format(time.DateOnly)
		forms := []string{
			word, strings.ToUpper(word), word + " " + other, strings.Join(run, " "), `"` + strings.Join(run, " ") + `"`,
			string(letters[:1+random.IntN(len(letters))]) + "*",
			word + " -" + other, word + ` -"` + strings.Join(run, " ") + `"`,
			word + " from:" + line.User, word + " in:" + line.Channel, word + " is:thread", word + " has:file",
			word + " " + [...]string{"before:", "after:", "on:"}[random.IntN(3)] + date,
		}
		queries[i] = forms[i%len(forms)]
	}
	return queries
}
