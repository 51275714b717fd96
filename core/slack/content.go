package slack

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dunlin-im/dunlin/protocol"
)

// originChars bounds each text of an [origin].
const originChars = 200

var (
	unescape = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
	mention  = regexp.MustCompile(`<@([^<>|]+)(?:\|[^<>]*)?>`)
	// linkToken is a Slack token in a link's query, whose = may itself be escaped.
	linkToken = regexp.MustCompile(`(=|%3[Dd]|\\u003[Dd])xox[a-z](?:\.xox[a-z])?-[A-Za-z0-9-]+`)
)

// origin is what Slack knew that has no field here. It goes in metadata, under "slack".
type origin struct {
	Subtype  string `json:"subtype,omitzero"`
	BotID    string `json:"bot_id,omitzero"`
	Username string `json:"username,omitzero"`
	Purpose  string `json:"purpose,omitzero"`
	// Files are those whose bytes were not imported.
	Files []absentFile `json:"files,omitzero"`
}

type absentFile struct {
	ID       string `json:"id,omitzero"`
	Name     string `json:"name,omitzero"`
	Mimetype string `json:"mimetype,omitzero"`
	Size     int    `json:"size,omitzero"`
}

// metadata returns nil if there is nothing to say, and names as many files as fit.
func (o origin) metadata() []byte {
	if o.Subtype+o.BotID+o.Username+o.Purpose == "" && o.Files == nil {
		return nil
	}
	for {
		encoded, _ := json.Marshal(struct {
			Slack origin `json:"slack"`
		}{o}, untidy) // which leaves no way to fail
		if len(encoded) <= protocol.MaxMetadataBytes || len(o.Files) == 0 {
			return encoded
		}
		o.Files = o.Files[:len(o.Files)/2]
	}
}

func withoutTokens(text string) string {
	if !strings.Contains(text, "xox") {
		return text
	}
	return linkToken.ReplaceAllString(text, "${1}removed")
}

// convertText undoes Slack's escapes, and writes each mention as <@user_id>.
func (r *run) convertText(text string) string {
	if strings.Contains(text, "<@") {
		text = mention.ReplaceAllStringFunc(text, func(found string) string {
			user, _, _ := strings.Cut(found[len("<@"):len(found)-len(">")], "|")
			return "<@" + strings.ReplaceAll(r.userID(user), "&", "&amp;") + ">"
		})
	}
	return withoutTokens(unescape.Replace(text))
}

// splitText returns at least one piece, each within the limit of a message.
func splitText(text string) (pieces []string) {
	start, chars := 0, 0
	if len(text) > protocol.MaxTextChars {
		for at := range text {
			if chars++; chars > protocol.MaxTextChars {
				pieces, start, chars = append(pieces, text[start:at]), at, 1
			}
		}
	}
	return append(pieces, text[start:])
}

func (m *message) files() []file {
	if m.File.value != nil && len(m.Files.value) == 0 && m.Subtype != "file_comment" {
		return []file{*m.File.value}
	}
	return m.Files.value
}

// plainText returns a message's text, or failing that what Slack would show in its place, so
// that it can be read and found. A file's name does only if the file itself is absent.
func (m *message) plainText(filesAbsent bool) string {
	if own := cmp.Or(m.Text, m.Comment.value.Text); own != "" {
		return string(own)
	}
	var lines []string
	for _, raw := range m.Attachments.value {
		var attachment struct {
			Fallback text `json:"fallback"`
			Text     text `json:"text"`
			Title    text `json:"title"`
		}
		_ = json.Unmarshal(raw, &attachment, untidy) // one that is not an object says nothing
		lines = append(lines, string(cmp.Or(attachment.Text, attachment.Fallback, attachment.Title)))
	}
	if filesAbsent {
		for _, f := range m.files() {
			lines = append(lines, string(cmp.Or(f.Name, f.Title)))
		}
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// blocks returns a message's blocks and attachments, and whether all could be kept. Rich text
// is left out if there is text, which it only repeats.
func (m *message) blocks() (kept [][]byte, whole bool) {
	all, size := m.Blocks.value, 0
	for _, attachment := range m.Attachments.value {
		all = append(slices.Clip(all), slices.Concat([]byte(`{"type":"slack_attachment","attachment":`), attachment, []byte("}")))
	}
	whole = true
	for _, raw := range all {
		var block struct {
			Type text `json:"type"`
		}
		if json.Unmarshal(raw, &block, untidy) == nil && block.Type == "rich_text" && m.Text != "" {
			continue
		}
		compact := jsontext.Value(withoutTokens(string(raw)))
		// Clients get it as it is stored, so it must pass as if one of them had sent it.
		if compact.Compact() != nil || compact.Kind() != '{' || protocol.UnmarshalRequest(compact, new(jsontext.Value)) != nil || size+len(compact) > protocol.MaxBlocksBytes {
			whole = false
			continue
		}
		kept, size = append(kept, compact), size+len(compact)
	}
	return kept, whole
}
