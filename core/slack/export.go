package slack

import (
	"archive/zip"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// nobody is Slack's own user, who stands as the author of a message that names none.
const nobody = "USLACKBOT"

// export is what must be known of a whole archive before any of it is imported.
type export struct {
	*archive
	conversations []*conversation
	// users has everyone who is named, with what is known of them, by Slack's id.
	users    map[string]*person
	messages int64
	notes    tally
}

// person is empty for one who has no profile.
type person struct {
	handle, name, email, avatar string
}

// conversation is a channel, DM or group of the export.
type conversation struct {
	listing
	kind protocol.Kind
	// days are in the order of their earliest messages.
	days []day
	// first and last are the ts of its messages, or zero if there are none.
	first, last int64
	messages    int64
	// comings has the users who join or leave in a message.
	comings map[string]*coming
}

type day struct {
	*zip.File
	first int64
}

// label names a conversation in a report.
func (c *conversation) label() string { return string(cmp.Or(c.Name, c.ID)) }

// readExport reads an archive's lists. [export.survey] must follow.
func readExport(content io.ReaderAt, size int64) (*export, error) {
	a, err := openArchive(content, size)
	if err != nil {
		return nil, err
	}
	e := &export{archive: a, users: map[string]*person{}}
	for _, name := range []string{usersFile, orgUsersFile} {
		if err := eachRecord(a.take(name), func(u *user) {
			p := u.Profile.value
			p.Name, p.RealName = u.Name, cmp.Or(p.RealName, u.RealName)
			e.meet(string(u.ID), p)
		}); err != nil {
			return nil, err
		}
	}
	if err := e.readLists(); err != nil {
		return nil, err
	}
	e.matchFolders()
	for _, name := range slices.Sorted(maps.Keys(a.top)) {
		e.notes.note(otherFile, a.top[name].Name)
	}
	for _, name := range a.others {
		e.notes.note(otherFile, name)
	}
	return e, nil
}

// meet keeps the first profile that names a user.
func (e *export) meet(id string, p profile) {
	if known := e.users[id]; id != "" && (known == nil || *known == person{}) {
		e.users[id] = &person{string(p.Name), string(cmp.Or(p.RealName, p.DisplayName, p.Name)), string(p.Email), string(p.Image)}
	}
}

func (e *export) readLists() error {
	listed := map[text]bool{}
	// The more private come first, for the sake of a conversation that is in two lists.
	for _, list := range []struct {
		name string
		kind protocol.Kind
	}{{dmsFile, protocol.KindDM}, {mpimsFile, protocol.KindGroup}, {groupsFile, protocol.KindPrivate}, {channelsFile, protocol.KindPublic}} {
		if err := eachRecord(e.take(list.name), func(l *listing) {
			c := &conversation{listing: *l, kind: list.kind}
			if c.ID = cmp.Or(c.ID, c.Name); c.ID == "" || listed[c.ID] {
				return
			}
			if c.kind == protocol.KindPublic && c.Private.value {
				c.kind = protocol.KindPrivate
			}
			listed[c.ID], e.conversations = true, append(e.conversations, c)
			for _, member := range c.Members.value {
				e.meet(string(member), profile{})
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

// folded is a name whatever a file system has done to its case or its accents.
func folded(name string) string { return norm.NFC.String(cases.Fold().String(norm.NFD.String(name))) }

// matchFolders gives each folder to its conversation. One that has none, or could be that of
// several, becomes a private channel with no members, which loses and shows nothing.
func (e *export) matchFolders() {
	ids, exact, near := map[string][]*conversation{}, map[string][]*conversation{}, map[string][]*conversation{}
	for _, c := range e.conversations {
		name := string(c.Name)
		ids[string(c.ID)], exact[name] = []*conversation{c}, append(exact[name], c)
		// An unpacker that missed the UTF-8 leaves the name as code page 437 has its bytes.
		forms := []string{folded(name), folded(fromCodePage437(norm.NFC.String(name))), folded(fromCodePage437(norm.NFD.String(name)))}
		for _, form := range slices.Compact(slices.Sorted(slices.Values(forms))) {
			near[form] = append(near[form], c)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(e.days)) {
		owners := ids[folder]
		for _, others := range [][]*conversation{exact[folder], near[folded(folder)]} {
			if owners == nil {
				owners = others
			}
		}
		if len(owners) != 1 {
			id := text(fmt.Sprintf("slack-%016x", xxhash.Sum64String(folded(folder))))
			owners = []*conversation{{listing: listing{ID: id, Name: text(norm.NFC.String(folder))}, kind: protocol.KindPrivate}}
			if earlier := ids[string(id)]; earlier != nil {
				owners = earlier
			} else {
				ids[string(id)], e.conversations = owners, append(e.conversations, owners[0])
			}
			e.notes.note(unlistedFolder, folder)
		}
		for _, entry := range e.days[folder] {
			owners[0].days = append(owners[0].days, day{File: entry})
		}
	}
}

// survey reads every file of messages once, so that a damaged one is refused before anything
// is imported, and so that messages can then be read in order whatever file holds them.
func (e *export) survey(ctx context.Context, report func(protocol.Progress)) error {
	progress := protocol.Progress{Stage: "checking files"}
	for _, c := range e.conversations {
		progress.Total += int64(len(c.days))
	}
	for _, c := range e.conversations {
		for i := range c.days {
			if err := cmp.Or(ctx.Err(), e.surveyDay(c, &c.days[i])); err != nil {
				return err
			}
			progress.Done++
			report(progress)
		}
		slices.SortStableFunc(c.days, func(a, b day) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.Name, b.Name)) })
		e.messages += c.messages
	}
	return nil
}

func (e *export) surveyDay(c *conversation, d *day) error {
	if d.UncompressedSize64 > maxDayBytes {
		return protocol.Errorf(protocol.CodeTooLarge, "%.200q is over %d bytes: split it into files such as 2020-01-31-a.json", d.Name, maxDayBytes)
	}
	return eachRecord(d.File, func(h *header) {
		ts := h.TS.ts()
		if ts == 0 {
			e.notes.note(noTS, d.Name)
			return
		}
		d.first, c.first, c.last = store.Earlier(d.first, ts), store.Earlier(c.first, ts), max(c.last, ts)
		c.messages++
		c.noteComing(h, ts)
		if known := e.users[h.author()]; known == nil || (*known == person{} && (h.UserProfile != nil || h.Username != "")) {
			var p profile
			_ = json.Unmarshal(h.UserProfile, &p, untidy) // most have none
			if h.User == "" && h.BotID != "" {
				p.Name = h.Username
			}
			e.meet(h.author(), p)
		}
	})
}

// author returns Slack's id for whoever wrote a message.
func (h *header) author() string {
	return string(cmp.Or(h.User, h.Comment.value.User, h.BotID, nobody))
}
