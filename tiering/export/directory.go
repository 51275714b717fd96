package export

import (
	"context"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// mostKnown bounds a directory, which then starts again.
const mostKnown = 100_000

// directory reads each user's name and email once.
type directory struct {
	registry  store.Registry
	workspace string
	known     map[string]record.Person
}

// find returns the people with these ids, in order. The empty id is nobody.
func (d *directory) find(ctx context.Context, ids []string) ([]record.Person, error) {
	if d.known == nil || len(d.known) > mostKnown {
		d.known = map[string]record.Person{"": {}}
	}
	found := make([]record.Person, len(ids))
	var missing []string
	for i, id := range ids {
		var known bool
		if found[i], known = d.known[id]; !known {
			missing = append(missing, id)
		}
	}
	if missing == nil {
		return found, nil
	}
	slices.Sort(missing)
	read, err := chat.Each(ctx, slices.Compact(missing), func(ctx context.Context, id string) (record.Person, error) {
		profile, err := people.ProfileOf(ctx, d.registry, people.ID{Workspace: d.workspace, User: id})
		// The id may be a slice of a whole page of a cold file, which it would keep in memory.
		return record.Person{ID: strings.Clone(id), Name: profile.Name, Email: profile.Email}, err
	})
	if err != nil {
		return nil, err
	}
	for _, person := range read {
		d.known[person.ID] = person
	}
	for i, id := range ids {
		found[i] = d.known[id]
	}
	return found, nil
}
