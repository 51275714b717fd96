package audit

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	leftOut = "(left out)"
	// parameterBytes is about the most of a request that is kept.
	parameterBytes = 32 << 10
	// valueBytes is about what a value costs beyond its text.
	valueBytes = 16
)

// The log outlives erasure, so it keeps the text of a field only if the field is known to
// hold an id, a time or a choice. Numbers and booleans are always kept.
var (
	plainField = regexp.MustCompile(`^(.*_(ids?|ts|after|users|channels)|id|ts|type|kind|region|regions|home|members|user|users|as_user|from_user|channel|channels|files|emoji|` +
		`matter|hold|format|from|to|time_zone|keep_at_least|inherit|ttl|muted_until|event_types|provider|sort|order|action|role|outcome|` +
		`after|oldest|latest|limit|dry_run|confirm|resolved)$`)
	fieldName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)
)

// Parameters returns what the log keeps of a request's query and JSON body, and the channels
// that they name. A body that is not an object adds nothing.
func Parameters(query url.Values, body []byte) (kept protocol.RawJSON, channelIDs []string) {
	var fields map[string]any // of any request at all
	if protocol.UnmarshalRequest(body, &fields) != nil || fields == nil {
		fields = make(map[string]any)
	}
	for name := range query {
		if _, inBody := fields[name]; !inBody {
			fields[name] = query.Get(name)
		}
	}
	if len(fields) == 0 {
		return nil, nil
	}
	s := sieve{room: parameterBytes}
	kept, _ = protocol.Marshal(s.object(fields)) // the sieve lets through only what encodes
	return kept, s.channelIDs
}

type sieve struct {
	room       int
	channelIDs []string
}

func (s *sieve) object(fields map[string]any) map[string]any {
	kept := make(map[string]any)
	names := slices.Sorted(maps.Keys(fields))
	// Lists come last, so that a long one crowds out nothing else.
	isList := func(name string) bool { _, is := fields[name].([]any); return is }
	lists := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isList(name) })
	for _, name := range append(slices.DeleteFunc(names, isList), lists...) {
		if s.room -= len(name); s.room < -parameterBytes/2 || !fieldName.MatchString(name) {
			kept["..."] = leftOut
			continue
		}
		kept[name] = s.value(name, fields[name])
	}
	return kept
}

func (s *sieve) value(name string, value any) any {
	if s.room -= valueBytes; name == "metadata" || name == "blocks" || name == "user_map" {
		return leftOut
	}
	switch v := value.(type) {
	case map[string]any:
		return s.object(v)
	case []any:
		kept := []any{}
		for i, item := range v {
			if s.room < 0 {
				return append(kept, fmt.Sprintf("(%d more)", len(v)-i))
			}
			kept = append(kept, s.value(name, item))
		}
		return kept
	case string:
		return s.text(name, v)
	default:
		return value
	}
}

func (s *sieve) text(name, text string) string {
	switch name {
	case "url": // its path, query and user may be secrets
		parsed, err := url.Parse(text)
		if err != nil || parsed.Host == "" {
			return leftOut
		}
		text = parsed.Scheme + "://" + parsed.Host
	case "channel_id", "channel_ids", "channel", "channels", "add_channels", "remove_channels":
		s.channelIDs = append(s.channelIDs, text)
	default:
		if !plainField.MatchString(name) {
			return leftOut
		}
	}
	text = strings.ToValidUTF8(fmt.Sprintf("%.*s", protocol.MaxIDBytes, text), "\uFFFD")
	s.room -= len(text)
	return text
}
