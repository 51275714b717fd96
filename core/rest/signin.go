package rest

import (
	"net/http"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

// signInRoutes are called by an edge that has checked the code. It passes the code's user
// as the caller and its id in place of the code, and puts the token in the answer.
func signInRoutes() []route {
	return []route{withBody(operation{
		id: "signIn", method: http.MethodPost, path: protocol.SignInPath, fromEdge: true,
		summary: "Trade the code of a sign-in link for a token, once",
	}, func(c *call, spend *protocol.SignInRequest) (*protocol.SignedIn, error) {
		if err := protocol.CheckID("code", spend.Code); err != nil {
			return nil, err
		}
		return &protocol.SignedIn{}, c.People.SpendCode(c.ctx, people.IDOf(c.caller.Identity), spend.Code)
	})}
}
