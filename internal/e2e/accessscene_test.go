package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

// accessSecrets are written into the scene. Each must reach someone, and only its audience.
var accessSecrets = map[string]audience{
	"secret-of-the-channel": byReaders,
	"secret-of-the-profile": byAuthor | byManagers,
	"secret-of-the-author":  byAuthor,
	"secret-of-the-tenant":  byAnyToken &^ byNamesakes,
}

// accessCaller is one of an audience.
type accessCaller struct {
	*user
	is   audience
	role protocol.Role
	name string
	// socket is nil for a stranger.
	socket *device
}

func (s *server) accessCallers() (all []accessCaller) {
	add := func(is audience, identity protocol.Identity) {
		u := s.as(identity)
		all = append(all, accessCaller{u, is, identity.Role, fmt.Sprint(identity), u.dial()})
	}
	add(byAuthor, protocol.Identity{User: "alice"})
	add(byPeer, protocol.Identity{User: "bob"})
	for is, role := range map[audience]protocol.Role{byOutsider: protocol.RoleMember, byServer: protocol.RoleServer, byAdmin: protocol.RoleAdmin, byCompliance: protocol.RoleCompliance} {
		add(is, protocol.Identity{User: "outside-" + string(role), Role: role})
		add(byNamesakes, protocol.Identity{Workspace: "other", User: "alice", Role: role})
	}
	root := protocol.Identity{User: "alice", Role: protocol.RoleAdmin}
	for name, signed := range map[string]string{
		"no token":         "",
		"a forged token":   must(token.Sign([]byte(strings.ToUpper(secret)), root, time.Now().Add(time.Hour)))(s.t),
		"an expired token": must(token.Sign([]byte(secret), root, time.Now().Add(-time.Hour)))(s.t),
	} {
		u := s.as(root)
		u.token = signed
		all = append(all, accessCaller{u, byStrangers, root.Role, name, nil})
	}
	return all
}

// accessScene has, by the word that comes before each in a path, the ids of things that alice made.
type accessScene map[string]string

// furnishAuthor gives alice what is hers apart from any channel.
func (s *server) furnishAuthor() {
	alice := s.member("alice")
	alice.want(ok, "PUT /v1/users/alice", `{"name":"secret-of-the-tenant","email":"secret-of-the-profile@example.com"}`)
	for i, name := range []string{"spare", "secret-of-the-author"} {
		alice.want(ok, "PUT /v1/blocks/"+name, "")
		alice.want(ok, "PUT /v1/devices/"+name, fmt.Sprintf(`{"provider":"apns","token":"aa0%d"}`, i))
	}
	must(alice.CreateChannel(bounded(s.t), protocol.CreateChannelRequest{Kind: protocol.KindPublic, Name: "secret-of-the-tenant"}))(s.t)
}

// newAccessScene makes a private channel in the last region, with a pinned message and a thread.
func (s *server) newAccessScene() accessScene {
	s.created++
	t, alice, id := s.t, s.member("alice"), fmt.Sprint("scene-", s.created)
	request := protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: id, Name: "secret-of-the-channel", Members: []string{"alice", "bob", "carol"}, Region: s.regions[len(s.regions)-1]}
	must(s.backend().CreateChannel(bounded(t), request))(t)
	s.backend().want(ok, "PATCH /v1/channels/"+id+"/members/alice", `{"owner":true}`)

	var picture bytes.Buffer
	check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	file := alice.post("?name=secret-of-the-channel&channel_id="+id, picture.Bytes())
	var sent protocol.Sent
	posted := alice.call("POST /v1/messages", fmt.Sprintf(`{"channel_id":%q,"text":"plans: secret-of-the-channel","files":[%q]}`, id, file.ID))
	check(t, protocol.Unmarshal([]byte(posted.body), &sent))
	must(alice.Send(bounded(t), protocol.SendRequest{ChannelID: id, ThreadTS: sent.TS, Text: "secret-of-the-channel"}))(t)
	alice.want(ok, "PUT "+messagePath(sent)+"/pin", "")

	unsent := alice.post("?name=secret-of-the-author", []byte("secret-of-the-author"))
	var link protocol.FileLink
	check(t, protocol.Unmarshal([]byte(alice.call("POST /v1/files/"+unsent.ID+"/links", "").body), &link))
	_, signature, _ := strings.Cut(link.URL, "?")
	upload := alice.fetch(http.StatusCreated, "POST /v1/uploads", nil, "Tus-Resumable", "1.0.0", "Upload-Length", "5").header.Get("Location")
	return accessScene{
		"channels": id, "messages": sent.TS.String(), "threads": sent.TS.String(), "reactions": "x", "members": "carol",
		"users": "alice", "blocks": "spare", "devices": "spare", "token": alice.token,
		"files": file.ID, "unsent": unsent.ID, "exports": unsent.ID, "signature": signature, "uploads": path.Base(upload),
	}
}

var sceneName = regexp.MustCompile(`\{[a-z]+\}`)

func (scene accessScene) fill(text string) string {
	return sceneName.ReplaceAllStringFunc(text, func(name string) string { return scene[strings.Trim(name, "{}")] })
}

// path fills a route's parameters. One that the scene lacks names something that does not exist.
func (scene accessScene) path(route string, a access) string {
	return pathParameter.ReplaceAllStringFunc(route, func(match string) string {
		word, _, _ := strings.Cut(match, "/")
		return word + "/" + cmp.Or(scene[a.aim], scene[word], "0")
	}) + scene.fill(a.query)
}
