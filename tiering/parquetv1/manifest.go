package parquetv1

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	extension = ".parquet"
	// longestEscape keeps a folder's name within what file systems allow.
	longestEscape = 200
)

// Manifest describes a file to other readers, and lies beside it as JSON. Dunlin itself
// trusts only the file.
type Manifest struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	Key       string `json:"key"`
	Size      int64  `json:"size"`
	SHA256    string `json:"sha256"`
	Events    int64  `json:"events"`
	// Messages includes replies.
	Messages int64       `json:"messages"`
	FirstTS  protocol.TS `json:"first_ts"`
	LastTS   protocol.TS `json:"last_ts"`
	Channels []Span      `json:"channels"`
}

// Span is a channel's rows in one file.
type Span struct {
	ChannelID string      `json:"channel_id"`
	FirstSeq  uint64      `json:"first_seq"`
	LastSeq   uint64      `json:"last_seq"`
	FirstTS   protocol.TS `json:"first_ts"`
	LastTS    protocol.TS `json:"last_ts"`
	Events    int64       `json:"events"`
	Messages  int64       `json:"messages"`
}

// ManifestKey returns the key of a file's manifest.
func ManifestKey(key string) string { return strings.TrimSuffix(key, extension) + ".json" }

// Date returns the day of a ts, as keys have it.
func Date(ts int64) string { return time.UnixMicro(ts).UTC().Format(time.DateOnly) }

func keyOf(m *Manifest, id string) string {
	first, last := Date(int64(m.FirstTS)), Date(int64(m.LastTS))
	return fmt.Sprintf("%syear=%s/%s_%s_%s%s", Prefix(m.Workspace), first[:4], first, last, id, extension)
}

// LastDate returns the day of a file's latest event.
func LastDate(key string) string {
	_, rest, _ := strings.Cut(path.Base(key), "_")
	date, _, _ := strings.Cut(rest, "_")
	return date
}

// ID returns the id that a file was closed with.
func ID(key string) string { return strings.TrimSuffix(key[strings.LastIndex(key, "_")+1:], extension) }

// Prefix returns what the keys of a workspace's files start with, and no other's. Each byte
// of the id but a-z, 0-9, "-" and "_" is written as in a URL, in lower case, so two ids
// differ on any file system. A long id goes on in a folder named more=.
func Prefix(workspace string) string {
	var escaped strings.Builder
	for i, start := 0, 0; i < len(workspace); i++ {
		if escaped.Len()-start >= longestEscape {
			escaped.WriteString("/more=")
			start = escaped.Len()
		}
		if c := workspace[i]; (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_' {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02x", c)
		}
	}
	return fmt.Sprintf("history/v%d/workspace=%s/", Version, escaped.String())
}
