// Package directory knows where each user's devices are connected. It lives in
// memory: a connection does not outlive the process that could reach it.
package directory

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Address locates one session.
type Address struct {
	Edge    relay.Edge
	Session relay.SessionID
}

// Directory maps users to their sessions. The zero value is ready to use.
type Directory struct {
	version  atomic.Uint64 // changed only with mu held
	sessions atomic.Int64

	mu         sync.RWMutex
	workspaces map[string]map[string][]Address // by workspace, then user
}

// Version rises with every Add and Remove, so a lookup made after reading it
// holds for as long as it stays the same.
func (d *Directory) Version() uint64 { return d.version.Load() }

// Add records a session. Every lookup that starts afterwards finds it.
func (d *Directory) Add(workspace, user string, address Address) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.workspaces == nil {
		d.workspaces = make(map[string]map[string][]Address)
	}
	users := d.workspaces[workspace]
	if users == nil {
		users = make(map[string][]Address)
		d.workspaces[workspace] = users
	}
	users[user] = append(users[user], address)
	d.sessions.Add(1)
	d.version.Add(1)
}

// Remove forgets a session, if it is there.
func (d *Directory) Remove(workspace, user string, address Address) {
	d.mu.Lock()
	defer d.mu.Unlock()
	users := d.workspaces[workspace]
	if !slices.Contains(users[user], address) {
		return
	}
	if rest := slices.DeleteFunc(users[user], func(a Address) bool { return a == address }); len(rest) > 0 {
		users[user] = rest
	} else {
		delete(users, user)
	}
	if len(users) == 0 {
		delete(d.workspaces, workspace)
	}
	d.sessions.Add(-1)
	d.version.Add(1)
}

// Sessions returns how many sessions there are.
func (d *Directory) Sessions() int { return int(d.sessions.Load()) }

// VisitUser calls visit, which must not block, with each of a user's sessions.
func (d *Directory) VisitUser(workspace, user string, visit func(Address)) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, address := range d.workspaces[workspace][user] {
		visit(address)
	}
}

// VisitWorkspace calls visit, which must not block, with each session of a workspace.
func (d *Directory) VisitWorkspace(workspace string, visit func(Address)) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, addresses := range d.workspaces[workspace] {
		for _, address := range addresses {
			visit(address)
		}
	}
}

// VisitUsers calls visit, which must not block, with each session of the users
// that are keys of members. It walks the members or those online, whichever are fewer.
func VisitUsers[T any](d *Directory, workspace string, members map[string]T, visit func(Address)) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	online := d.workspaces[workspace]
	visitAll := func(addresses []Address) {
		for _, address := range addresses {
			visit(address)
		}
	}
	if len(members) <= len(online) {
		for user := range members {
			visitAll(online[user])
		}
		return
	}
	for user, addresses := range online {
		if _, ok := members[user]; ok {
			visitAll(addresses)
		}
	}
}
