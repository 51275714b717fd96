package protocol

import "time"

const (
	// SignInPath trades a sign-in link's code for a token. It takes no token itself.
	SignInPath = "/v1/sign-in"
	// SignInCodeLife is how long a code can be used.
	SignInCodeLife = time.Hour
)

// SignInRequest spends a code.
type SignInRequest struct {
	Code string `json:"code" doc:"The last part of a link from \"dunlin token USER --link\". It works once, within an hour."`
}

// SignedIn is the token that a code stood for.
type SignedIn struct {
	Token string `json:"token"`
}
