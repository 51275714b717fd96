package record

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const maxSlugBytes, maxExtensionBytes = 48, 10

// Slug returns text as part of a file's name that means the same in every file system,
// bucket and URL. Different texts can give the same, so a name also needs a number or an id.
func Slug(text string) string {
	slug := strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	}), "-")
	return cmp.Or(slug[:min(len(slug), maxSlugBytes)], "x")
}

// FileSlug is [Slug] for a file's name, whose extension it keeps.
func FileSlug(name string) string {
	extension := path.Ext(name)
	if len(extension) < 2 || len(extension) > maxExtensionBytes {
		return Slug(name)
	}
	return Slug(strings.TrimSuffix(name, extension)) + "." + Slug(extension)
}

// TimeOf returns the moment that a row's ts names.
func TimeOf(ts string, zone *time.Location) time.Time {
	parsed, _ := protocol.ParseTS(ts) // it was written from one
	return parsed.Time().In(zone)
}

// Action says what the user of an event that is not a message did.
func Action(ctx context.Context, source Source, e *Event) (string, error) {
	people, err := source.People(ctx, e.UserIDs)
	names := make([]string, len(people))
	for i, person := range people {
		names[i] = person.String()
	}
	who, alone := strings.Join(names, ", "), len(e.UserIDs) == 1 && e.UserIDs[0] == e.UserID
	var action string
	switch {
	case e.Type == protocol.TypeMembersAdded && alone:
		action = "joined"
	case e.Type == protocol.TypeMemberRemoved && alone:
		action = "left"
	case e.Type == protocol.TypeChannelCreated && who != "":
		action = "created the channel, with " + who
	default:
		action = strings.TrimSpace(verbs[e.Type] + " " + who + e.Emoji)
	}
	if e.OwnerID != "" {
		action += "; " + e.OwnerID + " became an owner"
	}
	return action, err
}

var verbs = map[protocol.FrameType]string{
	protocol.TypeMessageEdited:   "edited",
	protocol.TypeMessageDeleted:  "deleted",
	protocol.TypeReactionAdded:   "reacted with",
	protocol.TypeReactionRemoved: "took back the reaction",
	protocol.TypePinAdded:        "pinned",
	protocol.TypePinRemoved:      "unpinned",
	protocol.TypeChannelCreated:  "created the channel",
	protocol.TypeChannelUpdated:  "changed the channel's settings",
	protocol.TypeChannelDeleted:  "deleted the channel",
	protocol.TypeMembersAdded:    "added",
	protocol.TypeMemberUpdated:   "changed the ownership of",
	protocol.TypeMemberRemoved:   "removed",
}
