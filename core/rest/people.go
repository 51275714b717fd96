package rest

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/protocol"
)

// PeopleServices is what these routes call. It is set before any request arrives.
type PeopleServices struct {
	People   *people.Service
	Presence *presence.Tracker
	Sockets  *socket.Server
}

var sessionUserParameter = parameter{"user_id", "query", "string", "Only this user's."}

func peopleRoutes() []route {
	admin := slices.Concat(standingRoutes(), sessionRoutes(), moderationRoutes())
	for i := range admin {
		admin[i] = restricted(admin[i], protocol.RoleAdmin)
	}
	return slices.Concat(userRoutes(), abuseRoutes(), admin)
}

// aboutUser adapts a method about the user whom the path names.
func aboutUser[Out any](method func(*people.Service, context.Context, channel.Caller, string) (*Out, error)) func(*call) (*Out, error) {
	return func(c *call) (*Out, error) { return method(c.People, c.ctx, c.caller, c.request.PathValue("id")) }
}

// peoplePage adapts a method that gives a page of a list.
func peoplePage[Out any](method func(*people.Service, context.Context, channel.Caller, chat.Page) (*Out, error)) func(*call) (*Out, error) {
	return func(c *call) (*Out, error) {
		page, err := c.page()
		if err != nil {
			return nil, err
		}
		return method(c.People, c.ctx, c.caller, page)
	}
}

func userRoutes() []route {
	const user = "/v1/users/{id}"
	return []route{
		bodiless(operation{
			id: "getUser", method: http.MethodGet, path: user, summary: "Get a user's profile. One who has none has only an id",
		}, aboutUser((*people.Service).User)),
		withBody(operation{
			id: "setProfile", method: http.MethodPut, path: user, summary: "Replace the caller's profile, or with the server or admin role anyone's",
		}, func(c *call, wanted *protocol.ProfileRequest) (*protocol.User, error) {
			id := c.request.PathValue("id")
			if wanted.ID != "" && wanted.ID != id {
				return nil, protocol.Errorf(protocol.CodeInvalidArgument, "id is %.80q, but the path names %.80q", wanted.ID, id)
			}
			return c.People.SetProfile(c.ctx, c.caller, id, &wanted.Profile)
		}),
		withBody(operation{
			id: "getUsers", audit: auditNoChange, method: http.MethodPost, path: "/v1/profiles", summary: "Get the profiles of many users",
		}, func(c *call, wanted *protocol.UsersRequest) (*protocol.UserList, error) {
			return c.People.Users(c.ctx, c.caller, wanted)
		}),
		bodiless(operation{
			id: "getPrivacy", method: http.MethodGet, path: user + "/privacy", summary: "Read what a user hides from other members",
		}, aboutUser((*people.Service).Privacy)),
		withBody(operation{
			id: "updatePrivacy", method: http.MethodPatch, path: user + "/privacy", summary: "Change what a user hides from other members",
		}, func(c *call, update *protocol.PrivacyUpdate) (*protocol.Privacy, error) {
			return c.People.UpdatePrivacy(c.ctx, c.caller, c.request.PathValue("id"), update)
		}),
		bodiless(operation{
			id: "getPresence", method: http.MethodGet, path: user + "/presence", summary: "Get whether a user is online, and when they were last seen",
		}, func(c *call) (*protocol.Presence, error) {
			return c.Presence.Of(c.ctx, c.caller, c.request.PathValue("id"))
		}),
	}
}

func standingRoutes() []route {
	const user = "/v1/admin/users/{id}"
	return []route{
		bodiless(operation{
			id: "listDisabledUsers", method: http.MethodGet, path: "/v1/admin/users", parameters: pageParameters(protocol.DefaultPageItems),
			summary: "List the disabled users",
		}, peoplePage((*people.Service).DisabledUsers)),
		bodiless(operation{
			id: "getStanding", method: http.MethodGet, path: user, summary: "Get whether a user is disabled, and when their tokens were revoked",
		}, aboutUser((*people.Service).Standing)),
		bodiless(operation{
			id: "disableUser", method: http.MethodPost, path: user + "/disable", summary: "Refuse all of a user's tokens, and close their sessions",
		}, aboutUser((*people.Service).Disable)),
		bodiless(operation{
			id: "enableUser", method: http.MethodPost, path: user + "/enable", summary: "Let a disabled user in again",
		}, aboutUser((*people.Service).Enable)),
		bodiless(operation{
			id: "revokeTokens", method: http.MethodPost, path: user + "/revoke", summary: "Refuse the tokens that a user has now, and close their sessions",
		}, aboutUser((*people.Service).Revoke)),
	}
}

func sessionRoutes() []route {
	const sessions = "/v1/admin/sessions"
	return []route{
		bodiless(operation{
			id: "listSessions", method: http.MethodGet, path: sessions, parameters: append(pageParameters(protocol.DefaultPageItems), sessionUserParameter),
			summary: "List the live connections on every edge",
		}, func(c *call) (*protocol.SessionPage, error) {
			page, pageErr := c.page()
			user, userErr := orZero(optional(c, sessionUserParameter, func(text string) (string, string) {
				return text, expecting(protocol.CheckID("user_id", text), "a user's id")
			}))
			if err := cmp.Or(pageErr, userErr); err != nil {
				return nil, err
			}
			return c.Sockets.List(people.ID{Workspace: c.caller.Workspace, User: user}, page)
		}),
		bodiless(operation{
			id: "endSession", method: http.MethodDelete, path: sessions + "/{id}", summary: "Close one connection. Its token stays good",
		}, func(c *call) (*protocol.Session, error) {
			return c.Sockets.End(c.ctx, c.caller.Workspace, c.request.PathValue("id"))
		}),
	}
}
