package dunlin

import (
	"context"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

// SignIn trades the code of a sign-in link for a token. It works once, and the client
// needs no token of its own.
func (c *Client) SignIn(ctx context.Context, code string) (token string, err error) {
	answer, err := call[protocol.SignedIn](ctx, c, request{
		method: http.MethodPost, path: protocol.SignInPath, body: protocol.SignInRequest{Code: code}, anonymous: true, unrepeatable: true,
	})
	return answer.Token, err
}
